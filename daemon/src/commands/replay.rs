//! `clerkd workloads replay`: a workload's recorded replies, played again on today's books and configuration.

use anyhow::{Result, bail};
use clerkd_agents::{Answered, Recording, Run, Step, StepKind, Wait};
use clerkd_store::Status;
use serde::Serialize;
use serde_json::Value as Json;

use super::eval::records::{self, Entry};
use super::eval::{keeping_leases, other_outcome, rehearse};
use crate::exit::Exit;
use crate::node::Node;
use crate::project::Project;
use crate::show::{Output, one_line};

const LONGEST_QUOTE: usize = 200;
/// Of one call's result.
const DIFFERENCES_SHOWN: usize = 10;
/// The one field that takes its value from the clock.
const CLOCK: &str = "Attached Date";

#[derive(Serialize)]
struct Replay<'a> {
    id: &'a str,
    /// The id of the dry run.
    replay: String,
    outcome: Status,
    differences: Vec<String>,
}

pub(crate) async fn run(project: &Project, id: &str, out: Output) -> Result<Exit> {
    let recording = project.engine.recording(id).await?;
    let rehearsal = project.engine.replay_of(&recording).await?;
    let has_whole_draft = recording.has_whole_draft();
    let Recording { workload, history: mut then, submission } = recording;
    if matches!(workload.status, Status::Queued | Status::Running) || then.run.rounds().next().is_none() {
        bail!("{id} is {}, and has no finished conversation of its own to replay", workload.status);
    }
    let node = Node::new(project.engine.clone(), 1, project.config.lease);
    let (replayed, mut now) = keeping_leases(&node, rehearse(&node, submission, rehearsal)).await?;

    let mut differences = of_rounds(&then.run, &now.run);
    if has_whole_draft {
        let expected: Vec<_> = Entry::all_of(&mut then.draft).await?.iter().map(Entry::exactly).collect();
        let found = records::differences(&expected, &Entry::all_of(&mut now.draft).await?);
        differences.extend(found.iter().map(|difference| format!("in the draft, {difference}")));
    }
    // Nobody is there to cancel a replay.
    differences.extend(other_outcome(&replayed, workload.status).filter(|_| workload.status != Status::Cancelled));
    if let (Some(Wait::Review(was)), Some(Wait::Review(is))) = (&then.run.waiting, &now.run.waiting)
        && was != is
    {
        differences.push(format!("it is held for other reasons: {}", is.join(" ")));
    }

    let replay = Replay { id, replay: replayed.id, outcome: replayed.status, differences };
    out.print(&replay, |replay| match &*replay.differences {
        [] => format!("{id} replays with no difference."),
        all => format!("{id} would now differ (clerkd workloads show {})\n  {}", replay.replay, all.join("\n  ")),
    })?;
    Ok(if replay.differences.is_empty() { Exit::Done } else { Exit::Failed })
}

fn of_rounds(then: &Run, now: &Run) -> Vec<String> {
    let mut found = Vec::new();
    for (number, (Step { worker, kind, .. }, again)) in (1..).zip(then.rounds().zip(now.rounds())) {
        let (StepKind::Round { reply, results, .. }, StepKind::Round { results: new, .. }) = (kind, &again.kind) else {
            continue;
        };
        for (call, (was, is)) in reply.calls.iter().zip(results.iter().zip(new)) {
            found.extend(of_call(was, is).iter().map(|it| format!("round {number}, {} of {worker}: {it}", call.name)));
        }
    }
    let (recorded, played) = (then.rounds().count(), now.rounds().count());
    found.extend((played < recorded).then(|| format!("it ends after {played} of the {recorded} recorded rounds")));
    found
}

fn of_call(was: &Answered, is: &Answered) -> Vec<String> {
    let json = |it: &Answered| serde_json::from_str(&it.text).unwrap_or_else(|_| Json::from(&*it.text));
    match (was.refused, is.refused) {
        (false, true) => vec![format!("is now refused: {}", one_line(&is.text, LONGEST_QUOTE))],
        (true, false) => vec![format!("is no longer refused ({})", one_line(&was.text, LONGEST_QUOTE))],
        _ => {
            let mut found = of_json(if is.refused { "the refusal" } else { "result" }, &json(was), &json(is));
            let more = found.drain(DIFFERENCES_SHOWN.min(found.len())..).count();
            found.extend((more > 0).then(|| format!("and {more} more")));
            found
        }
    }
}

fn of_json(path: &str, was: &Json, is: &Json) -> Vec<String> {
    match (was, is) {
        _ if was == is => Vec::new(),
        (Json::Object(old), Json::Object(new)) => {
            let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))).filter(|key| *key != CLOCK);
            keys.flat_map(|key| of_json(&format!("{path}/{key}"), &was[key], &is[key])).collect()
        }
        (Json::Array(old), Json::Array(new)) => {
            (0..old.len().max(new.len())).flat_map(|at| of_json(&format!("{path}/{at}"), &was[at], &is[at])).collect()
        }
        _ => {
            let [was, is] = [was, is].map(|json| one_line(&json.to_string(), LONGEST_QUOTE));
            vec![format!("{path} is {is}, not {was}")]
        }
    }
}
