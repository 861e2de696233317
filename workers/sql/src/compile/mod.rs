//! Turns T-SQL into the database's own SQL.
//!
//! Invariant: none of the query's text reaches the database. Names come from the catalogue or are made up here, text
//! is bound, and a construct that no module here knows is refused.

mod aggregates;
mod calculated;
mod compare;
mod convert;
mod dates;
mod expr;
mod functions;
mod numbers;
mod overlay;
mod parse;
mod pattern;
mod query;
mod relation;
mod scope;
mod select;
mod term;
mod windows;

use std::collections::BTreeMap;

use clerkd_books::{Draft, Record, Result, Value, refuse};
use clerkd_db::Dialect;
use indexmap::IndexSet;

use self::overlay::Reading;
use self::query::Named;
use self::relation::Relation;
use self::scope::Scope;
use self::term::Type;
use crate::{Column, Query, Shape};

/// Of expressions and queries within one another.
const DEEPEST: usize = 64;
/// Bytes of SQL in one expression, and made on the way to the whole statement.
const LONGEST_TERM: usize = 1 << 20;
const MOST_EFFORT: usize = 32 << 20;

/// A statement whose columns are integers, booleans, or text that [`Kind::parse`](clerkd_books::Kind::parse) reads.
pub(crate) struct Program {
    pub(crate) sql: String,
    pub(crate) values: Vec<Value>,
    pub(crate) shape: Shape,
}

struct Compiler<'a> {
    draft: &'a Draft,
    request: &'a Query<'a>,
    dialect: Dialect,
    values: IndexSet<Value>,
    /// One for each `SELECT` that is being compiled, the innermost last.
    scopes: Vec<Scope<'a>>,
    /// The `WITH` queries that are in sight.
    named: Vec<Named>,
    /// The entries of the statement's one `WITH` clause.
    definitions: Vec<String>,
    /// By table id.
    readings: BTreeMap<usize, Reading>,
    aliases: usize,
    depth: usize,
    effort: usize,
}

pub(crate) fn shape(draft: &Draft, request: &Query<'_>) -> Result<Shape> {
    let tree = parse::select(request.text)?;
    let mut compiler = Compiler::new(draft, request);
    let relation = compiler.query(&tree)?;
    Ok(compiler.shape(&relation))
}

pub(crate) async fn program(draft: &Draft, request: &Query<'_>, most_rows: Option<i64>) -> Result<Program> {
    let tree = parse::select(request.text)?;
    let mut compiler = Compiler::new(draft, request);
    let mut relation = compiler.query(&tree)?;
    relation.limit = relation.limit.into_iter().chain(most_rows).min();
    compiler.finish(relation).await
}

/// One row with these calculated fields of the record.
pub(crate) async fn calculation(draft: &Draft, record: &Record, positions: &[usize]) -> Result<Program> {
    let request = Query::new("");
    let mut compiler = Compiler::new(draft, &request);
    let relation = compiler.calculation(record, positions)?;
    compiler.finish(relation).await
}

impl<'a> Compiler<'a> {
    fn new(draft: &'a Draft, request: &'a Query<'a>) -> Self {
        Self {
            draft,
            request,
            dialect: draft.books.database.dialect(),
            values: IndexSet::new(),
            scopes: Vec::new(),
            named: Vec::new(),
            definitions: Vec::new(),
            readings: BTreeMap::new(),
            aliases: 0,
            depth: 0,
            effort: 0,
        }
    }

    fn shape(&self, relation: &Relation) -> Shape {
        let columns = relation.columns().into_iter().map(|(name, ty)| Column { name, kind: ty.kind() });
        let tables = self.readings.keys().map(|id| self.draft.books.catalog.tables()[*id].clone());
        Shape { columns: columns.collect(), tables: tables.collect() }
    }

    async fn finish(mut self, mut relation: Relation) -> Result<Program> {
        let shape = self.shape(&relation);
        for item in relation.items.iter_mut().filter(|item| !matches!(item.ty, Type::Integer | Type::Boolean)) {
            *item = self.convert(item, Type::Text)?;
        }
        let mut definitions = self.member_definitions().await?;
        definitions.extend(self.overlay_definitions());
        definitions.append(&mut self.definitions);
        let sql = match definitions.is_empty() {
            true => relation.sql(),
            false => format!("WITH RECURSIVE {} {}", definitions.join(", "), relation.sql()),
        };
        Ok(Program { sql, values: self.values.into_iter().collect(), shape })
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        if self.dialect == Dialect::Sqlite { sqlite } else { postgres }
    }

    fn deeper<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            refuse!("the query nests more than {DEEPEST} levels deep; split it up with WITH");
        }
        self.depth += 1;
        let compiled = compile(self);
        self.depth -= 1;
        compiled
    }

    /// Some constructs repeat their operands, so a short query can stand for a long statement.
    fn spend(&mut self, sql: &str) -> Result<()> {
        self.effort += sql.len() + 100;
        if sql.len() > LONGEST_TERM || self.effort > MOST_EFFORT {
            refuse!("the query is too complex; name its inner parts in a WITH query, or ask in several steps");
        }
        Ok(())
    }
}

/// Refuses a construct, and says what to write in its place.
fn unsupported<T>(construct: impl std::fmt::Display, advice: &str) -> Result<T> {
    refuse!("{} is not supported; {advice}", clerkd_books::names::shortened(&construct.to_string()))
}
