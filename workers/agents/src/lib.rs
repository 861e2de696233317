//! The agent loop: journal, delegation, limits, final checks and commit.
//!
//! A [`Run`] is the fold of a workload's journal, and says what comes next. The runner does it, and adds what happened
//! to the journal. So starting, resuming and showing a workload are the same code.

mod admission;
mod batch;
mod budget;
mod compaction;
mod control;
mod decisions;
mod documents;
mod ending;
mod engine;
mod event;
mod notice;
mod rehearsal;
mod request;
mod review;
mod run;
mod runner;
mod settings;
mod submission;
mod team;

pub use admission::Admitted;
pub use batch::{Progress, Split};
pub use budget::Budgets;
pub use decisions::Decision;
pub use documents::{Mail, UnreadableMail};
pub use ending::Ended;
pub use engine::{Engine, EngineSettings, History};
pub use event::Wait;
pub use notice::{BatchState, Content, Letter, Notice, Written};
pub use rehearsal::{Recording, Rehearsal};
pub use request::{Job, ReplyTo, Request};
pub use run::{Answered, Run, Step, StepKind};
pub use runner::Stop;
pub use settings::AgentSettings;
pub use submission::{MOST_BYTES, Submission};
pub use team::Agent;
