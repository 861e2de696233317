//! A user's own table, and the parameters of a user's own SQL, as the configuration declares them.

use serde::{Deserialize, Serialize};

use crate::{Class, Error, Field, FieldType, Result, Search, Table, Value, names, refuse};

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

/// An `@name` in the SQL of a report or a stored query.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    name: String,
    #[serde(rename = "type")]
    column_type: ColumnType,
    #[serde(default)]
    description: String,
    #[serde(default)]
    values: Vec<String>,
    default: Option<toml::Value>,
    /// Left out, it is null.
    #[serde(default)]
    optional: bool,
}

/// A value that a caller gives by name. Its field's default is null unless it has one.
#[derive(Clone, Debug)]
pub struct Input {
    pub field: Field,
    pub required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Code,
    Text,
    Integer,
    Decimal,
    Date,
    Datetime,
    Boolean,
}

impl Declaration {
    pub(crate) fn table(&self, number: u32, name: &str) -> Result<Table> {
        if self.key.is_empty() || self.columns.len() > MOST_COLUMNS {
            refuse!("a table needs a key, and may have up to {MOST_COLUMNS} columns");
        }
        let columns = || self.columns.iter().map(|column| &*column.name);
        for name in columns().chain([name]) {
            if names::plain(name).is_empty()
                || name.len() > LONGEST_NAME
                || name.starts_with('_')
                || name.contains(['{', '\0'])
            {
                refuse!("\"{name}\" cannot be a name: use 1 to {LONGEST_NAME} bytes, without a leading _ or a {{");
            }
        }
        distinct("columns", columns())?;
        distinct("parts of its key", self.key.iter().map(String::as_str))?;
        if let Some(stray) = self.key.iter().find(|part| !columns().any(|name| name == *part)) {
            refuse!("in its key, {}", names::unknown("column", stray, columns()));
        }
        let field = |(number, column): (u32, &Column)| {
            Ok(Field { number, ..column.column_type.field(&column.name, &column.description, &column.values)? })
        };
        let fields = (1..).zip(&self.columns).map(field).collect::<Result<Vec<_>>>()?;
        let key: Vec<_> = self.key.iter().map(String::as_str).collect();
        Ok(Table::new(number, name, Class::User, &key, fields).about(&self.description))
    }
}

fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    match names.into_iter().find(|name| !seen.insert(names::plain(name))) {
        Some(twice) => refuse!("two {what} are called \"{twice}\", but for case and punctuation"),
        None => Ok(()),
    }
}

impl ColumnType {
    pub fn field(self, name: &str, description: &str, values: &[String]) -> Result<Field> {
        let (field_type, search) = match self {
            Self::Code | Self::Text if !values.is_empty() => {
                (FieldType::Option([&[String::new()], values].concat()), Search::No)
            }
            _ if !values.is_empty() => refuse!("\"{name}\" has values, so its type must be code or text"),
            Self::Code => (FieldType::Code(CODE_LENGTH), Search::Exact),
            Self::Text => (FieldType::Text(TEXT_LENGTH), Search::Fuzzy),
            Self::Integer => (FieldType::Integer, Search::No),
            Self::Decimal => (FieldType::Decimal, Search::No),
            Self::Date => (FieldType::Date, Search::No),
            Self::Datetime => (FieldType::DateTime, Search::No),
            Self::Boolean => (FieldType::Boolean, Search::No),
        };
        Ok(Field { description: description.to_owned(), search, shown: true, ..Field::new(0, name, field_type) })
    }

    /// The type and the allowed values that would declare the field.
    pub fn of(field: &Field) -> (Self, &[String]) {
        match &field.field_type {
            FieldType::Option(members) => (Self::Text, members.strip_prefix(&[String::new()]).unwrap_or(members)),
            FieldType::Code(_) => (Self::Code, &[]),
            FieldType::Text(_) | FieldType::DateFormula => (Self::Text, &[]),
            FieldType::Integer => (Self::Integer, &[]),
            FieldType::Decimal | FieldType::Percent => (Self::Decimal, &[]),
            FieldType::Date => (Self::Date, &[]),
            FieldType::DateTime => (Self::Datetime, &[]),
            FieldType::Boolean => (Self::Boolean, &[]),
        }
    }
}

impl Input {
    pub fn new(name: &str, field_type: FieldType, default: impl Into<Value>, description: &str) -> Self {
        let field = Field::new(0, name, field_type);
        Self { field: Field { default: default.into(), description: description.to_owned(), ..field }, required: false }
    }

    pub fn declared(parameters: &[Parameter]) -> Result<Vec<Self>> {
        let input = |Parameter { name, column_type, description, values, default, optional }: &Parameter| {
            let field = column_type.field(name, description, values)?;
            let default = match default {
                Some(toml::Value::String(text)) => field.parse(text)?,
                Some(toml::Value::Datetime(time)) => field.parse(&time.to_string())?,
                Some(other) => field.parse(&other.to_string())?,
                None => Value::Null,
            };
            Ok(Self { required: !optional && default == Value::Null, field: Field { default, ..field } })
        };
        let inputs = parameters.iter().map(input).collect::<Result<Vec<_>>>()?;
        Self::check_names(&inputs).map(|()| inputs)
    }

    pub fn check_names(inputs: &[Self]) -> Result<()> {
        let all = || inputs.iter().map(|input| &*input.field.name);
        if let Some(name) = all().find(|name| !names::is_identifier(name)) {
            refuse!("\"{name}\" cannot be a parameter: use up to 64 letters, digits and _, starting with a letter");
        }
        distinct("parameters", all())
    }

    /// A value for each input, from those that were given by name. A blank one counts as left out.
    pub fn read<'a>(inputs: &[Self], given: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Vec<Value>> {
        let known = || inputs.iter().map(|input| &*input.field.name);
        let mut texts = vec![None; inputs.len()];
        for (name, text) in given {
            let alike = || known().position(|known| names::plain(known) == names::plain(name));
            let position = known().position(|known| known == name).or_else(alike);
            let position = position.ok_or_else(|| Error::Refused(names::unknown("parameter", name, known())))?;
            if texts[position].replace(text.trim()).is_some() {
                refuse!("{name} is given twice; give it once");
            }
        }
        let value = |(Self { field, required }, text): (&Self, Option<&str>)| match text {
            Some(text) if !text.is_empty() => field.parse(text),
            _ if *required => refuse!("{} needs a value", field.name),
            _ => Ok(field.default.clone()),
        };
        inputs.iter().zip(texts).map(value).collect()
    }
}
