//! Business Central's filter syntax, such as `1000..1999|3000`, `>5&<=9` and `@*bike*`.
//!
//! Invariant: only [`Filter::Null`] matches a null, and nothing is negated above a leaf, so the tree means the same
//! in SQL as in [`Filter::matches`]. As in Business Central, a blank date is before every other.

use std::cmp::Ordering;

use clerkd_db::{Kind, Value};

use crate::{Error, Field, FieldType, Result, names};

const MOST_BYTES: usize = 10_000;
const MOST_DEPTH: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// With no parts, it matches everything.
    All(Vec<Filter>),
    /// With no parts, it matches nothing.
    Any(Vec<Filter>),
    /// A blank date or time.
    Null,
    /// Text is ordered by code point.
    Compare(Comparison, Value),
    /// `*` stands for any text and `?` for one character. With `ignore_case`, the pattern is in lower case.
    Like { pattern: String, ignore_case: bool, negated: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// The same in a filter and in SQL.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        }
    }

    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

impl Filter {
    pub const EVERYTHING: Self = Self::All(Vec::new());

    pub fn parse(field: &Field, text: &str) -> Result<Self> {
        let mut parser = Parser { field, rest: text.trim() };
        parser.whole().map_err(|error| error.within(format!("the filter \"{}\"", names::shortened(text))))
    }

    pub fn matches(&self, value: &Value) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(value)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(value)),
            Self::Null => *value == Value::Null,
            _ if *value == Value::Null => false,
            Self::Compare(comparison, bound) => comparison.accepts(value.cmp(bound)),
            Self::Like { pattern, ignore_case: true, negated } => {
                fits(pattern, &value.as_str().to_lowercase()) != *negated
            }
            Self::Like { pattern, negated, .. } => fits(pattern, value.as_str()) != *negated,
        }
    }

    fn joined(mut parts: Vec<Self>, join: fn(Vec<Self>) -> Self) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }
}

impl Field {
    /// The option that an ordinal stands for, as Business Central writes them in filters; any other text as it is.
    pub fn member_at<'a>(&'a self, text: &'a str) -> &'a str {
        match (&self.field_type, text.trim().parse::<usize>()) {
            (FieldType::Option(members), Ok(ordinal)) if self.parse(text).is_err() => {
                members.get(ordinal).map_or(text, String::as_str)
            }
            _ => text,
        }
    }
}

/// Each piece between two stars takes its earliest place, so nothing is tried twice.
fn fits(pattern: &str, text: &str) -> bool {
    fn after<'a>(piece: &str, text: &'a str) -> Option<&'a str> {
        let mut letters = text.chars();
        let alike = piece.chars().all(|wanted| letters.next().is_some_and(|letter| wanted == '?' || wanted == letter));
        alike.then_some(letters.as_str())
    }
    fn tails(text: &str) -> impl Iterator<Item = &str> {
        text.char_indices().map(|(start, _)| &text[start..]).chain([""])
    }
    let Some((front, last)) = pattern.rsplit_once('*') else { return after(pattern, text) == Some("") };
    let mut pieces = front.split('*');
    let rest = pieces.next().and_then(|first| after(first, text));
    let rest =
        rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| tails(rest).find_map(|tail| after(piece, tail))));
    rest.is_some_and(|rest| tails(rest).any(|tail| after(last, tail) == Some("")))
}

struct Parser<'a> {
    field: &'a Field,
    rest: &'a str,
}

/// A value as it was typed, less its quotes and its `@`.
struct Operand {
    text: String,
    ignore_case: bool,
}

