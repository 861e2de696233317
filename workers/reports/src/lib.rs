//! Reports: Business Central's standard ones, financial reports and the user's own, as Markdown and as PDF.
//!
//! Invariant: a report reads only through the draft and its SQL, and only for an agent that may read its tables.

mod chart;
mod financial;
mod markdown;
mod own;
mod page;
mod pdf;
mod report;
mod reports;
mod settings;
mod source;
mod standard;
mod view;

pub use chart::{AccountBalance, account_balances};
pub use own::bound;
pub use pdf::Pdf;
pub use report::Report;
pub use reports::{Listing, Provider, Reports};
pub use settings::{Company, ReportSettings};
pub use source::Source;
