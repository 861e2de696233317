//! The children of a batch, which its parent feeds into the queue a few hundred at a time.
//!
//! Invariant: children are added in the same write as the parent's count of them, under the parent's lease. So a crash
//! neither repeats nor skips one.

use std::sync::{Arc, LazyLock};

use clerkd_db::Kind::{Integer, Text};
use clerkd_db::{Batch, Fault, Step};
use sea_orm::FromQueryResult;

use crate::{Lease, Spending, Status, Store};

#[derive(Debug, FromQueryResult)]
pub struct Child {
    pub id: String,
    pub status: Status,
    /// Why it has failed or waits.
    pub why: Option<String>,
    pub links: Option<String>,
    #[sea_orm(nested)]
    pub spending: Spending,
}

static ADD: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let parent = |column| format!("(SELECT {column} FROM workloads WHERE id = r.batch)");
    let sql = format!(
        "INSERT INTO workloads (id, batch, request, digest, status, created_at, agent, dry_run, priority)
         SELECT r.id, r.batch, r.request, '', 'queued', {{now}}, {} FROM {{rows}}",
        ["agent", "dry_run", "priority"].map(parent).join(", ")
    );
    Step::write(sql, [("id", Text), ("batch", Text), ("request", Text)]).into()
});

static REPORT: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "UPDATE workloads AS w SET progress = r.progress FROM {rows} WHERE w.id = r.id AND w.epoch = r.epoch";
    Step::write(sql, [("id", Text), ("epoch", Integer), ("progress", Text)]).guarded("lease").into()
});

/// The `|| ''` keeps the planner to the primary key.
static WAKE: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "UPDATE workloads AS w SET status = 'queued', epoch = w.epoch + 1, lease_until = NULL, ended_at = NULL
               FROM {rows} WHERE w.id = r.id AND w.status || '' <> 'cancelled'";
    Step::write(sql, [("id", Text)]).guarded("batch").into()
});

static CANCEL: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "UPDATE workloads AS w SET status = 'cancelled', epoch = w.epoch + 1, lease_until = NULL,
                   ended_at = {now}, reason = NULL, error = r.why
               FROM {rows} WHERE w.batch = r.id AND w.status || '' IN ('queued', 'running', 'waiting')";
    Step::write(sql, [("id", Text), ("why", Text)]).into()
});

/// It has its parent's agent and priority.
pub fn add_child(batch: &mut Batch, parent: &Lease, id: &str, request: &str) {
    batch.add(&ADD, [id.into(), parent.id.clone(), request.into()]);
}

pub fn report_progress(batch: &mut Batch, parent: &Lease, progress: &str) {
    batch.add(&REPORT, [parent.id.clone(), parent.epoch.into(), progress.into()]);
}

/// Makes a parent count its children afresh, because a person has acted on one. A cancelled parent refuses the batch.
pub fn wake_parent(batch: &mut Batch, parent: &str) {
    batch.add(&WAKE, [parent.into()]);
}

pub fn cancel_children(batch: &mut Batch, parent: &str, why: &str) {
    batch.add(&CANCEL, [parent.into(), why.into()]);
}

impl Store {
    /// In no order.
    pub async fn children(&self, ids: &[impl AsRef<str>]) -> Result<Vec<Child>, Fault> {
        let spending = Spending::COLUMNS.map(|(name, _)| name).join(", ");
        let columns = format!("id, status, coalesce(error, reason) AS why, links, {spending}");
        self.fetch_among(&format!("SELECT {columns} FROM workloads WHERE id IN ({{among}})"), ids).await
    }

    /// The ids of the children that have one of two statuses, each with which.
    pub async fn children_that_are(&self, parent: &str, either: [Status; 2]) -> Result<Vec<(String, Status)>, Fault> {
        #[derive(FromQueryResult)]
        struct Found {
            id: String,
            status: Status,
        }
        let [one, other] = either;
        let sql = format!("SELECT id, status FROM workloads WHERE batch = $1 AND status IN ('{one}', '{other}')");
        let found = self.database.fetch::<Found>(&sql, &[parent.into()]).await?;
        Ok(found.into_iter().map(|child| (child.id, child.status)).collect())
    }
}
