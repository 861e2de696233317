//! The parts of the configuration that make tools, and opening them.

use std::path::Path;
use std::sync::Arc;

use clerkd_books::{Books, Result};
use clerkd_lookup::Lookup;
use clerkd_sql::Sql;

use crate::{Catalogue, Services, Skills};

/// Makes the services and the catalogue of the project in `folder`.
pub async fn open(books: Arc<Books>, folder: &Path) -> Result<(Services, Catalogue)> {
    let services = Services {
        skills: Skills::read(&folder.join("skills"))?,
        lookup: Lookup::new(&books.catalog),
        sql: Sql::new(books.clone()),
        books,
    };
    Ok((services, Catalogue::default()))
}
