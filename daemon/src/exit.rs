//! Exit statuses.

use std::fmt;

use clerkd_store::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
}

/// Wrong usage or configuration. Any other error exits as [`Exit::Failed`].
#[derive(Debug)]
pub(crate) struct Misuse(pub(crate) String);

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Done,
            Status::Waiting => Self::Waiting,
            _ => Self::Failed,
        }
    }
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// For where a refusal is the fault of the configuration or the command line.
pub(crate) fn misuse(error: clerkd_books::Error) -> anyhow::Error {
    match error {
        clerkd_books::Error::Refused(why) => Misuse(why).into(),
        clerkd_books::Error::Fault(fault) => fault.into(),
    }
}
