//! The spellings that `CAST` reads. PostgreSQL's functions of the same names take exactly the same.

use bigdecimal::BigDecimal;
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};

const LONGEST_NUMBER: usize = 40;
const TIME: &str = "0000-00-00T00:00:00.000";

pub(crate) fn integer(text: &str) -> Option<i64> {
    let text = text.trim_matches(' ');
    text.parse().ok().filter(|_| text.trim_start_matches(['+', '-']).len() <= 18)
}

/// Digits with a sign and a point at most.
pub(crate) fn decimal(text: &str) -> Option<BigDecimal> {
    let text = text.trim_matches(' ');
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text).replacen('.', "", 1);
    let is_plain = text.len() <= LONGEST_NUMBER && !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    is_plain.then(|| text.parse().ok())?
}

/// `YYYYMMDD`, or `YYYY-MM-DD` with or without `HH:MM[:SS[.fff]]` and `Z`.
pub(crate) fn time(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim_matches(' ').replacen(' ', "T", 1);
    let text = match text.strip_suffix('Z').unwrap_or(&text) {
        short if short.len() == 8 && short.is_ascii() => format!("{}-{}-{}", &short[..4], &short[4..6], &short[6..]),
        text => text.to_owned(),
    };
    let fits = |(given, wanted): (u8, u8)| given == wanted || (wanted == b'0' && given.is_ascii_digit());
    if !matches!(text.len(), 10 | 16 | 19 | 21..=23) || !text.bytes().zip(TIME.bytes()).all(fits) {
        return None;
    }
    let whole = format!("{text}{}", &TIME[text.len()..]);
    let part = |from: usize, to: usize| whole[from..to].parse::<u32>().ok();
    let date = NaiveDate::from_ymd_opt(part(0, 4).filter(|year| *year > 0)?.cast_signed(), part(5, 7)?, part(8, 10)?)?;
    let time = NaiveTime::from_hms_milli_opt(part(11, 13)?, part(14, 16)?, part(17, 19)?, part(20, 23)?)?;
    Some(date.and_time(time).and_utc())
}
