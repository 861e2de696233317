//! Date and time functions. Weeks start on Sunday, as they do in T-SQL by default.

use std::str::FromStr;

use chrono::{Local, SubsecRound, Utc};
use clerkd_books::{Error, Result, refuse};
use clerkd_db::Dialect;

use super::term::{Term, Type};
use super::{Compiler, unsupported};

const DAY: i64 = 86_400_000;
/// From the Sunday before the year 1 to 1970, so that whole-number division counts days and weeks.
const DAYS_TO_1970: i64 = 719_163;
const LONGEST_FORMAT: usize = 60;
const MONTHS: &str =
    "January  February March    April    May      June     July     August   SeptemberOctober  November December ";
const WEEKDAYS: &str = "Sunday   Monday   Tuesday  WednesdayThursday Friday   Saturday ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Year,
    Quarter,
    Month,
    Week,
    IsoWeek,
    Day,
    DayOfYear,
    Weekday,
    Hour,
    Minute,
    Second,
    Millisecond,
}

impl FromStr for Unit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match &*name.trim_matches(['\'', '"', '[', ']']).to_lowercase() {
            "year" | "yy" | "yyyy" => Self::Year,
            "quarter" | "qq" | "q" => Self::Quarter,
            "month" | "mm" | "m" => Self::Month,
            "week" | "wk" | "ww" => Self::Week,
            "iso_week" | "isoweek" | "isowk" | "isoww" => Self::IsoWeek,
            "day" | "dd" | "d" => Self::Day,
            "dayofyear" | "dy" | "y" => Self::DayOfYear,
            "weekday" | "dw" | "w" => Self::Weekday,
            "hour" | "hh" => Self::Hour,
            "minute" | "mi" | "n" => Self::Minute,
            "second" | "ss" | "s" => Self::Second,
            "millisecond" | "ms" => Self::Millisecond,
            _ => {
                let known = "year, quarter, month, week, iso_week, day, dayofyear, weekday, hour, minute or second";
                return unsupported(format!("the date part {name}"), &format!("use {known}"));
            }
        })
    }
}

enum Length {
    Months(i64),
    Milliseconds(i64),
}

impl Unit {
    fn length(self) -> Length {
        match self {
            Self::Year => Length::Months(12),
            Self::Quarter => Length::Months(3),
            Self::Month => Length::Months(1),
            Self::Week | Self::IsoWeek => Length::Milliseconds(7 * DAY),
            Self::Day | Self::DayOfYear | Self::Weekday => Length::Milliseconds(DAY),
            Self::Hour => Length::Milliseconds(3_600_000),
            Self::Minute => Length::Milliseconds(60_000),
            Self::Second => Length::Milliseconds(1000),
            Self::Millisecond => Length::Milliseconds(1),
        }
    }
}

