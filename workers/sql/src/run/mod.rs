//! Runs compiled statements.
//!
//! Invariant: a statement runs read-only, and stops at its time limit or when its [`Running`] is dropped.

mod arithmetic;
mod functions;
mod postgres;
pub(crate) mod reading;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use clerkd_books::{Error, Fault, Kind, Value};
use clerkd_db::{Database, Pool, Row};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::compile::Program;
use crate::problems;

/// Rows and bytes after which a batch is handed over.
const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 64 * 1024;

pub(crate) enum Engine {
    Sqlite(Arc<sqlite::Connections>),
    Postgres(sqlx::PgPool),
}

/// Why a statement did not reach its end.
pub(crate) enum Stop {
    TimeLimit,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Stop {
    fn refused(why: impl Into<String>) -> Self {
        Self::Failed(Error::Refused(why.into()))
    }

    pub(crate) fn into_error(self, limit: Duration) -> Error {
        match self {
            Self::TimeLimit => problems::too_slow(limit),
            Self::Failed(error) => error,
        }
    }
}

#[derive(Default)]
struct Batch {
    rows: Vec<Row>,
    bytes: usize,
    is_last: bool,
}

impl Batch {
    /// Gives the batch away when it is full.
    fn add(&mut self, row: Row) -> Option<Self> {
        self.bytes += row.iter().map(|cell| cell.as_str().len()).sum::<usize>();
        self.rows.push(row);
        (self.rows.len() == BATCH_ROWS || self.bytes > BATCH_BYTES).then(|| std::mem::take(self))
    }

    fn last(self) -> Self {
        Self { is_last: true, ..self }
    }
}

struct Job {
    program: Arc<Program>,
    limit: Duration,
    batches: mpsc::Sender<Result<Batch, Stop>>,
    /// Held until the database has really stopped.
    _turn: OwnedSemaphorePermit,
}

pub(crate) struct Running {
    batches: mpsc::Receiver<Result<Batch, Stop>>,
    rows: std::vec::IntoIter<Row>,
    has_ended: bool,
}

impl Engine {
    pub(crate) fn new(database: &Database) -> Self {
        match database.write_pool() {
            Pool::Postgres(pool) => Self::Postgres(pool.clone()),
            Pool::Sqlite(pool) => Self::Sqlite(sqlite::Connections::to(pool.connect_options().get_filename()).into()),
        }
    }

    pub(crate) fn start(&self, program: Arc<Program>, limit: Duration, turn: OwnedSemaphorePermit) -> Running {
        let (sender, batches) = mpsc::channel(2);
        let limit = limit.clamp(Duration::from_millis(1), Duration::from_hours(24 * 7));
        let job = Job { program, limit, batches: sender, _turn: turn };
        match self {
            Self::Postgres(pool) => drop(tokio::spawn(postgres::run(pool.clone(), job))),
            Self::Sqlite(connections) => {
                let connections = connections.clone();
                drop(tokio::task::spawn_blocking(move || connections.run(&job)));
            }
        }
        Running { batches, rows: Vec::new().into_iter(), has_ended: false }
    }
}

impl Running {
    pub(crate) async fn next(&mut self) -> Result<Option<Row>, Stop> {
        while self.rows.len() == 0 && !self.has_ended {
            let batch =
                self.batches.recv().await.ok_or_else(|| Fault::passing("the query ended without an answer"))??;
            (self.rows, self.has_ended) = (batch.rows.into_iter(), batch.is_last);
        }
        Ok(self.rows.next())
    }
}

/// A result cell from its text. A decimal with more than 28 digits is rounded.
pub(crate) fn cell(kind: Kind, text: &str) -> Result<Value, Stop> {
    kind.parse(text).ok_or_else(|| Stop::refused(problems::OVERFLOW))
}

#[cfg(test)]
mod tests {
    use clerkd_db::{Dialect, Scratch};
    use tokio::sync::Semaphore;

    use super::*;
    use crate::{Shape, turn};

    #[tokio::test]
    async fn the_database_refuses_what_the_compiler_should_never_have_made() {
        let scratch = Scratch::new().await.unwrap();
        let database = scratch.open().await.unwrap();
        let (engine, turns) = (Engine::new(&database), Arc::new(Semaphore::new(1)));
        let is_refused = async |sql: &str| {
            let shape = Shape { columns: Vec::new(), tables: Vec::new() };
            let program = Program { sql: sql.to_owned(), values: Vec::new(), shape };
            let mut running = engine.start(program.into(), Duration::from_secs(60), turn(&turns).await.unwrap());
            matches!(running.next().await, Err(Stop::Failed(Error::Refused(_))))
        };
        assert!(!is_refused("SELECT 1").await);
        assert!(is_refused("DELETE FROM workloads").await);
        assert!(is_refused("CREATE TEMP TABLE copy (n integer)").await);
        assert!(database.dialect() == Dialect::Postgres || is_refused("SELECT count(*) FROM workloads").await);
    }
}