impl Parser<'_> {
    fn whole(&mut self) -> Result<Filter> {
        if self.rest.is_empty() {
            return Ok(Filter::EVERYTHING);
        }
        if self.rest.len() > MOST_BYTES {
            crate::refuse!("it is longer than {MOST_BYTES} bytes; use ranges such as 1000..1999");
        }
        let filter = self.alternatives(0)?;
        if self.rest.is_empty() { Ok(filter) } else { Err(self.unexpected("| or &")) }
    }

    fn alternatives(&mut self, depth: usize) -> Result<Filter> {
        if depth > MOST_DEPTH {
            crate::refuse!("its parentheses are more than {MOST_DEPTH} deep");
        }
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.take("|") {
            let mut terms = Vec::new();
            while terms.is_empty() || self.take("&") {
                terms.push(self.term(depth)?);
            }
            alternatives.push(Filter::joined(terms, Filter::All));
        }
        Ok(Filter::joined(alternatives, Filter::Any))
    }

    fn term(&mut self, depth: usize) -> Result<Filter> {
        use Comparison::*;
        if self.take("(") {
            let inner = self.alternatives(depth + 1)?;
            return if self.take(")") { Ok(inner) } else { Err(self.unexpected(")")) };
        }
        let typed = [NotEqual, AtMost, AtLeast, Less, Greater, Equal].into_iter().find(|sign| self.take(sign.symbol()));
        let first = self.operand()?;
        let bounds = if typed.is_none() && self.take("..") {
            [(AtLeast, first), (AtMost, self.operand()?)]
        } else {
            [(typed.unwrap_or(Equal), first), (Equal, None)]
        };
        let tests = bounds.into_iter().filter_map(|(comparison, operand)| Some(self.test(comparison, &operand?)));
        let tests = tests.collect::<Result<Vec<_>>>()?;
        if tests.is_empty() { Err(self.unexpected("a value")) } else { Ok(Filter::joined(tests, Filter::All)) }
    }

    fn operand(&mut self) -> Result<Option<Operand>> {
        let ignore_case = self.take("@");
        if !self.take_quote() {
            let end = self
                .rest
                .match_indices(['|', '&', '(', ')', '=', '<', '>', '.'])
                .find_map(|(at, sign)| (sign != "." || self.rest[at..].starts_with("..")).then_some(at));
            let (text, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
            self.rest = rest;
            return Ok((!text.is_empty()).then(|| Operand { text: text.trim().to_owned(), ignore_case }));
        }
        let mut pieces = Vec::new();
        while pieces.is_empty() || self.take_quote() {
            let Some((piece, rest)) = self.rest.split_once('\'') else { crate::refuse!("a closing ' is missing") };
            pieces.push(piece);
            self.rest = rest;
        }
        self.rest = self.rest.trim_start();
        let text = pieces.join("'");
        Ok(Some(match text.strip_prefix('@') {
            Some(text) => Operand { text: text.to_owned(), ignore_case: true },
            None => Operand { text, ignore_case },
        }))
    }

    fn test(&self, comparison: Comparison, operand: &Operand) -> Result<Filter> {
        let field_type = &self.field.field_type;
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if operand.ignore_case || operand.text.contains(['*', '?']) {
            if field_type.kind() != Kind::Text || !is_equality || operand.text.contains('\0') {
                crate::refuse!("*, ? and @ only work on text, and not in a range or after < or >");
            }
            let ignore_case = operand.ignore_case || !matches!(field_type, FieldType::Text(_));
            let pattern = if ignore_case { operand.text.to_lowercase() } else { operand.text.clone() };
            return Ok(Filter::Like { pattern, ignore_case, negated: comparison == Comparison::NotEqual });
        }
        let bound = self.field.parse(self.field.member_at(&operand.text))?;
        Ok(match field_type {
            FieldType::Option(members) if !is_equality => {
                let ordinal = members.iter().position(|member| member == bound.as_str());
                let within = members.iter().enumerate().filter(|(at, _)| comparison.accepts(Some(*at).cmp(&ordinal)));
                Filter::Any(within.map(|(_, member)| Filter::Compare(Comparison::Equal, member.into())).collect())
            }
            FieldType::Date | FieldType::DateTime => {
                let blank = comparison.accepts(Value::Null.cmp(&bound)).then_some(Filter::Null);
                let others = match bound {
                    Value::Null if comparison.accepts(Ordering::Greater) => {
                        Some(Filter::Compare(Comparison::AtLeast, self.field.parse("1753-01-01")?))
                    }
                    Value::Null => None,
                    bound => Some(Filter::Compare(comparison, bound)),
                };
                Filter::joined(blank.into_iter().chain(others).collect(), Filter::Any)
            }
            _ => Filter::Compare(comparison, bound),
        })
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn take_quote(&mut self) -> bool {
        self.rest.strip_prefix('\'').map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let place =
            if self.rest.is_empty() { "the end".to_owned() } else { format!("\"{}\"", names::shortened(self.rest)) };
        Error::Refused(format!(
            "{wanted} is missing at {place}; write it like 10..20|30, and put a value with & | ( ) = < > in 'quotes'"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(field_type: FieldType) -> Field {
        Field::new(1, "Field", field_type)
    }

    #[test]
    fn filters_match_what_they_match_in_business_central() {
        let status = FieldType::Option(["", "Ship", "Invoice", "All"].map(String::from).to_vec());
        let cases: [(FieldType, &str, &[&str], &[&str]); 21] = [
            (FieldType::Integer, "10..20", &["10", "20"], &["9", "21"]),
            (FieldType::Integer, "..20 | 30..", &["-1", "20", "30"], &["21"]),
            (FieldType::Integer, "<>3&<>4", &["5"], &["3", "4"]),
            (FieldType::Integer, "1|(>=5&<=7)", &["1", "6"], &["2"]),
            (FieldType::Integer, "1|>5&<7", &["1", "6"], &["7"]),
            (FieldType::Decimal, "0.5..1.5", &["0.50", "1.5"], &["1.51"]),
            (FieldType::Code(20), "a..c", &["A", "BZ", "C"], &["CA"]),
            (FieldType::Code(20), "c1*", &["C100"], &["D1"]),
            (FieldType::Text(20), "Ad*", &["Ad", "Adatum"], &["adatum"]),
            (FieldType::Text(20), "@*tum*", &["Adatum", "TUMBLE"], &["Tom"]),
            (FieldType::Text(20), "M?ller", &["Miller", "Müller"], &["Mller"]),
            (FieldType::Text(20), "<>*a*&*b*", &["bob"], &["cab", "c"]),
            (FieldType::Text(20), "''", &[""], &["a"]),
            (FieldType::Text(20), "'A & B*'|'it''s'|O'Neil", &["A & B Ltd", "it's", "O'Neil"], &["A"]),
            (FieldType::Text(20), " ", &["", "a"], &[]),
            (FieldType::Date, "..2027-01-31", &["", "2027-01-31"], &["2027-02-01"]),
            (FieldType::Date, "2027-01-01..2027-01-31", &["2027-01-01"], &[""]),
            (FieldType::Date, "<>''", &["2027-01-01"], &[""]),
            (FieldType::Boolean, "Yes", &["true"], &["false"]),
            (status.clone(), "ship..2", &["Ship", "Invoice"], &["", "All"]),
            (status, "<>''", &["All"], &[""]),
        ];
        for (field_type, text, inside, outside) in cases {
            let field = field(field_type);
            let filter = Filter::parse(&field, text).unwrap();
            let matches = |value: &&str| filter.matches(&field.parse(value).unwrap());
            assert!(inside.iter().all(matches) && !outside.iter().any(matches), "{text}: {filter:?}");
        }
    }

    #[test]
    fn a_malformed_filter_is_refused() {
        let (deep, long) = (format!("{}1{}", "(".repeat(30), ")".repeat(30)), "1|".repeat(6000) + "1");
        for text in ["1|", "..", "(1", "1)", "'1", "1..2..3", ">1..2", "1*", "x", "1=2", "@", &deep, &long] {
            assert!(Filter::parse(&field(FieldType::Integer), text).is_err(), "{text}");
        }
    }

    #[test]
    fn random_patterns_agree_with_trying_every_split_and_no_text_panics() {
        fn slowly(pattern: &[char], text: &[char]) -> bool {
            match pattern {
                [] => text.is_empty(),
                ['*', rest @ ..] => (0..=text.len()).any(|skipped| slowly(rest, &text[skipped..])),
                [first, rest @ ..] => {
                    text.first().is_some_and(|c| *first == '?' || first == c) && slowly(rest, &text[1..])
                }
            }
        }
        let mut random = fastrand::Rng::with_seed(7);
        let mut draw = |letters: &str| -> Vec<char> {
            let letters: Vec<_> = letters.chars().collect();
            (0..random.usize(1..8)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        let field = field(FieldType::Text(20));
        for _ in 0..5000 {
            let (pattern, text) = (draw("aé*?"), draw("aé"));
            let filter = Filter::parse(&field, &String::from_iter(&pattern)).unwrap();
            assert_eq!(
                filter.matches(&String::from_iter(&text).into()),
                slowly(&pattern, &text),
                "{pattern:?} {text:?}"
            );
            let _ = Filter::parse(&field, &String::from_iter(draw("é1 .'@*|&()<>=")));
        }
    }
}
