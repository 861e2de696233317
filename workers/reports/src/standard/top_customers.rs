//! The customers with the largest sales or balances.

use std::cmp::Reverse;
use std::sync::Arc;

use clerkd_books::{FieldType, Input, Record, Result, refuse, rounded};
use rust_decimal::Decimal;

use super::{CUSTOMER_ENTRIES, CUSTOMERS, customers, unconverted};
use crate::Source;
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts};
use crate::view::Item;

const SALES: &str = "Sales (LCY)";
const BALANCE: &str = "Balance (LCY)";

pub(super) fn page(number: &str) -> Page {
    let about = "The top customers: the best or largest by sales (revenue) in a period, or by balance";
    Page {
        options: vec![
            Input::new("ShowType", FieldType::Option(vec![SALES.into(), BALANCE.into()]), SALES, "What to rank by"),
            Input::new("NoOfRecordsToPrint", FieldType::Integer, 10, "How many customers; 0 for all"),
        ],
        item: Some(Item { date_filter: Some(55), ..customers() }),
        ..Page::new(number, "Customer - Top 10 List", about, &[CUSTOMERS, CUSTOMER_ENTRIES])
    }
}

pub(super) async fn run(source: Source<'_>, request: &Request) -> Result<Vec<Section>> {
    let (view, ranked_by) = (&request.view, request["ShowType"].as_str());
    let Ok(wanted) = usize::try_from(request["NoOfRecordsToPrint"].as_integer()) else {
        refuse!("NoOfRecordsToPrint cannot be negative; 0 gives all customers");
    };
    let mut all = source.records(CUSTOMERS, view, &[SALES, BALANCE]).await?;
    let notes = Vec::from_iter(unconverted(source, &all).await?);
    all.retain(|customer| customer.has(SALES) || customer.has(BALANCE));
    all.sort_by_key(|customer| Reverse(customer.decimal(ranked_by)));
    let listed = if wanted == 0 { &all[..] } else { &all[..wanted.min(all.len())] };

    let sum = |customers: &[Arc<Record>], field| customers.iter().map(|it| it.decimal(field)).sum::<Decimal>();
    let whole = sum(&all, ranked_by);
    let figures = |customers: &[Arc<Record>]| {
        let share = (sum(customers, ranked_by) * Decimal::ONE_HUNDRED).checked_div(whole);
        cells![sum(customers, SALES), sum(customers, BALANCE), share.map(|share| rounded(share, 2))]
    };
    let mut grid = Grid::new(&["Rank", "No.", "Name"], [SALES, BALANCE, "Share %"].map(Column::amount));
    for (rank, customer) in (1_i64..).zip(listed) {
        let name = cells![rank, &customer["No."], &customer["Name"]];
        grid.push(Style::Plain, [name, figures(std::slice::from_ref(customer))].concat());
    }
    for (label, customers) in [("Total of these", listed), ("Total of all customers", &all)] {
        grid.push(Style::Total, [cells!["", "", label], figures(customers)].concat());
    }
    let about = [
        ("Ranked by", ranked_by.to_owned()),
        ("Sales period", view.period.to_string()),
        ("Filter", view.caption()),
        ("Amounts in", source.currency("")),
    ];
    Ok(vec![Section { notes, ..Section::of(grid, facts(about)) }])
}
