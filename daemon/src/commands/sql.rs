//! `clerkd sql`.

use anyhow::Result;
use clerkd_books::Value;
use clerkd_sql::Rows;

use crate::exit::{Exit, misuse};
use crate::project::Project;
use crate::show::{Output, one_line, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One SELECT, in T-SQL: SELECT [No.], Name FROM Customer
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// See only what this agent may read
    #[arg(long)]
    agent: Option<String>,
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    let mut draft = project.engine.draft();
    if let Some(agent) = &args.agent {
        draft.grants = project.engine.agent(agent).map_err(misuse)?.grants.clone();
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
