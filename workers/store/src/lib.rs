//! Workloads, leases, the journal, files and the outbox: all the SQL about run state.
//!
//! Invariant: every change of a workload's status moves its epoch, and every write names the epoch that it expects. So
//! a node that has been replaced, or whose workload has been cancelled, writes nothing.
//!
//! Functions that take a [`Batch`](clerkd_db::Batch) only add steps to it, so that the caller can commit them together
//! with a draft.

mod children;
mod files;
mod journal;
mod leases;
mod mailboxes;
mod outbox;
mod schedules;
mod standings;
mod usage;
mod workloads;

pub use children::{Child, add_child, cancel_children, report_progress, wake_parent};
use clerkd_db::{Database, Fault};
pub use files::{WorkFile, keep_blob, keep_file};
pub use journal::append;
pub use leases::{Claimed, Lease, Scope, probe};
pub use mailboxes::{Bookmark, Fate, Received};
pub use outbox::{Delivery, Outlet, Posted, post};
pub use schedules::{Firing, Outcome, Progress};
use sea_orm::FromQueryResult;
pub use standings::Standing;
pub use usage::{Spending, Use, spend};
pub use workloads::{Admission, NewWorkload, Settlement, Status, Workload, settle};

#[derive(Clone)]
pub struct Store {
    pub database: Database,
}

impl Store {
    /// Runs a query for any number of ids, a thousand at a time, where it says `IN ({among})`.
    async fn fetch_among<T: FromQueryResult>(&self, sql: &str, ids: &[impl AsRef<str>]) -> Result<Vec<T>, Fault> {
        let mut rows = Vec::new();
        let sql = sql.replace("IN ({among})", self.database.dialect().in_json_array());
        for ids in ids.chunks(1000) {
            let array = serde_json::to_string(&ids.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            rows.extend(self.database.fetch(&sql, &[array.into()]).await?);
        }
        Ok(rows)
    }
}

fn millis(duration: std::time::Duration) -> clerkd_db::Value {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX / 2).into()
}
