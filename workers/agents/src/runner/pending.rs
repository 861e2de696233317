//! The journal row in the making.

use clerkd_books::{Edit, Fault, Value};
use clerkd_store::Spending;

use crate::event::Event;

/// Events are serialised as they happen, because the fold takes them over.
#[derive(Clone, Default)]
pub(crate) struct Pending {
    events: Vec<u8>,
    /// By day, agent and model.
    pub(super) spent: Vec<([Value; 3], Spending)>,
    /// Whether there is more in it than the start of an attempt, which costs nothing to do again.
    pub(super) is_worth_a_write: bool,
}

impl Pending {
    pub(crate) fn add(&mut self, event: &Event) -> Result<(), Fault> {
        self.events.reserve(1024);
        if !self.events.is_empty() {
            self.events.push(b',');
        }
        self.is_worth_a_write |= !matches!(event, Event::Start { .. });
        Ok(serde_json::to_writer(&mut self.events, event)?)
    }

    /// The JSON of an [`Entry`](crate::event::Entry).
    pub(crate) fn entry(&self, edits: &[Edit]) -> Result<Value, Fault> {
        let (at, events) = (chrono::Utc::now().timestamp_millis(), str::from_utf8(&self.events));
        let events = events.map_err(|error| Fault::lasting(error.to_string()))?;
        let edits =
            if edits.is_empty() { String::new() } else { format!(r#","edits":{}"#, serde_json::to_string(edits)?) };
        Ok(format!(r#"{{"at":{at},"events":[{events}]{edits}}}"#).into())
    }
}
