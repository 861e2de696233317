//! Workloads from the messages that arrive in an IMAP mailbox.
//!
//! Invariant: a workload's id is made of its message's content, and the workload is stored before the message is marked
//! and the bookmark moves past it. So after a crash, on a second node or with new UIDs, the worst that happens is that
//! a message is read again. Nothing depends on flags, which people change.

mod account;
mod imap;
mod round;
mod sorting;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use chrono::NaiveDate;
use clerkd_agents::Submission;
use clerkd_books::refuse;
use clerkd_models::{Entra, Secret};
use serde::Deserialize;
use tokio::time::sleep;
use tracing::warn;

use self::account::Account;
use self::imap::Imap;
use self::round::Round;
use super::origin::Origin;
use super::{Source, Surroundings};
use crate::backoff;
use crate::health::Health;
use crate::node::Node;

/// Long, since a server locks an account whose wrong password is tried often.
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// About a quarter of an hour of them.
const FAILURES_BEFORE_ALERT: u32 = 12;
const CHECK_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MailboxSettings {
    url: String,
    user: String,
    password: Option<Secret>,
    oauth: Option<Entra>,
    #[serde(default = "inbox")]
    folder: String,
    move_to: Option<String>,
    since: Option<NaiveDate>,
    #[serde(default = "seconds::<30>", with = "humantime_serde")]
    every: Duration,
    #[serde(default = "seconds::<120>", with = "humantime_serde")]
    timeout: Duration,
    workload: Submission,
}

pub(super) struct Mailbox {
    name: String,
    settings: MailboxSettings,
    account: Account,
    origin: Origin,
}

fn inbox() -> String {
    "INBOX".to_owned()
}

fn seconds<const N: u64>() -> Duration {
    Duration::from_secs(N)
}

impl Mailbox {
    pub(super) fn new(name: &str, settings: &MailboxSettings, around: Surroundings<'_>) -> clerkd_books::Result<Self> {
        let allowed = Duration::from_millis(100)..=Duration::from_hours(24);
        if !allowed.contains(&settings.every) || !allowed.contains(&settings.timeout) {
            refuse!("`every` and `timeout` must be between 100ms and 24h");
        }
        if settings.move_to.as_ref().is_some_and(|to| to.is_empty() || to.eq_ignore_ascii_case(&settings.folder)) {
            refuse!("move_to must name another folder than the one that is read");
        }
        let origin = Origin::new("Mailbox", name, settings.workload.clone(), true, around.engine)?;
        Ok(Self { name: name.to_owned(), settings: settings.clone(), account: Account::new(settings)?, origin })
    }

    /// Reads what is new, unless another node is doing so.
    async fn visit(&self, node: &Node) -> Result<()> {
        let (store, lease) = (&self.origin.engine.store, node.lease);
        let whose = format!("{} {}", self.settings.user, self.settings.folder).to_lowercase();
        let Some(mut bookmark) = store.claim_mailbox(&self.name, &whose, lease).await? else { return Ok(()) };
        let round = async {
            let imap = Imap::connect(&self.account, self.settings.timeout).await?;
            Round { mailbox: self, imap, bookmark: &mut bookmark, lease }.run().await
        };
        let outcome = node.stopping.run_until_cancelled(round).await;
        store.keep_bookmark(&self.name, &bookmark, Duration::ZERO).await?;
        outcome.unwrap_or(Ok(()))
    }
}

#[async_trait]
impl Source for Mailbox {
    fn title(&self) -> &str {
        &self.origin.title
    }

    async fn check(&self) -> Result<String> {
        let mut imap = Imap::connect(&self.account, self.settings.timeout.min(CHECK_PATIENCE)).await?;
        let messages = imap.open(&self.settings.folder).await?.messages;
        imap.leave().await;
        Ok(format!("signed in as {}; messages in {}: {messages}", self.account, self.settings.folder))
    }

    async fn run(self: Arc<Self>, node: Arc<Node>, _health: Arc<Health>) {
        let mut failures = 0;
        while !node.stopping.is_cancelled() {
            let error = self.visit(&node).await.err().map(|error| format!("{error:#}"));
            failures = if error.is_some() { failures + 1 } else { 0 };
            if let Some(error) = error {
                warn!("{}: {error}; trying again", self.title());
                if failures >= FAILURES_BEFORE_ALERT {
                    let text =
                        format!("No mail is being taken: {error}\n\nIt waits in the mailbox until this is mended.");
                    let _ = self.origin.alert("outage", "it cannot be read", text).await;
                }
            }
            let rest = if failures == 0 { self.settings.every } else { backoff::delay(failures, LONGEST_BACKOFF) };
            node.stopping.run_until_cancelled(sleep(rest)).await;
        }
    }
}
