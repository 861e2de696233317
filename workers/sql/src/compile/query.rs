//! Whole queries: `WITH`, set operations, `VALUES` and row limits.

use clerkd_books::{Result, refuse};
use sqlparser::ast::{
    Cte, Expr, LimitClause, OrderByExpr, OrderByKind, Query, SetExpr, SetOperator, SetQuantifier, TableAlias, Values,
};

use super::parse::READ_ONLY;
use super::relation::Relation;
use super::scope::Scope;
use super::select::name_parts;
use super::term::{Term, Type};
use super::{Compiler, unsupported};

/// SQLite's own limit.
const MOST_BRANCHES: usize = 500;

/// A query that `WITH` names.
pub(super) struct Named {
    pub(super) name: String,
    pub(super) sql_name: String,
    pub(super) columns: Vec<(String, Type)>,
    pub(super) is_used: bool,
}

impl<'a> Compiler<'a> {
    pub(super) fn query(&mut self, query: &'a Query) -> Result<Relation> {
        let in_sight = self.named.len();
        let relation = self.deeper(|this| this.ordered(query));
        self.named.truncate(in_sight);
        relation
    }

    fn ordered(&mut self, query: &'a Query) -> Result<Relation> {
        let has_extras = query.settings.is_some() || query.format_clause.is_some() || !query.pipe_operators.is_empty();
        if has_extras || !query.locks.is_empty() || query.for_clause.is_some() {
            return unsupported("FOR, or another clause after the query,", "leave it out; STRING_AGG joins text");
        }
        query.with.iter().flat_map(|with| &with.cte_tables).try_for_each(|cte| self.define(cte))?;
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            None => &[][..],
            Some(OrderByKind::Expressions(order)) => order,
            Some(OrderByKind::All(_)) => return unsupported("ORDER BY ALL", "list the columns"),
        };
        let mut relation = self.body(&query.body, order)?;
        let (mut limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(other) => return unsupported(other, "use ROW_NUMBER"),
        };
        match &query.fetch {
            Some(fetch) if fetch.percent || fetch.with_ties => return unsupported(fetch, "use TOP"),
            Some(fetch) if fetch.quantity.is_none() => relation.limit = Some(1),
            Some(fetch) => limit = fetch.quantity.as_ref(),
            None => {}
        }
        let limit = limit.map(|limit| self.count(limit)).transpose()?.flatten();
        relation.limit = relation.limit.into_iter().chain(limit).min();
        relation.offset = offset.map(|offset| self.count(offset)).transpose()?.flatten().unwrap_or_default();
        Ok(relation)
    }

    /// A constant that counts rows; none for null.
    pub(super) fn count(&mut self, expr: &'a Expr) -> Result<Option<i64>> {
        let term = self.in_scope(|this| this.expr(expr))?;
        match term.constant_integer() {
            Some(count @ 0..=0x7fff_ffff) => Ok(Some(count)),
            None if term.is_null() => Ok(None),
            _ => unsupported(format!("{expr} as a count"), "write a whole number from 0 to 2147483647"),
        }
    }

    pub(super) fn in_scope<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Scope::default());
        let compiled = compile(self);
        self.scopes.pop();
        compiled
    }

    fn body(&mut self, body: &'a SetExpr, order: &'a [OrderByExpr]) -> Result<Relation> {
        let mut relation = match body {
            SetExpr::Select(select) => return self.in_scope(|this| this.select(select, order)),
            SetExpr::Query(query) => self.query(query).map(|inner| self.wrap(&inner))?,
            SetExpr::Values(values) => self.values(values)?,
            SetExpr::SetOperation { left, op, set_quantifier, right } => match (op, set_quantifier) {
                (SetOperator::Union, SetQuantifier::All) => self.branches(body).and_then(|it| self.union_all(it))?,
                (_, SetQuantifier::None | SetQuantifier::Distinct) => self.set_operation(left, *op, right)?,
                _ => return unsupported(format!("{op} {set_quantifier}"), "use UNION [ALL], INTERSECT or EXCEPT"),
            },
            _ => refuse!("{READ_ONLY}"),
        };
        if !order.is_empty() {
            relation = self.wrap(&relation);
            let mut keys = Vec::new();
            for key in order {
                let unqualified = name_parts(&key.expr).and_then(<[_]>::last).cloned().map(Expr::Identifier);
                match relation.named_by(unqualified.as_ref().unwrap_or(&key.expr))? {
                    Some(index) => keys.push(relation.items[index].clone()),
                    None => refuse!("here ORDER BY takes a column's number, or one of: {}", relation.names.join(", ")),
                }
            }
            relation.order = self.order_by(&keys, order)?;
        }
        Ok(relation)
    }

    fn branch(&mut self, body: &'a SetExpr) -> Result<Relation> {
        let relation = self.deeper(|this| this.body(body, &[]))?;
        Ok(if relation.is_plain() { relation } else { self.wrap(&relation) })
    }

    fn branches(&mut self, body: &'a SetExpr) -> Result<Vec<Relation>> {
        chain(body).into_iter().map(|branch| self.branch(branch)).collect()
    }

    fn values(&mut self, values: &'a Values) -> Result<Relation> {
        let mut rows = Vec::new();
        for row in &values.rows {
            let items = self.in_scope(|this| this.exprs(&row.content))?;
            rows.push(Relation::new((1..=items.len()).map(|n| format!("column{n}")).collect(), items, String::new()));
        }
        self.union_all(rows)
    }

    fn union_all(&mut self, mut branches: Vec<Relation>) -> Result<Relation> {
        let sql = self.aligned(&mut branches)?;
        Ok(Relation::reading(&format!("({sql})"), &self.alias(), branches[0].columns()))
    }

    /// Brings the branches to the same types, and joins them with `UNION ALL`.
    fn aligned(&mut self, branches: &mut [Relation]) -> Result<String> {
        let width = branches.first().map_or(0, |first| first.items.len());
        if width == 0 || branches.iter().any(|branch| branch.items.len() != width) {
            refuse!("every part of a UNION, INTERSECT, EXCEPT or VALUES needs the same number of columns");
        }
        if branches.len() > MOST_BRANCHES {
            refuse!("a UNION ALL or VALUES may have at most {MOST_BRANCHES} parts");
        }
        for index in 0..width {
            let ty = self.common_type(branches.iter().map(|branch| &branch.items[index]))?;
            for branch in &mut *branches {
                branch.items[index] = self.convert(&branch.items[index], ty)?;
            }
        }
        Ok(branches.iter().map(Relation::sql).collect::<Vec<_>>().join(" UNION ALL "))
    }

    /// The databases' own operators heed case, so rows are tagged with their side and then grouped.
    fn set_operation(&mut self, left: &'a SetExpr, operator: SetOperator, right: &'a SetExpr) -> Result<Relation> {
        let mut sides = vec![self.branch(left)?, self.branch(right)?];
        let width = sides[0].items.len();
        for (tag, side) in (0..).zip(&mut sides) {
            side.items.push(self.integer(tag));
        }
        let mut relation = self.union_all(sides)?;
        let side = relation.items[width].sql.clone();
        relation.keep(width);
        self.group(&mut relation, width);
        match operator {
            SetOperator::Union => {}
            SetOperator::Intersect => relation.body += &format!(" HAVING min({side}) < max({side})"),
            SetOperator::Except | SetOperator::Minus => relation.body += &format!(" HAVING max({side}) = 0"),
        }
        Ok(relation)
    }

    /// All `WITH` queries move to the top of the statement, so they cannot see the columns of a query around them.
    fn define(&mut self, cte: &'a Cte) -> Result<()> {
        let around = std::mem::take(&mut self.scopes);
        let sql_name = format!("\"#{}\"", self.alias());
        let mut named = Named { name: cte.alias.name.value.clone(), sql_name, columns: Vec::new(), is_used: false };
        let query = &cte.query;
        let is_bare = query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none();
        let sql = match chain(&query.body).split_first() {
            Some((first, steps @ [_, ..])) if is_bare && query.fetch.is_none() => {
                self.recursive(&mut named, &cte.alias, first, steps)
            }
            _ => self.query(query).and_then(|relation| {
                named.columns = renamed(relation.columns(), &cte.alias)?;
                Ok(relation.sql())
            }),
        };
        self.scopes = around;
        self.definitions.push(format!("{} AS ({})", named.sql_name, sql?));
        self.named.push(named);
        Ok(())
    }

    /// A `UNION ALL` whose later branches may read the rows so far. They are compiled until the types stop widening.
    fn recursive(
        &mut self,
        named: &mut Named,
        alias: &TableAlias,
        first: &'a SetExpr,
        steps: &[&'a SetExpr],
    ) -> Result<String> {
        let mut branches = vec![self.branch(first)?];
        loop {
            named.columns = renamed(branches[0].columns(), alias)?;
            branches.truncate(1);
            let (name, sql_name, columns) = (named.name.clone(), named.sql_name.clone(), named.columns.clone());
            self.named.push(Named { name, sql_name, columns, is_used: false });
            let steps = steps.iter().map(|step| self.branch(step)).collect::<Result<Vec<_>>>();
            let is_recursive = self.named.pop().is_some_and(|named| named.is_used);
            branches.extend(steps?);
            let sql = self.aligned(&mut branches)?;
            self.spend(&sql)?;
            let widened = renamed(branches[0].columns(), alias)?;
            if widened == std::mem::replace(&mut named.columns, widened.clone()) || !is_recursive {
                return Ok(sql);
            }
        }
    }

    /// A query that gives one column.
    pub(super) fn single_column(&mut self, query: &'a Query) -> Result<(Relation, Term)> {
        let mut relation = self.query(query)?;
        match relation.items.pop() {
            Some(item) if relation.items.is_empty() => Ok((relation, item)),
            _ => refuse!("a subquery that stands for a value must select one column"),
        }
    }
}

/// The branches of `a UNION ALL b UNION ALL …`.
fn chain(mut body: &SetExpr) -> Vec<&SetExpr> {
    let mut branches = Vec::new();
    while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier: SetQuantifier::All, right } = body {
        branches.push(&**right);
        body = left;
    }
    branches.push(body);
    branches.reverse();
    branches
}

/// The columns under the names that `t (a, b)` gives them.
pub(super) fn renamed(columns: Vec<(String, Type)>, alias: &TableAlias) -> Result<Vec<(String, Type)>> {
    match alias.columns.len() {
        0 => Ok(columns),
        named if named == columns.len() => {
            Ok(alias.columns.iter().zip(columns).map(|(column, (_, ty))| (column.name.value.clone(), ty)).collect())
        }
        named => refuse!("{} names {named} columns, and its query has {}", alias.name, columns.len()),
    }
}
