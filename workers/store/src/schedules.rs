//! How far each schedule has come, and what became of its firings.
//!
//! Invariant: `handled_until` only moves forward, and only once a firing's workloads are stored. A node that dies in
//! between leaves its lease to run out, and the firing is done again under the same ids.

use std::fmt;
use std::time::Duration;

use clerkd_db::Fault;
use sea_orm::{DeriveActiveEnum, EnumIter, FromQueryResult};
use serde::Serialize;

use crate::{Store, millis};

const FIRINGS_KEPT: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Started,
    /// The query has no rows, or the folder no files.
    Empty,
    /// The file's content has been taken before.
    Unchanged,
    /// An earlier workload has not ended.
    Overlap,
    /// No node could fire it in time.
    Missed,
    Failed,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, FromQueryResult)]
pub struct Firing {
    pub at: i64,
    pub outcome: Outcome,
    pub note: String,
}

#[derive(Debug, FromQueryResult)]
pub struct Progress {
    pub handled_until: i64,
    /// By the database's clock, which all nodes share.
    pub now: i64,
}

impl Store {
    /// A schedule that is new, or whose `timing` has changed, begins now.
    pub async fn enrol_schedule(&self, name: &str, timing: &str) -> Result<(), Fault> {
        let sql = "INSERT INTO schedules AS s (name, timing, handled_until) VALUES ($1, $2, {now})
                   ON CONFLICT (name) DO UPDATE SET timing = $2, handled_until = {now} WHERE s.timing <> $2";
        self.database.execute(sql, &[name.into(), timing.into()]).await.map(drop)
    }

    pub async fn schedule_progress(&self, name: &str) -> Result<Option<Progress>, Fault> {
        let sql = "SELECT handled_until, {now} AS now FROM schedules WHERE name = $1";
        Ok(self.database.fetch(sql, &[name.into()]).await?.pop())
    }

    /// Takes the right to fire, unless another node has it or has fired since the progress was `seen`.
    pub async fn claim_schedule(&self, name: &str, seen: &Progress, lease: Duration) -> Result<bool, Fault> {
        let sql = "UPDATE schedules SET lease_until = {now} + $3
                   WHERE name = $1 AND handled_until = $2 AND lease_until <= {now}";
        Ok(self.database.execute(sql, &[name.into(), seen.handled_until.into(), millis(lease)]).await? == 1)
    }

    /// A lease of zero gives the claim up.
    pub async fn renew_schedule(&self, name: &str, seen: &Progress, lease: Duration) -> Result<(), Fault> {
        let sql = "UPDATE schedules SET lease_until = {now} + $3 WHERE name = $1 AND handled_until = $2";
        self.database.execute(sql, &[name.into(), seen.handled_until.into(), millis(lease)]).await.map(drop)
    }

    /// Ends the claim, with everything handled that was due when the progress was `seen`.
    pub async fn advance_schedule(&self, name: &str, seen: &Progress) -> Result<(), Fault> {
        let sql = "UPDATE schedules SET handled_until = $3, lease_until = 0 WHERE name = $1 AND handled_until = $2";
        self.database.execute(sql, &[name.into(), seen.handled_until.into(), seen.now.into()]).await.map(drop)
    }

    /// The first word on an instant stands, unless the firing is started after all.
    pub async fn note_firing(&self, schedule: &str, firing: &Firing) -> Result<(), Fault> {
        let note = "INSERT INTO firings (schedule, at, outcome, note) VALUES ($1, $2, $3, $4)
                    ON CONFLICT (schedule, at) DO UPDATE SET outcome = $3, note = $4 WHERE $3 = 'started'";
        let row = [schedule.into(), firing.at.into(), firing.outcome.to_string().into(), (&firing.note).into()];
        self.database.execute(note, &row).await?;
        let prune = "DELETE FROM firings WHERE schedule = $1
                     AND at <= (SELECT at FROM firings WHERE schedule = $1 ORDER BY at DESC LIMIT 1 OFFSET $2)";
        self.database.execute(prune, &[schedule.into(), FIRINGS_KEPT.into()]).await.map(drop)
    }

    /// The newest first.
    pub async fn firings(&self, schedule: &str, limit: u32) -> Result<Vec<Firing>, Fault> {
        let sql = "SELECT * FROM firings WHERE schedule = $1 ORDER BY at DESC LIMIT $2";
        self.database.fetch(sql, &[schedule.into(), i64::from(limit).into()]).await
    }
}
