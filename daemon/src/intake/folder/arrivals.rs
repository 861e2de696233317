//! Which files of a folder are meant for us, and which of them have settled.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use glob::MatchOptions;
use serde::Deserialize;

use super::shelves::REASON;
use crate::intake::files::Stamp;

/// Hidden files, and the lock files of Office (`~$`) and LibreOffice (`.~lock`).
const IGNORED_STARTS: [char; 2] = ['.', '~'];
const IGNORED_ENDS: [&str; 13] = [
    "~",
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".download",
    ".swp",
    ".lock",
    "thumbs.db",
    "desktop.ini",
    REASON,
];

pub(super) type Arrival = (Stamp, OsString);

/// File names with wildcards, separated by `;`. With none, every name matches.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(Vec<glob::Pattern>);

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = |one: &str| one.parse().ok().filter(|_| !one.is_empty() && !one.contains(['/', '{', ',']));
        let patterns = text.split(';').map(str::trim).map(parse).collect::<Option<_>>();
        patterns.map(Self).ok_or("a pattern is a file name with * and ?, or several such as \"*.csv; *.xlsx\"")
    }
}

impl Pattern {
    fn takes(&self, name: &str) -> bool {
        let (lower, any_case) = (name.to_lowercase(), MatchOptions { case_sensitive: false, ..MatchOptions::new() });
        let is_ignored = name.starts_with(IGNORED_STARTS) || IGNORED_ENDS.iter().any(|end| lower.ends_with(end));
        !is_ignored && (self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches_with(name, any_case)))
    }

    /// The plain files that match, the oldest first. None of them is opened.
    pub(super) fn list(&self, folder: &Path) -> io::Result<Vec<Arrival>> {
        let mut arrivals = Vec::new();
        for entry in folder.read_dir()? {
            let entry = entry?;
            if self.takes(&entry.file_name().to_string_lossy())
                && let Ok(metadata) = entry.metadata()
                && metadata.is_file()
            {
                arrivals.push((metadata.into(), entry.file_name()));
            }
        }
        arrivals.sort();
        Ok(arrivals)
    }
}

/// When each file is due if it stays as it is. This goes by our own clock, as a file server's may be anywhere.
#[derive(Default)]
pub(super) struct Sightings(HashMap<OsString, (Stamp, Instant)>);

impl Sightings {
    /// Notes what the folder holds now, and returns the files that have not changed for `settle`.
    pub(super) fn settled(&mut self, mut listed: Vec<Arrival>, now: Instant, settle: Duration) -> Vec<Arrival> {
        let sighting = |(stamp, name): &Arrival| {
            let unchanged = self.0.get(name).filter(|(earlier, _)| earlier == stamp);
            (name.clone(), unchanged.copied().unwrap_or((*stamp, now + settle)))
        };
        self.0 = listed.iter().map(sighting).collect();
        listed.retain(|(_, name)| self.0[name].1 <= now);
        listed
    }

    pub(super) fn postpone(&mut self, (stamp, name): Arrival, until: Instant) {
        self.0.insert(name, (stamp, until));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_ignores_case_and_never_takes_a_file_that_is_on_its_way() {
        let (some, all) = (Pattern::try_from("*.csv; order-??.*".to_owned()).unwrap(), Pattern::default());
        assert!(some.takes("Orders.CSV") && some.takes("order-12.pdf") && !some.takes("order-123.pdf"));
        for name in ["~$Orders.csv", ".~lock.Orders.csv#", ".orders.csv", "order-12.TMP", "a.csv.part", "Thumbs.db"] {
            assert!(!some.takes(name) && !all.takes(name), "{name}");
        }
        for wrong in ["", "in/*.csv", "*.{csv,xlsx}", "*.csv, *.xlsx", "[a"] {
            assert!(Pattern::try_from(wrong.to_owned()).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_file_settles_only_when_its_writer_has_paused_for_long_enough() {
        let (folder, start, mut sightings) = (tempfile::tempdir().unwrap(), Instant::now(), Sightings::default());
        let mut settled_at = |second| {
            let listed = Pattern::default().list(folder.path()).unwrap();
            sightings.settled(listed, start + Duration::from_secs(second), Duration::from_secs(5)).len()
        };
        std::fs::write(folder.path().join("orders.csv"), "half").unwrap();
        assert_eq!([settled_at(0), settled_at(4)], [0, 0]);
        std::fs::write(folder.path().join("orders.csv"), "half, and the rest").unwrap();
        assert_eq!([settled_at(5), settled_at(9), settled_at(10)], [0, 0, 1]);
    }
}
