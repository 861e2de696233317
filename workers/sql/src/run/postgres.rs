//! One statement on PostgreSQL, in a read-only transaction. Its functions are made by a migration.

use std::time::Duration;

use clerkd_books::{Fault, Kind, Value};
use futures_util::TryStreamExt;
use sqlx::postgres::{PgDatabaseError, PgRow};
use sqlx::{AssertSqlSafe, Connection, PgPool, PgTransaction, Row};

use super::{Batch, Job, Stop, cell};
use crate::{Column, problems};

/// How long after the time limit a server that says nothing is given up on.
const SILENCE: Duration = Duration::from_secs(10);
const CANCEL: &str = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = $1";

pub(super) async fn run(pool: PgPool, job: Job) {
    let mut connection = match pool.acquire().await {
        Ok(connection) => connection,
        Err(error) => return drop(job.batches.send(Err(Fault::from(error).into())).await),
    };
    let label = format!("clerkd query {:016x}", fastrand::u64(..));
    let begin = format!(
        "BEGIN READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL application_name = '{label}'",
        job.limit.as_millis()
    );
    let attempt = async { fetch(connection.begin_with(AssertSqlSafe(begin)).await.map_err(stop)?, &job).await };
    let outcome = tokio::select! {
        outcome = tokio::time::timeout(job.limit + SILENCE, attempt) => outcome.ok(),
        () = job.batches.closed() => None,
    };
    if outcome.is_none() {
        // The connection is never used again, so a late cancellation cannot hit someone else's statement.
        drop(connection.detach());
        drop(tokio::time::timeout(SILENCE, sqlx::query(CANCEL).bind(&label).execute(&pool)).await);
    }
    drop(job.batches.send(outcome.unwrap_or(Err(Stop::TimeLimit))).await);
}

/// Sends every batch but the last. Dropping the transaction rolls it back.
async fn fetch(mut transaction: PgTransaction<'_>, job: &Job) -> Result<Batch, Stop> {
    let mut query = sqlx::query(AssertSqlSafe(&*job.program.sql)).persistent(false);
    for value in &job.program.values {
        query = match value {
            Value::Decimal(number) => query.bind(number),
            Value::Date(date) => query.bind(date),
            Value::DateTime(time) => query.bind(time),
            _ => query.bind(value.as_str()),
        };
    }
    let (mut rows, mut batch) = (query.fetch(&mut *transaction), Batch::default());
    while let Some(row) = rows.try_next().await.map_err(stop)? {
        let columns = job.program.shape.columns.iter().enumerate();
        if let Some(full) =
            batch.add(columns.map(|(index, column)| read(&row, index, column)).collect::<Result<_, _>>()?)
        {
            drop(job.batches.send(Ok(full)).await);
        }
    }
    Ok(batch.last())
}

fn read(row: &PgRow, index: usize, column: &Column) -> Result<Value, Stop> {
    match column.kind {
        Kind::Integer => Ok(row.try_get::<Option<i64>, _>(index).map_err(stop)?.into()),
        Kind::Boolean => Ok(row.try_get::<Option<bool>, _>(index).map_err(stop)?.into()),
        kind => row.try_get::<Option<&str>, _>(index).map_err(stop)?.map_or(Ok(Value::Null), |text| cell(kind, text)),
    }
}

fn stop(error: sqlx::Error) -> Stop {
    let Some(refusal) = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>()) else {
        return Fault::from(error).into();
    };
    match refusal.code() {
        "57014" => Stop::TimeLimit,
        "22012" => Stop::refused(problems::DIVISION_BY_ZERO),
        "22003" | "22008" | "2201F" => Stop::refused(problems::OVERFLOW),
        "21000" => Stop::refused(problems::SEVERAL_ROWS),
        "22001" => Stop::refused(problems::TOO_LONG),
        "CL002" => Stop::refused(problems::unconvertible(refusal.detail().unwrap_or_default(), refusal.message())),
        // The classes for a server that is unreachable, going down, or out of connections.
        code if ["08", "28", "3D", "40", "53300", "57", "58"].iter().any(|class| code.starts_with(class)) => {
            Fault::from(error).into()
        }
        _ => problems::unforeseen(refusal.message()).into(),
    }
}
