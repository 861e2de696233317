//! `clerkd submit` and `clerkd run`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::Result;
use clerkd_agents::{Engine, Split, Submission};
use clerkd_sheets::ReadOptions;

use super::import::ReadArgs;
use crate::exit::{Exit, Misuse, misuse};
use crate::foreground;
use crate::intake::files;
use crate::project::Project;
use crate::show::{Detail, Output, remark};

#[derive(clap::Args)]
pub(crate) struct WorkloadArgs {
    /// The agent that gets the workload
    #[arg(long)]
    agent: Option<String>,
    /// Take what is not given here from [templates.NAME]
    #[arg(long, value_name = "NAME")]
    template: Option<String>,
    /// What to do, such as the text of an order email
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Your own id; the same id and content are processed only once
    #[arg(long)]
    id: Option<String>,
    /// A file to go with the text (repeatable)
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Who is mailed the outcome (repeatable)
    #[arg(long, value_name = "ADDRESS")]
    notify: Vec<String>,
    /// Fail unless a record of this table is made or changed
    #[arg(long, value_name = "TABLE")]
    expect: Option<String>,
    /// Higher goes first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Make a batch of the CSV or Excel file: one child workload for each row
    #[arg(long)]
    split: bool,
    /// Split into one child for each value of this column
    #[arg(long, value_name = "COLUMN")]
    group_by: Option<String>,
    /// Split into one child for every N rows
    #[arg(long, value_name = "N", conflicts_with = "group_by")]
    rows: Option<NonZeroU32>,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(clap::Args)]
pub(crate) struct SubmitArgs {
    /// Queue a workload for each line of this file (- for standard input), in the JSON of the queue's messages
    #[arg(long, value_name = "FILE", conflicts_with_all = ["agent", "template", "text", "id", "files", "notify", "expect", "priority", "split", "group_by", "rows"])]
    jsonl: Option<PathBuf>,
    #[command(flatten)]
    workload: WorkloadArgs,
}

#[derive(clap::Args)]
pub(crate) struct RunArgs {
    /// Show what would be entered, and save and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    workload: WorkloadArgs,
}

impl WorkloadArgs {
    fn submission(self, engine: &Engine) -> Result<Submission> {
        let ReadOptions { sheet, header_row, decimal, dates, encoding, verbatim } = self.read.into();
        let given =
            Split { group_by: self.group_by, rows: self.rows, sheet, header_row, decimal, dates, encoding, verbatim };
        let template =
            engine.complete(Submission { template: self.template.clone(), ..Submission::default() }).map_err(misuse)?;
        let split = match given != Split::default() || self.split {
            true if self.split || template.split.is_some() || given.group_by.is_some() || given.rows.is_some() => {
                Some(given.into())
            }
            true => return Err(Misuse("the options for reading a file go with --split".to_owned()).into()),
            false => None,
        };
        Ok(Submission {
            files: self.files.iter().map(|path| files::read(path)).collect::<Result<_, _>>().map_err(misuse)?,
            id: self.id,
            template: self.template,
            agent: self.agent,
            text: self.text,
            email_recipients: Some(self.notify.join(";")).filter(|list| !list.is_empty()),
            split,
            reply_to: None,
            expect: self.expect,
            priority: self.priority,
        })
    }
}

pub(crate) async fn submit(project: &Project, args: SubmitArgs, out: Output) -> Result<Exit> {
    if let Some(file) = args.jsonl {
        return super::submit_lines::run(&project.engine, &file, out).await;
    }
    let admitted = project.engine.admit(args.workload.submission(&project.engine)?, None).await.map_err(misuse)?;
    if admitted.is_repeat {
        remark("This workload was submitted before, and is not repeated.");
    }
    out.print(&Detail::of(&admitted.id, &project.engine).await?, Detail::outcome)?;
    Ok(Exit::Done)
}

pub(crate) async fn run(project: &Project, args: RunArgs, out: Output) -> Result<Exit> {
    let (engine, lease, submission) =
        (&project.engine, project.config.lease, args.workload.submission(&project.engine)?);
    let admitted = if args.dry_run {
        engine.admit_dry_run(submission, lease).await
    } else {
        engine.admit(submission, Some(lease)).await
    };
    let admitted = admitted.map_err(misuse)?;
    if admitted.is_repeat {
        remark("This workload was submitted before, and is not repeated.");
    }
    foreground::process(project, &admitted.id, admitted.job).await?;
    report(project, &admitted.id, out).await
}

/// Shows how a workload stands after it was processed here.
pub(super) async fn report(project: &Project, id: &str, out: Output) -> Result<Exit> {
    let detail = Detail::of(id, &project.engine).await?;
    out.print(&detail, Detail::story)?;
    if let Some(trouble) = detail.trouble().filter(|_| out.json) {
        remark(trouble);
    }
    Ok(detail.overview.status.into())
}
