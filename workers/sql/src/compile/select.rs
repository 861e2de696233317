//! One `SELECT`: its tables and joins, its select list, `DISTINCT`, `ORDER BY` and `TOP`.

use clerkd_books::{Result, names, refuse};
use clerkd_db::Dialect;
use sqlparser::ast::{
    self, Distinct, Expr, JoinConstraint, JoinOperator, ObjectName, OrderByExpr, OrderBySort, Select, SelectItem,
    SelectItemQualifiedWildcardKind, TableAlias, TableFactor, TableWithJoins, Top, TopQuantity,
};

use super::parse::READ_ONLY;
use super::query::renamed;
use super::relation::Relation;
use super::scope::{Place, Source, Stage, alike, same_name};
use super::term::{Term, Type};
use super::{Compiler, unsupported};

const MOST_COLUMNS: usize = 1000;
const MOST_TABLES: usize = 32;

impl<'a> Compiler<'a> {
    pub(super) fn select(&mut self, select: &'a Select, order: &'a [OrderByExpr]) -> Result<Relation> {
        only_known_clauses(select)?;
        let mut body = self.from(&select.from)?;
        if let Some(condition) = &select.selection {
            body += &format!(" WHERE {}", self.condition(condition)?.sql);
        }
        let aliased = |item: &'a SelectItem| match item {
            SelectItem::ExprWithAlias { expr, alias } => Some((&*alias.value, expr)),
            _ => None,
        };
        let aliases: Vec<_> = select.projection.iter().filter_map(aliased).collect();
        self.scope().aliases = aliases.clone();
        self.group_by(select)?;

        self.scope().aliases.clear();
        self.scope().stage = Stage::Output;
        let mut relation = Relation::new(Vec::new(), Vec::new(), body);
        select.projection.iter().try_for_each(|item| self.select_item(item, &mut relation))?;
        let width = relation.items.len();
        if !(1..=MOST_COLUMNS).contains(&width) {
            refuse!("a SELECT has from 1 to {MOST_COLUMNS} columns");
        }

