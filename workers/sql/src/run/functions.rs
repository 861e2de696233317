//! The functions that compiled statements call on SQLite. Each gives null if any argument is null.

use bigdecimal::{BigDecimal, RoundingMode};
use chrono::{DateTime, Datelike, Months, TimeDelta, Utc};
use clerkd_books::{Value, upper_case};
use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, Error, Result};

use super::arithmetic::{self, Outcome};
use super::reading;
use crate::LONGEST_TEXT;
use crate::problems::{OVERFLOW, SEVERAL_ROWS, TOO_LONG, unconvertible};

/// Starts the message of an error that these functions raise.
pub(super) const OWN: &str = "refused: ";
const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

struct Arguments<'a>(&'a Context<'a>);

impl Arguments<'_> {
    fn text(&self, index: usize) -> &str {
        self.0.get_raw(index).as_str().unwrap_or_default()
    }

    fn integer(&self, index: usize) -> i64 {
        self.0.get_raw(index).as_i64().unwrap_or_default()
    }

    /// Zero for a negative number.
    fn size(&self, index: usize) -> usize {
        usize::try_from(self.integer(index)).unwrap_or_default()
    }

    /// What was read from the first argument; the second says whether a failure is an error.
    fn read<T>(&self, value: Option<T>, noun: &str) -> Outcome<Option<T>> {
        if value.is_none() && self.integer(1) != 0 { Err(unconvertible(self.text(0), noun)) } else { Ok(value) }
    }
}

fn own(why: impl std::fmt::Display) -> Error {
    Error::UserFunctionError(format!("{OWN}{why}").into())
}

fn define<T: Into<Stored>>(
    connection: &Connection,
    name: &str,
    function: impl Fn(Arguments<'_>) -> Outcome<T> + Send + 'static,
) -> Result<()> {
    connection.create_scalar_function(name, -1, FLAGS, move |context| {
        if (0..context.len()).any(|index| context.get_raw(index) == ValueRef::Null) {
            return Ok(Stored::Null);
        }
        function(Arguments(context)).map(Into::into).map_err(own)
    })
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    for symbol in ["+", "-", "*", "/", "%"] {
        define(connection, symbol, move |it| match it.0.get_raw(0) {
            ValueRef::Integer(left) => arithmetic::on_integers(symbol, left, it.integer(1)).map(Stored::from),
            _ => arithmetic::on_decimals(symbol, it.text(0), it.text(1)).map(Stored::from),
        })?;
    }
    define(connection, "decimal_round", |it| arithmetic::round(it.text(0), it.integer(1), RoundingMode::HalfUp))?;
    define(connection, "decimal_trunc", |it| arithmetic::round(it.text(0), it.integer(1), RoundingMode::Down))?;
    define(connection, "decimal_ceiling", |it| arithmetic::round(it.text(0), 0, RoundingMode::Ceiling))?;
    define(connection, "decimal_floor", |it| arithmetic::round(it.text(0), 0, RoundingMode::Floor))?;
    define(connection, "decimal_sqrt", |it| arithmetic::spell(&arithmetic::read(it.text(0))?.sqrt().ok_or(OVERFLOW)?))?;
    define(connection, "decimal_rank", |it| Ok(arithmetic::rank(it.text(0))))?;
    define(connection, "whole", |it| {
        Ok(it.text(0).split('.').next().unwrap_or_default().parse::<i64>().or(Err(OVERFLOW))?)
    })?;
    define(connection, "spell_number", |it| arithmetic::padded(it.text(0), it.size(1), it.size(2), it.size(3) > 0))?;

    define(connection, "read_integer", |it| it.read(reading::integer(it.text(0)), "a whole number"))?;
    define(connection, "read_decimal", |it| {
        it.read(reading::decimal(it.text(0)), "a number")?.as_ref().map(arithmetic::spell).transpose()
    })?;
    define(connection, "read_time", |it| {
        Ok(it.read(reading::time(it.text(0)), "a date")?.map(|time| Value::from(time).to_string()))
    })?;
    define(connection, "add_months", |it| {
        let months = Months::new(u32::try_from(it.integer(1).unsigned_abs()).or(Err(OVERFLOW))?);
        moved(it.text(0), |time| {
            if it.integer(1) < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) }
        })
    })?;
    define(connection, "add_milliseconds", |it| {
        moved(it.text(0), |time| time.checked_add_signed(TimeDelta::try_milliseconds(it.integer(1))?))
    })?;

    define(connection, "fold", |it| Ok(upper_case(it.text(0))))?;
    define(connection, "lower_case", |it| Ok(it.text(0).to_lowercase()))?;
    define(connection, "reverse", |it| Ok(it.text(0).chars().rev().collect::<String>()))?;
    define(connection, "bounded", |it| fitting(it.text(0).len()).map(|()| it.text(0).to_owned()))?;
    define(connection, "repeat_text", |it| {
        fitting(it.text(0).len().saturating_mul(it.size(1))).map(|()| it.text(0).repeat(it.size(1)))
    })?;
    define(connection, "slice", |it| {
        let end = usize::try_from(it.integer(1).saturating_add(it.integer(2)).saturating_sub(1)).unwrap_or_default();
        Ok(it.text(0).chars().take(end).skip(it.size(1).saturating_sub(1)).collect::<String>())
    })?;
    define(connection, "find_text", |it| Ok(find(it.text(0), it.text(1), it.size(2).saturating_sub(1))))?;
    define(connection, "replace_text", |it| replace(it.text(0), it.text(1), it.text(2)))?;

    connection.create_aggregate_function("sole", 1, FLAGS, Sole)?;
    connection.create_window_function("decimal_sum", 1, FLAGS, DecimalSum)
}

