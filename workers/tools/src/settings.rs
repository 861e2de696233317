//! The parts of the configuration that make tools, and opening them.

use std::path::Path;
use std::sync::Arc;

use clerkd_books::{Books, Result};
use clerkd_lookup::Lookup;
use clerkd_reports::{Company, ReportSettings, Reports};
use clerkd_sql::Sql;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::{Catalogue, QuerySettings, Services, Skills, TableToolSettings, table_tools};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    pub company: Company,
    pub reports: IndexMap<String, ReportSettings>,
    pub queries: IndexMap<String, QuerySettings>,
    pub tools: IndexMap<String, TableToolSettings>,
}

/// Makes the services and the catalogue of the project in `folder`. A refusal is a fault of the configuration.
pub async fn open(books: Arc<Books>, folder: &Path, settings: &ToolSettings) -> Result<(Services, Catalogue)> {
    let sql = Sql::new(books.clone());
    let services = Services {
        skills: Skills::read(&folder.join("skills"))?,
        lookup: Lookup::new(&books.catalog),
        reports: Reports::new(&settings.company, &settings.reports, folder, &books.catalog, &sql)?,
        sql,
        books,
    };
    let mut catalogue = Catalogue::default();
    table_tools::add_to(&mut catalogue, &services, settings).await?;
    Ok((services, catalogue))
}
