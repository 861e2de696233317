//! Read-only SQL over the books and a draft, with the same answers on SQLite and PostgreSQL.
//!
//! A query is compiled to the database's own SQL, which the database runs. `docs/sql.md` has the rules.

mod calculate;
mod compile;
mod problems;
mod request;
mod run;

use std::sync::Arc;
use std::time::Duration;

use clerkd_books::{Books, Draft, Fault, Field, Grants, Result, Value};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::compile::Program;
pub use crate::request::{Column, Parameter, Query, Rows, Shape};
use crate::run::{Engine, Running, Stop};

/// A quotient is rounded to this many decimal places.
const QUOTIENT_PLACES: i64 = 16;
/// Bytes of a text that a query builds.
const LONGEST_TEXT: usize = 100_000;
/// How many queries may run for as long as their limits allow.
const LONG_TURNS: usize = 3;
/// While those turns are taken, so many other queries get a brief try, so that light ones do not wait for heavy ones.
const BRIEF_TURNS: usize = 2;
const BRIEF: Duration = Duration::from_millis(500);

/// One serves a whole process: it holds the connections, and the bound on queries that run at once.
pub struct Sql {
    books: Arc<Books>,
    engine: Engine,
    long_turns: Arc<Semaphore>,
    brief_turns: Arc<Semaphore>,
    calculation_turns: Arc<Semaphore>,
}

/// Rows as the database gives them. Dropping it stops the query.
pub struct RowStream {
    pub columns: Vec<Column>,
    running: Running,
    time_limit: Duration,
}

impl RowStream {
    pub async fn next(&mut self) -> Result<Option<Vec<Value>>> {
        self.running.next().await.map_err(|stop| stop.into_error(self.time_limit))
    }
}

impl Sql {
    pub fn new(books: Arc<Books>) -> Self {
        Self {
            engine: Engine::new(&books.database),
            long_turns: Semaphore::new(LONG_TURNS).into(),
            brief_turns: Semaphore::new(BRIEF_TURNS).into(),
            calculation_turns: Semaphore::new(calculate::TURNS).into(),
            books,
        }
    }

    /// With the limits of an agent's query.
    pub async fn query(&self, draft: &Draft, text: &str) -> Result<Rows> {
        self.run(draft, &Query::new(text)).await
    }

    pub async fn run(&self, draft: &Draft, query: &Query<'_>) -> Result<Rows> {
        let one_too_many = i64::try_from(query.most_rows).ok().and_then(|most| most.checked_add(1));
        let program = Arc::new(compile::program(draft, query, one_too_many).await?);
        let attempt = |limit, turn| collect(&program, self.engine.start(program.clone(), limit, turn), query);
        let (limit, first_turn) = tokio::select! {
            biased;
            turn = turn(&self.long_turns) => (query.time_limit, turn?),
            turn = turn(&self.brief_turns) => (query.time_limit.min(BRIEF), turn?),
        };
        let mut outcome = attempt(limit, first_turn).await;
        if matches!(outcome, Err(Stop::TimeLimit)) && limit < query.time_limit {
            outcome = attempt(query.time_limit, turn(&self.long_turns).await?).await;
        }
        outcome.map_err(|stop| stop.into_error(query.time_limit))
    }

    /// Every row, in bounded memory. The time that the caller takes over them counts towards the time limit.
    pub async fn stream(&self, draft: &Draft, query: &Query<'_>) -> Result<RowStream> {
        let program = compile::program(draft, query, None).await?;
        let columns = program.shape.columns.clone();
        let running = self.engine.start(program.into(), query.time_limit, turn(&self.long_turns).await?);
        Ok(RowStream { columns, running, time_limit: query.time_limit })
    }

    /// Compiles the query without running it. Its parameters may be null.
    pub fn check(&self, grants: &Grants, query: &Query<'_>) -> Result<Shape> {
        compile::shape(&Draft::new(self.books.clone(), Arc::new(grants.clone())), query)
    }
}

async fn turn(turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Fault> {
    turns.clone().acquire_owned().await.map_err(|closed| Fault::passing(closed.to_string()))
}

async fn collect(program: &Program, mut running: Running, query: &Query<'_>) -> Result<Rows, Stop> {
    let (mut rows, mut bytes, mut cap) = (Vec::new(), 0, None);
    while let Some(row) = running.next().await? {
        bytes += serde_json::to_vec(&row).map_err(Fault::from)?.len() + 1;
        if rows.len() == query.most_rows {
            cap = Some(format!("{} rows", query.most_rows));
        } else if bytes > query.most_bytes {
            cap = Some(format!("{} bytes", query.most_bytes));
            break;
        } else {
            rows.push(row);
        }
    }
    let advice = "Filter, aggregate, select fewer columns, or page with ORDER BY and OFFSET.";
    Ok(Rows {
        columns: program.shape.columns.iter().map(|column| column.name.clone()).collect(),
        truncated: cap.is_some(),
        note: cap
            .map(|cap| format!("Only the first {} rows are here: a result holds {cap} at most. {advice}", rows.len())),
        rows,
    })
}

/// A calculated field is hidden from an agent that may not read its source.
fn is_visible(draft: &Draft, field: &Field) -> bool {
    field.calculated.as_ref().is_none_or(|sum| draft.grants.reads(&draft.books.catalog[sum.table]))
}
