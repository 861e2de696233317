//! The journal: the ordered record of a workload's steps.
//!
//! Invariant: rows are only added. Each addition checks the epoch, and `(workload, seq)` is unique, so a node that was
//! replaced while it wrote cannot fork the history.

use std::sync::{Arc, LazyLock};

use clerkd_db::Kind::{Integer, Text};
use clerkd_db::{Batch, Fault, Step, Value};

use crate::{Lease, Store};

static APPEND: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO journal (workload_id, seq, entry) SELECT r.id, r.seq, r.entry FROM {rows}
               WHERE (SELECT epoch FROM workloads WHERE id = r.id) = r.epoch";
    Step::write(sql, [("id", Text), ("epoch", Integer), ("seq", Integer), ("entry", Text)]).guarded("lease").into()
});

/// `seq` is the number of entries so far.
pub fn append(batch: &mut Batch, lease: &Lease, seq: usize, entry: Value) {
    batch.add(&APPEND, [lease.id.clone(), lease.epoch.into(), (seq as i64).into(), entry]);
}

impl Store {
    pub async fn journal(&self, id: &str) -> Result<Vec<Value>, Fault> {
        let sql = "SELECT entry FROM journal WHERE workload_id = $1 ORDER BY seq";
        Ok(self.database.query(sql, &[id.into()], &[Text]).await?.into_iter().flatten().collect())
    }
}
