//! Reading a file for a workload, and telling that nobody is still writing it.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clerkd_agents::MOST_BYTES;
use clerkd_books::{Error, Fault, Result, refuse};
use clerkd_tools::FileRef;

/// Differs after any write or replacement. Older files sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    modified: (i64, i64),
    /// Unlike `modified`, this cannot be set by a program that copies a file with its dates.
    changed: (i64, i64),
    size: u64,
    inode: u64,
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Self { modified, changed, size: file.size(), inode: file.ino() }
    }
}

impl Stamp {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        if metadata.is_file() { Ok(metadata.into()) } else { Err(io::Error::other("it is not a file")) }
    }

    pub(super) fn is_current(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|now| now == self)
    }

    /// The file as it was stamped, or nothing if it has changed or gone since.
    pub(super) fn read(self, path: &Path) -> Result<Option<FileRef>> {
        let file = self.is_current(path).then(|| read(path)).filter(|_| self.is_current(path)).transpose()?;
        if file.as_ref().is_some_and(|file| file.size == 0) {
            refuse!("{} is empty", path.display());
        }
        Ok(file)
    }
}

pub(crate) fn read(path: &Path) -> Result<FileRef> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MOST_BYTES) => {
            Ok(FileRef::new(path.file_name().unwrap_or_default().to_string_lossy().into(), bytes.into()))
        }
        Ok(_) => refuse!("{} is larger than the limit of {} MiB", path.display(), MOST_BYTES >> 20),
        Err(error) => Err(cannot("read", path)(error)),
    }
}

pub(super) fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Refused(format!("cannot {verb} {}: {error}", path.display()))
}

/// Works on a path in a thread of its own, since a network share can stall.
pub(super) async fn on_disk<T: Send + 'static>(
    path: impl Into<PathBuf>,
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T> {
    let path = path.into();
    tokio::task::spawn_blocking(move || work(&path)).await.map_err(|error| Fault::passing(error.to_string()))?
}
