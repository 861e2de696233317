//! The functions that a query may call, with those for text and for nulls.

use std::ops::RangeInclusive;

use clerkd_books::{Result, names, refuse};
use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    OrderByExpr,
};

use super::aggregates::AGGREGATES;
use super::dates::Unit;
use super::term::{Term, Type, joined};
use super::windows::WINDOW_FUNCTIONS;
use super::{Compiler, unsupported};

/// Their first argument is a word such as `day`.
const UNIT_FUNCTIONS: [&str; 7] =
    ["DATEADD", "DATEDIFF", "DATEDIFF_BIG", "DATEPART", "DATENAME", "DATETRUNC", "DATE_TRUNC"];

/// The other functions, by their numbers of arguments.
const SCALAR_FUNCTIONS: [(RangeInclusive<usize>, &[&str]); 10] = [
    (0..=0, &["GETDATE", "SYSDATETIME", "CURRENT_TIMESTAMP", "NOW", "CURRENT_DATE", "GETUTCDATE", "SYSUTCDATETIME"]),
    (1..=1, &["ABS", "CEILING", "FLOOR", "SIGN", "SQUARE", "SQRT", "YEAR", "MONTH", "DAY"]),
    (1..=1, &["LEN", "LENGTH", "UPPER", "LOWER", "REVERSE", "ISNUMERIC", "ISDATE", "CHAR", "NCHAR"]),
    (1..=2, &["TRIM", "LTRIM", "RTRIM", "EOMONTH"]),
    (1..=3, &["ROUND", "STR"]),
    (2..=2, &["ISNULL", "IFNULL", "NULLIF", "LEFT", "RIGHT", "REPLICATE", "POWER"]),
    (2..=3, &["SUBSTRING", "CHARINDEX", "FORMAT"]),
    (3..=3, &["IIF", "REPLACE", "DATEFROMPARTS"]),
    (4..=4, &["STUFF"]),
    (2..=100, &["COALESCE", "CONCAT", "CONCAT_WS", "GREATEST", "LEAST"]),
];

/// A call as it is written.
pub(super) struct Call<'a> {
    /// In upper case.
    pub(super) name: String,
    pub(super) arguments: Vec<&'a Expr>,
    /// It is `COUNT(*)`.
    pub(super) is_star: bool,
    pub(super) is_distinct: bool,

    pub(super) order: &'a [OrderByExpr],
}

impl<'a> Call<'a> {
    fn read(function: &'a Function) -> Option<Self> {
        let mut call = Self {
            name: function.name.to_string().to_uppercase(),
            arguments: Vec::new(),
            is_star: false,
            is_distinct: false,

            order: &function.within_group,
        };
        if let FunctionArguments::List(list) = &function.args {
            call.is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
            for argument in &list.args {
                match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => call.arguments.push(expr),
                    FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if list.args.len() == 1 => call.is_star = true,
                    _ => return None,
                }
            }
            match &list.clauses[..] {
                [] => {}
                [FunctionArgumentClause::OrderBy(order)] => call.order = order,
                _ => return None,
            }
        }
        let is_plain = function.null_treatment.is_none()
            && function.filter.is_none()
            && function.parameters == FunctionArguments::None;
        let fits = (AGGREGATES.contains(&&*call.name) || !call.is_distinct)
            && (!call.is_star || (call.name.starts_with("COUNT") && !call.is_distinct));
        (is_plain && fits).then_some(call)
    }

    pub(super) fn arguments(&self, counts: RangeInclusive<usize>) -> Result<&[&'a Expr]> {
        require_count(&self.name, counts, self.arguments.len()).map(|()| &*self.arguments)
    }
}

fn require_count(name: &str, counts: RangeInclusive<usize>, given: usize) -> Result<()> {
    match (*counts.start(), *counts.end()) {
        _ if counts.contains(&given) => Ok(()),
        (1, 1) => refuse!("{name} takes 1 argument, not {given}"),
        (least, most) if least == most => refuse!("{name} takes {most} arguments, not {given}"),
        (least, most) => refuse!("{name} takes {least} to {most} arguments, not {given}"),
    }
}

