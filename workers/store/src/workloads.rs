//! Storing, reading and settling workloads.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clerkd_db::Kind::{Boolean, Integer, Text};
use clerkd_db::{Batch, Fault, Step, Value, WriteError};
use sea_orm::{DeriveActiveEnum, EnumIter, FromQueryResult, Iterable};
use serde::{Deserialize, Serialize};

use crate::{Lease, Spending, Store, millis};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    /// For a person.
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, FromQueryResult)]
pub struct Workload {
    pub id: String,
    pub status: Status,
    pub agent: String,
    /// JSON, as it was admitted.
    pub request: String,
    pub dry_run: bool,
    pub priority: i64,
    pub epoch: i64,
    pub created_at: i64,
    pub ended_at: Option<i64>,
    pub summary: Option<String>,
    pub error: Option<String>,
    /// Why it is waiting or queued.
    pub reason: Option<String>,
    /// JSON: the records that were committed.
    pub links: Option<String>,
    /// The parent, for a child of a batch.
    pub batch: Option<String>,
    /// JSON, for the parent of a batch.
    pub progress: Option<String>,
    /// As of the last time that it stopped running.
    #[sea_orm(nested)]
    pub spending: Spending,
}

pub struct NewWorkload<'a> {
    pub id: &'a str,
    pub agent: &'a str,
    pub request: &'a str,
    /// Equal for equal content.
    pub digest: &'a str,
    pub dry_run: bool,
    pub priority: i64,
    pub is_batch: bool,
}

#[derive(Debug)]
pub enum Admission {
    Queued,
    Running(Lease),
    /// This id is known, with the same content.
    Repeat,
    /// This id is known, with other content.
    Conflict,
}

/// The state in which a run, or a person, leaves a workload.
pub struct Settlement<'a> {
    pub status: Status,
    pub summary: Option<&'a str>,
    pub error: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub links: Option<&'a str>,
    pub spending: Spending,
    /// For a queued one: how long to leave it alone.
    pub rest: Duration,
}

impl From<Status> for Settlement<'_> {
    fn from(status: Status) -> Self {
        let (spending, rest) = Default::default();
        Self { status, summary: None, error: None, reason: None, links: None, spending, rest }
    }
}

static ADMIT: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO workloads (id, agent, request, digest, dry_run, priority, status, progress, lease_until, created_at)
               SELECT r.id, r.agent, r.request, r.digest, r.dry_run, r.priority, r.status, r.progress,
                      {now} + r.lease, {now} FROM {rows}";
    let texts = ["id", "agent", "request", "digest", "status", "progress"].map(|name| (name, Text));
    Step::write(sql, texts.into_iter().chain([("dry_run", Boolean), ("priority", Integer), ("lease", Integer)])).into()
});

static SETTLE: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "UPDATE workloads AS w SET status = r.status, epoch = w.epoch + 1, lease_until = NULL,
                   not_before = {now} + r.rest, ended_at = CASE WHEN r.has_ended THEN {now} END,
                   summary = r.summary, error = r.error, reason = r.reason, links = r.links,
                   model_calls = r.model_calls, input_tokens = r.input_tokens, cached_tokens = r.cached_tokens,
                   output_tokens = r.output_tokens, cost = r.cost, millis = r.millis
               FROM {rows} WHERE w.id = r.id AND w.epoch = r.epoch";
    let texts = ["id", "status", "summary", "error", "reason", "links"].map(|name| (name, Text));
    let rest = [("epoch", Integer), ("rest", Integer), ("has_ended", Boolean)];
    Step::write(sql, texts.into_iter().chain(rest).chain(Spending::COLUMNS)).guarded("lease").last().into()
});

/// Ends the lease; the whole batch is refused if it has ended already.
pub fn settle(batch: &mut Batch, lease: &Lease, to: &Settlement<'_>) {
    let head = [lease.id.clone(), to.status.to_string().into()];
    let texts = [to.summary, to.error, to.reason, to.links].map(Value::from);
    let rest = [lease.epoch.into(), millis(to.rest), to.status.has_ended().into()];
    batch.add(&SETTLE, head.into_iter().chain(texts).chain(rest).chain(to.spending.values()));
}

impl Workload {
    /// The right to act on the workload, provided that nothing has happened to it since it was read.
    pub fn lease(&self) -> Lease {
        Lease { id: (&self.id).into(), epoch: self.epoch }
    }
}

impl Store {
    /// Stores a workload once, together with `batch`. With a `lease` it is this node's to run at once.
    pub async fn admit(
        &self,
        new: &NewWorkload<'_>,
        lease: Option<Duration>,
        mut batch: Batch,
    ) -> Result<Admission, Fault> {
        let status = if lease.is_some() { Status::Running } else { Status::Queued }.to_string();
        let texts = [new.id, new.agent, new.request, new.digest, &status].map(Value::from);
        let progress = new.is_batch.then_some("{}").into();
        batch.add(
            &ADMIT,
            texts.into_iter().chain([progress, new.dry_run.into(), new.priority.into(), lease.map(millis).into()]),
        );
        match self.database.write(batch).await {
            Ok(()) if lease.is_some() => Ok(Admission::Running(Lease { id: new.id.into(), epoch: 0 })),
            Ok(()) => Ok(Admission::Queued),
            Err(WriteError::Fault(fault)) => Err(fault),
            Err(refusal) => {
                let known = self
                    .database
                    .query("SELECT digest FROM workloads WHERE id = $1", &[new.id.into()], &[Text])
                    .await?;
                match known.first() {
                    Some(row) if row[0].as_str() == new.digest => Ok(Admission::Repeat),
                    Some(_) => Ok(Admission::Conflict),
                    None => Err(Fault::passing(refusal.to_string())),
                }
            }
        }
    }

    pub async fn workload(&self, id: &str) -> Result<Option<Workload>, Fault> {
        Ok(self.database.fetch("SELECT * FROM workloads WHERE id = $1", &[id.into()]).await?.pop())
    }

    /// The newest first: the children of a batch, or all but dry runs. Reading status by status lets one index serve every list.
    pub async fn workloads(
        &self,
        status: Option<Status>,
        batch: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Workload>, Fault> {
        let whose = if batch.is_some() { "batch = $2" } else { "$2 IS NULL AND NOT dry_run" };
        let newest = |status: Status| {
            let select = format!("SELECT * FROM workloads WHERE status = '{status}' AND {whose}");
            format!("SELECT * FROM ({select} ORDER BY created_at DESC LIMIT $1) AS {status}")
        };
        let lists: Vec<_> =
            Status::iter().filter(|each| status.is_none_or(|wanted| wanted == *each)).map(newest).collect();
        let sql = format!("{} ORDER BY created_at DESC, id DESC LIMIT $1", lists.join(" UNION ALL "));
        self.database.fetch(&sql, &[i64::from(limit).into(), batch.into()]).await
    }
}
