//! A workload's changes to the books, held in memory until they are committed together or thrown away.
//!
//! Invariant: every read through a draft sees the books with its changes laid over them, and every change can be
//! undone back to a [`Mark`].

mod attachments;
mod commit;
mod edits;
mod entry;
mod found;
mod rewind;
mod sight;
mod totals;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use chrono::NaiveDate;
use clerkd_db::{Fault, Value};
use foldhash::HashMap;
use rust_decimal::Decimal;

pub(crate) use self::commit::Inspection;
pub use self::commit::{Commit, Verdict};
pub use self::edits::Edit;
pub use self::rewind::{Drawn, Rewind};
pub use self::totals::StatedTotal;
use crate::rules::dimensions::KnownSets;
use crate::rules::general_journal::imbalance;
use crate::rules::tally::Tally;
use crate::{Books, Class, Grants, Key, Record, Result, Table, names, refuse};

/// What a draft does to one record.
#[derive(Clone, Debug)]
pub struct Change {
    /// The stored record; none if it is new.
    pub before: Option<Arc<Record>>,
    /// None if it is deleted.
    pub after: Option<Arc<Record>>,
    /// The total that the source document gives.
    pub stated_total: Option<StatedTotal>,
    /// An existing record was changed by an agent without the grant.
    pub ungranted: bool,
}

/// A point to undo to.
#[derive(Clone, Copy)]
pub struct Mark(usize);

pub struct Draft {
    pub books: Arc<Books>,
    /// Those of the agent that is acting.
    pub grants: Arc<Grants>,
    pub today: NaiveDate,
    /// By table id.
    changes: BTreeMap<usize, BTreeMap<Key, Change>>,
    /// What each write since the last [`take_edits`](Self::take_edits) replaced.
    undo: Vec<(usize, Key, Option<Change>)>,
    found: found::Found,
    /// During an inspection, the stored records that validation has read.
    relied_on: Option<BTreeMap<(usize, Key), Arc<Record>>>,
    /// By header table and key. They follow from the lines, and can be dropped at any time.
    pub(crate) tallies: HashMap<(usize, Key), Tally>,
    pub(crate) sets: KnownSets,
    /// The exchange rates read so far, by currency and day: years of daily rates are too many for the cache.
    pub(crate) rates: HashMap<(Value, NaiveDate), (Decimal, Decimal)>,
    /// By how much the new general journal lines fail to balance.
    pub(crate) imbalance: Decimal,
    /// In a dry run, the last number shown of each counter.
    pub(crate) pretended: Option<HashMap<String, i64>>,
    pub(crate) drawn: Vec<Drawn>,
    pub(crate) rewind: Rewind,
}

impl Draft {
    pub fn new(books: Arc<Books>, grants: Arc<Grants>) -> Self {
        Self {
            books,
            grants,
            today: chrono::Local::now().date_naive(),
            changes: BTreeMap::new(),
            undo: Vec::new(),
            found: found::Found::default(),
            relied_on: None,
            tallies: HashMap::default(),
            sets: KnownSets::default(),
            rates: HashMap::default(),
            imbalance: Decimal::ZERO,
            pretended: None,
            drawn: Vec::new(),
            rewind: Rewind::default(),
        }
    }

    /// A draft that uses up no numbers, and whose commit checks everything and writes nothing.
    pub fn dry(self) -> Self {
        Self { pretended: Some(HashMap::default()), ..self }
    }

    pub fn is_dry(&self) -> bool {
        self.pretended.is_some()
    }

    /// The table that the acting agent names. One that it may not read is not told apart from one that does not exist.
    pub fn table(&self, name: &str) -> Result<Arc<Table>> {
        match self.books.catalog.find(name).filter(|table| self.grants.reads(table)) {
            Some(table) => Ok(table.clone()),
            None => refuse!("{}", names::unknown("readable table", name, self.tables().map(|table| &*table.name))),
        }
    }

