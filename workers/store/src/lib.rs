//! Workloads, leases, the journal, files and the outbox: all the SQL about run state.
//!
//! Invariant: every change of a workload's status moves its epoch, and every write names the epoch that it expects. So
//! a node that has been replaced, or whose workload has been cancelled, writes nothing.
//!
//! Functions that take a [`Batch`](clerkd_db::Batch) only add steps to it, so that the caller can commit them together
//! with a draft.

mod files;
mod journal;
mod leases;
mod outbox;
mod usage;
mod workloads;

use clerkd_db::Database;
pub use files::{WorkFile, keep_blob, keep_file};
pub use journal::append;
pub use leases::{Claimed, Lease, probe};
pub use outbox::{Delivery, Posted, post};
pub use usage::{Spending, Use, spend};
pub use workloads::{Admission, NewWorkload, Settlement, Status, Workload, settle};

#[derive(Clone)]
pub struct Store {
    pub database: Database,
}

fn millis(duration: std::time::Duration) -> clerkd_db::Value {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX / 2).into()
}
