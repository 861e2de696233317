//! A report that has been run, before it takes the form of Markdown or PDF.

use clerkd_books::{Result, Value, refuse, rounded};
use indexmap::IndexMap;
use rust_decimal::Decimal;

/// That of Business Central's unit amounts and quantities.
const MOST_DECIMALS: u32 = 5;

#[derive(Debug)]
pub struct Report {
    pub(crate) title: String,
    pub(crate) sections: Vec<Section>,
}

/// What one reader gets. In a PDF it starts a page, and has page numbers of its own.
#[derive(Debug, Default)]
pub(crate) struct Section {
    /// The number of the customer or document that it is about, if any.
    pub(crate) subject: String,
    pub(crate) addresses: Vec<Address>,
    pub(crate) facts: Vec<(String, String)>,
    pub(crate) grids: Vec<Grid>,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) label: &'static str,
    pub(crate) lines: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Grid {
    pub(crate) caption: String,
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Row>,
}

#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) header: String,
    /// For numbers, the least decimals to show.
    pub(crate) decimals: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) style: Style,
    /// Of the second column, which has the names.
    pub(crate) indent: usize,
    pub(crate) cells: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Heading,
    Subtotal,
    Total,
}

/// How numbers are written.
#[derive(Clone, Copy)]
pub(crate) struct Marks {
    pub(crate) decimal: char,
    pub(crate) thousands: Option<char>,
}

/// The cells of a row, from values of any kind.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$(clerkd_books::Value::from($cell)),*] };
}
pub(crate) use cells;

impl Report {
    /// The title, and what the report is about if that is one thing.
    pub fn name(&self) -> String {
        match &*self.sections {
            [only] => only.heading(&self.title),
            _ => self.title.clone(),
        }
    }

    /// The rows of totals, each with its cells by their headers.
    pub fn totals(&self) -> impl Iterator<Item = IndexMap<&str, Value>> {
        let grids = self.sections.iter().flat_map(|section| section.grids.iter().map(move |grid| (section, grid)));
        grids.flat_map(|(section, grid)| {
            grid.rows.iter().filter(|row| row.style == Style::Total).map(|row| {
                let place = [("of", Value::from(&section.subject)), ("in", Value::from(&grid.caption))];
                let cells = grid.columns.iter().map(|column| &*column.header).zip(row.cells.iter().cloned());
                place.into_iter().chain(cells).filter(|(_, cell)| !cell.to_string().is_empty()).collect()
            })
        })
    }

    /// What a reader of the figures must know.
    pub fn notes(&self) -> impl Iterator<Item = &String> {
        self.sections.iter().flat_map(|section| &section.notes)
    }

    pub fn rows(&self) -> usize {
        self.sections.iter().flat_map(|section| &section.grids).map(|grid| grid.rows.len()).sum()
    }
}

impl Section {
    pub(crate) fn of(grid: Grid, facts: Vec<(String, String)>) -> Self {
        Self { facts, grids: vec![grid], ..Self::default() }
    }

    pub(crate) fn heading(&self, title: &str) -> String {
        format!("{title} {}", self.subject).trim_end().to_owned()
    }
}

/// Those of the facts that have a value.
pub(crate) fn facts<'a>(all: impl IntoIterator<Item = (&'a str, String)>) -> Vec<(String, String)> {
    all.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label.to_owned(), value)).collect()
}

impl Column {
    pub(crate) fn text(header: &str) -> Self {
        Self { header: header.to_owned(), decimals: None }
    }

    pub(crate) fn number(header: &str) -> Self {
        Self { decimals: Some(0), ..Self::text(header) }
    }

    pub(crate) fn amount(header: &str) -> Self {
        Self { decimals: Some(2), ..Self::text(header) }
    }
}

impl Grid {
    pub(crate) fn new(texts: &[&str], numbers: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: texts.iter().map(|header| Column::text(header)).chain(numbers).collect(), ..Self::default() }
    }

    /// Cells that are left out at the end are empty.
    pub(crate) fn push(&mut self, style: Style, mut cells: Vec<Value>) -> &mut Row {
        cells.resize(self.columns.len(), Value::Null);
        self.rows.push_mut(Row { style, indent: 0, cells })
    }

    /// The sum of a column's plain rows.
    pub(crate) fn sum(&self, column: usize) -> Result<Decimal> {
        let mut numbers = self.rows.iter().filter(|row| row.style == Style::Plain);
        match numbers.try_fold(Decimal::ZERO, |sum, row| sum.checked_add(row.cells[column].as_decimal())) {
            Some(sum) => Ok(sum),
            None => refuse!("the total of {} is too large", self.columns[column].header),
        }
    }

    /// Takes away those of these columns that say nothing.
    pub(crate) fn drop_blank(&mut self, headers: &[&str]) {
        for at in (0..self.columns.len()).rev() {
            if headers.contains(&&*self.columns[at].header) && self.rows.iter().all(|row| row.cells[at].is_blank()) {
                self.columns.remove(at);
                self.rows.iter_mut().for_each(|row| drop(row.cells.remove(at)));
            }
        }
    }

    /// Every cell as text. The numbers of a column all have as many decimals as the longest needs.
    pub(crate) fn texts(&self, marks: Marks) -> Vec<Vec<String>> {
        let decimals = |(at, column): (usize, &Column)| {
            let needed = self.rows.iter().map(|row| row.cells[at].as_decimal().normalize().scale());
            needed.chain(column.decimals).max().unwrap_or(0).min(MOST_DECIMALS)
        };
        let decimals: Vec<_> = self.columns.iter().enumerate().map(decimals).collect();
        let text = |(cell, decimals): (&Value, &u32)| match cell {
            Value::Decimal(number) => marks.write(*number, *decimals),
            Value::Boolean(flag) => (if *flag { "Yes" } else { "No" }).to_owned(),
            Value::DateTime(time) => time.format("%Y-%m-%d %H:%M:%S UTC").to_string(),
            other => other.to_string(),
        };
        self.rows.iter().map(|row| row.cells.iter().zip(&decimals).map(text).collect()).collect()
    }
}

impl Marks {
    fn write(self, number: Decimal, decimals: u32) -> String {
        let number = rounded(number, decimals);
        let digits = number.abs().to_string();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let mut text = String::from(if number < Decimal::ZERO { "-" } else { "" });
        for (at, digit) in whole.char_indices() {
            text.extend(self.thousands.filter(|_| at > 0 && (whole.len() - at) % 3 == 0));
            text.push(digit);
        }
        if decimals > 0 { format!("{text}{}{fraction:0<1$}", self.decimal, decimals as usize) } else { text }
    }
}

/// An empty cell for zero.
pub(crate) fn unless_zero(number: Decimal) -> Value {
    Some(number).filter(|number| !number.is_zero()).into()
}
