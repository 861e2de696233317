//! A draft as a sequence of small edits, for the journal.
//!
//! Invariant: applying every edit taken from a draft to an empty one gives the same draft, without reading the books.

use std::collections::BTreeMap;
use std::sync::Arc;

use clerkd_db::Fault;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::record::stored_key;
use crate::{Change, Draft, Link, Record, StatedTotal};

/// What happened to one record since the last edit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Edit {
    link: Link,
    /// The stored record, if the agent has only found it; the other fields then say nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    found: Option<Difference>,
    /// The stored record, the first time that the draft changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stored: Option<Difference>,
    /// None if the record leaves the draft.
    to: Option<Difference>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stated_total: Option<StatedTotal>,
    #[serde(default, skip_serializing_if = "is_default")]
    ungranted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    deleted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Difference {
    fields: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    entered: Vec<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    version: i64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Edit {
    fn about(link: Link) -> Self {
        Self { link, found: None, stored: None, to: None, stated_total: None, ungranted: false, deleted: false }
    }
}

impl Difference {
    fn between(from: &Record, to: &Record) -> Self {
        let changed = to.table.stored().filter(|(position, _)| from.values[*position] != to.values[*position]);
        let fields = changed.map(|(position, field)| (field.name.clone(), to.values[position].to_string())).collect();
        Self { fields, entered: to.entered.clone(), version: to.version }
    }

    fn applied_to(&self, from: &Record) -> Result<Arc<Record>, Fault> {
        let mut record = Record { entered: self.entered.clone(), version: self.version, ..from.clone() };
        for (name, text) in &self.fields {
            let position = from.table.resolve(name).ok();
            let value = position.and_then(|position| Some((position, from.table.fields[position].kind().parse(text)?)));
            let (position, value) =
                value.ok_or_else(|| Fault::lasting(format!("{from} can no longer hold {name} = {text}")))?;
            record.values[position] = value;
        }
        Ok(record.into())
    }
}

impl Draft {
    /// The edits since the last call. They can no longer be undone.
    pub fn take_edits(&mut self) -> Vec<Edit> {
        let edits = self.edits();
        self.undo.clear();
        self.found.new.clear();
        edits
    }

    /// What [`take_edits`](Self::take_edits) would give.
    pub fn edits(&self) -> Vec<Edit> {
        let mut earliest = BTreeMap::new();
        for (table, key, replaced) in &self.undo {
            earliest.entry((*table, key)).or_insert(replaced.as_ref());
        }
        let edit = |((table, key), was): ((usize, &crate::Key), Option<&Change>)| {
            let table = &self.books.catalog.tables()[table];
            let link = Link::new(table, key);
            let Some(now) = self.change(table, key) else {
                return was.map(|_| Edit::about(link));
            };
            let blank = || Arc::new(Record::blank(table, key));
            let version = |change: &Change| change.before.as_ref().map(|before| before.version);
            let was = was.filter(|was| version(was) == version(now) || now.before.is_none());
            let stored =
                now.before.as_ref().filter(|_| was.is_none()).map(|before| Difference::between(&blank(), before));
            let from = was.and_then(|was| was.after.clone()).or_else(|| now.before.clone()).unwrap_or_else(blank);
            let to = Some(Difference::between(&from, now.record()));
            Some(Edit {
                link,
                found: None,
                stored,
                to,
                stated_total: now.stated_total,
                ungranted: now.ungranted,
                deleted: now.after.is_none(),
            })
        };
        let found = self.found.new.iter().filter_map(|id| self.found.records.get(id)).map(|record| {
            let whole = Difference::between(&Record::blank(&record.table, &record.key()), record);
            Edit { found: Some(whole), ..Edit::about(record.link()) }
        });
        found.chain(earliest.into_iter().filter_map(edit)).collect()
    }

    pub fn apply(&mut self, edit: &Edit) -> Result<(), Fault> {
        let table =
            self.books.catalog.resolve(&edit.link.table).map_err(|error| Fault::lasting(error.to_string()))?.clone();
        let key = stored_key(&table, &edit.link.key)?;
        let blank = Arc::new(Record::blank(&table, &key));
        if let Some(found) = &edit.found {
            self.found.records.insert((table.id, key), found.applied_to(&blank)?);
            return Ok(());
        }
        let (before, from) = match (&edit.stored, self.change(&table, &key)) {
            (Some(stored), _) => stored.applied_to(&blank).map(|stored| (Some(stored.clone()), stored))?,
            (None, Some(change)) => (change.before.clone(), change.record().clone()),
            (None, None) => (None, blank),
        };
        let after = edit.to.as_ref().map(|to| to.applied_to(&from)).transpose()?;
        let (stated_total, ungranted) = (edit.stated_total, edit.ungranted);
        let change = |after| Change { before, after: Some(after).filter(|_| !edit.deleted), stated_total, ungranted };
        self.replace(table.id, key, after.map(change));
        self.tallies.clear();
        Ok(())
    }
}
