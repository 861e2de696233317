//! Stored records as an agent found them.
//!
//! Invariant: a change is made to the record that the agent saw, not to the one that is stored when it acts. A model
//! takes seconds between the two, and whatever someone else wrote meanwhile must collide at the commit, not be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clerkd_db::Value;

use crate::record::stored_key;
use crate::{Draft, Key, Link, Record, Result, Table};

/// By table id and key.
#[derive(Default)]
pub(super) struct Found {
    pub(super) records: BTreeMap<(usize, Key), Arc<Record>>,
    /// Those found since the last [`Draft::take_edits`].
    pub(super) new: BTreeSet<(usize, Key)>,
}

impl Draft {
    /// Notes that the agent has been shown this record, and may go on to change it.
    pub fn remember(&mut self, record: &Arc<Record>) {
        let id = (record.table.id, record.key());
        if self.change(&record.table, &id.1).is_none() {
            self.found.new.insert(id.clone());
            self.found.records.insert(id, record.clone());
        }
    }

    /// The record as the agent knows it: as the draft has it, or else as it was found.
    pub async fn follow(&self, link: &Link) -> Result<Option<Arc<Record>>> {
        let table = self.books.catalog.resolve(&link.table)?;
        let key = stored_key(table, &link.key)?;
        match self.as_found(table, &key).filter(|_| self.change(table, &key).is_none()) {
            Some(found) => Ok(Some(found.clone())),
            None => Ok(self.get(table, &key).await?),
        }
    }

    pub(super) fn as_found(&self, table: &Table, key: &[Value]) -> Option<&Arc<Record>> {
        if self.found.records.is_empty() { None } else { self.found.records.get(&(table.id, key.to_vec())) }
    }
}
