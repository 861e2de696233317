//! Finds the table in a file: its sheet, its header row and its columns.

use clerkd_books::{Table, names, spelling};
use rust_xlsxwriter::utility::column_number_to_name;

use super::ReadOptions;
use super::grid::{Grid, Row};
use super::workbook::Workbook;
use crate::error::{Result, quoted, refuse};

pub(super) struct Layout {
    pub(super) header_row: u64,
    pub(super) headers: Vec<String>,
    /// The file's column for each header.
    pub(super) columns: Vec<usize>,
    pub(super) is_verbatim: bool,
}

impl Layout {
    /// `table` is what the file is expected to hold, if that is known.
    pub(super) fn find(top: &[Row], options: &ReadOptions, table: Option<&Table>) -> Result<Self> {
        let Some(header) = header(top, options, table) else {
            match options.header_row {
                Some(number) => refuse!("row {number} is blank or too far down to be the header; check --header-row"),
                None => refuse!("the file is empty; it needs a row of headers"),
            }
        };
        let single_spaced = |cell: &str| cell.split_whitespace().collect::<Vec<_>>().join(" ");
        let (columns, headers): (_, Vec<_>) = header.filled().map(|(at, cell)| (at, single_spaced(cell))).unzip();
        let mut seen = std::collections::HashSet::new();
        if let Some(name) = headers.iter().find(|name| !seen.insert(name.to_lowercase())) {
            refuse!("row {} has the header {} twice; rename one, or give --header-row", header.number, quoted(name));
        }
        Ok(Self { header_row: header.number, headers, columns, is_verbatim: options.verbatim })
    }

    /// Refuses a row whose cells may have slipped out of their columns. Only a worksheet leaves out empty cells.
    pub(super) fn check(&self, row: &Row, is_csv: bool) -> Result<()> {
        let (number, header_row) = (row.number, self.header_row);
        let width = self.columns.last().map_or(0, |last| last + 1);
        if is_csv && row.width() < width {
            refuse!("row {number} has {} of the {width} cells that the header in row {header_row} has", row.width());
        }
        if row.width().max(width) > self.columns.len()
            && let Some((column, cell)) = row.filled().find(|(column, _)| self.columns.binary_search(column).is_err())
        {
            let (column, cell) = (column_number_to_name(column as u16), quoted(cell));
            refuse!(
                "row {number} has {cell} in column {column}, which has no header in row {header_row}; add one, put \
                 quotes around a value that holds the separator, or give --header-row"
            );
        }
        Ok(())
    }
}

/// The row that names the most fields, or else the first that is not a title.
fn header<'r>(top: &'r [Row], options: &ReadOptions, table: Option<&Table>) -> Option<&'r Row> {
    if let Some(number) = options.header_row {
        return top.iter().find(|row| row.number == number);
    }
    let best_known = top.iter().rev().max_by_key(|row| known(row, table)).filter(|row| known(row, table) > 0);
    let widest = top.iter().map(|row| row.filled().count()).max()?;
    let is_title = |row: &Row| {
        let stands_apart = top.iter().all(|other| other.number != row.number + 1);
        let is_label = row.filled().next().is_some_and(|(_, cell)| cell.ends_with(':') || cell.starts_with("# "));
        let filled = row.filled().count();
        filled * 2 <= widest || (filled < widest && (stands_apart || is_label))
    };
    best_known.or_else(|| top.iter().find(|row| !is_title(row)))
}

fn known(row: &Row, table: Option<&Table>) -> usize {
    let is_field = |table: &Table, cell: &str| {
        let name = names::plain(cell);
        table.fields.iter().any(|field| names::plain(&field.name) == name)
    };
    table.map_or(0, |table| row.filled().take(table.fields.len() * 2).filter(|(_, cell)| is_field(table, cell)).count())
}

/// The sheet that was asked for, or else the only one that looks like the table.
pub(super) fn choose_sheet(
    workbook: &mut Workbook<'_>,
    options: &ReadOptions,
    table: Option<&Table>,
) -> Result<String> {
    let sheets = workbook.sheets(options.sheet.is_some());
    if let Some(wanted) = &options.sheet {
        match sheets.iter().find(|sheet| sheet.trim().to_lowercase() == wanted.trim().to_lowercase()) {
            Some(sheet) => return Ok(sheet.clone()),
            None => refuse!("{}", names::unknown("sheet", wanted, sheets.iter().map(String::as_str))),
        }
    }
    let mut ranks = Vec::new();
    for sheet in &sheets {
        workbook.sheet.clone_from(sheet);
        let top = workbook.top()?;
        ranks.push(header(&top, options, table).map(|header| {
            let (width, has_rows) = (header.filled().count(), top.iter().any(|row| row.number > header.number));
            let fits = known(header, table) * 2 > width;
            let is_namesake = table.is_some_and(|table| {
                [String::new(), "s".into()]
                    .iter()
                    .any(|plural| names::plain(sheet) == names::plain(&table.name) + plural)
            });
            // Notes and cover sheets have a column or two.
            (is_namesake, fits, has_rows, if fits { 0 } else { width.min(3) })
        }));
    }
    let best = ranks.iter().max().copied().flatten();
    let chosen = sheets.iter().zip(ranks).filter(|(_, rank)| best.is_some() && *rank == best).map(|(sheet, _)| sheet);
    match chosen.collect::<Vec<_>>()[..] {
        [] => refuse!("the workbook is empty; it needs a row of headers"),
        [sheet] => Ok(sheet.clone()),
        ref several => {
            let several: Vec<_> = several.iter().map(|sheet| quoted(sheet)).collect();
            refuse!("the sheets {} each hold a table; choose one with --sheet", several.join(", "))
        }
    }
}

/// Whether the row is only the word "Total" and numbers.
pub(super) fn is_totals(row: &Row) -> bool {
    let mut cells = row.filled().map(|(_, cell)| cell);
    let label = cells.next().unwrap_or_default().trim_end_matches(':');
    let is_number = |cell: &str| {
        [spelling::DecimalMark::Point, spelling::DecimalMark::Comma]
            .iter()
            .any(|mark| spelling::decimal_with(cell, *mark).is_some())
    };
    ["Total", "Totals", "Grand Total", "Sum"].iter().any(|word| word.eq_ignore_ascii_case(label))
        && cells.next().is_some_and(is_number)
        && cells.all(is_number)
}
