//! Where the daemon's workloads come from.
//!
//! A new kind of source implements [`Source`], has its settings in [`Config`], and is added to [`sources`].

pub(crate) mod amqp;
pub(crate) mod files;
pub(crate) mod folder;
pub(crate) mod mailbox;
mod origin;
pub(crate) mod schedules;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use clerkd_agents::Engine;
use indexmap::IndexMap;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use self::amqp::Queue;
use self::folder::Folder;
use self::mailbox::Mailbox;
use self::schedules::Schedule;
use crate::backoff;
use crate::config::Config;
use crate::exit::misuse;
use crate::health::Health;
use crate::node::Node;

const LONGEST_BACKOFF: Duration = Duration::from_secs(15);

#[async_trait]
pub(crate) trait Source: Send + Sync {
    /// For the log and for `clerkd check`.
    fn title(&self) -> &str;

    /// Tries the source without taking anything from it, and says how it stands.
    async fn check(&self) -> Result<String>;

    /// Takes workloads until the node stops, and outlasts every failure.
    async fn run(self: Arc<Self>, node: Arc<Node>, health: Arc<Health>);
}

/// What a source is made of, besides its own settings.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub(crate) engine: &'a Arc<Engine>,
    /// The project's folder, to which paths are relative.
    pub(crate) home: &'a Path,
}

/// Refuses wrong settings, and connects to nothing.
pub(crate) fn sources(config: &Config, engine: &Arc<Engine>) -> Result<Vec<Arc<dyn Source>>> {
    let around = Surroundings { engine, home: &config.folder };
    let mut sources: Vec<Arc<dyn Source>> = Vec::new();
    if let Some(settings) = &config.amqp {
        sources.push(Arc::new(Queue::new(settings, config.concurrency.get())?));
    }
    sources.extend(each("schedules", &config.schedules, around, Schedule::new)?);
    sources.extend(each("folders", &config.folders, around, Folder::watched)?);
    sources.extend(each("mailboxes", &config.mailboxes, around, Mailbox::new)?);
    Ok(sources)
}

/// One source for each `[section.NAME]`.
fn each<Settings, S: Source + 'static>(
    section: &str,
    tables: &IndexMap<String, Settings>,
    around: Surroundings<'_>,
    new: fn(&str, &Settings, Surroundings<'_>) -> clerkd_books::Result<S>,
) -> Result<Vec<Arc<dyn Source>>> {
    let source = |(name, settings): (&String, _)| match new(name, settings, around) {
        Ok(source) => Ok(Arc::new(source) as Arc<dyn Source>),
        Err(error) => Err(misuse(error.within(format!("[{section}.{name}]")))),
    };
    tables.iter().map(source).collect()
}

/// Takes steps until told to stop. Each says how long to rest; one that fails is logged, and tried again later.
async fn repeat<E: Display, Step: Future<Output = Result<Duration, E>>>(
    title: &str,
    stopping: &CancellationToken,
    step: impl Fn() -> Step,
) {
    let mut failures = 0;
    while !stopping.is_cancelled() {
        let rest = step().await.inspect_err(|error| warn!("{title}: {error:#}; trying again")).ok();
        failures = if rest.is_some() { 0 } else { failures + 1 };
        stopping.run_until_cancelled(sleep(rest.unwrap_or_else(|| backoff::delay(failures, LONGEST_BACKOFF)))).await;
    }
}
