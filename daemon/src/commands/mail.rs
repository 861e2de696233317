//! `clerkd mail`.

use anyhow::Result;
use clerkd_store::Posted;

use crate::exit::Exit;
use crate::project::Project;
use crate::show::{Output, one_line, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the mail that has been tried and not delivered, the oldest first
    List,
    /// Try all undelivered mail again now, also what the server has refused
    Retry,
}

pub(crate) async fn run(project: &Project, command: Command, out: Output) -> Result<Exit> {
    let (store, retry) = (&project.engine.store, matches!(command, Command::Retry));
    if retry {
        store.repost_undelivered().await?;
        project.courier.deliver_now(None).await?;
    }
    let undelivered = store.undelivered(1000).await?;
    let row = |mail: &Posted| {
        vec![
            mail.workload_id.clone(),
            mail.status.clone(),
            mail.attempts.to_string(),
            one_line(mail.note.as_deref().unwrap_or_default(), 160),
        ]
    };
    out.print(&undelivered, |mails| match &**mails {
        [] => "No mail is undelivered.".to_owned(),
        mails => table(&["Workload", "Status", "Attempts", "Why"], mails.iter().map(row).collect()),
    })?;
    Ok(if retry && !undelivered.is_empty() { Exit::Failed } else { Exit::Done })
}
