//! The days that a cell of a financial report covers.

use chrono::{Datelike, Months, NaiveDate};
use clerkd_books::{DateFormula, Error, Record, Result};

use crate::view::Period;

pub(super) fn fiscal_year_start(date: NaiveDate, first_month: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(date.year() - i32::from(date.month() < first_month), first_month, 1)
}

/// The report's period, moved by the column's comparison formula and then shaped by its type.
pub(super) fn of_column(column: &Record, period: Period, first_month: u32) -> Result<Period> {
    let shaped = || {
        let formula = column.text("Comparison Date Formula").parse::<DateFormula>().ok()?;
        let (first, mut last) = (formula.from(period.0?)?, formula.from(period.1?)?);
        // Whole months stay whole: a month before February is all of January.
        if period.0?.day() == 1 && first.day() == 1 && period.1?.succ_opt()?.day() == 1 {
            last = last.with_day(last.num_days_in_month().into())?;
        }
        let year_start = fiscal_year_start(last, first_month)?;
        let year_end = year_start.checked_add_months(Months::new(12))?.pred_opt()?;
        let (first, last) = match column.text("Column Type") {
            "Year to Date" => (year_start, last),
            "Month to Date" => (last.with_day(1)?, last),
            "Rest of Fiscal Year" => (last.succ_opt()?, year_end),
            "Entire Fiscal Year" => (year_start, year_end),
            _ => (first, last),
        };
        Some(Period(Some(first), Some(last)))
    };
    shaped().ok_or_else(|| Error::Refused(format!("the Comparison Date Formula of {column} leads out of the calendar")))
}

/// None where the row asks for one end of the period and the column for the other.
pub(super) fn of_cell(row: &Record, column: &Record, period: Period) -> Option<Period> {
    const START: &str = "Beginning Balance";
    const END: &str = "Balance at Date";
    match (row.text("Row Type"), column.text("Column Type")) {
        (START, END) | (END, START) => None,
        (START, _) | (_, START) => period.before(),
        (END, _) | (_, END) => Some(period.up_to_end()),
        _ => Some(period),
    }
}
