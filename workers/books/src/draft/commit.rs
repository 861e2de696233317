//! The final checks, and the one write that carries a draft into the books.
//!
//! Invariant: what is written was inspected against the very rows that the database holds at that moment. The first
//! attempt trusts memory and reads nothing; guards in the write refuse it if that trust was wrong, and the next attempt
//! reads everything afresh.

use std::collections::BTreeMap;
use std::sync::Arc;

use clerkd_db::{Batch, WriteError};

use crate::rules::dimensions::{ENTRIES, SET};
use crate::{Change, Class, Draft, Error, Key, Record, Result, Table, changes, refuse};

const ATTEMPTS: usize = 12;
/// The guards that a fresh look can satisfy. Any other belongs to the caller.
const OWN_GUARDS: [&str; 4] = ["version", "key", "twin", "fence"];

/// What the caller adds to a commit.
#[derive(Default)]
pub struct Commit<'a> {
    /// Its own reasons for [`Verdict::Incomplete`].
    pub gaps: Vec<String>,
    /// Its own reasons for [`Verdict::Review`].
    pub doubts: Vec<String>,
    /// The doubts that a person has accepted.
    pub approved: &'a [String],
    /// Adds its own steps to the write.
    pub with: Option<&'a (dyn Fn(&mut Batch) + Sync)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Written; or in a dry run, fit to be.
    Committed,
    /// Something is missing that the agent can mend.
    Incomplete(Vec<String>),
    /// A person must look first.
    Review(Vec<String>),
    /// The books have changed under the draft.
    Stale(String),
}

/// The findings on a draft, and the write that would commit it.
#[derive(Default)]
pub(crate) struct Inspection {
    /// Whether to read the database now, rather than leave a guard in the write.
    pub(crate) thorough: bool,
    pub(crate) gaps: Vec<String>,
    pub(crate) doubts: Vec<String>,
    pub(crate) batch: Batch,
}

impl Inspection {
    /// Notes a doubt that several records may give rise to.
    pub(crate) fn doubt(&mut self, doubt: String) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }
}

