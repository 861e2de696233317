//! What people decide about a workload. Each decision is journalled, like any other step.

use clerkd_books::{Result, refuse};
use clerkd_db::{Batch, WriteError};
use clerkd_store::{Settlement, Status, Workload};

use crate::event::{Event, Wait};
use crate::runner::{Pending, unrepeatable};
use crate::{Engine, Run};

/// A running workload can add a journal row while a cancellation is on its way.
const ATTEMPTS: usize = 50;

#[derive(Clone, Debug)]
pub enum Decision {
    Approve,
    Reject,
    Answer(String),
    Cancel,
    Retry,
}

impl Engine {
    pub async fn workload(&self, id: &str) -> Result<Workload> {
        match self.store.workload(id).await? {
            Some(workload) => Ok(workload),
            None => refuse!("there is no workload {id}; `clerkd workloads list` shows the newest"),
        }
    }

    /// Leaves the workload queued, waiting or cancelled; and says what it was waiting for.
    pub async fn decide(&self, id: &str, decision: &Decision) -> Result<Option<Wait>> {
        for _ in 0..ATTEMPTS {
            let workload = self.workload(id).await?;
            let history = self.history(id, &workload.agent).await?;
            let (status, event) = consequence(&workload, &history.run, decision)?;
            let (error, reason) = match &event {
                Event::End { why, .. } => (why.clone(), None),
                Event::Wait(wait) => (None, Some(wait.reason())),
                _ => (None, None),
            };
            let mut pending = Pending::default();
            pending.add(&event)?;
            let mut batch = Batch::default();
            clerkd_store::append(&mut batch, &workload.lease(), history.entries, pending.entry(&[])?);
            let (summary, error, reason) = (workload.summary.as_deref(), error.as_deref(), reason.as_deref());
            let to = Settlement { summary, error, reason, spending: history.run.spending, ..status.into() };
            clerkd_store::settle(&mut batch, &workload.lease(), &to);
            match self.store.database.write(batch).await {
                Ok(()) => return Ok(history.run.waiting),
                Err(WriteError::Refused(_)) => {}
                Err(WriteError::Fault(fault)) => return Err(fault.into()),
            }
        }
        refuse!("{id} keeps changing; try again")
    }
}

fn consequence(workload: &Workload, run: &Run, decision: &Decision) -> Result<(Status, Event)> {
    let (id, status) = (&workload.id, workload.status);
    let cancelled =
        |why: &str| (Status::Cancelled, Event::End { status: Status::Cancelled, why: Some(why.to_owned()) });
    let waiting = run.waiting.as_ref().filter(|_| status == Status::Waiting);
    Ok(match (decision, waiting) {
        (Decision::Cancel, _) if !status.has_ended() => cancelled("A person cancelled it."),
        (Decision::Cancel, _) => refuse!("{id} is already {status}"),
        _ if workload.dry_run => refuse!("{id} was a dry run; run it again without --dry-run"),
        (Decision::Retry, _) if matches!(status, Status::Failed | Status::Cancelled) => match unrepeatable(run) {
            Some(warning) => (Status::Waiting, Event::Wait(Wait::Rerun(warning))),
            None => (Status::Queued, Event::Rerun { why: "a person asked for it.".to_owned(), by_person: true }),
        },
        (Decision::Retry, _) => refuse!("{id} is {status}; only a failed or cancelled workload can be retried"),
        (_, None) => refuse!("{id} is {status}, and not waiting for a person"),
        (Decision::Reject, Some(_)) => cancelled("A person rejected it."),
        (Decision::Approve, Some(Wait::Question(_))) => {
            refuse!("{id} waits for an answer; use `clerkd workloads answer`")
        }
        (Decision::Approve, Some(_)) => (Status::Queued, Event::Approve),
        (Decision::Answer(text), _) if text.trim().is_empty() => refuse!("the answer is empty"),
        (Decision::Answer(text), Some(Wait::Question(_) | Wait::Repeat(_))) => {
            (Status::Queued, Event::Answer { text: text.clone() })
        }
        (Decision::Answer(_), Some(_)) => refuse!("{id} has asked no question; approve or reject it"),
    })
}
