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
    /// Whether it has a journal to resume from.
    pub has_begun: bool,
}

const TAKE: &str =
    "UPDATE workloads SET status = 'running', epoch = epoch + 1, lease_until = {now} + $1, reason = NULL";
const TAKEN: &str =
    "RETURNING id, epoch, agent, request, EXISTS (SELECT 1 FROM journal WHERE workload_id = workloads.id) AS has_begun";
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
    /// Takes up to `most` queued workloads, the most urgent and oldest first, but none for the `paused` agents.
    pub async fn claim(&self, most: usize, lease: Duration, paused: &[&str]) -> Result<Vec<Claimed>, Fault> {
        let others: String = (0..paused.len()).map(|n| format!(" AND agent <> ${}", n + 3)).collect();
        let due = format!(
            "SELECT id FROM workloads WHERE status = 'queued' AND not_before <= {{now}}{others}
             ORDER BY priority DESC, created_at LIMIT $2 {{skip_locked}}"
        );
        let values: Vec<_> =
            [millis(lease), (most as i64).into()].into_iter().chain(paused.iter().map(|it| (*it).into())).collect();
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

    /// Puts the workloads whose leases have run out back in the queue, and counts them.
    pub async fn reap(&self) -> Result<u64, Fault> {
        let expired = "SELECT id FROM workloads WHERE status = 'running' AND lease_until < {now}";
        // Look first: a write that had to wait out an import would find every lease expired, this node's too.
        if self.database.query(&format!("{expired} LIMIT 1"), &[], &[Text]).await?.is_empty() {
            return Ok(0);
        }
        self.database
            .execute(&format!("UPDATE workloads AS w SET {GIVE_UP} WHERE id IN ({expired} {{skip_locked}})"), &[])
            .await
    }
}

impl Claimed {
    pub fn lease(&self) -> Lease {
        Lease { id: (&self.id).into(), epoch: self.epoch }
    }
}
