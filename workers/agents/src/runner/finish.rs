//! The final checks, and the one write in which a run leaves its workload.
//!
//! Invariant: the draft, the last journal row, the status and the mail are written together or not at all.

use std::mem::discriminant;

use clerkd_books::{Commit, Error, Fault, Value, Verdict, names};
use clerkd_db::{Batch, WriteError};
use clerkd_store::{Settlement, Status};
use serde::Serialize;

use super::{Halt, Runner, Stop};
use crate::ending::Subject;
use crate::event::{Event, Topic, Wait};
use crate::notice::abridged;
use crate::{BatchState, Content, Job, Notice, Run, Written};

const MOST_MENDS: u32 = 2;
const MOST_RERUNS: u32 = 5;
const FINDINGS_LISTED: usize = 20;

#[derive(Serialize)]
struct Link<'a> {
    table: &'a str,
    key: Vec<Value>,
}

/// A warning if the attempt has made outside calls that a rerun would make again.
pub(crate) fn unrepeatable(run: &Run) -> Option<String> {
    let once = run.attempt.as_ref()?.outside.iter().filter(|(_, repeatable)| !repeatable);
    let calls: Vec<_> = once.map(|(call, _)| format!("{} {}", call.name, names::shortened(&call.arguments))).collect();
    (!calls.is_empty()).then(|| format!("Running it again may repeat what it has already done: {}.", calls.join("; ")))
}

