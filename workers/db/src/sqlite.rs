//! A group of batches as one SQLite transaction, with one statement a step.

use serde::{Serialize, Serializer};
use sqlx::{AssertSqlSafe, SqlitePool};

use crate::batch::{Merged, Phase};
use crate::{Dialect, Fault, Kind, Step, Value, WriteError, quote};

pub(crate) async fn write(pool: &SqlitePool, steps: &[Merged<'_>]) -> Result<(), WriteError> {
    let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await.map_err(failure)?;
    for Merged { step, rows } in steps {
        // JSON cannot hold bytes, so a row that has some goes alone, with those beside it.
        let bytes_at = step.columns.iter().position(|(_, kind)| *kind == Kind::Bytes);
        let mut touched = 0;
        for rows in rows.chunks(if bytes_at.is_some() { 1 } else { usize::MAX }) {
            let json =
                serde_json::to_string(&rows.iter().map(|row| Stored(row)).collect::<Vec<_>>()).map_err(Fault::from)?;
            let mut query = sqlx::query(AssertSqlSafe(statement(step))).bind(json);
            if let Some(Value::Bytes(bytes)) = bytes_at.map(|at| &rows[0][at]) {
                query = query.bind(&bytes[..]);
            }
            touched += match step.phase {
                Phase::Check => query.fetch_all(&mut *transaction).await.map_err(failure)?.len() as u64,
                _ => query.execute(&mut *transaction).await.map_err(failure)?.rows_affected(),
            };
        }
        if let Some(guard) = step.guard
            && touched != rows.len() as u64
        {
            return Err(WriteError::Refused(guard.to_owned()));
        }
    }
    transaction.commit().await.map_err(failure)
}

fn failure(error: sqlx::Error) -> WriteError {
    match error.as_database_error() {
        Some(refusal) if refusal.is_unique_violation() => WriteError::Refused("key".into()),
        _ => Fault::from(error).into(),
    }
}

/// The rows travel as one JSON array, so the statement's text does not depend on their number.
fn statement(step: &Step) -> String {
    let column = |(index, (name, kind)): (usize, &(String, Kind))| match kind {
        Kind::Bytes => format!("$2 AS {}", quote(name)),
        _ => format!("value ->> {index} AS {}", quote(name)),
    };
    let columns: Vec<_> = step.columns.iter().enumerate().map(column).collect();
    let rows = format!("(SELECT {} FROM jsonb_each($1)) AS r", columns.join(", "));
    Dialect::Sqlite.expand(&step.sql).replace("{rows}", &rows)
}

/// A row with its decimals as text, and without its bytes.
struct Stored<'a>(&'a [Value]);

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0.iter().map(|value| match value {
            Value::Decimal(_) => value.to_string().into(),
            Value::Bytes(_) => Value::Null,
            _ => value.clone(),
        }))
    }
}
