//! Batches: a file whose rows become child workloads.
//!
//! The parent calls no model. It holds a lease like any workload, feeds children into the queue as earlier ones end,
//! and at last reports on all of them. Since only a few hundred are queued at a time, a large batch holds nobody up,
//! and pausing it is just not feeding it.

mod pace;
mod results;
mod rows;

use std::num::NonZeroU32;

use clerkd_books::{Fault, Result, refuse};
use clerkd_sheets::{DateOrder, DecimalMark};
use clerkd_store::{Child, Spending, Status};
use clerkd_tools::FileRef;
use serde::{Deserialize, Serialize};

pub(crate) use self::pace::{Pace, Tally};
pub(crate) use self::results::{MOST_LINKS, workbook};
pub(crate) use self::rows::Rows;
use crate::Engine;

/// Each child gets a copy.
const LONGEST_TEXT: usize = 32 << 10;
const TABLES: [&str; 7] = ["csv", "tsv", "xlsx", "xlsm", "xlsb", "xls", "ods"];

/// How a file is cut into children: by default, one for each row.
///
/// The reader's options are listed again, since serde cannot refuse unknown keys beside a flattened struct.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Split {
    /// One child for each value of this column.
    pub group_by: Option<String>,
    /// One child for every so many rows.
    pub rows: Option<NonZeroU32>,
    pub sheet: Option<String>,
    pub header_row: Option<u64>,
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    pub encoding: Option<String>,
    /// Children get the cells as they are written.
    pub verbatim: bool,
}

/// How far a batch has come. It is stored with the parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub children: usize,
    /// Those that have been put into the queue.
    pub fed: usize,
    pub completed: usize,
    pub failed: usize,
    pub cancelled: usize,
    pub waiting: usize,
    pub cost: rust_decimal::Decimal,
}

impl Split {
    /// With a template's choices wherever this makes none.
    pub(crate) fn or(self, template: Self) -> Self {
        let cuts = if self.group_by.is_some() || self.rows.is_some() { &self } else { &template };
        Self {
            group_by: cuts.group_by.clone(),
            rows: cuts.rows,
            sheet: self.sheet.or(template.sheet),
            header_row: self.header_row.or(template.header_row),
            decimal: self.decimal.or(template.decimal),
            dates: self.dates.or(template.dates),
            encoding: self.encoding.or(template.encoding),
            verbatim: self.verbatim || template.verbatim,
        }
    }

    pub(crate) fn check(&self, text: &str) -> Result<()> {
        if self.group_by.is_some() && self.rows.is_some() {
            refuse!("split by `group_by` or by `rows`, not by both");
        }
        if text.len() > LONGEST_TEXT {
            refuse!("the text of a split workload goes to every child, so it may have at most {LONGEST_TEXT} bytes");
        }
        Ok(())
    }
}

/// The position of the file to split: the only one, or the only table. The others go to every child.
pub(crate) fn table_among(files: &[FileRef]) -> Result<usize> {
    let is_table =
        |file: &FileRef| file.name.rsplit('.').next().is_some_and(|end| TABLES.contains(&&*end.to_lowercase()));
    let tables: Vec<_> = (0..files.len()).filter(|at| files.len() == 1 || is_table(&files[*at])).collect();
    match tables[..] {
        [only] => Ok(only),
        _ => refuse!("a split workload needs exactly one CSV or Excel file, and this one has {}", tables.len()),
    }
}

/// Children count from 1.
pub(crate) fn child_id(parent: &str, index: usize) -> String {
    format!("{parent}~{}", index + 1)
}

/// No sender may use an id that has a parent.
pub(crate) fn parent_of(id: &str) -> Option<&str> {
    id.rsplit_once('~').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(parent, _)| parent)
}

impl Engine {
    /// All zero for a workload that is no batch.
    pub(crate) async fn progress_of(&self, id: &str) -> Result<Progress, Fault> {
        let stored = self.store.workload(id).await?.and_then(|workload| workload.progress);
        Ok(serde_json::from_str(stored.as_deref().unwrap_or("{}"))?)
    }

    pub(crate) async fn has_children(&self, id: &str) -> Result<bool, Fault> {
        Ok(self.progress_of(id).await?.fed > 0)
    }
}

impl Progress {
    /// The children that no model is working on or about to.
    pub fn settled(&self) -> usize {
        self.completed + self.failed + self.cancelled + self.waiting
    }

    fn count(&mut self, child: &Child, spent: &Spending) {
        self.cost = spent.money();
        match child.status {
            Status::Completed => self.completed += 1,
            Status::Failed => self.failed += 1,
            Status::Cancelled => self.cancelled += 1,
            Status::Waiting => self.waiting += 1,
            Status::Queued | Status::Running => {}
        }
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} completed", self.completed, self.children)?;
        let rest = [
            (self.failed, "failed"),
            (self.cancelled, "cancelled"),
            (self.waiting, "waiting for a person"),
            (self.children.saturating_sub(self.settled()), "to go"),
        ];
        rest.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}
