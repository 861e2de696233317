//! Upserts the rows of a file into a table.
//!
//! Invariant: the books change in one transaction, after every row has been checked and staged in a temporary
//! table. So a refused or killed import leaves nothing, and other writers wait only for that last step.

mod amounts;
mod columns;
mod staging;
mod upsert;

use std::path::Path;
use std::sync::Arc;

use clerkd_books::{Books, Table};
use clerkd_db::Dialect;
use serde::Serialize;
use tokio::sync::mpsc;

use self::columns::Columns;
use self::staging::{Chunk, Staging};
use crate::error::{Error, Result, refuse};
use crate::{ReadOptions, Reader, Source};

/// Reading stops at this many bad cells.
const MOST_PROBLEMS: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub read: ReadOptions,
    /// Headers of columns to pass over.
    pub ignore: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// `share` is roughly how much of the file has been read, from 0 to 1.
    Reading {
        rows: u64,
        share: f64,
    },
    Saving {
        rows: u64,
    },
}

#[derive(Debug, Serialize)]
pub struct Imported {
    pub table: String,
    pub rows: u64,
    /// What was passed over or assumed.
    pub notes: Vec<String>,
}

/// What the reading thread hands to the database.
enum Piece {
    Columns(Arc<Columns>),
    Rows(String, Progress),
}

pub async fn import(
    books: &Books,
    table: &Arc<Table>,
    path: &Path,
    options: &ImportOptions,
    progress: impl Fn(Progress),
) -> Result<Imported> {
    let (sender, mut pieces) = mpsc::channel(4);
    let job = Job {
        table: table.clone(),
        options: options.clone(),
        local_currency: books.settings.local_currency.clone(),
        dialect: books.database.dialect(),
        sender,
    };
    let path = path.to_owned();
    let reading = tokio::task::spawn_blocking(move || job.read(&path));
    let mut staging = None;
    while let Some(piece) = pieces.recv().await {
        match (piece, &mut staging) {
            (Piece::Columns(columns), _) => staging = Some(Staging::create(&books.database, columns).await?),
            (Piece::Rows(rows, reached), Some(staging)) => staging.add(rows).await.map(|()| progress(reached))?,
            (Piece::Rows(..), None) => unreachable!("the columns come first"),
        }
    }
    let mut imported = reading.await.map_err(std::io::Error::from)??;
    if let Some(mut staging) = staging.filter(|_| imported.rows > 0) {
        progress(Progress::Saving { rows: imported.rows });
        staging.refuse_repeated_keys().await?;
        imported.notes.extend(staging.commit(books).await?);
    }
    Ok(imported)
}

struct Job {
    table: Arc<Table>,
    options: ImportOptions,
    local_currency: String,
    dialect: Dialect,
    sender: mpsc::Sender<Piece>,
}

impl Job {
    fn read(self, path: &Path) -> Result<Imported> {
        let send =
            |piece| self.sender.blocking_send(piece).map_err(|_| Error::Refused("the import was stopped".into()));
        let reader = Reader::expecting(Source::Path(path), &self.options.read, Some(&self.table))?;
        let (columns, mut notes) =
            Columns::new(&self.table, reader.headers(), &self.options.ignore, &self.local_currency)?;
        let columns = Arc::new(columns);
        send(Piece::Columns(columns.clone()))?;

        let (mut rows, mut values, mut problems, mut chunk) = (0, Vec::new(), Vec::new(), Chunk::new(self.dialect));
        let outcome = reader.read(|row| {
            rows += 1;
            columns.parse(row, &mut values, &mut problems);
            if problems.len() >= MOST_PROBLEMS {
                refuse!("the rows after row {} were not checked", row.number);
            }
            if problems.is_empty() && chunk.push(row.number, &values) {
                send(Piece::Rows(chunk.take(), Progress::Reading { rows, share: row.progress }))?;
            }
            Ok(())
        });
        if !problems.is_empty() {
            problems.extend(outcome.err().map(|error| error.to_string()));
            refuse!("{}", problems.join("\n"));
        }
        notes.extend(outcome?);
        send(Piece::Rows(chunk.take(), Progress::Reading { rows, share: 1.0 }))?;
        Ok(Imported { table: self.table.name.clone(), rows, notes })
    }
}
