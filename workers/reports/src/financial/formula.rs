//! The formulas of rows and columns, such as `10..30-R4` and `(A-B)%B`.

use clerkd_books::{Error, Filter, Record, Result, names, refuse};
use rust_decimal::Decimal;

/// From the loosest to the tightest. Of `*` and `/`, and of `+` and `-`, the left one comes first.
const OPERATORS: [&str; 4] = ["+-", "*/", "^", "%"];
const MOST_EXPONENT: u32 = 100;

/// The steps in the order in which they are done, each on the results before it.
#[derive(Debug)]
pub(super) struct Formula(Vec<Step>);

#[derive(Debug)]
enum Step {
    Constant(Decimal),
    Operand(Operand),
    Operator(char),
}

#[derive(Debug)]
pub(super) struct Operand {
    /// The rows or columns to add up.
    pub(super) positions: Vec<usize>,
    /// `N%`: as a percentage of what the base row has there.
    pub(super) of_base: bool,
}

/// What a formula can name: the rows or the columns of its definition, by this field, less the formula's own.
pub(super) struct Peers<'a> {
    pub(super) records: &'a [std::sync::Arc<Record>],
    pub(super) field: &'static str,
    pub(super) own: usize,
}

impl Formula {
    pub(super) fn parse(text: &str, peers: &Peers<'_>) -> Result<Self> {
        let mut parser = Parser { rest: text.trim(), peers, steps: Vec::new() };
        let parsed =
            parser.level(0).and_then(|()| if parser.rest.is_empty() { Ok(()) } else { parser.missing("an operator") });
        parsed.map_err(|error| error.within(format!("in the formula {text} of {}", peers.records[peers.own])))?;
        Ok(Self(parser.steps))
    }

    /// As in Business Central, a division by zero gives zero; `by_zero` is then set.
    pub(super) fn evaluate(
        &self,
        by_zero: &mut bool,
        mut value: impl FnMut(&Operand) -> Result<Decimal>,
    ) -> Result<Decimal> {
        let mut results = Vec::new();
        for step in &self.0 {
            let result = match step {
                Step::Constant(number) => *number,
                Step::Operand(operand) => value(operand)?,
                Step::Operator(operator) => {
                    let right = results.pop().unwrap_or_default();
                    apply(results.pop().unwrap_or_default(), *operator, right, by_zero)?
                }
            };
            results.push(result);
        }
        Ok(results.pop().unwrap_or_default())
    }
}

pub(super) fn apply(left: Decimal, operator: char, right: Decimal, by_zero: &mut bool) -> Result<Decimal> {
    let result = match operator {
        '+' => left.checked_add(right),
        '-' => left.checked_sub(right),
        '*' => left.checked_mul(right),
        '^' => {
            let times = u32::try_from(right.abs()).ok().filter(|times| right.is_integer() && *times <= MOST_EXPONENT);
            let Some(times) = times else { refuse!("an exponent must be a whole number up to {MOST_EXPONENT}") };
            match (0..times).try_fold(Decimal::ONE, |power, _| power.checked_mul(left)) {
                Some(power) if right < Decimal::ZERO => return apply(Decimal::ONE, '/', power, by_zero),
                power => power,
            }
        }
        _ if right.is_zero() => {
            *by_zero = true;
            Some(Decimal::ZERO)
        }
        '/' => left.checked_div(right),
        _ => left.checked_mul(Decimal::ONE_HUNDRED).and_then(|left| left.checked_div(right)),
    };
    result.ok_or_else(|| Error::Refused(format!("{left} {operator} {right} is too large")))
}

struct Parser<'a> {
    rest: &'a str,
    peers: &'a Peers<'a>,
    steps: Vec<Step>,
}

impl Parser<'_> {
    fn level(&mut self, level: usize) -> Result<()> {
        let Some(operators) = OPERATORS.get(level) else { return self.term() };
        self.level(level + 1)?;
        while let Some(operator) = self.take(operators) {
            self.level(level + 1)?;
            self.steps.push(Step::Operator(operator));
        }
        Ok(())
    }

    fn term(&mut self) -> Result<()> {
        if let Some(sign) = self.take("+-") {
            self.steps.push(Step::Constant(Decimal::ZERO));
            self.level(2)?;
            self.steps.push(Step::Operator(sign));
            return Ok(());
        }
        if self.take("(").is_some() {
            self.level(0)?;
            return if self.take(")").is_some() { Ok(()) } else { self.missing("a )") };
        }
        let end = self.rest.find(|letter| "+-*/^%()".contains(letter)).unwrap_or(self.rest.len());
        if end == 0 {
            return self.missing("a number or a name");
        }
        let (name, rest) = self.rest.split_at(end);
        let ends_term = |after: &&str| after.is_empty() || after.starts_with(['+', '-', '*', '/', '^', ')']);
        let after_percent = rest.strip_prefix('%').map(str::trim_start).filter(ends_term);
        self.rest = after_percent.unwrap_or(rest);
        self.steps.push(self.peers.step(name.trim(), after_percent.is_some())?);
        Ok(())
    }

    fn take(&mut self, signs: &str) -> Option<char> {
        let sign = self.rest.chars().next().filter(|sign| signs.contains(*sign))?;
        self.rest = self.rest[1..].trim_start();
        Some(sign)
    }

    fn missing(&self, what: &str) -> Result<()> {
        refuse!("{what} is missing before {}", if self.rest.is_empty() { "the end" } else { self.rest })
    }
}

impl Peers<'_> {
    /// A number is a constant only if nothing has it as its name.
    fn step(&self, name: &str, of_base: bool) -> Result<Step> {
        let labels = || self.records.iter().map(|record| &record[self.field]);
        let constant =
            name.parse::<Decimal>().ok().filter(|_| !of_base && labels().all(|label| label.as_str() != name));
        if let Some(number) = constant {
            return Ok(Step::Constant(number));
        }
        let table = &self.records[self.own].table;
        let filter = Filter::parse(&table.fields[table.position(self.field)], name)?;
        let matching = labels().enumerate().filter(|(_, label)| !label.is_blank() && filter.matches(label));
        let mut positions: Vec<_> = matching.map(|(position, _)| position).collect();
        if matches!(filter, Filter::Compare(..)) && positions.is_empty() {
            refuse!("{}", names::unknown(self.field, name, labels().map(|label| label.as_str())));
        }
        // A range may span the formula's own line. Naming nothing else is a circle, which evaluation finds.
        if positions.len() > 1 || !matches!(filter, Filter::Compare(..)) {
            positions.retain(|position| *position != self.own);
        }
        Ok(Step::Operand(Operand { positions, of_base }))
    }
}
