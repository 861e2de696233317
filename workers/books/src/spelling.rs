//! Numbers and dates as people write them. A spelling with two readings is refused, never guessed.

use chrono::{Datelike, NaiveDate};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// The number, if `text` is one with this decimal mark. Thousands may be set apart by the other mark, a space or an
/// apostrophe.
pub fn decimal_with(text: &str, mark: DecimalMark) -> Option<Decimal> {
    let (mark, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let text = text.trim();
    let (sign, digits) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
    let grouped_well = groups.len() == 1
        || ((1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|g| g.len() == 3));
    let all_digits = groups.iter().chain([&fraction]).all(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    if !grouped_well || !all_digits || whole.len() + fraction.len() == 0 {
        return None;
    }
    Decimal::from_str_exact(&format!("{sign}0{}.{fraction}0", groups.concat())).ok().map(|number| number.normalize())
}

/// A lone point is a decimal point, as in JSON; `1,234` could be either, and is refused.
pub fn decimal(text: &str) -> Result<Decimal, String> {
    if let Ok(number) = Decimal::from_str_exact(text)
        && !text.contains('_')
    {
        return Ok(number.normalize());
    }
    match (decimal_with(text, DecimalMark::Point), decimal_with(text, DecimalMark::Comma)) {
        (Some(one), Some(other)) if one != other && text.contains(',') => {
            Err(format!("could be {one} or {other}; write it with a decimal point and no thousands separator"))
        }
        (Some(number), _) | (None, Some(number)) => Ok(number),
        (None, None) => Decimal::from_scientific(text).map_err(|_| "is not a number; write it like 1234.5".to_owned()),
    }
}

const UNMISTAKABLE_DATES: [&str; 9] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d. %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%Y%m%d"];

/// The date, if `text` is one with a four-digit year. The order only matters where day and month both lead.
pub fn date_with(text: &str, order: DateOrder) -> Option<NaiveDate> {
    let numeric = match order {
        DateOrder::DayFirst => ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"],
        DateOrder::MonthFirst => ["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"],
    };
    let text = text.trim();
    let midnights = ["T00:00:00Z", "T00:00:00", " 00:00:00", " 00:00"];
    let text = midnights.iter().find_map(|midnight| text.strip_suffix(midnight)).unwrap_or(text);
    // Most cells of a file are no dates, and trying every format on each would double the time to read it.
    let numbers = || text.split(|c: char| !c.is_ascii_digit()).map(str::len).filter(|digits| *digits > 0);
    if !numbers().any(|digits| digits == 8 || (digits == 4 && numbers().count() > 1)) {
        return None;
    }
    let read = |format: &&str| NaiveDate::parse_from_str(text, format).ok();
    let mut readings = UNMISTAKABLE_DATES.iter().chain(&numeric).filter_map(read);
    readings.find(|date| text.len() >= 8 && (1753..=9999).contains(&date.year()))
}

pub fn date(text: &str) -> Result<NaiveDate, String> {
    match (date_with(text, DateOrder::DayFirst), date_with(text, DateOrder::MonthFirst)) {
        (Some(one), Some(other)) if one != other => Err(format!("could be {one} or {other}; write it as YYYY-MM-DD")),
        (Some(date), _) | (None, Some(date)) => Ok(date),
        (None, None) => Err("is not a date; write it as YYYY-MM-DD".to_owned()),
    }
}