impl Draft {
    /// A [`WriteError::Refused`] names one of the caller's own guards.
    pub async fn commit(&mut self, commit: Commit<'_>) -> Result<Verdict, WriteError> {
        for attempt in 0..ATTEMPTS {
            let thorough = attempt > 0 || self.is_dry() || !commit.approved.is_empty();
            let mut found =
                Inspection { thorough, gaps: commit.gaps.clone(), doubts: commit.doubts.clone(), ..Default::default() };
            match self.inspect(&mut found).await {
                Err(Error::Refused(why)) => return Ok(Verdict::Stale(why)),
                Err(Error::Fault(fault)) => return Err(fault.into()),
                Ok(()) if !found.gaps.is_empty() => return Ok(Verdict::Incomplete(found.gaps)),
                Ok(()) => {}
            }
            if found.doubts.iter().any(|doubt| !commit.approved.contains(doubt)) {
                if thorough {
                    return Ok(Verdict::Review(found.doubts));
                }
                continue;
            }
            if self.is_dry() {
                found.batch = Batch::default();
            }
            if let Some(add_steps) = commit.with {
                add_steps(&mut found.batch);
            }
            match self.books.database.write(found.batch).await {
                Ok(()) if self.changes().any(|change| change.record().table.class.is_followed()) => {
                    self.books.expect_changes();
                    return Ok(Verdict::Committed);
                }
                Ok(()) => return Ok(Verdict::Committed),
                Err(WriteError::Refused(guard)) if OWN_GUARDS.contains(&&*guard) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Verdict::Stale("others kept changing the same records".to_owned()))
    }

    async fn inspect(&mut self, found: &mut Inspection) -> Result<()> {
        if self.changes_to(&self.books.catalog[ENTRIES]).next().is_some() {
            Box::pin(self.settle_sets()).await?;
        }
        let tables: Vec<_> = self.changes.keys().map(|id| self.books.catalog.tables()[*id].clone()).collect();
        if found.thorough {
            Box::pin(self.rebase(&tables)).await?;
        }
        self.relied_on = Some(BTreeMap::new());
        for table in &tables {
            let changes: Vec<_> = self.changes_to(table).map(|(_, change)| change.clone()).collect();
            for change in &changes {
                self.inspect_change(change, found).await?;
            }
            if let Some(rules) = &table.rules {
                rules.inspect(self, &changes, found).await?;
            }
        }
        for record in self.relied_on.take().unwrap_or_default().values() {
            self.books.storage(&record.table).require_unchanged(record, &mut found.batch);
        }
        Ok(())
    }

    /// What holds for every table.
    async fn inspect_change(&mut self, change: &Change, found: &mut Inspection) -> Result<()> {
        let record = change.record();
        let table = &record.table;
        for position in change.changed_fields() {
            let field = &table.fields[position];
            if record.entered.contains(&field.number) {
                self.check_relation(record, position).await.map_err(|error| error.within(record))?;
            }
            if field.bank_detail {
                let was = change.before.as_ref().map(|before| before.values[position].to_string()).unwrap_or_default();
                let (name, now) = (&field.name, &record.values[position]);
                found.doubts.push(format!("Bank details change: {name} of {record} goes from \"{was}\" to \"{now}\"."));
            }
        }
        if table.class.is_paperwork() && record.has(SET) && change.sets(&[SET]) {
            Box::pin(self.check_set(record[SET].as_integer())).await?;
        }
        if change.ungranted {
            found
                .doubts
                .push(format!("The existing {record} is changed by an agent whose `writes` does not name its table."));
        }
        self.books.storage(table).write(change, &mut found.batch);
        if table.class.is_followed() {
            changes::announce(table, &record.key(), &mut found.batch)?;
        }
        Ok(())
    }

    /// Moves the draft onto the rows that are stored now, or refuses if someone else's change collides with it.
    async fn rebase(&mut self, tables: &[Arc<Table>]) -> Result<()> {
        self.books.catch_up().await?;
        for table in tables.iter().filter(|table| table.name != ENTRIES) {
            let keys = self.changes_to(table).map(|(key, _)| key.clone());
            let keys: Vec<Key> = keys.filter(|key| !self.is_within_new_document(table, key)).collect();
            let stored = self.books.fetch_many(table, &keys).await?;
            let mut stored: BTreeMap<_, _> = stored.into_iter().map(|record| (record.key(), record)).collect();
            for key in keys {
                let Some(change) = self.change(table, &key) else { continue };
                let rebased = change.onto(self.rewind.get(table, &key).cloned().unwrap_or(stored.remove(&key)));
                if rebased.is_err() && change.before.is_none() {
                    // The key may have come from a block that an import has since run into.
                    self.books.give_back_numbers().await?;
                }
                let replaced = self.replace(table.id, key.clone(), Some(rebased?));
                self.undo.push((table.id, key, replaced));
            }
        }
        Ok(())
    }
}

impl Change {
    /// The fields of master data stand alone, so changes to different ones merge. Those of a document do not.
    fn onto(&self, stored: Option<Arc<Record>>) -> Result<Self> {
        let record = self.record();
        let (before, stored) = match (&self.before, stored) {
            (None, None) => return Ok(self.clone()),
            (None, Some(_)) => refuse!("someone else has created {record} meanwhile"),
            (Some(_), None) => refuse!("someone else has deleted {record} meanwhile"),
            (Some(before), Some(stored)) => (before, stored),
        };
        let merges = matches!(record.table.class, Class::Master | Class::Setup | Class::User) && self.after.is_some();
        if before.version != stored.version && !merges {
            refuse!("someone else has changed {record} meanwhile");
        }
        let mut after = Record::clone(&stored);
        for position in self.changed_fields() {
            if before.values[position] != stored.values[position] {
                refuse!("someone else has changed {} of {record} meanwhile", record.table.fields[position].name);
            }
            after.values[position] = record.values[position].clone();
        }
        if before.version == stored.version {
            after.entered.clone_from(&record.entered);
        } else {
            self.changed_fields().for_each(|position| after.mark_entered(position));
        }
        Ok(Self { before: Some(stored), after: self.after.as_ref().map(|_| after.into()), ..self.clone() })
    }
}
