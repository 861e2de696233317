//! Making documents and their lines.

use std::sync::Arc;

use clerkd_db::Value;

use super::LINE_SPACING;
use crate::{Class, Draft, Record, Result, Side, refuse};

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

    /// A line of this header, or of the batch that this journal line is in. A stored one must be the agent's to read.
    pub async fn line(&self, of: &Record, number: i64) -> Result<Arc<Record>> {
        let table = if of.table.class == Class::Journal { &of.table } else { &self.books.catalog[side_of(of)?.line] };
        let is_in_sight = |line: &Arc<Record>| {
            self.grants.reads(table) || self.change(table, &line.key()).is_some_and(|change| change.before.is_none())
        };
        let key = line_key(of, number);
        if let Some(line) = self.get(table, &key).await?.filter(is_in_sight) {
            return Ok(line);
        }
        let lines = match of.table.class {
            Class::Journal => self.changes_under(table, &key[..2]).cloned().collect(),
            _ => self.lines(of).await?,
        };
        let numbers: Vec<_> = lines.into_iter().filter(is_in_sight).map(|line| line["Line No."].to_string()).collect();
        match &numbers[numbers.len().saturating_sub(10)..] {
            [] => refuse!("there is no line {number} that this agent may see; add a line first"),
            last => refuse!("there is no line {number}; the last lines are {}", last.join(", ")),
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

    pub(crate) async fn header_of(&mut self, side: &Side, line: &Record) -> Result<Arc<Record>> {
        self.require(side.header, &[line["Document Type"].clone(), line["Document No."].clone()]).await
    }
}

fn side_of(header: &Record) -> Result<&'static Side> {
    match Side::of(&header.table).filter(|_| header.table.class == Class::Document) {
        Some(side) => Ok(side),
        None => refuse!("{header} is not a sales or purchase header; create or find one first"),
    }
}

/// A header's key and a journal line's both start with the two parts that their lines share.
fn line_key(of: &Record, number: i64) -> [Value; 3] {
    let part = |n: usize| of.values[of.table.key[n]].clone();
    [part(0), part(1), number.into()]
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
