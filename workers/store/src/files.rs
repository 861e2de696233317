//! Content stored by hash, and the Agent Work files that name it.

use std::sync::{Arc, LazyLock};

use clerkd_db::Kind::{Bytes, Integer, Text};
use clerkd_db::{Batch, Fault, Step, Value};
use sea_orm::FromQueryResult;

use crate::{Lease, Store};

#[derive(Clone, Debug, FromQueryResult)]
pub struct WorkFile {
    pub workload_id: String,
    pub name: String,
    pub hash: String,
    pub size: i64,
}

static KEEP_BLOB: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO blobs (hash, bytes) SELECT * FROM {rows} WHERE TRUE ON CONFLICT DO NOTHING";
    Step::write(sql, [("hash", Text), ("bytes", Bytes)]).into()
});

static KEEP_FILE: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO files (workload_id, name, hash, size) SELECT * FROM {rows} WHERE TRUE
               ON CONFLICT (workload_id, name) DO UPDATE SET hash = excluded.hash, size = excluded.size";
    Step::write(sql, [("workload_id", Text), ("name", Text), ("hash", Text), ("size", Integer)]).into()
});

pub fn keep_blob(batch: &mut Batch, hash: &str, bytes: bytes::Bytes) {
    batch.add(&KEEP_BLOB, [hash.into(), bytes.into()]);
}

/// A file takes the place of an earlier one of its name. One batch may hold each name once.
pub fn keep_file(batch: &mut Batch, lease: &Lease, name: &str, hash: &str, bytes: &bytes::Bytes) {
    keep_blob(batch, hash, bytes.clone());
    batch.add(&KEEP_FILE, [lease.id.clone(), name.into(), hash.into(), (bytes.len() as i64).into()]);
}

impl Store {
    pub async fn blob(&self, hash: &str) -> Result<bytes::Bytes, Fault> {
        match self
            .database
            .query("SELECT bytes FROM blobs WHERE hash = $1", &[hash.into()], &[Bytes])
            .await?
            .concat()
            .pop()
        {
            Some(Value::Bytes(bytes)) => Ok(*bytes),
            _ => Err(Fault::lasting(format!("the stored file {hash} is missing"))),
        }
    }

    /// The Agent Work files of these workloads.
    pub async fn files(&self, ids: &[&str]) -> Result<Vec<WorkFile>, Fault> {
        self.fetch_among("SELECT * FROM files WHERE workload_id IN ({among}) ORDER BY name", ids).await
    }
}
