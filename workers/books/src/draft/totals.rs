//! The totals that source documents state, against which the final checks hold the lines.

use rust_decimal::Decimal;

use crate::rules::general_journal::debits;
use crate::{Class, Draft, Journal, Record, Result, refuse};

impl Draft {
    /// What a stated total is compared with: a document's Amount, or the debits of the draft's new journal lines.
    pub async fn total_of(&mut self, record: &Record) -> Result<Decimal> {
        match self.change(&record.table, &record.key()) {
            Some(_) if record.table.class == Class::Document => Ok(self.with_totals(record).await?.decimal("Amount")),
            Some(change) if change.before.is_none() && record.table.name == Journal::General.table() => {
                Ok(debits(self.new_records(&record.table)))
            }
            _ => refuse!("stated_total is only for a document or a general journal that this workload enters"),
        }
    }

    /// Notes the total that the source gives for a document of this draft, or for the journal of one of its lines.
    pub fn state_total(&mut self, record: &Record, total: Decimal) {
        if record.table.class == Class::Journal {
            let earlier = self.changes_to(&record.table).find(|(_, change)| change.stated_total.is_some());
            if let Some(line) = earlier.map(|(_, change)| change.record().clone()) {
                self.amend(&line, None, |change| change.stated_total = None);
            }
        }
        self.amend(record, None, |change| change.stated_total = Some(total));
    }
}
