//! The stock of each item, and its value at the item's unit cost.

use clerkd_books::{Result, refuse, rounded};

use crate::Source;
use crate::page::{Page, Request};
use crate::report::{Column, Grid, Section, Style, cells, facts, unless_zero};
use crate::view::Item;

const ITEMS: &str = "Item";

pub(super) fn page(number: &str) -> Page {
    let about = "Items with their stock on hand, reorder point, unit cost and inventory value (valuation)";
    let item = Item::new(ITEMS, &["No.", "Description", "Type", "Inventory", "Item Category Code", "Vendor No."]);
    Page { item: Some(item), ..Page::new(number, "Inventory - List", about, &[ITEMS, "Item Ledger Entry"]) }
}

pub(super) async fn run(source: Source<'_>, Request { view, .. }: &Request) -> Result<Vec<Section>> {
    let numbers = [
        Column::number("Inventory"),
        Column::number("Reorder Point"),
        Column::amount("Unit Cost"),
        Column::amount("Value"),
    ];
    let mut grid = Grid::new(&["No.", "Description", "Unit"], numbers);
    for item in source.records(ITEMS, view, &["Inventory"]).await? {
        let (stock, cost) = (item.decimal("Inventory"), item.decimal("Unit Cost"));
        let Some(value) = stock.checked_mul(cost) else { refuse!("the value of {item} is too large") };
        let name = cells![&item["No."], &item["Description"], &item["Base Unit of Measure"]];
        let figures = cells![stock, unless_zero(item.decimal("Reorder Point")), cost, rounded(value, 2)];
        grid.push(Style::Plain, [name, figures].concat());
    }
    grid.push(Style::Total, cells!["", "Total", "", "", "", "", grid.sum(6)?]);
    grid.drop_blank(&["Unit", "Reorder Point"]);
    let about =
        [("Date", source.draft.today.to_string()), ("Filter", view.caption()), ("Amounts in", source.currency(""))];
    Ok(vec![Section::of(grid, facts(about))])
}
