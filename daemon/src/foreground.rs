//! Processing one workload in a command, without a daemon.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clerkd_agents::{Job, Progress, Stop};
use clerkd_store::Status;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::sleep;

use crate::node::{Node, stop_signal};
use crate::project::Project;
use crate::show::remark;

const POLL: Duration = Duration::from_millis(100);
const BAR: &str = "{bar:30} {human_pos}/{human_len}  {per_sec:0}  {eta} left  {msg}";

/// Returns when the workload has ended, waits for a person, or cannot go on for now; its mail has then been tried.
///
/// If another process is running it, this waits for that process. A batch's children are run here too.
pub(crate) async fn process(project: &Project, id: &str, job: Option<Job>) -> Result<()> {
    let node = Node::new(project.engine.clone(), project.config.concurrency.get() as usize, project.config.lease);
    let is_batch = project.engine.workload(id).await?.progress.is_some();
    let interrupted = stop_signal()?;
    let work = async {
        tokio::select! {
            outcome = see_through(&node, id, job) => outcome?,
            outcome = run_children(&node, id), if is_batch => outcome?,
        }
        node.tasks.close();
        node.tasks.wait().await;
        project.outbox.deliver_now(Some(id).filter(|_| !is_batch)).await
    };
    tokio::select! {
        outcome = work => return outcome,
        () = node.keep_leases() => {}
        () = interrupted => remark("Interrupted."),
    }
    node.stop();
    node.release_all().await;
    Ok(project.engine.store.cancel_orphans().await?)
}

async fn see_through(node: &Arc<Node>, id: &str, mut job: Option<Job>) -> Result<()> {
    let engine = &node.engine;
    loop {
        if let Some(job) = job.take()
            && let Ok(Stop::Settled(_) | Stop::Parked(_)) = node.work(job).await
        {
            return Ok(());
        }
        match engine.workload(id).await?.status {
            _ if node.stopping.is_cancelled() => return Ok(()),
            Status::Queued => job = engine.store.claim_one(id, node.lease).await?.map(Job::try_from).transpose()?,
            Status::Running => sleep(POLL).await,
            _ => return Ok(()),
        }
    }
}

/// Shows the progress, and stops the node if the batch's agent is paused. It returns only with an error.
async fn run_children(node: &Arc<Node>, batch: &str) -> Result<()> {
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template(BAR)?).with_finish(ProgressFinish::AndClear);
    let watch = async {
        loop {
            sleep(POLL).await;
            let parent = node.engine.workload(batch).await?;
            let progress: Progress = serde_json::from_str(&parent.progress.unwrap_or_default())?;
            bar.set_length(progress.children as u64);
            bar.set_position(progress.settled() as u64);
            bar.set_message(format!(
                "{} failed, {} waiting, cost {:.2}",
                progress.failed, progress.waiting, progress.cost
            ));
            if node.engine.pause_of(&parent.agent).is_some() {
                node.stop();
            }
        }
    };
    tokio::select! {
        failure = watch => failure,
        never = async { node.claim_queued(Some(batch)).await; std::future::pending().await } => never,
    }
}
