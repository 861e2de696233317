//! Read-only SQL.

use clerkd_books::Result;
use clerkd_sql::Rows;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{TypedTool, Work};

/// Run one read-only T-SQL SELECT over the books, including this workload's changes. Put names with spaces or dots in
/// square brackets: SELECT [No.], Name FROM [G/L Account]. Joins, subqueries, WITH and window functions work. Text
/// compares in any case, options by name, dates as 'YYYY-MM-DD'. Blank text is '' and a blank date is NULL. At most 1000
/// rows come back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunSqlQuery {
    query: String,
}

impl TypedTool for RunSqlQuery {
    const NAME: &'static str = "run_sql_query";
    type Output = Rows;

    async fn run(self, work: &mut Work<'_>) -> Result<Rows> {
        work.services.sql.query(work.draft, &self.query).await
    }
}
