//! The statement that moves staged rows into their table, in SQL that both databases take.
//!
//! A field with no column keeps its stored value. The exception is one that follows from given columns: it is
//! worked out for a new row, and again when one of those columns changes. A row that the file does not change is
//! not written.

use clerkd_books::{Books, Class, Field, Kind, VERSION, new_version};
use clerkd_db::{Dialect, quote};

use super::columns::{CURRENCY, Columns};
use super::staging::STAGED;
use crate::error::Result;

const OPEN: &str = "Open";
const REMAINING: &str = "Remaining Amount";

pub(super) fn statement(books: &Books, columns: &Columns) -> String {
    let (table, version) = (&columns.table, new_version());
    let (target, mut same) = (books.sql_name(table), Vec::new());
    let mut names = vec![VERSION.to_owned()];
    let mut values = vec![version.to_string()];
    let mut assignments = vec![format!("{VERSION} = {version}")];
    for (position, field) in table.stored() {
        let expression = |exists| Expression { columns, dialect: books.database.dialect(), exists, inputs: Vec::new() };
        let (mut new, name) = (expression(false), quote(&field.name));
        let (value, is_key) = (new.of(&field.name), table.key.contains(&position));
        if is_key || columns.has(&field.name) {
            same.push(format!("kept.{name} {} {value}", if is_key { "=" } else { "IS NOT DISTINCT FROM" }));
        }
        if new.inputs.is_empty() {
            continue;
        }
        if !is_key {
            assignments.push(format!("{name} = {}", expression(true).of(&field.name)));
        }
        names.push(name);
        values.push(value);
    }
    let key: Vec<_> = table.key_fields().map(|field| quote(&field.name)).collect();
    let [names, values, key, assignments] = [names, values, key, assignments].map(|list| list.join(", "));
    format!(
        "INSERT INTO {target} AS t ({names}) SELECT {values} FROM {STAGED} \
         WHERE NOT EXISTS (SELECT 1 FROM {target} AS kept WHERE {}) \
         ON CONFLICT ({key}) DO UPDATE SET {assignments}",
        same.join(" AND ")
    )
}

/// Says how many rows lack an amount in local currency because they are in another one, and no file has given it.
pub(super) async fn unconverted(books: &Books, columns: &Columns) -> Result<Option<String>> {
    let left_out = columns.table.fields.iter().find(|field| is_local_amount(field) && !columns.has(&field.name));
    let Some((name, source)) = left_out.and_then(|field| Some((&field.name, field.imported_from?))) else {
        return Ok(None);
    };
    let (table, [currency, local, foreign]) = (books.sql_name(&columns.table), [CURRENCY, name, source].map(quote));
    let sql = format!("SELECT count(*) FROM {table} WHERE {currency} <> '' AND {local} = '0' AND {foreign} <> '0'");
    let rows = books.database.query(&sql, &[], &[Kind::Integer]).await?[0][0].as_integer();
    Ok((rows > 0).then(|| format!("{name} is 0 in rows of a foreign currency ({rows}); import that column for them.")))
}

fn is_local_amount(field: &Field) -> bool {
    field.imported_from.is_some() && field.name.ends_with("(LCY)")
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
        let (column, known) = (quote(name), self.inputs.len());
        if self.columns.has(name) {
            self.inputs.push(column.clone());
            return self.incoming(name);
        }
        let value = self.worked_out(name);
        let changed = self.inputs[known..].iter().map(|input| format!("t.{input} IS DISTINCT FROM excluded.{input}"));
        match changed.collect::<Vec<_>>().join(" OR ") {
            _ if !self.exists => value,
            changed if changed.is_empty() => format!("t.{column}"),
            changed => format!("CASE WHEN {changed} THEN {value} ELSE t.{column} END"),
        }
    }

    fn incoming(&self, name: &str) -> String {
        format!("{}.{}", if self.exists { "excluded" } else { STAGED }, quote(name))
    }

    fn worked_out(&mut self, name: &str) -> String {
        let table = &self.columns.table;
        let field = &table.fields[table.position(name)];
        let is_settled = table.class == Class::Ledger && table.has(OPEN) && table.has(REMAINING);
        match (name, field.imported_from) {
            _ if self.columns.worked_out.contains(&name) => {
                let numbers = self.columns.fields().filter(|field| field.kind() == Kind::Decimal);
                self.inputs.extend(numbers.map(|field| quote(&field.name)));
                self.incoming(name)
            }
            (OPEN, _) if is_settled => format!("({} <> '0')", self.of(REMAINING)),
            (REMAINING, Some(source)) if is_settled && self.columns.has(OPEN) => {
                format!("CASE WHEN {} THEN {} ELSE '0' END", self.of(OPEN), self.of(source))
            }
            (_, Some(source)) if is_local_amount(field) => {
                format!("CASE WHEN {} = '' THEN {} ELSE '0' END", self.of(CURRENCY), self.of(source))
            }
            (_, Some(source)) => self.of(source),
            _ => format!("CAST('{}' AS {})", field.default, self.dialect.column_type(field.kind())),
        }
    }
}
