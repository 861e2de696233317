//! Does what a [`Run`] says comes next, and journals what happened.
//!
//! Invariant: everything before a model call or an outside call is durable when that call is made. So a crash repeats
//! at most the one model call that was open.

mod ask;
mod feed;
mod finish;
mod outside;
mod pending;
mod perform;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use clerkd_books::{Draft, Error, Fault};
use clerkd_db::{Batch, WriteError};
use clerkd_store::Status;
use futures_util::FutureExt;

use self::ask::Talk;
pub(crate) use self::finish::unrepeatable;
pub(crate) use self::pending::Pending;
use crate::event::{Event, Wait};
use crate::rehearsal::Script;
use crate::run::{Attempt, Frame, Next, out_of_order};
use crate::team::Team;
use crate::{Agent, Engine, History, Job, Run};

/// How a run has left its workload.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// Ended, or waiting for a person.
    Settled(Status),
    /// Back in the queue, for this reason. A dry run, which nobody would resume, has failed instead.
    Parked(String),
    /// It has been cancelled, or taken by another node.
    Lost,
}

/// Why a run cannot go on.
enum Halt {
    Committed,
    /// As a batch does, with no draft.
    Complete,
    Fail(String),
    Wait(Wait),
    Park {
        why: String,
        rest: Duration,
    },
    Write(WriteError),
}

struct Runner<'a> {
    engine: &'a Engine,
    job: Job,
    team: Arc<Team>,
    run: Run,
    draft: Draft,
    /// The number of journal rows.
    entries: usize,
    pending: Pending,
    /// The conversations of the agents at work, the top one first.
    talks: Vec<Talk>,
    /// Set once a batch has counted its children.
    totals: Option<feed::Totals>,
}

impl Engine {
    /// Works on a job until it ends, waits or is parked, and gives what it amounts to.
    ///
    /// After a fault the caller releases the lease, and the workload resumes from its journal.
    pub async fn work(&self, job: Job) -> Result<(Stop, History), Fault> {
        self.prepare().await?;
        let History { run, draft, entries } = match job.has_begun {
            true => Box::pin(self.history(job.lease.id.as_str(), &job.agent)).await?,
            false => History { run: Run::new(&job.agent), draft: self.draft(), entries: 0 },
        };
        let team = self.team.clone();
        let mut runner = Runner {
            engine: self,
            job,
            team,
            run,
            draft,
            entries,
            pending: Pending::default(),
            talks: Vec::new(),
            totals: None,
        };
        // One workload's bug must not bring down the rest, nor be tried for ever.
        let halt = AssertUnwindSafe(runner.drive()).catch_unwind().await.unwrap_or_else(|_| {
            Halt::Fail("clerkd met an internal error; the log has the details, and nothing was saved".to_owned())
        });
        let stop = match Box::pin(runner.leave(halt)).await {
            Ok(stop) => stop,
            Err(WriteError::Refused(_)) => Stop::Lost,
            Err(WriteError::Fault(fault)) => return Err(fault),
        };
        Ok((stop, History { run: runner.run, draft: runner.draft, entries: runner.entries }))
    }
}

