//! `clerkd serve`: the daemon.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use clerkd_books::Fault;
use clerkd_tools::Tool;
use tokio::net::TcpListener;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::backoff;
use crate::config::Config;
use crate::exit::Exit;
use crate::health::{self, Health};
use crate::node::{Node, stop_signal};
use crate::project::Project;

/// Within the 30 seconds that Kubernetes gives a process to stop.
const GRACE: Duration = Duration::from_secs(25);

pub(crate) async fn run(file: &Path, own_tools: Vec<Arc<dyn Tool>>) -> Result<Exit> {
    let config = Config::load(file)?;
    let listener = TcpListener::bind(config.listen).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {}; set another `listen` address", config.listen))?;
    let mut signal = std::pin::pin!(stop_signal()?);
    let health = Arc::new(Health::default());
    health.lacks_broker.store(config.amqp.is_some(), Relaxed);

    // The first attempt comes before /healthz answers, so that a wrong configuration never looks alive.
    let first = Project::open(config, own_tools.clone()).await;
    let routes = health::routes(health.clone());
    let project = match first {
        Err(error) if !is_passing(&error) => return Err(error),
        first => {
            info!("listening on {}", listener.local_addr()?);
            tokio::spawn(axum::serve(listener, routes).into_future());
            tokio::select! {
                project = keep_opening(first, file, own_tools) => project?,
                () = &mut signal => return Ok(Exit::Done),
            }
        }
    };

    let concurrency = project.config.concurrency.get();
    let node = Node::new(project.engine.clone(), concurrency as usize, project.config.lease);
    let _ = health.node.set(node.clone());
    info!("running up to {concurrency} workloads at once; mail goes to {}", project.mail_destination);
    for source in &project.sources {
        node.tasks.spawn(source.clone().run(node.clone(), health.clone()));
    }
    start_duties(&node, &project);

    signal.await;
    info!("stopping: finishing the rounds in hand");
    node.stop();
    tokio::select! {
        () = node.tasks.wait() => {}
        () = sleep(GRACE) => node.release_all().await,
        () = stop_signal()? => node.release_all().await,
    }
    let _ = tokio::time::timeout(Duration::from_secs(2), project.close()).await;
    Ok(Exit::Done)
}

fn is_passing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| !fault.is_lasting())
}

/// A database that is not up yet is no reason to stop.
async fn keep_opening(mut attempt: Result<Project>, file: &Path, own_tools: Vec<Arc<dyn Tool>>) -> Result<Project> {
    let mut failures = 0;
    while let Some(error) = attempt.as_ref().err().filter(|error| is_passing(error)) {
        warn!("{error}; trying again");
        sleep(backoff::delay(failures, Duration::from_secs(15))).await;
        failures += 1;
        attempt = Project::open(Config::load(file)?, own_tools.clone()).await;
    }
    attempt
}

/// Those that the node's task tracker holds end by themselves when it stops; the others end with the process.
fn start_duties(node: &Arc<Node>, project: &Project) {
    let (claimer, keeper, stopping) = (node.clone(), node.clone(), node.stopping.clone());
    let (outbox, books) = (project.outbox.clone(), project.books().clone());
    node.tasks.spawn(async move { claimer.claim_queued(None).await });
    node.tasks.spawn(async move { outbox.run(&stopping).await });
    tokio::spawn(async move { keeper.keep_leases().await });
    tokio::spawn(async move {
        loop {
            if let Err(fault) = books.tidy().await {
                warn!("cannot tidy the change feed: {fault}");
            }
            sleep(Duration::from_secs(3600)).await;
        }
    });
}
