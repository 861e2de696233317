//! Processing one workload in a command, without a daemon.

use std::time::Duration;

use anyhow::Result;
use clerkd_agents::{Job, Stop};
use clerkd_store::Status;

use crate::node::{Node, stop_signal};
use crate::project::Project;
use crate::show::remark;

const POLL: Duration = Duration::from_millis(100);

/// Returns when the workload has ended, waits for a person, or cannot go on for now; its mail has then been tried.
///
/// If another process is running it, this waits for that process.
pub(crate) async fn process(project: &Project, id: &str, job: Option<Job>) -> Result<()> {
    let node = Node::new(project.engine.clone(), 1, project.config.lease);
    let interrupted = stop_signal()?;
    let work = async {
        see_through(&node, id, job).await?;
        project.courier.deliver_now(Some(id)).await
    };
    tokio::select! {
        outcome = work => return outcome,
        () = node.keep_leases() => {}
        () = async { interrupted.await; node.stop(); node.release_all().await } => remark("Interrupted."),
    }
    Ok(())
}

async fn see_through(node: &std::sync::Arc<Node>, id: &str, mut job: Option<Job>) -> Result<()> {
    let engine = &node.engine;
    loop {
        if let Some(job) = job.take()
            && let Ok(Stop::Settled(_) | Stop::Parked(_)) = node.work(job).await
        {
            return Ok(());
        }
        match engine.workload(id).await?.status {
            Status::Queued => job = engine.store.claim_one(id, node.lease).await?.map(Job::try_from).transpose()?,
            Status::Running => tokio::time::sleep(POLL).await,
            _ => return Ok(()),
        }
    }
}
