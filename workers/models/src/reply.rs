//! What a model answers, in no provider's terms.

use std::ops::AddAssign;
use std::time::Duration;

use rust_decimal::Decimal;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Format;

#[derive(Clone, Debug)]
pub struct Answer {
    pub reply: Reply,
    /// Unless this is `Complete`, the reply's calls must not be run and its text is no result.
    pub ending: Ending,
    /// Includes retries that were paid for, as `cost` does.
    pub usage: Usage,
    pub cost: Decimal,
    /// The time of the answered request alone, without any waiting.
    pub elapsed: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    Truncated,
    Refused(String),
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// What has to be sent back in later rounds, byte for byte. [`Format::read`] rebuilds the rest from it.
    pub raw: Box<RawValue>,
    pub text: String,
    pub calls: Vec<Call>,
    pub(crate) format: Format,
    /// The provider's id of each call; empty where it gave none.
    pub(crate) ids: Vec<String>,
    pub(crate) refusal: Option<String>,
    /// The provider would refuse `raw` as it stands.
    pub(crate) needs_mending: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub name: String,
    /// JSON text, unless the model wrote something beyond repair.
    pub arguments: String,
}

impl Reply {
    /// Whether the model wrote a tool call out as text instead of making it. Such a reply is not a result.
    pub fn is_call_as_text(&self) -> bool {
        const MARKS: [&str; 4] = ["<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>"];
        let text = self.text.trim().trim_start_matches("```json").trim_start_matches(['`', '[', '\n', ' ']);
        let has = |key| text.contains(key);
        let is_json = text.starts_with('{') && has("\"name\"") && (has("\"arguments\"") || has("\"parameters\""));
        self.calls.is_empty() && (is_json || MARKS.iter().any(|mark| self.text.contains(mark)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }
}

impl Call {
    /// The arguments as a provider accepts them back: always a JSON object.
    pub(crate) fn replayed_arguments(&self) -> &str {
        if is_object(&self.arguments) { &self.arguments } else { "{}" }
    }
}

pub(crate) fn is_object(json: &str) -> bool {
    json.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(json).is_ok()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Includes the tokens read from the cache and written to it.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    /// Includes reasoning.
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
