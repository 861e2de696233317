//! A statement of account for each customer, with a table for each currency.

use std::collections::BTreeMap;

use chrono::{Datelike, Months, NaiveDate};
use clerkd_books::{FieldType, Input, Result, Value, refuse};
use rust_decimal::Decimal;

use super::{CUSTOMER_ENTRIES, CUSTOMERS, customer_address, customers};
use crate::Source;
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts, unless_zero};
use crate::view::Period;

/// A customer's dealings in one currency.
#[derive(Default)]
struct Account<'a> {
    opening: Decimal,
    entries: Vec<&'a [Value]>,
}

pub(super) fn page(number: &str, today: NaiveDate) -> Page {
    let about = "Customer statement of account, to send: opening balance, invoices, payments and closing balance";
    let last_month = today.with_day(1).and_then(|first| first.checked_sub_months(Months::new(1)));
    Page {
        options: vec![
            Input::new(
                "StartDate",
                FieldType::Date,
                last_month,
                "The first day; earlier entries are the opening balance",
            ),
            Input::new("EndDate", FieldType::Date, today, "The last day"),
        ],
        item: Some(customers()),
        ..Page::new(number, "Standard Statement", about, &[CUSTOMERS, CUSTOMER_ENTRIES])
    }
}

pub(super) async fn run(source: Source<'_>, request: &Request) -> Result<Vec<Section>> {
    let period = request.period()?;
    let customers = source.records(CUSTOMERS, &request.view, &[]).await?;
    if customers.is_empty() && !request.view.caption().is_empty() {
        refuse!("no customer matches {}; find the number with lookup_data", request.view.caption());
    }
    let select = format!(
        "SELECT [Customer No.], [Currency Code], SUM(Amount) FROM [{CUSTOMER_ENTRIES}] WHERE {{owners}} AND {}
         GROUP BY [Customer No.], [Currency Code] HAVING SUM(Amount) <> 0",
        period.before().unwrap_or_default().condition()
    );
    let openings = source.rows_of(&customers, "Customer No.", &select).await?;
    let select = format!(
        "SELECT [Customer No.], [Currency Code], [Posting Date], [Document Type], [Document No.], Description,
                CASE WHEN Amount > 0 THEN [Due Date] END, Amount, [Remaining Amount]
         FROM [{CUSTOMER_ENTRIES}] WHERE {{owners}} AND {} ORDER BY [Posting Date], [Entry No.]",
        period.condition()
    );
    let entries = source.rows_of(&customers, "Customer No.", &select).await?;

    let mut sections = Vec::new();
    for customer in &customers {
        let mut accounts = BTreeMap::<&str, Account<'_>>::new();
        for row in openings.get(&customer["No."]).into_iter().flatten() {
            accounts.entry(row[0].as_str()).or_default().opening = row[1].as_decimal();
        }
        for row in entries.get(&customer["No."]).into_iter().flatten() {
            accounts.entry(row[0].as_str()).or_default().entries.push(&row[1..]);
        }
        // A customer with nothing to state gets a statement only when it is the one asked for.
        if accounts.is_empty() && customers.len() > 1 {
            continue;
        } else if accounts.is_empty() {
            accounts.insert("", Account::default());
        }
        let about = [
            ("Customer No.", customer["No."].to_string()),
            ("Period", period.to_string()),
            ("Date", source.draft.today.to_string()),
        ];
        sections.push(Section {
            subject: customer["No."].to_string(),
            addresses: vec![customer_address(customer)],
            facts: facts(about),
            grids: accounts.iter().map(|(code, account)| account.grid(&source.currency(code), period)).collect(),
            notes: Vec::new(),
        });
    }
    if sections.is_empty() {
        let notes = vec!["No customer has a balance or an entry in this period.".to_owned()];
        sections.push(Section { facts: facts([("Period", period.to_string())]), notes, ..Section::default() });
    }
    Ok(sections)
}

impl Account<'_> {
    fn grid(&self, currency: &str, Period(first, last): Period) -> Grid {
        let texts = ["Date", "Type", "Document No.", "Description", "Due Date"];
        let mut grid = Grid::new(&texts, ["Amount", "Still Open", "Balance"].map(Column::amount));
        grid.caption = if currency.is_empty() { String::new() } else { format!("Amounts in {currency}") };
        let mut balance = self.opening;
        grid.push(Style::Heading, cells![first, "", "", "Opening balance", "", "", "", balance]);
        for entry in &self.entries {
            balance += entry[5].as_decimal();
            grid.push(Style::Plain, [&entry[..6], &[unless_zero(entry[6].as_decimal()), balance.into()]].concat());
        }
        grid.push(Style::Total, cells![last, "", "", "Closing balance", "", "", "", balance]);
        grid
    }
}
