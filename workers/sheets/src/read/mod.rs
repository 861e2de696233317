//! Reads a table from a CSV file or a workbook, however it was saved, as the rows of the clean file.
//!
//! Rows are streamed. Messages name the options of [`ReadOptions`] as the command line spells them.

mod grid;
mod layout;
mod spelling;
mod text;
mod workbook;

use std::ops::ControlFlow;

use chrono::NaiveDate;
use clerkd_books::Table;
use clerkd_books::spelling::{DateOrder, DecimalMark};

use self::grid::Grid;
pub use self::grid::{Row, Source};
use self::layout::Layout;
use self::spelling::{Evidence, Holds, Speller};
use self::text::Text;
use self::workbook::Workbook;
pub use self::workbook::workbook_as_text;
use crate::error::{Error, Result, quoted};

/// Settles what a file leaves open. Whatever is not given is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub sheet: Option<String>,
    pub header_row: Option<u64>,
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    pub encoding: Option<String>,
    /// For a file that a program has written: no cell is respelled, and no row is taken for totals.
    pub verbatim: bool,
}

/// A table in a file. It blocks while it reads.
pub struct Reader<'a> {
    source: Source<'a>,
    options: &'a ReadOptions,
    file: File<'a>,
    layout: Layout,
    holds: Vec<Holds>,
    notes: Vec<String>,
}

enum File<'a> {
    Text(Text<'a>),
    Workbook(Box<Workbook<'a>>),
}

impl<'a> Reader<'a> {
    /// Opens a file whose columns are not known in advance.
    pub fn open(source: Source<'a>, options: &'a ReadOptions) -> Result<Self> {
        Self::expecting(source, options, None)
    }

    /// A table's fields help to find the sheet and the header, and tell which columns hold numbers and dates.
    pub(crate) fn expecting(source: Source<'a>, options: &'a ReadOptions, table: Option<&Table>) -> Result<Self> {
        let mut notes = Vec::new();
        let mut file = match Workbook::open(source)? {
            Some(mut workbook) => {
                workbook.sheet = layout::choose_sheet(&mut workbook, options, table)?;
                if options.sheet.is_none() && workbook.sheets(false).len() > 1 {
                    notes.push(format!("Only the sheet {} was read.", quoted(&workbook.sheet)));
                }
                File::Workbook(workbook.into())
            }
            None => File::Text(Text::open(source, options.encoding.as_deref())?),
        };
        let layout = Layout::find(&file.grid().top()?, options, table)?;
        let holds = |header: &String| match table {
            Some(table) => table.resolve(header).map_or(Holds::Text, |field| (&table.fields[field].field_type).into()),
            None if options.verbatim => Holds::Text,
            None => Holds::under(header),
        };
        Ok(Self { source, options, file, holds: layout.headers.iter().map(holds).collect(), layout, notes })
    }

    pub fn headers(&self) -> &[String] {
        &self.layout.headers
    }

    /// The place of a header, whatever its case and punctuation.
    pub fn column(&self, name: &str) -> Option<usize> {
        let plain = clerkd_books::names::plain;
        let exact = self.headers().iter().position(|header| header == name);
        exact.or_else(|| self.headers().iter().position(|header| plain(header) == plain(name)))
    }

    /// Visits each row, with one cell for each header, and returns notes on what was passed over. The visitor's
    /// error ends the reading. A file may be refused after some of its rows were visited.
    pub fn read(self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<Vec<String>> {
        let Self { source, options, mut file, layout, holds, mut notes } = self;
        let (text, sheet, epoch) = match &file {
            File::Text(text) => (Some(*text), String::new(), false),
            File::Workbook(workbook) => (None, workbook.sheet.clone(), workbook.counts_days_from_1904()),
        };
        let survey = || match (text, Workbook::open(source)?) {
            (_, Some(mut workbook)) => {
                workbook.sheet.clone_from(&sheet);
                survey(&mut workbook, &layout, &holds)
            }
            (text, None) => survey(
                &mut text.ok_or_else(|| Error::Refused("the file changed while it was read".into()))?,
                &layout,
                &holds,
            ),
        };
        let mut speller = Speller {
            options,
            headers: &layout.headers,
            holds: &holds,
            comma_separated: text.is_some_and(|text| text.separator == b','),
            epoch: if epoch { NaiveDate::from_ymd_opt(1904, 1, 1) } else { NaiveDate::from_ymd_opt(1899, 12, 30) },
            survey: &survey,
            evidence: None,
        };
        let mut clean = Row::default();
        let totals = body(file.grid(), &layout, |row| {
            layout.check(row, text.is_some())?;
            clean.restart(row.number, row.progress);
            for (at, column) in layout.columns.iter().enumerate() {
                let cell = speller.respell(at, row.cell(*column), row.is_typed(*column));
                let place = |why| Error::Refused(format!("row {}, {}: {why}", row.number, layout.headers[at]));
                clean.push(&cell.map_err(place)?, false);
            }
            visit(&clean)
        })?;
        if let File::Workbook(workbook) = &mut file {
            workbook.refuse_missing_results(layout.header_row..=clean.number)?;
        }
        notes.extend(totals.map(|row| format!("Row {} holds totals, and was left out.", row.number)));
        Ok(notes)
    }
}

impl File<'_> {
    fn grid(&mut self) -> &mut dyn Grid {
        match self {
            Self::Text(text) => text,
            Self::Workbook(workbook) => &mut **workbook,
        }
    }
}

/// Visits the rows below the header, and holds back a last row of totals.
fn body(grid: &mut dyn Grid, layout: &Layout, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<Option<Row>> {
    let mut totals = None;
    grid.scan(&mut |row| {
        if row.number > layout.header_row {
            totals.take().map_or(Ok(()), |earlier| visit(&earlier))?;
            if !layout.is_verbatim && layout::is_totals(row) { totals = Some(row.clone()) } else { visit(row)? }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(totals)
}

fn survey(grid: &mut dyn Grid, layout: &Layout, holds: &[Holds]) -> Result<Vec<Evidence>> {
    let mut evidence = vec![Evidence::default(); holds.len()];
    body(grid, layout, |row| {
        for (at, column) in layout.columns.iter().enumerate().filter(|(_, column)| !row.is_typed(**column)) {
            evidence[at].add(row.cell(*column), holds[at]);
        }
        Ok(())
    })?;
    Ok(evidence)
}
