//! Settles how each column spells its numbers and dates, and respells them as `1234.5` and `2027-03-04`.
//!
//! Invariant: a cell with two readings is read as the options or the rest of the file say, or else refused.

use std::borrow::Cow;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use clerkd_books::spelling::{DateOrder, DecimalMark, date_with, decimal_with};
use clerkd_books::{FieldType, Kind};

use super::ReadOptions;
use crate::error::{Result, quoted, refuse};

/// The last words of headers over codes, as in "Sales Account".
const CODE_WORDS: [&str; 8] = ["no", "id", "ref", "reference", "item", "account", "order", "sku"];
/// The same, also as the end of a longer word, as in "Varenr.".
const CODE_ENDINGS: [&str; 5] = ["code", "number", "nummer", "nr", "#"];

/// What a column is known to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Text,
    Numbers,
    Dates,
    /// Numbers if all its cells are numbers, dates if all are dates, and else text.
    Unknown,
}

impl Holds {
    /// What a header alone says: under "Item No." `1.100` is a code, but not under "Item Price" or "Price per Item".
    pub(super) fn under(header: &str) -> Self {
        let letters: Vec<_> = header.chars().collect();
        let continues =
            |a: &char, b: &char| a.is_alphabetic() && (b.is_lowercase() || a.is_uppercase() && b.is_uppercase());
        let words = letters.chunk_by(continues).map(|word| String::from_iter(word).to_lowercase());
        let words: Vec<_> =
            words.filter(|word| word.contains(|c: char| c.is_alphabetic() || "#/".contains(c))).collect();
        match &words[..] {
            [.., rate, _] if rate == "per" || rate == "/" => Self::Unknown,
            [.., last] if CODE_WORDS.contains(&&**last) || CODE_ENDINGS.iter().any(|end| last.ends_with(end)) => {
                Self::Text
            }
            _ => Self::Unknown,
        }
    }
}

impl From<&FieldType> for Holds {
    fn from(field_type: &FieldType) -> Self {
        match field_type.kind() {
            Kind::Integer | Kind::Decimal => Self::Numbers,
            Kind::Date | Kind::DateTime => Self::Dates,
            _ => Self::Text,
        }
    }
}

/// A cell's clean spelling under either convention: decimal point or comma, day or month first.
struct Readings {
    of: Holds,
    each: [Option<String>; 2],
}

impl Readings {
    fn new(cell: &str, holds: Holds) -> Option<Self> {
        let read = |of| {
            let each = match of {
                Holds::Numbers => [DecimalMark::Point, DecimalMark::Comma].map(|mark| number(cell, mark, holds)),
                _ => [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date(cell, order)),
            };
            each.iter().any(Option::is_some).then_some(Self { of, each })
        };
        match holds {
            _ if cell.len() > 60 || !cell.contains(|c: char| c.is_ascii_digit()) => None,
            Holds::Unknown => read(Holds::Numbers).or_else(|| read(Holds::Dates)),
            _ => read(holds),
        }
    }
}

fn number(cell: &str, mark: DecimalMark, holds: Holds) -> Option<String> {
    let is_padding = |c: char| c.is_whitespace() || (holds == Holds::Numbers && "$€£¥".contains(c));
    let cell = cell.trim_matches(is_padding);
    let (cell, unit) = cell.strip_suffix('%').map_or((cell, ""), |number| (number, "%"));
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negative = bracketed.or_else(|| cell.strip_suffix('-')).or_else(|| cell.strip_prefix(['-', '\u{2212}']));
    let digits = negative.unwrap_or(cell).trim_matches(is_padding);
    // Unless the column is known to hold numbers, these are codes and telephone numbers.
    let is_code = digits.starts_with('+') || matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let mut number = decimal_with(digits, mark)
        .filter(|number| number.is_sign_positive() && (holds == Holds::Numbers || !is_code))?;
    let fraction = digits.split_once(if mark == DecimalMark::Point { '.' } else { ',' }).unwrap_or_default().1;
    number.rescale(fraction.len() as u32);
    Some(format!("{}{number}{unit}", if negative.is_some() { "-" } else { "" }))
}

/// A date, perhaps with a time of day. A two-digit year is one from 1970 to 2069.
fn date(cell: &str, order: DateOrder) -> Option<String> {
    let (day, time) = cell.split_at(cell.find(':').and_then(|colon| cell[..colon].rfind(' ')).unwrap_or(cell.len()));
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    let time = match time.trim() {
        "" => NaiveTime::MIN,
        time => formats.iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok())?,
    };
    let day = date_with(day, order).or_else(|| {
        let (rest, year) = day.split_at(day.rfind(['/', '.', '-', ' '])? + 1);
        date_with(&format!("{rest}{}{year}", if year < "70" { 20 } else { 19 }), order).filter(|_| year.len() == 2)
    })?;
    Some(iso(day.and_time(time)))
}

/// A date that has lost its format, and shows as Excel's count of days. Five digits reach from 1927 to 2173.
fn serial_date(cell: &str, epoch: NaiveDate) -> Option<String> {
    let is_serial = matches!(cell.as_bytes(), [b'1'..=b'9', _, _, _, _] | [b'1'..=b'9', _, _, _, _, b'.' | b',', ..]);
    let days: f64 = is_serial.then(|| cell.replace(',', ".").parse().ok())??;
    let elapsed = TimeDelta::try_seconds((days * 86_400.0).round() as i64)?;
    epoch.and_time(NaiveTime::MIN).checked_add_signed(elapsed).filter(|_| (1e4..1e5).contains(&days)).map(iso)
}

