//! Typed pieces of SQL, and putting them together.
//!
//! Invariant: a term's SQL needs no parentheses around it. On PostgreSQL its integers are `bigint` and its text has
//! the collation "C". On SQLite its decimals, dates and times are text in their one spelling, so `=` is exact.

use clerkd_books::{Field, FieldType, Kind, Table, Value};
use clerkd_db::Dialect;

use super::Compiler;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// A bare `NULL`, which fits any other type.
    Null,
    Text,
    /// Text that is known to be in upper case, so that it compares as it stands.
    Code,
    /// A member of the option field with this table id and position.
    Option(usize, usize),
    Integer,
    Decimal,
    Boolean,
    Date,
    DateTime,
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub(super) sql: String,
    pub(super) ty: Type,
    pub(super) constant: Option<Value>,
    /// PostgreSQL can then sort it by an index.
    pub(super) never_null: bool,
    /// After a cast to `DECIMAL(10, 2)`, it becomes text with so many places.
    pub(super) places: Option<i64>,
}

impl Type {
    pub(super) fn of_field(table: &Table, position: usize) -> Self {
        let Field { field_type, .. } = &table.fields[position];
        match field_type {
            FieldType::Code(_) => Self::Code,
            FieldType::Option(_) => Self::Option(table.id, position),
            _ => Self::of_kind(field_type.kind()),
        }
    }

    pub(super) fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::Text | Kind::Bytes => Self::Text,
            Kind::Integer => Self::Integer,
            Kind::Decimal => Self::Decimal,
            Kind::Boolean => Self::Boolean,
            Kind::Date => Self::Date,
            Kind::DateTime => Self::DateTime,
        }
    }

    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Null | Self::Text | Self::Code | Self::Option(..) => Kind::Text,
            Self::Integer => Kind::Integer,
            Self::Decimal => Kind::Decimal,
            Self::Boolean => Kind::Boolean,
            Self::Date => Kind::Date,
            Self::DateTime => Kind::DateTime,
        }
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Code | Self::Option(..))
    }

    pub(super) fn noun(self) -> &'static str {
        match self.kind() {
            Kind::Text | Kind::Bytes => "text",
            Kind::Integer => "a whole number",
            Kind::Decimal => "a number",
            Kind::Boolean => "true or false",
            Kind::Date => "a date",
            Kind::DateTime => "a time",
        }
    }
}

impl Term {
    pub(super) fn new(sql: impl Into<String>, ty: Type) -> Self {
        Self { sql: sql.into(), ty, constant: None, never_null: false, places: None }
    }

    pub(super) fn null() -> Self {
        Self { constant: Some(Value::Null), ..Self::new("NULL", Type::Null) }
    }

    pub(super) fn is_null(&self) -> bool {
        self.ty == Type::Null || self.constant == Some(Value::Null)
    }

    pub(super) fn constant_text(&self) -> Option<&str> {
        if let Some(Value::Text(text)) = &self.constant { Some(text) } else { None }
    }

    pub(super) fn constant_integer(&self) -> Option<i64> {
        if let Some(Value::Integer(number)) = self.constant { Some(number) } else { None }
    }
}

pub(super) fn joined(terms: &[Term], separator: &str) -> String {
    terms.iter().map(|term| &*term.sql).collect::<Vec<_>>().join(separator)
}

impl Compiler<'_> {
    /// Equal values get the same SQL, so that equal expressions can be told by their SQL.
    pub(super) fn constant(&mut self, value: impl Into<Value>, ty: Type) -> Term {
        let value = value.into();
        let sql = match &value {
            Value::Null => format!("CAST(NULL AS {})", self.dialect.column_type(ty.kind())),
            Value::Integer(number) => number.to_string(),
            Value::Boolean(flag) => format!("1 = {}", u8::from(*flag)),
            _ => format!("{}{}", self.pick('?', '$'), self.values.insert_full(value.clone()).0 + 1),
        };
        Term { constant: Some(value), ..self.term(ty, &sql) }
    }

    pub(super) fn integer(&mut self, number: i64) -> Term {
        self.constant(number, Type::Integer)
    }

    pub(super) fn term(&self, ty: Type, sql: &str) -> Term {
        let sql = match self.dialect {
            Dialect::Postgres if ty == Type::Integer => format!("CAST({sql} AS bigint)"),
            Dialect::Postgres if ty.is_text() => format!("(({sql}) COLLATE \"C\")"),
            _ => format!("({sql})"),
        };
        Term::new(sql, ty)
    }

    /// The template with `{0}`, `{1}` and so on replaced by the operands.
    pub(super) fn fill(&self, ty: Type, template: &str, operands: &[&Term]) -> Term {
        let mut pieces = template.split('{');
        let mut sql = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            sql += &operands[usize::from(piece.as_bytes()[0] - b'0')].sql;
            sql += &piece[2..];
        }
        self.term(ty, &sql)
    }

    pub(super) fn members(&self, ty: Type) -> Option<&[String]> {
        let Type::Option(table, position) = ty else { return None };
        match &self.draft.books.catalog.tables()[table].fields[position].field_type {
            FieldType::Option(members) => Some(members),
            _ => None,
        }
    }

    /// The text in upper case, which is how text is compared.
    pub(super) fn fold(&mut self, text: &Term) -> Term {
        match text.constant_text() {
            Some(constant) => self.constant(clerkd_books::upper_case(constant), Type::Code),
            None if text.ty == Type::Code => text.clone(),
            None => self.fill(Type::Code, "fold({0})", &[text]),
        }
    }

    /// SQL that is equal where the values count as equal.
    pub(super) fn identity(&mut self, term: &Term) -> Term {
        if term.ty == Type::Text { self.fold(term) } else { term.clone() }
    }

    /// SQL that sorts as the values should.
    pub(super) fn rank(&mut self, term: &Term) -> Term {
        match term.ty {
            Type::Decimal if self.dialect == Dialect::Sqlite => self.fill(Type::Code, "decimal_rank({0})", &[term]),
            ty if ty.is_text() => self.fold(term),
            _ => term.clone(),
        }
    }
}
