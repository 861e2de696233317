//! The rules of a sales or purchase header.

use std::sync::Arc;

use async_trait::async_trait;
use rust_decimal::Decimal;

use super::documents::{is_credit, require_open};
use super::line::LineRules;
use super::{Rules, dimensions, twins};
use crate::draft::Inspection;
use crate::{Change, Draft, Record, Result, Side, refuse};

pub(crate) struct HeaderRules(pub(crate) &'static Side);

#[async_trait]
impl Rules for HeaderRules {
    async fn field_changed(&self, draft: &mut Draft, header: &mut Record, field: &str) -> Result<()> {
        let side = self.0;
        if self.prices_follow(field) {
            require_open(header)?;
        }
        match field {
            _ if (field == side.party || field == side.payer || field == "Posting Date") && !header.has(field) => {
                refuse!("{field} cannot be blank")
            }
            _ if field == side.party => self.take_party(draft, header).await?,
            _ if field == side.payer => self.take_payer(draft, header).await?,
            "Posting Date" if !header.was_entered("Document Date") => {
                header.fill("Document Date", header["Posting Date"].clone())
            }
            _ if field == side.person => return draft.check_person(&header[field]).await,
            "Document Date" | "Payment Terms Code" => {}
            _ => return Ok(()),
        }
        let due =
            draft.due_date(&header["Payment Terms Code"], header["Document Date"].as_date(), is_credit(header)).await?;
        header.fill("Due Date", due);
        Ok(())
    }

    async fn save(&self, draft: &mut Draft, header: Record, old: &Arc<Record>) -> Result<Arc<Record>> {
        let header = draft.put(header, Some(old));
        let changed = |field: &str| header[field] != old[field];
        let repriced = header.table.fields.iter().any(|field| self.prices_follow(&field.name) && changed(&field.name));
        let handed_down: Vec<_> =
            ["Location Code", self.0.delivery_date].into_iter().filter(|field| changed(field)).collect();
        let retagged = dimensions::FIELDS.into_iter().any(changed);
        if !repriced && !retagged && handed_down.is_empty() {
            return Ok(header);
        }
        for stored in draft.lines(&header).await? {
            let mut line = Record::clone(&stored);
            if repriced {
                let rebuilt = LineRules(self.0).rebuild(draft, &mut line, &header).await;
                rebuilt.map_err(|error| error.within(format_args!("line {}", stored["Line No."])))?;
            }
            for field in handed_down.iter().filter(|field| stored.has("No.") && !stored.was_entered(field)) {
                line.fill(field, &header[field]);
            }
            if retagged && line.has("No.") {
                draft.hand_down_dimensions(&mut line, old, &header).await?;
            }
            draft.put(line, Some(&stored));
        }
        draft.spread_vat(&header).await?;
        Ok(header)
    }

    async fn discarded(&self, draft: &mut Draft, header: &Record) -> Result<()> {
        for line in draft.lines(header).await? {
            draft.revert_with_attachments(&line);
        }
        Ok(())
    }

    async fn inspect(&self, draft: &mut Draft, changes: &[Change], found: &mut Inspection) -> Result<()> {
        let side = self.0;
        let mut documents = Vec::new();
        for change in changes {
            let header = change.record();
            if !header.has(side.party) {
                found.gaps.push(format!("{header} has no {}.", side.party));
                continue;
            }
            for field in [side.party, side.payer].into_iter().filter(|field| header.has(field) && change.sets(&[field]))
            {
                self.usable_party(draft, header, field).await?;
            }
            let lines = draft.lines(header).await?;
            if change.before.is_none() && !lines.iter().any(|line| line.has("Type")) {
                found.gaps.push(format!("{header} has no lines."));
            }
            let total: Decimal = lines.iter().map(|line| line.decimal("Amount")).sum();
            if let Some(objection) = change.stated_total.and_then(|stated| stated.objection(total)) {
                let total = total.normalize();
                found.doubts.push(format!("The lines of {header} add up to {total} without VAT, but {objection}."));
            }
            documents.push((change, lines));
        }
        twins::inspect(draft, side, &documents, found).await
    }
}

impl HeaderRules {
    fn prices_follow(&self, field: &str) -> bool {
        [self.0.party, self.0.payer, "Currency Code", "Prices Including VAT", "VAT Bus. Posting Group"].contains(&field)
    }

    async fn usable_party(&self, draft: &mut Draft, header: &Record, field: &str) -> Result<Arc<Record>> {
        let barred: &[_] = match header.text("Document Type") {
            _ if is_credit(header) => &[],
            "Invoice" => &["Invoice"],
            _ => &["Ship", "Invoice"],
        };
        draft.usable_party(self.0.party_table, &header[field], barred).await
    }

    async fn take_party(&self, draft: &mut Draft, header: &mut Record) -> Result<()> {
        let side = self.0;
        let party = self.usable_party(draft, header, side.party).await?;
        draft.require_group(&party, "Gen. Bus. Posting Group").await?;
        header.fill_from(&party, &[(side.party_name, "Name"), ("Location Code", "Location Code")]);
        header.fill_from(&party, side.from_party);
        header.fill(side.payer, &party[if party.has(side.payer) { side.payer } else { "No." }]);
        self.take_payer(draft, header).await
    }

    async fn take_payer(&self, draft: &mut Draft, header: &mut Record) -> Result<()> {
        let side = self.0;
        let payer = self.usable_party(draft, header, side.payer).await?;
        draft.require_group(&payer, side.posting_group).await?;
        header.fill(side.payer_name, &payer["Name"]);
        for field in
            ["Payment Terms Code", "Currency Code", "Prices Including VAT", "VAT Bus. Posting Group", side.person]
        {
            header.fill(field, &payer[field]);
        }
        Ok(())
    }
}
