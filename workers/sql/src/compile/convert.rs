//! Conversions between types: those that happen by themselves, and `CAST` and `CONVERT`.

use chrono::{Days, NaiveDate, NaiveTime};
use clerkd_books::{Kind, Result, Value, names, refuse, spelling};
use sqlparser::ast::DataType;

use super::term::{Term, Type};
use super::{Compiler, unsupported};
use crate::problems;
use crate::run::reading;

/// T-SQL takes a number as so many days after this one.
const DAY_ZERO: NaiveDate = NaiveDate::from_ymd_opt(1900, 1, 1).expect("a date");

const STYLES: [(&[i64], &str); 12] = [
    (&[23], "yyyy-MM-dd"),
    (&[20, 120], "yyyy-MM-dd HH:mm:ss"),
    (&[21, 121], "yyyy-MM-dd HH:mm:ss.fff"),
    (&[126, 127], "yyyy-MM-ddTHH:mm:ss"),
    (&[101], "MM/dd/yyyy"),
    (&[102], "yyyy.MM.dd"),
    (&[103], "dd/MM/yyyy"),
    (&[104], "dd.MM.yyyy"),
    (&[105], "dd-MM-yyyy"),
    (&[8, 108], "HH:mm:ss"),
    (&[111], "yyyy/MM/dd"),
    (&[112], "yyyyMMdd"),
];

