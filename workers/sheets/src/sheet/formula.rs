//! Parses Excel formulas. The grammar is the allow-list: it has no other sheets, files, programs or names.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::{functions::Call, scalar::Scalar};
use crate::error::quoted;

// Excel's limits.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;
const MAX_LENGTH: usize = 8192;
const MAX_LITERAL: usize = 255;
const MAX_NESTING: usize = 64;

/// Operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 5] = [&["<=", ">=", "<>", "<", ">", "="], &["&"], &["+", "-"], &["*", "/"], &["^"]];

/// A cell's place, counted from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    pub(super) row: u32,
    pub(super) column: u16,
}

#[derive(Debug)]
pub(super) struct Formula {
    pub(super) text: String,
    pub(super) expression: Expression,
    /// An operator is applied to a whole range, which Excel does only in an array formula.
    pub(super) computes_on_ranges: bool,
}

#[derive(Debug)]
pub(super) enum Expression {
    Literal(Scalar),
    /// The top left and the bottom right cell.
    Range(Address, Address),
    Columns(u16, u16),
    /// Operators of one precedence, applied from the left. A list keeps long sums from nesting deeply.
    Chain(Box<Expression>, Vec<(&'static str, Expression)>),
    Call(Call),
}

impl Address {
    /// Reads `B3` or `$B$3`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (letters, digits) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let row = digits.parse().ok().filter(|row| (1..=ROWS).contains(row))?;
        Some(Self { row: row - 1, column: column(letters.strip_suffix('$').unwrap_or(letters))? })
    }
}

fn column(text: &str) -> Option<u16> {
    let letters = text.strip_prefix('$').unwrap_or(text).as_bytes();
    let valid = (1..=3).contains(&letters.len()) && letters.iter().all(u8::is_ascii_uppercase);
    let number = valid.then(|| letters.iter().fold(0, |number, letter| number * 26 + u32::from(letter - b'A' + 1)))?;
    (number <= COLUMNS).then(|| (number - 1) as u16)
}

impl Formula {
    /// Parses text that starts with `=`, or says why it cannot be a formula.
    pub(super) fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} characters"));
        }
        let outside_quotes =
            |(at, part): (usize, &str)| if at % 2 == 0 { part.to_ascii_uppercase() } else { part.into() };
        let text = source.split('"').enumerate().map(outside_quotes).collect::<Vec<_>>().join("\"");
        let mut parser = Parser { rest: &text[1..], nesting: 0, computes_on_ranges: false };
        let expression = parser.chain(0)?;
        if !parser.rest.trim_ascii().is_empty() {
            return Err(parser.unexpected());
        }
        Ok(Self { computes_on_ranges: parser.computes_on_ranges, expression, text })
    }
}

type Parsed = Result<Expression, String>;

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
    computes_on_ranges: bool,
}

impl<'a> Parser<'a> {
    fn chain(&mut self, level: usize) -> Parsed {
        let Some(operators) = PRECEDENCE.get(level) else { return self.signed() };
        let first = self.chain(level + 1)?;
        let mut rest = Vec::new();
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            rest.push((*operator, self.chain(level + 1)?));
        }
        Ok(self.join(first, rest))
    }

    /// An operand with its signs and percent signs, which bind tighter than any operator.
    fn signed(&mut self) -> Parsed {
        let mut factors = Vec::new();
        let mut times = |factor| factors.push(("*", Expression::Literal(Scalar::Number(factor))));
        while let Some(sign) = ["-", "+"].into_iter().find(|sign| self.eat(sign)) {
            if sign == "-" {
                times(Decimal::NEGATIVE_ONE);
            }
        }
        let operand = self.operand()?;
        while self.eat("%") {
            times(Decimal::new(1, 2));
        }
        Ok(self.join(operand, factors))
    }

    fn join(&mut self, first: Expression, rest: Vec<(&'static str, Expression)>) -> Expression {
        if rest.is_empty() {
            return first;
        }
        self.computes_on_ranges |=
            rest.iter().map(|(_, operand)| operand).chain([&first]).any(|operand| match operand {
                Expression::Range(from, to) => from != to,
                other => matches!(other, Expression::Columns(..)),
            });
        Expression::Chain(first.into(), rest)
    }

    fn operand(&mut self) -> Parsed {
        if self.eat("(") {
            let inner = self.nested()?;
            return if self.eat(")") { Ok(inner) } else { Err(self.unexpected()) };
        }
        if self.eat("\"") {
            return self.text();
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return self.number();
        }
        match self.word() {
            "" => Err(self.unexpected()),
            name if self.touches('(') => self.call(name),
            name @ ("TRUE" | "FALSE") => Ok(Expression::Literal(Scalar::Logical(name == "TRUE"))),
            from => {
                let to = self.touches(':').then(|| self.word());
                reference(from, to).ok_or_else(|| format!("{} is not a cell or range of this sheet", quoted(from)))
            }
        }
    }

    fn nested(&mut self) -> Parsed {
        if self.nesting == MAX_NESTING {
            return Err(format!("it nests more than {MAX_NESTING} levels deep"));
        }
        self.nesting += 1;
        let inner = self.chain(0);
        self.nesting -= 1;
        inner
    }

    fn call(&mut self, name: &str) -> Parsed {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.unexpected());
            }
            arguments.push(self.nested()?);
        }
        Call::new(name, arguments).map(Expression::Call)
    }

    fn text(&mut self) -> Parsed {
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest.split_once('"').ok_or("a quotation mark is not closed")?;
            text.push_str(part);
            self.rest = rest;
            if text.encode_utf16().count() > MAX_LITERAL {
                return Err(format!("it quotes a text longer than {MAX_LITERAL} characters"));
            }
            if !self.touches('"') {
                return Ok(Expression::Literal(Scalar::Text(Arc::from(text))));
            }
            text.push('"');
        }
    }

    fn number(&mut self) -> Parsed {
        let start = self.rest;
        if self.word().ends_with('E') && (self.touches('+') || self.touches('-')) {
            self.word();
        }
        let text = &start[..start.len() - self.rest.len()];
        let number = if text.contains('E') { Decimal::from_scientific(text) } else { text.parse() };
        number.map(|number| Expression::Literal(Scalar::Number(number))).map_err(|_| format!("{text} is not a number"))
    }

    fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '$' | '.'));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    /// Takes `token` if it comes next, after any spaces.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Takes `mark` if it comes next, with no space before it.
    fn touches(&mut self, mark: char) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&self) -> String {
        match self.rest.trim_ascii() {
            "" => "it ends too early".into(),
            rest if rest.starts_with(';') => "arguments are separated by commas, not semicolons".into(),
            rest => format!("it cannot be read from {} on", quoted(rest)),
        }
    }
}

fn reference(from: &str, to: Option<&str>) -> Option<Expression> {
    if let (Some(from), Some(to)) = (column(from), to.and_then(column)) {
        return Some(Expression::Columns(from.min(to), from.max(to)));
    }
    let (from, to) = (Address::parse(from)?, Address::parse(to.unwrap_or(from))?);
    Some(Expression::Range(
        Address { row: from.row.min(to.row), column: from.column.min(to.column) },
        Address { row: from.row.max(to.row), column: from.column.max(to.column) },
    ))
}
