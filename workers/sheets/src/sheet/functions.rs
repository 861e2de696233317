//! The functions that a formula may call. None of them can reach outside the sheet.

use std::mem::discriminant;

use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};
use rust_xlsxwriter::CellError;

use super::{
    evaluate::{Block, Evaluator},
    formula::Expression,
    scalar::{Failure, Outcome, Scalar, WRONG_TYPE, has_digit, holds, shown},
};

const MANY: usize = 255;

/// The fewest and the most arguments, and the functions that take as many.
const SIGNATURES: &[(usize, usize, &str)] = &[
    (0, 0, "TRUE FALSE TODAY NOW PI NA"),
    (0, 1, "ROW COLUMN"),
    (1, 1, "NOT ABS INT LEN UPPER LOWER TRIM VALUE ISBLANK ISNUMBER ISTEXT ISERROR"),
    (1, 1, "ISNA SIGN SQRT EXP LN PROPER YEAR MONTH DAY DATEVALUE ROWS COLUMNS COUNTBLANK"),
    (1, 2, "LEFT RIGHT TRUNC WEEKDAY WEEKNUM IRR LOG"),
    (1, MANY, "SUM AVERAGE MIN MAX COUNT COUNTA PRODUCT MEDIAN SUMPRODUCT AND OR CONCAT CONCATENATE STDEV VAR"),
    (2, 2, "IFERROR ROUND ROUNDUP ROUNDDOWN MOD POWER COUNTIF"),
    (2, 2, "IFNA TEXT EXACT REPT EDATE EOMONTH DAYS LARGE SMALL CEILING FLOOR MROUND"),
    (2, 3, "IF SUMIF AVERAGEIF INDEX MATCH FIND SEARCH RANK NETWORKDAYS WORKDAY YEARFRAC XIRR"),
    (2, MANY, "COUNTIFS IFS CHOOSE NPV SUBTOTAL"),
    (3, 3, "MID DATE DATEDIF SLN XNPV"),
    (3, 4, "VLOOKUP HLOOKUP SUBSTITUTE"),
    (3, 5, "PMT PV FV NPER"),
    (3, 6, "XLOOKUP RATE"),
    (3, MANY, "SUMIFS AVERAGEIFS MINIFS MAXIFS SWITCH TEXTJOIN"),
];

#[derive(Debug)]
pub(super) struct Call {
    name: &'static str,
    arguments: Vec<Expression>,
}

impl Call {
    /// Checks the name and the number of arguments: Excel takes a file with a wrong call for damaged.
    pub(super) fn new(name: &str, arguments: Vec<Expression>) -> Result<Self, String> {
        let signature = SIGNATURES.iter().find_map(|(fewest, most, names)| {
            names.split(' ').find(|known| *known == name).map(|name| (name, *fewest..=*most))
        });
        let (name, counts) = signature.ok_or_else(|| format!("the function {name} is not allowed"))?;
        let unpaired = name.ends_with("IFS") && arguments.len().is_multiple_of(2) != matches!(name, "COUNTIFS" | "IFS");
        if unpaired || !counts.contains(&arguments.len()) {
            return Err(format!("{name} does not take {} arguments", arguments.len()));
        }
        Ok(Self { name, arguments })
    }

