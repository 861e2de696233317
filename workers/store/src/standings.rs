//! How the workloads stand that a source has started.

use clerkd_db::Fault;
use sea_orm::FromQueryResult;

use crate::{Status, Store};

#[derive(Debug, FromQueryResult)]
pub struct Standing {
    pub id: String,
    pub status: Status,
    pub error: Option<String>,
}

impl Store {
    /// Ids that no workload has are left out.
    pub async fn standings(&self, ids: &[impl AsRef<str>]) -> Result<Vec<Standing>, Fault> {
        self.fetch_among("SELECT id, status, error FROM workloads WHERE id IN ({among})", ids).await
    }

    /// One of the workloads whose ids have this prefix, and that are queued, running or, if asked for, waiting.
    pub async fn unended(&self, prefix: &str, or_waiting: bool) -> Result<Option<Standing>, Fault> {
        let waiting = if or_waiting { ", 'waiting'" } else { "" };
        let sql = format!(
            "SELECT id, status, error FROM workloads
             WHERE id >= $1 AND id < $2 AND status IN ('queued', 'running'{waiting}) ORDER BY created_at, id LIMIT 1"
        );
        Ok(self.database.fetch(&sql, &[prefix.into(), format!("{prefix}{}", char::MAX).into()]).await?.pop())
    }
}