impl Compiler<'_> {
    /// The type that all the terms can take. Text in quotes gives way to any other type.
    pub(super) fn common_type<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> Result<Type> {
        let is_quoted = |term: &&Term| term.constant.is_some() && term.ty.is_text();
        let (quoted, others): (Vec<_>, Vec<_>) = terms.into_iter().partition(is_quoted);
        let ty = others.iter().try_fold(Type::Null, |ty, term| self.wider(ty, term.ty))?;
        match ty {
            Type::Integer if quoted.iter().any(|term| term.constant_text().is_some_and(|it| it.contains('.'))) => {
                Ok(Type::Decimal)
            }
            _ if ty.kind() == Kind::Text && !quoted.is_empty() => Ok(Type::Text),
            _ => Ok(ty),
        }
    }

    pub(super) fn wider(&self, one: Type, other: Type) -> Result<Type> {
        Ok(match (one, other) {
            _ if one == other => one,
            (Type::Null, ty) | (ty, Type::Null) => ty,
            (Type::Option(..), Type::Option(..)) if self.members(one) == self.members(other) => one,
            _ if one.is_text() && other.is_text() => Type::Text,
            (Type::Boolean, Type::Integer) | (Type::Integer, Type::Boolean) => Type::Integer,
            (Type::Decimal, Type::Integer | Type::Boolean) | (Type::Integer | Type::Boolean, Type::Decimal) => {
                Type::Decimal
            }
            (Type::Date, Type::DateTime) | (Type::DateTime, Type::Date) => Type::DateTime,
            _ => refuse!("{} and {} do not go together; convert one with CAST", one.noun(), other.noun()),
        })
    }

    /// The terms, all of one type.
    pub(super) fn unify(&mut self, terms: &[Term]) -> Result<(Type, Vec<Term>)> {
        let ty = self.common_type(terms)?;
        Ok((ty, terms.iter().map(|term| self.convert(term, ty)).collect::<Result<_>>()?))
    }

    pub(super) fn text(&mut self, term: &Term) -> Result<Term> {
        match term.places {
            Some(places) => self.format_number(term, &format!("F{places}")),
            None if term.ty.is_text() => Ok(term.clone()),
            None => self.convert(term, Type::Text),
        }
    }

    pub(super) fn number(&mut self, term: &Term) -> Result<Term> {
        let ty = self.common_type([term, &Term::new("", Type::Integer)]);
        match ty {
            Ok(ty) => self.convert(term, ty),
            Err(_) => refuse!("a number is needed, not {}; see CAST, DATEADD and DATEDIFF", term.ty.noun()),
        }
    }

    pub(super) fn whole(&mut self, term: &Term) -> Result<Term> {
        let number = self.number(term)?;
        self.convert(&number, Type::Integer)
    }

    /// A date or a time.
    pub(super) fn moment(&mut self, term: &Term) -> Result<Term> {
        let has_time = term.constant_text().is_some_and(|text| text.contains(':'));
        self.convert(term, if term.ty == Type::DateTime || has_time { Type::DateTime } else { Type::Date })
    }

    pub(super) fn convert(&mut self, term: &Term, to: Type) -> Result<Term> {
        self.convert_or_null(term, to, true)
    }

    /// Unless `strict`, text that cannot be converted becomes null.
    fn convert_or_null(&mut self, term: &Term, to: Type, strict: bool) -> Result<Term> {
        if term.ty == to {
            return Ok(term.clone());
        }
        if term.is_null() {
            return Ok(self.constant(Value::Null, to));
        }
        if term.ty.is_text() && to.is_text() {
            return Ok(Term { ty: to, ..term.clone() });
        }
        match term.constant.as_ref().map(|value| (value, converted(value, to))) {
            Some((_, Some(value))) => return Ok(self.constant(value, to)),
            Some((Value::Text(text), None)) if strict => refuse!("{}", problems::unconvertible(text, to.noun())),
            _ => {}
        }
        let template = match (term.ty.kind(), to.kind()) {
            (Kind::Text, _) => return self.read(term, to, strict),
            (Kind::Boolean, Kind::Integer) => "CAST({0} AS integer)",
            (Kind::Boolean, Kind::Decimal | Kind::Text) => {
                let number = self.convert(term, Type::Integer)?;
                return self.convert(&number, to);
            }
            (Kind::Integer, Kind::Boolean) => "{0} <> 0",
            (Kind::Decimal, Kind::Boolean) => "{0} <> '0'",
            (Kind::Integer, Kind::Decimal) => self.pick("CAST({0} AS text)", "CAST({0} AS numeric)"),
            (Kind::Decimal, Kind::Integer) => self.pick("whole({0})", "trunc({0})"),
            (Kind::Integer, Kind::Text) => "CAST({0} AS text)",
            (Kind::Decimal, Kind::Text) => self.pick("{0}", "CAST(trim_scale({0}) AS text)"),
            (Kind::Date, Kind::Text) => self.pick("{0}", "CAST({0} AS text)"),
            (Kind::DateTime, Kind::Text) => self.pick("{0}", r#"to_char({0}, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"#),
            (Kind::Date, Kind::DateTime) => self.pick("{0} || 'T00:00:00.000Z'", "CAST({0} AS timestamptz)"),
            (Kind::DateTime, Kind::Date) => self.pick("substr({0}, 1, 10)", "CAST({0} AS date)"),
            _ => refuse!("{} cannot be converted to {}; see FORMAT and DATEFROMPARTS", term.ty.noun(), to.noun()),
        };
        Ok(self.fill(to, template, &[term]))
    }

    /// Converts text that is not known until the query runs.
    fn read(&mut self, text: &Term, to: Type, strict: bool) -> Result<Term> {
        let (ty, template) = match to {
            Type::Date | Type::DateTime => (Type::DateTime, "read_time({0}, {1})"),
            Type::Integer => (Type::Integer, "read_integer({0}, {1})"),
            _ => (Type::Decimal, "read_decimal({0}, {1})"),
        };
        let strict = self.constant(strict, Type::Boolean);
        self.convert(&self.fill(ty, template, &[text, &strict]), to)
    }

    pub(super) fn cast(&mut self, term: &Term, target: &DataType, style: Option<i64>, strict: bool) -> Result<Term> {
        let spelt = target.to_string().to_uppercase();
        let mut parts = spelt.split(['(', ',', ')']).map(|part| part.trim_matches([' ', '[', ']']));
        let name = parts.next().unwrap_or_default();
        let sizes: Vec<i64> = parts.filter_map(|size| size.parse().ok()).collect();
        let (to, places) = match name {
            "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" => (Type::Integer, None),
            "DECIMAL" | "NUMERIC" | "DEC" => (Type::Decimal, sizes.first().map(|_| *sizes.get(1).unwrap_or(&0))),
            "MONEY" | "SMALLMONEY" => (Type::Decimal, Some(4)),
            "FLOAT" | "REAL" | "DOUBLE" | "DOUBLE PRECISION" => (Type::Decimal, None),
            "VARCHAR" | "NVARCHAR" | "CHAR" | "NCHAR" | "TEXT" | "NTEXT" => (Type::Text, None),
            "BIT" | "BOOLEAN" | "BOOL" => (Type::Boolean, None),
            "DATE" => (Type::Date, None),
            "DATETIME" | "DATETIME2" | "SMALLDATETIME" | "TIMESTAMP" => (Type::DateTime, None),
            _ => return unsupported(format!("the type {spelt}"), "use INT, DECIMAL, VARCHAR, BIT, DATE or DATETIME"),
        };
        let is_moment = |ty| matches!(ty, Type::Date | Type::DateTime);
        let value = match (style, STYLES.iter().find(|(styles, _)| style.is_some_and(|it| styles.contains(&it)))) {
            (_, Some((_, format))) if to == Type::Text && is_moment(term.ty) => self.format_moment(term, format)?,
            (None, _) if to == Type::Text => self.text(term)?,
            (None | Some(0 | 20 | 21 | 23 | 112 | 120 | 121 | 126 | 127), _) => {
                self.convert_or_null(term, to, strict)?
            }
            (Some(style), _) => return unsupported(format!("style {style} here"), "use FORMAT, or YYYY-MM-DD"),
        };
        match (places, sizes.first()) {
            (Some(places), _) => Ok(Term { places: Some(places.clamp(0, 38)), ..self.round(&value, places) }),
            (_, Some(length)) if to == Type::Text => {
                let length = self.integer(*length);
                Ok(self.fill(Type::Text, "slice({0}, 1, {1})", &[&value, &length]))
            }
            _ => Ok(value),
        }
    }

    /// The option member that a constant names: in any case, or by its ordinal.
    pub(super) fn member(&mut self, option: Type, constant: &Value) -> Result<Term> {
        let members = self.members(option).unwrap_or_default();
        let member = match constant {
            Value::Integer(ordinal) => usize::try_from(*ordinal).ok().and_then(|ordinal| members.get(ordinal)),
            Value::Text(text) if text.trim().is_empty() => return Ok(self.constant("", option)),
            _ => {
                let text = constant.to_string();
                let by_plain_name = || members.iter().find(|member| names::plain(member) == names::plain(&text));
                members.iter().find(|member| **member == text).or_else(by_plain_name)
            }
        };
        match member.cloned() {
            Some(member) => Ok(self.constant(member, option)),
            None => refuse!("'{}' is not one of '{}'", names::shortened(&constant.to_string()), members.join("', '")),
        }
    }
}

