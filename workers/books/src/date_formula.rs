//! Business Central's date formulas, such as `14D` or `CM+10D`.

use std::str::FromStr;

use chrono::{Datelike, Days, Months, NaiveDate};

/// Up to three signed terms, applied from left to right.
#[derive(Clone, Debug, Default)]
pub struct DateFormula(Vec<(i32, Term)>);

#[derive(Clone, Copy, Debug)]
enum Term {
    /// `3M`
    Add(i32, Unit),
    /// `CM`: the last day of the period, or with a minus its first.
    Edge(Unit),
    /// `D10`: the next tenth, or with a minus the previous.
    Next(Unit, u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Day,
    Weekday,
    Week,
    Month,
    Quarter,
    Year,
}

impl FromStr for DateFormula {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare: String = text.trim().trim_start_matches('<').trim_end_matches('>').split_whitespace().collect();
        let signed = bare.to_uppercase().replace('-', "+-");
        let terms = signed.strip_prefix('+').unwrap_or(&signed).split_terminator('+').map(|part| {
            match part.strip_prefix('-') {
                Some(part) => Some((-1, Term::parse(part)?)),
                None => Some((1, Term::parse(part)?)),
            }
        });
        let terms = terms.collect::<Option<Vec<_>>>().filter(|terms| terms.len() <= 3);
        terms.map(Self).ok_or_else(|| "is not a date formula such as 14D, 1M or CM+10D".to_owned())
    }
}

impl DateFormula {
    /// None if the result is no date that the books can hold.
    pub fn from(&self, date: NaiveDate) -> Option<NaiveDate> {
        let result = self.0.iter().try_fold(date, |date, (sign, term)| term.apply(*sign, date));
        result.filter(|date| (1753..=9999).contains(&date.year()))
    }
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let letters = text.trim_matches(|c: char| c.is_ascii_digit());
        let (before, after) = text.split_once(letters).filter(|_| !letters.is_empty())?;
        let number = |digits: &str| digits.parse::<u16>().ok().filter(|number| *number <= 9999);
        match (before, after) {
            ("", "") => Some(Self::Edge(Unit::parse(letters.strip_prefix('C')?)?)),
            (_, "") => Some(Self::Add(number(before)?.into(), Unit::parse(letters)?)),
            ("", _) => {
                let (unit, number) = (Unit::parse(letters)?, number(after)?.into());
                (1..=unit.most()).contains(&number).then_some(Self::Next(unit, number))
            }
            _ => None,
        }
    }

    fn apply(self, sign: i32, date: NaiveDate) -> Option<NaiveDate> {
        match self {
            Self::Add(count, unit) => unit.add(sign * count, date),
            Self::Edge(unit) if sign < 0 => unit.start(date),
            Self::Edge(unit) => unit.add(1, unit.start(date)?)?.pred_opt(),
            Self::Next(unit, number) => {
                let days = std::iter::successors(Some(date), |day| Unit::Day.add(sign, *day));
                days.skip(1).take(8 * 366).find(|day| unit.start(*day) == Some(*day) && unit.number(*day) == number)
            }
        }
    }
}

impl Unit {
    fn parse(letters: &str) -> Option<Self> {
        let units = [Self::Day, Self::Weekday, Self::Week, Self::Month, Self::Quarter, Self::Year];
        ["D", "WD", "W", "M", "Q", "Y"].iter().position(|name| *name == letters).map(|index| units[index])
    }

    fn most(self) -> u32 {
        match self {
            Self::Day => 31,
            Self::Weekday => 7,
            Self::Week => 53,
            Self::Month => 12,
            Self::Quarter => 4,
            Self::Year => 0,
        }
    }

    fn number(self, date: NaiveDate) -> u32 {
        match self {
            Self::Day => date.day(),
            Self::Weekday => date.weekday().number_from_monday(),
            Self::Week => date.iso_week().week(),
            Self::Month => date.month(),
            Self::Quarter | Self::Year => date.quarter(),
        }
    }

    fn start(self, date: NaiveDate) -> Option<NaiveDate> {
        match self {
            Self::Day | Self::Weekday => Some(date),
            Self::Week => date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into())),
            Self::Month => date.with_day(1),
            Self::Quarter => date.with_day(1)?.with_month0(date.month0() / 3 * 3),
            Self::Year => date.with_ordinal(1),
        }
    }

    fn add(self, count: i32, date: NaiveDate) -> Option<NaiveDate> {
        let days = |each: i32| date.checked_add_signed(chrono::TimeDelta::days((count * each).into()));
        let months = |each: u32| match Months::new(count.unsigned_abs() * each) {
            months if count < 0 => date.checked_sub_months(months),
            months => date.checked_add_months(months),
        };
        match self {
            Self::Day | Self::Weekday => days(1),
            Self::Week => days(7),
            Self::Month => months(1),
            Self::Quarter => months(3),
            Self::Year => months(12),
        }
    }
}
