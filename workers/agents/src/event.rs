//! What the journal holds. This is a storage format: released entries must stay readable.

use chrono::NaiveDate;
use clerkd_books::{Drawn, Edit};
use clerkd_models::{Format, Usage};
use clerkd_store::Status;
use clerkd_tools::Effect;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// One row: usually a model's reply, the results of its calls, and what they did to the draft.
#[derive(Debug, Deserialize)]
pub(crate) struct Entry {
    /// Milliseconds since 1970.
    pub(crate) at: i64,
    pub(crate) events: Vec<Event>,
    #[serde(default)]
    pub(crate) edits: Vec<Edit>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    /// An attempt begins on an empty draft, with the agents that have this hash.
    Start {
        team: String,
    },
    /// The attempt is given up; the next event starts another.
    Rerun {
        why: String,
        by_person: bool,
    },
    Reply {
        model: String,
        format: Format,
        raw: Box<RawValue>,
        usage: Usage,
        #[serde(default, skip_serializing_if = "Decimal::is_zero")]
        cost: Decimal,
        millis: i64,
        /// It was cut off or refused, so its calls are not run and its text is no answer.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        void: bool,
    },
    /// The next open call has returned this JSON.
    Done {
        result: Box<RawValue>,
        #[serde(default, skip_serializing_if = "is_zero")]
        millis: i64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        effects: Vec<Effect>,
    },
    /// The next open call was refused, and changed nothing.
    Refused {
        why: String,
        millis: i64,
    },
    /// The next open call hands its task to this agent.
    Delegate {
        agent: String,
    },
    /// The next open call is about to leave the system.
    Intent {
        repeatable: bool,
    },
    /// The server of the next open call could not be reached, and has done nothing.
    Unreached,
    /// The next open call has drawn these numbers; a replay gives it the same.
    Drew(Vec<Drawn>),
    /// From here on, calls take this for today.
    Day(NaiveDate),
    /// The engine speaks to the agent.
    Tell {
        about: Topic,
        text: String,
    },
    /// The agent's conversation starts afresh from this account of it.
    Compact {
        account: String,
    },
    Wait(Wait),
    Approve,
    /// A person gives the result of the next open call.
    Answer {
        text: String,
    },
    End {
        status: Status,
        why: Option<String>,
    },
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    Gaps,
    Repeating,
    VoidReply,
}

/// What a workload needs from a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// An answer to an agent.
    Question(String),
    /// Approval of the draft despite these doubts.
    Review(Vec<String>),
    /// Leave to repeat an outside call that may have happened, or else its result.
    Repeat(String),
    /// Leave to run again from the start.
    Rerun(String),
    /// Leave for a batch to go on, although its first children have failed.
    Failures(String),
    /// Another budget for a batch.
    Budget(String),
    /// Decisions on a batch's waiting children.
    Children(String),
}

impl Wait {
    pub fn reason(&self) -> String {
        match self {
            Self::Review(doubts) => doubts.join("\n"),
            Self::Question(text) | Self::Repeat(text) | Self::Rerun(text) => text.clone(),
            Self::Failures(text) | Self::Budget(text) | Self::Children(text) => text.clone(),
        }
    }
}
