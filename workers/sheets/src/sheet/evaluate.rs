//! Works out a sheet's formulas, for viewers that do not recalculate.
//!
//! Invariant: the work is bounded, and no chain of cells, however long, deepens the call stack.

use std::collections::{BTreeMap, HashMap};

use super::{
    Content,
    formula::{Address, Expression},
    scalar::{Failure, Outcome, Scalar, WRONG_TYPE},
};

/// Cells visited and bytes of text handled, after which the remaining results are left to Excel.
const MAX_WORK: usize = 20_000_000;
const MAX_RANGE_CELLS: usize = 1 << 20;

/// The values of a range, or of a computation on ranges, row by row. It is never empty.
pub(super) struct Block {
    pub(super) width: usize,
    pub(super) values: Vec<Outcome>,
}

pub(super) struct Evaluator<'a> {
    cells: &'a BTreeMap<Address, Content>,
    results: HashMap<Address, Outcome>,
    /// Formulas that the current one turned out to need first.
    needed: Vec<Address>,
    work_left: usize,
}

/// The result of every formula.
pub(super) fn results(cells: &BTreeMap<Address, Content>) -> HashMap<Address, Outcome> {
    let mut evaluator = Evaluator { cells, results: HashMap::new(), needed: Vec::new(), work_left: MAX_WORK };
    let mut stack: Vec<_> = cells.keys().rev().map(|address| (*address, false)).collect();
    while let Some((address, resumed)) = stack.pop() {
        let Content::Formula(formula) = &cells[&address] else { continue };
        if !resumed && evaluator.results.contains_key(&address) {
            continue;
        }
        // Whatever reads this cell before it has a result is something that it depends on itself.
        evaluator.results.insert(address, Err(Failure::Circular));
        let outcome = evaluator.block(&formula.expression).and_then(|block| block.values[0].clone());
        if evaluator.needed.is_empty() {
            evaluator.results.insert(address, outcome);
        } else {
            stack.push((address, true));
            stack.extend(evaluator.needed.drain(..).rev().map(|needed| (needed, false)));
        }
    }
    evaluator.results
}

impl Evaluator<'_> {
    pub(super) fn scalar(&mut self, expression: &Expression) -> Outcome {
        match self.block(expression)?.values.as_slice() {
            [only] => only.clone(),
            _ => Err(Failure::Unknown),
        }
    }

    pub(super) fn block(&mut self, expression: &Expression) -> Outcome<Block> {
        match expression {
            Expression::Literal(value) => Ok(Block::of(Ok(value.clone()))),
            Expression::Range(from, to) => self.range(*from, *to),
            Expression::Columns(from, to) => {
                let last_row = self.cells.last_key_value().map_or(0, |(address, _)| address.row);
                self.range(Address { row: 0, column: *from }, Address { row: last_row, column: *to })
            }
            Expression::Chain(first, rest) => rest.iter().try_fold(self.block(first)?, |left, (operator, right)| {
                let right = self.block(right)?;
                self.combine(&left, operator, &right)
            }),
            Expression::Call(call) => {
                let result = call.result(self);
                Ok(Block::of(self.charged(result)?))
            }
        }
    }

    /// Applies an operator value by value. A single value meets every value of the other side.
    pub(super) fn combine(&mut self, left: &Block, operator: &str, right: &Block) -> Outcome<Block> {
        let (larger, smaller) = if left.values.len() < right.values.len() { (right, left) } else { (left, right) };
        if smaller.values.len() > 1 && !smaller.is_shaped_like(larger) {
            return Err(Failure::Unknown);
        }
        let pairs = left.values.iter().cycle().zip(right.values.iter().cycle()).take(larger.values.len());
        let values = pairs.map(|pair| match pair {
            (Ok(left), Ok(right)) => self.charged(left.apply(operator, right)),
            (Err(failure), _) | (_, Err(failure)) => Ok(Err(*failure)),
        });
        Ok(Block { width: larger.width, values: values.collect::<Outcome<_>>()? })
    }

    fn range(&mut self, from: Address, to: Address) -> Outcome<Block> {
        let width = usize::from(to.column - from.column) + 1;
        let size = width * (1 + (to.row - from.row) as usize);
        if size > MAX_RANGE_CELLS.min(self.work_left) {
            return Err(Failure::Unknown);
        }
        let addresses =
            (from.row..=to.row).flat_map(|row| (from.column..=to.column).map(move |column| Address { row, column }));
        let values = addresses.map(|address| {
            let value = self.cell(address);
            self.charged(value)
        });
        Ok(Block { width, values: values.collect::<Outcome<_>>()? })
    }

    fn cell(&mut self, address: Address) -> Outcome {
        match self.cells.get(&address) {
            None => Ok(Scalar::Blank),
            Some(Content::Number(number)) => Ok(Scalar::Number(*number)),
            Some(Content::Text(text)) => Ok(Scalar::Text(text.clone())),
            Some(Content::Formula(_)) => match self.results.get(&address) {
                Some(Ok(Scalar::Blank)) => Ok(Scalar::Number(0.into())),
                Some(result) => result.clone(),
                None => {
                    self.needed.push(address);
                    Err(Failure::Unknown)
                }
            },
        }
    }

    /// Hands a value back, unless it uses up the last of the work.
    fn charged(&mut self, value: Outcome) -> Outcome<Outcome> {
        let cost = if let Ok(Scalar::Text(text)) = &value { 1 + text.len() / 8 } else { 1 };
        self.work_left = self.work_left.saturating_sub(cost);
        if self.work_left == 0 { Err(Failure::Unknown) } else { Ok(value) }
    }
}

impl Block {
    fn of(value: Outcome) -> Self {
        Self { width: 1, values: vec![value] }
    }

    pub(super) fn is_shaped_like(&self, other: &Self) -> bool {
        (self.width, self.values.len()) == (other.width, other.values.len())
    }

    /// The value at a row and column that count from one.
    pub(super) fn at(&self, row: usize, column: usize) -> Outcome {
        if row == 0 || column == 0 {
            return Err(WRONG_TYPE);
        }
        let value = self.values.chunks(self.width).nth(row - 1).and_then(|values| values.get(column - 1));
        value.cloned().unwrap_or(Err(Failure::Error(rust_xlsxwriter::CellError::Ref)))
    }
}
