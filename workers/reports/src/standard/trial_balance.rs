//! The net change and the balance of each G/L account.

use clerkd_books::Result;
use rust_decimal::Decimal;

use crate::Source;
use crate::chart::{self, ACCOUNTS, ENTRIES};
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts, unless_zero};
use crate::view::Item;

pub(super) fn page(number: &str) -> Page {
    let about = "Debit and credit net change and balance of each general ledger (G/L) account for a period";
    let item = Item::new(ACCOUNTS, &["No.", "Account Type", "Income/Balance", "Net Change"]);
    Page {
        item: Some(Item { date_filter: Some(28), ..item }),
        ..Page::new(number, "Trial Balance", about, &[ACCOUNTS, ENTRIES])
    }
}

pub(super) async fn run(source: Source<'_>, Request { view, .. }: &Request) -> Result<Vec<Section>> {
    let balance = source.draft.table(ACCOUNTS)?.position("Balance");
    let (mut accounts, mut depth) = (Vec::new(), 0_usize);
    for account in chart::calculated(source, view.period, view.fields().any(|field| field == balance)).await? {
        depth = depth.saturating_sub(usize::from(account.text("Account Type") == "End-Total"));
        let opens = account.text("Account Type") == "Begin-Total";
        accounts.push((account, depth));
        depth += usize::from(opens);
    }
    view.apply(&mut accounts, |(account, _)| account);

    let amounts = ["Net Change Debit", "Net Change Credit", "Balance Debit", "Balance Credit"];
    let mut grid = Grid::new(&["No.", "Name"], amounts.map(Column::amount));
    for (account, depth) in accounts {
        let style = match account.text("Account Type") {
            "Heading" | "Begin-Total" if !account.has("Net Change") && !account.has("Balance at Date") => {
                Style::Heading
            }
            _ if account.has("Totaling") => Style::Subtotal,
            _ => Style::Plain,
        };
        let amounts = [account.decimal("Net Change"), account.decimal("Balance at Date")];
        let mut cells = cells![&account["No."], &account["Name"]];
        cells.extend(
            amounts.iter().flat_map(|amount| [*amount, -amount]).map(|side| unless_zero(side.max(Decimal::ZERO))),
        );
        grid.push(style, cells).indent = depth;
    }
    grid.push(Style::Total, cells!["", "Total", grid.sum(2)?, grid.sum(3)?, grid.sum(4)?, grid.sum(5)?]);
    let about = [("Period", view.period.to_string()), ("Filter", view.caption()), ("Amounts in", source.currency(""))];
    Ok(vec![Section::of(grid, facts(about))])
}
