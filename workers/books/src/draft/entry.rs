//! Creating and changing records as an agent does: with grants and validation.

use std::sync::Arc;

use clerkd_db::Value;

use crate::rules::dimensions;
use crate::rules::general_journal::ACCOUNTS;
use crate::{Change, Class, Draft, Key, Record, Result, Side, Table, refuse};

/// Far above any real document or journal; it keeps a runaway agent's memory bounded.
const MOST_RECORDS: usize = 100_000;

impl Draft {
    /// Inserts master data or a row of a user's table, with only its key set.
    pub async fn create(&mut self, table: &Arc<Table>, key: Key) -> Result<Arc<Record>> {
        if table.class.is_paperwork() {
            refuse!("{} records are made with the document and journal tools", table.name);
        }
        self.require_grant(table)?;
        if key.iter().all(Value::is_blank) || key.contains(&Value::Null) {
            refuse!("the key of {} ({}) cannot be blank", table.name, table.key_names());
        }
        if let Some(existing) = self.get(table, &key).await? {
            refuse!("{existing} already exists; find it to change it");
        }
        let mut record = Record::blank(table, &key);
        for position in &table.key {
            self.check_relation(&record, *position).await?;
            record.mark_entered(*position);
        }
        self.insert(record)
    }

    pub(crate) fn insert(&mut self, record: Record) -> Result<Arc<Record>> {
        if self.changes.values().map(std::collections::BTreeMap::len).sum::<usize>() >= MOST_RECORDS {
            refuse!("one workload may write at most {MOST_RECORDS} records");
        }
        Ok(self.put(record, None))
    }

