//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Parser, Subcommand};
use clerkd_tools::Tool;

use crate::commands::{
    check, demo, eval, export, files, import, init, mailboxes, outbox, queries, run, schedules, serve, sql, tools,
    usage, workloads,
};
use crate::config::Config;
use crate::exit::{Exit, Misuse};
use crate::logging::{self, LogFormat};
use crate::project::Project;
use crate::show::{self, Output};

/// Unattended back-office work by AI agents. New here? Try `clerkd demo`.
#[derive(Parser)]
#[command(
    name = "clerkd",
    version,
    after_help = "Exit status: 0 done, 1 failed, 2 wrong usage or configuration, 3 waiting for a person."
)]
struct Cli {
    /// The project's configuration
    #[arg(long, global = true, value_name = "FILE", default_value = "clerkd.toml", env = "CLERKD_CONFIG")]
    config: PathBuf,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// The form of the log on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", env = "CLERKD_LOG_FORMAT")]
    log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the agents enter a sample company's paperwork, with no set-up
    Demo(demo::Args),
    /// Write a starter project
    Init(init::Args),
    /// Run the daemon
    Serve,
    #[command(flatten)]
    OnProject(Box<ProjectCommand>),
}

/// The commands that open the project once, and then do one thing.
#[derive(Subcommand)]
enum ProjectCommand {
    /// Check the configuration, and try each connection
    Check,
    /// Queue a workload for the daemon
    Submit(run::SubmitArgs),
    /// Process a workload here and now
    Run(run::RunArgs),
    /// List workloads, look into one, or decide on it
    #[command(subcommand)]
    Workloads(workloads::Command),
    /// List the schedules and their firings, or fire one now
    #[command(subcommand)]
    Schedules(schedules::Command),
    /// List what became of the messages in the mailboxes, the latest first
    Mailboxes(mailboxes::Args),
    /// Add or update a table's rows from a CSV or Excel file, all or nothing
    Import(import::Args),
    /// Write a whole table to a CSV or Excel file
    Export(export::Args),
    /// Query the books with the agents' read-only SQL
    Sql(sql::Args),
    /// List the tools, or call them by hand
    #[command(subcommand)]
    Tools(tools::Command),
    /// List or validate the stored queries
    #[command(subcommand)]
    Queries(queries::Command),
    /// Get the files that agents have made
    #[command(subcommand)]
    Files(files::Command),
    /// See to mail and events that have not been delivered
    #[command(subcommand)]
    Outbox(outbox::Command),
    /// Run cases as dry runs, and score the agents by their drafts
    Eval(eval::Args),
    /// Sum up model calls, tokens and cost by day, agent and model
    Usage(usage::Args),
}

/// Runs the command line, with `own_tools` beside the built-in ones. An agent gets them by naming them in `tools`.
pub fn main(own_tools: Vec<Arc<dyn Tool>>) -> ExitCode {
    let cli = Cli::parse();
    logging::start(cli.log_format, if matches!(cli.command, Command::Serve) { "info" } else { "warn" });
    // Each model call in flight holds a socket.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(cli, own_tools));
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(outcome.unwrap_or_else(|error| report(&error)) as u8)
}

fn report(error: &anyhow::Error) -> Exit {
    if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
        show::remark(format_args!("error: {error:#}"));
    }
    if error.is::<Misuse>() { Exit::Usage } else { Exit::Failed }
}

async fn dispatch(cli: Cli, own_tools: Vec<Arc<dyn Tool>>) -> Result<Exit> {
    let out = Output { json: cli.json };
    match cli.command {
        Command::Demo(args) => demo::run(&args, out).await,
        Command::Init(args) => init::run(&args, out),
        Command::Serve => serve::run(&cli.config, own_tools).await,
        Command::OnProject(command) => {
            let project = Project::open(Config::load(&cli.config)?, own_tools).await?;
            let outcome = on_project(&project, *command, out).await;
            project.close().await;
            outcome
        }
    }
}

async fn on_project(project: &Project, command: ProjectCommand, out: Output) -> Result<Exit> {
    match command {
        ProjectCommand::Check => check::run(project, out).await,
        ProjectCommand::Submit(args) => run::submit(project, args, out).await,
        ProjectCommand::Run(args) => run::run(project, args, out).await,
        ProjectCommand::Workloads(command) => workloads::run(project, command, out).await,
        ProjectCommand::Schedules(command) => schedules::run(project, command, out).await,
        ProjectCommand::Mailboxes(args) => mailboxes::run(project, args, out).await,
        ProjectCommand::Import(args) => import::run(project, args, out).await,
        ProjectCommand::Export(args) => export::run(project, args, out).await,
        ProjectCommand::Sql(args) => sql::run(project, args, out).await,
        ProjectCommand::Tools(command) => tools::run(project, command, out).await,
        ProjectCommand::Queries(command) => queries::run(project, command, out).await,
        ProjectCommand::Files(command) => files::run(project, command).await,
        ProjectCommand::Outbox(command) => outbox::run(project, command, out).await,
        ProjectCommand::Eval(args) => eval::run(project, args, out).await,
        ProjectCommand::Usage(args) => usage::run(project, args, out).await,
    }
}
