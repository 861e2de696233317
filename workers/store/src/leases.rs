//! Claiming workloads, and keeping or losing the right to run them.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clerkd_db::Kind::{Integer, Text};
use clerkd_db::{Batch, Fault, Step, Value, WriteError};
use sea_orm::FromQueryResult;

use crate::{Store, millis};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lease {
    pub id: Value,
    pub epoch: i64,
}

#[derive(Debug, FromQueryResult)]
pub struct Claimed {
    pub id: String,
    pub epoch: i64,
    pub agent: String,
    pub request: String,
    pub dry_run: bool,
    /// Whether it has a journal to resume from.
    pub has_begun: bool,
}

/// Which queued workloads a node will take.
pub struct Scope<'a> {
    /// None for these agents.
    pub paused: Vec<&'a str>,
    /// Only the children of this batch.
    pub batch: Option<&'a str>,
    /// Whether it has room for the parents of batches.
    pub parents: bool,
}

const TAKE: &str =
    "UPDATE workloads SET status = 'running', epoch = epoch + 1, lease_until = {now} + $1, reason = NULL";
const TAKEN: &str = "RETURNING id, epoch, agent, request, dry_run,
    EXISTS (SELECT 1 FROM journal WHERE workload_id = workloads.id) AS has_begun";
const EXPIRED: &str = "SELECT id FROM workloads WHERE status = 'running' AND lease_until < {now}";
/// Nobody resumes a dry run.
const GIVE_UP: &str =
    "status = CASE WHEN w.dry_run THEN 'cancelled' ELSE 'queued' END, epoch = w.epoch + 1, lease_until = NULL";

static RENEW: LazyLock<Arc<Step>> = LazyLock::new(|| own_step("lease_until = {now} + r.millis"));
static RELEASE: LazyLock<Arc<Step>> =
    LazyLock::new(|| own_step(&format!("{GIVE_UP}, not_before = {{now}} + r.millis")));

fn own_step(assignments: &str) -> Arc<Step> {
    let sql = format!("UPDATE workloads AS w SET {assignments} FROM {{rows}} WHERE w.id = r.id AND w.epoch = r.epoch");
    Step::write(sql, [("id", Text), ("epoch", Integer), ("millis", Integer)]).into()
}

/// A write that changes nothing, to learn whether the database takes writes.
pub fn probe() -> Batch {
    let mut batch = Batch::default();
    batch.add(&RENEW, ["".into(), 0.into(), 0.into()]);
    batch
}

impl Store {
    /// Takes up to `most` queued workloads: by priority, then those that are no batch's children, then by age.
    pub async fn claim(&self, most: usize, lease: Duration, scope: &Scope<'_>) -> Result<Vec<Claimed>, Fault> {
        let mut tests = if scope.batch.is_some() { "batch = $3" } else { "$3 IS NULL AND NOT dry_run" }.to_owned();
        tests.extend((0..scope.paused.len()).map(|n| format!(" AND agent <> ${}", n + 4)));
        tests += if scope.parents { "" } else { " AND progress IS NULL" };
        let due = format!(
            "SELECT id FROM workloads WHERE status = 'queued' AND not_before <= {{now}} AND {tests}
             ORDER BY priority DESC, (batch IS NOT NULL), created_at LIMIT $2 {{skip_locked}}"
        );
        let mut values = vec![millis(lease), (most as i64).into(), scope.batch.into()];
        values.extend(scope.paused.iter().map(|agent| Value::from(*agent)));
        let sql = format!("WITH due AS MATERIALIZED ({due}) {TAKE} WHERE id IN (SELECT id FROM due) {TAKEN}");
        self.database.change(&sql, &values).await
    }

    /// Takes this workload if it is queued.
    pub async fn claim_one(&self, id: &str, lease: Duration) -> Result<Option<Claimed>, Fault> {
        let sql = format!("{TAKE} WHERE id = $2 AND status = 'queued' {TAKEN}");
        Ok(self.database.change(&sql, &[millis(lease), id.into()]).await?.pop())
    }

    /// A lease that has been lost is passed over; its holder finds out at its next write.
    pub async fn renew(&self, leases: &[Lease], duration: Duration) -> Result<(), WriteError> {
        self.write_each(&RENEW, leases, duration).await
    }

    /// Puts workloads back in the queue, as far as they are still held, to be claimed after `rest`.
    pub async fn release(&self, leases: &[Lease], rest: Duration) -> Result<(), WriteError> {
        self.write_each(&RELEASE, leases, rest).await
    }

    async fn write_each(&self, step: &Arc<Step>, leases: &[Lease], duration: Duration) -> Result<(), WriteError> {
        let mut batch = Batch::default();
        for lease in leases {
            batch.add(step, [lease.id.clone(), lease.epoch.into(), millis(duration)]);
        }
        self.database.write(batch).await
    }

    pub async fn has_expired_leases(&self) -> Result<bool, Fault> {
        Ok(!self.database.query(&format!("{EXPIRED} LIMIT 1"), &[], &[Text]).await?.is_empty())
    }

    /// Puts the workloads whose leases have run out back in the queue, and counts them.
    pub async fn reap(&self) -> Result<u64, Fault> {
        let sql = format!("UPDATE workloads AS w SET {GIVE_UP} WHERE id IN ({EXPIRED} {{skip_locked}})");
        let reaped = self.database.execute(&sql, &[]).await?;
        self.cancel_orphans().await?;
        Ok(reaped)
    }

    /// The queued children of a dry run whose process has gone are nobody's to run.
    pub async fn cancel_orphans(&self) -> Result<(), Fault> {
        let sql = "UPDATE workloads AS w SET status = 'cancelled', epoch = w.epoch + 1 WHERE w.status = 'queued' AND w.dry_run
                   AND (SELECT status FROM workloads WHERE id = w.batch) IN ('cancelled', 'failed')";
        self.database.execute(sql, &[]).await.map(drop)
    }
}

impl Claimed {
    pub fn lease(&self) -> Lease {
        Lease { id: (&self.id).into(), epoch: self.epoch }
    }
}
