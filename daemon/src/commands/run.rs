//! `clerkd submit` and `clerkd run`.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clerkd_agents::{MOST_BYTES, Submission};
use clerkd_tools::FileRef;

use crate::exit::{Exit, Misuse, misuse};
use crate::foreground;
use crate::project::Project;
use crate::show::{Detail, Output, remark};

#[derive(clap::Args)]
pub(crate) struct WorkloadArgs {
    /// The agent that gets the workload
    #[arg(long)]
    agent: String,
    /// What to do, such as the text of an order email
    #[arg(long, allow_hyphen_values = true)]
    text: String,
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
}

#[derive(clap::Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    workload: WorkloadArgs,
    /// Show what would be entered, and save and send nothing
    #[arg(long)]
    dry_run: bool,
}

impl WorkloadArgs {
    fn submission(self) -> Result<Submission, Misuse> {
        Ok(Submission {
            files: self.files.iter().map(|path| read_file(path)).collect::<Result<_, _>>()?,
            id: self.id,
            agent: Some(self.agent),
            text: Some(self.text),
            email_recipients: Some(self.notify.join(";")),
            expect: self.expect,
            priority: self.priority,
        })
    }
}

pub(super) fn read_file(path: &Path) -> Result<FileRef, Misuse> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    match read {
        Ok(..=MOST_BYTES) => {
            Ok(FileRef::new(path.file_name().unwrap_or_default().to_string_lossy().into(), bytes.into()))
        }
        Ok(_) => Err(Misuse(format!("{} is larger than the limit of {} MiB", path.display(), MOST_BYTES >> 20))),
        Err(error) => Err(Misuse(format!("cannot read {}: {error}", path.display()))),
    }
}

pub(crate) async fn submit(project: &Project, args: WorkloadArgs, out: Output) -> Result<Exit> {
    let admitted = project.engine.admit(args.submission()?, None).await.map_err(misuse)?;
    if admitted.is_repeat {
        remark("This workload was submitted before, and is not repeated.");
    }
    out.print(&Detail::of(&admitted.id, &project.engine).await?, Detail::outcome)?;
    Ok(Exit::Done)
}

pub(crate) async fn run(project: &Project, args: RunArgs, out: Output) -> Result<Exit> {
    let (engine, lease, submission) = (&project.engine, project.config.lease, args.workload.submission()?);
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
