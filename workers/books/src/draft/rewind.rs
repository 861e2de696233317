//! The books as an earlier workload found them, for dry runs that go over its work again.
//!
//! Only that workload's own changes are taken back: whatever else has happened since stays in view.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use clerkd_db::{Fault, Value};
use foldhash::HashMap;

use crate::rules::dimensions::ENTRIES;
use crate::{Draft, Key, Record, Table};

/// A counter's name, and a number that it gave.
pub type Drawn = (String, i64);

#[derive(Clone, Default)]
pub struct Rewind {
    /// By table id: what to see in place of the stored record.
    records: BTreeMap<usize, BTreeMap<Key, Option<Arc<Record>>>>,
    /// By counter: the numbers to give before any new one.
    pub(crate) numbers: HashMap<String, VecDeque<i64>>,
    /// For work that is known to be in the books, where it may since have been posted or renumbered.
    pub ignores_twins: bool,
}

impl Rewind {
    /// Takes back what a draft did. Of one that was not committed, only the document numbers are made free.
    pub async fn of(draft: &Draft, was_committed: bool) -> Result<Self, Fault> {
        let mut rewind = Self::default();
        // Dimension sets are shared, and never change.
        for change in draft.changes().filter(|change| change.record().table.name != ENTRIES) {
            let (table, key) = (&change.record().table, change.record().key());
            let seen = match &change.before {
                None if was_committed || table.class.is_paperwork() => None,
                Some(before) if was_committed => {
                    let Some(stored) = draft.books.get(table, &key).await? else {
                        rewind.records.entry(table.id).or_default().insert(key, Some(before.clone()));
                        continue;
                    };
                    let mut record = Record { entered: before.entered.clone(), ..Record::clone(&stored) };
                    change.changed_fields().for_each(|field| record.values[field] = before.values[field].clone());
                    Some(record.into())
                }
                _ => continue,
            };
            rewind.records.entry(table.id).or_default().insert(key, seen);
        }
        Ok(rewind)
    }

    pub fn with_numbers(mut self, drawn: impl IntoIterator<Item = Drawn>) -> Self {
        drawn.into_iter().for_each(|(counter, number)| self.numbers.entry(counter).or_default().push_back(number));
        self
    }

    pub(super) fn get(&self, table: &Table, key: &[Value]) -> Option<&Option<Arc<Record>>> {
        self.records.get(&table.id)?.get(key)
    }
}

impl Draft {
    /// A dry draft over the rewound books.
    pub fn rewound(self, rewind: Rewind) -> Self {
        Self { rewind, ..self.dry() }
    }

    /// Each key under which this draft does not see the stored record, with what it sees instead.
    pub fn overlay(&self, table: &Table) -> impl Iterator<Item = (&Key, Option<&Arc<Record>>)> + use<'_> {
        let own = self.changes_to(table).map(|(key, change)| (key, change.after.as_ref()));
        own.chain(self.rewound_in(table))
    }

    pub(super) fn rewound_in(&self, table: &Table) -> impl Iterator<Item = (&Key, Option<&Arc<Record>>)> + use<'_> {
        let own = self.changes.get(&table.id);
        let rewound = self.rewind.records.get(&table.id).into_iter().flatten();
        let untouched = rewound.filter(move |(key, _)| own.is_none_or(|own| !own.contains_key(*key)));
        untouched.map(|(key, seen)| (key, seen.as_ref()))
    }

    /// The numbers that the draft has drawn since the last call.
    pub fn take_numbers(&mut self) -> Vec<Drawn> {
        std::mem::take(&mut self.drawn)
    }
}
