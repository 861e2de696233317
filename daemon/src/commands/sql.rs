//! `clerkd sql`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clerkd_books::Value;
use clerkd_sheets::TableWriter;
use clerkd_sql::{Query, Rows};

use super::export;
use crate::exit::{Exit, misuse};
use crate::project::Project;
use crate::show::{Output, one_line, table};

const EXPORT_TIME_LIMIT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One SELECT, in T-SQL: SELECT [No.], Name FROM Customer
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// See only what this agent may read
    #[arg(long)]
    agent: Option<String>,
    /// Write all the rows to this .csv or .xlsx file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    let mut draft = project.engine.draft();
    if let Some(agent) = &args.agent {
        draft.grants = project.engine.agent(agent).map_err(misuse)?.grants.clone();
    }
    if let Some(file) = &args.out {
        let mut query = Query::new(&args.query);
        query.time_limit = EXPORT_TIME_LIMIT;
        let mut rows = project.engine.services.sql.stream(&draft, &query).await?;
        let names: Vec<_> = rows.columns.iter().map(|column| &column.name).collect();
        let mut writer = TableWriter::create(file, &names)?;
        while let Some(row) = rows.next().await? {
            writer.write(&row)?;
        }
        return export::report(writer.finish()?, file, out);
    }
    out.print(&project.engine.services.sql.query(&draft, &args.query).await?, for_people)?;
    Ok(Exit::Done)
}

fn for_people(result: &Rows) -> String {
    let cells = |row: &Vec<Value>| row.iter().map(|cell| one_line(&cell.to_string(), 200)).collect();
    let count = match result.rows.len() {
        rows if result.truncated => {
            format!("Truncated: only the first {rows} rows are shown. --out FILE writes them all.")
        }
        1 => "1 row".to_owned(),
        rows => format!("{rows} rows"),
    };
    format!("{}\n{count}", table(&result.columns, result.rows.iter().map(cells).collect()))
}
