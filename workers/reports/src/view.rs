//! A data item's view, such as `VERSION(1) SORTING(Field1) WHERE(Field1=1(C100..C200))`: which records, in what order.

use std::fmt;

use chrono::NaiveDate;
use clerkd_books::{Comparison, Error, Filter, Record, Result, Table, Value, names, refuse, spelling};

const DATE_FILTER: &str = "Date Filter";
const FORM: &str = "write it like VERSION(1) SORTING(Field1) WHERE(Field1=1(A..C),Field2=1(@*bike*))";

/// The table that a report goes through.
#[derive(Clone, Debug, Default)]
pub(crate) struct Item {
    pub(crate) name: &'static str,
    pub(crate) table: &'static str,
    /// The fields that people usually filter on. Any other will do as well.
    pub(crate) hints: &'static [&'static str],
    /// The field number of the Date Filter, if the report has one.
    pub(crate) date_filter: Option<u32>,
    /// What the default view has in its `WHERE`.
    pub(crate) default: String,
}

#[derive(Debug, Default)]
pub(crate) struct View {
    conditions: Vec<Condition>,
    sorting: Vec<usize>,
    descending: bool,
    pub(crate) period: Period,
}

#[derive(Debug)]
struct Condition {
    position: usize,
    filter: Filter,
    /// As a reader sees it.
    caption: String,
}

/// The first and last day. Either end may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Period(pub(crate) Option<NaiveDate>, pub(crate) Option<NaiveDate>);

impl Item {
    pub(crate) fn new(table: &'static str, hints: &'static [&'static str]) -> Self {
        Self { name: table, table, hints, ..Self::default() }
    }

    pub(crate) fn default_view(&self, table: &Table) -> String {
        let key: Vec<_> = table.key_fields().map(|field| format!("Field{}", field.number)).collect();
        let filters = if self.default.is_empty() { String::new() } else { format!(" WHERE({})", self.default) };
        format!("VERSION(1) SORTING({}){filters}", key.join(","))
    }

    pub(crate) fn advice(&self, table: &Table) -> String {
        let number = |name: &str| table.fields[table.position(name)].number;
        let mut fields: Vec<_> = self.hints.iter().map(|name| format!("Field{} is {name}", number(name))).collect();
        let dates = |number| format!("Field{number} is the period, as in Field{number}=1(2027-01-01..2027-03-31)");
        fields.extend(self.date_filter.map(dates));
        format!(
            "Filter with WHERE(Field{}=1(A..C|E)), with commas between fields. {}. Any field of {} works, also by name.",
            number("No."),
            fields.join("; "),
            table.name
        )
    }
}

impl View {
    pub(crate) fn parse(item: &Item, table: &Table, text: &str) -> Result<Self> {
        let (mut view, mut rest) = (Self::default(), text.trim());
        while !rest.is_empty() {
            let (word, inside, after) = clause(rest)?;
            match (&*word.to_uppercase(), &*inside.to_uppercase()) {
                ("VERSION", "1") => {}
                ("ORDER", "ASCENDING" | "0") => view.descending = false,
                ("ORDER", "DESCENDING" | "1") => view.descending = true,
                ("SORTING", _) => {
                    view.sorting = inside.split(',').map(|name| position(table, name)).collect::<Result<_>>()?;
                }
                ("WHERE", _) => view.filter(item, table, inside)?,
                _ => return Err(malformed(rest)),
            }
            rest = after;
        }
        Ok(view)
    }

    fn filter(&mut self, item: &Item, table: &Table, mut rest: &str) -> Result<()> {
        while !rest.is_empty() {
            let (name, wrapped) = rest.split_once('=').ok_or_else(|| malformed(rest))?;
            let (word, text, after) = clause(wrapped)?;
            let text = match &*word.to_uppercase() {
                "1" | "FILTER" => text.to_owned(),
                "0" | "CONST" => format!("'{}'", text.trim_matches('\'').replace('\'', "''")),
                _ => return Err(malformed(rest)),
            };
            let date_names = item.date_filter.map(|number| [format!("field{number}"), names::plain(DATE_FILTER)]);
            if date_names.is_some_and(|date_names| date_names.contains(&names::plain(name))) {
                if self.period != Period::default() {
                    refuse!("the {DATE_FILTER} is given twice; give one period");
                }
                self.period = Period::parse(&text)?;
            } else if !text.is_empty() {
                let position = position(table, name)?;
                let field = &table.fields[position];
                let caption = format!("{}: {text}", field.name);
                self.conditions.push(Condition { position, filter: Filter::parse(field, &text)?, caption });
            }
            rest = after.strip_prefix(',').unwrap_or(after).trim_start();
        }
        Ok(())
    }

    /// The positions of the fields that it filters or sorts by.
    pub(crate) fn fields(&self) -> impl Iterator<Item = usize> {
        self.conditions.iter().map(|condition| condition.position).chain(self.sorting.iter().copied())
    }

