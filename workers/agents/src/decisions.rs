//! What people decide about a workload. Each decision is journalled, like any other step.

use clerkd_books::{Error, Fault, Result, refuse};
use clerkd_db::{Batch, WriteError};
use clerkd_store::{Settlement, Status, Workload};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::ending::Subject;
use crate::event::{Event, Wait};
use crate::runner::{Pending, unrepeatable};
use crate::{Engine, Progress, Request, Run};

/// A running workload can add a journal row while a cancellation is on its way.
const ATTEMPTS: usize = 50;
const RETRIED_AT_ONCE: usize = 64;
const WITH_ITS_BATCH: &str = "Its batch was cancelled.";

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
    ///
    /// Retrying a batch retries its failed children, and cancelling it cancels those that have not ended.
    pub async fn decide(&self, id: &str, decision: &Decision) -> Result<Option<Wait>> {
        let workload = self.workload(id).await?;
        let is_batch = workload.progress.is_some();
        if is_batch && !workload.dry_run && matches!(decision, Decision::Retry) {
            self.retry_children(id).await?;
        }
        let waited_for = self.record_decision(id, decision, true).await?;
        if is_batch && matches!(decision, Decision::Cancel | Decision::Reject) {
            // Again, for children that were being fed while the parent was cancelled.
            let mut batch = Batch::default();
            clerkd_store::cancel_children(&mut batch, id, WITH_ITS_BATCH);
            self.store.database.write(batch).await.map_err(|error| Fault::passing(error.to_string()))?;
        }
        Ok(waited_for)
    }

    /// The workload's batch, if all that is left of that is to report; it needs no model for this.
    pub async fn batch_at_rest(&self, child: &str) -> Result<Option<String>> {
        let Some(parent) = crate::batch::parent_of(child) else { return Ok(None) };
        let Progress { children, fed, .. } = self.progress_of(parent).await?;
        let open = self.store.children_that_are(parent, [Status::Queued, Status::Running]).await?;
        Ok((fed == children && open.is_empty()).then(|| parent.to_owned()))
    }

    /// Children that a person has cancelled or rejected one by one stay so.
    async fn retry_children(&self, parent: &str) -> Result<()> {
        let ended = self.store.children_that_are(parent, [Status::Failed, Status::Cancelled]).await?;
        let children = self.store.children(&ended.into_iter().map(|(id, _)| id).collect::<Vec<_>>()).await?;
        let to_retry =
            children.into_iter().filter(|it| it.status == Status::Failed || it.why.as_deref() == Some(WITH_ITS_BATCH));
        let retry = |child: clerkd_store::Child| async move {
            self.record_decision(&child.id, &Decision::Retry, false).await.map(drop)
        };
        stream::iter(to_retry).map(Ok::<_, Error>).try_for_each_concurrent(RETRIED_AT_ONCE, retry).await
    }

    async fn record_decision(&self, id: &str, decision: &Decision, wake_parent: bool) -> Result<Option<Wait>> {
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
            let (mut batch, lease) = (Batch::default(), workload.lease());
            clerkd_store::append(&mut batch, &lease, history.entries, pending.entry(&[])?);

            let mut to = Settlement { error: error.as_deref(), reason: reason.as_deref(), ..status.into() };
            (to.summary, to.spending) = (workload.summary.as_deref(), history.run.spending);
            if workload.progress.is_some() {
                (to.links, to.spending) = (workload.links.as_deref(), workload.spending);
                if status == Status::Cancelled {
                    clerkd_store::cancel_children(&mut batch, id, WITH_ITS_BATCH);
                }
            }
            if let Some(parent) = workload.batch.as_ref().filter(|_| wake_parent) {
                clerkd_store::wake_parent(&mut batch, parent);
            }
            let Request { reply_to, .. } = serde_json::from_str(&workload.request).map_err(Fault::from)?;
            let subject = Subject {
                lease: &lease,
                agent: &workload.agent,
                reply_to: reply_to.as_deref(),
                dry_run: workload.dry_run,
            };
            self.settle(&mut batch, &subject, &to)?;
            match self.store.database.write(batch).await {
                Ok(()) => return Ok(history.run.waiting.filter(|_| workload.status == Status::Waiting)),
                Err(WriteError::Refused(guard)) if guard == "batch" => {
                    refuse!("the batch of {id} is cancelled; retry the batch")
                }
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
    let can_be_retried = match status {
        Status::Failed | Status::Cancelled => true,
        Status::Completed => false,
        _ => workload.progress.is_some(),
    };
    Ok(match (decision, run.waiting.as_ref().filter(|_| status == Status::Waiting)) {
        (Decision::Cancel, _) if !status.has_ended() => cancelled("A person cancelled it."),
        (Decision::Cancel, _) => refuse!("{id} is already {status}"),
        _ if workload.dry_run => refuse!("{id} was a dry run; run it again without --dry-run"),
        (Decision::Retry, _) if can_be_retried => match unrepeatable(run) {
            Some(warning) => (Status::Waiting, Event::Wait(Wait::Rerun(warning))),
            None => (Status::Queued, Event::Rerun { why: "a person asked for it.".to_owned(), by_person: true }),
        },
        (Decision::Retry, _) => refuse!("{id} is {status}; only a failed or cancelled workload can be retried"),
        (_, None) => refuse!("{id} is {status}, and not waiting for a person"),
        (Decision::Reject, Some(_)) => cancelled("A person rejected it."),
        (_, Some(Wait::Children(_))) => {
            refuse!("{id} waits for its children; `clerkd workloads list --batch {id} --status waiting` shows them")
        }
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
