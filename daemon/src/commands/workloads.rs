//! `clerkd workloads`.

use std::path::PathBuf;

use anyhow::Result;
use clerkd_agents::{Decision, Wait};
use clerkd_store::Status;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::run::report;
use super::{eval, replay};
use crate::exit::Exit;
use crate::foreground;
use crate::project::Project;
use crate::show::{Detail, Output, Overview};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List workloads, the newest first
    List {
        /// queued, running, waiting, completed, failed or cancelled
        #[arg(long, value_parser = |text: &str| Status::deserialize(StrDeserializer::<Error>::new(&text.to_lowercase())))]
        status: Option<Status>,
        /// Only the children of this batch
        #[arg(long, value_name = "ID")]
        batch: Option<String>,
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Show one workload, with every step of its agents
    Show { id: String },
    /// Queue a failed or cancelled workload again from the start, or the failed children of a batch
    Retry { id: String },
    /// Stop a workload that has not ended; nothing of it is saved. A batch keeps its completed children
    Cancel { id: String },
    /// Save a draft that is held for review, or let a paused batch go on
    Approve { id: String },
    /// Throw a held draft away, and cancel its workload
    Reject { id: String },
    /// Answer an agent's question, and queue its workload again
    Answer { id: String, text: String },
    /// Process a queued workload here and now, without a daemon
    Resume { id: String },
    /// Play a workload's recorded replies again without a model, and show what would now differ
    Replay { id: String },
    /// Write a finished workload to a file, as a case for `clerkd eval`
    SaveCase { id: String, file: PathBuf },
}

pub(crate) async fn run(project: &Project, command: Command, out: Output) -> Result<Exit> {
    let engine = &project.engine;
    let (id, decision) = match command {
        Command::List { status, batch, limit } => {
            let workloads =
                Overview::of(engine.store.workloads(status, batch.as_deref(), limit).await?, &engine.store).await?;
            return out.print(&workloads, |workloads| Overview::table(workloads)).map(|()| Exit::Done);
        }
        Command::Show { id } => return out.print(&Detail::of(&id, engine).await?, Detail::story).map(|()| Exit::Done),
        Command::Resume { id } => {
            foreground::process(project, &id, None).await?;
            return report(project, &id, out).await;
        }
        Command::Replay { id } => return replay::run(project, &id, out).await,
        Command::SaveCase { id, file } => return eval::save(project, &id, &file, out).await,
        Command::Retry { id } => (id, Decision::Retry),
        Command::Cancel { id } => (id, Decision::Cancel),
        Command::Approve { id } => (id, Decision::Approve),
        Command::Reject { id } => (id, Decision::Reject),
        Command::Answer { id, text } => (id, Decision::Answer(text)),
    };
    let waited_for = engine.decide(&id, &decision).await?;
    // Saving an approved draft needs no model, so it need not wait for a daemon either.
    let saves = matches!((decision, waited_for), (Decision::Approve, Some(Wait::Review(_))));
    if saves {
        foreground::process(project, &id, None).await?;
    }
    if let Some(batch) = engine.batch_at_rest(&id).await? {
        foreground::process(project, &batch, None).await?;
    }
    project.outbox.deliver_now(Some(&id)).await?;
    let detail = Detail::of(&id, engine).await?;
    out.print(&detail, Detail::outcome)?;
    Ok(if saves { detail.overview.status.into() } else { Exit::Done })
}
