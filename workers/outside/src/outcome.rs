//! What came of a call, and who gets to hear of it.

use std::num::NonZeroU16;
use std::time::Duration;

use clerkd_books::{Fault, Result, refuse};
use clerkd_tools::Reach;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::secrets::Secrets;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);
const LARGEST_RESULT: usize = 1 << 20;
const LONGEST_COMPLAINT: usize = 2000;

pub(crate) enum Failure {
    /// The server has said no.
    Refused(String),
    /// The server has not acted on the call, and time or an operator must help.
    Unreached(String),
    /// It may or may not have taken effect.
    Unknown(String),
}

impl Failure {
    pub(crate) fn into_text(self) -> String {
        let (Self::Refused(why) | Self::Unreached(why) | Self::Unknown(why)) = self;
        why
    }
}

/// What stands between one server and the rest of clerkd.
pub(crate) struct Gate {
    pub(crate) timeout: Duration,
    pub(crate) secrets: Secrets,
    max_bytes: usize,
    slots: Semaphore,
}

impl Gate {
    pub(crate) fn new(
        timeout: Option<Duration>,
        max_bytes: Option<usize>,
        concurrency: Option<NonZeroU16>,
        secrets: Secrets,
    ) -> Result<Self> {
        let (timeout, max_bytes) = (timeout.unwrap_or(Duration::from_secs(30)), max_bytes.unwrap_or(32 << 10));
        if timeout.is_zero() || timeout > LONGEST_TIMEOUT {
            refuse!("timeout must be above zero, and at most {}s", LONGEST_TIMEOUT.as_secs());
        }
        if !(1..=LARGEST_RESULT).contains(&max_bytes) {
            refuse!("max_bytes must be from 1 to {LARGEST_RESULT}");
        }
        Ok(Self { timeout, secrets, max_bytes, slots: Semaphore::new(concurrency.map_or(16, |it| it.get().into())) })
    }

    /// Makes the call when its turn has come, and gives its outcome as a tool does.
    pub(crate) async fn pass(
        &self,
        tool: &str,
        reach: Reach,
        call: impl Future<Output = Result<String, Failure>>,
    ) -> Result<String> {
        let _slot = self.slots.acquire().await;
        match call.await {
            Ok(text) => Ok(self.result(&text)),
            Err(Failure::Refused(why)) => refuse!("{}", self.complaint(&why)),
            Err(Failure::Unknown(why)) if reach == Reach::Draft => refuse!("{}", self.complaint(&why)),
            Err(Failure::Unknown(why)) => Err(Fault::passing(self.complaint(&why)).into()),
            Err(Failure::Unreached(why)) => {
                Err(Fault::unreached(format!("{tool} cannot be used: {}", self.complaint(&why))).into())
            }
        }
    }

    fn result(&self, text: &str) -> String {
        let text = self.secrets.hide(text);
        if text.len() > self.max_bytes {
            let note = format!("The result was cut off after {} bytes; the rest is not shown.", self.max_bytes);
            return json!({ "text": beginning(&text, self.max_bytes), "truncated": true, "note": note }).to_string();
        }
        if serde_json::from_str::<IgnoredAny>(&text).is_ok() { text } else { json!({ "text": text }).to_string() }
    }

    pub(crate) fn complaint(&self, why: &str) -> String {
        beginning(&self.secrets.hide(why), LONGEST_COMPLAINT).replace('\0', " ")
    }

    pub(crate) fn too_slow(&self) -> String {
        format!("no answer came within {:?}", self.timeout)
    }
}

fn beginning(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

/// How far a tool reaches, by what the configuration declares.
pub(crate) fn reach(read_only: bool, safe_to_repeat: bool) -> Reach {
    match (read_only, safe_to_repeat) {
        (true, _) => Reach::Draft,
        (false, true) => Reach::Repeatable,
        (false, false) => Reach::Once,
    }
}
