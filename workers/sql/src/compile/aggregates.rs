//! `GROUP BY` and aggregates. The groups are formed in a subquery, whose columns the select list then reads.

use clerkd_books::{Result, refuse};
use clerkd_db::Dialect;
use indexmap::IndexSet;
use sqlparser::ast::{Expr, GroupByExpr, Select, SelectItem};

use super::functions::Call;
use super::relation::Relation;
use super::scope::Stage;
use super::select::{name_parts, ordinal};
use super::term::{Term, Type, joined};
use super::{Compiler, unsupported};

pub(super) const AGGREGATES: [&str; 11] =
    ["COUNT", "COUNT_BIG", "SUM", "AVG", "MIN", "MAX", "STDEV", "STDEVP", "VAR", "VARP", "STRING_AGG"];

#[derive(Default)]
pub(super) struct Groups {
    alias: String,
    keys: Vec<Term>,
    /// Some key is more than a column, so whole expressions must be compared with the keys.
    has_formulas: bool,
    /// What the aggregates take from each row; in the subquery these columns follow the keys.
    inputs: IndexSet<String>,
    /// Each aggregate, with the function that merges its results for two groups if there is one.
    totals: IndexSet<(String, Option<&'static str>)>,
    /// The first column that was used outside both keys and aggregates.
    loose: Option<String>,
}

impl Groups {
    pub(super) fn are_formed(&self) -> bool {
        !self.keys.is_empty() || !self.totals.is_empty()
    }

    pub(super) fn key(&self, term: &Term) -> Option<Term> {
        let index = self.keys.iter().position(|key| key.sql == term.sql && term.constant.is_none())?;
        Some(Term::new(format!("{}.c{index}", self.alias), term.ty))
    }

    /// A column that is not a key is fine only if the query turns out to have no groups.
    pub(super) fn seen_from_above(&mut self, column: Term, name: String) -> Term {
        self.key(&column).unwrap_or_else(|| {
            self.loose.get_or_insert(name);
            column
        })
    }

    fn input(&mut self, term: &Term) -> Term {
        let index = self.keys.len() + self.inputs.insert_full(term.sql.clone()).0;
        Term { constant: term.constant.clone(), ..Term::new(format!("r.c{index}"), term.ty) }
    }

    fn total(&mut self, sql: String, merge: Option<&'static str>) -> String {
        format!("{}.c{}", self.alias, self.keys.len() + self.totals.insert_full((sql, merge)).0)
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn group_by(&mut self, select: &'a Select) -> Result<()> {
        let keys = match &select.group_by {
            GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => keys,
            other => return unsupported(other, "list the columns, and add totals with UNION ALL"),
        };
        let mut groups = Groups { alias: self.alias(), ..Groups::default() };
        for key in keys {
            let key = match ordinal(key, select.projection.len())?.map(|index| &select.projection[index]) {
                None => key,
                Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) => expr,
                Some(_) => return unsupported("GROUP BY the number of a *", "list the columns"),
            };
            groups.has_formulas |= name_parts(key).is_none_or(|parts| !matches!(self.locate(parts), Ok(Some(_))));
            groups.keys.push(self.expr(key)?);
        }
        self.scope().groups = groups;
        Ok(())
    }

    /// The group key that the expression repeats.
    pub(super) fn as_group_key(&mut self, expr: &'a Expr) -> Option<Term> {
        if self.scope().stage == Stage::Rows || !self.scope().groups.has_formulas {
            return None;
        }
        let term = self.at_stage(Stage::Rows, |this| this.expr(expr));
        self.scope().groups.key(&term.ok()?)
    }

