//! What can go wrong with a file, sorted by who can fix it.

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Whoever supplied the file or the value can fix it, and the message says how.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("cannot write the workbook: {0}")]
    Workbook(#[from] rust_xlsxwriter::XlsxError),
    #[error(transparent)]
    Fault(#[from] clerkd_db::Fault),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Fault(error.into())
    }
}

/// Returns early with [`Error::Refused`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Refused(format!($($message)*)).into()) };
}
pub(crate) use refuse;

/// A value as messages show it: in quotes, on one line, and cut short.
pub(crate) fn quoted(value: &str) -> String {
    format!("\"{}\"", clerkd_books::names::shortened(value).replace('\n', " "))
}
