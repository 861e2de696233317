//! `clerkd mailboxes`.

use anyhow::Result;
use chrono::{DateTime, Utc};
use clerkd_store::Received;
use serde::Serialize;

use crate::exit::Exit;
use crate::project::Project;
use crate::show::{Output, one_line, table, time};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only those that were skipped or set aside
    #[arg(long)]
    not_taken: bool,
    #[arg(long, default_value_t = 100)]
    limit: u32,
}

#[derive(Serialize)]
struct Message {
    arrived: DateTime<Utc>,
    #[serde(flatten)]
    received: Received,
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    let received = project.engine.store.received(!args.not_taken, args.limit).await?;
    let messages: Vec<_> =
        received.into_iter().map(|received| Message { arrived: time(received.at), received }).collect();
    let row = |Message { arrived, received: it }: &Message| {
        let arrived = arrived.format("%F %R").to_string();
        vec![
            arrived,
            it.mailbox.clone(),
            it.sender.clone(),
            one_line(&it.subject, 40),
            it.fate.to_string(),
            it.note.clone(),
        ]
    };
    let header = ["Arrived (UTC)", "Mailbox", "From", "Subject", "Fate", "Workload, or why not"];
    out.print(&messages, |messages| match &**messages {
        [] => "There are no such messages.".to_owned(),
        messages => table(&header, messages.iter().map(row).collect()),
    })?;
    Ok(Exit::Done)
}
