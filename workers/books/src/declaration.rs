//! A user's own table, as the configuration declares it.

use serde::Deserialize;

use crate::{Class, Field, FieldType, Search, Table, names};

const MOST_COLUMNS: usize = 500;
/// PostgreSQL cuts longer names short.
const LONGEST_NAME: usize = 63;
const CODE_LENGTH: usize = 250;
const TEXT_LENGTH: usize = 32_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    #[serde(default)]
    description: String,
    key: Vec<String>,
    columns: Vec<Column>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    column_type: ColumnType,
    #[serde(default)]
    description: String,
    /// The only values allowed.
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ColumnType {
    Code,
    Text,
    Integer,
    Decimal,
    Date,
    Datetime,
    Boolean,
}

impl Declaration {
    pub(crate) fn table(&self, number: u32, name: &str) -> Result<Table, String> {
        if self.key.is_empty() || self.columns.len() > MOST_COLUMNS {
            return Err(format!("a table needs a key, and may have up to {MOST_COLUMNS} columns"));
        }
        let columns = || self.columns.iter().map(|column| &*column.name);
        for name in columns().chain([name]) {
            if names::plain(name).is_empty()
                || name.len() > LONGEST_NAME
                || name.starts_with('_')
                || name.contains(['{', '\0'])
            {
                return Err(format!(
                    "\"{name}\" cannot be a name: use 1 to {LONGEST_NAME} bytes, without a leading _ or a {{"
                ));
            }
        }
        if let Some(twice) =
            columns().find(|name| columns().filter(|other| names::plain(other) == names::plain(name)).count() > 1)
        {
            return Err(format!("two columns are called \"{twice}\", but for case and punctuation"));
        }
        if let Some(stray) = self.key.iter().find(|part| !columns().any(|name| name == *part)) {
            return Err(format!("in its key, {}", names::unknown("column", stray, columns())));
        }
        let fields =
            (1..).zip(&self.columns).map(|(number, column)| column.field(number)).collect::<Result<Vec<_>, _>>()?;
        let key: Vec<_> = self.key.iter().map(String::as_str).collect();
        Ok(Table::new(number, name, Class::User, &key, fields).about(&self.description))
    }
}

impl Column {
    fn field(&self, number: u32) -> Result<Field, String> {
        let (field_type, search) = match self.column_type {
            ColumnType::Code | ColumnType::Text if !self.values.is_empty() => {
                (FieldType::Option([String::new()].into_iter().chain(self.values.clone()).collect()), Search::No)
            }
            _ if !self.values.is_empty() => {
                return Err(format!("\"{}\" has values, so its type must be code or text", self.name));
            }
            ColumnType::Code => (FieldType::Code(CODE_LENGTH), Search::Exact),
            ColumnType::Text => (FieldType::Text(TEXT_LENGTH), Search::Fuzzy),
            ColumnType::Integer => (FieldType::Integer, Search::No),
            ColumnType::Decimal => (FieldType::Decimal, Search::No),
            ColumnType::Date => (FieldType::Date, Search::No),
            ColumnType::Datetime => (FieldType::DateTime, Search::No),
            ColumnType::Boolean => (FieldType::Boolean, Search::No),
        };
        Ok(Field {
            description: self.description.clone(),
            search,
            shown: true,
            ..Field::new(number, &self.name, field_type)
        })
    }
}