    /// Puts the grouping, if there is any, between the relation's items and its tables.
    pub(super) fn form_groups(&mut self, relation: &mut Relation, having: Option<Term>) -> Result<()> {
        if !self.scope().groups.are_formed() {
            return if having.is_none() { Ok(()) } else { refuse!("HAVING needs GROUP BY or an aggregate; use WHERE") };
        }
        let Groups { alias, keys, inputs, totals, loose, .. } = std::mem::take(&mut self.scope().groups);
        if let Some(column) = loose {
            refuse!("[{column}] must be in GROUP BY, or inside an aggregate such as SUM or MAX");
        }
        let (width, has_text) = (keys.len(), keys.iter().any(|key| key.ty == Type::Text));
        let inputs = keys.into_iter().chain(inputs.into_iter().map(|sql| Term::new(sql, Type::Null))).collect();
        let rows = Relation::new(Vec::new(), inputs, std::mem::take(&mut relation.body));
        let tables: Vec<_> = self.scope().sources.iter().filter_map(|source| source.table.clone()).collect();
        let fence = self.fence(tables.iter().any(|table| self.is_drafted(table)));
        let mut groups = Relation::reading(&format!("({}{fence})", rows.sql()), "r", rows.columns());
        groups.keep(width);
        groups.items.extend(totals.iter().map(|(sql, _)| Term::new(sql, Type::Null)));

        // Folding the case of every row is dear, so where it can be done, exact groups are formed first and merged.
        if let Some(merges) = totals.iter().map(|(_, merge)| *merge).collect::<Option<Vec<_>>>().filter(|_| has_text) {
            groups.body += &format!(" GROUP BY {}", joined(&groups.items[..width], ", "));
            groups = self.wrap(&groups);
            for (total, merge) in groups.items[width..].iter_mut().zip(merges) {
                total.sql = format!("{merge}({})", total.sql);
            }
        }
        self.group(&mut groups, width);
        let having = having.map(|having| format!(" WHERE {}", having.sql)).unwrap_or_default();
        relation.body = format!(" FROM ({}) {alias}{having}", groups.sql());
        Ok(())
    }

    /// An aggregate of a group or, with `over`, of a window.
    pub(super) fn aggregate(&mut self, call: &Call<'a>, over: Option<&str>) -> Result<Term> {
        if self.scope().stage == Stage::Rows {
            refuse!("{} cannot stand in WHERE, ON, GROUP BY or another aggregate; use HAVING or a subquery", call.name);
        }
        if call.is_distinct
            && (over.is_some() || !matches!(&*call.name, "COUNT" | "COUNT_BIG" | "SUM" | "AVG" | "MIN" | "MAX"))
        {
            return unsupported(format!("DISTINCT in this {}", call.name), "use SELECT DISTINCT in a subquery");
        }
        let stage = if over.is_some() { Stage::Groups } else { Stage::Rows };
        let value = self.at_stage(stage, |this| this.aggregated_value(call))?;
        let total = |this: &mut Self, function: &'static str, input: &Term, ty: Type| {
            let merge = Some(if function == "count" { "sum" } else { function }).filter(|_| !call.is_distinct);
            let distinct = if call.is_distinct { "DISTINCT " } else { "" };
            let sql = match over {
                Some(window) => format!("{function}({}) OVER ({window})", input.sql),
                None => {
                    let groups = &mut this.scope().groups;
                    let input = if input.sql == "*" { input.clone() } else { groups.input(input) };
                    groups.total(format!("{function}({distinct}{})", input.sql), merge)
                }
            };
            this.term(ty, &sql)
        };
        match &*call.name {
            "COUNT" | "COUNT_BIG" => {
                let counted = if call.is_distinct { self.identity(&value) } else { value };
                Ok(total(self, "count", &counted, Type::Integer))
            }
            "SUM" | "AVG" => {
                let number = self.number(&value)?;
                let add_up = if number.ty == Type::Decimal { self.pick("decimal_sum", "sum") } else { "sum" };
                let sum = total(self, add_up, &number, number.ty);
                if call.name == "SUM" {
                    return Ok(sum);
                }
                let count = total(self, "count", &number, Type::Integer);
                self.ratio(&sum, &count)
            }
            "STDEV" | "STDEVP" | "VAR" | "VARP" => {
                let number = self.number(&value).and_then(|number| self.convert(&number, Type::Decimal))?;
                let (square, add_up) = (self.arithmetic(&number, "*", &number)?, self.pick("decimal_sum", "sum"));
                let sums = [&number, &square].map(|input| total(self, add_up, input, Type::Decimal));
                let count = total(self, "count", &number, Type::Integer);
                self.spread(&call.name, &count, &sums)
            }
            "STRING_AGG" if over.is_none() => self.string_agg(call, &value),
            "STRING_AGG" => unsupported("STRING_AGG with OVER", "use GROUP BY"),
            name => {
                let (packed, unpack) = self.pack(&value)?;
                let extreme = total(self, if name == "MIN" { "min" } else { "max" }, &packed, packed.ty);
                Ok(self.fill(value.ty, unpack, &[&extreme]))
            }
        }
    }

