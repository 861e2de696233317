//! Excel workbooks, streamed cell by cell.
//!
//! Invariant: nothing is unpacked before its size is known to be acceptable. The zip crate holds each part to the
//! size that it declares.

use std::fmt::{Display, Write as _};
use std::io::{Read, Seek};
use std::ops::{ControlFlow, RangeInclusive};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Style, Xlsx, XlsxError};
use rust_xlsxwriter::utility::row_col_to_cell;

use super::grid::{Grid, Input, MAX_COLUMNS, MAX_ROW_BYTES, Row, Source, Visit};
use super::spelling::iso;
use crate::error::{Error, Result, refuse};
use crate::sheet::EXACT_DIGITS;

const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// For the parts that are not streamed, such as the shared texts.
const MAX_HELD_BYTES: u64 = 256 << 20;
/// Real parts shrink some tenfold. A small one may shrink by any factor.
const MAX_SHRINKAGE: u64 = 200;
const SMALL_PART_BYTES: u64 = 4 << 20;
const MAX_SHEETS: usize = 1000;
/// The day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;

pub(super) struct Workbook<'a> {
    xlsx: Xlsx<Box<dyn Input + 'a>>,
    /// The sheet that is scanned.
    pub(super) sheet: String,
    /// A scan has met a cell that is in the file and has no value.
    met_void: bool,
}

impl<'a> Workbook<'a> {
    /// Nothing, if the content is not a workbook, whatever the file is called.
    pub(super) fn open(source: Source<'a>) -> Result<Option<Self>> {
        let (mut input, _) = source.open()?;
        let mut signature = Vec::new();
        (&mut input).take(4).read_to_end(&mut signature)?;
        match signature[..] {
            [b'P', b'K', 3, 4] => check_size(&mut input)?,
            [0xd0, 0xcf, 0x11, 0xe0] => refuse!(
                "the workbook is password-protected, or in the old .xls format; save a copy as .xlsx, with no password"
            ),
            _ => return Ok(None),
        }
        input.rewind()?;
        let xlsx = Xlsx::new(input).map_err(damaged)?;
        match xlsx.sheets_metadata().len() {
            0 => Err(damaged("it has no sheets")),
            1..=MAX_SHEETS => Ok(Some(Self { xlsx, sheet: String::new(), met_void: false })),
            _ => refuse!("the workbook has more than {MAX_SHEETS} sheets; copy the table to a new one"),
        }
    }

    pub(super) fn sheets(&self, hidden_too: bool) -> Vec<String> {
        let sheets = self.xlsx.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets
            .filter(|sheet| hidden_too || sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect()
    }

    /// Programs other than Excel may save a formula without its result, which must not pass for an empty cell.
    pub(super) fn refuse_missing_results(&mut self, rows: RangeInclusive<u64>) -> Result<()> {
        let mut cells = self.xlsx.worksheet_cells_reader(&self.sheet)?;
        while self.met_void
            && let Some(cell) = cells.next_cell_with_formula()?
        {
            let (row, column) = cell.pos;
            if cell.formula.is_some() && cell.value == DataRef::Empty && rows.contains(&(u64::from(row) + 1)) {
                let cell = row_col_to_cell(row, column.min(MAX_COLUMNS as u32) as u16);
                refuse!("the formula in {cell} has no result yet; open the workbook in Excel, and save it");
            }
        }
        Ok(())
    }

    pub(super) fn counts_days_from_1904(&self) -> bool {
        self.xlsx.has_1904_epoch()
    }
}

fn check_size(input: impl Read + Seek) -> Result<()> {
    let archive = zip::ZipArchive::new(input).map_err(damaged)?;
    let (mut unpacked, mut held) = (0_u64, 0_u64);
    for index in 0..archive.len() {
        let part = archive.by_index_data(index).map_err(damaged)?;
        let (name, size) = (part.name().map_err(damaged)?, part.size());
        unpacked = unpacked.saturating_add(size);
        if !name.starts_with("xl/worksheets/") {
            held = held.saturating_add(size);
        }
        let is_bomb = size > SMALL_PART_BYTES && size / MAX_SHRINKAGE > part.compressed_size();
        if is_bomb || unpacked > MAX_UNPACKED_BYTES || held > MAX_HELD_BYTES {
            refuse!("the workbook is too large when unpacked; save the table as CSV, or split it");
        }
    }
    Ok(())
}

fn damaged(cause: impl Display) -> Error {
    Error::Refused(format!("the workbook is damaged, or not an .xlsx file ({cause}); save it again as .xlsx or CSV"))
}

impl From<XlsxError> for Error {
    fn from(error: XlsxError) -> Self {
        damaged(error)
    }
}

impl Grid for Workbook<'_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        let mut cells = self.xlsx.worksheet_cells_reader(&self.sheet)?;
        let looks: Vec<_> = cells.styles().iter().map(Look::of).collect();
        let rows = f64::from(cells.dimensions().end.0) + 1.0;
        let (mut row, mut text) = (Row::default(), String::new());
        while let Some((cell, style)) = cells.next_cell_with_style_id()? {
            self.met_void |= *cell.get_value() == DataRef::Empty;
            text.clear();
            let typed = spell(cell.get_value(), looks.get(style).copied().unwrap_or_default(), &mut text);
            if text.trim().is_empty() {
                continue;
            }
            let (number, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
            if (number, column) < (row.number, row.width()) || column >= MAX_COLUMNS {
                return Err(damaged(format_args!("the cells of row {number} are out of order")));
            }
            if number > row.number {
                if row.bytes() > 0 && visit(&row)?.is_break() {
                    return Ok(());
                }
                row.restart(number, number as f64 / rows);
            }
            if row.bytes() + text.len() > MAX_ROW_BYTES {
                refuse!("row {number} is longer than 1 MB");
            }
            (row.width()..column).for_each(|_| row.push("", false));
            row.push(&text, typed);
        }
        if row.bytes() > 0 { visit(&row).map(drop) } else { Ok(()) }
    }
}