/// Midnight is written as the bare date.
pub(super) fn iso(moment: NaiveDateTime) -> String {
    if moment.time() == NaiveTime::MIN { moment.date().to_string() } else { format!("{moment:?}") }
}

/// What the text cells of one column show.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    has_numbers: bool,
    has_dates: bool,
    has_text: bool,
    /// For each convention, a cell that can be read in no other way.
    proofs: [Option<String>; 2],
}

impl Evidence {
    pub(super) fn add(&mut self, cell: &str, holds: Holds) {
        if holds == Holds::Text || cell.is_empty() || !self.is_uniform(holds) {
            return;
        }
        let Some(Readings { of, each }) = Readings::new(cell, holds) else { return self.has_text = true };
        *(if of == Holds::Numbers { &mut self.has_numbers } else { &mut self.has_dates }) = true;
        if each[0].is_some() != each[1].is_some() {
            self.proofs[usize::from(each[1].is_some())].get_or_insert_with(|| cell.to_owned());
        }
    }

    fn is_uniform(&self, holds: Holds) -> bool {
        holds != Holds::Unknown || !(self.has_text || (self.has_numbers && self.has_dates))
    }
}

pub(super) struct Speller<'a> {
    pub(super) options: &'a ReadOptions,
    pub(super) headers: &'a [String],
    pub(super) holds: &'a [Holds],
    /// A comma between cells makes a lone point a decimal point.
    pub(super) comma_separated: bool,
    /// The day that Excel numbers 0.
    pub(super) epoch: Option<NaiveDate>,
    /// Reads the whole file. It runs at most once, and for a clean file never.
    pub(super) survey: &'a dyn Fn() -> Result<Vec<Evidence>>,
    pub(super) evidence: Option<Vec<Evidence>>,
}

impl Speller<'_> {
    /// A cell that has no reading is handed on as it is.
    pub(super) fn respell<'c>(&mut self, column: usize, cell: &'c str, typed: bool) -> Result<Cow<'c, str>> {
        let holds = self.holds[column];
        if holds == Holds::Dates
            && let Some(moment) = self.epoch.and_then(|epoch| serial_date(cell, epoch))
        {
            return Ok(moment.into());
        }
        let is_known_text = self.evidence.as_ref().is_some_and(|evidence| !evidence[column].is_uniform(holds));
        if typed || holds == Holds::Text || is_known_text || self.is_clean(cell) {
            return Ok(cell.into());
        }
        let Some(Readings { of, each }) = Readings::new(cell, holds) else { return Ok(cell.into()) };
        if holds == Holds::Unknown && !self.evidence()?[column].is_uniform(holds) {
            return Ok(cell.into());
        }
        let chosen = match of {
            Holds::Numbers => self.options.decimal.map(|mark| usize::from(mark == DecimalMark::Comma)),
            _ => self.options.dates.map(|order| usize::from(order == DateOrder::MonthFirst)),
        };
        let convention = match (chosen, &each) {
            (_, [one, other]) if one == other => 0,
            (Some(chosen), _) => chosen,
            (None, [_, other]) if of == Holds::Numbers && each.contains(&None) => usize::from(other.is_some()),
            (None, _) => self.settle(column, cell, of, &each)?,
        };
        match each.into_iter().nth(convention).flatten() {
            Some(clean) => Ok(clean.into()),
            None => refuse!("{} is not spelt as {} says", quoted(cell), options(of)[convention]),
        }
    }

    /// Whether the cell is an ISO date, or a number that nobody would read in another way.
    fn is_clean(&self, cell: &str) -> bool {
        let digits = cell.strip_prefix('-').unwrap_or(cell);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let point_is_decimal = self.options.decimal.map_or(self.comma_separated, |mark| mark == DecimalMark::Point);
        let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        (is_number && (fraction.len() != 3 || point_is_decimal))
            || matches!(
                cell.as_bytes(),
                [b'1' | b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', _, _, b'-', _, _, ..]
            )
    }

    /// The convention that the column proves, or else the one that all the other columns of its kind prove.
    fn settle(&mut self, column: usize, cell: &str, of: Holds, each: &[Option<String>; 2]) -> Result<usize> {
        let (holds, header, [one_option, other_option]) = (self.holds, &self.headers[column], options(of));
        let evidence = self.evidence()?;
        let alike = evidence
            .iter()
            .zip(holds)
            .filter(|(other, holds)| other.is_uniform(**holds) && other.has_numbers == (of == Holds::Numbers));
        let elsewhere = [0, 1].map(|convention| alike.clone().any(|(other, _)| other.proofs[convention].is_some()));
        match (&evidence[column].proofs, elsewhere) {
            ([Some(_), None], _) | ([None, None], [true, false]) => Ok(0),
            ([None, Some(_)], _) | ([None, None], [false, true]) => Ok(1),
            ([Some(one), Some(other)], _) => {
                refuse!("{header} has both {} and {}; spell its values in one way", quoted(one), quoted(other))
            }
            ([None, None], _) => {
                let [one, other] = each.each_ref().map(|reading| reading.as_deref().unwrap_or_default());
                refuse!("{} could be {one} or {other}; give {one_option} or {other_option}", quoted(cell))
            }
        }
    }

    fn evidence(&mut self) -> Result<&[Evidence]> {
        let evidence = self.evidence.take().map_or_else(self.survey, Ok)?;
        Ok(self.evidence.insert(evidence))
    }
}

fn options(of: Holds) -> [&'static str; 2] {
    if of == Holds::Numbers {
        ["--decimal point", "--decimal comma"]
    } else {
        ["--dates day-first", "--dates month-first"]
    }
}