impl Runner<'_> {
    pub(super) async fn finish(&mut self) -> Result<(), Halt> {
        let attempt = self.attempt()?;
        let (approved, mends) = (attempt.approved.clone(), attempt.mends);
        if approved.is_empty() {
            self.check_budget(false)?;
        }
        let mut doubts = Vec::new();
        for worker in &attempt.workers {
            doubts.extend(self.agent(worker)?.doubts(&self.draft, !attempt.mails.is_empty()));
        }
        match self.commit(Commit { gaps: self.unmet_expectation(), doubts, approved: &approved, with: None }).await? {
            Verdict::Committed => Err(Halt::Committed),
            Verdict::Review(doubts) => Err(Halt::Wait(Wait::Review(doubts))),
            Verdict::Stale(why) => self.rerun(why),
            Verdict::Incomplete(gaps) if !approved.is_empty() => self.rerun(listed(&gaps)),
            Verdict::Incomplete(gaps) if mends >= MOST_MENDS => {
                Err(Halt::Fail(format!("The work is incomplete:\n{}", listed(&gaps))))
            }
            Verdict::Incomplete(gaps) => {
                let text = format!(
                    "Nothing is saved yet:\n{}\nMend this, or call fail_workload if you cannot.",
                    listed(&gaps)
                );
                Ok(self.record(Event::Tell { about: Topic::Gaps, text })?)
            }
        }
    }

    fn unmet_expectation(&self) -> Vec<String> {
        let expected = self.job.request.expect.iter().filter_map(|name| self.draft.books.catalog.find(name));
        let unmet = expected.filter(|table| self.draft.changes_to(table).next().is_none());
        unmet.map(|table| format!("This workload must make or change a {}, and has not.", table.name)).collect()
    }

    /// Starts afresh because the draft is of no use any more, unless a person has to allow that.
    pub(super) fn rerun(&mut self, why: String) -> Result<(), Halt> {
        let warning = match self.attempt()?.approved.is_empty() {
            true => unrepeatable(&self.run),
            false => Some("Approving again runs the workload anew, on the books as they are now.".to_owned()),
        };
        if let Some(warning) = warning {
            return Err(Halt::Wait(Wait::Rerun(format!("The draft cannot be saved: {why}. {warning}"))));
        }
        if self.run.reruns >= MOST_RERUNS {
            return Err(Halt::Fail(format!(
                "The books changed under it {} times; the last time, {why}.",
                MOST_RERUNS + 1
            )));
        }
        self.draft = self.engine.draft();
        Ok(self.record(Event::Rerun { why, by_person: false })?)
    }

    /// The ending is written on the chance that the draft commits, and recorded only if it has.
    async fn commit(&mut self, commit: Commit<'_>) -> Result<Verdict, Halt> {
        let end = Event::End { status: Status::Completed, why: None };
        let mut ending = self.pending.clone();
        ending.add(&end)?;
        let mut batch = Batch::default();
        self.journal(&mut batch, ending.entry(&self.draft.edits())?);
        let links = self
            .draft
            .main_changes()
            .map(|change| Link { table: &change.record().table.name, key: change.record().key() });
        let links =
            serde_json::to_string(&links.filter(|_| !self.job.dry_run).collect::<Vec<_>>()).map_err(Fault::from)?;
        self.settle(&mut batch, Settlement { links: Some(&links), ..Status::Completed.into() }).await?;
        let with_ending = |write: &mut Batch| write.extend(&batch);
        let verdict = self.draft.commit(Commit { with: Some(&with_ending), ..commit }).await;
        // If only the books refuse for now, the last reply must not be paid for again at each attempt.
        if matches!(&verdict, Err(WriteError::Fault(fault)) if !fault.is_lasting()) && self.pending.is_worth_a_write {
            self.flush().await?;
        }
        let verdict = verdict.map_err(Halt::Write)?;
        if verdict == Verdict::Committed {
            self.run.apply(end)?;
            self.journalled();
        }
        Ok(verdict)
    }

    pub(super) async fn leave(&mut self, halt: Halt) -> Result<Stop, WriteError> {
        let stop = match halt {
            Halt::Committed => Stop::Settled(Status::Completed),
            Halt::Complete => self.end(Status::Completed, None).await?,
            Halt::Write(WriteError::Fault(fault)) if fault.is_lasting() => self.fail(fault.to_string()).await?,
            Halt::Write(error) => return Err(error),
            Halt::Fail(why) => self.fail(why).await?,
            Halt::Park { why, .. } if self.job.dry_run => self.fail(why.clone()).await.and(Ok(Stop::Parked(why)))?,
            Halt::Park { why, rest } => {
                self.write_out(Settlement { reason: Some(&why), rest, ..Status::Queued.into() }).await?;
                Stop::Parked(why)
            }
            Halt::Wait(wait) => {
                let reason = wait.reason();
                // A batch that is woken and still waits for the same has nothing new to tell.
                if self.run.waiting.as_ref().is_none_or(|earlier| discriminant(earlier) != discriminant(&wait)) {
                    self.record(Event::Wait(wait))?;
                }
                self.write_out(Settlement { reason: Some(&reason), ..Status::Waiting.into() }).await?;
                Stop::Settled(Status::Waiting)
            }
        };
        if self.has_recipients() || self.job.request.reply_to.is_some() || !self.engine.event_outlets.is_empty() {
            self.engine.posted.notify_waiters();
        }
        Ok(stop)
    }

    async fn fail(&mut self, why: String) -> Result<Stop, WriteError> {
        self.end(Status::Failed, Some(why)).await
    }

    async fn end(&mut self, status: Status, why: Option<String>) -> Result<Stop, WriteError> {
        self.record(Event::End { status, why: why.clone() })?;
        self.write_out(Settlement { error: why.as_deref(), ..status.into() }).await?;
        Ok(Stop::Settled(status))
    }

    async fn write_out(&mut self, to: Settlement<'_>) -> Result<(), WriteError> {
        let mut batch = Batch::default();
        if self.pending.is_worth_a_write {
            self.journal(&mut batch, self.pending.entry(&self.draft.edits())?);
        } else {
            self.keep_files(&mut batch);
        }
        self.settle(&mut batch, to).await?;
        self.engine.store.database.write(batch).await
    }

    async fn settle(&self, batch: &mut Batch, to: Settlement<'_>) -> Result<(), Fault> {
        let to = match &self.totals {
            Some(totals) => {
                Settlement { summary: Some(&totals.summary), spending: totals.spent, links: Some(&totals.links), ..to }
            }
            None => Settlement { summary: self.run.summary(), spending: self.run.spending, ..to },
        };
        let Job { lease, agent, request, dry_run, .. } = &self.job;
        let subject = Subject { lease, agent, reply_to: request.reply_to.as_deref(), dry_run: *dry_run };
        self.engine.settle(batch, &subject, &to)?;
        let is_news = match to.status {
            Status::Queued => false,
            Status::Waiting => self.pending.is_worth_a_write,
            _ => true,
        };
        if !self.has_recipients() || *dry_run || !is_news {
            return Ok(());
        }
        let notice = Box::pin(self.notice(&subject, &to)).await.map_err(|error| match error {
            Error::Fault(fault) => fault,
            Error::Refused(why) => Fault::lasting(why),
        });
        let written =
            self.run.attempt.iter().filter(|_| to.status == Status::Completed).flat_map(|attempt| &attempt.mails);
        for content in written.cloned().map(Content::Message).chain([Content::Notice(notice?)]) {
            content.post(batch, subject.lease.id.as_str(), &request.recipients)?;
        }
        Ok(())
    }

    async fn notice(&self, subject: &Subject<'_>, to: &Settlement<'_>) -> Result<Notice, Error> {
        let id = subject.lease.id.as_str();
        let under_review = matches!(self.run.waiting, Some(Wait::Review(_)));
        let (records, more_records) = match to.status == Status::Completed || under_review {
            true => Written::list(&self.draft).await?,
            false => Default::default(),
        };
        let is_batch = self.totals.is_some() || (self.job.is_batch() && self.engine.has_children(id).await?);
        let why = to.error.or(to.reason).or(self.totals.as_ref().and(to.summary));
        Ok(Notice {
            // The last words of an agent that failed may well claim success.
            summary: to.summary.filter(|_| to.status == Status::Completed && !is_batch).map(abridged),
            asks: matches!(self.run.waiting, Some(Wait::Question(_))),
            batch: is_batch.then_some(match &self.run.waiting {
                Some(Wait::Children(_)) => BatchState::ChildrenWait,
                Some(_) => BatchState::Paused,
                None => BatchState::Ended,
            }),
            records,
            more_records,
            files: self.run.files.clone(),
            ..Notice::new(subject, &self.job.request, to.status, why)
        })
    }
}

fn listed(findings: &[String]) -> String {
    let more = (findings.len() > FINDINGS_LISTED).then(|| format!("- and {} more", findings.len() - FINDINGS_LISTED));
    findings
        .iter()
        .take(FINDINGS_LISTED)
        .map(|finding| format!("- {finding}"))
        .chain(more)
        .collect::<Vec<_>>()
        .join("\n")
}