    /// The variance or standard deviation, of a sample or with `P` of a population.
    fn spread(&mut self, name: &str, count: &Term, [sum, sum_of_squares]: &[Term; 2]) -> Result<Term> {
        let (whole, squared_sum) = (self.arithmetic(count, "*", sum_of_squares)?, self.arithmetic(sum, "*", sum)?);
        let excess = self.arithmetic(&whole, "-", &squared_sum)?;
        let divisor = if name.ends_with('P') { "{0} * {0}" } else { "nullif({0} * ({0} - 1), 0)" };
        let variance = self.ratio(&excess, &self.fill(Type::Integer, divisor, &[count]))?;
        Ok(if name.starts_with("VAR") { variance } else { self.square_root(&variance) })
    }

    fn aggregated_value(&mut self, call: &Call<'a>) -> Result<Term> {
        if call.is_star {
            return Ok(Term::new("*", Type::Integer));
        }
        let value = self.expr(call.arguments(if call.name == "STRING_AGG" { 2..=2 } else { 1..=1 })?[0])?;
        if value.ty == Type::Null { self.whole(&value) } else { Ok(value) }
    }

    /// What `min` and `max` can compare, and the template that gets the value back from it.
    fn pack(&mut self, value: &Term) -> Result<(Term, &'static str)> {
        Ok(match value.ty {
            Type::Text | Type::Option(..) => {
                let separator = self.pick("char(1)", "chr(1)");
                let packed = self.fill(Type::Code, &format!("fold({{0}}) || {separator} || {{0}}"), &[value]);
                (packed, "substr({0}, (length({0}) + 3) / 2)")
            }
            Type::Decimal if self.dialect == Dialect::Sqlite => {
                (self.fill(Type::Code, "decimal_rank({0}) || ' ' || {0}", &[value]), "substr({0}, instr({0}, ' ') + 1)")
            }
            Type::Boolean => (self.whole(value)?, "{0} = 1"),
            _ => (value.clone(), "{0}"),
        })
    }

    /// Where `WITHIN GROUP` leaves the order open, the texts themselves decide it.
    fn string_agg(&mut self, call: &Call<'a>, value: &Term) -> Result<Term> {
        let (text, separator) = (self.text(value)?, self.literal_text(call.arguments[1])?);
        let keys = self.at_stage(Stage::Rows, |this| this.exprs(call.order.iter().map(|key| &key.expr)))?;
        let groups = &mut self.scope().groups;
        let (text, keys) = (groups.input(&text), keys.iter().map(|key| groups.input(key)).collect::<Vec<_>>());
        let order = self.order_by(&keys, call.order)?;
        let order = if order.is_empty() { " ORDER BY".to_owned() } else { order + "," };
        let separator = self.constant(separator, Type::Text).sql;
        let sql = format!("string_agg({0}, {separator}{order} fold({0}), {0})", text.sql);
        let joined = self.scope().groups.total(sql, None);
        Ok(self.term(Type::Text, &format!("bounded({joined})")))
    }
}
