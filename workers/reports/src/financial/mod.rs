//! Financial reports (account schedules): a row definition crossed with a column definition.

mod formula;
mod periods;
mod sheet;

use std::sync::Arc;

use chrono::NaiveDate;
use clerkd_books::{FieldType, Input, Record, Result, Value, refuse, rounded};
use rust_decimal::Decimal;

use self::sheet::{BASE, Formulas, Sheet, is_formula, shown};
use crate::Source;
use crate::chart::{ACCOUNTS, ENTRIES};
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts};

pub(crate) const REPORTS: &str = "Financial Report";
const ROWS: &str = "Acc. Schedule Line";
const COLUMNS: &str = "Column Layout";
const MOST_ROWS: usize = 2000;
const MOST_COLUMNS: usize = 50;

pub(crate) fn page(report: &Record, today: NaiveDate, first_month: u32) -> Page {
    let name = report.text(if report.has("Description") { "Description" } else { "Name" });
    let about = "Financial report (account schedule)";
    Page {
        options: vec![
            Input::new("StartDate", FieldType::Date, periods::fiscal_year_start(today, first_month), "The first day"),
            Input::new("EndDate", FieldType::Date, today, "The last day"),
        ],
        ..Page::new(report.text("Name"), name, about, &[REPORTS, ROWS, COLUMNS, ACCOUNTS, ENTRIES])
    }
}

pub(crate) async fn run(
    source: Source<'_>,
    report: &Record,
    request: &Request,
    first_month: u32,
) -> Result<Vec<Section>> {
    let period = request.period()?;
    let rows = definition(source, ROWS, &report["Financial Report Row Group"], MOST_ROWS).await?;
    let columns = match &report["Financial Report Column Group"] {
        none if none.is_blank() => vec![Arc::new(Record::blank(&source.draft.table(COLUMNS)?, &[]))],
        name => definition(source, COLUMNS, name, MOST_COLUMNS).await?,
    };
    let formulas = Formulas::parse(&rows, &columns)?;
    let periods = columns.iter().map(|column| periods::of_column(column, period, first_month));
    let periods = periods.collect::<Result<Vec<_>>>()?;
    let mut sheet = Sheet::read(source, &rows, &columns, &periods).await?;

    let header = |column: &Arc<Record>| {
        column[if column.has("Column Header") { "Column Header" } else { "Column Type" }].to_string()
    };
    let mut grid = Grid::new(&["Row", "Description"], columns.iter().map(|column| Column::amount(&header(column))));
    for (at, row) in rows.iter().enumerate() {
        if row.text("Show") == "No" || row.text("Totaling Type") == BASE {
            continue;
        }
        let mut cells = cells![&row["Row No."], &row["Description"]];
        if !row.has("Totaling") {
            grid.push(Style::Heading, cells);
            continue;
        }
        for column in 0..columns.len() {
            cells.push(displayed(row, sheet.cell(&formulas, at, column)?).into());
        }
        if row.text("Show") != "If Any Column Not Zero" || !cells[2..].iter().all(Value::is_blank) {
            grid.push(if is_formula(row) { Style::Total } else { Style::Plain }, cells);
        }
    }
    grid.drop_blank(&["Row"]);
    let about = [("Period", period.to_string()), ("Amounts in", source.currency(""))];
    let notes = sheet.divided_by_zero.then(|| "Where a formula divides by zero, the result is taken as 0.".to_owned());
    Ok(vec![Section { notes: notes.into_iter().collect(), ..Section::of(grid, facts(about)) }])
}

/// Formulas see neither the rounding nor the opposite sign.
fn displayed(row: &Record, figure: Decimal) -> Decimal {
    let figure = if is_formula(row) { shown(row, figure, figure) } else { figure };
    rounded(if row.has("Show Opposite Sign") { -figure } else { figure }, 2)
}

async fn definition(source: Source<'_>, table: &str, name: &Value, most: usize) -> Result<Vec<Arc<Record>>> {
    let table = source.draft.table(table)?;
    let lines = source.draft.find(&table, &[(&table.fields[table.key[0]].name, name.clone())]).await?;
    if !(1..=most).contains(&lines.len()) {
        refuse!("{} has {} lines for \"{name}\", and a financial report needs 1 to {most}", table.name, lines.len());
    }
    Ok(lines)
}
