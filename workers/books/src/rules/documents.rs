//! Making documents and their lines.

use std::sync::Arc;

use clerkd_db::Value;
use rust_decimal::Decimal;

use crate::{Class, Draft, Record, Result, Side, refuse};

const LINE_SPACING: i64 = 10_000;

impl Draft {
    /// A header with the next number and today's dates. `document_type` is Quote, Order, Invoice or Credit Memo.
    pub async fn create_document(&mut self, side: &Side, document_type: &str) -> Result<Arc<Record>> {
        let table = self.books.catalog[side.header].clone();
        let Some((_, series)) = side.series.iter().find(|(known, _)| *known == document_type) else {
            refuse!("a document is a Quote, an Order, an Invoice or a Credit Memo");
        };
        let number = self.next_code(*series, &table, "No.", vec![("Document Type", document_type.into())]).await?;
        let mut header = Record::blank(&table, &[document_type.into(), number.into()]);
        for field in ["Order Date", "Document Date", "Due Date", side.delivery_date] {
            header.fill(field, self.today);
        }
        header.fill("Posting Date", Some(self.today).filter(|_| document_type != "Quote"));
        self.insert(header)
    }

    /// Appends a blank line.
    pub async fn add_line(&mut self, header: &Arc<Record>) -> Result<Arc<Record>> {
        let side = side_of(header)?;
        let tally = self.tally(header).await?;
        tally.last_line = tally.last_line.saturating_add(LINE_SPACING);
        let key = line_key(header, tally.last_line);
        let mut line = Record::blank(&self.books.catalog[side.line], &key);
        line.fill(side.party, &header[side.party]);
        self.touch(header, &line.table.clone());
        self.insert(line)
    }

    pub async fn line(&self, header: &Record, number: i64) -> Result<Arc<Record>> {
        let table = &self.books.catalog[side_of(header)?.line];
        if let Some(line) = self.get(table, &line_key(header, number)).await? {
            return Ok(line);
        }
        let numbers: Vec<_> =
            self.lines(header).await?.iter().rev().take(10).rev().map(|line| line["Line No."].to_string()).collect();
        match numbers.is_empty() {
            true => refuse!("{header} has no lines yet; add one with add_document_line"),
            false => refuse!("{header} has no line {number}; its last lines are {}", numbers.join(", ")),
        }
    }

    pub async fn lines(&self, header: &Record) -> Result<Vec<Arc<Record>>> {
        let wanted = [("Document Type", header["Document Type"].clone()), ("Document No.", header["No."].clone())];
        Ok(self.find(&self.books.catalog[side_of(header)?.line], &wanted).await?)
    }

    /// A copy of the header with its Amount and Amount Including VAT worked out.
    pub async fn with_totals(&mut self, header: &Record) -> Result<Record> {
        let total = self.tally(header).await?.total();
        let mut header = header.clone();
        header.fill("Amount", total.amount);
        header.fill("Amount Including VAT", total.including_vat);
        Ok(header)
    }

    /// Notes the total that the source document gives for a record of this draft, for the final checks.
    pub fn state_total(&mut self, record: &Record, total: Decimal) {
        self.amend(record, None, |change| change.stated_total = Some(total));
    }

    pub(super) async fn header_of(&mut self, side: &Side, line: &Record) -> Result<Arc<Record>> {
        self.require(side.header, &[line["Document Type"].clone(), line["Document No."].clone()]).await
    }
}

fn side_of(header: &Record) -> Result<&'static Side> {
    match Side::of(&header.table).filter(|_| header.table.class == Class::Document) {
        Some(side) => Ok(side),
        None => refuse!("{header} is not a sales or purchase header; create or find one first"),
    }
}

fn line_key(header: &Record, number: i64) -> [Value; 3] {
    [header["Document Type"].clone(), header["No."].clone(), number.into()]
}

pub(super) fn is_credit(document: &Record) -> bool {
    matches!(document.text("Document Type"), "Credit Memo" | "Return Order")
}

pub(super) fn require_open(header: &Record) -> Result<()> {
    match header.text("Status") {
        "Open" => Ok(()),
        status => refuse!("{header} is {status}; a person must reopen it first"),
    }
}
