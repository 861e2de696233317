//! The values that a column can hold, and their one spelling as text.

use std::fmt;

use bytes::Bytes;
use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use rust_decimal::Decimal;
use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use smol_str::SmolStr;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    #[default]
    Null,
    Text(SmolStr),
    Integer(i64),
    Decimal(Decimal),
    Boolean(bool),
    Date(NaiveDate),
    DateTime(DateTime<Utc>),
    Bytes(Box<Bytes>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Text,
    Integer,
    Decimal,
    Boolean,
    Date,
    DateTime,
    Bytes,
}

impl Kind {
    /// Reads what [`Value`]'s `Display` wrote.
    pub fn parse(self, text: &str) -> Option<Value> {
        match self {
            Self::Text => Some(text.into()),
            _ if text.is_empty() => Some(Value::Null),
            Self::Integer => text.parse().ok().map(Value::Integer),
            Self::Decimal => text.parse().ok().map(Value::Decimal),
            Self::Boolean => text.parse().ok().map(Value::Boolean),
            Self::Date => text.parse().ok().map(Value::Date),
            Self::DateTime => text.parse().ok().map(Value::DateTime),
            Self::Bytes => None,
        }
    }
}

impl Value {
    /// The text, or nothing for a value of another kind.
    pub fn as_str(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// The number, or zero for a value of another kind.
    pub fn as_decimal(&self) -> Decimal {
        match self {
            Self::Decimal(number) => *number,
            Self::Integer(number) => (*number).into(),
            _ => Decimal::ZERO,
        }
    }

    pub fn as_integer(&self) -> i64 {
        if let Self::Integer(number) = self { *number } else { 0 }
    }

    pub fn as_date(&self) -> Option<NaiveDate> {
        if let Self::Date(date) = self { Some(*date) } else { None }
    }

    /// Null, empty, zero or false.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null | Self::Integer(0) | Self::Boolean(false) => true,
            Self::Text(text) => text.is_empty(),
            Self::Decimal(number) => number.is_zero(),
            _ => false,
        }
    }
}

/// Equal values have equal spellings, which is how SQLite stores decimals, dates and times.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Text(text) => f.pad(text),
            Self::Integer(number) => number.fmt(f),
            Self::Decimal(number) => number.normalize().fmt(f),
            Self::Boolean(flag) => flag.fmt(f),
            Self::Date(date) => date.fmt(f),
            Self::DateTime(time) => f.pad(&time.to_rfc3339_opts(SecondsFormat::Millis, true)),
            Self::Bytes(bytes) => f.write_str(&hex::encode(&**bytes)),
        }
    }
}

/// Decimals are JSON numbers with their exact digits.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_none(),
            Self::Text(text) => to.serialize_str(text),
            Self::Integer(number) => to.serialize_i64(*number),
            Self::Boolean(flag) => to.serialize_bool(*flag),
            Self::Decimal(number) => match number.normalize() {
                whole if whole.scale() == 0 => to.serialize_i128(whole.mantissa()),
                _ => self.to_string().parse::<serde_json::Number>().map_err(S::Error::custom)?.serialize(to),
            },
            _ => to.collect_str(self),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

values_from!(&str => Text, String => Text, &String => Text, i64 => Integer, Decimal => Decimal, bool => Boolean);
values_from!(NaiveDate => Date, DateTime<Utc> => DateTime, Bytes => Bytes);

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
