//! What CSV files and worksheets have in common: numbered rows of text, streamed from the top.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::ops::ControlFlow;
use std::path::Path;

use crate::error::{Error, Result, refuse};

const MAX_FILE_BYTES: u64 = 2 << 30;
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;
pub(super) const MAX_COLUMNS: usize = 16_384;

/// Where a file is. It may be read more than once.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Path(&'a Path),
    Bytes(&'a [u8]),
}

pub(super) trait Input: Read + Seek {}
impl<T: Read + Seek> Input for T {}

impl<'a> Source<'a> {
    /// The content and its size.
    pub(super) fn open(self) -> Result<(Box<dyn Input + 'a>, u64)> {
        let (input, size): (Box<dyn Input>, _) = match self {
            Self::Bytes(bytes) => (Box::new(Cursor::new(bytes)), bytes.len() as u64),
            Self::Path(path) => {
                let unreadable = |error| Error::Refused(format!("cannot read the file: {error}"));
                let metadata = path.metadata().map_err(unreadable)?;
                if !metadata.is_file() {
                    refuse!("this is a folder or a pipe; name a CSV or Excel file");
                }
                (Box::new(BufReader::new(File::open(path).map_err(unreadable)?)), metadata.len())
            }
        };
        if size > MAX_FILE_BYTES {
            refuse!("the file is larger than {} GB; split it", MAX_FILE_BYTES >> 30);
        }
        Ok((input, size))
    }
}

/// One row of a file. Its cells have no space around them.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// As a spreadsheet program shows it, from one.
    pub number: u64,
    /// Roughly how much of the file has been read, from 0 to 1.
    pub progress: f64,
    cells: csv::StringRecord,
    /// For each cell, whether the file holds it as a number or a date, so that its spelling is not in question.
    typed: Vec<bool>,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter()
    }

    /// Empty past the end of the row.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    pub(super) fn restart(&mut self, number: u64, progress: f64) {
        self.cells.clear();
        self.typed.clear();
        (self.number, self.progress) = (number, progress.min(1.0));
    }

    pub(super) fn push(&mut self, text: &str, typed: bool) {
        self.cells.push_field(text.trim());
        self.typed.push(typed);
    }

    pub(super) fn is_typed(&self, column: usize) -> bool {
        self.typed.get(column) == Some(&true)
    }

    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.cells.as_slice().len()
    }

    /// The cells that are not empty, with their columns.
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells().enumerate().filter(|(_, cell)| !cell.is_empty())
    }
}

pub(super) type Visit<'v> = &'v mut dyn FnMut(&Row) -> Result<ControlFlow<()>>;

pub(super) trait Grid {
    /// Visits the rows that are not blank.
    fn scan(&mut self, visit: Visit<'_>) -> Result<()>;

    /// Enough rows to find the header among them. Damage further down is left for the full scan to report.
    fn top(&mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let outcome = self.scan(&mut |row| {
            rows.push(row.clone());
            Ok(if rows.len() < 50 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        if rows.is_empty() { outcome.map(|()| rows) } else { Ok(rows) }
    }
}
