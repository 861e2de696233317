//! A group of batches as one PostgreSQL statement: one round trip, and no lock that a frozen node could keep.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArguments, PgConnectOptions};
use sqlx::{Arguments, AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool};

use crate::batch::{Merged, Phase};
use crate::{Dialect, Fault, Kind, Value, WriteError, quote};

/// Every statement here reaches a few rows by key. Planning it once, as index probes, costs least.
const SETTINGS: [(&str, &str); 7] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_material", "off"),
    ("statement_timeout", "55s"),
];
/// Longer than `statement_timeout`: only a server that has gone silent takes this long.
const SILENCE: Duration = Duration::from_secs(60);
/// A plan made for an empty table must not outlive the table's growth.
const PLAN_LIFE: Duration = Duration::from_secs(5);
const CACHED_STATEMENTS: usize = 256;

pub(crate) struct Writer {
    options: PgConnectOptions,
    connection: Option<PgConnection>,
    planned: Instant,
    statements: HashMap<Vec<u32>, Arc<str>>,
}

impl Writer {
    pub(crate) fn new(pool: &PgPool) -> Self {
        let options = (*pool.connect_options()).clone().options(SETTINGS).statement_cache_capacity(CACHED_STATEMENTS);
        Self { options, connection: None, planned: Instant::now(), statements: HashMap::new() }
    }

    pub(crate) async fn write(&mut self, steps: &[Merged<'_>]) -> Result<(), WriteError> {
        let silent = || Fault::passing("the database has not answered for a minute");
        let Err(error) = tokio::time::timeout(SILENCE, self.execute(steps)).await.map_err(|_| silent())? else {
            return Ok(());
        };
        match error.as_database_error().map(|refusal| (refusal.code().unwrap_or_default(), refusal.message())) {
            Some((code, guard)) if code == "CL001" => Err(WriteError::Refused(guard.to_owned())),
            // A taken key, one row written twice, or a deadlock with another node.
            Some((code, _)) if matches!(&*code, "23505" | "21000" | "40P01") => Err(WriteError::Refused("key".into())),
            _ => Err(Fault::from(error).into()),
        }
    }

    /// The connection is put back only when it is known to be sound.
    async fn execute(&mut self, steps: &[Merged<'_>]) -> sqlx::Result<()> {
        let mut connection = self.sound_connection().await?;
        let mut arguments = PgArguments::default();
        for part in steps {
            for (index, (_, kind)) in part.step.columns.iter().enumerate() {
                bind_column(&mut arguments, *kind, part.rows.iter().map(|row| &row[index]))
                    .map_err(sqlx::Error::Encode)?;
            }
        }
        if self.statements.len() > CACHED_STATEMENTS {
            self.statements.clear();
        }
        let ids = steps.iter().map(|part| part.step.id).collect();
        let sql = self.statements.entry(ids).or_insert_with(|| statement(steps).into()).clone();
        let outcome = sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut connection).await;
        let code = outcome.as_ref().err().map(|error| error.as_database_error().and_then(|refusal| refusal.code()));
        if code.is_none_or(|code| code.is_some_and(|code| code == "CL001" || code.starts_with('2'))) {
            self.connection = Some(connection);
        }
        outcome.map(drop)
    }

    /// Discarding the plans also finds a connection that broke while it was idle.
    async fn sound_connection(&mut self) -> sqlx::Result<PgConnection> {
        if let Some(mut connection) = self.connection.take() {
            if self.planned.elapsed() < PLAN_LIFE {
                return Ok(connection);
            }
            self.planned = Instant::now();
            connection.shrink_buffers();
            if sqlx::raw_sql("DISCARD PLANS").execute(&mut connection).await.is_ok() {
                return Ok(connection);
            }
        }
        self.options.connect().await
    }
}

/// Each step is a CTE over arrays. The final `SELECT` runs them in order, and raises an error if a guard fails.
fn statement(steps: &[Merged<'_>]) -> String {
    let (mut ctes, mut counts) = (Vec::new(), Vec::new());
    let mut first = 1;
    for (n, Merged { step, .. }) in steps.iter().enumerate() {
        let array = |(index, (_, kind)): (usize, &(String, Kind))| {
            format!("${}::{}[]", first + index, Dialect::Postgres.column_type(*kind))
        };
        let arrays: Vec<_> = step.columns.iter().enumerate().map(array).collect();
        let names: Vec<_> = step.columns.iter().map(|(name, _)| quote(name)).collect();
        let rows = format!("unnest({}) AS r({})", arrays.join(", "), names.join(", "));
        let returning = if step.phase == Phase::Check { "" } else { " RETURNING 1" };
        ctes.push(format!("s{n} AS ({}{returning})", Dialect::Postgres.expand(&step.sql).replace("{rows}", &rows)));
        let count = format!("(SELECT count(*) FROM s{n})");
        counts.push(match step.guard {
            Some(guard) => format!("CASE WHEN {count} <> cardinality({}) THEN refuse('{guard}') END", arrays[0]),
            None => count,
        });
        first += arrays.len();
    }
    format!("WITH {} SELECT {}", ctes.join(", "), counts.join(", "))
}

/// PostgreSQL's text cannot hold a NUL.
pub(crate) fn storable(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

fn bind_column<'a>(
    to: &mut PgArguments,
    kind: Kind,
    values: impl Iterator<Item = &'a Value>,
) -> Result<(), BoxDynError> {
    macro_rules! array {
        ($variant:ident, $convert:expr) => {
            to.add(
                values.map(|v| if let Value::$variant(v) = v { Some($convert(v)) } else { None }).collect::<Vec<_>>(),
            )
        };
    }
    match kind {
        Kind::Text => array!(Text, storable),
        Kind::Integer => array!(Integer, Clone::clone),
        Kind::Decimal => array!(Decimal, rust_decimal::Decimal::normalize),
        Kind::Boolean => array!(Boolean, Clone::clone),
        Kind::Date => array!(Date, Clone::clone),
        Kind::DateTime => array!(DateTime, Clone::clone),
        Kind::Bytes => array!(Bytes, |bytes: &'a bytes::Bytes| &bytes[..]),
    }
}
