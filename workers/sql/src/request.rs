//! What a caller asks, and what it gets back.

use std::sync::Arc;
use std::time::Duration;

use chrono::NaiveDate;
use clerkd_books::{Kind, Table, Value};
use serde::Serialize;

#[derive(Clone, Debug)]
pub struct Query<'a> {
    pub text: &'a str,
    pub parameters: Vec<Parameter>,
    /// The first and last day for calculated fields such as Net Change; either end may be open.
    pub period: (Option<NaiveDate>, Option<NaiveDate>),
    /// A stream has neither this cap nor the next.
    pub most_rows: usize,
    /// Of the rows as JSON.
    pub most_bytes: usize,
    pub time_limit: Duration,
}

/// The value of `@name`.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub value: Value,
}

impl<'a> Query<'a> {
    /// With the limits of an agent's query.
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            parameters: Vec::new(),
            period: (None, None),
            most_rows: 1000,
            most_bytes: 256 * 1024,
            time_limit: Duration::from_secs(15),
        }
    }

    /// Gives `@name` a value of this kind, or null.
    pub fn with(mut self, name: &str, kind: Kind, value: impl Into<Value>) -> Self {
        self.parameters.push(Parameter { name: name.trim_start_matches('@').to_owned(), kind, value: value.into() });
        self
    }
}

#[derive(Debug, Serialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    pub truncated: bool,
    /// Says which cap cut the rows short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

/// What a query returns, and what it reads to do so.
#[derive(Clone, Debug)]
pub struct Shape {
    pub columns: Vec<Column>,
    /// Includes the sources of the calculated fields that it uses.
    pub tables: Vec<Arc<Table>>,
}
