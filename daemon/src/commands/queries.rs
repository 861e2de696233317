//! `clerkd queries`.

use anyhow::Result;
use clerkd_books::names;
use clerkd_tools::{QueryState, StoredQuery, Tool, stored_queries};
use serde::Serialize;

use crate::exit::{Exit, Misuse};
use crate::project::Project;
use crate::show::{Output, remark, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the stored queries, and whether agents can use each
    List,
    /// Try one stored query, or all, against the tables as they are now
    Validate { name: Option<String> },
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    usable: bool,
    state: String,
}

pub(crate) async fn run(project: &Project, command: Command, out: Output) -> Result<Exit> {
    let services = &project.engine.services;
    let mut queries = stored_queries(services, &project.config.tool_settings().queries).await?;
    let Command::Validate { name } = command else { return print(&queries, out).map(|()| Exit::Done) };
    if let Some(name) = name {
        let unknown = names::unknown("stored query", &name, queries.iter().map(Tool::name));
        queries = vec![queries.into_iter().find(|query| query.name() == name).ok_or(Misuse(unknown))?];
    }
    for query in &mut queries {
        query.validate(services).await?;
    }
    print(&queries, out)?;
    if queries.iter().any(|query| query.state == QueryState::Usable) {
        remark("A daemon that is running offers a newly validated query once it is restarted.");
    }
    Ok(if queries.iter().any(|query| matches!(query.state, QueryState::Broken(_))) { Exit::Failed } else { Exit::Done })
}

fn print(queries: &[StoredQuery], out: Output) -> Result<()> {
    let lines: Vec<_> = queries
        .iter()
        .map(|it| Line { name: it.name(), usable: it.state == QueryState::Usable, state: it.state.to_string() })
        .collect();
    let row = |line: &Line<'_>| vec![line.name.to_owned(), line.state.clone()];
    out.print(&lines, |lines| table(&["Query", "State"], lines.iter().map(row).collect()))
}
