//! Running the parent of a [batch](crate::batch).

use std::sync::Arc;
use std::time::{Duration, Instant};

use clerkd_books::Fault;
use clerkd_db::Batch;
use clerkd_store::{Spending, Status};
use clerkd_tools::FileRef;
use foldhash::HashSet;

use super::{Halt, Runner};
use crate::batch::{self, Pace, Rows, Split, Tally};
use crate::{Progress, Request, Wait};

/// Between two looks at the children: the first while they are ending, and up to the second while they are not.
const LOOKS: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(250)];
const REPORT_EVERY: Duration = Duration::from_millis(250);
const MOST_BYTES_AT_ONCE: usize = 8 << 20;

/// What a parent has to show in place of a draft and an agent's words.
pub(super) struct Totals {
    pub(super) summary: String,
    pub(super) spent: Spending,
    pub(super) links: String,
}

struct Feeding {
    rows: Arc<Rows>,
    /// What each child gets before its rows.
    request: Request,
    tally: Tally,
    /// Fed, and not yet seen to have settled.
    open: HashSet<String>,
    reported: (Progress, Instant),
}

impl Runner<'_> {
    pub(super) async fn feed(&mut self, split: Split) -> Result<Halt, Halt> {
        let mut feeding = self.take_stock(split).await?;
        let budget = self.engine.budgets.for_batch(self.run.budgets_granted);
        let pace = Pace { budget, failures_accepted: self.run.failures_accepted };
        let mut rest = LOOKS[0];
        let pause = loop {
            let (queued, running) = self.look(&mut feeding).await?;
            let progress = &feeding.tally.progress;
            let room = match progress.children - progress.fed {
                0 if feeding.open.is_empty() => break None,
                0 => 0,
                left => match pace.room(&feeding.tally, queued, running) {
                    Ok(room) => room.min(left),
                    Err(pause) => break Some(pause),
                },
            };
            if self.engine.is_stopping() {
                self.report(&mut feeding, 0).await?;
                self.totals = Some(totals(&feeding)?);
                let why = self.engine.pause_of(&self.job.agent).unwrap_or_else(|| "its node was stopped".to_owned());
                return Ok(Halt::Park { why, rest: Duration::ZERO });
            }
            let has_moved = *progress != feeding.reported.0;
            if room > 0 || (has_moved && feeding.reported.1.elapsed() > REPORT_EVERY) {
                self.report(&mut feeding, room).await?;
            }
            rest = if has_moved || room > 0 { LOOKS[0] } else { (rest * 2).min(LOOKS[1]) };
            tokio::time::sleep(rest).await;
        };
        self.report(&mut feeding, 0).await?;
        self.conclude(feeding, pause).await
    }

    /// Reads the file, and counts the children that earlier runs have fed.
    async fn take_stock(&self, split: Split) -> Result<Feeding, Halt> {
        let id = self.job.lease.id.as_str();
        let mut request = Request { recipients: Vec::new(), split: None, reply_to: None, ..self.job.request.clone() };
        let file = request.files.remove(batch::table_among(&request.files)?);
        let bytes = self.engine.content(&file).await?;
        let rows = match tokio::task::spawn_blocking(move || Rows::read(&bytes, &split)).await {
            Ok(Ok(rows)) if rows.children() > 0 => Arc::new(rows),
            Ok(Ok(_)) => return Err(Halt::Fail(format!("{} has no rows below its header.", file.name))),
            Ok(Err(clerkd_sheets::Error::Io(error))) => return Err(spool_fault(error).into()),
            Ok(Err(error)) => return Err(Halt::Fail(format!("{} cannot be split: {error}", file.name))),
            Err(_) => return Err(Halt::Fail(format!("{} is damaged, and cannot be read.", file.name))),
        };
        let Progress { children, fed, .. } = self.engine.progress_of(id).await?;
        if fed > 0 && children != rows.children() {
            return Err(Halt::Fail(format!(
                "{} now splits into other children than the {children} it began with.",
                file.name
            )));
        }
        let tally =
            Tally { progress: Progress { children: rows.children(), fed, ..Progress::default() }, ..Tally::default() };
        let mut feeding =
            Feeding { rows, request, tally, open: HashSet::default(), reported: (Progress::default(), Instant::now()) };
        for first in (0..fed).step_by(1_000) {
            let ids: Vec<_> = (first..fed.min(first + 1_000)).map(|index| batch::child_id(id, index)).collect();
            self.count(&mut feeding, &ids).await?;
        }
        Ok(feeding)
    }

    /// Counts the children that have settled since the last look, and says how many are queued and running.
    async fn look(&self, feeding: &mut Feeding) -> Result<(usize, usize), Fault> {
        let open =
            self.engine.store.children_that_are(self.job.lease.id.as_str(), [Status::Queued, Status::Running]).await?;
        let still: HashSet<_> = open.iter().map(|(id, _)| id).collect();
        let gone: Vec<_> = feeding.open.extract_if(|id| !still.contains(id)).collect();
        self.count(feeding, &gone).await?;
        let running = open.iter().filter(|(_, status)| *status == Status::Running).count();
        Ok((feeding.open.len().saturating_sub(running), running))
    }

    async fn count(&self, feeding: &mut Feeding, ids: &[String]) -> Result<(), Fault> {
        let mut children = self.engine.store.children(ids).await?;
        children.sort_by(|one, other| (one.id.len(), &one.id).cmp(&(other.id.len(), &other.id)));
        for child in children {
            match child.status {
                Status::Queued | Status::Running => drop(feeding.open.insert(child.id)),
                _ => feeding.tally.add(child)?,
            }
        }
        Ok(())
    }

    /// Stores the progress, together with up to `more` new children.
    async fn report(&self, feeding: &mut Feeding, more: usize) -> Result<(), Halt> {
        let (lease, progress) = (&self.job.lease, &mut feeding.tally.progress);
        let (mut batch, mut bytes) = (Batch::default(), 0);
        for index in progress.fed..progress.fed + more {
            let text = format!("{}\n\n{}", feeding.request.text, feeding.rows.json(index).map_err(spool_fault)?);
            let request = serde_json::to_string(&Request { text, ..feeding.request.clone() }).map_err(Fault::from)?;
            let id = batch::child_id(lease.id.as_str(), index);
            clerkd_store::add_child(&mut batch, lease, &id, &request);
            feeding.open.insert(id);
            progress.fed += 1;
            bytes += request.len();
            if bytes > MOST_BYTES_AT_ONCE {
                break;
            }
        }
        clerkd_store::report_progress(&mut batch, lease, &serde_json::to_string(progress).map_err(Fault::from)?);
        self.engine.store.database.write(batch).await.map_err(Halt::Write)?;
        feeding.reported = (progress.clone(), Instant::now());
        if more > 0 {
            self.engine.queued.notify_one();
        }
        Ok(())
    }

    async fn conclude(&mut self, feeding: Feeding, pause: Option<Wait>) -> Result<Halt, Halt> {
        let Tally { progress, failed, waiting, .. } = &feeding.tally;
        let listed = |children: &[(String, String)], all: usize| {
            let lines = children.iter().map(|(id, why)| format!("\n- {id}: {}", why.replace('\n', " ")));
            let more = (all > children.len()).then(|| format!("\n- and {} more", all - children.len()));
            format!("{progress}.{}", lines.chain(more).collect::<String>())
        };
        let halt = match pause {
            Some(pause) => Halt::Wait(pause),
            None if progress.waiting > 0 => Halt::Wait(Wait::Children(listed(waiting, progress.waiting))),
            None if progress.failed > 0 => Halt::Fail(listed(failed, progress.failed)),
            None => Halt::Complete,
        };
        let workbook = batch::workbook(&self.engine.store, self.job.lease.id.as_str(), feeding.rows.clone()).await?;
        self.run.files = vec![FileRef::new("results.xlsx".to_owned(), workbook)];
        self.totals = Some(totals(&feeding)?);
        Ok(halt)
    }
}

fn totals(Feeding { tally, rows, .. }: &Feeding) -> Result<Totals, Fault> {
    let summary = [&[format!("{}.", tally.progress)], &rows.notes[..]].concat().join(" ");
    Ok(Totals { summary, spent: tally.spent, links: serde_json::to_string(&tally.links)? })
}

fn spool_fault(error: std::io::Error) -> Fault {
    Fault::passing(format!("cannot keep the batch's rows in {}: {error}", std::env::temp_dir().display()))
}
