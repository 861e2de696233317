//! The connection pools, and reading and writing through them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use clerkd_migrations::{Migrator, MigratorTrait};
use futures_util::stream::{BoxStream, StreamExt};
use sea_orm::{
    ConnectOptions, ConnectionTrait, DatabaseConnection, DatabaseTransaction, FromQueryResult, QueryResult,
    SqliteTransactionMode, Statement, TransactionOptions, TransactionTrait,
};
use sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions as _, Connection};

use crate::group_commit::GroupCommit;
use crate::{Batch, Dialect, Fault, Kind, Value, WriteError, postgres};

/// Group commit has one more.
const CONNECTIONS: u32 = 12;
/// How long a write waits for another process, such as an import, to let go of an SQLite file.
const SQLITE_PATIENCE: Duration = Duration::from_secs(3600);
const POSTGRES_PATIENCE: Duration = Duration::from_secs(10);

pub type Row = Vec<Value>;

#[derive(Clone)]
pub struct Database {
    reader: DatabaseConnection,
    /// On SQLite a single connection, and on PostgreSQL the same pool as `reader`.
    writer: DatabaseConnection,
    group: GroupCommit,
    file: Option<PathBuf>,
}

/// The driver's own pool, for what sea-orm does not offer.
#[derive(Clone, Copy)]
pub enum Pool<'a> {
    Sqlite(&'a sqlx::SqlitePool),
    Postgres(&'a sqlx::PgPool),
}

impl Database {
    /// Opens the file, and creates or migrates it.
    pub async fn sqlite(file: &Path) -> Result<Self, Fault> {
        let cannot = |cause: &dyn std::fmt::Display| Fault::passing(format!("cannot open {}: {cause}", file.display()));
        std::fs::create_dir_all(file.parent().unwrap_or(file)).map_err(|error| cannot(&error))?;
        let pool = async |connections: u32| {
            let file = file.to_owned();
            let mut options = pool_options("sqlite:clerkd", connections, SQLITE_PATIENCE);
            options.map_sqlx_sqlite_opts(move |sqlite| {
                let durable = sqlite.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
                durable.filename(&file).create_if_missing(true).busy_timeout(SQLITE_PATIENCE)
            });
            sea_orm::Database::connect(options).await.map_err(|error| cannot(&Fault::from(error)))
        };
        // SQLite does not wait when two processes turn a new file to WAL at the same moment.
        let turn = std::fs::File::create(file.with_extension("lock")).map_err(|error| cannot(&error))?;
        turn.lock().map_err(|error| cannot(&error))?;
        let writer = pool(1).await?;
        drop(turn);
        Self::migrated(pool(CONNECTIONS).await?, writer, Some(file.to_owned())).await
    }

    /// Connects, and creates or migrates clerkd's schemas.
    pub async fn postgres(url: &str) -> Result<Self, Fault> {
        let mut options = pool_options(url, CONNECTIONS, POSTGRES_PATIENCE);
        options.connect_lazy(true).set_application_name("clerkd").map_sqlx_postgres_opts(|postgres| {
            postgres.options([
                ("search_path", "clerkd"),
                ("idle_in_transaction_session_timeout", "60s"),
                ("client_min_messages", "warning"),
                ("jit", "off"),
                // A plan that was kept from when a table was small would go on reading all of it.
                ("plan_cache_mode", "force_custom_plan"),
            ])
        });
        let unreadable = |_| Fault::lasting("the database URL is not of the form postgres://user:password@host/name");
        let pool = sea_orm::Database::connect(options).await.map_err(unreadable)?;
        // A pool hides the cause of a refused connection behind a time-out.
        let target = pool.get_postgres_connection_pool().connect_options().as_ref().clone().disable_statement_logging();
        let unreachable = |cause: &dyn std::fmt::Display| {
            let place = format!("{}:{}", target.get_host(), target.get_port());
            Fault::passing(format!(
                "cannot connect to PostgreSQL at {place} ({cause}); check that it runs, and [database] url"
            ))
        };
        let first =
            tokio::time::timeout(POSTGRES_PATIENCE, target.connect()).await.map_err(|error| unreachable(&error))?;
        first.map_err(|error| unreachable(&error))?.close().await?;
        Self::migrated(pool.clone(), pool, None).await
    }

    async fn migrated(
        reader: DatabaseConnection,
        writer: DatabaseConnection,
        file: Option<PathBuf>,
    ) -> Result<Self, Fault> {
        let group = GroupCommit::start(pool_of(&writer));
        let database = Self { reader, writer, group, file };
        let applied = database.query("SELECT count(*) FROM seaql_migrations", &[], &[Kind::Integer]).await;
        if applied.is_ok_and(|rows| rows[0][0].as_integer() == Migrator::migrations().len() as i64) {
            return Ok(database);
        }
        let transaction = database.begin_schema_change().await?;
        if database.dialect() == Dialect::Postgres {
            transaction
                .execute_unprepared("CREATE SCHEMA IF NOT EXISTS clerkd; CREATE SCHEMA IF NOT EXISTS books")
                .await?;
        }
        Migrator::up(&transaction, None).await?;
        transaction.commit().await?;
        Ok(database)
    }

    /// A transaction that has waited for every other process that changes the schema.
    pub async fn begin_schema_change(&self) -> Result<DatabaseTransaction, Fault> {
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..Default::default()
        };
        let transaction = self.writer.begin_with_options(options).await?;
        if self.dialect() == Dialect::Postgres {
            transaction.execute_unprepared("SELECT pg_advisory_xact_lock(hashtext('clerkd schema'))").await?;
        }
        Ok(transaction)
    }

    pub fn dialect(&self) -> Dialect {
        if self.file.is_some() { Dialect::Sqlite } else { Dialect::Postgres }
    }

    pub fn sqlite_file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The pool that may write. On SQLite it has one connection, which group commit needs too.
    pub fn write_pool(&self) -> Pool<'_> {
        pool_of(&self.writer)
    }

    pub async fn ping(&self) -> Result<(), Fault> {
        Ok(self.reader.ping().await?)
    }

    /// Writes the batch, together with those of other callers, and returns once it is on disk.
    pub async fn write(&self, batch: Batch) -> Result<(), WriteError> {
        self.group.write(batch).await
    }

    /// Reads rows whose columns have these kinds. Parameters are `$1`, `$2` and so on; a null one counts as text.
    pub async fn query(&self, sql: &str, parameters: &[Value], kinds: &[Kind]) -> Result<Vec<Row>, Fault> {
        let rows = self.reader.query_all_raw(self.statement(sql, parameters)).await?;
        rows.iter().map(|row| self.decode(row, kinds)).collect()
    }

    /// As [`query`](Self::query), but holds one row at a time.
    pub fn stream<'a>(&'a self, sql: String, kinds: &'a [Kind]) -> BoxStream<'a, Result<Row, Fault>> {
        let sql = sqlx::AssertSqlSafe(sql);
        let rows: BoxStream<'a, sqlx::Result<QueryResult>> = match pool_of(&self.reader) {
            Pool::Sqlite(pool) => sqlx::query(sql).fetch(pool).map(|row| row.map(Into::into)).boxed(),
            Pool::Postgres(pool) => sqlx::query(sql).fetch(pool).map(|row| row.map(Into::into)).boxed(),
        };
        rows.map(move |row| self.decode(&row?, kinds)).boxed()
    }

    /// Reads rows into structs, by column name.
    pub async fn fetch<T: FromQueryResult>(&self, sql: &str, parameters: &[Value]) -> Result<Vec<T>, Fault> {
        Ok(T::find_by_statement(self.statement(sql, parameters)).all(&self.reader).await?)
    }

    /// Runs one writing statement on its own, for the rows of its `RETURNING` clause.
    pub async fn change<T: FromQueryResult>(&self, sql: &str, parameters: &[Value]) -> Result<Vec<T>, Fault> {
        Ok(T::find_by_statement(self.statement(sql, parameters)).all(&self.writer).await?)
    }

    /// Runs one writing statement on its own, and counts the rows that it touched.
    pub async fn execute(&self, sql: &str, parameters: &[Value]) -> Result<u64, Fault> {
        Ok(self.writer.execute_raw(self.statement(sql, parameters)).await?.rows_affected())
    }

    pub fn statement(&self, sql: &str, parameters: &[Value]) -> Statement {
        let dialect = self.dialect();
        let bound = parameters.iter().map(|value| match (value, dialect) {
            (Value::Null, _) => sea_orm::Value::String(None),
            (Value::Text(text), _) => postgres::storable(text).into_owned().into(),
            (Value::Integer(number), _) => (*number).into(),
            (Value::Boolean(flag), _) => (*flag).into(),
            (Value::Bytes(bytes), _) => bytes.to_vec().into(),
            (_, Dialect::Sqlite) => value.to_string().into(),
            (Value::Decimal(number), Dialect::Postgres) => (*number).into(),
            (Value::Date(date), Dialect::Postgres) => (*date).into(),
            (Value::DateTime(time), Dialect::Postgres) => (*time).into(),
        });
        Statement::from_sql_and_values(self.reader.get_database_backend(), dialect.expand(sql), bound)
    }

    fn decode(&self, row: &QueryResult, kinds: &[Kind]) -> Result<Row, Fault> {
        let cell = |(index, kind): (usize, &Kind)| {
            Ok(match (kind, self.dialect()) {
                (Kind::Integer, _) => row.try_get_by_index::<Option<i64>>(index)?.into(),
                (Kind::Boolean, _) => row.try_get_by_index::<Option<bool>>(index)?.into(),
                (Kind::Bytes, _) => row.try_get_by_index::<Option<Vec<u8>>>(index)?.map(Bytes::from).into(),
                (Kind::Decimal, Dialect::Postgres) => {
                    row.try_get_by_index::<Option<rust_decimal::Decimal>>(index)?.into()
                }
                (Kind::Date, Dialect::Postgres) => row.try_get_by_index::<Option<chrono::NaiveDate>>(index)?.into(),
                (Kind::DateTime, Dialect::Postgres) => {
                    row.try_get_by_index::<Option<chrono::DateTime<chrono::Utc>>>(index)?.into()
                }
                _ => match row.try_get_by_index::<Option<String>>(index)? {
                    Some(text) => {
                        kind.parse(&text).ok_or_else(|| Fault::lasting(format!("{text:?} is stored as {kind:?}")))?
                    }
                    None => Value::Null,
                },
            })
        };
        kinds.iter().enumerate().map(cell).collect()
    }
}

fn pool_options(url: &str, connections: u32, patience: Duration) -> ConnectOptions {
    let mut options = ConnectOptions::new(url);
    options.max_connections(connections).acquire_timeout(patience).sqlx_logging(false);
    options.test_before_acquire_if_idle_for(Duration::from_secs(1));
    options
}

fn pool_of(connection: &DatabaseConnection) -> Pool<'_> {
    match connection.get_database_backend() {
        sea_orm::DbBackend::Sqlite => Pool::Sqlite(connection.get_sqlite_connection_pool()),
        _ => Pool::Postgres(connection.get_postgres_connection_pool()),
    }
}
