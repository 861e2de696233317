//! CSV and Excel files: reading them as people save them, importing them into the books, and writing them.

mod error;
mod export;
mod import;
mod read;
mod sheet;
mod write;

pub use clerkd_books::spelling::{DateOrder, DecimalMark};
pub use error::{Error, Result};
pub use export::export;
pub use import::{ImportOptions, Imported, Progress, import};
pub use read::{ReadOptions, Reader, Row, Source, workbook_as_text};
pub use sheet::{Sheet, Stored};
pub use write::TableWriter;
