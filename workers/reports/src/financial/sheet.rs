//! The figures of a financial report: sums of accounts, and formulas over them.

use std::sync::Arc;

use clerkd_books::{Filter, Record, Result, refuse};
use rust_decimal::Decimal;

use super::formula::{Formula, Operand, Peers, apply};
use super::periods;
use crate::Source;
use crate::chart::{ACCOUNTS, Amount, Measures};
use crate::view::Period;

pub(super) const BASE: &str = "Set Base For Percent";
const MOST_DEPTH: usize = 100;

pub(super) struct Sheet<'a> {
    rows: &'a [Arc<Record>],
    columns: &'a [Arc<Record>],
    /// By row and then by column; none for a formula that is not worked out yet.
    cells: Vec<Vec<Option<Decimal>>>,
    /// The cells that are being worked out.
    pending: Vec<(usize, usize)>,
    pub(super) divided_by_zero: bool,
}

pub(super) struct Formulas {
    rows: Vec<Option<Formula>>,
    columns: Vec<Option<Formula>>,
}

pub(super) fn is_formula(row: &Record) -> bool {
    ["Formula", BASE].contains(&row.text("Totaling Type")) && row.has("Totaling")
}

/// The amount, unless the row only shows those of the other sign.
pub(super) fn shown(row: &Record, balance: Decimal, amount: Decimal) -> Decimal {
    match row.text("Show") {
        "When Positive Balance" if balance < Decimal::ZERO => Decimal::ZERO,
        "When Negative Balance" if balance > Decimal::ZERO => Decimal::ZERO,
        _ => amount,
    }
}

impl Formulas {
    pub(super) fn parse(rows: &[Arc<Record>], columns: &[Arc<Record>]) -> Result<Self> {
        let all = |records: &[Arc<Record>], field, text, has_one: fn(&Record) -> bool| {
            let parse = |own: usize| Formula::parse(records[own].text(text), &Peers { records, field, own });
            (0..records.len()).map(|own| has_one(&records[own]).then(|| parse(own)).transpose()).collect::<Result<_>>()
        };
        Ok(Self {
            rows: all(rows, "Row No.", "Totaling", is_formula)?,
            columns: all(columns, "Column No.", "Formula", |column| column.text("Column Type") == "Formula")?,
        })
    }
}

impl<'a> Sheet<'a> {
    /// Reads every cell that is a sum of accounts. `periods` are those of the columns.
    pub(super) async fn read(
        source: Source<'_>,
        rows: &'a [Arc<Record>],
        columns: &'a [Arc<Record>],
        periods: &[Period],
    ) -> Result<Self> {
        let mut measures = Measures::default();
        let mut places = |row: &Record, (column, period): (&Arc<Record>, &Period)| {
            let sums_accounts = row.has("Totaling") && !is_formula(row) && column.text("Column Type") != "Formula";
            let period = periods::of_cell(row, column, *period).filter(|_| sums_accounts)?;
            let amount = match row.text("Amount Type") {
                "Debit Amount" => Amount::Debit,
                "Credit Amount" => Amount::Credit,
                _ => Amount::Net,
            };
            Some((measures.place(period, Amount::Net), measures.place(period, amount)))
        };
        let places: Vec<Vec<_>> =
            rows.iter().map(|row| columns.iter().zip(periods).map(|column| places(row, column)).collect()).collect();
        let accounts = measures.accounts(source).await?;

        let table = source.draft.table(ACCOUNTS)?;
        let cells = |(row, places): (&Arc<Record>, Vec<_>)| {
            if is_formula(row) {
                return Ok(vec![None; columns.len()]);
            }
            let filter = Filter::parse(&table.fields[table.position("No.")], row.text("Totaling"));
            let filter = filter.map_err(|error| error.within(format!("in {row}")))?;
            let of_posting = row.text("Totaling Type") == "Posting Accounts";
            let named = accounts.iter().filter(|account| filter.matches(&account.record["No."]));
            let named: Vec<_> =
                named.filter(|it| (it.record.text("Account Type") == "Posting") == of_posting).collect();
            let sum =
                |(net, wanted): (usize, usize)| named.iter().map(|it| shown(row, it.sums[net], it.sums[wanted])).sum();
            let cell = |(column, place): (&Arc<Record>, Option<_>)| {
                (column.text("Column Type") != "Formula").then(|| place.map_or(Decimal::ZERO, sum))
            };
            Ok(columns.iter().zip(places).map(cell).collect())
        };
        let cells = rows.iter().zip(places).map(cells).collect::<Result<_>>()?;
        Ok(Self { rows, columns, cells, pending: Vec::new(), divided_by_zero: false })
    }

    /// Where a row's formula meets a column's, the column's holds.
    pub(super) fn cell(&mut self, formulas: &Formulas, row: usize, column: usize) -> Result<Decimal> {
        if let Some(known) = self.cells[row][column] {
            return Ok(known);
        }
        let (across, down) = (formulas.columns[column].as_ref(), formulas.rows[row].as_ref());
        let owner = if across.is_some() { &self.columns[column] } else { &self.rows[row] };
        if self.pending.contains(&(row, column)) {
            refuse!("the formula of {owner} is circular: it depends on its own result");
        }
        if self.pending.len() > MOST_DEPTH {
            refuse!("the formula of {owner} rests on others more than {MOST_DEPTH} deep");
        }
        let Some(formula) = across.or(down) else { return Ok(Decimal::ZERO) };
        self.pending.push((row, column));
        let mut by_zero = false;
        let result = formula.evaluate(&mut by_zero, |Operand { positions, of_base }| {
            let place = |row, position| if across.is_some() { (row, position) } else { (position, column) };
            let sum = self.sum(formulas, positions.iter().map(|position| place(row, *position)))?;
            if !of_base {
                return Ok(sum);
            }
            let base = self.rows[..=row].iter().rposition(|row| row.text("Totaling Type") == BASE);
            match base.or_else(|| self.rows.iter().position(|row| row.text("Totaling Type") == BASE)) {
                Some(base) if across.is_some() => {
                    let whole = self.sum(formulas, positions.iter().map(|position| place(base, *position)))?;
                    apply(sum, '%', whole, &mut self.divided_by_zero)
                }
                _ => refuse!("{owner} ends a name with %, which is for columns and needs a row of type {BASE}"),
            }
        })?;
        self.pending.pop();
        self.divided_by_zero |= by_zero;
        self.cells[row][column] = Some(result);
        Ok(result)
    }

    fn sum(&mut self, formulas: &Formulas, mut cells: impl Iterator<Item = (usize, usize)>) -> Result<Decimal> {
        cells.try_fold(Decimal::ZERO, |sum, (row, column)| {
            apply(sum, '+', self.cell(formulas, row, column)?, &mut false)
        })
    }
}
