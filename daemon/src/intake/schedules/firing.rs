//! One firing: whether it may start, what it starts, and who hears of it.

use chrono::{DateTime, SecondsFormat, Utc};
use clerkd_books::{Error, Fault, Result};
use clerkd_store::{Firing, Outcome, Standing, Status};
use tracing::{error, info, warn};

use super::Schedule;
use super::input::{Input, rows_as_file, settled_file};
use super::settings::{Overlap, Unchanged};
use crate::intake::folder::Taken;

pub(crate) struct Fired {
    pub(crate) outcome: Outcome,
    pub(crate) note: String,
    pub(crate) workloads: Vec<String>,
}

impl Fired {
    fn started(id: String) -> Self {
        Self { outcome: Outcome::Started, note: id.clone(), workloads: vec![id] }
    }

    pub(super) fn skipped(outcome: Outcome, note: impl ToString) -> Self {
        Self { outcome, note: note.to_string(), workloads: Vec::new() }
    }

    fn of_folder(taken: Vec<Taken>) -> Self {
        let (mut workloads, mut known, mut refused) = (Vec::new(), 0_usize, 0_usize);
        for file in taken {
            match file {
                Taken::New(id) => workloads.push(id),
                Taken::Known => known += 1,
                Taken::Refused => refused += 1,
            }
        }
        let outcome = match (workloads.len(), known, refused) {
            (1.., _, _) => Outcome::Started,
            (0, _, 1..) => Outcome::Failed,
            (0, 1.., 0) => Outcome::Unchanged,
            (0, 0, 0) => return Self::skipped(Outcome::Empty, "the folder has no files to take"),
        };
        let note = format!("files: {} new, {known} taken before, {refused} refused", workloads.len());
        Self { outcome, note, workloads }
    }
}

impl Schedule {
    /// Queues the workloads of this instant, and notes what came of it. `force` sets `overlap` and `unchanged` aside.
    pub(crate) async fn fire(&self, at: DateTime<Utc>, force: bool) -> Result<Fired, Fault> {
        let fired = match self.start(at, force).await {
            Ok(fired) => fired,
            Err(Error::Fault(fault)) if !fault.is_lasting() => return Err(fault),
            Err(refusal) => Fired::skipped(Outcome::Failed, refusal),
        };
        self.record(at, &fired).await?;
        Ok(fired)
    }

    async fn start(&self, at: DateTime<Utc>, force: bool) -> Result<Fired> {
        let origin = &self.origin;
        let mut id = origin.id(&at.to_rfc3339_opts(SecondsFormat::AutoSi, true).replace(['-', ':'], ""));
        // A node has died between storing the workload and noting it.
        if origin.engine.store.workload(&id).await?.is_some() {
            return Ok(Fired::started(id));
        }
        if !force && let Some(obstacle) = self.obstacle().await? {
            return Ok(Fired::skipped(Outcome::Overlap, obstacle));
        }
        let file = match &self.input {
            Input::Nothing => None,
            Input::Folder(folder) => return Ok(Fired::of_folder(folder.take_present().await?)),
            Input::Query(text) => {
                match rows_as_file(text, &self.name, origin).await.map_err(|it| it.within("query"))? {
                    None => return Ok(Fired::skipped(Outcome::Empty, "the query has no rows")),
                    rows => rows,
                }
            }
            Input::File { path, settle, unchanged } => {
                let file = settled_file(path, *settle).await?;
                let by_content = origin.id_for(&file);
                match (unchanged, origin.engine.store.workload(&by_content).await?) {
                    (Unchanged::Skip, None) => id = by_content,
                    (Unchanged::Skip, Some(_)) if !force => {
                        let note = format!("{} has the same content as it had for {by_content}", path.display());
                        return Ok(Fired::skipped(Outcome::Unchanged, note));
                    }
                    _ => {}
                }
                Some(file)
            }
        };
        origin.admit(&id, file).await?;
        Ok(Fired::started(id))
    }

    async fn obstacle(&self) -> Result<Option<String>, Fault> {
        if self.overlap == Overlap::Allow {
            return Ok(None);
        }
        let unended = self.store().unended(&self.origin.prefix, self.overlap == Overlap::Skip).await?;
        Ok(unended.map(|Standing { id, status, .. }| match status {
            Status::Waiting => format!("{id} is still waiting for a person"),
            _ => format!("{id} is still {status}"),
        }))
    }

    pub(super) async fn record(&self, at: DateTime<Utc>, Fired { outcome, note, .. }: &Fired) -> Result<(), Fault> {
        let (title, time) = (&self.origin.title, self.shown(at));
        match outcome {
            Outcome::Started | Outcome::Empty => info!("{title}, {time}: {outcome}: {note}"),
            Outcome::Failed => error!("{title}, {time}: {outcome}: {note}"),
            _ => warn!("{title}, {time}: {outcome}: {note}"),
        }
        if matches!(outcome, Outcome::Failed | Outcome::Overlap | Outcome::Unchanged) {
            let text = format!(
                "The firing of {time} started nothing: {note}.\n\nYou are told of this at most once a day. \
                 `clerkd schedules show` lists every firing, and `clerkd schedules run` fires one now.\n"
            );
            let headline = if *outcome == Outcome::Failed { "a firing failed" } else { "a firing was skipped" };
            self.origin.alert(&outcome.to_string(), headline, text).await?;
        }
        let firing = Firing { at: at.timestamp_millis(), outcome: *outcome, note: note.clone() };
        self.store().note_firing(&self.name, &firing).await
    }
}
