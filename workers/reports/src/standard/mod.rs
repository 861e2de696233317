//! The reports that Business Central comes with, under its numbers and with its names for their options.

mod aged_receivables;
mod inventory;
mod order_confirmation;
mod statement;
mod top_customers;
mod trial_balance;

use std::sync::Arc;

use chrono::NaiveDate;
use clerkd_books::{Record, Result};

use crate::Source;
use crate::page::{Page, Request};
use crate::report::{Address, Section};
use crate::view::Item;

const CUSTOMERS: &str = "Customer";
const CUSTOMER_ENTRIES: &str = "Cust. Ledger Entry";

#[derive(Clone, Copy)]
pub(crate) enum Standard {
    TrialBalance,
    TopCustomers,
    AgedReceivables,
    Inventory,
    OrderConfirmation,
    Statement,
}

impl Standard {
    pub(crate) const ALL: [Self; 6] = [
        Self::TrialBalance,
        Self::TopCustomers,
        Self::AgedReceivables,
        Self::Inventory,
        Self::OrderConfirmation,
        Self::Statement,
    ];

    pub(crate) fn number(self) -> &'static str {
        match self {
            Self::TrialBalance => "6",
            Self::TopCustomers => "111",
            Self::AgedReceivables => "120",
            Self::Inventory => "701",
            Self::OrderConfirmation => "1305",
            Self::Statement => "1316",
        }
    }

    /// What a customer reads at the top of it, where that is not its name.
    pub(crate) fn title(self) -> Option<&'static str> {
        match self {
            Self::OrderConfirmation => Some("Order Confirmation"),
            Self::Statement => Some("Statement of Account"),
            _ => None,
        }
    }

    pub(crate) fn page(self, today: NaiveDate) -> Page {
        match self {
            Self::TrialBalance => trial_balance::page(self.number()),
            Self::TopCustomers => top_customers::page(self.number()),
            Self::AgedReceivables => aged_receivables::page(self.number(), today),
            Self::Inventory => inventory::page(self.number()),
            Self::OrderConfirmation => order_confirmation::page(self.number()),
            Self::Statement => statement::page(self.number(), today),
        }
    }

    /// What its request page has in `WHERE` at first.
    pub(crate) async fn default_filter(self, source: Source<'_>) -> Result<String> {
        Ok(match (self, source.current(CUSTOMERS)) {
            (Self::OrderConfirmation, _) => order_confirmation::default_filter(source).await?,
            (Self::Statement, Some([customer])) => format!("Field1=1({})", quoted(customer)),
            (Self::Inventory, _) => "Field10=1(Inventory)".to_owned(),
            _ => String::new(),
        })
    }

    pub(crate) async fn run(self, source: Source<'_>, request: &Request) -> Result<Vec<Section>> {
        match self {
            Self::TrialBalance => trial_balance::run(source, request).await,
            Self::TopCustomers => top_customers::run(source, request).await,
            Self::AgedReceivables => aged_receivables::run(source, request).await,
            Self::Inventory => inventory::run(source, request).await,
            Self::OrderConfirmation => order_confirmation::run(source, request).await,
            Self::Statement => statement::run(source, request).await,
        }
    }
}

fn customers() -> Item {
    Item::new(CUSTOMERS, &["No.", "Name", "Customer Posting Group", "Salesperson Code", "Country/Region Code"])
}

/// A value as a filter that matches it.
fn quoted(value: &str) -> String {
    let plain = value.chars().all(|letter| letter.is_alphanumeric() || letter == '-');
    if plain && !value.is_empty() { value.to_owned() } else { format!("'{}'", value.replace('\'', "''")) }
}

/// Each line is made of the named fields, and empty lines are left out.
fn address(label: &'static str, record: &Record, lines: &[&[&str]]) -> Address {
    let line = |fields: &&[&str]| fields.iter().map(|field| record.text(field)).collect::<Vec<_>>().join(" ");
    let lines = lines.iter().map(line).map(|line| line.trim().to_owned());
    Address { label, lines: lines.filter(|line| !line.is_empty()).collect() }
}

fn customer_address(customer: &Record) -> Address {
    let lines: [&[&str]; 7] = [
        &["Name"],
        &["Name 2"],
        &["Address"],
        &["Address 2"],
        &["Post Code", "City"],
        &["County"],
        &["Country/Region Code"],
    ];
    address("Customer", customer, &lines)
}

/// A warning for a report in local currency, if these customers have entries that were imported without that amount.
async fn unconverted(source: Source<'_>, customers: &[Arc<Record>]) -> Result<Option<String>> {
    let select = format!(
        "SELECT [Customer No.], [Entry No.] FROM [{CUSTOMER_ENTRIES}]
         WHERE {{owners}} AND [Remaining Amount] <> 0 AND [Remaining Amt. (LCY)] = 0"
    );
    let entries = source.rows_of(customers, "Customer No.", &select).await?;
    let count: usize = customers.iter().filter_map(|customer| entries.get(&customer["No."])).map(Vec::len).sum();
    Ok((count > 0).then(|| format!("Balances leave out the open entries that have no Remaining Amt. (LCY): {count}.")))
}
