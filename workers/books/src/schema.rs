//! Brings the database's business tables in line with their description.
//!
//! Invariant: no row or column is ever lost. A column that is no longer declared stays, out of sight, and a change
//! that some row would not survive is refused whole.

use std::sync::Arc;

use clerkd_db::{Database, Dialect, Fault, Kind, Value, quote};
use foldhash::HashMap;
use indexmap::IndexMap;
use sea_orm::{ConnectionTrait, DatabaseTransaction};
use serde::{Deserialize, Serialize};

use crate::conversion::Conversion;
use crate::storage::{ENTERED, VERSION, columns, sql_name};
use crate::{Catalog, Class, Field, Result, Table, changes, names};

const SHAPES: &str = "SELECT table_name, shape FROM book_shapes";
/// No declared name starts with an underscore.
const REBUILT: &str = "_rebuilt";

/// What the database holds of a table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shape {
    /// It is the key of the stored shape.
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) key: Vec<String>,
    pub(crate) columns: IndexMap<String, Kind>,
    /// For each column of a user's table, the type that its values are known to fit.
    #[serde(default)]
    types: IndexMap<String, String>,
    indexes: Vec<String>,
}

impl Shape {
    fn of(table: &Table) -> Self {
        let declared = table.fields.iter().filter(|_| table.class == Class::User);
        Self {
            name: table.name.clone(),
            key: table.key_fields().map(|field| field.name.clone()).collect(),
            columns: table.stored().map(|(_, field)| (field.name.clone(), field.kind())).collect(),
            types: declared.map(|field| (field.name.clone(), format!("{:?}", field.field_type))).collect(),
            indexes: table
                .indexes
                .iter()
                .map(|index| columns(index.iter().map(|position| &table.fields[*position])))
                .collect(),
        }
    }

    /// The stored column of a field. Names that differ only in case and punctuation are the same.
    pub(crate) fn column(&self, field: &str) -> Option<usize> {
        let alike = || self.columns.keys().position(|name| names::plain(name) == names::plain(field));
        self.columns.get_index_of(field).or_else(alike)
    }

    /// Whether adding columns and indexes is all that it takes to serve.
    fn can_grow_into(&self, wanted: &Self) -> bool {
        let same = |(name, kind): (&String, &Kind)| {
            self.column(name).is_none_or(|at| {
                self.columns.get_index(at) == Some((name, kind)) && self.types.get(name) == wanted.types.get(name)
            })
        };
        self.name == wanted.name && self.key == wanted.key && wanted.columns.iter().all(same)
    }

    fn serves(&self, wanted: &Self) -> bool {
        self.can_grow_into(wanted)
            && wanted.columns.keys().all(|name| self.columns.contains_key(name))
            && wanted.indexes.iter().all(|index| self.indexes.contains(index))
    }
}

pub(crate) async fn reconcile(database: &Database, catalog: &Catalog) -> Result<()> {
    let rows = database.query(SHAPES, &[], &[Kind::Text, Kind::Text]).await?;
    if outdated(catalog, rows.iter().map(|row| (row[0].to_string(), row[1].to_string())))?.is_empty() {
        return Ok(());
    }
    let change = Change { database, transaction: database.begin_schema_change().await? };
    let rows = change.transaction.query_all_raw(database.statement(SHAPES, &[])).await.map_err(Fault::from)?;
    let rows = rows.iter().map(|row| row.try_get_many_by_index()).collect::<Result<Vec<_>, _>>();
    for (table, stored) in outdated(catalog, rows.map_err(Fault::from)?.into_iter())? {
        let refusal = format!("[tables.\"{}\"] does not fit the stored rows, so nothing was changed", table.name);
        change.reshape(&table, stored).await.map_err(|error| error.within(refusal))?;
    }
    Ok(change.transaction.commit().await.map_err(Fault::from)?)
}

type Outdated = Vec<(Arc<Table>, Option<Shape>)>;

