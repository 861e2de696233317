//! The built-in tables, with Business Central's names and numbers, and the words in which they are described.

mod documents;
mod journals;
mod ledgers;
mod master;
mod setup;

use clerkd_db::Value;

use crate::{Field, FieldType, Period, Search, Sum, Table};

pub(crate) fn built_in() -> Vec<Table> {
    [master::tables, setup::tables, ledgers::tables, documents::tables, journals::tables]
        .iter()
        .flat_map(|all| all())
        .collect()
}

const DOCUMENT_TYPES: &[&str] = &["Quote", "Order", "Invoice", "Credit Memo", "Blanket Order", "Return Order"];
const JOURNAL_DOCUMENT_TYPES: &[&str] =
    &["", "Payment", "Invoice", "Credit Memo", "Finance Charge Memo", "Reminder", "Refund"];
const ITEM_ENTRY_TYPES: &[&str] = &[
    "Purchase",
    "Sale",
    "Positive Adjmt.",
    "Negative Adjmt.",
    "Transfer",
    "Consumption",
    "Output",
    "",
    "Assembly Consumption",
    "Assembly Output",
];

fn code(number: u32, name: &str, length: usize) -> Field {
    Field::new(number, name, FieldType::Code(length))
}

fn text(number: u32, name: &str, length: usize) -> Field {
    Field::new(number, name, FieldType::Text(length))
}

fn integer(number: u32, name: &str) -> Field {
    Field::new(number, name, FieldType::Integer)
}

fn decimal(number: u32, name: &str) -> Field {
    Field::new(number, name, FieldType::Decimal)
}

fn percent(number: u32, name: &str) -> Field {
    Field::new(number, name, FieldType::Percent)
}

fn date(number: u32, name: &str) -> Field {
    Field::new(number, name, FieldType::Date)
}

fn formula(number: u32, name: &str) -> Field {
    Field::new(number, name, FieldType::DateFormula)
}

fn flag(number: u32, name: &str) -> Field {
    Field::new(number, name, FieldType::Boolean)
}

fn option(number: u32, name: &str, members: &[&str]) -> Field {
    Field::new(number, name, FieldType::Option(members.iter().map(ToString::to_string).collect()))
}

fn calculated(number: u32, name: &str, sum: Sum) -> Field {
    Field { calculated: Some(sum), ..decimal(number, name).read_only("it is calculated") }
}

fn sum(table: &'static str, field: &'static str, on: &'static [(&'static str, &'static str)]) -> Sum {
    Sum { table, field, on, negated: false, period: Period::Ignored, totaling: None }
}

/// Two lists of fields as one, in Business Central's order.
fn joined(shared: impl Into<Vec<Field>>, own: impl Into<Vec<Field>>) -> Vec<Field> {
    let mut fields = shared.into();
    fields.extend(own.into());
    fields.sort_by_key(|field| field.number);
    fields
}

impl Field {
    fn to(self, table: &'static str) -> Self {
        Self { relation: Some(table), ..self }
    }

    fn default(self, value: impl Into<Value>) -> Self {
        Self { default: value.into(), ..self }
    }

    fn exact(self) -> Self {
        Self { search: Search::Exact, ..self }
    }

    fn fuzzy(self) -> Self {
        Self { search: Search::Fuzzy, ..self }
    }

    fn detail(self) -> Self {
        Self { search: Search::Detail, ..self }
    }

    fn shown(self) -> Self {
        Self { shown: true, ..self }
    }

    fn bank_detail(self) -> Self {
        Self { bank_detail: true, ..self }
    }

    fn read_only(self, advice: &'static str) -> Self {
        Self { read_only: Some(advice), ..self }
    }

    fn imported_from(self, field: &'static str) -> Self {
        Self { imported_from: Some(field), ..self }
    }
}
