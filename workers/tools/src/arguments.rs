//! Reading a model's arguments.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use clerkd_books::{Result, names, refuse, spelling};
use rust_decimal::Decimal;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub fn parse_arguments<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    if !arguments.trim_start().starts_with('{') {
        refuse!("the arguments must be one JSON object, not {}", names::shortened(arguments));
    }
    // Tracking the path costs time, so it is done only for the message.
    serde_json::from_str(arguments).or_else(|plain| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(arguments)) {
            Err(located) if plain.is_data() => refuse!("wrong arguments: {located}"),
            _ => refuse!("the arguments are not valid JSON: {plain}"),
        }
    })
}

/// A value as text. Models send `5` and `"5"` alike; a number keeps its exact digits, and null is blank.
#[derive(Clone, Debug, Default)]
pub struct Scalar(pub String);

impl Scalar {
    pub(crate) fn decimal(&self, parameter: &str) -> Result<Decimal> {
        spelling::decimal(self.trim()).or_else(|why| refuse!("{parameter} {why}"))
    }

    pub(crate) fn integer(&self, parameter: &str) -> Result<i64> {
        let whole =
            Some(self.decimal(parameter)?).filter(Decimal::is_integer).and_then(|number| number.try_into().ok());
        whole.map_or_else(|| refuse!("{parameter} must be a whole number"), Ok)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(text) => Ok(Self(text)),
            Value::Null => Ok(Self::default()),
            Value::Array(_) | Value::Object(_) => Err(D::Error::custom("expected a text, a number or a boolean")),
            other => Ok(Self(other.to_string())),
        }
    }
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

impl Deref for Scalar {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Scalar {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Field names with their values. A name that comes twice is kept twice, so that the order cannot decide.
#[derive(Debug, Default)]
pub struct Fields(pub Vec<(String, Scalar)>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of names and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl JsonSchema for Fields {
    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "additionalProperties": true })
    }
}
