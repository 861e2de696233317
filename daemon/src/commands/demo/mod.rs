//! `clerkd demo`: the starter project at work, in a fresh folder.

mod stand_in;
mod story;

use std::path::Path;

use anyhow::{Context, Result};
use clerkd_agents::Submission;
use clerkd_sheets::ImportOptions;
use clerkd_store::Status;

use super::init::{self, BOOKS, CONFIG, MESSAGES, ModelArgs};
use crate::config::Config;
use crate::exit::{Exit, Misuse, misuse};
use crate::foreground;
use crate::project::Project;
use crate::show::{Detail, Output, remark};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An order of your own, in place of the sample messages
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
}

struct Message<'a> {
    id: &'a str,
    text: &'a str,
    belongs_in: Option<&'a str>,
    should_complete: bool,
}

impl Args {
    fn messages(&self) -> Vec<Message<'_>> {
        let samples = MESSAGES.map(|(belongs_in, file)| Message {
            id: file.path.trim_start_matches("messages/").trim_end_matches(".txt"),
            text: file.text,
            belongs_in,
            should_complete: belongs_in.is_some(),
        });
        match &self.text {
            Some(text) => vec![Message { id: "your-text", text, belongs_in: None, should_complete: true }],
            None => samples.into(),
        }
    }
}

pub(crate) async fn run(args: &Args, out: Output) -> Result<Exit> {
    let model = args.model.choose()?;
    if let (Some(_), Some(variable)) = (&args.model.name, model.missing_key) {
        return Err(Misuse(format!("set {variable} to your key, or leave out --model to use the stand-in")).into());
    }
    let folder = tempfile::Builder::new().prefix("clerkd-demo-").tempdir().context("cannot make a folder")?.keep();
    init::write_starter(&folder, &model)?;
    let mut config = Config::load(&folder.join(CONFIG.path))?;
    if args.model.name.is_none() {
        config.models["main"] = stand_in::start().await?;
    }
    let project = Project::open(config, Vec::new()).await?;
    let outcome = play(&project, &folder, args, out).await;
    project.close().await;
    outcome
}

async fn play(project: &Project, folder: &Path, args: &Args, out: Output) -> Result<Exit> {
    for (table, file) in BOOKS {
        let (books, file) = (project.books(), folder.join(file.path));
        clerkd_sheets::import(books, books.catalog.resolve(table)?, &file, &ImportOptions::default(), |_| {}).await?;
    }
    let tell = |text: String| if out.json { Ok(()) } else { out.print(&(), |()| text) };
    if out.json {
        let model = args.model.name.as_deref().unwrap_or("an offline stand-in for the model");
        remark(format_args!("The demo runs in {}, with {model}.", folder.display()));
    }
    tell(story::opening(project, args.model.name.as_deref()).await?)?;

    let (messages, mut workloads, mut exit) = (args.messages(), Vec::new(), Exit::Done);
    for message in &messages {
        let workload = process(project, message).await?;
        tell(story::workload(project, message).await?)?;
        let status = workload.overview.status;
        workloads.push(workload);
        match (status, message.should_complete) {
            (Status::Completed, true) | (Status::Failed | Status::Waiting, false) => {}
            (Status::Waiting, true) if args.text.is_some() => exit = Exit::Waiting,
            (Status::Completed | Status::Failed | Status::Waiting, _) => exit = Exit::Failed,
            // It was interrupted, or the model cannot be reached, and the rest would fare no better.
            _ => {
                exit = Exit::Failed;
                break;
            }
        }
    }
    let closing = story::closing(project, messages[0].id).await?;
    out.print(&workloads, |_| closing)?;
    Ok(exit)
}

async fn process(project: &Project, message: &Message<'_>) -> Result<Detail> {
    let submission = Submission {
        id: Some(message.id.to_owned()),
        agent: Some("COORDINATOR".to_owned()),
        text: Some(message.text.to_owned()),
        email_recipients: Some("office@example.com".to_owned()),
        expect: message.belongs_in.map(str::to_owned),
        ..Submission::default()
    };
    let admitted = project.engine.admit(submission, Some(project.config.lease)).await.map_err(misuse)?;
    foreground::process(project, message.id, admitted.job).await?;
    Detail::of(message.id, &project.engine).await
}
