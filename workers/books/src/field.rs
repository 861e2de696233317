//! A field's description, and the one way in which text becomes one of its values.

use chrono::{DateTime, NaiveDateTime, NaiveTime, SubsecRound, Utc};
use clerkd_db::{Kind, Value};
use rust_decimal::Decimal;

use crate::{DateFormula, Error, Result, names, spelling};

/// Business Central's limit for a decimal is just below this.
const TOO_LARGE: i64 = 1_000_000_000_000_000;
const MOST_DECIMALS: u32 = 18;

#[derive(Clone, Debug)]
pub struct Field {
    /// Business Central's field number; in a user's table, the column's position.
    pub number: u32,
    pub name: String,
    pub description: String,
    pub field_type: FieldType,
    pub default: Value,
    /// The table whose key this holds.
    pub relation: Option<&'static str>,
    /// Set for a field that is worked out, not stored.
    pub calculated: Option<Sum>,
    pub search: Search,
    /// Set for a field that only validation fills in; it says what to set instead.
    pub read_only: Option<&'static str>,
    /// The field to copy when an imported file has no column for this one; to one in LCY, only in local currency.
    pub imported_from: Option<&'static str>,
    /// Shown in a record even when blank.
    pub shown: bool,
    /// A change to it waits for review.
    pub bank_detail: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldType {
    /// Upper case, trimmed, and at most this many characters.
    Code(usize),
    Text(usize),
    Integer,
    Decimal,
    /// A decimal from 0 to 100.
    Percent,
    Date,
    DateTime,
    Boolean,
    /// Stored by name, in the order of their ordinals. The blank member is the empty text.
    Option(Vec<String>),
    DateFormula,
}

/// How `lookup_data` treats a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    No,
    /// An identifier: it matches whole or not at all.
    Exact,
    /// A name.
    Fuzzy,
    /// Tells namesakes apart, but is not missed when a search leaves it out.
    Detail,
}

/// A calculated field: the sum of `field` over the rows of `table` that belong to the record.
#[derive(Clone, Debug)]
pub struct Sum {
    pub table: &'static str,
    pub field: &'static str,
    /// Pairs of a field of `table` and the record's field that it must equal.
    pub on: &'static [(&'static str, &'static str)],
    pub negated: bool,
    pub period: Period,
    /// The record's field that, if not blank, holds a filter to use in place of `on`.
    pub totaling: Option<&'static str>,
}

/// What a date filter does to a [`Sum`]; each names the date field of the summed table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Ignored,
    Within(&'static str),
    UpTo(&'static str),
    /// Up to the filter's end, or with no filter up to today.
    DueBy(&'static str),
}

impl FieldType {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Code(_) | Self::Text(_) | Self::Option(_) | Self::DateFormula => Kind::Text,
            Self::Integer => Kind::Integer,
            Self::Decimal | Self::Percent => Kind::Decimal,
            Self::Date => Kind::Date,
            Self::DateTime => Kind::DateTime,
            Self::Boolean => Kind::Boolean,
        }
    }

    /// Only dates and times are ever null.
    pub fn blank(&self) -> Value {
        match (self, self.kind()) {
            (Self::Option(members), _) => members.first().into(),
            (_, Kind::Text) => "".into(),
            (_, Kind::Integer) => 0.into(),
            (_, Kind::Decimal) => Decimal::ZERO.into(),
            (_, Kind::Boolean) => false.into(),
            _ => Value::Null,
        }
    }

    fn parse(&self, text: &str) -> Result<Value, String> {
        match self {
            Self::Option(members) => member(members, text),
            _ if text.is_empty() => Ok(self.blank()),
            Self::Code(most) if text.chars().any(char::is_lowercase) => fitting(&upper_case(text), *most),
            Self::Code(most) | Self::Text(most) => fitting(text, *most),
            Self::Integer | Self::Decimal => self.number(spelling::decimal(text)?),
            Self::Percent => self.number(spelling::decimal(text.trim_end_matches(['%', ' ']))?),
            Self::Date => spelling::date(text).map(Value::Date),
            Self::DateTime => time(text).map(|time| time.trunc_subsecs(3).into()),
            Self::Boolean => match text.to_lowercase().as_str() {
                "true" | "yes" | "1" => Ok(true.into()),
                "false" | "no" | "0" => Ok(false.into()),
                _ => Err("is neither true nor false".to_owned()),
            },
            Self::DateFormula => text.parse::<DateFormula>().and_then(|_| fitting(&upper_case(text), 32)),
        }
    }

    fn number(&self, number: Decimal) -> Result<Value, String> {
        match self {
            Self::Integer if !number.is_integer() => Err("is not a whole number".to_owned()),
            Self::Integer => i64::try_from(number).map(Value::Integer).map_err(|_| "is too large".to_owned()),
            Self::Percent if number < Decimal::ZERO || number > Decimal::ONE_HUNDRED => {
                Err("is not between 0 and 100".to_owned())
            }
            _ if !holds(number) => Err("has more than 15 digits before the decimal point".to_owned()),
            _ if number.scale() > MOST_DECIMALS => Err(format!("has more than {MOST_DECIMALS} decimals")),
            _ => Ok(number.into()),
        }
    }
}

