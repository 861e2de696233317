//! `clerkd eval`: runs cases as dry runs, and judges each by its outcome and its draft.

mod case;
mod pairing;
pub(super) mod records;
mod score;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::value_parser;
use clerkd_agents::{History, Rehearsal, Stop, Submission};
use clerkd_store::{Status, Workload};
use futures_util::{StreamExt, stream};

use self::case::Case;
use self::records::Entry;
use self::score::{Score, Trial};
use crate::exit::{Exit, Misuse, misuse};
use crate::node::Node;
use crate::project::Project;
use crate::show::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Case files, or folders of them
    #[arg(required = true)]
    cases: Vec<PathBuf>,
    /// How often to run each case
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1000))]
    repeat: u16,
    /// Exit 1 if a smaller share of the runs passes, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 1.0)]
    threshold: f64,
    /// How many runs to have under way at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..))]
    concurrency: u16,
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    if !(0.0..=1.0).contains(&args.threshold) {
        bail!(Misuse("--threshold is a share from 0 to 1, such as 0.95".to_owned()));
    }
    let mut cases = Vec::new();
    for given in &args.cases {
        let wrong = |path: &Path, error: anyhow::Error| Misuse(format!("{}: {error:#}", path.display()));
        for path in case_files(given).map_err(|error| wrong(given, error))? {
            cases.push(Case::read(&path, &project.engine).await.map_err(|error| wrong(&path, error))?);
        }
    }
    let node = Node::new(project.engine.clone(), args.concurrency.into(), project.config.lease);
    let runs = cases.iter().flat_map(|case| std::iter::repeat_n(case, args.repeat.into())).enumerate();
    let trials = stream::iter(runs.take_while(|_| !node.stopping.is_cancelled()))
        .map(async |(turn, case)| (turn, trial(&node, case).await))
        .buffer_unordered(args.concurrency.into())
        .map(|(turn, trial)| trial.map(|trial| (turn, trial)).inspect_err(|_| node.stop()));
    // After an error the runs in hand are let finish, and the first error is the cause.
    let trials = keeping_leases(&node, trials.collect::<Vec<_>>()).await;
    let mut trials = trials.into_iter().collect::<Result<Vec<_>>>().context("the evaluation has no result")?;
    trials.sort_by_key(|(turn, _)| *turn);

    let trials: Vec<_> = trials.into_iter().map(|(_, trial)| trial).collect();
    let score = Score::of(cases.iter().map(|case| &*case.name), &trials, args.repeat.into(), args.threshold);
    out.print(&score, Score::story)?;
    Ok(if score.passed { Exit::Done } else { Exit::Failed })
}

/// `clerkd workloads save-case`.
pub(super) async fn save(project: &Project, id: &str, file: &Path, out: Output) -> Result<Exit> {
    case::save(project.engine.recording(id).await?, file).await.with_context(|| format!("{id} is not saved"))?;
    let story = |_: &_| format!("Saved {}. Check that its records are the right ones.", file.display());
    out.print(&serde_json::json!({ "id": id, "file": file }), story).map(|()| Exit::Done)
}

fn case_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    if files.is_empty() {
        bail!("there is no .toml file in it; `clerkd workloads save-case ID FILE` writes one");
    }
    Ok(files)
}

async fn trial(node: &Arc<Node>, case: &Case) -> Result<Trial> {
    let (workload, mut history) = rehearse(node, case.submission.clone(), case.rehearsal()).await?;
    let mut differences = Vec::from_iter(other_outcome(&workload, case.outcome));
    if let Some(expected) = case.records.as_ref().filter(|_| workload.status != Status::Failed) {
        differences.extend(records::differences(expected, &Entry::all_of(&mut history.draft).await?));
    }
    Ok(Trial { workload: workload.id, outcome: workload.status, differences, usage: history.run.spending })
}

pub(super) fn other_outcome(workload: &Workload, expected: Status) -> Option<String> {
    let why = workload.error.as_ref().or(workload.reason.as_ref()).map(|why| format!(": {why}")).unwrap_or_default();
    (workload.status != expected).then(|| format!("the outcome is {}, not {expected}{why}", workload.status))
}

pub(super) async fn keeping_leases<T>(node: &Node, work: impl Future<Output = T>) -> T {
    tokio::select! {
        done = work => done,
        () = node.keep_leases() => unreachable!("it goes on for ever"),
    }
}

/// One dry run. It is an error if a model, a server or the budget does not let it reach an outcome.
pub(super) async fn rehearse(
    node: &Arc<Node>,
    submission: Submission,
    rehearsal: Rehearsal,
) -> Result<(Workload, History)> {
    let admitted = node.engine.admit_dry_run(submission, node.lease).await.map_err(misuse)?;
    let job = admitted.job.context("the dry run was not admitted")?.rehearsing(rehearsal);
    let _holding = node.hold(&job.lease);
    match node.engine.work(job).await? {
        (Stop::Settled(_), history) => Ok((node.engine.workload(&admitted.id).await?, history)),
        (Stop::Parked(why), _) => bail!(why),
        _ => bail!("{} was cancelled", admitted.id),
    }
}