fn converted(value: &Value, to: Type) -> Option<Value> {
    match (value, to) {
        (Value::Integer(_) | Value::Decimal(_) | Value::Date(_), Type::Text) => Some(value.to_string().into()),
        (Value::Integer(number), Type::Decimal) => Some(Value::Decimal((*number).into())),
        (Value::Integer(number), Type::Boolean) => Some((*number != 0).into()),
        (Value::Integer(days), Type::Date) => {
            DAY_ZERO.checked_add_days(Days::new(u16::try_from(*days).ok()?.into())).map(Value::Date)
        }
        (Value::Date(date), Type::DateTime) => Some(date.and_time(NaiveTime::MIN).and_utc().into()),
        (Value::Text(text), Type::Integer) => reading::integer(text).map(Value::Integer),
        (Value::Text(text), Type::Decimal) => {
            reading::decimal(text)?.to_plain_string().parse().ok().map(Value::Decimal)
        }
        (Value::Text(text), Type::Boolean) => match &*text.trim().to_lowercase() {
            "true" | "yes" | "1" => Some(true.into()),
            "false" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        (Value::Text(text), Type::Date | Type::DateTime) => {
            let midnight = || Some(spelling::date(text).ok()?.and_time(NaiveTime::MIN).and_utc());
            let time = reading::time(text).or_else(midnight)?;
            Some(if to == Type::Date { time.date_naive().into() } else { time.into() })
        }
        _ => None,
    }
}
