//! `clerkd export`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::import::rows;
use crate::exit::{Exit, misuse};
use crate::project::Project;
use crate::show::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A table of the books, such as Customer
    table: String,
    /// The file to write or replace, ending in .csv or .xlsx
    file: PathBuf,
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    let table = project.books().catalog.resolve(&args.table).map_err(misuse)?;
    report(clerkd_sheets::export(project.books(), table, &args.file).await?, &args.file, out)
}

pub(crate) fn report(written: u64, file: &Path, out: Output) -> Result<Exit> {
    let file = file.display().to_string();
    out.print(&json!({ "file": file, "rows": written }), |_| format!("Wrote {} to {file}.", rows(written)))?;
    Ok(Exit::Done)
}
