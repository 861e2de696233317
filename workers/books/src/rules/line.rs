//! The rules of a sales or purchase line.

use std::sync::Arc;

use async_trait::async_trait;
use clerkd_db::Value;
use rust_decimal::Decimal;

use super::documents::{is_credit, require_open};
use super::master::base_quantity;
use super::money::{FINE, product, scaled};
use super::{Rules, dimensions};
use crate::draft::Inspection;
use crate::{Change, Draft, Record, Result, Side, refuse};

const HUNDRED: Decimal = Decimal::ONE_HUNDRED;
/// What a line is for.
const SUBSTANCE: [&str; 4] = ["Type", "No.", "Quantity", "Unit of Measure Code"];

pub(crate) struct LineRules(pub(crate) &'static Side);

#[async_trait]
impl Rules for LineRules {
    async fn field_changed(&self, draft: &mut Draft, line: &mut Record, field: &str) -> Result<()> {
        let header = draft.header_of(self.0, line).await?;
        let precision = draft.precision(&header["Currency Code"]).await?.amount;
        match field {
            "Type" if !matches!(line.text("Type"), "" | "Item" | "G/L Account") => {
                refuse!("Type {} is not supported; use Item, G/L Account, or a blank Type for a comment", line["Type"])
            }
            "Type" => self.reset(line, &header, &["Type"]),
            "No." => self.take_number(draft, line, &header).await?,
            "Item Reference No." if line.has(field) => self.take_reference(draft, line, &header).await?,
            "Unit of Measure Code" => self.take_unit(draft, line, &header).await?,
            "Quantity" => self.count(draft, line).await?,
            "Line Discount Amount" | "Line Amount" => return self.discount_to_match(line, field, precision),
            _ if field == "Line Discount %" || field == self.0.price => {}
            _ => return Ok(()),
        }
        let gross = product(line.decimal("Quantity"), line.decimal(self.0.price), precision)?;
        let discount = scaled(gross, line.decimal("Line Discount %"), HUNDRED, precision)?;
        line.fill("Line Discount Amount", discount);
        line.fill("Line Amount", gross - discount);
        Ok(())
    }

    async fn save(&self, draft: &mut Draft, mut line: Record, old: &Arc<Record>) -> Result<Arc<Record>> {
        let header = draft.header_of(self.0, &line).await?;
        if line.has("Type") || old.has("Type") {
            require_open(&header)?;
        }
        draft.touch(&header, &old.table);
        let left_its_rate =
            old.has("VAT %") && old.has("Line Amount") && (line["VAT %"] != old["VAT %"] || !line.has("Line Amount"));
        if left_its_rate {
            let line = draft.put(line, Some(old));
            draft.spread_vat(&header).await?;
            return Ok(draft.get(&line.table, &line.key()).await?.unwrap_or(line));
        }
        let precision = draft.precision(&header["Currency Code"]).await?.amount;
        let tally = draft.tally(&header).await?;
        tally.remove(old);
        if let Err(error) = tally.tax(&mut line, &header, precision) {
            draft.tallies.clear();
            return Err(error);
        }
        Ok(draft.put(line, Some(old)))
    }

    async fn discarded(&self, draft: &mut Draft, line: &Record) -> Result<()> {
        let header = draft.header_of(self.0, line).await?;
        let is_as_stored = |change: &Change| change.before.is_some() && change.changed_fields().next().is_none();
        let is_as_stored = draft.change(&header.table, &header.key()).is_none_or(is_as_stored);
        // The stored line was priced for the header as it is stored.
        if !is_as_stored && let Some(stored) = draft.get(&line.table, &line.key()).await? {
            refuse!("{stored} follows its changed header; set its fields back, or discard the header's changes too");
        }
        let has_other_changes = draft.changes_under(&line.table, &header.key()).next().is_some();
        if is_as_stored && !has_other_changes && draft.new_attachments(&header).is_empty() {
            draft.revert(&header);
            return Ok(());
        }
        draft.spread_vat(&header).await
    }

    async fn inspect(&self, draft: &mut Draft, changes: &[Change], found: &mut Inspection) -> Result<()> {
        for change in changes {
            let line = change.record();
            let header = draft.header_of(self.0, line).await?;
            let is_repriced =
                || draft.change(&header.table, &header.key()).is_some_and(|it| it.sets(&["Currency Code"]));
            if !change.sets(&SUBSTANCE) && !is_repriced() {
                continue;
            }
            let comment = line.has("Description") && !line.has("Quantity") && !line.has(self.0.price);
            if !line.has("No.") && (line.has("Type") || !comment) {
                found
                    .gaps
                    .push(format!("{line} has no item or account; fill it in, or remove it with discard_record."));
            }
            if !line.has("No.") {
                continue;
            }
            if !line.has("Quantity") {
                found.gaps.push(format!("{line} has no Quantity; fill it in, or remove the line with discard_record."));
            }
            let card = self.usable(draft, line).await?;
            let from_card = card.table.name == "Item" && line.has(self.0.price) && !line.was_entered(self.0.price);
            if from_card
                && draft.exchange_rate(&header["Currency Code"], header["Document Date"].as_date()).await?.is_none()
            {
                found.doubt(format!(
                    "{header} is in {}, which has no exchange rate, but takes prices from item cards.",
                    header["Currency Code"]
                ));
            }
        }
        Ok(())
    }
}

impl LineRules {
    /// Enters the line again under a changed header, keeping what was set on purpose.
    pub(super) async fn rebuild(&self, draft: &mut Draft, line: &mut Record, header: &Record) -> Result<()> {
        // An imported line has nothing that was set on purpose, and only an item's card can say it all again.
        let typed = ["Description", "Description 2", self.0.price, "Line Discount %"];
        let essential = |name: &str| {
            line.has(name) && (SUBSTANCE.contains(&name) || (line.text("Type") != "Item" && typed.contains(&name)))
        };
        // An amount in the old currency, or with VAT where there now is none, is kept as its percentage.
        let by_amount = line.was_entered("Line Amount") || line.was_entered("Line Discount Amount");
        let kept = line.table.stored().filter(|(_, field)| match &*field.name {
            "Line Amount" | "Line Discount Amount" | "Item Reference No." => false,
            "Line Discount %" if by_amount => true,
            name if dimensions::FIELDS.contains(&name) => false,
            name => field.read_only.is_none() && (essential(name) || line.was_entered(name)),
        });
        let mut kept: Vec<_> = kept.map(|(position, _)| (position, line.values[position].clone())).collect();
        let old = line.clone();
        self.reset(line, header, &[]);
        draft.validate(line, &mut kept).await?;
        line.keep(&old, &dimensions::FIELDS);
        Ok(())
    }

    /// Back to a blank line of this header, but for the kept fields.
    fn reset(&self, line: &mut Record, header: &Record, kept: &[&str]) {
        let old = std::mem::replace(line, Record { version: line.version, ..Record::blank(&line.table, &line.key()) });
        line.fill(self.0.party, &header[self.0.party]);
        line.keep(&old, kept);
    }

    async fn usable(&self, draft: &mut Draft, line: &Record) -> Result<Arc<Record>> {
        match line.text("Type") {
            "G/L Account" => draft.usable_account(&line["No."]).await,
            _ => draft.usable_item(&line["No."], Some(self.0.item_blocked).filter(|_| !is_credit(line))).await,
        }
    }

    /// A number on a line without a Type is an item's.
    async fn take_number(&self, draft: &mut Draft, line: &mut Record, header: &Record) -> Result<()> {
        let side = self.0;
        self.reset(line, header, &["Type", "No.", "Quantity"]);
        if !line.has("No.") {
            return Ok(());
        }
        if !header.has(side.party) {
            refuse!("{header} has no {} yet; set that before the lines", side.party);
        }
        if !line.has("Type") {
            line.fill("Type", "Item");
        }
        let card = self.usable(draft, line).await?;
        for field in dimensions::FIELDS.into_iter().chain(["Location Code", side.delivery_date]) {
            line.fill(field, &header[field]);
        }
        let groups = [header["VAT Bus. Posting Group"].clone(), card["VAT Prod. Posting Group"].clone()];
        match draft.consult("VAT Posting Setup", &groups).await? {
            Some(setup) => line.fill("VAT %", &setup["VAT %"]),
            None if draft.has_any("VAT Posting Setup").await? => {
                refuse!(
                    "VAT Posting Setup has no row for the groups \"{}\" and \"{}\"; a person must add one",
                    groups[0],
                    groups[1]
                )
            }
            None => {}
        }
        if line.text("Type") == "G/L Account" {
            line.fill("Description", &card["Name"]);
            return self.count(draft, line).await;
        }
        line.fill_from(&card, &[("Description", "Description"), ("Description 2", "Description 2")]);
        line.fill(
            "Unit of Measure Code",
            &card[if card.has(side.item_unit) { side.item_unit } else { "Base Unit of Measure" }],
        );
        self.take_unit(draft, line, header).await
    }

    /// The party's own number for an item comes before a bar code or a general reference.
    async fn take_reference(&self, draft: &mut Draft, line: &mut Record, header: &Record) -> Result<()> {
        let number = line["Item Reference No."].clone();
        let mut references =
            draft.find(&draft.books.catalog["Item Reference"], &[("Reference No.", number.clone())]).await?;
        let today = Value::from(draft.today);
        let is_own = |it: &Record| {
            it.text("Reference Type") == self.0.party_table && it["Reference Type No."] == header[self.0.party]
        };
        references.retain(|it| it["Starting Date"] <= today && (!it.has("Ending Date") || it["Ending Date"] >= today));
        let has_own = references.iter().any(|it| is_own(it));
        references.retain(|it| if has_own { is_own(it) } else { matches!(it.text("Reference Type"), "" | "Bar Code") });
        if references.iter().any(|it| it["Item No."] == line["No."]) {
            references.retain(|it| it["Item No."] == line["No."]);
        }
        let [reference] = &*references else {
            refuse!("{} item references {number} apply to this document; set No. instead", references.len());
        };
        if line.text("Type") != "Item" || line["No."] != reference["Item No."] {
            line.fill("Type", "Item");
            line.fill("No.", &reference["Item No."]);
            self.take_number(draft, line, header).await?;
        }
        line.fill_from(reference, &[("Item Reference No.", "Reference No."), ("Variant Code", "Variant Code")]);
        if reference.has("Unit of Measure") && reference["Unit of Measure"] != line["Unit of Measure Code"] {
            line.fill("Unit of Measure Code", &reference["Unit of Measure"]);
            self.take_unit(draft, line, header).await?;
        }
        Ok(())
    }

    /// On an item's line, the price becomes that of the item's card, in this unit and the document's currency.
    async fn take_unit(&self, draft: &mut Draft, line: &mut Record, header: &Record) -> Result<()> {
        self.count(draft, line).await?;
        if line.text("Type") != "Item" || !line.has("No.") {
            if line.has("Unit of Measure Code") && draft.has_any("Unit of Measure").await? {
                draft.require("Unit of Measure", &[line["Unit of Measure Code"].clone()]).await?;
            }
            return Ok(());
        }
        let item = self.usable(draft, line).await?;
        let is_sale = self.0.item_price == "Unit Price";
        let on_card =
            item.decimal(if is_sale || item.has(self.0.item_price) { self.0.item_price } else { "Unit Cost" });
        let with_vat = |included: bool| if included { HUNDRED + line.decimal("VAT %") } else { HUNDRED };
        let rate = draft.exchange_rate(&header["Currency Code"], header["Document Date"].as_date()).await?;
        let (foreign, local) = rate.unwrap_or((Decimal::ONE, Decimal::ONE));
        let times = line.decimal("Qty. per Unit of Measure").saturating_mul(foreign);
        let times = times.saturating_mul(with_vat(header.has("Prices Including VAT")));
        let over = local * with_vat(is_sale && item.has("Price Includes VAT"));
        let precision = draft.precision(&header["Currency Code"]).await?.unit_amount;
        line.fill(self.0.price, scaled(on_card, times, over, precision)?);
        Ok(())
    }

    async fn count(&self, draft: &mut Draft, line: &mut Record) -> Result<()> {
        let unit = if line.text("Type") == "Item" && line.has("No.") {
            let item = self.usable(draft, line).await?;
            draft.unit_of(&item, &line["Unit of Measure Code"]).await?
        } else {
            (Decimal::ONE, Decimal::ZERO)
        };
        line.fill("Qty. per Unit of Measure", unit.0);
        line.fill("Quantity (Base)", base_quantity(line.decimal("Quantity"), unit)?);
        Ok(())
    }

    /// `field` is Line Amount or Line Discount Amount; the other and the percentage follow.
    fn discount_to_match(&self, line: &mut Record, field: &str, precision: Decimal) -> Result<()> {
        let gross = product(line.decimal("Quantity"), line.decimal(self.0.price), precision)?;
        if gross.is_zero() || !line.has("Type") {
            refuse!("{field} needs a line with a Type, a Quantity and a {} first", self.0.price);
        }
        let given = product(line.decimal(field), Decimal::ONE, precision)?;
        let discount = if field == "Line Amount" { gross - given } else { given };
        if discount.abs() > gross.abs()
            || (!discount.is_zero() && discount.is_sign_negative() != gross.is_sign_negative())
        {
            refuse!("{field} must lie between 0 and Quantity × {}", self.0.price);
        }
        line.fill("Line Discount %", scaled(discount, HUNDRED, gross, FINE)?);
        line.fill("Line Discount Amount", discount);
        line.fill("Line Amount", gross - discount);
        Ok(())
    }
}
