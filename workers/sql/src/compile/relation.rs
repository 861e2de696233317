//! A `SELECT` in the making, and the steps that wrap one in another.

use super::Compiler;
use super::term::{Term, Type, joined};

/// Its columns are called `c0`, `c1` and so on in the database.
pub(super) struct Relation {
    pub(super) names: Vec<String>,
    pub(super) items: Vec<Term>,
    /// From `FROM` up to `ORDER BY`.
    pub(super) body: String,
    /// The whole `ORDER BY` clause, or nothing.
    pub(super) order: String,
    pub(super) limit: Option<i64>,
    pub(super) offset: i64,
}

impl Relation {
    pub(super) fn new(names: Vec<String>, items: Vec<Term>, body: String) -> Self {
        Self { names, items, body, order: String::new(), limit: None, offset: 0 }
    }

    /// Reads the columns of a query, or of a `WITH` name.
    pub(super) fn reading(from: &str, alias: &str, columns: Vec<(String, Type)>) -> Self {
        let column = |(index, (name, ty))| (name, Term::new(format!("{alias}.c{index}"), ty));
        let (names, items) = columns.into_iter().enumerate().map(column).unzip();
        Self::new(names, items, format!(" FROM {from} {alias}"))
    }

    /// Items beyond the names are helpers, and have the empty name.
    pub(super) fn columns(&self) -> Vec<(String, Type)> {
        let name = |index| self.names.get(index).cloned().unwrap_or_default();
        self.items.iter().enumerate().map(|(index, item)| (name(index), item.ty)).collect()
    }

    /// Whether it can be a branch of `UNION ALL` as it stands.
    pub(super) fn is_plain(&self) -> bool {
        self.order.is_empty() && self.limit.is_none() && self.offset == 0
    }

    pub(super) fn sql(&self) -> String {
        let items: Vec<_> = self.items.iter().enumerate().map(|(n, item)| format!("{} AS c{n}", item.sql)).collect();
        let items = if items.is_empty() { "1".to_owned() } else { items.join(", ") };
        let limit = match (self.limit, self.offset) {
            (None, 0) => String::new(),
            (limit, offset) => format!(" LIMIT {} OFFSET {offset}", limit.unwrap_or(i64::MAX - offset)),
        };
        format!("SELECT {items}{}{}{limit}", self.body, self.order)
    }

    pub(super) fn keep(&mut self, width: usize) {
        self.names.truncate(width);
        self.items.truncate(width);
    }
}

impl Compiler<'_> {
    pub(super) fn wrap(&mut self, relation: &Relation) -> Relation {
        Relation::reading(&format!("({})", relation.sql()), &self.alias(), relation.columns())
    }

    /// Groups by the first items, with case ignored. Of several spellings, the first by code point is shown.
    pub(super) fn group(&mut self, relation: &mut Relation, keys: usize) {
        let identities: Vec<_> = relation.items[..keys].iter().map(|key| self.identity(key)).collect();
        for key in relation.items[..keys].iter_mut().filter(|key| key.ty == Type::Text) {
            *key = self.fill(Type::Text, "min({0})", &[key]);
        }
        if keys > 0 {
            relation.body += &format!(" GROUP BY {}", joined(&identities, ", "));
        }
    }

    pub(super) fn distinct(&mut self, relation: &Relation) -> Relation {
        let mut distinct = self.wrap(relation);
        self.group(&mut distinct, relation.items.len());
        distinct
    }
}