impl Runner<'_> {
    async fn drive(&mut self) -> Halt {
        if let Some(split) = self.job.request.split.clone() {
            return Box::pin(self.feed(*split)).await.unwrap_or_else(|halt| halt);
        }
        if let Err(halt) = self.resume().await {
            return halt;
        }
        loop {
            let done = match self.run.next() {
                Next::Start => self.start().await,
                Next::Perform(call) => self.perform(call.clone()).await,
                Next::Ask if self.script().is_some() => self.replay_round(),
                Next::Ask => self.ask().await,
                Next::Finish => Box::pin(self.finish()).await,
            };
            if let Err(halt) = done.or_else(|halt| self.stand_in(halt)) {
                return halt;
            }
        }
    }

    async fn resume(&mut self) -> Result<(), Halt> {
        let Some(attempt) = &self.run.attempt else { return Ok(()) };
        let team = match self.run.broken.take() {
            Some(fault) => Err(Error::Refused(fault.to_string())),
            None => Box::pin(self.engine.team_with(&attempt.team)).await,
        };
        match team {
            Ok(team) => self.team = team,
            Err(Error::Refused(why)) => self.rerun(format!("the configuration has changed under it: {why}"))?,
            Err(Error::Fault(fault)) => return Err(fault.into()),
        }
        Ok(())
    }

    async fn start(&mut self) -> Result<(), Halt> {
        self.team = match self.script() {
            Some(_) => self.engine.team.clone(),
            None => self.engine.team_for(&self.job.agent).await.map_err(|error| {
                tracing::warn!("{error}; the workload stays queued");
                Halt::Park { why: error.to_string(), rest: Duration::from_secs(10) }
            })?,
        };
        if !self.team.agents.contains_key(&self.job.agent) {
            let why =
                format!("the node that took it has no agent {}; add the agent and restart, or cancel", self.job.agent);
            return Err(Halt::Park { why, rest: Duration::from_secs(30) });
        }
        if let Some(rehearsal) = &self.job.rehearsal {
            self.draft = rehearsal.set_scene(self.engine.draft());
        } else if self.job.dry_run {
            self.draft = self.engine.draft().dry();
        } else if !self.run.steps.is_empty() {
            self.draft = self.engine.draft();
        }
        self.talks.clear();
        Ok(self.record(Event::Start { team: self.team.hash().to_owned() })?)
    }

    /// In a rehearsal, goes on with what a person once said.
    fn stand_in(&mut self, halt: Halt) -> Result<(), Halt> {
        match (halt, &mut self.job.rehearsal) {
            (Halt::Wait(wait), Some(rehearsal)) => {
                let Some(decision) = rehearsal.decision(&wait) else { return Err(Halt::Wait(wait)) };
                self.record(Event::Wait(wait))?;
                Ok(self.record(decision)?)
            }
            (halt, _) => Err(halt),
        }
    }

    fn script(&self) -> Option<&Script> {
        self.job.rehearsal.as_ref()?.script.as_ref()
    }

    fn record(&mut self, event: Event) -> Result<(), Fault> {
        self.pending.add(&event)?;
        self.run.apply(event)
    }

    async fn flush(&mut self) -> Result<(), Halt> {
        let entry = self.pending.entry(&self.draft.take_edits())?;
        let mut batch = Batch::default();
        self.journal(&mut batch, entry);
        self.engine.store.database.write(batch).await.map_err(Halt::Write)?;
        self.journalled();
        Ok(())
    }

    /// Adds the pending row to a batch, with the spending and the files that belong to it.
    fn journal(&self, batch: &mut Batch, entry: clerkd_books::Value) {
        clerkd_store::append(batch, &self.job.lease, self.entries, entry);
        for (names, spending) in &self.pending.spent {
            clerkd_store::spend(batch, names.clone(), *spending);
        }
        self.keep_files(batch);
    }

    fn keep_files(&self, batch: &mut Batch) {
        for (file, bytes) in self.run.files.iter().filter_map(|file| Some((file, file.bytes.as_ref()?))) {
            clerkd_store::keep_file(batch, &self.job.lease, &file.name, &file.hash, bytes);
        }
    }

    fn journalled(&mut self) {
        self.entries += 1;
        self.pending = Pending::default();
        self.run.files.iter_mut().for_each(|file| file.bytes = None);
    }

    fn attempt(&self) -> Result<&Attempt, Fault> {
        self.run.attempt.as_ref().ok_or_else(out_of_order)
    }

    fn frame(&self) -> Result<&Frame, Fault> {
        self.run.frame().ok_or_else(out_of_order)
    }

    fn agent(&self, name: &str) -> Result<&Agent, Fault> {
        self.team.agents.get(name).ok_or_else(out_of_order)
    }

    fn has_recipients(&self) -> bool {
        !self.job.request.recipients.is_empty()
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Write(fault.into())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(why) => Self::Fail(why),
            Error::Fault(fault) => fault.into(),
        }
    }
}
