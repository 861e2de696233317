//! Read-only SQL over the books and a draft.

use std::sync::Arc;

use clerkd_books::{Books, Draft, Record, Result, Value, refuse};
use serde::Serialize;

pub struct Sql;

#[derive(Debug, Serialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    pub truncated: bool,
}

impl Sql {
    pub fn new(_books: Arc<Books>) -> Self {
        Self
    }

    pub async fn query(&self, _draft: &Draft, _query: &str) -> Result<Rows> {
        refuse!("SQL is not available yet")
    }

    pub async fn calculate(&self, _draft: &Draft, _record: &mut Record) -> Result<()> {
        Ok(())
    }
}
