//! Workloads from the files that arrive in a folder.
//!
//! Invariant: a file's workload is stored before the file moves to `working/<id>/`, and the id is made of the content.
//! So after a crash, or on a second node, the worst that happens is that a file is read again. A file goes on to `done`
//! or `failed` only if it still has the content that its workload got.

mod arrivals;
mod shelves;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use clerkd_agents::Submission;
use clerkd_books::{Error, Result, refuse};
use clerkd_store::{Standing, Status};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub(super) use self::arrivals::Pattern;
use self::arrivals::{Arrival, Sightings};
use self::shelves::{DONE, FAILED, WORKING, shelve};
use super::files::{self, Stamp, cannot, on_disk};
use super::origin::{HASH_DIGITS, Origin};
use super::{Source, Surroundings, repeat};
use crate::health::Health;
use crate::node::Node;
use crate::show::shell_word;

const LOOK: Duration = Duration::from_secs(1);
/// Before a file that could not be moved is read again.
const RETRY: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FolderSettings {
    path: PathBuf,
    #[serde(default)]
    pattern: Pattern,
    #[serde(default)]
    settle: Settle,
    workload: Submission,
}

/// How long a file must stay unchanged to count as completely written.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "humantime_serde::Serde<Duration>")]
pub(super) struct Settle(pub(super) Duration);

pub(super) struct Folder {
    origin: Origin,
    path: PathBuf,
    pattern: Pattern,
    settle: Duration,
    sightings: Mutex<Sightings>,
}

pub(super) enum Taken {
    /// The id of its new workload.
    New(String),
    Known,
    /// It could not become a workload, or could not be moved.
    Refused,
}

impl Default for Settle {
    fn default() -> Self {
        Self(Duration::from_secs(5))
    }
}

impl TryFrom<humantime_serde::Serde<Duration>> for Settle {
    type Error = &'static str;

    fn try_from(time: humantime_serde::Serde<Duration>) -> Result<Self, Self::Error> {
        let is_allowed = (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&*time);
        is_allowed.then_some(Self(*time)).ok_or("settle must be between 100ms and 1h")
    }
}

impl Folder {
    pub(super) fn watched(name: &str, settings: &FolderSettings, around: Surroundings<'_>) -> Result<Self> {
        let origin = Origin::new("Folder", name, settings.workload.clone(), true, around.engine)?;
        Self::new(origin, around.home, &settings.path, settings.pattern.clone(), settings.settle)
    }

    pub(super) fn new(origin: Origin, home: &Path, path: &Path, pattern: Pattern, settle: Settle) -> Result<Self> {
        let (path, real) = (home.join(path), |path: &Path| path.join(".").canonicalize().ok());
        if real(&path).is_some_and(|path| real(home) == Some(path)) {
            refuse!("that is the project's own folder, whose files must stay where they are; name a subfolder");
        }
        Ok(Self { origin, path, pattern, settle: settle.0, sightings: Mutex::default() })
    }

    async fn list(&self) -> Result<Vec<Arrival>> {
        let pattern = self.pattern.clone();
        on_disk(&self.path, move |path| pattern.list(path).map_err(cannot("read the folder", path))).await
    }

    async fn look(&self) -> Result<Vec<Arrival>> {
        let listed = self.list().await?;
        Ok(self.sightings.lock().settled(listed, Instant::now(), self.settle))
    }

    /// For a folder that is not watched: takes the files that are there now and stay as they are.
    pub(super) async fn take_present(&self) -> Result<Vec<Taken>> {
        let listed = self.list().await?;
        if !listed.is_empty() {
            tokio::time::sleep(self.settle).await;
        }
        self.take_all(listed).await
    }

    async fn take_all(&self, arrivals: Vec<Arrival>) -> Result<Vec<Taken>> {
        let mut taken = Vec::new();
        for (stamp, name) in arrivals {
            match self.take(self.path.join(&name), stamp).await {
                Err(Error::Refused(why)) => {
                    warn!("{}: {why}", self.origin.title);
                    self.sightings.lock().postpone((stamp, name), Instant::now() + RETRY);
                    taken.push(Taken::Refused);
                }
                outcome => taken.extend(outcome?),
            }
        }
        Ok(taken)
    }

