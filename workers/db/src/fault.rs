//! Trouble with the database, which time or an operator can mend and a model cannot.

use sea_orm::{DbErr, RuntimeErr};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    message: String,
    outlook: Outlook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outlook {
    Lasting,
    Passing,
    Unreached,
}

impl Fault {
    /// Trouble that the same attempt would meet again.
    pub fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), outlook: Outlook::Lasting }
    }

    /// Trouble that may be over at the next attempt.
    pub fn passing(message: impl Into<String>) -> Self {
        Self { message: message.into(), outlook: Outlook::Passing }
    }

    /// Passing trouble with a server that is known not to have acted.
    pub fn unreached(message: impl Into<String>) -> Self {
        Self { message: message.into(), outlook: Outlook::Unreached }
    }

    pub fn is_lasting(&self) -> bool {
        self.outlook == Outlook::Lasting
    }

    pub fn is_unreached(&self) -> bool {
        self.outlook == Outlook::Unreached
    }

    fn of(error: &sqlx::Error) -> Self {
        let fault = |lasting, why| if lasting { Self::lasting(why) } else { Self::passing(why) };
        let Some(refusal) = error.as_database_error() else {
            let lasting = matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_));
            return fault(lasting, format!("database: {error}"));
        };
        let code = refusal.code().unwrap_or_default();
        let lasting = match code.len() {
            // PostgreSQL's classes for bad data, broken constraints, exceeded limits and a trigger's refusal.
            5 => ["22", "23", "54", "P0"].iter().any(|class| code.starts_with(class)),
            // SQLite's "too big" and "constraint", in the low byte.
            _ => code.parse().is_ok_and(|code: u32| matches!(code & 0xff, 18 | 19)),
        };
        fault(lasting, format!("database: {}", refusal.message()))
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