/// The number formats that change what a number means to its reader.
#[derive(Clone, Copy, Default)]
enum Look {
    #[default]
    Plain,
    Percent,
    /// Padded with zeros to this width.
    Padded(usize),
}

impl Look {
    fn of(style: &Style) -> Self {
        match style.number_format.as_ref().map_or("", |format| &format.format_code) {
            code if code.ends_with("0%") || code.ends_with("0\\ %") => Self::Percent,
            code if code.bytes().all(|byte| byte == b'0') => Self::Padded(code.len().min(50)),
            _ => Self::Plain,
        }
    }
}

/// Writes a value as a clean CSV file has it, and says whether it is anything but text.
fn spell(value: &DataRef<'_>, look: Look, text: &mut String) -> bool {
    let _ = match (value, look) {
        (DataRef::Empty, _) => Ok(()),
        (DataRef::SharedString(string), _) => text.write_str(string),
        (DataRef::String(string) | DataRef::DateTimeIso(string) | DataRef::DurationIso(string), _) => {
            text.write_str(string)
        }
        (DataRef::Float(number), Look::Percent) => write!(text, "{}%", without_noise(number * 100.0)),
        (DataRef::Float(number), Look::Padded(width)) if number.fract() == 0.0 => write!(text, "{number:0width$}"),
        (DataRef::Float(number), _) => write!(text, "{}", without_noise(*number)),
        (DataRef::Int(number), _) => write!(text, "{number}"),
        (DataRef::Bool(flag), _) => write!(text, "{flag}"),
        (DataRef::Error(error), _) => write!(text, "{error}"),
        (DataRef::DateTime(time), _) => {
            let days = time.as_f64();
            match (0.0..END_OF_DATES).contains(&days).then(|| time.as_datetime()).flatten() {
                Some(moment) if days < 1.0 => write!(text, "{}", moment.time()),
                Some(moment) if time.is_datetime() => text.write_str(&iso(moment)),
                _ => write!(text, "{days}"),
            }
        }
    };
    !matches!(value, DataRef::String(_) | DataRef::SharedString(_))
}

/// A number to the digits that Excel shows, so that a computed `0.30000000000000004` is `0.3`.
fn without_noise(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.*e}", EXACT_DIGITS - 1).parse().unwrap_or(number) }
}

/// Each visible sheet as CSV under its name, for a model to read. Past `most_bytes` it says that the rest is cut.
pub fn workbook_as_text(bytes: &[u8], most_bytes: usize) -> Result<String> {
    let mut workbook = Workbook::open(Source::Bytes(bytes))?.ok_or_else(|| damaged("it is not a zip archive"))?;
    let (mut text, mut cut) = (Vec::new(), None);
    for sheet in workbook.sheets(false) {
        text.extend(format!("## Sheet: {sheet}\n").bytes());
        workbook.sheet = sheet;
        workbook.scan(&mut |row| {
            let mut line = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
            line.write_record(row.cells()).map_err(std::io::Error::from)?;
            let line = line.into_inner().map_err(csv::IntoInnerError::into_error)?;
            if text.len() + line.len() > most_bytes {
                cut = Some(row.number);
                return Ok(ControlFlow::Break(()));
            }
            text.extend(line);
            Ok(ControlFlow::Continue(()))
        })?;
        if let Some(row) = cut {
            text.extend(
                format!("[Cut short: everything from row {row} on, and any later sheet, is left out.]\n").bytes(),
            );
            break;
        }
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}
