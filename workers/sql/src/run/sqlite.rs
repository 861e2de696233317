//! One statement on SQLite, on a read-only connection whose authorizer allows only the statement's own tables.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clerkd_books::{Fault, Kind, Value};
use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{Batch, Job, Stop, cell, functions};
use crate::problems;

/// Of any one value; the rows of a draft travel as one.
const MOST_BYTES: i32 = 256 << 20;
const STEPS_BETWEEN_CHECKS: i32 = 1000;

/// There are never more than the statements that may run at once.
pub(crate) struct Connections {
    file: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Connections {
    pub(super) fn to(file: &Path) -> Self {
        Self { file: file.to_owned(), idle: Mutex::default() }
    }

    pub(super) fn run(&self, job: &Job) {
        let idle = self.idle.lock().pop();
        let outcome = idle.map_or_else(|| self.open(), Ok).map_err(stop).and_then(|mut connection| {
            let outcome = guard(&mut connection, job).map_err(stop).and_then(|()| fetch(&connection, job));
            self.idle.lock().push(connection);
            outcome
        });
        drop(job.batches.blocking_send(outcome));
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.file, flags)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MOST_BYTES)?;
        functions::register(&connection)?;
        // The first use of json_each declares a table, which the authorizer would deny.
        connection.query_row("SELECT count(*) FROM json_each('[]')", [], |_| Ok(()))?;
        Ok(connection)
    }
}

fn guard(connection: &mut Connection, job: &Job) -> rusqlite::Result<()> {
    let (deadline, batches) = (Instant::now() + job.limit, job.batches.downgrade());
    let must_stop = move || Instant::now() > deadline || batches.upgrade().is_none_or(|batches| batches.is_closed());
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(must_stop))?;

    let tables = job.program.shape.tables.clone();
    let may_read = move |name: &str| match name.strip_prefix("books.") {
        Some(name) => tables.iter().any(|table| table.name == name),
        None => name == "json_each" || name.starts_with('#'),
    };
    connection.authorizer(Some(move |context: AuthContext<'_>| match context.action {
        AuthAction::Select | AuthAction::Recursive => Authorization::Allow,
        AuthAction::Function { function_name } if function_name != "load_extension" => Authorization::Allow,
        AuthAction::Read { table_name, .. } if may_read(table_name) => Authorization::Allow,
        _ => Authorization::Deny,
    }))
}

/// Sends every batch but the last.
fn fetch(connection: &Connection, job: &Job) -> Result<Batch, Stop> {
    let mut statement = connection.prepare(&job.program.sql).map_err(stop)?;
    let values = job.program.values.iter().take(statement.parameter_count());
    let values = rusqlite::params_from_iter(values.map(|value| Stored::Text(value.to_string())));
    let (mut rows, mut batch) = (statement.query(values).map_err(stop)?, Batch::default());
    while let Some(row) = rows.next().map_err(stop)? {
        let read = |(index, column): (usize, &crate::Column)| match (row.get_ref(index).map_err(stop)?, column.kind) {
            (ValueRef::Null, _) => Ok(Value::Null),
            (ValueRef::Integer(flag), Kind::Boolean) => Ok((flag != 0).into()),
            (ValueRef::Integer(number), Kind::Integer) => Ok(number.into()),
            (value, kind) => cell(kind, value.as_str().map_err(|error| stop(error.into()))?),
        };
        if let Some(full) = batch.add(job.program.shape.columns.iter().enumerate().map(read).collect::<Result<_, _>>()?)
        {
            drop(job.batches.blocking_send(Ok(full)));
        }
    }
    Ok(batch.last())
}

fn stop(error: rusqlite::Error) -> Stop {
    let message = match &error {
        rusqlite::Error::SqlInputError { msg, .. } => return problems::unforeseen(msg).into(),
        other => other.to_string(),
    };
    match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => Stop::TimeLimit,
        Some(ErrorCode::TooBig) => Stop::refused(problems::TOO_LONG),
        _ if message == "integer overflow" => Stop::refused(problems::OVERFLOW),
        _ if message.starts_with(functions::OWN) => Stop::refused(&message[functions::OWN.len()..]),
        None | Some(ErrorCode::Unknown | ErrorCode::AuthorizationForStatementDenied) => {
            problems::unforeseen(&message).into()
        }
        Some(_) => Fault::passing(format!("database: {message}")).into(),
    }
}
