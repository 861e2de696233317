//! The result of a call that enters a record, perhaps with lines and a stated total.

use std::sync::Arc;

use clerkd_books::{Error, Record, Result, Side, Value};
use serde::Serialize;

use crate::{Scalar, Work};

/// The rest only count towards the totals.
const LINES_SHOWN: usize = 100;

#[derive(Serialize)]
pub(super) struct Entered {
    #[serde(flatten)]
    record: Record,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lines: Vec<Record>,
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
}

impl Entered {
    /// Notes the stated total in the draft too.
    pub(super) async fn new(
        work: &mut Work<'_>,
        record: Arc<Record>,
        lines: Vec<Arc<Record>>,
        stated_total: Option<Scalar>,
    ) -> Result<Self> {
        let count = lines.len();
        let lines = lines.into_iter().take(LINES_SHOWN).map(|line| brief(work.draft.as_seen(line))).collect();
        let mut entered = Self { record: work.present(record.clone()).await?, lines, note: String::new() };
        if count > LINES_SHOWN {
            entered.note(format!("The first {LINES_SHOWN} of {count} lines are shown."));
        }
        if let Some(stated) = stated_total.filter(|text| !text.trim().is_empty()) {
            let (stated, total) = (stated.decimal("stated_total")?, work.draft.total_of(&record).await?);
            work.draft.state_total(&record, stated);
            if stated != total && (count > 0 || !total.is_zero()) {
                entered.note(format!(
                    "The lines do not add up to the stated {stated}. Read the source again, and mend a line \
                     only if you misread it; else a person will review it."
                ));
            }
        }
        Ok(entered)
    }

    pub(super) fn note(&mut self, note: String) {
        self.note = if self.note.is_empty() { note } else { format!("{} {note}", self.note) };
    }
}

/// A line without what all the lines of its document or batch share.
fn brief(line: Arc<Record>) -> Record {
    let mut line = Arc::unwrap_or_clone(line);
    let table = line.table.clone();
    let party = Side::of(&table).map(|side| table.position(side.party));
    for position in table.key[..2].iter().copied().chain(party) {
        line.values[position] = Value::Null;
    }
    line
}

/// Says which of a call's `lines` was refused.
pub(super) fn refused_at(place: usize) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("nothing was created; line {place}"))
}
