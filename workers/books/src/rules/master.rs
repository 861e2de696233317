//! Whether master data may be used on a document or in a journal.

use std::slice::from_ref;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::NaiveDate;
use clerkd_db::Value;
use rust_decimal::Decimal;

use super::Rules;
use super::money::{FINE, product};
use crate::{DateFormula, Draft, Record, Result, refuse};

impl Draft {
    /// A customer or vendor that is not blocked altogether, or in one of the given ways.
    pub(super) async fn usable_party(&mut self, table: &str, number: &Value, barred: &[&str]) -> Result<Arc<Record>> {
        let party = self.require(table, from_ref(number)).await?;
        let blocked = party.text("Blocked");
        if party.has("Privacy Blocked") {
            refuse!("{party} is blocked for privacy; only a person can lift that");
        }
        if blocked == "All" || barred.contains(&blocked) {
            refuse!("{party} is blocked ({blocked}); only a person can lift that");
        }
        Ok(party)
    }

    /// An item that is not blocked, nor by the field `also_blocked`.
    pub(super) async fn usable_item(&mut self, number: &Value, also_blocked: Option<&str>) -> Result<Arc<Record>> {
        let item = self.require("Item", from_ref(number)).await?;
        if let Some(field) = also_blocked.into_iter().chain(["Blocked"]).find(|field| item.has(field)) {
            refuse!("{item} is {}; only a person can lift that", field.to_lowercase());
        }
        self.require_group(&item, "Gen. Prod. Posting Group").await?;
        if item.text("Type") == "Inventory" {
            self.require_group(&item, "Inventory Posting Group").await?;
        }
        Ok(item)
    }

    pub(super) async fn usable_account(&mut self, number: &Value) -> Result<Arc<Record>> {
        let account = self.require("G/L Account", from_ref(number)).await?;
        match account.text("Account Type") {
            _ if account.has("Blocked") => refuse!("{account} is blocked; use another account"),
            "Posting" if account.has("Direct Posting") => Ok(account),
            "Posting" => refuse!("{account} does not allow Direct Posting; use another account"),
            kind => refuse!("{account} is a {kind} account; use a Posting account"),
        }
    }

    pub(super) async fn check_person(&mut self, code: &Value) -> Result<()> {
        match self.consult("Salesperson/Purchaser", from_ref(code)).await? {
            Some(person) if person.has("Blocked") || person.has("Privacy Blocked") => {
                refuse!("{person} is blocked; use another, or leave the field out")
            }
            _ => Ok(()),
        }
    }

    /// A card needs a posting group once the company has any of that kind.
    pub(super) async fn require_group(&self, card: &Record, field: &str) -> Result<()> {
        if let Some(groups) = card.table.fields[card.table.position(field)].relation
            && !card.has(field)
            && self.has_any(groups).await?
        {
            refuse!("{card} has no {field}; a person must give it one");
        }
        Ok(())
    }

    /// How many base units one of `unit` holds, and the precision to which quantities of it must keep.
    pub(super) async fn unit_of(&mut self, item: &Record, unit: &Value) -> Result<(Decimal, Decimal)> {
        let units = "Item Unit of Measure";
        if !unit.is_blank()
            && let Some(known) = self.consult(units, &[item["No."].clone(), unit.clone()]).await?
        {
            return Ok((known.decimal("Qty. per Unit of Measure"), known.decimal("Qty. Rounding Precision")));
        }
        let base = &item["Base Unit of Measure"];
        if unit.is_blank() || unit == base {
            return Ok((Decimal::ONE, Decimal::ZERO));
        }
        if base.is_blank() && !self.has_any(units).await? && !self.has_any("Unit of Measure").await? {
            return Ok((Decimal::ONE, Decimal::ZERO));
        }
        if !self.grants.reads(&item.table) {
            refuse!("{item} does not come in the unit {unit}; leave Unit of Measure Code out for its usual one");
        }
        let mut known = self.find(&self.books.catalog[units], &[("Item No.", item["No."].clone())]).await?;
        known.retain(|known| self.grants.reads(&known.table));
        let others = known.iter().map(|known| &known["Code"]).filter(|code| *code != base);
        let codes: Vec<_> = [base].into_iter().chain(others).map(|code| format!("\"{code}\"")).collect();
        refuse!("{item} does not come in the unit {unit}; use {}", codes.join(" or "))
    }

    /// Terms do not delay a credit memo, unless they say so.
    pub(super) async fn due_date(
        &mut self,
        terms: &Value,
        from: Option<NaiveDate>,
        is_credit: bool,
    ) -> Result<Option<NaiveDate>> {
        let terms = if terms.is_blank() { None } else { self.consult("Payment Terms", from_ref(terms)).await? };
        let Some((terms, from)) =
            terms.filter(|terms| !is_credit || terms.has("Calc. Pmt. Disc. on Cr. Memos")).zip(from)
        else {
            return Ok(from);
        };
        match terms.text("Due Date Calculation").parse::<DateFormula>().ok().and_then(|formula| formula.from(from)) {
            None => refuse!("{terms} give no due date from {from}"),
            due => Ok(due),
        }
    }
}

/// The quantity in base units, from what [`Draft::unit_of`] gives.
pub(super) fn base_quantity(quantity: Decimal, (per_unit, precision): (Decimal, Decimal)) -> Result<Decimal> {
    if quantity.checked_rem(precision).is_some_and(|rest| !rest.is_zero()) {
        refuse!("Quantity {quantity} is not a multiple of {}, as this unit needs", precision.normalize());
    }
    product(quantity, per_unit, FINE)
}

pub(crate) struct ItemUnitRules;

#[async_trait]
impl Rules for ItemUnitRules {
    async fn field_changed(&self, draft: &mut Draft, unit: &mut Record, _field: &str) -> Result<()> {
        let per_unit = unit.decimal("Qty. per Unit of Measure");
        let item = draft.require("Item", from_ref(&unit["Item No."])).await?;
        if per_unit <= Decimal::ZERO || (item["Base Unit of Measure"] == unit["Code"] && per_unit != Decimal::ONE) {
            refuse!("Qty. per Unit of Measure must be above 0, and 1 for the item's base unit");
        }
        Ok(())
    }
}
