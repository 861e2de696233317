//! Sales and purchase documents, whole or line by line.

use std::sync::Arc;

use clerkd_books::{PURCHASES, Record, Result, SALES, Side, names, refuse};
use schemars::JsonSchema;
use serde::Deserialize;

use super::entered::{Entered, refused_at};
use crate::{Fields, Reach, Scalar, TypedTool, Work};

/// Create a sales document and make it the current record. Give `fields` and `lines` to enter all of it in one call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateSalesDocument {
    #[schemars(extend("enum" = ["quote", "order", "invoice", "creditmemo"]))]
    r#type: String,
    /// Header fields, such as "Sell-to Customer No.", "External Document No." (the customer's order number) and
    /// "Requested Delivery Date".
    fields: Option<Fields>,
    /// Each line's fields: "Type" (Item or G/L Account), "No.", "Quantity", and only if the source gives them "Unit
    /// Price" and "Line Discount %".
    lines: Option<Vec<Fields>>,
    /// The lines' total without VAT, only if the source states it. Never work it out yourself.
    stated_total: Option<Scalar>,
}

/// Create a purchase document and make it the current record. Give `fields` and `lines` to enter all of it in one call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreatePurchaseDocument {
    #[schemars(extend("enum" = ["quote", "order", "invoice", "creditmemo"]))]
    r#type: String,
    /// Header fields, such as "Buy-from Vendor No.", "Vendor Invoice No." and "Document Date".
    fields: Option<Fields>,
    /// Each line's fields: "Type" (Item or G/L Account), "No.", "Quantity", "Direct Unit Cost", and if need be
    /// "Description" and "Line Discount %".
    lines: Option<Vec<Fields>>,
    /// The lines' total without VAT, only if the source states it. Never work it out yourself.
    stated_total: Option<Scalar>,
}

impl TypedTool for CreateSalesDocument {
    const NAME: &'static str = "create_sales_document";
    const REACH: Reach = Reach::Creates;
    type Output = Entered;

    async fn run(self, work: &mut Work<'_>) -> Result<Entered> {
        create(work, &SALES, &self.r#type, self.fields, self.lines, self.stated_total).await
    }
}

impl TypedTool for CreatePurchaseDocument {
    const NAME: &'static str = "create_purchase_document";
    const REACH: Reach = Reach::Creates;
    type Output = Entered;

    async fn run(self, work: &mut Work<'_>) -> Result<Entered> {
        create(work, &PURCHASES, &self.r#type, self.fields, self.lines, self.stated_total).await
    }
}

async fn create(
    work: &mut Work<'_>,
    side: &Side,
    document_type: &str,
    fields: Option<Fields>,
    lines: Option<Vec<Fields>>,
    stated: Option<Scalar>,
) -> Result<Entered> {
    let document_type = match &*names::plain(document_type) {
        "quote" => "Quote",
        "order" => "Order",
        "invoice" => "Invoice",
        "creditmemo" => "Credit Memo",
        _ => refuse!("type must be quote, order, invoice or creditmemo"),
    };
    let mut header = work.draft.create_document(side, document_type).await?;
    if let Some(fields) = fields {
        header = work.draft.update(&header, &fields.0).await?;
    }
    let mut made = Vec::new();
    for (place, fields) in (1..).zip(lines.unwrap_or_default()) {
        let line = work.draft.add_line(&header).await?;
        made.push(work.draft.update(&line, &fields.0).await.map_err(refused_at(place))?);
    }
    work.focus(&header);
    Entered::new(work, header, made, stated).await
}

/// Append a line to the current document, and get it back with its "Line No.".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AddDocumentLine {
    /// The line's fields; without them it is blank.
    fields: Option<Fields>,
}

impl TypedTool for AddDocumentLine {
    const NAME: &'static str = "add_document_line";
    const REACH: Reach = Reach::Creates;
    type Output = Arc<Record>;

    async fn run(self, work: &mut Work<'_>) -> Result<Arc<Record>> {
        let header = work.context().await?;
        let mut line = work.draft.add_line(&header).await?;
        if let Some(fields) = self.fields {
            line = work.draft.update(&line, &fields.0).await?;
        }
        Ok(work.draft.as_seen(line))
    }
}

/// Set fields of a line of the current document or journal, and get the line back. "No." fills in the description and price.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UpdateDocumentLine {
    /// The line's "Line No.", such as 10000.
    #[schemars(with = "f64")]
    line_number: Scalar,
    /// Field names and values in any order, such as "Type", "No." and "Quantity".
    fields: Fields,
}

impl TypedTool for UpdateDocumentLine {
    const NAME: &'static str = "update_document_line";
    type Output = Arc<Record>;

    async fn run(self, work: &mut Work<'_>) -> Result<Arc<Record>> {
        let header = work.context().await?;
        let line = work.draft.line(&header, self.line_number.integer("line_number")?).await?;
        let line = work.draft.update(&line, &self.fields.0).await?;
        Ok(work.draft.as_seen(line))
    }
}
