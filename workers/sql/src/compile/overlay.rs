//! Tables as a draft sees them: the stored rows that it has not touched, and its own.

use std::collections::BTreeSet;

use clerkd_books::{Key, Table, Value};
use clerkd_db::{Dialect, quote};

use super::Compiler;
use super::term::{Term, Type, joined};

/// Up to this many values of a key field are listed, to spare most rows the dearer test of the whole key.
const MOST_LISTED: usize = 200;

/// What a query reads of one table.
#[derive(Default)]
pub(super) struct Reading {
    positions: BTreeSet<usize>,
    /// The field whose filters must be resolved to the records that they match.
    pub(super) totaling: Option<usize>,
}

impl Compiler<'_> {
    /// The name to put in `FROM`. Names of our own making start with `#`, which SQLite's authorizer relies on.
    pub(super) fn table_name(&mut self, table: &Table) -> String {
        self.reading(table);
        if self.is_drafted(table) { format!("\"#overlay{}\"", table.id) } else { self.draft.books.sql_name(table) }
    }

    pub(super) fn reading(&mut self, table: &Table) -> &mut Reading {
        self.readings.entry(table.id).or_default()
    }

    pub(super) fn is_drafted(&self, table: &Table) -> bool {
        self.draft.overlay(table).next().is_some()
    }

    /// What must end a subquery below an aggregate. Without it, SQLite would scan a drafted table whatever its indexes.
    pub(super) fn fence(&self, is_drafted: bool) -> &'static str {
        if is_drafted { self.pick(" LIMIT -1", "") } else { "" }
    }

    pub(super) fn stored(&mut self, table: &Table, alias: &str, position: usize) -> Term {
        self.reading(table).positions.insert(position);
        Term::new(format!("{alias}.{}", quote(&table.fields[position].name)), Type::of_field(table, position))
    }

    pub(super) fn overlay_definitions(&mut self) -> Vec<String> {
        let (tables, mut definitions) = (self.draft.books.catalog.tables(), Vec::new());
        for (id, Reading { mut positions, .. }) in std::mem::take(&mut self.readings) {
            if self.is_drafted(&tables[id]) {
                positions.extend(&tables[id].key);
                definitions.push(self.overlay(&tables[id], &Vec::from_iter(positions)));
            }
        }
        definitions
    }

    /// The filter stands outside the union, because PostgreSQL joins by index only into unfiltered branches.
    /// It avoids `NOT IN`, for which SQLite would search the touched keys for nulls at every row.
    fn overlay(&mut self, table: &Table, positions: &[usize]) -> String {
        let (draft, id) = (self.draft, table.id);
        let types = |positions: &[usize]| positions.iter().map(|it| Type::of_field(table, *it)).collect::<Vec<_>>();
        let names = |positions: &[usize]| {
            positions.iter().map(|it| quote(&table.fields[*it].name)).collect::<Vec<_>>().join(", ")
        };
        let records = draft.overlay(table).filter_map(|(_, record)| record);
        let rows = records.map(|record| positions.iter().map(|position| &record.values[*position]).collect());
        let drafted = self.bound_rows(&types(positions), rows);
        let keys: Vec<_> = draft.overlay(table).map(|(key, _)| key).collect();
        let touched = self.bound_rows(&types(&table.key), keys.iter().map(|key| key.iter().collect()));
        let untouched = self.surely_untouched(table, &keys);
        let (columns, key, stored) = (names(positions), names(&table.key), draft.books.sql_name(table));
        // SQLite indexes what it materializes, while PostgreSQL would give up running in parallel.
        let materialized = self.pick("MATERIALIZED", "NOT MATERIALIZED");
        format!(
            "\"#drafted{id}\" AS {materialized} ({drafted}), \"#overlay{id}\" AS NOT MATERIALIZED (\
             SELECT {columns} FROM (SELECT {columns}, 0 AS \"#own\" FROM {stored} \
             UNION ALL SELECT *, 1 FROM \"#drafted{id}\") u \
             WHERE \"#own\" = 1 OR {untouched} OR (({key}) IN ({touched})) IS NOT TRUE)"
        )
    }

    /// A cheap test that most untouched rows pass, on the key field that best tells documents apart.
    fn surely_untouched(&mut self, table: &Table, keys: &[&Key]) -> String {
        let part = table.key.iter().position(|it| Type::of_field(table, *it) == Type::Code).unwrap_or_default();
        let values: BTreeSet<_> = keys.iter().map(|key| &key[part]).collect();
        if values.len() > MOST_LISTED {
            return "1 = 0".to_owned();
        }
        let ty = Type::of_field(table, table.key[part]);
        let values: Vec<_> = values.into_iter().map(|value| self.constant(value, ty)).collect();
        format!("{} NOT IN ({})", quote(&table.fields[table.key[part]].name), joined(&values, ", "))
    }

    /// A query for these rows, which travel as one JSON value. Its columns are `c0`, `c1` and so on.
    pub(super) fn bound_rows<'v>(&mut self, types: &[Type], rows: impl Iterator<Item = Vec<&'v Value>>) -> String {
        let cell = |value: &Value| match value {
            Value::Null => serde_json::Value::Null,
            Value::Boolean(flag) => u8::from(*flag).into(),
            _ => value.to_string().into(),
        };
        let rows: Vec<serde_json::Value> = rows.map(|row| row.into_iter().map(cell).collect()).collect();
        let count = rows.len();
        let rows = self.constant(serde_json::Value::from(rows).to_string(), Type::Text).sql;
        let column = |(index, ty): (usize, &Type)| {
            let cell = format!("CAST(value ->> {index} AS {})", self.dialect.column_type(ty.kind()));
            format!("{} AS c{index}", self.term(*ty, &cell).sql)
        };
        let columns = types.iter().enumerate().map(column).collect::<Vec<_>>().join(", ");
        match self.dialect {
            Dialect::Sqlite => format!("SELECT {columns} FROM json_each({rows})"),
            // The series tells the planner how many rows there are. OFFSET keeps them a subquery, without which no
            // branch of a union is joined by index; unless it is quoted, it would rule out a parallel plan.
            Dialect::Postgres => format!(
                "SELECT {columns} FROM (SELECT CAST({rows} AS jsonb) -> (n - 1) AS value \
                 FROM generate_series(1, {count}) n OFFSET '0') j"
            ),
        }
    }
}
