//! Carrying stored rows over to a changed declaration: other types, allowed values, names or key.

use chrono::NaiveTime;
use clerkd_db::{Database, Fault, Kind, Row, Value, quote};
use foldhash::HashMap;
use futures_util::TryStreamExt;
use sea_orm::{ConnectionTrait, DatabaseTransaction};

use crate::schema::Shape;
use crate::storage::{ENTERED, VERSION, columns, new_version, sql_name};
use crate::{Field, FieldType, Key, Result, Table, names, refuse};

const VALUES_PER_INSERT: usize = 2000;

pub(crate) struct Conversion<'a> {
    table: &'a Table,
    stored: &'a Shape,
    /// The declared columns and then those that are out of sight, each with its place in a stored row.
    columns: Vec<(Field, Option<usize>)>,
    declared: usize,
    /// Of a stored row: its columns, and then what was entered.
    kinds: Vec<Kind>,
}

impl<'a> Conversion<'a> {
    pub(crate) fn new(table: &'a Table, stored: &'a Shape) -> Self {
        let mut columns: Vec<_> =
            table.stored().map(|(_, field)| (field.clone(), stored.column(&field.name))).collect();
        let declared = columns.len();
        for (place, (name, kind)) in stored.columns.iter().enumerate() {
            if columns.iter().all(|(_, source)| *source != Some(place)) {
                columns.push((Field::new(0, name, widest(*kind)), Some(place)));
            }
        }
        Self { table, stored, columns, declared, kinds: stored.columns.values().copied().chain([Kind::Text]).collect() }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|(field, _)| field)
    }

    /// Refuses if a row cannot be converted, or if two would get the same key.
    pub(crate) async fn changes_anything(&self, database: &Database) -> Result<bool> {
        let key_names = || self.table.key_fields().map(|field| &field.name);
        let sourced =
            || self.columns.iter().enumerate().filter_map(|(at, (field, source))| Some((at, field, (*source)?)));
        let mut changes = self.stored.name != self.table.name
            || !key_names().eq(&self.stored.key)
            || sourced().any(|(_, field, _)| self.stored.columns.get(&field.name) != Some(&field.kind()));
        let key: Vec<_> = key_names().filter_map(|name| self.fields().position(|field| field.name == *name)).collect();
        let mut owners = HashMap::<Key, String>::default();
        let mut rows = database.stream(self.select(database), &self.kinds);
        while let Some(old) = rows.try_next().await? {
            let new = self.row(&old)?;
            changes |= sourced().any(|(at, _, source)| new[at] != old[source]);
            let key: Key = key.iter().map(|at| new[*at].clone()).collect();
            if key.contains(&Value::Null) {
                refuse!(
                    "row {} has no date for the key {}; give it one first",
                    self.name(&old),
                    self.table.key_names()
                );
            }
            if let Some(other) = owners.insert(key, self.name(&old)) {
                let (row, key) = (self.name(&old), self.table.key_names());
                refuse!("rows {other} and {row} would have the same {key}; make them differ first, or keep the key");
            }
        }
        Ok(changes)
    }

    /// Every row gets a new version, so that no draft of the old one can be committed.
    pub(crate) async fn copy(
        &self,
        database: &Database,
        transaction: &DatabaseTransaction,
        target: &str,
    ) -> Result<()> {
        let insert = format!("INSERT INTO {target} ({}, {VERSION}, {ENTERED}) VALUES", columns(self.fields()));
        let rows = database.stream(self.select(database), &self.kinds);
        let mut chunks = rows.try_chunks(VALUES_PER_INSERT.div_ceil(self.columns.len() + 2));
        while let Some(chunk) = chunks.try_next().await.map_err(|error| error.1)? {
            let (mut tuples, mut values) = (Vec::new(), Vec::new());
            for mut old in chunk {
                let row = self.row(&old)?.into_iter().chain([new_version().into()]).chain(old.pop());
                let slots = row.map(|value| match value {
                    Value::Null => "NULL".to_owned(),
                    value => {
                        values.push(value);
                        format!("${}", values.len())
                    }
                });
                tuples.push(format!("({})", slots.collect::<Vec<_>>().join(", ")));
            }
            let statement = database.statement(&format!("{insert} {}", tuples.join(", ")), &values);
            transaction.execute_raw(statement).await.map_err(Fault::from)?;
        }
        Ok(())
    }

    fn select(&self, database: &Database) -> String {
        let list = |names: Vec<&String>| names.into_iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ");
        let (all, key) = (list(self.stored.columns.keys().collect()), list(self.stored.key.iter().collect()));
        format!("SELECT {all}, {ENTERED} FROM {} ORDER BY {key}", sql_name(database.dialect(), &self.stored.name))
    }

    fn row(&self, old: &Row) -> Result<Row> {
        let cell = |(at, (field, source)): (usize, &(Field, Option<usize>))| match source {
            Some(source) if at < self.declared => converted(&old[*source], field),
            Some(source) => Ok(old[*source].clone()),
            None => Ok(field.default.clone()),
        };
        let row = self.columns.iter().enumerate().map(cell).collect::<Result<_>>();
        row.map_err(|error| error.within(format!("in row {}", self.name(old))))
    }

    fn name(&self, old: &Row) -> String {
        let parts = self.stored.key.iter().filter_map(|name| self.stored.column(name)).map(|at| old[at].to_string());
        format!("\"{}\"", names::shortened(&parts.collect::<Vec<_>>().join(", ")))
    }
}

/// The same value in the field's type. Case may change, and nothing else that a reader would miss.
fn converted(value: &Value, field: &Field) -> Result<Value> {
    let text = match value {
        Value::DateTime(time) if field.kind() == Kind::Date && time.time() == NaiveTime::MIN => {
            time.date_naive().to_string()
        }
        Value::Boolean(flag) if matches!(field.kind(), Kind::Integer | Kind::Decimal) => u8::from(*flag).to_string(),
        value => value.to_string(),
    };
    let new = field.parse(&text)?;
    let lost = match field.kind() {
        Kind::Text => new.as_str().to_uppercase() != text.trim().to_uppercase(),
        Kind::Integer | Kind::Decimal => matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]),
        _ => false,
    };
    if lost {
        refuse!("{}: \"{}\" would become \"{new}\"; change the row first", field.name, names::shortened(&text));
    }
    Ok(new)
}

fn widest(kind: Kind) -> FieldType {
    match kind {
        Kind::Text | Kind::Bytes => FieldType::Text(usize::MAX),
        Kind::Integer => FieldType::Integer,
        Kind::Decimal => FieldType::Decimal,
        Kind::Boolean => FieldType::Boolean,
        Kind::Date => FieldType::Date,
        Kind::DateTime => FieldType::DateTime,
    }
}