    /// The tables that the acting agent may read.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.books.catalog.tables().iter().filter(|table| self.grants.reads(table))
    }

    pub async fn get(&self, table: &Arc<Table>, key: &[Value]) -> Result<Option<Arc<Record>>, Fault> {
        match self.change(table, key) {
            Some(change) => Ok(change.after.clone()),
            None if self.is_within_new_document(table, key) => Ok(None),
            None if let Some(seen) = self.rewind.get(table, key) => Ok(seen.clone()),
            None => self.books.get(table, key).await,
        }
    }

    /// The records whose fields have these values, in key order.
    pub async fn find(&self, table: &Arc<Table>, wanted: &[(&str, Value)]) -> Result<Vec<Arc<Record>>, Fault> {
        let wanted: Vec<_> = wanted.iter().map(|(field, value)| (table.position(field), value.clone())).collect();
        let given =
            |position: &usize| wanted.iter().find(|(field, _)| field == position).map(|(_, value)| value.clone());
        let prefix: Key = table.key.iter().map_while(given).collect();
        let mut records = match self.is_within_new_document(table, &prefix) {
            true => Vec::new(),
            false => self.books.find(table, &wanted).await?,
        };
        let is_seen = |key: Key| self.change(table, &key).is_none() && self.rewind.get(table, &key).is_none();
        records.retain(|record| is_seen(record.key()));
        let own = self.changes_under(table, &prefix).chain(self.rewound_in(table).filter_map(|(_, it)| it)).cloned();
        records.extend(own.filter(|record| wanted.iter().all(|(position, value)| record.values[*position] == *value)));
        records.sort_by_cached_key(|record| record.key());
        Ok(records)
    }

    /// The records that the draft writes, of those whose key starts with `prefix`.
    pub(crate) fn changes_under<'a>(
        &'a self,
        table: &Table,
        prefix: &'a [Value],
    ) -> impl Iterator<Item = &'a Arc<Record>> + use<'a> {
        self.changes.get(&table.id).into_iter().flat_map(move |changes| {
            let from_prefix = changes.range::<[Value], _>((Bound::Included(prefix), Bound::Unbounded));
            from_prefix
                .take_while(move |(key, _)| key.starts_with(prefix))
                .filter_map(|(_, change)| change.after.as_ref())
        })
    }

    /// The records that the draft creates, in key order.
    pub(crate) fn new_records(&self, table: &Table) -> impl DoubleEndedIterator<Item = &Arc<Record>> + use<'_> {
        self.changes_to(table).filter(|(_, change)| change.before.is_none()).map(|(_, change)| change.record())
    }

    /// A document that this draft made has no stored lines to look for.
    fn is_within_new_document(&self, table: &Table, key: &[Value]) -> bool {
        let header = crate::Side::of(table).filter(|_| table.class == Class::DocumentLine && key.len() >= 2);
        header
            .and_then(|side| self.change(&self.books.catalog[side.header], &key[..2]))
            .is_some_and(|it| it.before.is_none())
    }

    pub fn change(&self, table: &Table, key: &[Value]) -> Option<&Change> {
        self.changes.get(&table.id)?.get(key)
    }

    /// The changes to one table, in key order.
    pub fn changes_to(&self, table: &Table) -> impl DoubleEndedIterator<Item = (&Key, &Change)> + use<'_> {
        self.changes.get(&table.id).into_iter().flatten()
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.values().flat_map(BTreeMap::values)
    }

    /// The changes worth naming to a person: a document stands for its lines, and a record for its details.
    pub fn main_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes().filter(|change| !matches!(change.record().table.class, Class::DocumentLine | Class::Detail))
    }

    pub fn mark(&self) -> Mark {
        Mark(self.undo.len())
    }

    /// By how much the debits of the draft's new general journal lines exceed their credits, in local currency.
    pub fn imbalance(&self) -> Decimal {
        self.imbalance.normalize()
    }

    pub fn undo_to(&mut self, Mark(length): Mark) {
        for (table, key, replaced) in self.undo.split_off(length).into_iter().rev() {
            self.tallies.clear();
            self.sets = KnownSets::default();
            self.replace(table, key, replaced);
        }
    }

    /// Stores a record without validating it. `stored` is what the books hold under its key, and matters only the
    /// first time.
    pub(crate) fn put(&mut self, record: Record, stored: Option<&Arc<Record>>) -> Arc<Record> {
        let record = Arc::new(record);
        self.amend(&record, stored, |change| change.after = Some(record.clone()));
        record
    }

    pub(crate) fn amend(&mut self, record: &Record, stored: Option<&Arc<Record>>, amend: impl FnOnce(&mut Change)) {
        let (table, key) = (&record.table, record.key());
        let stored = stored.map(|stored| self.as_found(table, &key).unwrap_or(stored));
        let untouched =
            || Change { before: stored.cloned(), after: stored.cloned(), stated_total: None, ungranted: false };
        let mut change = self.change(table, &key).cloned().unwrap_or_else(untouched);
        amend(&mut change);
        let change = Some(change).filter(|change| change.before.is_some() || change.after.is_some());
        let replaced = self.replace(table.id, key.clone(), change);
        self.undo.push((table.id, key, replaced));
    }

    /// Takes back whatever the draft does to a record.
    pub(crate) fn revert(&mut self, record: &Record) {
        self.tallies.clear();
        self.amend(record, None, |change| (change.before, change.after) = (None, None));
    }

    fn replace(&mut self, table: usize, key: Key, change: Option<Change>) -> Option<Change> {
        self.imbalance += change.as_ref().map_or(Decimal::ZERO, imbalance);
        let changes = self.changes.entry(table).or_default();
        let replaced = match change {
            Some(change) => changes.insert(key, change),
            None => changes.remove(&key),
        };
        replaced.inspect(|replaced| self.imbalance -= imbalance(replaced))
    }
}

impl Change {
    /// The record as it will be, or if it is deleted as it was.
    pub fn record(&self) -> &Arc<Record> {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has a before or an after")
    }

    /// Whether the record is new, or any of these fields differs from the stored one's.
    pub(crate) fn sets(&self, fields: &[&str]) -> bool {
        self.before.as_ref().is_none_or(|before| fields.iter().any(|field| before[field] != self.record()[field]))
    }

    /// The positions of the fields that differ from the stored record, or for a new one from the defaults.
    pub fn changed_fields(&self) -> impl Iterator<Item = usize> {
        let after = self.record();
        let differs = move |(position, field): &(usize, &crate::Field)| {
            after.values[*position] != *self.before.as_ref().map_or(&field.default, |before| &before.values[*position])
        };
        after.table.stored().filter(differs).map(|(position, _)| position)
    }
}
