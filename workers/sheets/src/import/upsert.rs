//! The statement that moves staged rows into their table, in SQL that both databases take.
//!
//! A field with no column keeps its stored value. The exception is one that follows from given columns: it is
//! worked out for a new row, and again when one of those columns changes.

use clerkd_books::{Books, Class, VERSION, new_version};
use clerkd_db::{Dialect, quote};

use super::columns::Columns;
use super::staging::STAGED;

const OPEN: &str = "Open";
const REMAINING: &str = "Remaining Amount";

pub(super) fn statement(books: &Books, columns: &Columns) -> String {
    let (table, version) = (&columns.table, new_version());
    let mut names = vec![VERSION.to_owned()];
    let mut values = vec![version.to_string()];
    let mut assignments = vec![format!("{VERSION} = {version}")];
    for (position, field) in table.stored() {
        let expression = |exists| Expression { columns, dialect: books.database.dialect(), exists, inputs: Vec::new() };
        let (mut new, name) = (expression(false), quote(&field.name));
        let value = new.of(&field.name);
        if new.inputs.is_empty() {
            continue;
        }
        let changed = new.inputs.iter().map(|input| format!("t.{input} IS DISTINCT FROM excluded.{input}"));
        let (changed, update) = (changed.collect::<Vec<_>>().join(" OR "), expression(true).of(&field.name));
        if !columns.has(&field.name) {
            assignments.push(format!("{name} = CASE WHEN {changed} THEN {update} ELSE t.{name} END"));
        } else if !table.key.contains(&position) {
            assignments.push(format!("{name} = {update}"));
        }
        names.push(name);
        values.push(value);
    }
    let key: Vec<_> = table.key_fields().map(|field| quote(&field.name)).collect();
    let [names, values, key, assignments] = [names, values, key, assignments].map(|list| list.join(", "));
    // Without a WHERE, SQLite takes ON for the start of a join.
    format!(
        "INSERT INTO {} AS t ({names}) SELECT {values} FROM {STAGED} WHERE true \
         ON CONFLICT ({key}) DO UPDATE SET {assignments}",
        books.sql_name(table)
    )
}

/// Builds the SQL for a field's value.
struct Expression<'a> {
    columns: &'a Columns,
    dialect: Dialect,
    /// Whether the row is already in the table.
    exists: bool,
    /// The file's columns that the value depends on.
    inputs: Vec<String>,
}

impl Expression<'_> {
    fn of(&mut self, name: &str) -> String {
        let (table, column) = (&self.columns.table, quote(name));
        let field = &table.fields[table.position(name)];
        let is_settled = table.class == Class::Ledger && table.has(OPEN) && table.has(REMAINING);
        match (name, field.imported_from) {
            _ if self.columns.has(name) => {
                self.inputs.push(column.clone());
                format!("{}.{column}", if self.exists { "excluded" } else { STAGED })
            }
            (OPEN, _) if is_settled => format!("({} <> '0')", self.of(REMAINING)),
            (REMAINING, Some(source)) if is_settled && self.columns.has(OPEN) => {
                format!("CASE WHEN {} THEN {} ELSE '0' END", self.of(OPEN), self.of(source))
            }
            (_, Some(source)) => self.of(source),
            _ if self.exists => format!("t.{column}"),
            _ => format!("CAST('{}' AS {})", field.default, self.dialect.column_type(field.kind())),
        }
    }
}
