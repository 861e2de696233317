//! Matches a file's columns to a table's fields, and checks each row with the fields' own parsing.

use std::sync::Arc;

use clerkd_books::{Class, Field, FieldType, Kind, Table, Value, names};

use super::amounts::{self, Amounts, LINE_AMOUNTS};
use crate::Row;
use crate::error::{Result, quoted, refuse};

const SPREADSHEET_ERRORS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];
pub(super) const CURRENCY: &str = "Currency Code";

pub(super) struct Columns {
    pub(super) table: Arc<Table>,
    /// Each imported column of the file, with the position of its field.
    given: Vec<(usize, usize)>,
    /// The amounts that have no column, and are worked out from each row.
    pub(super) worked_out: Vec<&'static str>,
    local_currency: String,
}

impl Columns {
    /// Also returns notes for the person who imports.
    pub(super) fn new(
        table: &Arc<Table>,
        headers: &[String],
        ignore: &[String],
        local_currency: &str,
    ) -> Result<(Self, Vec<String>)> {
        let (mut given, mut unknown, mut notes) = (Vec::<(usize, usize)>::new(), Vec::new(), Vec::new());
        let is_ignored = |header: &str| ignore.iter().any(|name| names::plain(name) == names::plain(header));
        for (column, header) in headers.iter().enumerate().filter(|(_, header)| !is_ignored(header)) {
            match table.resolve(header) {
                Err(why) => unknown.push(format!("{why}; rename the column, or give --ignore {}", quoted(header))),
                Ok(field) if table.fields[field].calculated.is_some() => {
                    notes.push(format!("{} is calculated, so its column was left out.", table.fields[field].name));
                }
                Ok(field) => match given.iter().find(|(_, taken)| *taken == field) {
                    Some((other, _)) => refuse!(
                        "the columns {} and {} are the same field; remove one",
                        quoted(&headers[*other]),
                        quoted(header)
                    ),
                    None => given.push((column, field)),
                },
            }
        }
        if !unknown.is_empty() {
            refuse!("{}", unknown[..unknown.len().min(super::MOST_PROBLEMS)].join("\n"));
        }
        let worked_out = amounts::following(table, |name| given.iter().any(|(_, at)| table.fields[*at].name == name));
        let columns = Self { table: table.clone(), given, worked_out, local_currency: local_currency.to_owned() };
        columns.check_key(&mut notes)?;
        if table.class == Class::DocumentLine {
            columns.note_amounts(&mut notes);
        }
        Ok((columns, notes))
    }

    fn note_amounts(&self, notes: &mut Vec<String>) {
        if !self.worked_out.is_empty() {
            let names = self.worked_out.join(", ");
            notes.push(format!("Worked out from this file alone, to the cent and for prices without VAT: {names}."));
        }
        let left_out: Vec<_> =
            LINE_AMOUNTS.into_iter().filter(|it| self.staged().all(|field| field.name != *it)).collect();
        if !left_out.is_empty() {
            notes.push(format!("Lines are stored as given: {} were not worked out or changed.", left_out.join(", ")));
        }
    }

    /// Later parts of a card's key, such as a variant, are mostly blank, so their columns may be left out.
    fn check_key(&self, notes: &mut Vec<String>) -> Result<()> {
        let is_card = matches!(self.table.class, Class::Master | Class::Setup);
        for (part, field) in self.table.key_fields().enumerate().filter(|(_, field)| !self.has(&field.name)) {
            if !is_card || part == 0 || field.default != "".into() {
                let (table, key) = (&self.table.name, self.table.key_names());
                refuse!("there is no column {}; the key of {table} is {key}", quoted(&field.name));
            }
            notes.push(format!("{} is part of the key and has no column, so it was taken to be blank.", field.name));
        }
        Ok(())
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.given.iter().map(|(_, field)| &self.table.fields[*field])
    }

    /// The fields of the file, and then those that are worked out.
    pub(super) fn staged(&self) -> impl Iterator<Item = &Field> {
        self.fields().chain(self.worked_out.iter().map(|name| &self.table.fields[self.table.position(name)]))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.fields().any(|field| field.name == name)
    }

    /// Fills `values` in the order of [`staged`](Self::staged), or adds to `problems`.
    pub(super) fn parse(&self, row: &Row, values: &mut Vec<Value>, problems: &mut Vec<String>) {
        values.clear();
        let mut report = |why| problems.push(format!("row {}, {why}", row.number));
        let key_cells = || self.given.iter().filter(|(_, field)| self.table.key.contains(field));
        let is_missing = |(column, _): &(usize, usize)| row.cell(*column).is_empty();
        let is_text = |(_, field): &(usize, usize)| self.table.fields[*field].kind() == Kind::Text;
        if key_cells().all(is_missing) || key_cells().any(|cell| is_missing(cell) && !is_text(cell)) {
            report(format!("{}: the key is blank", self.table.key_names()));
        }
        for ((column, _), field) in self.given.iter().zip(self.fields()) {
            self.value(field, row.cell(*column)).map_or_else(&mut report, |value| values.push(value));
        }
        if values.len() == self.given.len() {
            self.work_out(values).unwrap_or_else(report);
        }
    }

    fn work_out(&self, values: &mut Vec<Value>) -> Result<(), String> {
        let row = Amounts(|name: &str| self.fields().position(|it| it.name == name).map(|at| values[at].as_decimal()));
        if self.table.class == Class::DocumentLine
            && let Some(why) = row.wrong_line_amount()
        {
            return Err(why);
        }
        let value = |field: &Field| {
            let amount = row.of(&field.name).ok_or_else(|| format!("{} is too large for the books", field.name))?;
            field.number(amount).map_err(|why| why.to_string())
        };
        let worked_out: Result<Vec<_>, _> = self.staged().skip(self.given.len()).map(value).collect();
        worked_out.map(|amounts| values.extend(amounts))
    }

    fn value(&self, field: &Field, cell: &str) -> Result<Value, String> {
        let refusal = |why: &str| Err(format!("{}: {} {why}", field.name, quoted(cell)));
        let parsed = match field.field_type {
            FieldType::Option(_) if cell.is_empty() => field.parse(cell).or_else(|_| Ok(field.default.clone())),
            _ if cell.is_empty() && field.kind() != Kind::Text => Ok(field.default.clone()),
            _ if cell.starts_with('#') && SPREADSHEET_ERRORS.contains(&cell) => {
                return refusal("is a spreadsheet's error");
            }
            FieldType::Code(_) if matches!(cell.as_bytes(), [b'1'..=b'9', b'.' | b',', .., b'E', b'+', _, _]) => {
                return refusal("is a number that Excel has shortened; format the column as text, and enter it again");
            }
            _ if field.name == CURRENCY && self.is_stored_blank(cell) => field.parse(""),
            FieldType::Decimal if field.name.ends_with('%') => field.parse(cell.trim_end_matches('%')),
            _ => field.parse(cell),
        };
        parsed.map_err(|why: clerkd_books::Error| why.to_string())
    }

    /// Business Central leaves the local currency blank.
    fn is_stored_blank(&self, currency: &str) -> bool {
        let refers = self.table.class != Class::User && self.table.key_fields().all(|field| field.name != CURRENCY);
        refers && currency.eq_ignore_ascii_case(&self.local_currency)
    }
}
