//! Moving files between a folder and its `working`, `done` and `failed` subfolders.
//!
//! Invariant: a file moves by one rename that replaces nothing, and is never deleted. When two nodes move the same
//! file, one of them finds it gone, which is no error.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::intake::origin::HASH_DIGITS;

pub(super) const WORKING: &str = "working";
pub(super) const DONE: &str = "done";
pub(super) const FAILED: &str = "failed";
pub(super) const REASON: &str = ".reason.txt";
/// Leaves room for a time, an extension and [`REASON`] within the 255 bytes that file systems allow.
const LONGEST_STEM: usize = 180;
const LONGEST_EXTENSION: usize = 20;

/// The ids of the workloads that have a folder in `working`.
pub(super) fn workloads(working: &Path) -> io::Result<Vec<String>> {
    let names = contents(working)?.into_iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    Ok(names.filter(|name| name.rsplit_once('.').is_some_and(|(_, hash)| hash.len() == HASH_DIGITS)).collect())
}

/// Nothing, if the folder does not exist.
pub(super) fn contents(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

/// Says whether it was this call that moved the file. The reason is written first, so no file is ever without it.
pub(super) fn shelve(file: &Path, shelf: &Path, reason: Option<&str>) -> io::Result<bool> {
    fs::create_dir_all(shelf)?;
    let mut attempt = 0;
    loop {
        let name = name(file, attempt);
        let (place, note) = (shelf.join(&name), shelf.join(name + REASON));
        let moved = reason.map_or(Ok(()), |reason| explain(&place, &note, reason)).and_then(|()| {
            rename(file, &place).inspect_err(|_| {
                if reason.is_some() && !place.exists() {
                    let _ = fs::remove_file(&note);
                }
            })
        });
        match moved {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            moved => return moved.map(|()| true),
        }
    }
}

/// The file's own name at first, and then ones with the time in them.
fn name(file: &Path, attempt: u32) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) =
        name.split_at(name.rfind('.').filter(|dot| name.len() - dot <= LONGEST_EXTENSION).unwrap_or(name.len()));
    let stem = &stem[..stem.floor_char_boundary(LONGEST_STEM)];
    match attempt {
        0 => format!("{stem}{extension}"),
        _ => format!("{stem} ({}-{attempt}){extension}", chrono::Local::now().format("%Y-%m-%d %H%M%S")),
    }
}

/// A note that says just this is from another node, or from before a crash.
fn explain(place: &Path, note: &Path, reason: &str) -> io::Result<()> {
    if place.exists() {
        Err(ErrorKind::AlreadyExists.into())
    } else if fs::read(note).is_ok_and(|known| known == reason.as_bytes()) {
        Ok(())
    } else {
        File::create_new(note)?.write_all(reason.as_bytes())
    }
}

/// The standard library has no rename that refuses to replace a file.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let mut file = TempPath::try_from_path(from)?;
    file.disable_cleanup(true);
    Ok(file.persist_noclobber(to)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(folder: &Path) -> Vec<String> {
        let mut texts: Vec<_> = contents(folder).unwrap().iter().map(|it| fs::read_to_string(it).unwrap()).collect();
        texts.sort();
        texts
    }

    #[test]
    fn files_of_one_name_are_all_kept_each_beside_its_reason_however_long_the_name() {
        for name in ["orders.csv".to_owned(), format!("{}.csv", "æ".repeat(125)), format!("a.{}", "b".repeat(250))] {
            let folder = tempfile::tempdir().unwrap();
            let (file, failed) = (folder.path().join(name), folder.path().join(FAILED));
            for text in ["1", "2", "3"] {
                fs::write(&file, text).unwrap();
                assert!(shelve(&file, &failed, Some(&format!("why {text}"))).unwrap());
            }
            assert_eq!(texts(&failed), ["1", "2", "3", "why 1", "why 2", "why 3"]);
            for note in contents(&failed).unwrap() {
                if let Some(file) = note.to_str().unwrap().strip_suffix(REASON) {
                    assert_eq!(fs::read_to_string(&note).unwrap()[4..], fs::read_to_string(file).unwrap());
                }
            }
        }
    }

    #[test]
    fn a_move_that_a_crash_cut_short_or_another_node_has_made_leaves_no_stray_reason() {
        let folder = tempfile::tempdir().unwrap();
        let (file, failed) = (folder.path().join("orders.csv"), folder.path().join(FAILED));
        fs::write(&file, "rows").unwrap();
        fs::create_dir(&failed).unwrap();
        fs::write(failed.join("orders.csv.reason.txt"), "why").unwrap();
        assert!(shelve(&file, &failed, Some("why")).unwrap());
        assert!(!shelve(&file, &failed, Some("why")).unwrap());
        assert_eq!(texts(&failed), ["rows", "why"]);
    }
}
