//! Expressions: the list of those that are allowed, with literals, logic, `CASE` and subqueries.

use clerkd_books::{Result, names, refuse};
use clerkd_db::Dialect;
use rust_decimal::Decimal;
use sqlparser::ast::{self, BinaryOperator, CaseWhen, CastKind, Expr, InTarget, Query, UnaryOperator};

use super::term::{Term, Type, joined};
use super::{Compiler, unsupported};

/// SQLite's expression trees end at a depth of 1,000.
const MOST_CONDITIONS: usize = 500;

impl<'a> Compiler<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Result<Term> {
        self.spend("")?;
        let term = match self.as_group_key(expr) {
            Some(key) => key,
            None => self.deeper(|this| this.value(expr))?,
        };
        self.spend(&term.sql)?;
        Ok(term)
    }

    pub(super) fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Term>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Result<Term> {
        match self.expr(expr)? {
            term if matches!(term.ty, Type::Boolean | Type::Null) => self.convert(&term, Type::Boolean),
            term => refuse!("{} is {}, not a condition; compare it with something", shown(expr), term.ty.noun()),
        }
    }

    pub(super) fn literal_text(&mut self, expr: &'a Expr) -> Result<String> {
        match self.expr(expr)?.constant_text() {
            Some(text) => Ok(text.to_owned()),
            None => refuse!("in place of {}, write text in single quotes", shown(expr)),
        }
    }

    fn value(&mut self, expr: &'a Expr) -> Result<Term> {
        match expr {
            Expr::Identifier(name) => self.name(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(parts) => self.name(parts),
            Expr::Value(literal) => self.literal(&literal.value),
            Expr::Nested(inner) => self.expr(inner),
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.logic(op, expr),
            Expr::BinaryOp { left, op, right } => {
                let (left, right) = (self.expr(left)?, self.expr(right)?);
                self.binary(left, op, right).map_err(|error| error.within(shown(expr)))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Subquery(query) => self.scalar(query),
            Expr::Function(function) => self.function(function),
            _ => self.predicate(expr),
        }
    }

    fn predicate(&mut self, expr: &'a Expr) -> Result<Term> {
        let (term, negated) = match expr {
            Expr::IsNull(value) | Expr::IsNotNull(value) => {
                let term = self.expr(value).map(|value| self.fill(Type::Boolean, "{0} IS NULL", &[&value]));
                (term, matches!(expr, Expr::IsNotNull(_)))
            }
            Expr::IsTrue(value) | Expr::IsNotTrue(value) => {
                let term = self.condition(value).map(|it| self.fill(Type::Boolean, "coalesce({0}, 1 = 0)", &[&it]));
                (term, matches!(expr, Expr::IsNotTrue(_)))
            }
            Expr::IsFalse(value) | Expr::IsNotFalse(value) => {
                let term = self.condition(value).map(|it| self.fill(Type::Boolean, "coalesce({0}, 1 = 1)", &[&it]));
                (term, matches!(expr, Expr::IsFalse(_)))
            }
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                let term = self.exprs([&**left, right]).and_then(|it| self.compare(&it[0], "IS DISTINCT FROM", &it[1]));
                (term, matches!(expr, Expr::IsNotDistinctFrom(..)))
            }
            Expr::Between { expr, negated, low, high } => (self.between(expr, low, high), *negated),
            Expr::In { expr, target: InTarget::List(list), negated, .. } => (self.in_list(expr, list), *negated),
            Expr::In { expr, target: InTarget::Subquery(query), negated, .. } => (self.in_query(expr, query), *negated),
            Expr::AnyOp { left, compare_op, right, .. } => (self.any(left, compare_op, right, false), false),
            Expr::AllOp { left, compare_op, right } => (self.any(left, compare_op, right, true), true),
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                (self.like(expr, pattern, escape_char.as_deref()), *negated)
            }
            Expr::Exists { subquery, negated } => (self.exists(subquery), *negated),
            _ => return self.special_form(expr),
        };
        let term = term?;
        Ok(if negated { self.fill(Type::Boolean, "NOT {0}", &[&term]) } else { term })
    }

    /// Functions that have a grammar of their own.
    fn special_form(&mut self, expr: &'a Expr) -> Result<Term> {
        let no_field = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        let (name, arguments): (_, Vec<&Expr>) = match expr {
            Expr::Cast { kind, expr, data_type, format: None } => {
                let strict = matches!(kind, CastKind::Cast | CastKind::DoubleColon);
                return self.expr(expr).and_then(|value| self.cast(&value, data_type, None, strict));
            }
            Expr::Convert { is_try, expr, data_type: Some(data_type), styles, .. } => {
                let style = styles.first().map(|style| self.count(style)).transpose()?.flatten();
                return self.expr(expr).and_then(|value| self.cast(&value, data_type, style, !is_try));
            }
            Expr::TypedString(typed) => {
                return self.literal(&typed.value.value).and_then(|it| self.cast(&it, &typed.data_type, None, true));
            }
            Expr::Extract { field, expr, .. } => {
                return self.expr(expr).and_then(|value| self.part(field.to_string().parse()?, &value));
            }
            Expr::Ceil { expr, field } if *field == no_field => ("CEILING", vec![expr]),
            Expr::Floor { expr, field } if *field == no_field => ("FLOOR", vec![expr]),
            Expr::Position { expr, r#in } => ("CHARINDEX", vec![expr, r#in]),
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                ("SUBSTRING", [&**expr, from].into_iter().chain(substring_for.as_deref()).collect())
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "LTRIM",
                    Some(ast::TrimWhereField::Trailing) => "RTRIM",
                    _ => "TRIM",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (name, [&**expr].into_iter().chain(characters).collect())
            }
            Expr::Interval(_) => return unsupported(expr, "use DATEADD"),
            Expr::Collate { .. } => return unsupported("COLLATE", "leave it out; comparisons always ignore case"),
            _ => return unsupported(expr, "write it in plain T-SQL, with names like [No.] in square brackets"),
        };
        self.exprs(arguments).and_then(|arguments| self.scalar_function(name, &arguments))
    }

    fn literal(&mut self, literal: &ast::Value) -> Result<Term> {
        Ok(match literal {
            ast::Value::Null => Term::null(),
            ast::Value::SingleQuotedString(text) | ast::Value::NationalStringLiteral(text) => {
                self.constant(text, Type::Text)
            }
            ast::Value::Number(digits, _) => {
                match (digits.parse(), Decimal::from_str_exact(digits).or(Decimal::from_scientific(digits))) {
                    (Ok(whole), _) => self.integer(whole),
                    (_, Ok(number)) => self.constant(number.normalize(), Type::Decimal),
                    _ => refuse!("{} is not a number of up to 28 digits", names::shortened(digits)),
                }
            }
            _ => return unsupported(literal, "write a number, or text in single quotes"),
        })
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &'a Expr) -> Result<Term> {
        match operator {
            UnaryOperator::Not => self.condition(operand).map(|it| self.fill(Type::Boolean, "NOT {0}", &[&it])),
            UnaryOperator::Plus => self.expr(operand).and_then(|it| self.number(&it)),
            UnaryOperator::Minus => self.expr(operand).and_then(|it| self.number(&it)).map(|it| self.negate(&it)),
            _ => unsupported(format!("the operator {operator}"), "use NOT, + or -"),
        }
    }

    fn binary(&mut self, left: Term, operator: &BinaryOperator, right: Term) -> Result<Term> {
        match &*operator.to_string() {
            symbol @ ("=" | "<>" | "<" | "<=" | ">" | ">=") => self.compare(&left, symbol, &right),
            "||" => self.concatenate(&[left, right]),
            "+" if (left.ty.is_text() || right.ty.is_text()) && left.ty.kind() == right.ty.kind() => {
                self.concatenate(&[left, right])
            }
            symbol @ ("+" | "-") if matches!(left.ty, Type::Date | Type::DateTime) => self.shift(&left, symbol, &right),
            symbol @ ("+" | "-" | "*" | "/" | "%") => self.arithmetic(&left, symbol, &right),
            symbol => unsupported(format!("the operator {symbol}"), "use + - * / % or a comparison"),
        }
    }

    /// A chain of `AND` or of `OR`, which does not count as nesting.
    fn logic(&mut self, operator: &BinaryOperator, mut expr: &'a Expr) -> Result<Term> {
        let mut operands = Vec::new();
        while let Expr::BinaryOp { left, op, right } = expr
            && op == operator
        {
            operands.push(&**right);
            expr = left;
        }
        operands.push(expr);
        if operands.len() > MOST_CONDITIONS {
            refuse!("{operator} may join at most {MOST_CONDITIONS} conditions; use IN");
        }
        let operands = operands.into_iter().rev().map(|it| self.condition(it)).collect::<Result<Vec<_>>>()?;
        Ok(self.term(Type::Boolean, &joined(&operands, &format!(" {operator} "))))
    }

    fn case(&mut self, operand: Option<&'a Expr>, arms: &'a [CaseWhen], otherwise: Option<&'a Expr>) -> Result<Term> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let mut conditions = Vec::new();
        for CaseWhen { condition, .. } in arms {
            let condition = match &operand {
                Some(operand) => self.expr(condition).and_then(|value| self.compare(operand, "=", &value))?,
                None => self.condition(condition)?,
            };
            self.spend(&condition.sql)?;
            conditions.push(condition);
        }
        let results = self.exprs(arms.iter().map(|arm| &arm.result).chain(otherwise))?;
        self.choice(&conditions, &results)
    }

    /// The result of the first true condition, or else the result that is left over.
    pub(super) fn choice(&mut self, conditions: &[Term], results: &[Term]) -> Result<Term> {
        let (ty, results) = self.unify(results)?;
        let arm = |(index, result): (usize, &Term)| match conditions.get(index) {
            Some(condition) => format!(" WHEN {} THEN {}", condition.sql, result.sql),
            None => format!(" ELSE {}", result.sql),
        };
        Ok(self.term(ty, &format!("CASE{} END", results.iter().enumerate().map(arm).collect::<String>())))
    }

    /// Of several rows, SQLite would take the first where PostgreSQL refuses.
    fn scalar(&mut self, query: &'a Query) -> Result<Term> {
        let (mut relation, item) = self.single_column(query)?;
        let ty = item.ty;
        relation.items.push(item);
        Ok(match self.dialect {
            Dialect::Sqlite => self.term(ty, &format!("SELECT sole(c0) FROM ({})", relation.sql())),
            Dialect::Postgres => self.term(ty, &format!("({})", relation.sql())),
        })
    }

    fn exists(&mut self, query: &'a Query) -> Result<Term> {
        let mut relation = self.query(query)?;
        relation.keep(0);
        Ok(self.term(Type::Boolean, &format!("EXISTS ({})", relation.sql())))
    }
}

fn shown(expr: &Expr) -> String {
    names::shortened(&expr.to_string())
}