    pub(super) fn result(&self, sheet: &mut Evaluator<'_>) -> Outcome {
        match (self.name, self.arguments.as_slice()) {
            ("IF", [test, branches @ ..]) => {
                let branch = branches.get(usize::from(!sheet.scalar(test)?.logical()?));
                branch.map_or(Ok(Scalar::Logical(false)), |branch| sheet.scalar(branch))
            }
            ("IFERROR", [value, fallback]) => match sheet.scalar(value) {
                Err(Failure::Error(_)) => sheet.scalar(fallback),
                outcome => outcome,
            },
            ("ISBLANK" | "ISNUMBER" | "ISTEXT" | "ISERROR", [value]) => match (self.name, sheet.scalar(value)) {
                (_, Err(failure @ (Failure::Unknown | Failure::Circular))) => Err(failure),
                ("ISBLANK", Ok(Scalar::Blank))
                | ("ISNUMBER", Ok(Scalar::Number(_)))
                | ("ISTEXT", Ok(Scalar::Text(_)))
                | ("ISERROR", Err(_)) => Ok(Scalar::Logical(true)),
                _ => Ok(Scalar::Logical(false)),
            },
            ("SUM" | "AVERAGE" | "MIN" | "MAX" | "PRODUCT" | "MEDIAN" | "COUNT" | "COUNTA" | "AND" | "OR", all) => {
                aggregate(self.name, listed(sheet, self.name, all)?)
            }
            ("SUMIF" | "AVERAGEIF" | "COUNTIF", all) => {
                conditional(sheet, &self.name[..self.name.len() - 2], all.get(2).unwrap_or(&all[0]), &all[..2])
            }
            ("COUNTIFS", all) => conditional(sheet, "COUNT", &all[0], all),
            ("SUMIFS" | "AVERAGEIFS" | "MINIFS" | "MAXIFS", [values, conditions @ ..]) => {
                conditional(sheet, &self.name[..self.name.len() - 3], values, conditions)
            }
            ("SUMPRODUCT", factors) => sum_of_products(sheet, factors),
            ("VLOOKUP", [wanted, table, column, sorted]) if !sheet.scalar(sorted)?.logical()? => {
                let table = sheet.block(table)?;
                let row = position(&sheet.scalar(wanted)?, table.values.iter().step_by(table.width))?;
                table.at(row, sheet.scalar(column)?.count()?)
            }
            ("MATCH", [wanted, list, sorted]) if !sheet.scalar(sorted)?.logical()? => {
                Ok(Scalar::Number(position(&sheet.scalar(wanted)?, sheet.block(list)?.values.iter())?.into()))
            }
            ("INDEX", [table, place @ ..]) => {
                let table = sheet.block(table)?;
                let place = place.iter().map(|index| sheet.scalar(index)?.count()).collect::<Outcome<Vec<_>>>()?;
                match place[..] {
                    [row, column] if row > 0 && column > 0 => table.at(row, column),
                    [row] if row > 0 && table.width == 1 => table.at(row, 1),
                    _ => Err(Failure::Unknown),
                }
            }
            (name, arguments) => {
                let values: Vec<_> = arguments.iter().map(|argument| sheet.scalar(argument)).collect();
                simple(name, &values)
            }
        }
    }
}

/// Functions of single values. The results of the others are left to Excel.
fn simple(name: &str, values: &[Outcome]) -> Outcome {
    use RoundingStrategy::{AwayFromZero, MidpointAwayFromZero, ToZero};
    let value = |at: usize| values[at].clone();
    let count_or = |at: usize, default| values.get(at).map_or(Ok(default), |value| value.clone()?.count());
    let characters = || value(0).map(|value| value.text().chars().collect::<Vec<_>>());
    let part = |skip: usize, take| Scalar::from_text(&characters()?.iter().skip(skip).take(take).collect::<String>());
    let round = |strategy| {
        let places = values.get(1).map_or(Ok(Decimal::ZERO), |places| places.clone()?.number());
        rounded(shown(value(0)?.number()?), places?, strategy).map(Scalar::Number).ok_or(Failure::Unknown)
    };
    match name {
        "TRUE" | "FALSE" => Ok(Scalar::Logical(name == "TRUE")),
        "NOT" => Ok(Scalar::Logical(!value(0)?.logical()?)),
        "VALUE" => Ok(Scalar::Number(value(0)?.number()?)),
        "ABS" => Ok(Scalar::Number(value(0)?.number()?.abs())),
        "INT" => Ok(Scalar::Number(shown(value(0)?.number()?).floor())),
        "ROUND" => round(MidpointAwayFromZero),
        "ROUNDUP" => round(AwayFromZero),
        "ROUNDDOWN" | "TRUNC" => round(ToZero),
        "POWER" => value(0)?.apply("^", &value(1)?),
        "MOD" => {
            let times = Scalar::Number(value(0)?.apply("/", &value(1)?)?.number()?.floor());
            value(0)?.apply("-", &times.apply("*", &value(1)?)?)
        }
        "LEN" => Ok(Scalar::Number(value(0)?.text().encode_utf16().count().into())),
        "UPPER" => Scalar::from_text(&value(0)?.text().to_uppercase()),
        "LOWER" => Scalar::from_text(&value(0)?.text().to_lowercase()),
        "TRIM" => Scalar::from_text(
            &value(0)?.text().split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
        ),
        "LEFT" => part(0, count_or(1, 1)?),
        "RIGHT" => part(characters()?.len().saturating_sub(count_or(1, 1)?), usize::MAX),
        "MID" => part(value(1)?.count()?.checked_sub(1).ok_or(WRONG_TYPE)?, value(2)?.count()?),
        "CONCAT" | "CONCATENATE" => values.iter().try_fold(Scalar::Blank, |text, next| text.apply("&", &next.clone()?)),
        _ if values.iter().any(|value| matches!(value, Err(Failure::Circular))) => Err(Failure::Circular),
        _ => Err(Failure::Unknown),
    }
}