/// The numbers of arguments that a scalar function takes.
fn counts(name: &str) -> Result<RangeInclusive<usize>> {
    if let Some((counts, _)) = SCALAR_FUNCTIONS.iter().find(|(_, names)| names.contains(&name)) {
        return Ok(counts.clone());
    }
    let scalar = SCALAR_FUNCTIONS.iter().flat_map(|(_, names)| *names);
    let known: Vec<_> = AGGREGATES.iter().chain(&UNIT_FUNCTIONS).chain(scalar).copied().collect();
    refuse!("{}. The functions are {}", names::unknown("function", name, known.iter().copied()), known.join(", "))
}

impl<'a> Compiler<'a> {
    pub(super) fn function(&mut self, function: &'a Function) -> Result<Term> {
        let Some(call) = Call::read(function) else { return unsupported(function, "give plain arguments") };
        match (&*call.name, &function.over) {
            (_, Some(window)) => self.window_function(&call, window),
            (name, _) if AGGREGATES.contains(&name) => self.aggregate(&call, None),
            ("ROLLUP" | "CUBE" | "GROUPING", _) => unsupported(&call.name, "add totals with UNION ALL"),
            (name, _) if WINDOW_FUNCTIONS.contains(&name) => refuse!("{name} needs OVER (ORDER BY …)"),
            (name, _) if UNIT_FUNCTIONS.contains(&name) => {
                let unit = call.arguments(2..=3)?[0].to_string().parse()?;
                self.exprs(call.arguments[1..].iter().copied()).and_then(|rest| self.unit_function(name, unit, &rest))
            }
            (name, _) => {
                let arguments = self.exprs(call.arguments(counts(name)?)?.iter().copied())?;
                self.scalar_function(name, &arguments).map_err(|error| error.within(name))
            }
        }
    }

    pub(super) fn scalar_function(&mut self, name: &str, arguments: &[Term]) -> Result<Term> {
        require_count(name, counts(name)?, arguments.len())?;
        let Some(first) = arguments.first() else { return Ok(self.now(name)) };
        match name {
            "ABS" | "CEILING" | "FLOOR" | "SIGN" | "SQUARE" | "SQRT" | "POWER" | "ROUND" => {
                self.number_function(name, arguments)
            }
            "YEAR" | "MONTH" | "DAY" => self.part(name.parse::<Unit>()?, first),
            "EOMONTH" => self.end_of_month(first, arguments.get(1)),
            "DATEFROMPARTS" => self.date_from_parts(arguments),
            "FORMAT" => self.format(arguments),
            "STR" => self.right_aligned(first, &arguments[1..]),
            "CHAR" | "NCHAR" => match first.constant_integer().and_then(|code| char::from_u32(code.try_into().ok()?)) {
                Some(letter @ '\u{1}'..) => Ok(self.constant(letter.to_string(), Type::Text)),
                _ => refuse!("it takes the number of a character, such as 10"),
            },
            "COALESCE" | "ISNULL" | "IFNULL" => {
                let (ty, values) = self.unify(arguments)?;
                Ok(self.term(ty, &format!("coalesce({})", joined(&values, ", "))))
            }
            "NULLIF" => {
                let is_equal = self.compare(first, "=", &arguments[1])?;
                self.choice(&[is_equal], &[Term::null(), first.clone()])
            }
            "IIF" if first.ty == Type::Boolean => self.choice(&arguments[..1], &arguments[1..]),
            "IIF" => refuse!("its first argument is a condition"),
            "GREATEST" | "LEAST" => arguments[1..].iter().try_fold(first.clone(), |best, next| {
                let is_better = self.compare(next, if name == "LEAST" { "<" } else { ">" }, &best)?;
                let wins = self.fill(Type::Boolean, "{0} OR {1} IS NULL", &[&is_better, &best]);
                self.spend(&wins.sql)?;
                self.choice(&[wins], &[next.clone(), best])
            }),
            _ => self.text_function(name, arguments),
        }
    }

