//! Connections, typed values and group commit on SQLite and PostgreSQL.
//!
//! This crate knows the two dialects and nothing of what is stored.

mod batch;
mod database;
mod dialect;
mod fault;
mod group_commit;
mod postgres;
mod scratch;
mod sqlite;
mod value;

pub use batch::{Batch, Step, WriteError};
pub use database::{Database, Pool, Row};
pub use dialect::{Dialect, quote};
pub use fault::Fault;
pub use scratch::Scratch;
pub use value::{Kind, Value};