fn rounded(number: Decimal, places: Decimal, strategy: RoundingStrategy) -> Option<Decimal> {
    let places = places.trunc().to_i32()?;
    if places >= 0 {
        return Some(number.round_dp_with_strategy(places.unsigned_abs(), strategy));
    }
    let unit = Decimal::from(10_u64.checked_pow(places.unsigned_abs())?);
    number.checked_div(unit)?.round_dp_with_strategy(0, strategy).checked_mul(unit)
}

/// The values that an aggregate sees. Text in a cell is passed over, but text given directly is converted.
fn listed(sheet: &mut Evaluator<'_>, name: &str, arguments: &[Expression]) -> Outcome<Vec<Outcome>> {
    let mut values = Vec::new();
    for argument in arguments {
        let block = sheet.block(argument)?;
        let direct = block.values.len() == 1 && matches!(argument, Expression::Literal(_) | Expression::Chain(..));
        values.extend(block.values.into_iter().filter_map(|value| match value {
            Ok(Scalar::Blank) => None,
            Ok(value) if direct && name != "COUNTA" => Some(value.number().map(Scalar::Number)),
            value => Some(value),
        }));
    }
    Ok(values)
}

fn aggregate(name: &str, values: Vec<Outcome>) -> Outcome {
    let mut numbers = Vec::new();
    for value in values {
        match (name, value) {
            ("COUNTA", Ok(_) | Err(Failure::Error(_))) => numbers.push(Decimal::ONE),
            ("AND" | "OR", Ok(Scalar::Logical(logical))) => numbers.push(u8::from(logical).into()),
            (_, Ok(Scalar::Number(number))) => numbers.push(number),
            (_, Ok(_)) | ("COUNT", Err(Failure::Error(_))) => {}
            (_, Err(failure)) => return Err(failure),
        }
    }
    let fold = |operator, start: u8, numbers: &[Decimal]| {
        numbers.iter().try_fold(Scalar::Number(start.into()), |all, next| all.apply(operator, &Scalar::Number(*next)))
    };
    let mean = |numbers: &[Decimal]| fold("+", 0, numbers)?.apply("/", &Scalar::Number(numbers.len().into()));
    match name {
        "SUM" => fold("+", 0, &numbers),
        "AVERAGE" => mean(&numbers),
        "MIN" => Ok(Scalar::Number(numbers.into_iter().min().unwrap_or_default())),
        "MAX" => Ok(Scalar::Number(numbers.into_iter().max().unwrap_or_default())),
        "COUNT" | "COUNTA" => Ok(Scalar::Number(numbers.len().into())),
        _ if numbers.is_empty() => Err(Failure::Unknown),
        "PRODUCT" => fold("*", 1, &numbers),
        "MEDIAN" => {
            numbers.sort();
            mean(&numbers[(numbers.len() - 1) / 2..=numbers.len() / 2])
        }
        "AND" => Ok(Scalar::Logical(!numbers.iter().any(Decimal::is_zero))),
        _ => Ok(Scalar::Logical(!numbers.iter().all(Decimal::is_zero))),
    }
}

