//! `clerkd schedules`.

use anyhow::Result;
use chrono::{DateTime, SubsecRound, Utc};
use clerkd_books::names;
use clerkd_store::{Outcome, Status};
use serde::Serialize;

use super::run::report;
use crate::exit::{Exit, Misuse, misuse};
use crate::foreground;
use crate::intake::schedules::{Fired, Schedule};
use crate::intake::{Source, Surroundings};
use crate::project::Project;
use crate::show::{Detail, Output, Overview, one_line, remark, table, time};

const COMING_SHOWN: usize = 3;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the schedules, each with its next firings and its last
    List,
    /// List what became of a schedule's firings, the newest first
    Show {
        name: String,
        #[arg(long, default_value_t = 20)]
        limit: u32,
    },
    /// Fire a schedule now, and process its workloads here
    Run {
        name: String,
        /// Only queue them, for the daemon
        #[arg(long)]
        queue: bool,
        /// Fire even if an earlier workload has not ended, or the schedule's file has been taken before
        #[arg(long)]
        force: bool,
    },
}

#[derive(Serialize)]
struct Summary {
    name: String,
    cron: String,
    timezone: &'static str,
    next: Vec<DateTime<Utc>>,
    last: Option<Firing>,
}

#[derive(Serialize)]
struct Firing {
    at: DateTime<Utc>,
    outcome: Outcome,
    note: String,
    /// That of the workload which the note names.
    status: Option<Status>,
}

pub(crate) async fn run(project: &Project, command: Command, out: Output) -> Result<Exit> {
    match command {
        Command::List => list(project, out).await?,
        Command::Show { name, limit } => {
            let schedule = schedule(project, &name)?;
            let row = |it: &Firing| vec![schedule.shown(it.at), it.outcome.to_string(), it.detail()];
            out.print(&firings(project, &name, limit).await?, |firings| match &**firings {
                [] => format!("{name} has not fired yet."),
                firings => table(&["Firing", "Outcome", "Detail"], firings.iter().map(row).collect()),
            })?;
        }
        Command::Run { name, queue, force } => {
            return fire(project, &schedule(project, &name)?, queue, force, out).await;
        }
    }
    Ok(Exit::Done)
}

fn schedule(project: &Project, name: &str) -> Result<Schedule> {
    let all = &project.config.schedules;
    let unknown = || Misuse(names::unknown("schedule", name, all.keys().map(String::as_str)));
    let around = Surroundings { engine: &project.engine, home: &project.config.folder };
    Schedule::new(name, all.get(name).ok_or_else(unknown)?, around).map_err(misuse)
}

async fn firings(project: &Project, name: &str, limit: u32) -> Result<Vec<Firing>> {
    let firings = project.engine.store.firings(name, limit).await?;
    let standings = project.engine.store.standings(&firings.iter().map(|it| &it.note).collect::<Vec<_>>()).await?;
    let firing = |clerkd_store::Firing { at, outcome, note }| {
        let status = standings.iter().find(|it| it.id == note).map(|it| it.status);
        Firing { at: time(at), outcome, note, status }
    };
    Ok(firings.into_iter().map(firing).collect())
}

impl Firing {
    fn detail(&self) -> String {
        one_line(&self.note, 200) + &self.status.map(|status| format!(" ({status})")).unwrap_or_default()
    }
}

async fn list(project: &Project, out: Output) -> Result<()> {
    let (mut summaries, mut pages) = (Vec::new(), Vec::new());
    for name in project.config.schedules.keys() {
        let (schedule, last) = (schedule(project, name)?, firings(project, name, 1).await?.pop());
        let (timetable, timezone) = (&schedule.timetable, schedule.timetable.zone.name());
        let coming = std::iter::successors(timetable.next(Utc::now()), |at| timetable.next(*at));
        let next: Vec<_> = coming.take(COMING_SHOWN).collect();
        let past = last.as_ref().map(|it| format!("{}, {}: {}", schedule.shown(it.at), it.outcome, it.detail()));
        let coming = next.iter().map(|at| schedule.shown(*at)).collect::<Vec<_>>().join("\n        ");
        let past = past.as_deref().unwrap_or("never");
        pages.push(format!("{name}: \"{}\" in {timezone}\n  Last  {past}\n  Next  {coming}", schedule.cron));
        summaries.push(Summary { name: schedule.name, cron: schedule.cron, timezone, next, last });
    }
    out.print(&summaries, |_| match pages.is_empty() {
        true => "No schedules. Add a [schedules.NAME] table to the configuration.".to_owned(),
        false => pages.join("\n\n"),
    })
}

async fn fire(project: &Project, schedule: &Schedule, queue: bool, force: bool, out: Output) -> Result<Exit> {
    let (engine, at) = (&project.engine, Utc::now().trunc_subsecs(3));
    let Fired { outcome, note, workloads: ids } = schedule.fire(at, force).await?;
    for id in ids.iter().filter(|_| !queue) {
        foreground::process(project, id, None).await?;
        if matches!(engine.workload(id).await?.status, Status::Queued | Status::Running) {
            break;
        }
    }
    if let Err(error) = schedule.file_ended().await {
        remark(error);
    }
    project.outbox.deliver_now(Some(schedule.title())).await?;
    match &*ids {
        [] => {
            let advice = if outcome == Outcome::Overlap { "; --force fires it anyway" } else { "" };
            let firing = Firing { at, outcome, note, status: None };
            out.print(&firing, |it| format!("Nothing was started: {}{advice}.", it.note))?;
            Ok(if matches!(outcome, Outcome::Empty | Outcome::Unchanged) { Exit::Done } else { Exit::Failed })
        }
        [only] if *only == note && queue => {
            out.print(&Detail::of(only, engine).await?, Detail::outcome).map(|()| Exit::Done)
        }
        [only] if *only == note => report(project, only, out).await,
        _ => {
            let mut workloads = Vec::new();
            for id in &ids {
                workloads.push(engine.workload(id).await?);
            }
            let exits: Vec<Exit> = workloads.iter().filter(|_| !queue).map(|it| it.status.into()).collect();
            out.print(&Overview::of(workloads, &engine.store).await?, |all| {
                format!("{}\n{note}", Overview::table(all))
            })?;
            Ok([Exit::Failed, Exit::Waiting].into_iter().find(|exit| exits.contains(exit)).unwrap_or(Exit::Done))
        }
    }
}