    /// Sets fields by name, in validation order whatever their order here. `record` is what this draft last gave.
    pub async fn update(
        &mut self,
        record: &Arc<Record>,
        fields: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<Arc<Record>> {
        self.enter(record, record.table.parse_fields(fields)?).await
    }

    /// As [`update`](Self::update), for values that are already parsed, by position.
    pub async fn enter(&mut self, record: &Arc<Record>, mut values: Vec<(usize, Value)>) -> Result<Arc<Record>> {
        let table = &record.table;
        self.require_right_to_change(table)?;
        let mut changed = Record::clone(record);
        self.validate(&mut changed, &mut values).await?;
        if let Some(rules) = table.rules.as_ref().filter(|_| table.class == Class::Journal) {
            rules.complete(self, &mut changed, record, &values).await?;
        }
        if changed.values == record.values && self.change(table, &record.key()).is_none() {
            return Ok(record.clone());
        }
        let saved = match &table.rules {
            Some(rules) => rules.save(self, changed, record).await?,
            None => self.put(changed, Some(record)),
        };
        if table.class != Class::DocumentLine {
            self.touch(record, table);
        }
        Ok(saved)
    }

    /// Applies the values to the record, with all that follows from them, and stores nothing.
    pub(crate) async fn validate(&mut self, record: &mut Record, values: &mut [(usize, Value)]) -> Result<()> {
        let table = record.table.clone();
        values.sort_by_key(|(position, _)| {
            let turn = table.validated_first.iter().position(|first| first == position);
            (turn.unwrap_or(usize::MAX), table.fields[*position].read_only.is_some(), *position)
        });

        for (position, value) in values.iter_mut() {
            self.set(record, *position, value.clone()).await?;
            record.mark_entered(*position);
            value.clone_from(&record.values[*position]);
        }
        // A shortcut dimension adds to the set that is given with it.
        let mut binding = values.iter().filter(|(position, _)| table.fields[*position].name != dimensions::SET);
        if let Some((position, _)) = binding.find(|(position, value)| record.values[*position] != *value) {
            let name = &table.fields[*position].name;
            refuse!("{name} does not agree with another field of this call that decides it; give only one of them");
        }
        Ok(())
    }

    async fn set(&mut self, record: &mut Record, position: usize, mut value: Value) -> Result<()> {
        let table = record.table.clone();
        let field = &table.fields[position];
        if field.relation == Some("Currency") && self.is_local_currency(value.as_str()) {
            value = "".into();
        }
        if record.values[position] == value {
            return Ok(());
        }
        if table.key.contains(&position) {
            refuse!("{} is part of the key of {record}, and cannot be changed; leave it out", field.name);
        }
        if let Some(advice) = field.read_only {
            refuse!("{} cannot be set: {advice}", field.name);
        }
        record.values[position] = value;
        self.check_relation(record, position).await?;
        match &table.rules {
            Some(_) if dimensions::FIELDS.contains(&&*field.name) => {
                Box::pin(self.dimension_changed(record, &field.name)).await
            }
            Some(rules) => rules.field_changed(self, record, &field.name).await,
            None => Ok(()),
        }
    }

    /// Deletes master data or a row of a user's table.
    pub fn delete(&mut self, record: &Arc<Record>) -> Result<()> {
        if record.table.class.is_paperwork() {
            refuse!("only a person can delete {record}");
        }
        self.require_grant(&record.table)?;
        if record.table.class != Class::User {
            self.require_unused(record)?;
        }
        self.amend(record, Some(record), |change| change.after = None);
        Ok(())
    }

    /// Takes a record that this draft created, or its changes to an existing one, back out of the draft.
    pub async fn discard(&mut self, record: &Arc<Record>) -> Result<()> {
        let Some(change) = self.change(&record.table, &record.key()) else {
            refuse!("{record} was not made or changed in this workload, so there is nothing to take back");
        };
        if change.before.is_none() && !record.table.class.is_paperwork() {
            self.require_unused(record)?;
        }
        let journal_total = change.stated_total.filter(|_| record.table.class == Class::Journal);
        self.revert_with_attachments(record);
        let heir = self.new_records(&record.table).next_back().cloned();
        if let Some((line, total)) = heir.zip(journal_total) {
            self.amend(&line, None, |change| change.stated_total = Some(total));
        }
        match &record.table.rules {
            Some(rules) => rules.discarded(self, record).await,
            None => Ok(()),
        }
    }

    /// Refuses if a record of this draft holds the key of this card.
    fn require_unused(&self, card: &Record) -> Result<()> {
        let (table, key) = (&*card.table.name, card.key());
        let typed = [("Type", "No."), ACCOUNTS[0], ACCOUNTS[1]];
        let refers = |record: &&Arc<Record>| {
            let by_type = |(kind, number): &(&str, &str)| {
                record.table.has(kind)
                    && record.table.has(number)
                    && record.text(kind) == table
                    && record[number] == key[0]
            };
            let mut fields = record.table.fields.iter().zip(&record.values);
            typed.iter().any(by_type) || fields.any(|(field, value)| field.relation == Some(table) && *value == key[0])
        };
        let mut users = self.changes().filter_map(|change| change.after.as_ref()).filter(refers);
        match users.find(|user| user.link() != card.link()) {
            Some(user) => refuse!("{user} refers to {card}; change or discard that first"),
            None => Ok(()),
        }
    }

    /// Brings a record into the draft because of a write to `written`, and notes if that needs a review.
    pub(crate) fn touch(&mut self, record: &Arc<Record>, written: &Table) {
        let is_new = self.change(&record.table, &record.key()).is_some_and(|change| change.before.is_none());
        if !is_new {
            let header = Side::of(written).map(|side| &self.books.catalog[side.header]);
            let granted = self.grants.writes(written) || header.is_some_and(|header| self.grants.writes(header));
            self.amend(record, Some(record), |change| change.ungranted |= !granted);
        }
    }

    /// Any agent may change a document or a journal line; without the grant, a person reviews it.
    pub(super) fn require_right_to_change(&self, table: &Table) -> Result<()> {
        if table.class.is_paperwork() { Ok(()) } else { self.require_grant(table) }
    }

    fn require_grant(&self, table: &Table) -> Result<()> {
        match table.class {
            Class::Ledger => refuse!("{} is read-only; enter a journal line or a document instead", table.name),
            Class::Detail => refuse!("{} is written only by its own tool", table.name),
            _ if self.grants.writes(table) => Ok(()),
            _ => refuse!("this agent may not write to {}: its `writes` setting does not name that table", table.name),
        }
    }

    pub(super) async fn check_relation(&mut self, record: &Record, position: usize) -> Result<()> {
        let (field, value) = (&record.table.fields[position], &record.values[position]);
        let Some(table) = field.relation.filter(|_| !value.is_blank()) else { return Ok(()) };
        if self.books.catalog[table].class == Class::Setup && !self.has_any(table).await? {
            return Ok(());
        }
        self.require(table, std::slice::from_ref(value)).await.map(drop).map_err(|error| error.within(&field.name))
    }

    /// Whether the company has any of a kind of set-up; its rules hold only then.
    pub(crate) async fn has_any(&self, table: &str) -> Result<bool> {
        let table = &self.books.catalog[table];
        Ok(self.changes_to(table).next().is_some() || !self.books.is_empty(table).await?)
    }

    /// A record that validation needs, and refuses without.
    pub(crate) async fn require(&mut self, table: &str, key: &[Value]) -> Result<Arc<Record>> {
        if let Some(record) = self.consult(table, key).await? {
            return Ok(record);
        }
        let table = &self.books.catalog[table];
        let link = crate::Link::new(table, key);
        if table.class == Class::Setup && table.key.len() == 1 && self.grants.reads(table) {
            let known: Vec<_> =
                self.find(table, &[]).await?.iter().take(20).map(|it| it.key()[0].to_string()).collect();
            refuse!("{link} does not exist; there are {}", known.join(", "));
        }
        refuse!("{link} does not exist; find the right one with lookup_data")
    }

    /// A record that validation reads. The commit makes sure that it has not changed since the last inspection.
    pub(crate) async fn consult(&mut self, table: &str, key: &[Value]) -> Result<Option<Arc<Record>>> {
        let table = &self.books.catalog[table];
        let record = self.get(table, key).await?;
        if let Some(change) = self.relied_on.as_ref().and_then(|_| self.change(table, key)) {
            return Ok(record.map(|card| without_own_blocks(card, change)));
        }
        if let (Some(relied_on), Some(record)) = (&mut self.relied_on, &record) {
            relied_on.insert((table.id, key.to_vec()), record.clone());
        }
        Ok(record)
    }
}

/// A block that a draft sets bars what comes after it, and not what the draft had entered by then.
fn without_own_blocks(mut card: Arc<Record>, change: &Change) -> Arc<Record> {
    let fields = &change.record().table.fields;
    for position in change.changed_fields().filter(|position| fields[*position].name.ends_with("Blocked")) {
        Arc::make_mut(&mut card).values[position] = fields[position].default.clone();
    }
    card
}