fn moved(time: &str, by: impl Fn(DateTime<Utc>) -> Option<DateTime<Utc>>) -> Outcome<String> {
    let time = time.parse().ok().and_then(by).filter(|time| (1..=9999).contains(&time.year()));
    Ok(Value::from(time.ok_or(OVERFLOW)?).to_string())
}

fn fitting(bytes: usize) -> Outcome<()> {
    if bytes > LONGEST_TEXT { Err(TOO_LONG.to_owned()) } else { Ok(()) }
}

/// The position of `wanted` in any case, counted from 1; or 0.
fn find(wanted: &str, text: &str, skipped: usize) -> i64 {
    let rest: String = upper_case(text).chars().skip(skipped).collect();
    let found = rest.find(&upper_case(wanted)).filter(|_| !wanted.is_empty());
    found.map_or(0, |end| (skipped + rest[..end].chars().count() + 1) as i64)
}

/// Finds `old` in any case.
fn replace(text: &str, old: &str, new: &str) -> Outcome<String> {
    if old.is_empty() {
        return Ok(text.to_owned());
    }
    let (mut letters, mut replaced) = (text.chars(), String::new());
    for (index, between) in upper_case(text).split(&upper_case(old)).enumerate() {
        if index > 0 {
            letters.nth(old.chars().count() - 1);
            replaced += new;
        }
        replaced.extend(letters.by_ref().take(between.chars().count()));
        fitting(replaced.len())?;
    }
    Ok(replaced)
}

/// The value of the only row.
struct Sole;

impl Aggregate<Option<Stored>, Option<Stored>> for Sole {
    fn init(&self, _: &mut Context<'_>) -> Result<Option<Stored>> {
        Ok(None)
    }

    fn step(&self, context: &mut Context<'_>, seen: &mut Option<Stored>) -> Result<()> {
        seen.replace(context.get(0)?).map_or(Ok(()), |_| Err(own(SEVERAL_ROWS)))
    }

    fn finalize(&self, _: &mut Context<'_>, seen: Option<Option<Stored>>) -> Result<Option<Stored>> {
        Ok(seen.flatten())
    }
}

struct DecimalSum;

#[derive(Default)]
struct Total {
    sum: BigDecimal,
    count: i64,
}

impl Total {
    /// Adds the argument for a `direction` of 1, and takes it away for -1.
    fn enter(&mut self, context: &Context<'_>, direction: i64) -> Result<()> {
        if let Some(text) = context.get_raw(0).as_str_or_null()? {
            let number = arithmetic::read(text).map_err(own)?;
            self.sum += if direction > 0 { number } else { -number };
            self.count += direction;
        }
        Ok(())
    }
}

impl Aggregate<Total, Option<String>> for DecimalSum {
    fn init(&self, _: &mut Context<'_>) -> Result<Total> {
        Ok(Total::default())
    }

    fn step(&self, context: &mut Context<'_>, total: &mut Total) -> Result<()> {
        total.enter(context, 1)
    }

    fn finalize(&self, _: &mut Context<'_>, mut total: Option<Total>) -> Result<Option<String>> {
        self.value(total.as_mut())
    }
}

impl WindowAggregate<Total, Option<String>> for DecimalSum {
    fn value(&self, total: Option<&mut Total>) -> Result<Option<String>> {
        total.filter(|total| total.count > 0).map(|total| arithmetic::spell(&total.sum).map_err(own)).transpose()
    }

    fn inverse(&self, context: &mut Context<'_>, total: &mut Total) -> Result<()> {
        total.enter(context, -1)
    }
}