    /// The fields that must have one value.
    pub(crate) fn equalities(&self) -> impl Iterator<Item = (usize, &Value)> {
        self.conditions.iter().filter_map(|condition| match &condition.filter {
            Filter::Compare(Comparison::Equal, value) => Some((condition.position, value)),
            _ => None,
        })
    }

    /// Keeps and orders things that stand for records, and that come in key order.
    pub(crate) fn apply<T>(&self, all: &mut Vec<T>, record: impl Fn(&T) -> &Record) {
        all.retain(|one| self.conditions.iter().all(|it| it.filter.matches(&record(one).values[it.position])));
        all.sort_by_cached_key(|one| self.sorting.iter().map(|at| record(one).values[*at].clone()).collect::<Vec<_>>());
        if self.descending {
            all.reverse();
        }
    }

    pub(crate) fn caption(&self) -> String {
        self.conditions.iter().map(|condition| &*condition.caption).collect::<Vec<_>>().join("; ")
    }
}

fn position(table: &Table, name: &str) -> Result<usize> {
    let Some(Ok(number)) = names::plain(name).strip_prefix("field").map(str::parse::<u32>) else {
        return table.resolve(name.trim());
    };
    match table.fields.iter().position(|field| field.number == number) {
        Some(position) => Ok(position),
        None => refuse!("this report has no Field{number}; use one that its request page lists, or a field's name"),
    }
}

/// Splits `WORD(inside) after`. A parenthesis within a quoted value does not count.
fn clause(text: &str) -> Result<(&str, &str, &str)> {
    let (word, rest) = text.split_once('(').ok_or_else(|| malformed(text))?;
    let (mut depth, mut quoted, mut previous) = (0, false, '(');
    for (at, letter) in rest.char_indices() {
        match letter {
            '\'' if quoted || "(|&=<>.@'".contains(previous) => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted && depth == 0 => return Ok((word.trim(), rest[..at].trim(), rest[at + 1..].trim_start())),
            ')' if !quoted => depth -= 1,
            ' ' => continue,
            _ => {}
        }
        previous = letter;
    }
    Err(malformed(text))
}

fn malformed(text: &str) -> Error {
    Error::Refused(format!("\"{}\" cannot be read; {FORM}", names::shortened(text)))
}

impl Period {
    pub(crate) fn new(first: Option<NaiveDate>, last: Option<NaiveDate>) -> Result<Self> {
        match first.zip(last) {
            Some((first, last)) if first > last => refuse!("the period starts on {first}, after its end on {last}"),
            _ => Ok(Self(first, last)),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let date = |text: &str| match text.trim_matches([' ', '\'']) {
            "" => Ok(None),
            text => spelling::date(text).map(Some).map_err(|why| {
                let text = names::shortened(text);
                Error::Refused(format!("the {DATE_FILTER} is one range, FIRST..LAST, and \"{text}\" {why}"))
            }),
        };
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        Self::new(date(first)?, date(last)?)
    }

    /// All that lies before its start; none if that is open.
    pub(crate) fn before(self) -> Option<Self> {
        Some(Self(None, Some(self.0?.pred_opt()?)))
    }

    pub(crate) fn up_to_end(self) -> Self {
        Self(None, self.1)
    }

    /// The condition that an entry is posted in the period. A blank date is before every other.
    pub(crate) fn condition(self) -> String {
        match self {
            Self(None, None) => "1 = 1".to_owned(),
            Self(Some(first), None) => format!("[Posting Date] >= '{first}'"),
            Self(None, Some(last)) => format!("([Posting Date] <= '{last}' OR [Posting Date] IS NULL)"),
            Self(Some(first), Some(last)) => format!("[Posting Date] BETWEEN '{first}' AND '{last}'"),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(None, None) => f.write_str("All dates"),
            Self(Some(first), None) => write!(f, "From {first}"),
            Self(None, Some(last)) => write!(f, "Up to {last}"),
            Self(Some(first), Some(last)) => write!(f, "{first} to {last}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use clerkd_books::Catalog;

    use super::*;

    #[test]
    fn a_quoted_name_of_any_signs_finds_just_itself_and_no_view_panics() {
        let catalog = Catalog::new(&Default::default()).unwrap();
        let (table, item) = (&catalog["Customer"], Item::new("Customer", &[]));
        let pieces = ["WHERE(", "SORTING(", "Field2", "=1(", "(", ")", "'", ",", "..", "|", "&", "é", "="];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..3000 {
            let text: String = (0..random.usize(1..9)).map(|_| random.choice(pieces).unwrap()).collect();
            let _ = View::parse(&item, table, &text);
            let view = format!("WHERE(Field2=1('{}'),Field1=1(''))", text.replace('\'', "''"));
            let mut customers = vec![Record::blank(table, &[]); 2];
            customers[1].fill("Name", &text);
            View::parse(&item, table, &view).unwrap().apply(&mut customers, |customer| customer);
            assert!(customers.len() == 1 && customers[0].text("Name") == text, "{view}");
        }
    }
}
