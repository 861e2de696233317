//! Exact decimals for SQLite, of any length as on PostgreSQL.
//!
//! Invariant: a decimal is text with no exponent, no trailing zeros and no negative zero.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Zero};

use crate::QUOTIENT_PLACES;
use crate::problems::{DIVISION_BY_ZERO, OVERFLOW};

const MOST_DIGITS: usize = 16_000;

pub(super) type Outcome<T> = Result<T, String>;

pub(super) fn read(text: &str) -> Outcome<BigDecimal> {
    text.parse().map_err(|_| OVERFLOW.to_owned())
}

pub(super) fn spell(number: &BigDecimal) -> Outcome<String> {
    let mut text = if number.is_zero() { "0".to_owned() } else { number.to_plain_string() };
    if text.contains('.') {
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    }
    if text.len() > MOST_DIGITS { Err(OVERFLOW.to_owned()) } else { Ok(text) }
}

pub(super) fn on_integers(symbol: &str, left: i64, right: i64) -> Outcome<i64> {
    let result = match symbol {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        _ if right == 0 => return Err(DIVISION_BY_ZERO.to_owned()),
        "/" => left.checked_div(right),
        _ => Some(left.wrapping_rem(right)),
    };
    result.ok_or_else(|| OVERFLOW.to_owned())
}

pub(super) fn on_decimals(symbol: &str, left: &str, right: &str) -> Outcome<String> {
    let (left, right) = (read(left)?, read(right)?);
    spell(&match symbol {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        _ if right.is_zero() => return Err(DIVISION_BY_ZERO.to_owned()),
        "%" => left % right,
        _ => {
            let scale = left.fractional_digit_count().max(right.fractional_digit_count());
            let digits = |number: &BigDecimal, scale| -> BigInt { number.with_scale(scale).into_bigint_and_scale().0 };
            let cut = digits(&left, scale + QUOTIENT_PLACES + 1) / digits(&right, scale);
            BigDecimal::new(cut, QUOTIENT_PLACES + 1).with_scale_round(QUOTIENT_PLACES, RoundingMode::HalfUp)
        }
    })
}

pub(super) fn round(number: &str, places: i64, mode: RoundingMode) -> Outcome<String> {
    i32::try_from(places).map_err(|_| OVERFLOW)?;
    let length = number.len() as i64 + 1;
    spell(&read(number)?.with_scale_round(places.clamp(-length, length), mode))
}

/// Text that sorts as the number does: its sign, the length of its whole part, and its digits.
pub(super) fn rank(number: &str) -> String {
    let digits = number.trim_start_matches('-');
    let rank = format!("{:05}{}", digits.find('.').unwrap_or(digits.len()), digits.replace('.', ""));
    if digits.len() == number.len() {
        return format!("p{rank}");
    }
    format!("n{}~", rank.bytes().map(|digit| char::from(b'9' - digit + b'0')).collect::<String>())
}

/// With exactly so many places, and at least so many digits before them.
pub(super) fn padded(number: &str, places: usize, digits: usize, is_grouped: bool) -> Outcome<String> {
    let rounded = round(number, places as i64, RoundingMode::HalfUp)?;
    let (sign, unsigned) = rounded.split_at(usize::from(rounded.starts_with('-')));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut whole = format!("{whole:0>digits$}");
    for place in (1..whole.len()).rev().skip(2).step_by(3).filter(|_| is_grouped) {
        whole.insert(place, ',');
    }
    Ok(format!("{sign}{whole}{}{fraction:0<places$}", if places > 0 { "." } else { "" }))
}
