//! One row of a table.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use clerkd_db::{Fault, Value};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, Serializer};

use crate::Table;

pub type Key = Vec<Value>;

#[derive(Clone, Debug)]
pub struct Record {
    pub table: Arc<Table>,
    /// One for each field of the table. A calculated field is null until someone works it out.
    pub values: Vec<Value>,
    /// The numbers of the fields that were set on purpose, not filled in by validation.
    pub entered: Vec<u32>,
    /// Changes with every write to the stored row; zero for a record that is not stored.
    pub version: i64,
}

/// Names a record, in a form that can be stored and shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub table: String,
    pub key: Vec<String>,
}

impl Record {
    /// A record with this key, and defaults elsewhere.
    pub fn blank(table: &Arc<Table>, key: &[Value]) -> Self {
        let default =
            |field: &crate::Field| if field.calculated.is_some() { Value::Null } else { field.default.clone() };
        let mut values: Vec<_> = table.fields.iter().map(default).collect();
        for (position, value) in table.key.iter().zip(key) {
            values[*position] = value.clone();
        }
        Self { table: table.clone(), values, entered: Vec::new(), version: 0 }
    }

    pub fn key(&self) -> Key {
        self.table.key.iter().map(|position| self.values[*position].clone()).collect()
    }

    pub fn link(&self) -> Link {
        Link::new(&self.table, &self.key())
    }

    pub fn text(&self, field: &str) -> &str {
        self[field].as_str()
    }

    pub fn decimal(&self, field: &str) -> Decimal {
        self[field].as_decimal()
    }

    /// Whether the field is true, or more generally not blank.
    pub fn has(&self, field: &str) -> bool {
        !self[field].is_blank()
    }

    pub fn was_entered(&self, field: &str) -> bool {
        self.entered.contains(&self.table.fields[self.table.position(field)].number)
    }

    /// Sets a field as validation does: a value that it replaces no longer counts as set on purpose.
    pub fn fill(&mut self, field: &str, value: impl Into<Value>) {
        let (position, value) = (self.table.position(field), value.into());
        if self.values[position] != value {
            self.values[position] = value;
            self.entered.retain(|number| *number != self.table.fields[position].number);
        }
    }

    /// Fills each first field from the second field of `source`.
    pub(crate) fn fill_from(&mut self, source: &Self, fields: &[(&str, &str)]) {
        for (own, theirs) in fields {
            self.fill(own, &source[theirs]);
        }
    }

    /// Takes these fields from an earlier state of the record, with whether they were set on purpose.
    pub(crate) fn keep(&mut self, old: &Self, fields: &[&str]) {
        for field in fields {
            self.fill(field, &old[field]);
            if old.was_entered(field) {
                self.mark_entered(self.table.position(field));
            }
        }
    }

    pub(crate) fn mark_entered(&mut self, position: usize) {
        let number = self.table.fields[position].number;
        if let Err(place) = self.entered.binary_search(&number) {
            self.entered.insert(place, number);
        }
    }

    /// The fields worth showing: the key, those that are not blank, and those whose zero says something.
    pub fn shown(&self) -> impl Iterator<Item = (&str, &Value)> {
        let fields = self.table.fields.iter().zip(&self.values).enumerate();
        let worth_it = fields.filter(|(position, (field, value))| match field.calculated {
            Some(_) => **value != Value::Null,
            None if **value == Value::Null && field.default != Value::Null => false,
            None if !value.is_blank() || field.shown || **value != field.default => true,
            None => self.table.key.contains(position) || self.entered.contains(&field.number),
        });
        worth_it.map(|(_, (field, value))| (&*field.name, value))
    }
}

impl Index<&str> for Record {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.values[self.table.position(field)]
    }
}

/// One JSON object of the [shown](Record::shown) fields.
impl Serialize for Record {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.shown())
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.link().fmt(f)
    }
}

impl Link {
    pub fn new(table: &Table, key: &[Value]) -> Self {
        Self { table: table.name.clone(), key: key.iter().map(Value::to_string).collect() }
    }
}

/// Reads a key that was stored as text.
pub(crate) fn stored_key(table: &Table, parts: &[String]) -> Result<Key, Fault> {
    let key = table.key_fields().zip(parts).map(|(field, part)| field.kind().parse(part)).collect::<Option<Key>>();
    let whole = key.filter(|_| parts.len() == table.key.len());
    whole.ok_or_else(|| Fault::lasting(format!("{parts:?} is no longer a key of {}", table.name)))
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table)?;
        self.key.iter().filter(|part| !part.is_empty()).try_for_each(|part| write!(f, " {part}"))
    }
}