/// Aggregates the values at whose places every pair of a range and a criterion holds.
fn conditional(sheet: &mut Evaluator<'_>, name: &str, values: &Expression, conditions: &[Expression]) -> Outcome {
    let values = sheet.block(values)?;
    let mut chosen = vec![true; values.values.len()];
    for condition in conditions.chunks(2) {
        let (tested, criterion) = (sheet.block(&condition[0])?, Criterion::new(sheet.scalar(&condition[1])?)?);
        if !tested.is_shaped_like(&values) {
            return Err(Failure::Unknown);
        }
        for (chosen, value) in chosen.iter_mut().zip(&tested.values) {
            *chosen &= criterion.admits(value.as_ref().map_err(|_| Failure::Unknown)?);
        }
    }
    let values = values.values.into_iter().zip(chosen).filter(|(_, chosen)| *chosen).map(|(value, _)| value);
    if name == "COUNT" { Ok(Scalar::Number(values.count().into())) } else { aggregate(name, values.collect()) }
}

/// A test such as `">=10"` or `"Open"`.
struct Criterion {
    comparison: &'static str,
    operand: Scalar,
}

impl Criterion {
    fn new(criterion: Scalar) -> Outcome<Self> {
        let text = criterion.text();
        let comparison = ["<=", ">=", "<>", "<", ">", "="].into_iter().find(|comparison| text.starts_with(comparison));
        let operand = &text[comparison.map_or(0, str::len)..];
        let operand = match (operand.parse(), operand.to_ascii_lowercase().parse()) {
            (Ok(number), _) => Scalar::Number(number),
            (_, Ok(logical)) => Scalar::Logical(logical),
            // Blanks and wildcards have rules of their own, and Excel may read the digits as a date or an amount.
            _ if operand.is_empty() || has_wildcard(operand) => return Err(Failure::Unknown),
            _ if has_digit(operand) && !operand.starts_with(char::is_alphabetic) => return Err(Failure::Unknown),
            _ => Scalar::from_text(operand)?,
        };
        Ok(Self { comparison: comparison.unwrap_or("="), operand })
    }

    fn admits(&self, value: &Scalar) -> bool {
        match (value, &self.operand) {
            (Scalar::Text(text), Scalar::Number(number)) if self.comparison == "=" => text.parse() == Ok(*number),
            _ if discriminant(value) != discriminant(&self.operand) => self.comparison == "<>",
            _ => holds(self.comparison, value.compare(&self.operand)),
        }
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '~'])
}

fn sum_of_products(sheet: &mut Evaluator<'_>, factors: &[Expression]) -> Outcome {
    let mut products: Option<Block> = None;
    for factor in factors {
        let mut factor = sheet.block(factor)?;
        for value in factor.values.iter_mut().flatten().filter(|value| !matches!(value, Scalar::Number(_))) {
            *value = Scalar::Blank;
        }
        products = Some(match products {
            None => factor,
            Some(products) if products.is_shaped_like(&factor) => sheet.combine(&products, "*", &factor)?,
            Some(_) => return Err(WRONG_TYPE),
        });
    }
    aggregate("SUM", products.map(|products| products.values).unwrap_or_default())
}

/// Where a value first stands in a list, counted from one.
fn position<'a>(wanted: &Scalar, list: impl Iterator<Item = &'a Outcome>) -> Outcome<usize> {
    if has_wildcard(&wanted.text()) || matches!(wanted, Scalar::Blank) {
        return Err(Failure::Unknown);
    }
    for (place, value) in (1..).zip(list) {
        match value {
            Ok(value) if discriminant(value) == discriminant(wanted) && value.compare(wanted).is_eq() => {
                return Ok(place);
            }
            Ok(_) | Err(Failure::Error(_)) => {}
            Err(failure) => return Err(*failure),
        }
    }
    Err(Failure::Error(CellError::NA))
}
