//! The `[schedules.NAME]` table of the configuration.

use std::path::PathBuf;

use chrono_tz::Tz;
use clerkd_agents::Submission;
use clerkd_books::{Error, Result, names};
use serde::Deserialize;

use crate::intake::folder::{Pattern, Settle};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScheduleSettings {
    pub(super) cron: String,
    timezone: Option<String>,
    workload: Submission,
    #[serde(default)]
    pub(super) missed: Missed,
    pub(super) overlap: Option<Overlap>,
    pub(super) file: Option<PathBuf>,
    pub(super) unchanged: Option<Unchanged>,
    pub(super) folder: Option<PathBuf>,
    pub(super) pattern: Option<Pattern>,
    pub(super) settle: Option<Settle>,
    pub(super) query: Option<String>,
}

/// What becomes of the firings that were due while no node ran.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Missed {
    /// The last one is made up for.
    #[default]
    Once,
    Skip,
}

/// What becomes of a firing while a workload of the schedule has not ended.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Overlap {
    Skip,
    /// A workload that waits for a person does not count.
    AllowIfWaiting,
    Allow,
}

/// What becomes of a firing whose file has been taken before.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Unchanged {
    Skip,
    Run,
}

impl ScheduleSettings {
    /// A query's rows are always split, and their file is our own, so nothing about it is left to be guessed.
    pub(super) fn workload(&self) -> Submission {
        let mut workload = self.workload.clone();
        if self.query.is_some() {
            let split = workload.split.get_or_insert_default();
            (split.header_row, split.verbatim) = (Some(1), true);
        }
        workload
    }

    /// Never the machine's own zone, on which nodes need not agree.
    pub(super) fn zone(&self) -> Result<Tz> {
        let name = self.timezone.as_deref().unwrap_or("UTC");
        let known = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
        name.parse().map_err(|_| Error::Refused(names::unknown("time zone", name, known)))
    }
}
