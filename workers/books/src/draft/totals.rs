//! The totals that source documents state, against which the final checks hold the lines.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::rules::general_journal::debits;
use crate::{Class, Draft, Journal, Record, Result, refuse};

/// The total of a source document, as the agent read it at first and as it now says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StatedTotal {
    first: Decimal,
    latest: Decimal,
}

impl StatedTotal {
    /// What speaks against lines of this total. A statement that was changed to fit them proves nothing.
    pub(crate) fn objection(self, total: Decimal) -> Option<String> {
        let Self { first, latest } = self;
        if latest != total {
            return Some(format!("its source says {latest}"));
        }
        (first != total).then(|| format!("the agent first read {first} in its source, and then changed that to fit"))
    }
}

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
        let earlier = match record.table.class {
            Class::Journal => self.changes_to(&record.table).map(|(_, it)| it).find(|it| it.stated_total.is_some()),
            _ => None,
        };
        let holder = earlier.map(|change| change.record().clone());
        self.amend(holder.as_deref().unwrap_or(record), None, |change| {
            let first = change.stated_total.map_or(total, |stated| stated.first);
            change.stated_total = Some(StatedTotal { first, latest: total });
        });
    }
}
