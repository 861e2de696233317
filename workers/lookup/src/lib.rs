//! Fuzzy search over the books and a draft.
//!
//! [`Index`] scores texts and knows nothing of the books. [`Lookup`] keeps one for each table that is searched.

mod follow;
mod index;
mod lists;
mod lookup;
mod verdict;
mod views;

use clerkd_books::{Result, refuse};
pub use index::{Entry, Fit, Index, Role, Score};
pub use lists::{search_fields, search_tables};
pub use lookup::{Found, Lookup};
pub use verdict::{Match, Ranking, Verdict};

const LONGEST_SEARCH: usize = 1_000;

fn checked(search: &str) -> Result<&str> {
    match search.trim() {
        "" => refuse!("the search is empty; give a name or a number"),
        long if long.chars().nth(LONGEST_SEARCH).is_some() => {
            refuse!("the search is longer than {LONGEST_SEARCH} characters; give one name or number at a time")
        }
        search => Ok(search),
    }
}