impl Compiler<'_> {
    pub(super) fn now(&mut self, name: &str) -> Term {
        let local = self.draft.today.and_time(Local::now().time()).and_utc();
        match name {
            "CURRENT_DATE" => self.constant(self.draft.today, Type::Date),
            "GETUTCDATE" | "SYSUTCDATETIME" => self.constant(Utc::now().trunc_subsecs(0), Type::DateTime),
            _ => self.constant(local.trunc_subsecs(0), Type::DateTime),
        }
    }

    /// The functions whose first argument is a unit; `arguments` are the rest.
    pub(super) fn unit_function(&mut self, name: &str, unit: Unit, arguments: &[Term]) -> Result<Term> {
        match (name, arguments) {
            ("DATEPART", [moment]) => self.part(unit, moment),
            ("DATENAME", [moment]) => match unit {
                Unit::Month => self.format_moment(moment, "MMMM"),
                Unit::Weekday => self.format_moment(moment, "dddd"),
                _ => self.part(unit, moment).and_then(|part| self.text(&part)),
            },
            ("DATETRUNC" | "DATE_TRUNC", [moment]) => self.start_of(unit, moment),
            ("DATEADD", [count, moment]) => self.add(unit, count, moment),
            ("DATEDIFF" | "DATEDIFF_BIG", [first, last]) => {
                let (first, last) = (self.ordinal(unit, first)?, self.ordinal(unit, last)?);
                Ok(self.fill(Type::Integer, "{1} - {0}", &[&first, &last]))
            }
            _ => refuse!("write DATEPART(day, date), DATEADD(day, 30, date) or DATEDIFF(day, first, last)"),
        }
    }

    pub(super) fn part(&mut self, unit: Unit, moment: &Term) -> Result<Term> {
        let moment = self.moment(moment)?;
        let field = |sqlite: &str, postgres: &str| match self.dialect {
            Dialect::Sqlite => format!("CAST(strftime('{sqlite}', {{0}}) AS integer)"),
            Dialect::Postgres => format!("CAST(date_part('{postgres}', {{0}}) AS integer)"),
        };
        let template = match unit {
            Unit::Year => field("%Y", "year"),
            Unit::Quarter => format!("({} + 2) / 3", field("%m", "month")),
            Unit::Month => field("%m", "month"),
            Unit::Week => format!("({} + 12 - {}) / 7", field("%j", "doy"), field("%w", "dow")),
            Unit::IsoWeek => field("%V", "week"),
            Unit::Day => field("%d", "day"),
            Unit::DayOfYear => field("%j", "doy"),
            Unit::Weekday => format!("{} + 1", field("%w", "dow")),
            Unit::Hour | Unit::Minute | Unit::Second | Unit::Millisecond => {
                let around = [(Unit::Hour, 24), (Unit::Millisecond, 1000)].into_iter().find(|it| it.0 == unit);
                let ordinal = self.ordinal(unit, &moment)?;
                return Ok(self.fill(Type::Integer, &format!("{{0}} % {}", around.map_or(60, |it| it.1)), &[&ordinal]));
            }
        };
        Ok(self.fill(Type::Integer, &template, &[&moment]))
    }

    /// How many of the unit's boundaries lie before the moment.
    fn ordinal(&mut self, unit: Unit, moment: &Term) -> Result<Term> {
        let moment = self.moment(moment)?;
        Ok(match unit.length() {
            Length::Months(months) => {
                let (year, month) = (self.part(Unit::Year, &moment)?, self.part(Unit::Month, &moment)?);
                self.fill(Type::Integer, &format!("({{0}} * 12 + {{1}} - 1) / {months}"), &[&year, &month])
            }
            Length::Milliseconds(length) => {
                let seconds = self.pick("unixepoch({0}, 'subsec')", "date_part('epoch', {0})");
                let origin = (DAYS_TO_1970 - i64::from(unit == Unit::IsoWeek)) * DAY;
                let template = format!("(CAST(round({seconds} * 1000) AS bigint) + {origin}) / {length}");
                self.fill(Type::Integer, &template, &[&moment])
            }
        })
    }

    /// Adding months keeps the day where it can, and otherwise gives the month's last.
    fn add(&mut self, unit: Unit, count: &Term, moment: &Term) -> Result<Term> {
        let (count, moment) = (self.whole(count)?, self.moment(moment)?);
        let (function, length, ty) = match unit.length() {
            Length::Months(months) => ("add_months", months, moment.ty),
            Length::Milliseconds(length) => {
                ("add_milliseconds", length, if length < DAY { Type::DateTime } else { moment.ty })
            }
        };
        let (length, time) = (self.integer(length), self.convert(&moment, Type::DateTime)?);
        let count = self.arithmetic(&count, "*", &length)?;
        self.convert(&self.fill(Type::DateTime, &format!("{function}({{0}}, {{1}})"), &[&time, &count]), ty)
    }

    /// A date plus or minus days, or the days between two dates.
    pub(super) fn shift(&mut self, moment: &Term, symbol: &str, other: &Term) -> Result<Term> {
        if symbol == "-" && matches!(other.ty, Type::Date | Type::DateTime) {
            return self.unit_function("DATEDIFF", Unit::Day, &[other.clone(), moment.clone()]);
        }
        let days = self.whole(other)?;
        let days = if symbol == "-" { self.negate(&days) } else { days };
        self.add(Unit::Day, &days, moment)
    }

    fn start_of(&mut self, unit: Unit, moment: &Term) -> Result<Term> {
        let moment = self.moment(moment)?;
        let first_day = match unit {
            Unit::Week => "1900-01-07",
            _ => "1900-01-01",
        };
        let origin = self.constant(first_day, Type::Text);
        let origin = self.convert(&origin, moment.ty)?;
        let count = self.unit_function("DATEDIFF", unit, &[origin.clone(), moment])?;
        self.add(unit, &count, &origin)
    }

    pub(super) fn end_of_month(&mut self, moment: &Term, months_later: Option<&Term>) -> Result<Term> {
        let (one, date) = (self.integer(1), self.convert(moment, Type::Date)?);
        let months = months_later.map_or(Ok(one.clone()), |months| self.arithmetic(months, "+", &one))?;
        let start = self.start_of(Unit::Month, &date)?;
        let next = self.add(Unit::Month, &months, &start)?;
        self.shift(&next, "-", &one)
    }

    pub(super) fn date_from_parts(&mut self, parts: &[Term]) -> Result<Term> {
        let mut digits = Vec::new();
        for (part, format) in parts.iter().zip(["0000", "00", "00"]) {
            digits.push(self.whole(part).and_then(|part| self.format_number(&part, format))?);
        }
        let text = self.fill(Type::Text, "{0} || '-' || {1} || '-' || {2}", &[&digits[0], &digits[1], &digits[2]]);
        self.convert(&text, Type::Date)
    }

    /// Takes .NET's custom formats, such as `yyyy-MM` and `dd MMM yyyy`.
    pub(super) fn format_moment(&mut self, moment: &Term, format: &str) -> Result<Term> {
        let letters: Vec<_> = format.chars().collect();
        if !(2..=LONGEST_FORMAT).contains(&letters.len()) || format.contains(['\\', '\'', '"']) {
            return unsupported(format!("the format '{format}'"), "use one like yyyy-MM-dd, and + to add other text");
        }
        let moment = self.moment(moment)?;
        let time = self.convert(&moment, Type::DateTime).and_then(|time| self.text(&time))?;
        let mut pieces = Vec::new();
        for run in letters.chunk_by(|one, next| one == next).map(String::from_iter) {
            let cut = |this: &Self, from, length| {
                this.fill(Type::Text, &format!("substr({{0}}, {from}, {length})"), &[&time])
            };
            pieces.push(match &*run {
                "yyyy" => cut(self, 1, 4),
                "yy" => cut(self, 3, 2),
                "MM" => cut(self, 6, 2),
                "dd" => cut(self, 9, 2),
                "HH" => cut(self, 12, 2),
                "mm" => cut(self, 15, 2),
                "ss" => cut(self, 18, 2),
                "fff" => cut(self, 21, 3),
                "M" => self.part(Unit::Month, &moment)?,
                "d" => self.part(Unit::Day, &moment)?,
                "MMM" | "MMMM" | "ddd" | "dddd" => {
                    let (unit, names) =
                        if run.starts_with('M') { (Unit::Month, MONTHS) } else { (Unit::Weekday, WEEKDAYS) };
                    let (number, length) = (self.part(unit, &moment)?, if run.len() == 3 { 3 } else { 9 });
                    self.fill(Type::Text, &format!("rtrim(slice('{names}', {{0}} * 9 - 8, {length}))"), &[&number])
                }
                _ if run.starts_with(['y', 'M', 'd', 'H', 'h', 'm', 's', 'f', 't', 'z']) => {
                    return unsupported(format!("{run} in a format"), "use yyyy, MM, MMM, dd, ddd, HH, mm or ss");
                }
                _ => self.constant(run, Type::Text),
            });
        }
        self.concatenate(&pieces)
    }
}