    /// Does nothing if the file is no longer as it was stamped.
    async fn take(&self, path: PathBuf, stamp: Stamp) -> Result<Option<Taken>> {
        let (title, shown) = (&self.origin.title, path.file_name().unwrap_or_default().display());
        let (taken, shelf, reason) = match self.admit(&path, stamp).await {
            Ok(None) => return Ok(None),
            Ok(Some((id, true))) => {
                info!("{title}: {shown} is workload {id}");
                (Taken::New(id.clone()), self.path.join(WORKING).join(id), None)
            }
            Ok(Some((id, false))) => {
                info!("{title}: the content of {shown} is workload {id} already, and is not taken again");
                (Taken::Known, self.path.join(WORKING).join(id), None)
            }
            Err(Error::Refused(why)) => {
                warn!("{title}: {shown} is set aside: {why}");
                let reason = format!("{shown} was not processed: {why}.\nMend it, and put it in the folder again.\n");
                self.origin.alert(&reason, &format!("{shown} is set aside in {FAILED}"), reason.clone()).await?;
                (Taken::Refused, self.path.join(FAILED), Some(reason))
            }
            Err(fault) => return Err(fault),
        };
        on_disk(&path, move |path| match stamp.is_current(path) {
            true => shelve(path, &shelf, reason.as_deref()).map_err(cannot("move", path)),
            false => Ok(false),
        })
        .await?;
        Ok(Some(taken))
    }

    /// The id of the file's workload, and whether that is new.
    async fn admit(&self, path: &Path, stamp: Stamp) -> Result<Option<(String, bool)>> {
        let Some(file) = on_disk(path, move |path| stamp.read(path)).await? else { return Ok(None) };
        let id = self.origin.id_for(&file);
        let is_new = self.origin.admit(&id, [file]).await?;
        Ok(Some((id, is_new)))
    }

    /// Moves on the files whose workloads have ended. One that cannot be moved holds up no other.
    pub(super) async fn file_ended(&self) -> Result<()> {
        let list = |working: &Path| shelves::workloads(working).map_err(cannot("read the folder", working));
        let ids = on_disk(self.path.join(WORKING), list).await?;
        let standings = self.origin.engine.store.standings(&ids).await?;
        on_disk(&self.path, move |folder| {
            let standings: HashMap<_, _> = standings.iter().map(|it| (&it.id, it)).collect();
            let ended = ids.iter().filter(|id| standings.get(id).is_none_or(|it| it.status.has_ended()));
            ended.map(|id| file_away(folder, id, standings.get(id).copied())).fold(Ok(()), Result::and)
        })
        .await
    }

    pub(super) async fn keep_filing(&self, stopping: &CancellationToken) {
        let step = || async { self.file_ended().await.map(|()| self.settle.min(LOOK)) };
        repeat(&self.origin.title, stopping, step).await;
    }
}

/// A file that was written to after it was taken, or whose workload the database does not have, arrives anew.
fn file_away(folder: &Path, id: &str, standing: Option<&Standing>) -> Result<()> {
    let working = folder.join(WORKING).join(id);
    for file in shelves::contents(&working).map_err(cannot("read the folder", &working))? {
        let is_intact = files::read(&file).is_ok_and(|now| id.ends_with(&now.hash[..HASH_DIGITS]));
        let moved = match standing.filter(|_| is_intact) {
            Some(Standing { status: Status::Completed, .. }) => shelve(&file, &folder.join(DONE), None),
            Some(standing) => shelve(&file, &folder.join(FAILED), Some(&reason(standing))),
            None => shelve(&file, folder, None).inspect(|moved| {
                if *moved {
                    warn!("{} is not what its workload got, and is back in the folder", file.display());
                }
            }),
        };
        moved.map_err(cannot("move", &file))?;
    }
    // It stays if the same content has just arrived again.
    let _ = std::fs::remove_dir(working);
    Ok(())
}

fn reason(Standing { id, status, error }: &Standing) -> String {
    format!(
        "Workload {id}: {status}.\n\n{}\n\nThe same content is not taken twice. To try it again: \
         clerkd workloads retry {}\n",
        error.as_deref().unwrap_or_default(),
        shell_word(id)
    )
}

#[async_trait]
impl Source for Folder {
    fn title(&self) -> &str {
        &self.origin.title
    }

    async fn check(&self) -> anyhow::Result<String> {
        let waiting = self.list().await?.len();
        on_disk(&self.path, |path| tempfile::tempfile_in(path).map_err(cannot("write in", path))).await?;
        Ok(format!("files waiting in {}: {waiting}", self.path.display()))
    }

    async fn run(self: Arc<Self>, node: Arc<Node>, _: Arc<Health>) {
        let step = || async { self.take_all(self.look().await?).await.map(|_| self.settle.min(LOOK)) };
        let both = async { tokio::join!(repeat(self.title(), &node.stopping, step), self.keep_filing(&node.stopping)) };
        node.stopping.run_until_cancelled(both).await;
    }
}