        self.scope().aliases = aliases;
        let having = select.having.as_ref().map(|it| self.at_stage(Stage::Groups, |this| this.condition(it)));
        let sorted = order.iter().map(|key| self.sort_column(key, &mut relation)).collect::<Result<Vec<_>>>()?;
        self.form_groups(&mut relation, having.transpose()?)?;
        if select.distinct == Some(Distinct::Distinct) {
            if relation.items[width..].iter().any(|key| key.constant.is_none()) {
                refuse!("with DISTINCT, ORDER BY takes only what is selected; select it too, or use GROUP BY");
            }
            relation = self.distinct(&relation);
        }
        let mut relation = self.top(relation, select.top.as_ref(), &sorted, order)?;
        relation.keep(width);
        Ok(relation)
    }

    fn from(&mut self, from: &'a [TableWithJoins]) -> Result<String> {
        let mut sql = String::new();
        for item in from {
            let joined = self.nested_join(item)?;
            sql += &if sql.is_empty() { format!(" FROM {joined}") } else { format!(", {joined}") };
        }
        let sources = &self.scope().sources;
        for (index, Source { name, .. }) in sources.iter().enumerate() {
            if !name.is_empty() && sources[..index].iter().any(|earlier| same_name(&earlier.name, name)) {
                refuse!("[{name}] stands twice in FROM; give each an alias of its own");
            }
        }
        Ok(sql)
    }

    /// Joins whose conditions cannot see the tables before them.
    fn nested_join(&mut self, item: &'a TableWithJoins) -> Result<String> {
        let before = std::mem::take(&mut self.scope().sources);
        let sql = self.joins(item)?;
        let is_first = before.is_empty();
        self.scope().sources.splice(..0, before);
        if self.scope().sources.len() > MOST_TABLES {
            refuse!("one FROM may join at most {MOST_TABLES} tables");
        }
        Ok(if is_first || item.joins.is_empty() { sql } else { format!("({sql})") })
    }

    fn joins(&mut self, item: &'a TableWithJoins) -> Result<String> {
        let mut sql = self.table_factor(&item.relation)?;
        for join in &item.joins {
            let (kind, constraint) = match &join.join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => ("INNER", on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => ("LEFT", on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => ("RIGHT", on),
                JoinOperator::FullOuter(on) => ("FULL", on),
                _ => return unsupported(join, "use JOIN … ON, a subquery in the select list, or ROW_NUMBER"),
            };
            let left = self.scope().sources.len();
            let right = self.table_factor(&join.relation)?;
            let mut condition = match constraint {
                JoinConstraint::On(condition) => self.condition(condition)?.sql,
                JoinConstraint::None if matches!(join.join_operator, JoinOperator::CrossJoin(_)) => "1 = 1".to_owned(),
                _ => return unsupported("a join without ON", "write JOIN … ON, or CROSS JOIN"),
            };
            if kind == "FULL" && self.dialect == Dialect::Postgres {
                // PostgreSQL insists on an equality between the two sides, so it gets one that always holds.
                condition += &format!(" AND {} = {}", self.zero_of(0), self.zero_of(left));
            }
            for (index, source) in self.scope().sources.iter_mut().enumerate() {
                source.optional |= kind == "FULL" || kind == if index < left { "RIGHT" } else { "LEFT" };
            }
            sql += &format!(" {kind} JOIN {right} ON {condition}");
        }
        Ok(sql)
    }

    fn zero_of(&mut self, source: usize) -> String {
        let Source { alias, table, .. } = self.scope().sources[source].clone();
        let column = table.map_or(format!("{alias}.c0"), |table| self.stored(&table, &alias, table.key[0]).sql);
        format!("num_nulls({column}) * 0")
    }

    fn table_factor(&mut self, factor: &'a TableFactor) -> Result<String> {
        let (sql, mut source, alias) = match factor {
            TableFactor::Table { name, alias, args: None, version: None, sample: None, json_path: None, .. } => {
                let (sql, source) = self.table(name)?;
                (sql, source, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                let beside = std::mem::take(&mut self.scope().sources);
                let relation = self.query(subquery)?;
                self.scope().sources = beside;
                (format!("({})", relation.sql()), self.source("", relation.columns()), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.deeper(|this| this.nested_join(table_with_joins));
            }
            _ => return unsupported(factor, "FROM takes tables, WITH names and subqueries; pivot with SUM(CASE …)"),
        };
        if let Some(alias @ TableAlias { name, .. }) = alias {
            (source.name, source.columns) = (name.value.clone(), renamed(source.columns, alias)?);
        }
        let sql = format!("{sql} {}", source.alias);
        self.scope().sources.push(source);
        Ok(sql)
    }

    fn source(&mut self, name: &str, columns: Vec<(String, Type)>) -> Source {
        Source { name: name.to_owned(), alias: self.alias(), columns, table: None, optional: false }
    }

    fn table(&mut self, name: &ObjectName) -> Result<(String, Source)> {
        let parts: Vec<_> = name.0.iter().map(|part| part.as_ident().map_or("", |part| &part.value)).collect();
        let name = match parts[..] {
            [schema, name] if same_name(schema, "dbo") || same_name(schema, "books") => name.to_owned(),
            _ => parts.join("."),
        };
        if let Some(named) = self.named.iter_mut().rfind(|named| parts.len() == 1 && same_name(&named.name, &name)) {
            named.is_used = true;
            let (sql, columns) = (named.sql_name.clone(), named.columns.clone());
            return Ok((sql, self.source(&name, columns)));
        }
        let table = self.draft.table(&name)?;
        let column = |position: usize| (table.fields[position].name.clone(), Type::of_field(&table, position));
        let source = self.source(&name, (0..table.fields.len()).map(column).collect());
        Ok((self.table_name(&table), Source { table: Some(table), ..source }))
    }

    fn select_item(&mut self, item: &'a SelectItem, relation: &mut Relation) -> Result<()> {
        let (expr, name) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.value.clone())),
            SelectItem::UnnamedExpr(expr) => {
                let place = name_parts(expr).map(|parts| self.locate(parts)).transpose()?.flatten();
                (expr, place.map(|place| self.column_name(place).to_owned()))
            }
            SelectItem::Wildcard(options) if options.to_string().is_empty() => return self.star(None, relation),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options)
                if options.to_string().is_empty() =>
            {
                return self.star(name.0.last().and_then(|part| part.as_ident()).map(|it| &*it.value), relation);
            }
            _ => return unsupported(item, "list the columns"),
        };
        relation.items.push(self.expr(expr)?);
        relation.names.push(name.unwrap_or_else(|| names::shortened(&expr.to_string())));
        Ok(())
    }

    fn star(&mut self, of: Option<&str>, relation: &mut Relation) -> Result<()> {
        let (level, before) = (self.scopes.len() - 1, relation.items.len());
        let sources = self.scope().sources.clone();
        for (index, source) in sources.iter().enumerate().filter(|(_, it)| of.is_none_or(|of| alike(&it.name, of))) {
            for (column, (name, _)) in source.columns.iter().enumerate() {
                if source.table.as_ref().is_none_or(|table| crate::is_visible(self.draft, &table.fields[column])) {
                    let term = self.column(Place(level, index, column))?;
                    self.spend(&term.sql)?;
                    relation.items.push(term);
                    relation.names.push(name.clone());
                }
            }
        }
        if relation.items.len() == before {
            refuse!("{}", self.unknown_source(of.unwrap_or("*")));
        }
        Ok(())
    }

    /// The position of the item to sort by, which is added if it is not selected.
    fn sort_column(&mut self, key: &'a OrderByExpr, relation: &mut Relation) -> Result<usize> {
        if let Some(index) = relation.named_by(&key.expr)? {
            return Ok(index);
        }
        let term = self.expr(&key.expr)?;
        Ok(relation.items.iter().position(|item| item.sql == term.sql).unwrap_or_else(|| {
            relation.items.push(term);
            relation.items.len() - 1
        }))
    }

    /// Nulls come first, as the least of all values.
    pub(super) fn order_by(&mut self, terms: &[Term], order: &[OrderByExpr]) -> Result<String> {
        let mut keys = Vec::new();
        for (term, key) in terms.iter().zip(order).filter(|(term, _)| term.constant.is_none()) {
            let descending = match key.options.sort {
                None | Some(OrderBySort::Asc) => false,
                Some(OrderBySort::Desc) => true,
                Some(OrderBySort::Using(_)) => return unsupported(key, "use ASC or DESC"),
            };
            let nulls = match key.options.nulls_first.unwrap_or(!descending) {
                _ if term.never_null => "",
                true => " NULLS FIRST",
                false => " NULLS LAST",
            };
            keys.push(format!("{}{}{nulls}", self.rank(term).sql, if descending { " DESC" } else { "" }));
        }
        Ok(if keys.is_empty() { String::new() } else { format!(" ORDER BY {}", keys.join(", ")) })
    }

    fn top(
        &mut self,
        mut relation: Relation,
        top: Option<&'a Top>,
        sorted: &[usize],
        order: &[OrderByExpr],
    ) -> Result<Relation> {
        let count = match top.and_then(|top| top.quantity.as_ref()) {
            Some(TopQuantity::Constant(count)) => Some(i32::try_from(*count).unwrap_or(i32::MAX).into()),
            Some(TopQuantity::Expr(count)) => self.count(count)?,
            None => None,
        };
        let by_rank = top.zip(count).filter(|(top, _)| top.percent || top.with_ties);
        if by_rank.is_some() {
            relation = self.wrap(&relation);
        }
        let keys: Vec<_> = sorted.iter().map(|index| relation.items[*index].clone()).collect();
        let order = self.order_by(&keys, order)?;
        let Some((top, count)) = by_rank else { return Ok(Relation { order, limit: count, ..relation }) };
        let (rank, width) = (if top.with_ties { "rank" } else { "row_number" }, relation.items.len());
        let places = if top.percent { format!("(count(*) OVER () * {count} + 99) / 100") } else { count.to_string() };
        relation.items.extend([format!("{rank}() OVER ({order})"), places].map(|sql| self.term(Type::Integer, &sql)));
        let mut ranked = self.wrap(&relation);
        ranked.body += &format!(" WHERE {} <= {}", ranked.items[width].sql, ranked.items[width + 1].sql);
        ranked.order = format!(" ORDER BY {}", ranked.items[width].sql);
        Ok(ranked)
    }
}

