//! The tool catalogue: what agents can do, and the surroundings in which they do it.
//!
//! Invariant: a call is all or nothing. A refused one leaves the draft and the desk as they were.

mod arguments;
mod builtin;
mod catalogue;
mod desk;
mod settings;
mod skills;
mod table_tools;
mod tool;
mod toolbox;
mod work;

pub use arguments::{Fields, Scalar, parse_arguments};
pub use catalogue::Catalogue;
pub use clerkd_books::{Error, Result, refuse};
pub use clerkd_reports::{Company, ReportSettings};
pub use desk::{Desk, Effect, FileRef, Message};
pub use settings::{ToolSettings, open};
pub use skills::Skills;
pub use table_tools::{QuerySettings, QueryState, StoredQuery, TableToolSettings, copy_tools, stored_queries};
pub use tool::{Definition, Reach, Tool, TypedTool, erased};
pub use toolbox::{TOOLBOX_MARK, Toolbox, gives};
pub use work::{Services, Work};
