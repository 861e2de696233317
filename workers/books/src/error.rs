//! Errors, sorted by who can mend them.

use clerkd_db::Fault;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The caller can: the text says what was wrong and how to do it right.
    #[error("{0}")]
    Refused(String),
    /// Time or an operator can. It is never shown to a model.
    #[error(transparent)]
    Fault(#[from] Fault),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Says where a refusal happened.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Refused(why) => Self::Refused(format!("{place}: {why}")),
            fault => fault,
        }
    }
}

/// Returns [`Error::Refused`] with a formatted reason.
#[macro_export]
macro_rules! refuse {
    ($($reason:tt)*) => {
        return Err($crate::Error::Refused(format!($($reason)*)).into())
    };
}
