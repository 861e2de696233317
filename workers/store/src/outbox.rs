//! The outbox: what has to leave the system, stored in the same write as its cause.
//!
//! Invariant: an item stays pending until a sender says that it is sent or has failed for good. A sender that dies
//! leaves it to be claimed again, so it can be sent twice but never lost; its id is the same both times.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clerkd_db::Kind::{Integer, Text};
use clerkd_db::{Batch, Fault, Step, WriteError};
use sea_orm::{DeriveActiveEnum, EnumIter, FromQueryResult};
use serde::Serialize;

use crate::{Store, millis};

/// The way that an item takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Outlet {
    Mail,
    Reply,
    Exchange,
    Webhook,
}

impl std::fmt::Display for Outlet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize, FromQueryResult)]
pub struct Posted {
    pub id: String,
    pub workload_id: String,
    pub outlet: Outlet,
    #[serde(skip)]
    pub payload: String,
    /// `pending`, `sent`, `failed` or `dismissed`.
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

/// An id that has been posted before is not posted again.
static POST: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO outbox (id, workload_id, outlet, payload, status, created_at, due_at)
               SELECT r.id, r.workload_id, r.outlet, r.payload, 'pending', {now}, {now} FROM {rows}
               WHERE TRUE ON CONFLICT DO NOTHING";
    Step::write(sql, [("id", Text), ("workload_id", Text), ("outlet", Text), ("payload", Text)]).into()
});

/// `attempts` serves as the claim's epoch.
static MARK: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "UPDATE outbox AS o SET status = r.status, due_at = {now} + r.millis, note = coalesce(r.note, o.note),
                   payload = CASE WHEN r.status = 'sent' THEN '' ELSE o.payload END
               FROM {rows} WHERE o.id = r.id AND o.status <> 'sent' AND (o.attempts = r.attempts OR r.status = 'sent')";
    Step::write(sql, [("id", Text), ("attempts", Integer), ("status", Text), ("millis", Integer), ("note", Text)])
        .into()
});

/// `whose` is the workload that the item is about, or the source that has something to report.
pub fn post(batch: &mut Batch, outlet: Outlet, whose: &str, id: &str, payload: &str) {
    batch.add(&POST, [id.into(), whose.into(), outlet.to_string().into(), payload.into()]);
}

impl Store {
    /// Takes up to `most` items that are due, of one workload or of all, and hides them from others for `lease`.
    pub async fn claim_posts(
        &self,
        outlet: Outlet,
        most: usize,
        lease: Duration,
        workload: Option<&str>,
    ) -> Result<Vec<Posted>, Fault> {
        let whose = if workload.is_some() { "workload_id = $3" } else { "$3 IS NULL" };
        let sql = format!(
            "WITH due AS MATERIALIZED (SELECT id FROM outbox WHERE status = 'pending' AND due_at <= {{now}} AND {whose}
                                       AND outlet = '{outlet}' ORDER BY due_at LIMIT $2 {{skip_locked}})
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
        let sql = "SELECT * FROM outbox WHERE status IN ('pending', 'failed') AND note IS NOT NULL
                   ORDER BY created_at LIMIT $1";
        self.database.fetch(sql, &[i64::from(limit).into()]).await
    }

    pub async fn dismiss_failed(&self) -> Result<u64, Fault> {
        self.database.execute("UPDATE outbox SET status = 'dismissed' WHERE status = 'failed'", &[]).await
    }

    /// Makes the undelivered items due now.
    pub async fn repost_undelivered(&self) -> Result<u64, Fault> {
        let sql = "UPDATE outbox SET status = 'pending', due_at = {now}
                   WHERE status IN ('pending', 'failed') AND note IS NOT NULL";
        self.database.execute(sql, &[]).await
    }
}
