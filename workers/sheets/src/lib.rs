//! CSV and Excel files: reading them as people save them, importing them into the books, and writing them.

mod error;
mod sheet;

pub use error::{Error, Result};
pub use sheet::{Sheet, Stored};
