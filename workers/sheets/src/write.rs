//! Writes rows to a CSV file or a workbook, one at a time.
//!
//! Invariant: the file appears whole or not at all, no text runs as a formula, and no digit is lost.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use chrono::Datelike;
use clerkd_db::Value;
use rust_decimal::Decimal;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use tempfile::NamedTempFile;

use crate::error::{Error, Result, refuse};
use crate::sheet::{EXACT_DIGITS, double, places};

/// Excel's rows, less the header.
const MAX_WORKBOOK_ROWS: u64 = (1 << 20) - 1;

pub struct TableWriter {
    path: PathBuf,
    temporary: NamedTempFile,
    output: Output,
    rows: u64,
}

enum Output {
    Csv(Box<csv::Writer<std::fs::File>>),
    Workbook(Box<Workbook>),
}

impl TableWriter {
    /// The extension of `path` chooses the format.
    pub fn create(path: &Path, columns: &[impl AsRef<str>]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if extension != "csv" && extension != "xlsx" {
            refuse!("cannot tell the format of {}; end its name with .csv or .xlsx", path.display());
        }
        let temporary = NamedTempFile::new_in(path.parent().unwrap_or(path));
        let mut temporary =
            temporary.map_err(|error| Error::Refused(format!("cannot write {}: {}", path.display(), error.kind())))?;
        let columns = columns.iter().map(AsRef::as_ref);
        let output = if extension == "csv" {
            // Without the mark, Excel does not take the file for UTF-8.
            temporary.write_all("\u{feff}".as_bytes())?;
            // Quoted text stays one cell even where Excel splits at semicolons.
            let mut csv = csv::WriterBuilder::new()
                .quote_style(csv::QuoteStyle::NonNumeric)
                .from_writer(temporary.as_file().try_clone()?);
            csv.write_record(columns.map(defused)).map_err(io::Error::from)?;
            Output::Csv(csv.into())
        } else {
            let mut workbook = Workbook::new();
            let sheet = workbook.add_worksheet_with_constant_memory()?.set_freeze_panes(1, 0)?;
            for (column, name) in (0..=u16::MAX).zip(columns) {
                sheet.set_column_width(column, name.len().clamp(12, 40) as f64 + 2.0)?;
                sheet.write_string_with_format(0, column, name, &Format::new().set_bold())?;
            }
            Output::Workbook(workbook.into())
        };
        Ok(Self { path: path.to_owned(), temporary, output, rows: 0 })
    }

    pub fn write<'v>(&mut self, row: impl IntoIterator<Item = &'v Value>) -> Result<()> {
        self.rows += 1;
        match &mut self.output {
            Output::Csv(csv) => {
                let cell =
                    |value: &Value| if let Value::Text(text) = value { defused(text) } else { value.to_string() };
                Ok(csv.write_record(row.into_iter().map(cell)).map_err(io::Error::from)?)
            }
            Output::Workbook(_) if self.rows > MAX_WORKBOOK_ROWS => {
                refuse!("a workbook holds at most {MAX_WORKBOOK_ROWS} rows; write a .csv file")
            }
            Output::Workbook(workbook) => {
                let sheet = workbook.worksheet_from_index(0)?;
                let mut cells = (0..=u16::MAX).zip(row);
                Ok(cells.try_for_each(|(column, value)| write_cell(sheet, self.rows as u32, column, value))?)
            }
        }
    }

    /// Puts the file in place, and counts its rows.
    pub fn finish(mut self) -> Result<u64> {
        match &mut self.output {
            Output::Csv(csv) => csv.flush()?,
            Output::Workbook(workbook) => workbook.save_to_writer(self.temporary.as_file())?,
        }
        self.temporary.as_file().sync_all()?;
        self.temporary.persist(&self.path).map_err(io::Error::from)?;
        Ok(self.rows)
    }
}

/// Whether a spreadsheet would run this CSV cell, apart from any apostrophes that already defuse it.
pub(crate) fn could_run(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

fn defused(text: &str) -> String {
    if could_run(text) { format!("'{text}") } else { text.to_owned() }
}

/// Whatever Excel cannot hold exactly is written as text.
fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, value: &Value) -> Result<(), XlsxError> {
    let fits = |number: Decimal| number.mantissa().unsigned_abs() < 10_u128.pow(EXACT_DIGITS as u32);
    let number = value.as_decimal().normalize();
    let format = |code: &str| Format::new().set_num_format(code);
    match value {
        Value::Null => return Ok(()),
        Value::Integer(_) | Value::Decimal(_) if fits(number) => {
            sheet.write_number_with_format(row, column, double(number), &places(number))
        }
        Value::Boolean(flag) => sheet.write_boolean(row, column, *flag),
        Value::Date(date) if date.year() > 1900 => {
            sheet.write_datetime_with_format(row, column, date, &format("yyyy-mm-dd"))
        }
        Value::DateTime(time) if time.year() > 1900 => {
            sheet.write_datetime_with_format(row, column, time.naive_utc(), &format("yyyy-mm-dd hh:mm:ss"))
        }
        _ => sheet.write_string(row, column, value.to_string()),
    }
    .map(drop)
}
