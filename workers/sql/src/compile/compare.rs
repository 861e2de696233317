//! Comparisons. Codes and options are compared as they are stored, so that indexes serve.

use clerkd_books::{Result, Value, refuse, upper_case};
use sqlparser::ast::{BinaryOperator, Expr, Query};

use super::term::{Term, Type, joined};
use super::{Compiler, pattern, unsupported};

impl<'a> Compiler<'a> {
    pub(super) fn compare(&mut self, left: &Term, operator: &str, right: &Term) -> Result<Term> {
        let is_order = matches!(operator, "<" | "<=" | ">" | ">=");
        let sides = self.comparable(&[left.clone(), right.clone()], is_order)?;
        Ok(self.term(Type::Boolean, &joined(&sides, &format!(" {operator} "))))
    }

    /// The terms in a form that the database's own operators compare rightly. Constants adapt to the rest.
    fn comparable(&mut self, terms: &[Term], is_order: bool) -> Result<Vec<Term>> {
        let mut varying = terms.iter().filter(|term| term.constant.is_none());
        let lead = varying.try_fold(Type::Null, |ty, term| self.wider(ty, term.ty))?;
        let adapt = |term: &Term| match (&term.constant, lead) {
            (Some(Value::Null), _) => Ok(Term::null()),
            (Some(value), Type::Option(..)) if !is_order => self.member(lead, value),
            (Some(Value::Integer(_)), Type::Text | Type::Code) if !is_order => self.text(term),
            (Some(Value::Integer(0 | 1)), Type::Boolean) => self.convert(term, lead),
            (Some(Value::Text(_)), Type::Date) => self.moment(term),
            _ => Ok(term.clone()),
        };
        let terms = terms.iter().map(adapt).collect::<Result<Vec<_>>>()?;
        let is_exact = matches!(lead, Type::Option(..)) && !is_order;
        let ty = if is_exact { lead } else { self.common_type(&terms)? };
        let key = |term: &Term| {
            let term = if ty.is_text() { self.text(term)? } else { self.convert(term, ty)? };
            Ok(if is_order || (ty.is_text() && !is_exact) { self.rank(&term) } else { term })
        };
        terms.iter().map(key).collect()
    }

    pub(super) fn between(&mut self, value: &'a Expr, low: &'a Expr, high: &'a Expr) -> Result<Term> {
        let terms = self.exprs([value, low, high])?;
        let terms = self.comparable(&terms, true)?;
        Ok(self.fill(Type::Boolean, "{0} BETWEEN {1} AND {2}", &[&terms[0], &terms[1], &terms[2]]))
    }

    pub(super) fn in_list(&mut self, value: &'a Expr, list: &'a [Expr]) -> Result<Term> {
        let terms = self.exprs([value].into_iter().chain(list))?;
        let terms = self.comparable(&terms, false)?;
        Ok(self.term(Type::Boolean, &format!("{} IN ({})", terms[0].sql, joined(&terms[1..], ", "))))
    }

    pub(super) fn in_query(&mut self, value: &'a Expr, query: &'a Query) -> Result<Term> {
        let (value, (mut relation, item)) = (self.expr(value)?, self.single_column(query)?);
        let mut sides = self.comparable(&[value, item], false)?;
        relation.items = sides.split_off(1);
        Ok(self.term(Type::Boolean, &format!("{} IN ({})", sides[0].sql, relation.sql())))
    }

    /// Whether the comparison is true for any row or, if `fails`, false for any.
    pub(super) fn any(
        &mut self,
        value: &'a Expr,
        operator: &BinaryOperator,
        rows: &'a Expr,
        fails: bool,
    ) -> Result<Term> {
        let operator = operator.to_string();
        let (Expr::Subquery(query), "=" | "<>" | "<" | "<=" | ">" | ">=") = (rows, &*operator) else {
            return unsupported("this ANY or ALL", "compare with a subquery, or use IN");
        };
        let (value, (mut relation, item)) = (self.expr(value)?, self.single_column(query)?);
        relation.items.push(item);
        let rows = self.wrap(&relation);
        let test = self.compare(&value, &operator, &rows.items[0])?.sql;
        let (yes, no) = if fails { (0, 2) } else { (2, 0) };
        let best = format!("max(CASE {test} WHEN 1 = 1 THEN {yes} WHEN 1 = 0 THEN {no} ELSE 1 END)");
        Ok(self.term(Type::Boolean, &format!("SELECT nullif(coalesce({best}, 0), 1) = 2{}", rows.body)))
    }

    pub(super) fn like(&mut self, text: &'a Expr, pattern: &'a Expr, escape: Option<&'a Expr>) -> Result<Term> {
        let mut sides = Vec::new();
        for side in self.exprs([text, pattern])? {
            sides.push(self.text(&side).map(|side| self.fold(&side))?);
        }
        let escape = escape.map(|escape| self.literal_text(escape)).transpose()?.map(|escape| upper_case(&escape));
        let escape = escape.map(|escape| escape.parse::<char>()).transpose();
        let Ok(escape) = escape else { refuse!("ESCAPE takes one character") };
        let Some(pattern) = sides[1].constant_text() else {
            if escape.is_some() {
                return unsupported("ESCAPE with a pattern that is worked out", "use CHARINDEX");
            }
            return Ok(self.fill(
                Type::Boolean,
                self.pick("{0} LIKE {1}", "{0} LIKE {1} ESCAPE ''"),
                &[&sides[0], &sides[1]],
            ));
        };
        let (template, pattern) = pattern::translate(pattern, escape, self.dialect)?;
        let pattern = self.constant(pattern, Type::Code);
        Ok(self.fill(Type::Boolean, template, &[&sides[0], &pattern]))
    }
}
