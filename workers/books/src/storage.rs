//! The SQL that reads and writes one table, made from its description.

use std::sync::Arc;

use clerkd_db::{Batch, Dialect, Kind, Row, Step, Value, quote};

use crate::{Change, Field, Record, Table};

/// A hidden column that gets a new number with every write.
pub const VERSION: &str = "_version";
/// A hidden column with the numbers of the fields that were set on purpose, separated by commas.
pub const ENTERED: &str = "_entered";

/// Versions are only ever compared for equality, so nodes need not agree on an order.
pub fn new_version() -> i64 {
    fastrand::i64(2..)
}

pub(crate) fn sql_name(dialect: Dialect, table: &str) -> String {
    match dialect {
        Dialect::Postgres => format!("books.{}", quote(table)),
        Dialect::Sqlite => quote(&format!("books.{table}")),
    }
}

pub(crate) fn columns<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    fields.map(|field| quote(&field.name)).collect::<Vec<_>>().join(", ")
}

pub(crate) struct Storage {
    /// Every column of every row, as [`Storage::record`] takes them.
    pub(crate) select: String,
    pub(crate) kinds: Vec<Kind>,
    insert: Arc<Step>,
    update: Arc<Step>,
    delete: Arc<Step>,
    unchanged: Arc<Step>,
}

impl Storage {
    pub(crate) fn new(dialect: Dialect, table: &Table) -> Self {
        let name = sql_name(dialect, &table.name);
        let named = |field: &Field| (field.name.clone(), field.kind());
        let hidden = [(VERSION.to_owned(), Kind::Integer), (ENTERED.to_owned(), Kind::Text)];
        let row: Vec<_> = table.stored().map(|(_, field)| named(field)).chain(hidden).collect();
        let seen = ("_seen".to_owned(), Kind::Integer);
        let identity: Vec<_> = table.key_fields().map(named).chain([seen.clone()]).collect();

        let all: Vec<_> = row.iter().map(|(name, _)| quote(name)).collect();
        let assignments: Vec<_> = all.iter().map(|column| format!("{column} = r.{column}")).collect();
        let same_key: Vec<_> = table.key_fields().map(|field| format!("t.{0} = r.{0}", quote(&field.name))).collect();
        let (all, assignments, same_key) = (all.join(", "), assignments.join(", "), same_key.join(" AND "));
        let key = columns(table.key_fields());

        let update =
            format!("UPDATE {name} AS t SET {assignments} FROM {{rows}} WHERE {same_key} AND t.{VERSION} = r._seen");
        let delete = format!("DELETE FROM {name} WHERE ({key}, {VERSION}) IN (SELECT * FROM {{rows}})");
        let unchanged = format!("(SELECT {VERSION} FROM {name} t WHERE {same_key}) = r._seen");
        Self {
            select: format!("SELECT {all} FROM {name}"),
            kinds: row.iter().map(|(_, kind)| *kind).collect(),
            insert: Step::write(format!("INSERT INTO {name} ({all}) SELECT * FROM {{rows}}"), row.clone()).into(),
            update: Step::write(update, row.into_iter().chain([seen])).guarded("version").into(),
            delete: Step::write(delete, identity.clone()).guarded("version").into(),
            unchanged: Step::check("version", &unchanged, identity).into(),
        }
    }

    pub(crate) fn record(table: &Arc<Table>, row: Row) -> Record {
        let mut cells = row.into_iter();
        let mut next = |stored: bool| if stored { cells.next().unwrap_or_default() } else { Value::Null };
        Record {
            table: table.clone(),
            values: table.fields.iter().map(|field| next(field.calculated.is_none())).collect(),
            version: next(true).as_integer(),
            entered: next(true).as_str().split(',').filter_map(|number| number.parse().ok()).collect(),
        }
    }

    /// Writes the change, provided that the stored row is still the one that it was made to.
    pub(crate) fn write(&self, change: &Change, batch: &mut Batch) {
        match (&change.before, &change.after) {
            (None, Some(after)) => batch.add(&self.insert, row(after)),
            (Some(before), Some(after)) => batch.add(&self.update, row(after).chain([before.version.into()])),
            (Some(before), None) => batch.add(&self.delete, identity(before)),
            (None, None) => {}
        }
    }

    pub(crate) fn require_unchanged(&self, record: &Record, batch: &mut Batch) {
        batch.add(&self.unchanged, identity(record));
    }
}

fn row(record: &Record) -> impl Iterator<Item = Value> {
    let entered: Vec<_> = record.entered.iter().map(u32::to_string).collect();
    let values = record.table.stored().map(|(position, _)| record.values[position].clone());
    values.chain([new_version().into(), entered.join(",").into()])
}

fn identity(record: &Record) -> impl Iterator<Item = Value> {
    record.key().into_iter().chain([record.version.into()])
}
