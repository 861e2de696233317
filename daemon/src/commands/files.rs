//! `clerkd files`.

use std::io::Write;

use anyhow::{Result, anyhow};
use clerkd_agents::Request;
use clerkd_books::names;

use crate::exit::Exit;
use crate::project::Project;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a file that a workload made, or came with, to standard output
    Get { id: String, name: String },
}

pub(crate) async fn run(project: &Project, Command::Get { id, name }: Command) -> Result<Exit> {
    let store = &project.engine.store;
    let request: Request = serde_json::from_str(&project.engine.workload(&id).await?.request)?;
    let made = store.files(&[&id]).await?.into_iter().map(|file| (file.name, file.hash));
    let files: Vec<_> = made.chain(request.files.into_iter().map(|file| (file.name, file.hash))).collect();
    let unknown = || anyhow!("in {id} {}", names::unknown("file", &name, files.iter().map(|(name, _)| &**name)));
    let (_, hash) = files.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?;
    let (bytes, mut out) = (store.blob(hash).await?, std::io::stdout().lock());
    out.write_all(&bytes).and_then(|()| out.flush())?;
    Ok(Exit::Done)
}
