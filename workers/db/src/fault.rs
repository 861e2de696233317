//! Trouble with the database, which time or an operator can mend and a model cannot.

use sea_orm::{DbErr, RuntimeErr};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    message: String,
    lasting: bool,
}

impl Fault {
    /// Trouble that the same attempt would meet again.
    pub fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), lasting: true }
    }

    /// Trouble that may be over at the next attempt.
    pub fn passing(message: impl Into<String>) -> Self {
        Self { message: message.into(), lasting: false }
    }

    pub fn is_lasting(&self) -> bool {
        self.lasting
    }

    fn of(error: &sqlx::Error) -> Self {
        let Some(refusal) = error.as_database_error() else {
            let lasting = matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_));
            return Self { message: format!("database: {error}"), lasting };
        };
        // PostgreSQL's classes for bad data and exceeded limits, and SQLite's "too big".
        let code = refusal.code().unwrap_or_default();
        let lasting = code == "18" || (code.len() == 5 && (code.starts_with("22") || code.starts_with("54")));
        Self { message: format!("database: {}", refusal.message()), lasting }
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::of(&error)
    }
}

impl From<DbErr> for Fault {
    fn from(error: DbErr) -> Self {
        match &error {
            DbErr::Conn(RuntimeErr::SqlxError(cause))
            | DbErr::Exec(RuntimeErr::SqlxError(cause))
            | DbErr::Query(RuntimeErr::SqlxError(cause)) => Self::of(cause),
            _ => Self::passing(format!("database: {error}")),
        }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::lasting(format!("stored data cannot be read: {error}"))
    }
}
