//! The worksheet that an agent fills in cell by cell.
//!
//! Invariant: a cell is written as a formula only if every part of it parsed and stays inside the sheet. Its
//! stored result is right or empty, never a placeholder.

mod evaluate;
mod formula;
mod functions;
mod scalar;

use std::{collections::BTreeMap, fmt, sync::Arc};

use rust_decimal::{Decimal, prelude::ToPrimitive};
use rust_xlsxwriter::{Format, FormulaResult, Workbook, Worksheet};

use crate::error::{Result, quoted, refuse};
use formula::{Address, Formula};
use scalar::{Failure, Outcome, Scalar};

const MAX_CELLS: usize = 100_000;
const MAX_BYTES: usize = 16 << 20;
/// Excel's limit.
pub(crate) const MAX_CELL_CHARS: usize = 32_767;
/// Excel's numbers are doubles, which keep this many digits.
pub(crate) const EXACT_DIGITS: usize = 15;

/// One worksheet, in memory.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    cells: BTreeMap<Address, Content>,
    bytes: usize,
}

/// How a value was stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stored {
    Empty,
    Number,
    Text,
    Formula,
    /// It starts with `=`, but stays text for this reason.
    NotAFormula(String),
}

#[derive(Clone, Debug)]
enum Content {
    Number(Decimal),
    Text(Arc<str>),
    Formula(Arc<Formula>),
}

impl Sheet {
    /// Sets a cell such as `B3`. An empty value clears it.
    pub fn set(&mut self, cell: &str, value: &str) -> Result<Stored> {
        let address = self.admit(cell, value)?;
        let (content, stored) = interpret(value);
        self.bytes += content.as_ref().map_or(0, Content::bytes);
        let replaced = match content {
            Some(content) => self.cells.insert(address, content),
            None => self.cells.remove(&address),
        };
        self.bytes -= replaced.as_ref().map_or(0, Content::bytes);
        Ok(stored)
    }

    /// Answers as [`Sheet::set`] would, and changes nothing.
    pub fn check(&self, cell: &str, value: &str) -> Result<Stored> {
        self.admit(cell, value).map(|_| interpret(value).1)
    }

    /// The sheet as a workbook, with the results of its formulas.
    pub fn to_xlsx(&self) -> Result<Vec<u8>> {
        let results = evaluate::results(&self.cells);
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet().set_formula_result_default("");
        for (address @ &Address { row, column }, content) in &self.cells {
            match content {
                Content::Number(number) => {
                    sheet.write_number_with_format(row, column, double(*number), &places(*number))?;
                }
                Content::Text(text) => _ = sheet.write_string(row, column, &**text)?,
                Content::Formula(formula) => write_formula(sheet, *address, formula, &results[address])?,
            }
        }
        sheet.set_autofit_max_width(420).autofit();
        Ok(workbook.save_to_buffer()?)
    }

    fn admit(&self, cell: &str, value: &str) -> Result<Address> {
        let Some(address) = Address::parse(&cell.trim().to_ascii_uppercase()) else {
            refuse!("{} is not a cell; name one from A1 to XFD1048576, such as B3", quoted(cell));
        };
        if value.encode_utf16().count() > MAX_CELL_CHARS {
            refuse!("a cell holds at most {MAX_CELL_CHARS} characters; spread the text over several cells");
        }
        let replaced = self.cells.get(&address);
        let too_many = replaced.is_none() && self.cells.len() >= MAX_CELLS;
        let too_large = self.bytes - replaced.map_or(0, Content::bytes) + value.len() > MAX_BYTES;
        if !value.is_empty() && (too_many || too_large) {
            refuse!("the sheet is full ({MAX_CELLS} cells or {} MB); save it and start another", MAX_BYTES >> 20);
        }
        Ok(address)
    }
}

impl Content {
    fn bytes(&self) -> usize {
        match self {
            Self::Number(_) => 0,
            Self::Text(text) => text.len(),
            Self::Formula(formula) => formula.text.len(),
        }
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("empty"),
            Self::Number => f.write_str("number"),
            Self::Text => f.write_str("text"),
            Self::Formula => f.write_str("formula"),
            Self::NotAFormula(reason) => write!(f, "text, not a formula: {reason}"),
        }
    }
}

fn interpret(value: &str) -> (Option<Content>, Stored) {
    let text = || Some(Content::Text(value.into()));
    if value.is_empty() {
        (None, Stored::Empty)
    } else if let Some(number) = plain_number(value.trim()) {
        (Some(Content::Number(number)), Stored::Number)
    } else if value.starts_with('=') {
        match Formula::parse(value) {
            Ok(formula) => (Some(Content::Formula(formula.into())), Stored::Formula),
            Err(reason) => (text(), Stored::NotAFormula(reason)),
        }
    } else {
        (text(), Stored::Text)
    }
}

/// A number, unless leading zeros or its length show that it is an identifier.
fn plain_number(text: &str) -> Option<Decimal> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
    let numeric = !fraction.is_empty() && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let identifier = whole.len() > EXACT_DIGITS || (whole.len() > 1 && whole.starts_with('0'));
    if numeric && !identifier { text.parse().ok() } else { None }
}

/// The nearest double, which is how a workbook holds a number.
pub(crate) fn double(number: Decimal) -> f64 {
    number.to_string().parse().unwrap_or(f64::NAN)
}

/// Shows a number with the digits that it was given: Excel would drop trailing zeros, and shorten a barcode.
pub(crate) fn places(number: Decimal) -> Format {
    match number.scale() as usize {
        0 if number.abs().to_u32().is_some() => Format::new(),
        0 => Format::new().set_num_format("0"),
        scale => Format::new().set_num_format(format!("0.{}", "0".repeat(scale.min(EXACT_DIGITS)))),
    }
}

fn write_formula(sheet: &mut Worksheet, at: Address, formula: &Formula, outcome: &Outcome) -> Result<()> {
    let Address { row, column } = at;
    let result = match outcome {
        // Excel would show a circular formula as 0.
        Err(Failure::Circular) => return Ok(_ = sheet.write_string(row, column, &formula.text)?),
        Err(Failure::Unknown) => FormulaResult::String(String::new()),
        Err(Failure::Error(error)) => FormulaResult::Error(*error),
        Ok(Scalar::Blank) => FormulaResult::Number(0.0),
        Ok(Scalar::Number(number)) => FormulaResult::Number(double(*number)),
        Ok(Scalar::Text(text)) => FormulaResult::String(text.to_string()),
        Ok(Scalar::Logical(logical)) => FormulaResult::Boolean(*logical),
    };
    let written = rust_xlsxwriter::Formula::new(&formula.text).set_result_typed(result);
    if formula.computes_on_ranges {
        sheet.write_array_formula(row, column, row, column, written)?;
    } else {
        sheet.write_formula(row, column, written)?;
    }
    Ok(())
}
