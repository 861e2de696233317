//! The temporary table that holds checked rows. It has a connection of its own, and vanishes with it.

use std::fmt::Write;
use std::sync::Arc;

use clerkd_books::{Books, Kind, Value};
use clerkd_db::{Database, Dialect, Pool, quote};
use sqlx::{AssertSqlSafe, Connection as _, PgConnection, SqliteConnection};

use super::columns::Columns;
use super::{MOST_PROBLEMS, upsert};
use crate::error::{Result, quoted, refuse};

pub(super) const STAGED: &str = "staged";
const CHUNK_BYTES: usize = 1 << 20;

/// Rows in the form that a database loads fastest: COPY's text for PostgreSQL, and a JSON array for SQLite.
pub(super) struct Chunk {
    dialect: Dialect,
    text: String,
}

impl Chunk {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, text: String::new() }
    }

    /// Says whether the chunk is full.
    pub(super) fn push(&mut self, row: u64, values: &[Value]) -> bool {
        let (start, between, null, mark, end) = match self.dialect {
            Dialect::Postgres => ("", "\t", "\\N", "", "\n"),
            Dialect::Sqlite => (if self.text.is_empty() { "[" } else { ",[" }, ",", "null", "\"", "]"),
        };
        let _ = write!(self.text, "{start}{row}");
        for value in values {
            let _ = match value {
                Value::Null => write!(self.text, "{between}{null}"),
                Value::Integer(_) | Value::Boolean(_) => write!(self.text, "{between}{value}"),
                Value::Text(text) if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) => {
                    write!(self.text, "{between}{}", escaped(self.dialect, text))
                }
                _ => write!(self.text, "{between}{mark}{value}{mark}"),
            };
        }
        self.text.push_str(end);
        self.text.len() >= CHUNK_BYTES
    }

    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }
}

fn escaped(dialect: Dialect, text: &str) -> String {
    match dialect {
        Dialect::Postgres => text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r"),
        Dialect::Sqlite => serde_json::Value::from(text).to_string(),
    }
}

pub(super) struct Staging {
    connection: Connection,
    columns: Arc<Columns>,
}

enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Runs the same code on either kind of connection.
macro_rules! on_either {
    ($staging:expr, $connection:ident => $code:expr) => {
        match &mut $staging.connection {
            Connection::Sqlite($connection) => $code,
            Connection::Postgres($connection) => $code,
        }
    };
}

impl Staging {
    pub(super) async fn create(database: &Database, columns: Arc<Columns>) -> Result<Self> {
        let dialect = database.dialect();
        let (connection, settings, collation) = match database.write_pool() {
            Pool::Sqlite(pool) => {
                (Connection::Sqlite(pool.acquire().await?.detach()), "PRAGMA cache_size = -32768", "")
            }
            Pool::Postgres(pool) => (
                Connection::Postgres(pool.acquire().await?.detach()),
                // A nested loop would scan a table that was empty when planned, once for each row that it gains.
                "SET work_mem = '64MB'; SET statement_timeout = 0; SET enable_nestloop = off; SET jit = off",
                " COLLATE \"C\"",
            ),
        };
        let declared = columns.staged().map(|field| {
            let collation = if field.kind() == Kind::Text { collation } else { "" };
            format!(", {} {}{collation}", quote(&field.name), dialect.column_type(field.kind()))
        });
        let sql = format!("{settings}; CREATE TEMPORARY TABLE {STAGED} (_row bigint{})", declared.collect::<String>());
        let mut staging = Self { connection, columns };
        on_either!(staging, connection => sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await.map(drop))?;
        Ok(staging)
    }

    /// Takes the text of a [`Chunk`].
    pub(super) async fn add(&mut self, rows: String) -> Result<()> {
        match &mut self.connection {
            Connection::Postgres(connection) => {
                let mut copy = connection.copy_in_raw(&format!("COPY {STAGED} FROM STDIN")).await?;
                copy.send(rows.into_bytes()).await?;
                copy.finish().await?;
            }
            Connection::Sqlite(connection) => {
                let cells: Vec<_> = (0..=self.columns.staged().count()).map(|at| format!("value ->> {at}")).collect();
                let sql = format!("INSERT INTO {STAGED} SELECT {} FROM jsonb_each($1)", cells.join(", "));
                sqlx::query(AssertSqlSafe(sql)).bind(format!("[{rows}]")).execute(connection).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn refuse_repeated_keys(&mut self) -> Result<()> {
        let table = &self.columns.table;
        let key: Vec<_> =
            table.key_fields().filter(|field| self.columns.has(&field.name)).map(|field| quote(&field.name)).collect();
        let shown: Vec<_> = key.iter().map(|column| format!("CAST({column} AS text)")).collect();
        let sql = AssertSqlSafe(format!(
            "SELECT min(_row), max(_row), {} FROM {STAGED} GROUP BY {} HAVING count(*) > 1 ORDER BY 1 LIMIT {MOST_PROBLEMS}",
            shown.join(" || ', ' || "),
            key.join(", ")
        ));
        let names = table.key_names();
        let repeats: Vec<(i64, i64, String)> =
            on_either!(self, connection => sqlx::query_as(sql).fetch_all(connection).await?);
        if !repeats.is_empty() {
            let problem = |(first, last, key): &(_, _, String)| {
                format!("rows {first} and {last} have the same {names}, {}; keep one", quoted(key))
            };
            refuse!("{}", repeats.iter().map(problem).collect::<Vec<_>>().join("\n"));
        }
        Ok(())
    }

    /// Returns a note on what the rows still lack.
    pub(super) async fn commit(mut self, books: &Books) -> Result<Option<String>> {
        let (table, upsert) = (self.columns.table.clone(), upsert::statement(books, &self.columns));
        let begin = if books.database.dialect() == Dialect::Sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" };
        on_either!(self, connection => {
            let mut transaction = connection.begin_with(begin).await?;
            let written = sqlx::query(AssertSqlSafe(upsert)).execute(&mut *transaction).await?.rows_affected();
            if written > 0 && table.class.is_followed() {
                sqlx::query(AssertSqlSafe(books.announce_all(&table))).bind(&table.name).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
        });
        upsert::unconverted(books, &self.columns).await
    }
}
