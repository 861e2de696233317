//! Window functions.

use clerkd_books::{Result, refuse};
use sqlparser::ast::{WindowFrame, WindowFrameBound, WindowFrameUnits, WindowType};

use super::aggregates::AGGREGATES;
use super::functions::Call;
use super::scope::Stage;
use super::term::{Term, Type, joined};
use super::{Compiler, unsupported};

pub(super) const WINDOW_FUNCTIONS: [&str; 10] = [
    "ROW_NUMBER",
    "RANK",
    "DENSE_RANK",
    "NTILE",
    "PERCENT_RANK",
    "CUME_DIST",
    "LAG",
    "LEAD",
    "FIRST_VALUE",
    "LAST_VALUE",
];

impl<'a> Compiler<'a> {
    pub(super) fn window_function(&mut self, call: &Call<'a>, window: &'a WindowType) -> Result<Term> {
        if self.scope().stage != Stage::Output {
            refuse!("OVER belongs in the select list or ORDER BY; to filter or add it up, select it in a subquery");
        }
        let spec = match window {
            WindowType::WindowSpec(spec) if spec.window_name.is_none() => spec,
            _ => return unsupported("a named window", "write it out in OVER (…)"),
        };
        self.at_stage(Stage::Groups, |this| {
            let parts = this.exprs(&spec.partition_by)?;
            let parts: Vec<_> = parts.iter().filter(|it| it.constant.is_none()).map(|it| this.identity(it)).collect();
            let partition =
                if parts.is_empty() { String::new() } else { format!("PARTITION BY {}", joined(&parts, ", ")) };
            let keys = this.exprs(spec.order_by.iter().map(|key| &key.expr))?;
            let ordered = format!("{partition}{}", this.order_by(&keys, &spec.order_by)?);
            let framed = format!("{ordered}{}", this.frame(spec.window_frame.as_ref())?);
            match &*call.name {
                name if AGGREGATES.contains(&name) => this.aggregate(call, Some(&framed)),
                "PERCENT_RANK" | "CUME_DIST" => this.share(call, &partition, &ordered),
                "LAG" | "LEAD" => this.neighbour(call, &ordered),
                "FIRST_VALUE" | "LAST_VALUE" => {
                    let value = this.expr(call.arguments(1..=1)?[0])?;
                    let value = if value.ty == Type::Null { this.text(&value)? } else { value };
                    Ok(this.term(value.ty, &format!("{}({}) OVER ({framed})", call.name, value.sql)))
                }
                "NTILE" => match this.count(call.arguments(1..=1)?[0])? {
                    Some(tiles @ 1..) => Ok(this.term(Type::Integer, &format!("ntile({tiles}) OVER ({ordered})"))),
                    _ => refuse!("NTILE needs a number of groups above 0"),
                },
                name @ ("ROW_NUMBER" | "RANK" | "DENSE_RANK") => {
                    call.arguments(0..=0)?;
                    Ok(this.term(Type::Integer, &format!("{name}() OVER ({ordered})")))
                }
                name => {
                    let known = [&AGGREGATES[..], &WINDOW_FUNCTIONS].concat().join(", ");
                    unsupported(format!("{name} with OVER"), &format!("use one of {known}"))
                }
            }
        })
    }

    /// The databases' own versions give floating-point numbers.
    fn share(&mut self, call: &Call<'a>, partition: &str, ordered: &str) -> Result<Term> {
        call.arguments(0..=0)?;
        let all = format!("count(*) OVER ({partition})");
        let (part, whole) = match &*call.name {
            "CUME_DIST" => (format!("count(*) OVER ({ordered})"), all),
            _ => (format!("rank() OVER ({ordered}) - 1"), format!("coalesce(nullif({all} - 1, 0), 1)")),
        };
        self.ratio(&self.term(Type::Integer, &part), &self.term(Type::Integer, &whole))
    }

    fn neighbour(&mut self, call: &Call<'a>, ordered: &str) -> Result<Term> {
        let arguments = call.arguments(1..=3)?;
        let distance = arguments.get(1).map(|distance| self.count(distance)).transpose()?.flatten().unwrap_or(1);
        let otherwise = arguments.get(2).map_or(Ok(Term::null()), |otherwise| self.expr(otherwise))?;
        let value = self.expr(arguments[0])?;
        let (ty, values) = self.unify(&[value, otherwise])?;
        Ok(self.term(ty, &format!("{}({}, {distance}, {}) OVER ({ordered})", call.name, values[0].sql, values[1].sql)))
    }

    fn frame(&mut self, frame: Option<&'a WindowFrame>) -> Result<String> {
        let Some(WindowFrame { units, start_bound, end_bound }) = frame else { return Ok(String::new()) };
        let mut bound = |bound: &'a WindowFrameBound| {
            let (rows, side) = match bound {
                WindowFrameBound::CurrentRow => return Ok("CURRENT ROW".to_owned()),
                WindowFrameBound::Preceding(rows) => (rows, "PRECEDING"),
                WindowFrameBound::Following(rows) => (rows, "FOLLOWING"),
            };
            match rows {
                None => Ok(format!("UNBOUNDED {side}")),
                Some(_) if *units == WindowFrameUnits::Range => unsupported("RANGE with a distance", "use ROWS"),
                Some(rows) => Ok(format!("{} {side}", self.count(rows)?.unwrap_or_default())),
            }
        };
        let start = bound(start_bound)?;
        let end = end_bound.as_ref().map_or(Ok("CURRENT ROW".to_owned()), bound)?;
        Ok(format!(" {units} BETWEEN {start} AND {end}"))
    }
}
