//! Adding lines to the configured journal batches.
//!
//! Invariant: line numbers come from a counter, and no line depends on another workload's, so any number of workloads
//! can add to one batch at once.

use std::sync::Arc;

use clerkd_db::Value;

use super::LINE_SPACING;
use crate::numbers::Counter;
use crate::{BookSettings, Draft, Key, Record, Result, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Journal {
    General,
    Item,
}

impl Journal {
    pub fn table(self) -> &'static str {
        match self {
            Self::General => "Gen. Journal Line",
            Self::Item => "Item Journal Line",
        }
    }

    /// The template's and the batch's name, with which the key of each new line starts.
    pub(crate) fn batch(self, table: &Table, settings: &BookSettings) -> Result<Key> {
        let names = match self {
            Self::General => [&settings.journal_template, &settings.journal_batch],
            Self::Item => [&settings.item_journal_template, &settings.item_journal_batch],
        };
        table.key_fields().zip(names).map(|(field, name)| field.parse(name)).collect()
    }

    /// The standard series of its document numbers, and their prefix without one.
    fn series(self) -> (&'static str, &'static str) {
        match self {
            Self::General => ("GJNL-GEN", "GJ"),
            Self::Item => ("IJNL-GEN", "IJ"),
        }
    }
}

impl Draft {
    /// Appends a line with these values, by position. It continues the document of this draft's last line, unless that
    /// is a general journal's and balances.
    pub async fn add_journal_line(&mut self, journal: Journal, values: Vec<(usize, Value)>) -> Result<Arc<Record>> {
        let table = self.books.catalog[journal.table()].clone();
        let batch = journal.batch(&table, &self.books.settings)?;
        let within = table.key_fields().map(|field| &*field.name).zip(batch.clone()).collect();
        let number = self.next_number(&Counter::of(&table, "Line No.", LINE_SPACING, within)).await?;
        let mut line = Record::blank(&table, &[batch, vec![number.into()]].concat());

        let (dates, continued): (&[_], &[_]) = match journal {
            Journal::General => (&["Posting Date", "Document Date"], &["Document No.", "Document Type"]),
            Journal::Item => (&["Posting Date"], &["Document No.", "Entry Type"]),
        };
        let is_open =
            |last: &&Arc<Record>| journal == Journal::Item || !last.has("Amount") || !self.imbalance.is_zero();
        match self.new_records(&table).next_back().filter(is_open) {
            Some(last) => dates.iter().chain(continued).for_each(|field| line.fill(field, &last[field])),
            None => dates.iter().for_each(|field| line.fill(field, self.today)),
        }
        let line = self.insert(line)?;
        let line = self.enter(&line, values).await?;
        if line.has("Document No.") {
            return Ok(line);
        }
        let mut line = Arc::unwrap_or_clone(line);
        line.fill("Document No.", self.next_code(journal.series(), &table, "Document No.", Vec::new()).await?);
        Ok(self.put(line, None))
    }
}

/// A gap for each of these fields that the line leaves blank.
pub(super) fn blanks(line: &Record, needed: &[&str]) -> impl Iterator<Item = String> {
    let blank = needed.iter().filter(|field| !line.has(field));
    blank.map(move |field| format!("{line} has no {field}; fill it in, or remove the line with discard_record."))
}
