//! Workloads from the clock.
//!
//! Invariant: a firing happens once. One node at a time holds a schedule's lease and decides; should it die, the next
//! one does the firing again under the same ids, which are made of the instant or of a file's content.

mod firing;
mod input;
mod settings;
mod timetable;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use clerkd_books::{Fault, Result};
use clerkd_store::{Outcome, Progress, Store};
use tokio::sync::OnceCell;
use tokio::time::sleep;

pub(crate) use self::firing::Fired;
use self::input::Input;
pub(crate) use self::settings::ScheduleSettings;
use self::settings::{Missed, Overlap};
use self::timetable::Timetable;
use super::origin::Origin;
use super::{Source, Surroundings, repeat};
use crate::health::Health;
use crate::node::Node;
use crate::show::time;

/// A firing that is later than this has been missed. It covers a restart, and a dead node's default lease.
const GRACE: TimeDelta = TimeDelta::minutes(1);
/// While another node fires.
const POLL: Duration = Duration::from_millis(200);
/// So that a clock that has been set, or a machine that has slept, is noticed.
const LONGEST_REST: Duration = Duration::from_secs(20);

pub(crate) struct Schedule {
    pub(crate) name: String,
    pub(crate) cron: String,
    pub(crate) timetable: Timetable,
    origin: Origin,
    input: Input,
    missed: Missed,
    overlap: Overlap,
    enrolled: OnceCell<()>,
}

impl Schedule {
    pub(crate) fn new(name: &str, settings: &ScheduleSettings, around: Surroundings<'_>) -> Result<Self> {
        let timetable = Timetable::new(&settings.cron, settings.zone()?).map_err(|error| error.within("cron"))?;
        let takes_files = settings.file.is_some() || settings.folder.is_some();
        let workload = settings.workload();
        let origin = Origin::new("Schedule", name, workload, takes_files || settings.query.is_some(), around.engine)?;
        Ok(Self {
            name: name.to_owned(),
            cron: settings.cron.split_whitespace().collect::<Vec<_>>().join(" "),
            input: Input::new(settings, &origin, around.home)?,
            missed: settings.missed,
            // A new file is other work than the last one, and may be gone by the next firing.
            overlap: settings.overlap.unwrap_or(if takes_files { Overlap::Allow } else { Overlap::Skip }),
            enrolled: OnceCell::new(),
            timetable,
            origin,
        })
    }

    fn store(&self) -> &Store {
        &self.origin.engine.store
    }

    /// By the clocks of the schedule's zone.
    pub(crate) fn shown(&self, at: DateTime<Utc>) -> String {
        at.with_timezone(&self.timetable.zone).format("%a %Y-%m-%d %H:%M:%S %Z").to_string()
    }

    /// Moves on the files of its folder, if it has one, whose workloads have ended.
    pub(crate) async fn file_ended(&self) -> Result<()> {
        if let Input::Folder(folder) = &self.input { folder.file_ended().await } else { Ok(()) }
    }

    /// Fires if it is time, and says how long to rest.
    async fn tick(&self, lease: Duration) -> Result<Duration> {
        let (store, name, timing) = (self.store(), &self.name, format!("{} {}", self.cron, self.timetable.zone));
        self.enrolled.get_or_try_init(|| store.enrol_schedule(name, &timing)).await?;
        let Some(progress) = store.schedule_progress(name).await? else {
            return Ok(store.enrol_schedule(name, &timing).await.map(|()| POLL)?);
        };
        let Some(next) = self.timetable.next(time(progress.handled_until)) else { return Ok(LONGEST_REST) };
        if next > time(progress.now) {
            return Ok((next - time(progress.now)).to_std().unwrap_or_default().min(LONGEST_REST));
        }
        if !store.claim_schedule(name, &progress, lease).await? {
            return Ok(POLL);
        }
        let keep_claim = async {
            loop {
                sleep(lease / 3).await;
                let _ = store.renew_schedule(name, &progress, lease).await;
            }
        };
        let handled = tokio::select! {
            handled = self.handle(next, &progress) => handled,
            never = keep_claim => never,
        };
        match handled {
            Ok(()) => store.advance_schedule(name, &progress).await?,
            Err(_) => store.renew_schedule(name, &progress, Duration::ZERO).await?,
        }
        Ok(handled.map(|()| Duration::ZERO)?)
    }

    /// Sees to all that is due, from the `first` firing on: at most the last one is fired.
    async fn handle(&self, first: DateTime<Utc>, progress: &Progress) -> Result<(), Fault> {
        let (since, now) = (time(progress.handled_until), time(progress.now));
        let due = self.timetable.last(since, now).filter(|last| self.missed == Missed::Once || now - *last <= GRACE);
        if let Some(last) = self.timetable.last(since, due.map_or(now, |due| due - TimeDelta::seconds(1))) {
            let later = if last > first { format!(", nor any up to {}", self.shown(last)) } else { String::new() };
            self.record(first, &Fired::skipped(Outcome::Missed, format!("no node could fire it in time{later}")))
                .await?;
        }
        if let Some(due) = due {
            self.fire(due, false).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Source for Schedule {
    fn title(&self) -> &str {
        &self.origin.title
    }

    async fn check(&self) -> anyhow::Result<String> {
        if let Some(last) = self.store().firings(&self.name, 1).await?.pop()
            && last.outcome == Outcome::Failed
        {
            anyhow::bail!("its last firing failed ({}); `clerkd schedules run` fires it again", last.note);
        }
        let next = self.timetable.next(Utc::now()).map(|next| format!("next on {}", self.shown(next)));
        Ok(next.into_iter().chain(self.input.check().await?).collect::<Vec<_>>().join("; "))
    }

    async fn run(self: Arc<Self>, node: Arc<Node>, _: Arc<Health>) {
        let filing = async {
            if let Input::Folder(folder) = &self.input {
                folder.keep_filing(&node.stopping).await;
            }
        };
        tokio::join!(repeat(self.title(), &node.stopping, || self.tick(node.lease)), filing);
    }
}
