//! Exact arithmetic, rounding, and numbers as text.

use clerkd_books::{Result, Value, refuse};
use clerkd_db::Dialect;
use rust_decimal::Decimal;

use super::term::{Term, Type};
use super::{Compiler, unsupported};
use crate::QUOTIENT_PLACES;

const HIGHEST_POWER: i64 = 32;

impl Compiler<'_> {
    pub(super) fn arithmetic(&mut self, left: &Term, symbol: &str, right: &Term) -> Result<Term> {
        let sides = [self.number(left)?, self.number(right)?];
        let (ty, sides) = self.unify(&sides)?;
        let (left, right) = (&sides[0], &sides[1]);
        if let ("/", Some(factor)) = (symbol, right.constant.as_ref().and_then(exact_reciprocal)) {
            let factor = self.constant(factor, Type::Decimal);
            return self.arithmetic(left, "*", &factor);
        }
        let template = match (self.dialect, symbol, ty) {
            (Dialect::Sqlite, ..) => format!("\"{symbol}\"({{0}}, {{1}})"),
            // PostgreSQL's own division picks a scale from its operands. This cuts one place late, and then rounds.
            (Dialect::Postgres, "/", Type::Decimal) => {
                format!("round(div({{0}} * 1e{0}, {{1}}) * 1e-{0}, {QUOTIENT_PLACES})", QUOTIENT_PLACES + 1)
            }
            (Dialect::Postgres, ..) => format!("{{0}} {symbol} {{1}}"),
        };
        Ok(self.fill(ty, &template, &[left, right]))
    }

    /// Division that keeps the fraction, and gives null where the dividend is.
    pub(super) fn ratio(&mut self, part: &Term, whole: &Term) -> Result<Term> {
        let part = self.convert(part, Type::Decimal)?;
        self.arithmetic(&part, "/", whole)
    }

    pub(super) fn negate(&mut self, number: &Term) -> Term {
        match number.constant {
            Some(Value::Integer(whole)) if whole != i64::MIN => self.integer(-whole),
            Some(Value::Decimal(decimal)) => self.constant((-decimal).normalize(), Type::Decimal),
            _ if number.ty == Type::Integer => self.fill(number.ty, self.pick("\"-\"(0, {0})", "- {0}"), &[number]),
            _ => self.fill(number.ty, self.pick("\"-\"('0', {0})", "- {0}"), &[number]),
        }
    }

    pub(super) fn round(&mut self, decimal: &Term, places: i64) -> Term {
        let places = self.integer(places);
        self.rounded("round", decimal, &places)
    }

    /// `function` is `round` or `trunc`.
    fn rounded(&self, function: &str, decimal: &Term, places: &Term) -> Term {
        let template = match self.dialect {
            Dialect::Sqlite => format!("decimal_{function}({{0}}, {{1}})"),
            Dialect::Postgres => format!("{function}({{0}}, CAST({{1}} AS integer))"),
        };
        self.fill(Type::Decimal, &template, &[decimal, places])
    }

    pub(super) fn number_function(&mut self, name: &str, arguments: &[Term]) -> Result<Term> {
        let number = self.number(&arguments[0])?;
        let decimal = self.convert(&number, Type::Decimal)?;
        let template = match name {
            "ABS" => self.pick("ltrim({0}, '-')", "abs({0})"),
            "CEILING" => self.pick("decimal_ceiling({0})", "ceil({0})"),
            "FLOOR" => self.pick("decimal_floor({0})", "floor({0})"),
            "SIGN" => self.pick("CAST(sign(CAST({0} AS real)) AS text)", "sign({0})"),
            "SQRT" => return Ok(self.square_root(&decimal)),
            "SQUARE" => return self.arithmetic(&number, "*", &number),
            "POWER" => return self.power(&number, &arguments[1]),
            _ => {
                let places = arguments.get(1).cloned().unwrap_or_else(|| self.integer(0));
                let function = match arguments.get(2).map(Term::constant_integer) {
                    None | Some(Some(0)) => "round",
                    Some(Some(_)) => "trunc",
                    Some(None) => refuse!("the third argument of ROUND is 0 to round, or 1 to cut"),
                };
                let places = self.whole(&places)?;
                return self.convert(&self.rounded(function, &decimal, &places), number.ty);
            }
        };
        self.convert(&self.fill(Type::Decimal, template, &[&decimal]), number.ty)
    }

    /// The added zeros make PostgreSQL work out more places than are kept.
    pub(super) fn square_root(&mut self, decimal: &Term) -> Term {
        let template = self.pick("decimal_sqrt({0})", "sqrt({0} + 0e-40)");
        self.round(&self.fill(Type::Decimal, template, &[decimal]), QUOTIENT_PLACES)
    }

    /// `STR`, whose optional sizes are the width and the places.
    pub(super) fn right_aligned(&mut self, number: &Term, sizes: &[Term]) -> Result<Term> {
        let size = |index: usize, default| sizes.get(index).map_or(Some(default), Term::constant_integer);
        let (Some(width @ 0..=100), Some(places @ 0..=QUOTIENT_PLACES)) = (size(0, 10), size(1, 0)) else {
            refuse!("write it like STR(Amount, 12, 2)");
        };
        let text = self.number(number).and_then(|number| self.format_number(&number, &format!("F{places}")))?;
        Ok(self.fill(Type::Code, &format!("repeat_text(' ', {width} - length({{0}})) || {{0}}"), &[&text]))
    }

    fn power(&mut self, base: &Term, exponent: &Term) -> Result<Term> {
        let Some(exponent @ 0..=HIGHEST_POWER) = exponent.constant_integer() else {
            return unsupported("this POWER", &format!("the exponent is a whole number from 0 to {HIGHEST_POWER}"));
        };
        (0..exponent).try_fold(self.integer(1), |product, _| self.arithmetic(&product, "*", base))
    }

    /// Takes `N2`, `F2`, `P1` and `D6`, and pictures such as `#,##0.00` and `0000`.
    pub(super) fn format_number(&mut self, number: &Term, format: &str) -> Result<Term> {
        let (whole, fraction) = format.split_once('.').unwrap_or((format, ""));
        let is_picture = whole.ends_with('0') && whole.chars().all(|it| "#,0".contains(it));
        let mut letters = format.chars();
        let (style, size) = (letters.next().map(|letter| letter.to_ascii_uppercase()), letters.as_str());
        let size = if size.is_empty() { None } else { Some(size.parse::<u8>()) }.transpose();
        let (places, digits, is_grouped) = match (style, size) {
            _ if is_picture && fraction.chars().all(|it| it == '0') => {
                (fraction.len(), whole.matches('0').count(), whole.contains(','))
            }
            (Some('N' | 'P' | 'F'), Ok(size)) => (size.unwrap_or(2).into(), 1, style != Some('F')),
            (Some('D'), Ok(size)) => (0, size.unwrap_or(1).max(1).into(), false),
            _ => return unsupported(format!("the format '{format}'"), "use N2, F2, P1, D6 or one like #,##0.00"),
        };
        let mut decimal = self.convert(number, Type::Decimal)?;
        if style == Some('P') {
            let hundred = self.integer(100);
            decimal = self.arithmetic(&decimal, "*", &hundred)?;
        }
        let unit = if style == Some('P') { "%" } else { "" };
        let template = format!("spell_number({{0}}, {places}, {digits}, 1 = {}) || '{unit}'", u8::from(is_grouped));
        Ok(self.fill(Type::Code, &template, &[&decimal]))
    }
}

/// Dividing by 100 is multiplying by 0.01, which is exact and much faster.
fn exact_reciprocal(divisor: &Value) -> Option<Decimal> {
    let Value::Decimal(divisor) = divisor else { return None };
    let reciprocal = Decimal::ONE.checked_div(*divisor)?.normalize();
    let is_exact = reciprocal.scale() + divisor.scale() <= 18 && reciprocal.checked_mul(*divisor)? == Decimal::ONE;
    is_exact.then_some(reciprocal)
}
