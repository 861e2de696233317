//! Sales and purchase documents, whole or line by line.

use std::sync::Arc;

use clerkd_books::{PURCHASES, Record, Result, SALES, Side, names, refuse, spelling};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fields, Reach, Scalar, TypedTool, Work};

/// A whole document's result names this many lines; the rest only count towards its totals.
const LINES_SHOWN: usize = 100;

/// Create a sales document and make it the current record. Give `fields` and `lines` to enter all of it in one call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateSalesDocument {
    #[schemars(extend("enum" = ["quote", "order", "invoice", "creditmemo"]))]
    r#type: String,
    /// Header fields, such as "Sell-to Customer No.", "External Document No." (the customer's order number) and
    /// "Requested Delivery Date".
    #[serde(default)]
    #[schemars(with = "Option<Fields>")]
    fields: Fields,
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
    #[serde(default)]
    #[schemars(with = "Option<Fields>")]
    fields: Fields,
    /// Each line's fields: "Type" (Item or G/L Account), "No.", "Quantity", "Direct Unit Cost", and if need be
    /// "Description" and "Line Discount %".
    lines: Option<Vec<Fields>>,
    /// The lines' total without VAT, only if the source states it. Never work it out yourself.
    stated_total: Option<Scalar>,
}

#[derive(Serialize)]
pub(super) struct Document {
    #[serde(flatten)]
    header: Record,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lines: Vec<Arc<Record>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl TypedTool for CreateSalesDocument {
    const NAME: &'static str = "create_sales_document";
    const REACH: Reach = Reach::Creates;
    type Output = Document;

    async fn run(self, work: &mut Work<'_>) -> Result<Document> {
        create(work, &SALES, &self.r#type, self.fields, self.lines.unwrap_or_default(), self.stated_total).await
    }
}

impl TypedTool for CreatePurchaseDocument {
    const NAME: &'static str = "create_purchase_document";
    const REACH: Reach = Reach::Creates;
    type Output = Document;

    async fn run(self, work: &mut Work<'_>) -> Result<Document> {
        create(work, &PURCHASES, &self.r#type, self.fields, self.lines.unwrap_or_default(), self.stated_total).await
    }
}

async fn create(
    work: &mut Work<'_>,
    side: &Side,
    document_type: &str,
    fields: Fields,
    lines: Vec<Fields>,
    stated: Option<Scalar>,
) -> Result<Document> {
    let document_type = match &*names::plain(document_type) {
        "quote" => "Quote",
        "order" => "Order",
        "invoice" => "Invoice",
        "creditmemo" => "Credit Memo",
        _ => refuse!("type must be quote, order, invoice or creditmemo"),
    };
    let stated = stated_total(stated)?;
    let mut header = work.draft.create_document(side, document_type).await?;
    if !fields.0.is_empty() {
        header = work.draft.update(&header, &fields.0).await?;
    }
    for (place, fields) in (1..).zip(&lines) {
        let line = work.draft.add_line(&header).await?;
        work.draft
            .update(&line, &fields.0)
            .await
            .map_err(|error| error.within(format_args!("nothing was created; line {place}")))?;
    }
    work.focus(&header);
    let mut shown = if lines.is_empty() { Vec::new() } else { work.draft.lines(&header).await? };
    shown.truncate(LINES_SHOWN);
    let mut notes = Vec::from_iter(
        (lines.len() > LINES_SHOWN).then(|| format!("The first {LINES_SHOWN} of {} lines are shown.", lines.len())),
    );
    let header = work.draft.with_totals(&header).await?;
    if let Some(stated) = stated {
        work.draft.state_total(&header, stated);
        if !lines.is_empty() && stated != header.decimal("Amount") {
            notes.push(format!(
                "Amount is not the stated {stated}. Mend any line that you misread; else a person will review it."
            ));
        }
    }
    Ok(Document { header, lines: shown, note: Some(notes.join(" ")).filter(|note| !note.is_empty()) })
}

pub(super) fn stated_total(text: Option<Scalar>) -> Result<Option<Decimal>> {
    let read = |text: Scalar| spelling::decimal(text.trim()).or_else(|why| refuse!("stated_total {why}"));
    text.filter(|text| !text.trim().is_empty()).map(read).transpose()
}

/// Append a line to the current document, and get it back with its "Line No.".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AddDocumentLine {
    /// The line's fields; without them it is blank.
    #[serde(default)]
    #[schemars(with = "Option<Fields>")]
    fields: Fields,
}

impl TypedTool for AddDocumentLine {
    const NAME: &'static str = "add_document_line";
    const REACH: Reach = Reach::Creates;
    type Output = Arc<Record>;

    async fn run(self, work: &mut Work<'_>) -> Result<Arc<Record>> {
        let header = work.context().await?;
        let line = work.draft.add_line(&header).await?;
        if self.fields.0.is_empty() { Ok(line) } else { work.draft.update(&line, &self.fields.0).await }
    }
}

/// Set fields of a line of the current document, and get the line back. "No." fills in the description and price.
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
        let line = work.draft.line(&header, line_number(&self.line_number)?).await?;
        work.draft.update(&line, &self.fields.0).await
    }
}

pub(super) fn line_number(text: &Scalar) -> Result<i64> {
    match spelling::decimal(text.trim()).ok().filter(Decimal::is_integer).and_then(|number| number.try_into().ok()) {
        Some(number) => Ok(number),
        None => refuse!("line_number must be a whole number, such as 10000"),
    }
}