fn outdated(catalog: &Catalog, rows: impl Iterator<Item = (String, String)>) -> Result<Outdated, Fault> {
    let shapes = rows.map(|(name, shape)| Ok((names::plain(&name), Shape { name, ..serde_json::from_str(&shape)? })));
    let mut shapes = shapes.collect::<Result<HashMap<_, _>, Fault>>()?;
    let tables = catalog.tables().iter().map(|table| (table.clone(), shapes.remove(&names::plain(&table.name))));
    Ok(tables
        .filter(|(table, stored)| !stored.as_ref().is_some_and(|stored| stored.serves(&Shape::of(table))))
        .collect())
}

struct Change<'a> {
    database: &'a Database,
    transaction: DatabaseTransaction,
}

impl Change<'_> {
    async fn reshape(&self, table: &Table, stored: Option<Shape>) -> Result<()> {
        let (dialect, wanted) = (self.database.dialect(), Shape::of(table));
        let name = sql_name(dialect, &table.name);
        let mut statements = Vec::new();
        let mut shape = match stored {
            None => {
                statements.push(create(dialect, &table.name, table, table.stored().map(|(_, field)| field)));
                Shape { indexes: Vec::new(), ..Shape::of(table) }
            }
            Some(stored) => {
                self.execute("DELETE FROM book_shapes WHERE table_name = $1", &[(&stored.name).into()]).await?;
                if stored.can_grow_into(&wanted) { stored } else { self.convert(table, stored).await? }
            }
        };
        for (_, field) in table.stored() {
            if shape.columns.insert(field.name.clone(), field.kind()).is_none() {
                statements.push(format!("ALTER TABLE {name} ADD COLUMN {}", column(dialect, field)));
            }
        }
        for index in wanted.indexes {
            if !shape.indexes.contains(&index) {
                let index_name = quote(&format!("{} {}", table.name, shape.indexes.len() + 1));
                statements.push(format!("CREATE INDEX {index_name} ON {name} ({index})"));
                shape.indexes.push(index);
            }
        }
        shape.types.extend(wanted.types);
        self.script(&statements.join(";")).await?;
        let row = [(&table.name).into(), serde_json::to_string(&shape).map_err(Fault::from)?.into()];
        Ok(self.execute("INSERT INTO book_shapes VALUES ($1, $2)", &row).await?)
    }

    /// Checks every row, and if anything has to change copies them all to a table that takes the old one's place.
    async fn convert(&self, table: &Table, stored: Shape) -> Result<Shape> {
        let dialect = self.database.dialect();
        let (old, new) = (sql_name(dialect, &stored.name), sql_name(dialect, REBUILT));
        if dialect == Dialect::Postgres {
            // Rows are read through another connection, which this lock lets in, while this one waits.
            let patience = "SET LOCAL idle_in_transaction_session_timeout = '1h'";
            self.script(&format!("{patience}; LOCK TABLE {old} IN EXCLUSIVE MODE")).await?;
        }
        let conversion = Conversion::new(table, &stored);
        if !conversion.changes_anything(self.database).await? {
            return Ok(stored);
        }
        self.script(&create(dialect, REBUILT, table, conversion.fields())).await?;
        conversion.copy(self.database, &self.transaction, &new).await?;
        let name = if dialect == Dialect::Postgres { quote(&table.name) } else { sql_name(dialect, &table.name) };
        self.script(&format!("DROP TABLE {old}; ALTER TABLE {new} RENAME TO {name}")).await?;
        self.transaction.execute_raw(changes::announce_all(self.database, table)).await.map_err(Fault::from)?;
        let columns = conversion.fields().map(|field| (field.name.clone(), field.kind())).collect();
        Ok(Shape { columns, types: stored.types, indexes: Vec::new(), ..Shape::of(table) })
    }

    async fn script(&self, sql: &str) -> Result<(), Fault> {
        if !sql.is_empty() {
            self.transaction.execute_unprepared(sql).await?;
        }
        Ok(())
    }

    async fn execute(&self, sql: &str, parameters: &[Value]) -> Result<(), Fault> {
        self.transaction.execute_raw(self.database.statement(sql, parameters)).await?;
        Ok(())
    }
}

fn create<'a>(dialect: Dialect, name: &str, table: &Table, fields: impl Iterator<Item = &'a Field>) -> String {
    let fields: Vec<_> = fields.map(|field| column(dialect, field)).collect();
    let (name, fields, key) = (sql_name(dialect, name), fields.join(", "), columns(table.key_fields()));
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
