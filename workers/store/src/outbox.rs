//! The outbox: what has to leave the system, stored in the same write as its cause.
//!
//! Invariant: an item stays pending until a sender says that it is sent or has failed for good. A sender that dies
//! leaves it to be claimed again, so it can be sent twice but never lost; its id is the same both times.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clerkd_db::Kind::{Integer, Text};
use clerkd_db::{Batch, Fault, Step, WriteError};
use sea_orm::FromQueryResult;
use serde::Serialize;

use crate::{Lease, Store, millis};

#[derive(Debug, Serialize, FromQueryResult)]
pub struct Posted {
    pub id: String,
    pub workload_id: String,
    #[serde(skip)]
    pub payload: String,
    /// `pending`, `sent` or `failed`.
    pub status: String,
    pub attempts: i64,
    #[serde(skip)]
    pub created_at: i64,
    /// Where it went, or why it has not.
    pub note: Option<String>,
}

pub enum Delivery {
    Sent(String),
    /// To be tried again after this long.
    Postponed(Duration, Option<String>),
    Failed(String),
}

static POST: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO outbox (id, workload_id, payload, status, created_at, due_at)
               SELECT r.id, r.workload_id, r.payload, 'pending', {now}, {now} FROM {rows}";
    Step::write(sql, [("id", Text), ("workload_id", Text), ("payload", Text)]).into()
});

/// `attempts` serves as the claim's epoch.
static MARK: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "UPDATE outbox AS o SET status = r.status, due_at = {now} + r.millis, note = coalesce(r.note, o.note),
                   payload = CASE WHEN r.status = 'sent' THEN '' ELSE o.payload END
               FROM {rows} WHERE o.id = r.id AND o.status <> 'sent' AND (o.attempts = r.attempts OR r.status = 'sent')";
    Step::write(sql, [("id", Text), ("attempts", Integer), ("status", Text), ("millis", Integer), ("note", Text)])
        .into()
});

pub fn post(batch: &mut Batch, lease: &Lease, id: &str, payload: &str) {
    batch.add(&POST, [id.into(), lease.id.clone(), payload.into()]);
}

impl Store {
    /// Takes up to `most` items that are due, of one workload or of all, and hides them from others for `lease`.
    pub async fn claim_posts(
        &self,
        most: usize,
        lease: Duration,
        workload: Option<&str>,
    ) -> Result<Vec<Posted>, Fault> {
        let whose = if workload.is_some() { "workload_id = $3" } else { "$3 IS NULL" };
        let sql = format!(
            "WITH due AS MATERIALIZED (SELECT id FROM outbox WHERE status = 'pending' AND due_at <= {{now}} AND {whose}
                                       ORDER BY due_at LIMIT $2 {{skip_locked}})
             UPDATE outbox SET due_at = {{now}} + $1, attempts = attempts + 1 WHERE id IN (SELECT id FROM due) RETURNING *"
        );
        self.database.change(&sql, &[millis(lease), (most as i64).into(), workload.into()]).await
    }

    pub async fn mark(&self, item: &Posted, delivery: &Delivery) -> Result<(), WriteError> {
        let (status, delay, note) = match delivery {
            Delivery::Sent(note) => ("sent", Duration::ZERO, Some(note)),
            Delivery::Postponed(delay, note) => ("pending", *delay, note.as_ref()),
            Delivery::Failed(note) => ("failed", Duration::ZERO, Some(note)),
        };
        let mut batch = Batch::default();
        batch.add(&MARK, [(&item.id).into(), item.attempts.into(), status.into(), millis(delay), note.into()]);
        self.database.write(batch).await
    }

    pub async fn posts_of(&self, workload: &str) -> Result<Vec<Posted>, Fault> {
        self.database
            .fetch("SELECT * FROM outbox WHERE workload_id = $1 ORDER BY created_at, id", &[workload.into()])
            .await
    }

    /// The oldest items that have been tried and are not sent.
    pub async fn undelivered(&self, limit: u32) -> Result<Vec<Posted>, Fault> {
        let sql = "SELECT * FROM outbox WHERE status <> 'sent' AND note IS NOT NULL ORDER BY created_at LIMIT $1";
        self.database.fetch(sql, &[i64::from(limit).into()]).await
    }

    /// Makes them due now.
    pub async fn repost_undelivered(&self) -> Result<u64, Fault> {
        let sql = "UPDATE outbox SET status = 'pending', due_at = {now} WHERE status <> 'sent' AND note IS NOT NULL";
        self.database.execute(sql, &[]).await
    }
}
