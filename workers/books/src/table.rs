//! A table's description: the one source of its storage, validation order, SQL names, import and tools.

use std::fmt;

use foldhash::HashMap;

use crate::rules::Rules;
use crate::{Field, Key, Result, Value, names, refuse};

/// What a table is for, which decides who may write it and how it is cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Customers, items, accounts. A relation to one always holds.
    Master,
    /// Terms, units, series. A relation to one holds once the company has any of it.
    Setup,
    /// Read-only to agents.
    Ledger,
    Document,
    DocumentLine,
    Journal,
    /// Written by a tool of its own, as part of another record: attachments and dimension sets.
    Detail,
    /// Declared in the configuration.
    User,
}

impl Class {
    /// Whether agents enter it with the document and journal tools, and need no grant to.
    pub fn is_paperwork(self) -> bool {
        matches!(self, Self::Document | Self::DocumentLine | Self::Journal)
    }

    /// Whether changes are announced in the change feed, so that processes can cache the table.
    pub fn is_followed(self) -> bool {
        matches!(self, Self::Master | Self::Setup | Self::Ledger | Self::User)
    }
}

pub struct Table {
    /// The position in the [`Catalog`](crate::Catalog). It is never stored.
    pub id: usize,
    pub number: u32,
    pub name: String,
    pub aliases: &'static [&'static str],
    pub description: String,
    pub class: Class,
    pub fields: Vec<Field>,
    /// Positions in `fields`.
    pub key: Vec<usize>,
    pub indexes: Vec<Vec<usize>>,
    /// Fields that are validated first, in this order; the rest follow as declared.
    pub(crate) validated_first: Vec<usize>,
    pub(crate) rules: Option<Box<dyn Rules>>,
    positions: HashMap<String, usize>,
}

impl Table {
    pub(crate) fn new(number: u32, name: &str, class: Class, key: &[&str], fields: impl Into<Vec<Field>>) -> Self {
        let fields: Vec<Field> = fields.into();
        let positions = fields.iter().enumerate().map(|(position, field)| (field.name.clone(), position)).collect();
        let mut table = Self {
            id: 0,
            number,
            name: name.to_owned(),
            aliases: &[],
            description: String::new(),
            class,
            fields,
            key: Vec::new(),
            indexes: Vec::new(),
            validated_first: Vec::new(),
            rules: None,
            positions,
        };
        table.key = table.positions(key);
        table
    }

    pub(crate) fn about(self, description: &str) -> Self {
        Self { description: description.to_owned(), ..self }
    }

    pub(crate) fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(crate) fn indexed(mut self, fields: &[&str]) -> Self {
        self.indexes.push(self.positions(fields));
        self
    }

    pub(crate) fn validated(self, rules: impl Rules + 'static, first: &[&str]) -> Self {
        Self { rules: Some(Box::new(rules)), validated_first: self.positions(first), ..self }
    }

    fn positions(&self, fields: &[&str]) -> Vec<usize> {
        fields.iter().map(|name| self.position(name)).collect()
    }

    /// The position of a field that the code names.
    ///
    /// # Panics
    /// If there is none. Names from outside go through [`resolve`](Self::resolve).
    pub fn position(&self, name: &str) -> usize {
        *self.positions.get(name).unwrap_or_else(|| panic!("{} has no field {name}", self.name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The position of a field that a person or a model names, in any case and with or without its punctuation.
    pub fn resolve(&self, name: &str) -> Result<usize> {
        if let Some(position) = self.positions.get(name) {
            return Ok(*position);
        }
        let plain = names::plain(name);
        match self.fields.iter().position(|field| names::plain(&field.name) == plain) {
            Some(position) => Ok(position),
            None => refuse!("in {} {}", self.name, names::unknown("field", name, self.fields.iter().map(|f| &*f.name))),
        }
    }

    /// Reads field names and values from outside, to positions and typed values.
    pub fn parse_fields(&self, fields: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Vec<(usize, Value)>> {
        let parse = |name: &str, text: &str| {
            let position = self.resolve(name)?;
            Ok((position, self.fields[position].parse(text)?))
        };
        fields.iter().map(|(name, text)| parse(name.as_ref(), text.as_ref())).collect()
    }

    /// The fields that have a column, with their positions.
    pub fn stored(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| field.calculated.is_none())
    }

    pub fn key_fields(&self) -> impl Iterator<Item = &Field> {
        self.key.iter().map(|position| &self.fields[*position])
    }

    /// Reads a key from its parts; parts that are left out at the end are blank.
    pub fn parse_key(&self, parts: &[impl AsRef<str>]) -> Result<Key> {
        if parts.iter().skip(self.key.len()).any(|part| !part.as_ref().trim().is_empty()) {
            refuse!("the key of {} is only {}", self.name, self.key_names());
        }
        let part = |index: usize| parts.get(index).map_or("", AsRef::as_ref);
        let key = self.key_fields().enumerate().map(|(index, field)| field.parse(part(index))).collect::<Result<Key>>();
        key.map_err(|error| error.within(format_args!("the key of {} is {}", self.name, self.key_names())))
    }

    pub fn key_names(&self) -> String {
        self.key_fields().map(|field| &*field.name).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
