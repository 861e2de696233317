//! What can go wrong while a query runs, in the same words on both databases.

use std::time::Duration;

use clerkd_books::Error;

pub(crate) const DIVISION_BY_ZERO: &str = "division by zero; divide by NULLIF(x, 0) to get NULL there";
pub(crate) const OVERFLOW: &str = "a number or a date is out of range";
pub(crate) const SEVERAL_ROWS: &str =
    "a subquery that stands for one value gave several rows; use IN, TOP 1 or an aggregate";
pub(crate) const TOO_LONG: &str = "a text grew beyond 100000 bytes; select less of it";

pub(crate) fn unconvertible(text: &str, noun: &str) -> String {
    let start: String = text.chars().take(80).collect();
    let advice = if matches!(noun, "a date" | "a time") {
        "write dates as YYYY-MM-DD; a blank date is NULL"
    } else {
        "TRY_CAST gives NULL for such text"
    };
    format!("'{start}' cannot be converted to {noun}; {advice}")
}

/// Not the database's fault, and nothing that the compiler foresaw.
pub(crate) fn unforeseen(why: &str) -> Error {
    Error::Refused(format!("the database cannot run this query ({why}); write it in a simpler way"))
}

pub(crate) fn too_slow(limit: Duration) -> Error {
    let advice = "filter earlier, check that each join has a condition, and that a recursive query ends";
    Error::Refused(format!("the query was stopped at its time limit of {limit:?}; {advice}"))
}
