//! `clerkd outbox`.

use anyhow::Result;
use clerkd_store::Posted;

use crate::exit::Exit;
use crate::project::Project;
use crate::show::{Output, one_line, remark, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the mail and events that have been tried and not delivered, the oldest first
    List,
    /// Try them all again now, also those that have been refused
    Retry,
    /// Give up on those that have been refused
    Dismiss,
}

pub(crate) async fn run(project: &Project, command: Command, out: Output) -> Result<Exit> {
    let store = &project.engine.store;
    match command {
        Command::List => {}
        Command::Retry => {
            store.repost_undelivered().await?;
            project.outbox.deliver_now(None).await?;
        }
        Command::Dismiss => remark(format_args!("Dismissed {}.", store.dismiss_failed().await?)),
    }
    let undelivered = store.undelivered(1000).await?;
    let row = |item: &Posted| {
        let why = one_line(item.note.as_deref().unwrap_or_default(), 160);
        vec![item.workload_id.clone(), item.outlet.to_string(), item.status.clone(), item.attempts.to_string(), why]
    };
    out.print(&undelivered, |items| match &**items {
        [] => "Nothing is undelivered.".to_owned(),
        items => table(&["Workload", "What", "Status", "Attempts", "Why"], items.iter().map(row).collect()),
    })?;
    Ok(if matches!(command, Command::Retry) && !undelivered.is_empty() { Exit::Failed } else { Exit::Done })
}
