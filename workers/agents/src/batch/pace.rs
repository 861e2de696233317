//! How many children to feed next, or why to feed none. Nothing here does I/O.

use clerkd_store::{Child, Spending, Status};

use super::{MOST_LINKS, Progress};
use crate::Wait;
use crate::budget::Limits;

/// Until one child has got somewhere, only this many are tried at a time, and at most `LONGEST_TRIAL` in all.
const TRIAL: usize = 10;
const LONGEST_TRIAL: usize = 30;
/// Enough queued children that no node runs dry between two looks.
const FEWEST_QUEUED: usize = 256;
const MOST_FED_AT_ONCE: usize = 2_000;
const LISTED: usize = 30;

/// What the children that have settled add up to.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) progress: Progress,
    pub(crate) spent: Spending,
    /// The first of each, with the reason.
    pub(crate) failed: Vec<(String, String)>,
    pub(crate) waiting: Vec<(String, String)>,
    pub(crate) links: Vec<serde_json::Value>,
}

pub(crate) struct Pace {
    pub(crate) budget: Limits,
    /// A person has seen the first failures, and wants the batch to go on.
    pub(crate) failures_accepted: bool,
}

impl Tally {
    pub(crate) fn add(&mut self, child: Child) -> serde_json::Result<()> {
        self.spent += child.spending;
        self.progress.count(&child, &self.spent);
        if let Some(links) = child.links.filter(|_| self.links.len() < MOST_LINKS) {
            self.links.extend(serde_json::from_str::<Vec<_>>(&links)?);
            self.links.truncate(MOST_LINKS);
        }
        let list = if child.status == Status::Failed { &mut self.failed } else { &mut self.waiting };
        if matches!(child.status, Status::Failed | Status::Waiting) && list.len() < LISTED {
            list.push((child.id, child.why.unwrap_or_default()));
        }
        Ok(())
    }

    /// Whether the failures so far have one cause, but for the numbers and a few words.
    fn failures_are_alike(&self) -> bool {
        let wording = |(_, why): &(String, String)| why.replace(|c: char| c.is_ascii_digit(), "");
        let wordings: Vec<_> = self.failed.iter().map(wording).collect();
        wordings.iter().all(|wording| strsim::sorensen_dice(wording, &wordings[0]) > 0.6)
    }
}

impl Pace {
    /// With children left to feed, and these many `queued` and `running`.
    pub(crate) fn room(&self, tally: &Tally, queued: usize, running: usize) -> Result<usize, Wait> {
        let (progress, open) = (&tally.progress, queued + running);
        let on_trial = progress.completed + progress.waiting == 0 && !self.failures_accepted;
        let wanted = match on_trial {
            true if open > 0 => return Ok(0),
            true if progress.failed >= LONGEST_TRIAL || (progress.failed >= TRIAL && tally.failures_are_alike()) => {
                return Err(Wait::Failures(format!(
                    "The first {} children have all failed, so the batch is paused: {progress}. The first failure: {}",
                    progress.failed, tally.failed[0].1
                )));
            }
            true => TRIAL,
            false => FEWEST_QUEUED.max(running).saturating_sub(queued).min(MOST_FED_AT_ONCE),
        };
        // Children that are under way, and those to come, are expected to cost what the others have.
        let settled = progress.settled();
        let fits =
            |more: &usize| self.budget.passed(&tally.spent.scaled(settled + open + more, settled), false).is_none();
        let affordable = std::iter::successors(Some(wanted), |more| (*more > 1).then_some(more / 2)).find(fits);
        match (affordable, self.budget.passed(&tally.spent, true)) {
            (Some(more), None) => Ok(more),
            _ if open > 0 => Ok(0),
            (None, None) => Ok(1),
            (_, Some(limit)) => {
                Err(Wait::Budget(format!("The batch has used its budget of {limit}, and is paused: {progress}.")))
            }
        }
    }
}