    fn format(&mut self, arguments: &[Term]) -> Result<Term> {
        let culture = arguments.get(2).map_or(Some("en-US"), Term::constant_text);
        match (arguments[1].constant_text(), arguments[0].ty) {
            _ if !culture.is_some_and(|it| it.eq_ignore_ascii_case("en-US")) => {
                unsupported("a culture", "leave it out")
            }
            (Some(format), Type::Integer | Type::Decimal) => self.format_number(&arguments[0], format),
            (Some(format), _) => self.format_moment(&arguments[0], format),
            (None, _) => refuse!("its second argument is a format in single quotes"),
        }
    }

    fn text_function(&mut self, name: &str, given: &[Term]) -> Result<Term> {
        let numbers = match name {
            "LEFT" | "RIGHT" | "SUBSTRING" | "REPLICATE" | "STUFF" => 1..3,
            "CHARINDEX" => 2..3,
            _ => 0..0,
        };
        let argument = |(index, term)| if numbers.contains(&index) { self.whole(term) } else { self.text(term) };
        let arguments = given.iter().enumerate().map(argument).collect::<Result<Vec<_>>>()?;
        // A part of a code is still a code.
        let part = if arguments[0].ty == Type::Code { Type::Code } else { Type::Text };
        let (ty, template) = match (name, arguments.len()) {
            ("UPPER", _) => return Ok(self.fold(&arguments[0])),
            ("LOWER", _) => (Type::Text, "lower_case({0})"),
            ("LEN" | "LENGTH", _) => (Type::Integer, "length(rtrim({0}))"),
            ("REVERSE", _) => (part, "reverse({0})"),
            ("TRIM", 1) => (part, "trim({0})"),
            ("LTRIM", 1) => (part, "ltrim({0})"),
            ("RTRIM", 1) => (part, "rtrim({0})"),
            ("TRIM", _) => (part, "ltrim(rtrim({0}, {1}), {1})"),
            ("LTRIM", _) => (part, "ltrim({0}, {1})"),
            ("RTRIM", _) => (part, "rtrim({0}, {1})"),
            ("LEFT", _) => (part, "slice({0}, 1, {1})"),
            ("RIGHT", _) => (part, "reverse(slice(reverse({0}), 1, {1}))"),
            ("SUBSTRING", 2) => (part, "slice({0}, {1}, 1000000000)"),
            ("SUBSTRING", _) => (part, "slice({0}, {1}, {2})"),
            ("CHARINDEX", 2) => (Type::Integer, "find_text({0}, {1}, 1)"),
            ("CHARINDEX", _) => (Type::Integer, "find_text({0}, {1}, {2})"),
            ("REPLACE", _) => (Type::Text, "replace_text({0}, {1}, {2})"),
            ("STUFF", _) => (Type::Text, "bounded(slice({0}, 0, {1}) || {3} || slice({0}, {1} + {2}, 1000000000))"),
            ("REPLICATE", _) => (part, "repeat_text({0}, {1})"),
            ("ISNUMERIC", _) => (Type::Integer, "CAST(read_decimal({0}, 1 = 0) IS NOT NULL AS integer)"),
            ("ISDATE", _) => (Type::Integer, "CAST(read_time({0}, 1 = 0) IS NOT NULL AS integer)"),
            _ => return Ok(self.term(Type::Text, &format!("bounded({name}({}))", joined(&arguments, ", ")))),
        };
        Ok(self.fill(ty, template, &arguments.iter().collect::<Vec<_>>()))
    }

    /// Null if any piece is.
    pub(super) fn concatenate(&mut self, pieces: &[Term]) -> Result<Term> {
        let pieces = pieces.iter().map(|piece| self.text(piece)).collect::<Result<Vec<_>>>()?;
        let known = pieces.iter().map(Term::constant_text).collect::<Option<String>>();
        Ok(match known.filter(|text| text.len() <= crate::LONGEST_TEXT) {
            Some(text) => self.constant(text, Type::Text),
            None => self.term(Type::Text, &format!("bounded({})", joined(&pieces, " || "))),
        })
    }
}
