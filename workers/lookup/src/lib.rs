//! Fuzzy search over the books and a draft.

mod index;
mod verdict;

pub use index::{Entry, Fit, Index, Role, Score};
pub use verdict::{Match, Ranking, Verdict};
