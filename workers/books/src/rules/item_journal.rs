//! The rules of an item journal line.

use std::slice::from_ref;
use std::sync::Arc;

use async_trait::async_trait;
use clerkd_db::Value;
use rust_decimal::Decimal;

use super::Rules;
use super::journals::blanks;
use super::master::base_quantity;
use super::money::{product, scaled};
use crate::draft::Inspection;
use crate::{Change, Draft, Record, Result, refuse};

const ENTRY_TYPES: [&str; 4] = ["Purchase", "Sale", "Positive Adjmt.", "Negative Adjmt."];

pub(crate) struct ItemJournalRules;

#[async_trait]
impl Rules for ItemJournalRules {
    async fn field_changed(&self, draft: &mut Draft, line: &mut Record, field: &str) -> Result<()> {
        let precision = draft.precision(&Value::Null).await?;
        match field {
            "Posting Date" if !line.has(field) => refuse!("Posting Date cannot be blank"),
            "Entry Type" if !ENTRY_TYPES.contains(&line.text(field)) => {
                refuse!("Entry Type \"{}\" is not supported; use {}", line[field], ENTRY_TYPES.join(" or "))
            }
            "Amount" if !line.has("Quantity") => refuse!("Amount needs a line with a Quantity first"),
            "Amount" => {
                let amount = product(line.decimal(field), Decimal::ONE, precision.amount)?;
                line.fill(
                    "Unit Amount",
                    scaled(amount, Decimal::ONE, line.decimal("Quantity"), precision.unit_amount)?,
                );
                line.fill(field, amount);
                follow_cost(line, "Unit Amount");
                return Ok(());
            }
            "Entry Type" if line.was_entered("Unit Amount") => {}
            "Entry Type" | "Item No." | "Unit of Measure Code" if line.has("Item No.") => {
                take_item(draft, line, field, precision.unit_amount).await?
            }
            "Unit Amount" | "Unit Cost" => follow_cost(line, field),
            "Quantity" => {}
            _ => return Ok(()),
        }
        line.fill("Amount", product(line.decimal("Quantity"), line.decimal("Unit Amount"), precision.amount)?);
        Ok(())
    }

    async fn complete(&self, draft: &mut Draft, line: &mut Record, _: &Record, _: &[(usize, Value)]) -> Result<()> {
        if line.has("Item No.") {
            let item = usable(draft, line).await?;
            let unit = draft.unit_of(&item, &line["Unit of Measure Code"]).await?;
            line.fill("Quantity (Base)", base_quantity(line.decimal("Quantity"), unit)?);
        }
        Ok(())
    }

    async fn inspect(&self, draft: &mut Draft, changes: &[Change], found: &mut Inspection) -> Result<()> {
        for line in changes.iter().map(Change::record) {
            found.gaps.extend(blanks(line, &["Item No.", "Quantity", "Document No.", "Posting Date"]));
            if line.has("Item No.") {
                usable(draft, line).await?;
            }
        }
        Ok(())
    }
}

/// Except on a sale, the amount of a unit is its cost, unless both were typed.
fn follow_cost(line: &mut Record, field: &str) {
    let other = if field == "Unit Cost" { "Unit Amount" } else { "Unit Cost" };
    if line.text("Entry Type") != "Sale" && !line.was_entered(other) {
        line.fill(other, line.decimal(field));
    }
}

async fn take_item(draft: &mut Draft, line: &mut Record, field: &str, precision: Decimal) -> Result<()> {
    let item = draft.require("Item", from_ref(&line["Item No."])).await?;
    if field == "Item No." {
        line.fill_from(&item, &[("Description", "Description"), ("Unit of Measure Code", "Base Unit of Measure")]);
    }
    let (per_unit, _) = draft.unit_of(&item, &line["Unit of Measure Code"]).await?;
    let price = match line.text("Entry Type") {
        "Sale" => "Unit Price",
        "Purchase" if item.has("Last Direct Cost") => "Last Direct Cost",
        _ => "Unit Cost",
    };
    line.fill("Unit Cost", product(item.decimal("Unit Cost"), per_unit, precision)?);
    line.fill("Unit Amount", product(item.decimal(price), per_unit, precision)?);
    Ok(())
}

async fn usable(draft: &mut Draft, line: &Record) -> Result<Arc<Record>> {
    let also_blocked = match line.text("Entry Type") {
        "Sale" => Some("Sales Blocked"),
        "Purchase" => Some("Purchasing Blocked"),
        _ => None,
    };
    let item = draft.usable_item(&line["Item No."], also_blocked).await?;
    match item.text("Type") {
        "Inventory" => Ok(item),
        _ => refuse!("{item} is not kept in stock; use an item of Type Inventory"),
    }
}
