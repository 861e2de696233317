//! The business tables: their description, validation and drafts.
//!
//! A table is described once, in [`tables`]. Nothing writes to one but an import and a [`Draft`]'s commit.

mod books;
mod cache;
mod catalog;
mod changes;
mod conversion;
mod date_formula;
mod declaration;
mod draft;
mod error;
mod field;
mod filter;
mod grants;
pub mod names;
mod numbers;
mod record;
mod rules;
mod schema;
mod settings;
pub mod spelling;
mod storage;
mod table;
mod tables;

pub use books::Books;
pub use catalog::Catalog;
pub use changes::Changed;
pub use clerkd_db::{Fault, Kind, Value};
pub use date_formula::DateFormula;
pub use declaration::{ColumnType, Declaration, Input, Parameter};
pub use draft::{Change, Commit, Draft, Drawn, Edit, Mark, Rewind, StatedTotal, Verdict};
pub use error::{Error, Result};
pub use field::{Field, FieldType, Period, Search, Sum, upper_case};
pub use filter::{Comparison, Filter};
pub use grants::Grants;
pub use record::{Key, Link, Record};
pub use rules::journals::Journal;
pub use rules::money::rounded;
pub use rules::side::{PURCHASES, SALES, Side};
pub use settings::BookSettings;
pub use storage::{ENTERED, VERSION, new_version};
pub use table::{Class, Table};