impl Relation {
    /// The selected column that `ORDER BY` gives by its number or its name.
    pub(super) fn named_by(&self, key: &Expr) -> Result<Option<usize>> {
        if let Some(number) = ordinal(key, self.names.len())? {
            return Ok(Some(number));
        }
        let Expr::Identifier(wanted) = key else { return Ok(None) };
        let mut found = (0..self.names.len()).filter(|index| same_name(&self.names[*index], &wanted.value));
        let first = found.next();
        if first.is_some_and(|first| found.any(|other| self.items[other].sql != self.items[first].sql)) {
            refuse!("ORDER BY {wanted} could mean several columns; say which");
        }
        Ok(first)
    }
}

/// The position of the column that a bare number stands for.
pub(super) fn ordinal(expr: &Expr, columns: usize) -> Result<Option<usize>> {
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = expr else { return Ok(None) };
    match digits.parse::<usize>() {
        Ok(number) if (1..=columns).contains(&number) => Ok(Some(number - 1)),
        _ => refuse!("there is no column number {}; the last is {columns}", names::shortened(digits)),
    }
}

pub(super) fn name_parts(expr: &Expr) -> Option<&[ast::Ident]> {
    match expr {
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(parts) => Some(parts),
        _ => None,
    }
}

fn only_known_clauses(select: &Select) -> Result<()> {
    if select.into.is_some() {
        refuse!("{READ_ONLY}");
    }
    let clauses = [
        ("DISTINCT ON", matches!(select.distinct, Some(Distinct::On(_)))),
        ("QUALIFY", select.qualify.is_some()),
        ("WINDOW", !select.named_window.is_empty()),
        ("CONNECT BY", !select.connect_by.is_empty()),
        ("LATERAL VIEW", !select.lateral_views.is_empty()),
        ("PREWHERE", select.prewhere.is_some()),
        ("EXCLUDE", select.exclude.is_some()),
        ("SORT BY", !(select.sort_by.is_empty() && select.cluster_by.is_empty() && select.distribute_by.is_empty())),
    ];
    match clauses.into_iter().find(|(_, is_used)| *is_used) {
        Some((clause, _)) => unsupported(clause, "write T-SQL, with OVER (…) in a subquery and WHERE around it"),
        None => Ok(()),
    }
}
