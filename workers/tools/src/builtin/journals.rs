//! General and item journal lines, one at a time or several at once.

use clerkd_books::{Journal, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::entered::{Entered, refused_at};
use crate::{Fields, Reach, Scalar, TypedTool, Work};

/// Create a general journal line, or with `lines` several, and make the last the current record. The lines must
/// balance: by their Amounts (debit is positive, credit negative), or each by its "Bal. Account No.".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateJournalLine {
    /// Such as "Posting Date", "Account Type", "Account No.", "Amount" and "Description". With `lines`, what they share.
    fields: Option<Fields>,
    lines: Option<Vec<Fields>>,
    /// The total of all this workload's debits, only if the source states it.
    stated_total: Option<Scalar>,
}

impl TypedTool for CreateJournalLine {
    const NAME: &'static str = "create_journal_line";
    const REACH: Reach = Reach::Creates;
    type Output = Entered;

    async fn run(self, work: &mut Work<'_>) -> Result<Entered> {
        let is_whole = self.lines.is_some();
        let mut entered = create(work, Journal::General, self.fields, self.lines, self.stated_total).await?;
        let imbalance = work.draft.imbalance();
        if is_whole && !imbalance.is_zero() {
            entered.note(format!("The journal is out of balance by {imbalance}."));
        }
        Ok(entered)
    }
}

/// Create an item journal line, or with `lines` several, and make the last the current record.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateItemJournalLine {
    /// Such as "Entry Type" (Positive Adjmt., Negative Adjmt., Purchase or Sale), "Item No." and "Quantity". With
    /// `lines`, what they share.
    fields: Option<Fields>,
    lines: Option<Vec<Fields>>,
}

impl TypedTool for CreateItemJournalLine {
    const NAME: &'static str = "create_item_journal_line";
    const REACH: Reach = Reach::Creates;
    type Output = Entered;

    async fn run(self, work: &mut Work<'_>) -> Result<Entered> {
        create(work, Journal::Item, self.fields, self.lines, None).await
    }
}

async fn create(
    work: &mut Work<'_>,
    journal: Journal,
    shared: Option<Fields>,
    lines: Option<Vec<Fields>>,
    stated_total: Option<Scalar>,
) -> Result<Entered> {
    let table = work.draft.books.catalog[journal.table()].clone();
    let shared = table.parse_fields(&shared.unwrap_or_default().0)?;
    let mut made = Vec::new();
    for (place, fields) in (1..).zip(lines.unwrap_or_default()) {
        let own = table.parse_fields(&fields.0).map_err(refused_at(place))?;
        let mut values = shared.clone();
        values.retain(|(position, _)| own.iter().all(|(own, _)| own != position));
        values.extend(own);
        made.push(work.draft.add_journal_line(journal, values).await.map_err(refused_at(place))?);
    }
    let last = match made.last() {
        Some(last) => last.clone(),
        None => work.draft.add_journal_line(journal, shared).await?,
    };
    work.focus(&last);
    Entered::new(work, last, made, stated_total).await
}
