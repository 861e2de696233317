//! The values of formulas, with Excel's conversions and operators, in exact decimals.

use std::{cmp::Ordering, sync::Arc};

use rust_decimal::{Decimal, prelude::ToPrimitive};
use rust_xlsxwriter::CellError;

use super::{EXACT_DIGITS, MAX_CELL_CHARS, double};

#[derive(Clone, Debug)]
pub(super) enum Scalar {
    Blank,
    Number(Decimal),
    Text(Arc<str>),
    Logical(bool),
}

#[derive(Clone, Copy)]
pub(super) enum Failure {
    /// Excel shows this error too.
    Error(CellError),
    /// Only Excel can tell, when it opens the file.
    Unknown,
    Circular,
}

pub(super) type Outcome<T = Scalar> = Result<T, Failure>;

pub(super) const WRONG_TYPE: Failure = Failure::Error(CellError::Value);

impl Scalar {
    pub(super) fn from_text(text: &str) -> Outcome {
        if text.chars().count() > MAX_CELL_CHARS { Err(WRONG_TYPE) } else { Ok(Self::Text(text.into())) }
    }

    pub(super) fn number(&self) -> Outcome<Decimal> {
        match self {
            Self::Blank => Ok(Decimal::ZERO),
            Self::Number(number) => Ok(*number),
            Self::Logical(logical) => Ok(u8::from(*logical).into()),
            // Excel may read other text with digits as a date or an amount, depending on the country.
            Self::Text(text) if has_digit(text) => text.trim().parse().map_err(|_| Failure::Unknown),
            Self::Text(_) => Err(WRONG_TYPE),
        }
    }

    /// A position or a length.
    pub(super) fn count(&self) -> Outcome<usize> {
        self.number()?.trunc().to_usize().ok_or(WRONG_TYPE)
    }

    pub(super) fn logical(&self) -> Outcome<bool> {
        match self {
            Self::Text(text) => text.to_ascii_lowercase().parse().map_err(|_| WRONG_TYPE),
            other => Ok(!other.number()?.is_zero()),
        }
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::Blank => String::new(),
            Self::Number(number) => shown(*number).normalize().to_string(),
            Self::Text(text) => text.to_string(),
            Self::Logical(logical) => logical.to_string().to_uppercase(),
        }
    }

    /// Excel's order: numbers, then text in any case, then logical values. A blank is the other side's zero.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let key = |value: &Self, other: &Self| match (value, other) {
            (Self::Text(_), _) | (Self::Blank, Self::Text(_)) => (1, Decimal::ZERO, value.text().to_lowercase()),
            (Self::Logical(_), _) | (Self::Blank, Self::Logical(_)) => {
                (2, value.number().unwrap_or_default(), String::new())
            }
            _ => (0, shown(value.number().unwrap_or_default()), String::new()),
        };
        key(self, other).cmp(&key(other, self))
    }

    pub(super) fn apply(&self, operator: &str, right: &Self) -> Outcome {
        let arithmetic: fn(Decimal, Decimal) -> Option<Decimal> = match operator {
            "&" => return Self::from_text(&(self.text() + &right.text())),
            "/" if right.number()?.is_zero() => return self.number().and(Err(Failure::Error(CellError::Div0))),
            "+" => Decimal::checked_add,
            "-" => Decimal::checked_sub,
            "*" => Decimal::checked_mul,
            "/" => Decimal::checked_div,
            "^" => power,
            comparison => return Ok(Self::Logical(holds(comparison, self.compare(right)))),
        };
        let (left, right) = (self.number()?, right.number()?);
        // Doubles reach further than decimals, in both directions.
        let underflow =
            |result: &Decimal| result.is_zero() && !"+-".contains(operator) && !left.is_zero() && !right.is_zero();
        arithmetic(left, right).filter(|result| !underflow(result)).map(Self::Number).ok_or(Failure::Unknown)
    }
}

/// Whether a comparison such as `<=` is true of two values in this order.
pub(super) fn holds(comparison: &str, order: Ordering) -> bool {
    comparison.contains(match order {
        Ordering::Less => '<',
        Ordering::Equal => '=',
        Ordering::Greater => '>',
    })
}

pub(super) fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// A number to the digits that Excel shows and compares, so that a third times three is one.
pub(super) fn shown(number: Decimal) -> Decimal {
    if number.scale() as usize <= EXACT_DIGITS {
        number
    } else {
        number.round_sf(EXACT_DIGITS as u32).unwrap_or(number)
    }
}

fn power(base: Decimal, exponent: Decimal) -> Option<Decimal> {
    let result = (!base.is_zero() || !exponent.is_zero()).then(|| double(base).powf(double(exponent)))?;
    Decimal::from_scientific(&format!("{result:.*e}", EXACT_DIGITS - 1)).ok()
}
