//! Brings the database's business tables in line with their description.
//!
//! Invariant: no row or column is ever dropped. A column that is no longer declared stays, out of sight.

use std::sync::Arc;

use clerkd_db::{Database, Dialect, Fault, Kind, Value, quote};
use foldhash::HashMap;
use indexmap::IndexMap;
use sea_orm::{ConnectionTrait, DatabaseTransaction};
use serde::{Deserialize, Serialize};

use crate::storage::{ENTERED, VERSION, columns, sql_name};
use crate::{Catalog, Field, Result, Table, refuse};

const SHAPES: &str = "SELECT table_name, shape FROM book_shapes";

/// What the database holds of a table.
#[derive(Default, Serialize, Deserialize)]
struct Shape {
    key: Vec<String>,
    columns: IndexMap<String, Kind>,
    indexes: Vec<String>,
}

impl Shape {
    fn of(table: &Table) -> Self {
        Self {
            key: table.key_fields().map(|field| field.name.clone()).collect(),
            columns: table.stored().map(|(_, field)| (field.name.clone(), field.kind())).collect(),
            indexes: table
                .indexes
                .iter()
                .map(|index| columns(index.iter().map(|position| &table.fields[*position])))
                .collect(),
        }
    }

    fn serves(&self, wanted: &Self) -> bool {
        self.key == wanted.key
            && wanted.columns.iter().all(|(name, kind)| self.columns.get(name) == Some(kind))
            && wanted.indexes.iter().all(|index| self.indexes.contains(index))
    }
}

pub(crate) async fn reconcile(database: &Database, catalog: &Catalog) -> Result<()> {
    let rows = database.query(SHAPES, &[], &[Kind::Text, Kind::Text]).await?;
    if outdated(catalog, rows.iter().map(|row| (row[0].to_string(), row[1].to_string())))?.is_empty() {
        return Ok(());
    }
    let transaction = database.begin_schema_change().await?;
    let rows = transaction.query_all_raw(database.statement(SHAPES, &[])).await.map_err(Fault::from)?;
    let rows =
        rows.iter().map(|row| row.try_get_many_by_index()).collect::<Result<Vec<_>, _>>().map_err(Fault::from)?;
    for (table, stored) in outdated(catalog, rows.into_iter())? {
        let shape = reshape(database, &transaction, &table, stored).await?;
        let upsert =
            "INSERT INTO book_shapes VALUES ($1, $2) ON CONFLICT (table_name) DO UPDATE SET shape = excluded.shape";
        let row = [(&table.name).into(), serde_json::to_string(&shape).map_err(Fault::from)?.into()];
        transaction.execute_raw(database.statement(upsert, &row)).await.map_err(Fault::from)?;
    }
    Ok(transaction.commit().await.map_err(Fault::from)?)
}

type Outdated = Vec<(Arc<Table>, Option<Shape>)>;

fn outdated(catalog: &Catalog, rows: impl Iterator<Item = (String, String)>) -> Result<Outdated, Fault> {
    let shapes = rows.map(|(name, shape)| Ok((name, serde_json::from_str::<Shape>(&shape)?)));
    let mut shapes = shapes.collect::<Result<HashMap<_, _>, Fault>>()?;
    let tables = catalog.tables().iter().map(|table| (table.clone(), shapes.remove(&table.name)));
    Ok(tables
        .filter(|(table, stored)| !stored.as_ref().is_some_and(|stored| stored.serves(&Shape::of(table))))
        .collect())
}

async fn reshape(
    database: &Database,
    transaction: &DatabaseTransaction,
    table: &Table,
    stored: Option<Shape>,
) -> Result<Shape> {
    let (dialect, wanted) = (database.dialect(), Shape::of(table));
    let name = sql_name(dialect, table);
    let mut statements = Vec::new();
    let mut shape = match stored {
        None => {
            statements.push(create(dialect, table));
            Shape { indexes: Vec::new(), ..Shape::of(table) }
        }
        Some(stored) => stored,
    };
    if shape.key != wanted.key {
        refuse!("{} is stored with the key {}; declare that key, or another table", table.name, shape.key.join(", "));
    }
    for (_, field) in table.stored() {
        match shape.columns.insert(field.name.clone(), field.kind()) {
            None => statements.push(format!("ALTER TABLE {name} ADD COLUMN {}", column(dialect, field))),
            Some(kind) if kind == field.kind() => {}
            Some(kind) => {
                refuse!("{} stores \"{}\" as {kind:?}; declare that type, or another column", table.name, field.name)
            }
        }
    }
    for index in wanted.indexes {
        if !shape.indexes.contains(&index) {
            let index_name = quote(&format!("{} {}", table.name, shape.indexes.len() + 1));
            statements.push(format!("CREATE INDEX {index_name} ON {name} ({index})"));
            shape.indexes.push(index);
        }
    }
    transaction.execute_unprepared(&statements.join(";")).await.map_err(Fault::from)?;
    Ok(shape)
}

fn create(dialect: Dialect, table: &Table) -> String {
    let fields: Vec<_> = table.stored().map(|(_, field)| column(dialect, field)).collect();
    let (name, fields, key) = (sql_name(dialect, table), fields.join(", "), columns(table.key_fields()));
    let hidden = format!(
        "{VERSION} {} NOT NULL DEFAULT 1, {ENTERED} text NOT NULL DEFAULT ''",
        dialect.column_type(Kind::Integer)
    );
    format!("CREATE TABLE {name} ({fields}, {hidden}, PRIMARY KEY ({key}))")
}

/// Text sorts by code point on both databases, as it does in a draft.
fn column(dialect: Dialect, field: &Field) -> String {
    let collation = if (dialect, field.kind()) == (Dialect::Postgres, Kind::Text) { " COLLATE \"C\"" } else { "" };
    let default = match &field.default {
        Value::Null => String::new(),
        Value::Boolean(flag) => format!(" NOT NULL DEFAULT {flag}"),
        value => format!(" NOT NULL DEFAULT '{}'", value.to_string().replace('\'', "''")),
    };
    format!("{} {}{collation}{default}", quote(&field.name), dialect.column_type(field.kind()))
}
