//! The confirmation of a sales order, whether it is stored or still in the draft.

use std::collections::BTreeMap;
use std::sync::Arc;

use clerkd_books::{Record, Result, SALES, Value, refuse};
use clerkd_sql::Query;
use rust_decimal::Decimal;

use super::{CUSTOMERS, address, customer_address, quoted};
use crate::Source;
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts, unless_zero};
use crate::view::Item;

const ORDER: &str = "Order";
const MOST_ORDERS: usize = 1000;
/// Labels, with the header's fields.
const FACTS: [(&str, &str); 9] = [
    ("Order No.", "No."),
    ("Order Date", "Order Date"),
    ("Customer No.", SALES.party),
    ("Your Order No.", "External Document No."),
    ("Your Reference", "Your Reference"),
    ("Shipment Date", "Shipment Date"),
    ("Requested Delivery", "Requested Delivery Date"),
    ("Payment Terms", "Payment Terms Code"),
    ("Salesperson", "Salesperson Code"),
];

pub(super) fn page(number: &str) -> Page {
    let about = "Order confirmation of a sales order, to send to the customer; also for an order of this workload";
    let item = Item::new(SALES.header, &["No.", "Sell-to Customer No.", "External Document No.", "Order Date"]);
    let page = Page::new(number, "Sales - Confirmation", about, &[SALES.header, SALES.line, CUSTOMERS]);
    Page { item: Some(Item { name: "Header", ..item }), ..page }
}

/// The current order, or else those of the draft, or else the latest.
pub(super) async fn default_filter(source: Source<'_>) -> Result<String> {
    let table = source.draft.table(SALES.header)?;
    let drafted =
        source.draft.changes_to(&table).filter(|(key, change)| key[0].as_str() == ORDER && change.after.is_some());
    let mut numbers: Vec<_> = match source.current(SALES.header) {
        Some([kind, number]) if kind == ORDER => vec![quoted(number)],
        _ => drafted.map(|(key, _)| quoted(key[1].as_str())).collect(),
    };
    if numbers.is_empty() {
        let latest = "SELECT TOP 1 [No.] FROM [Sales Header] WHERE [Document Type] = 'Order'
                      ORDER BY [Order Date] DESC, [No.] DESC";
        numbers.extend(source.rows(Query::new(latest)).await?.iter().map(|row| quoted(row[0].as_str())));
    }
    Ok(format!("Field1=1({ORDER}),Field3=1({})", numbers.join("|")))
}

pub(super) async fn run(source: Source<'_>, Request { view, .. }: &Request) -> Result<Vec<Section>> {
    let mut orders = source.records(SALES.header, view, &[]).await?;
    orders.retain(|header| header.text("Document Type") == ORDER);
    if !(1..=MOST_ORDERS).contains(&orders.len()) {
        refuse!("{} sales orders match, and 1 to {MOST_ORDERS} are needed; put an order's No. in Field3", orders.len());
    }
    let (customers, mut sections) = (source.draft.table(CUSTOMERS)?, Vec::new());
    for order in orders {
        let customer = source.draft.get(&customers, &[order[SALES.party].clone()]).await?;
        let buyer =
            customer.map_or_else(|| address("Customer", &order, &[&[SALES.party_name]]), |it| customer_address(&it));
        let ship_to = address(
            "Ship to",
            &order,
            &[&["Ship-to Name"], &["Ship-to Address"], &["Ship-to Post Code", "Ship-to City"]],
        );
        let elsewhere = ship_to.lines.iter().any(|line| !buyer.lines.contains(line));
        let currency = source.currency(order.text("Currency Code"));
        sections.push(Section {
            subject: order["No."].to_string(),
            addresses: [buyer].into_iter().chain(elsewhere.then_some(ship_to)).collect(),
            facts: facts(FACTS.map(|(label, field)| (label, order[field].to_string()))),
            grids: vec![grid(&source.draft.lines(&order).await?, &currency, order.has("Prices Including VAT"))],
            notes: Vec::new(),
        });
    }
    Ok(sections)
}

fn grid(lines: &[Arc<Record>], currency: &str, prices_include_vat: bool) -> Grid {
    let amount = if prices_include_vat { "Amount Incl. VAT" } else { "Amount" };
    let others = [
        Column::number("Quantity"),
        Column::text("Unit"),
        Column::amount("Unit Price"),
        Column::number("Discount %"),
        Column::number("VAT %"),
        Column::amount(amount),
    ];
    let mut grid = Grid::new(&["No.", "Description"], others);
    let mut vat = BTreeMap::<Decimal, Decimal>::new();
    for line in lines {
        let mut cells = cells![&line["No."], format!("{} {}", line["Description"], line["Description 2"]).trim()];
        if line.has("Type") {
            let [discount, rate] = ["Line Discount %", "VAT %"].map(|field| unless_zero(line.decimal(field)));
            cells.extend(["Quantity", "Unit of Measure Code", SALES.price].map(|field| line[field].clone()));
            cells.extend([discount, rate, line["Line Amount"].clone()]);
        }
        grid.push(Style::Plain, cells);
        *vat.entry(line.decimal("VAT %")).or_default() += line.decimal("Amount Including VAT") - line.decimal("Amount");
    }
    vat.retain(|_, amount| !amount.is_zero());

    let sum = |field| lines.iter().map(|line| line.decimal(field)).sum::<Decimal>();
    let mut summary = |style, label: &str, amount: Decimal| {
        grid.push(style, [cells!["", label.trim()], vec![Value::Null; 5], cells![amount]].concat());
    };
    if !sum("Inv. Discount Amount").is_zero() {
        summary(Style::Plain, "Invoice discount", -sum("Inv. Discount Amount"));
    }
    if vat.is_empty() {
        summary(Style::Total, &format!("Total {currency}"), sum("Amount"));
    } else {
        summary(Style::Total, "Total excl. VAT", sum("Amount"));
        vat.iter().for_each(|(rate, amount)| summary(Style::Plain, &format!("VAT {}%", rate.normalize()), *amount));
        summary(Style::Total, &format!("Total incl. VAT {currency}"), sum("Amount Including VAT"));
    }
    grid.drop_blank(&["Unit", "Discount %", "VAT %"]);
    grid
}