/// Whether a decimal field can hold the number.
pub(crate) fn holds(number: Decimal) -> bool {
    number.abs() < TOO_LARGE.into()
}

/// Letter for letter, as Business Central does it: `ß` does not become `SS`.
pub fn upper_case(text: &str) -> String {
    let upper =
        |letter: char| Some(letter.to_uppercase()).filter(|upper| upper.len() == 1).and_then(|mut upper| upper.next());
    text.chars().map(|letter| upper(letter).unwrap_or(letter)).collect()
}

fn fitting(text: &str, most: usize) -> Result<Value, String> {
    if text.len() > most && text.chars().count() > most {
        return Err(format!("has {} characters, and the field holds {most}", text.chars().count()));
    }
    if text.contains('\0') { Err("holds a NUL character".to_owned()) } else { Ok(text.into()) }
}

/// Case does not matter. Punctuation does not either, but only among words: `A-` is not `A+`, nor `1.5` `15`.
fn member(members: &[String], text: &str) -> Result<Value, String> {
    let loose = |name: &str| {
        let is_words = name.chars().all(|c| c.is_alphabetic() || " _-./()".contains(c)) && !name.ends_with('-');
        if is_words { names::plain(name) } else { name.to_lowercase() }
    };
    let alike = || {
        let wanted = Some(loose(text)).filter(|wanted| !wanted.is_empty() || text.is_empty() || text == "_")?;
        members.iter().find(|member| loose(member) == wanted)
    };
    members.iter().find(|member| *member == text).or_else(alike).map(Value::from).ok_or_else(|| {
        let listed: Vec<_> = members.iter().map(|member| format!("\"{member}\"")).collect();
        format!("is not one of {}", listed.join(", "))
    })
}

/// A time without a zone is UTC.
fn time(text: &str) -> Result<DateTime<Utc>, String> {
    let iso = text.replacen(' ', "T", 1);
    let zoneless = iso.parse::<NaiveDateTime>().or_else(|_| NaiveDateTime::parse_from_str(&iso, "%Y-%m-%dT%H:%M"));
    let zoneless = zoneless.ok().or_else(|| Some(spelling::date(text).ok()?.and_time(NaiveTime::MIN)));
    let time = text.parse().ok().or(zoneless.map(|time| time.and_utc()));
    time.ok_or_else(|| "is not a time; write it like 2027-03-04T13:30:00Z".to_owned())
}

impl Field {
    pub(crate) fn new(number: u32, name: &str, field_type: FieldType) -> Self {
        Self {
            number,
            name: name.to_owned(),
            description: String::new(),
            default: field_type.blank(),
            field_type,
            relation: None,
            calculated: None,
            search: Search::No,
            read_only: None,
            imported_from: None,
            shown: false,
            bank_detail: false,
        }
    }

    pub fn kind(&self) -> Kind {
        self.field_type.kind()
    }

    /// Checks type, length, range and options. Space around the text is dropped; nothing else is cut or guessed.
    pub fn parse(&self, text: &str) -> Result<Value> {
        let text = text.trim();
        self.field_type.parse(text).map_err(|why| self.refusal(text, &why))
    }

    /// As [`parse`](Self::parse), for a number whose spelling the caller has settled.
    pub fn number(&self, number: Decimal) -> Result<Value> {
        match self.kind() {
            Kind::Integer | Kind::Decimal => {
                self.field_type.number(number.normalize()).map_err(|why| self.refusal(&number.to_string(), &why))
            }
            _ => self.parse(&number.to_string()),
        }
    }

    fn refusal(&self, text: &str, why: &str) -> Error {
        Error::Refused(format!("{}: \"{}\" {why}", self.name, names::shortened(text)))
    }
}
