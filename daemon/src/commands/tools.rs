//! `clerkd tools`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clerkd_agents::Agent;
use clerkd_books::{Commit, Draft, Error, Verdict, refuse};
use clerkd_db::Batch;
use clerkd_tools::{Catalogue, Definition, Desk, Effect, FileRef, Reach, TOOLBOX_MARK, Work};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::exit::{Exit, misuse};
use crate::intake::files;
use crate::project::Project;
use crate::show::{Output, one_line, remark, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List every tool, or those that an agent is offered
    List {
        #[arg(long)]
        agent: Option<String>,
    },
    /// Run {"tool": …, "arguments": …} lines from standard input, all in one draft
    Call(CallArgs),
    /// Print the tools of one of your tables, to paste into the configuration
    Copy { table: String },
}

#[derive(clap::Args)]
pub(crate) struct CallArgs {
    /// With this agent's tools and grants, not an operator's
    #[arg(long)]
    agent: Option<String>,
    /// Save the draft if every call succeeds and the final checks pass
    #[arg(long)]
    commit: bool,
    /// Save it even if it would be held for review
    #[arg(long, requires = "commit")]
    approve: bool,
    /// A file that the calls can attach (repeatable)
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    tool: String,
    arguments: Option<Box<RawValue>>,
}

/// An operator at the tools.
struct Session<'a> {
    project: &'a Project,
    agent: Option<&'a Agent>,
    draft: Draft,
    desk: Desk,
    files: Vec<FileRef>,
}

pub(crate) async fn run(project: &Project, command: Command, out: Output) -> Result<Exit> {
    let agent = |name: Option<String>| name.map(|name| project.engine.agent(&name)).transpose().map_err(misuse);
    match command {
        Command::List { agent: name } => {
            let tools = definitions(&project.engine.catalogue, agent(name)?).await;
            let row = |tool: &Definition| {
                vec![tool.name.clone(), one_line(tool.description.split(". ").next().unwrap_or_default(), 90)]
            };
            out.print(&tools, |tools| table(&["Tool", "What it does"], tools.iter().map(row).collect()))
                .map(|()| Exit::Done)
        }
        Command::Copy { table } => {
            let copy =
                clerkd_tools::copy_tools(&project.engine.services, &project.config.tool_settings(), &table).await;
            out.print(&copy.map_err(misuse)?, String::clone).map(|()| Exit::Done)
        }
        Command::Call(args) => {
            let agent = agent(args.agent)?;
            let mut draft = if args.commit { project.engine.draft() } else { project.engine.draft().dry() };
            draft.grants = agent.map_or(draft.grants, |agent| agent.grants.clone());
            let files = args.files.iter().map(|path| files::read(path)).collect::<Result<_, _>>().map_err(misuse)?;
            let mut session = Session { project, agent, draft, desk: Desk::default(), files };
            match session.answer_lines().await? {
                true if args.commit => session.commit(args.approve).await,
                true => Ok(Exit::Done),
                false => Ok(Exit::Failed),
            }
        }
    }
}

/// A server that cannot be reached leaves its tools out.
async fn definitions(catalogue: &Catalogue, agent: Option<&Agent>) -> Vec<Definition> {
    let (mut tools, entries) = match agent {
        Some(agent) => (agent.offered.clone(), agent.settings.tools.clone()),
        None => (
            catalogue.tools().map(|tool| tool.definition().clone()).collect(),
            catalogue.toolboxes().iter().map(|toolbox| format!("{}{TOOLBOX_MARK}*", toolbox.name())).collect(),
        ),
    };
    for entry in entries.chunks(1) {
        tools.extend(catalogue.listed(entry).await.inspect_err(|error| remark(error)).unwrap_or_default());
    }
    tools
}

impl Session<'_> {
    /// Says whether every call succeeded.
    async fn answer_lines(&mut self) -> Result<bool> {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        let mut all_well = true;
        while let Some(line) = lines.next_segment().await? {
            if line.trim_ascii().is_empty() {
                continue;
            }
            let answer = match self.call(&line).await {
                Ok((result, effects)) => {
                    effects.iter().try_for_each(|effect| self.take_effect(effect))?;
                    format!(r#"{{"ok":true,"result":{}}}"#, result.replace('\n', " "))
                }
                Err(Error::Refused(error)) => {
                    all_well = false;
                    serde_json::json!({ "ok": false, "error": error }).to_string()
                }
                Err(Error::Fault(fault)) => return Err(fault.into()),
            };
            writeln!(std::io::stdout().lock(), "{answer}")?;
        }
        Ok(all_well)
    }

    async fn call(&mut self, line: &[u8]) -> Result<(String, Vec<Effect>), Error> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let Line { tool: name, arguments } = match serde_json::from_slice(line) {
            Ok(line) => line,
            Err(error) => refuse!(r#"each line must be like {{"tool": "lookup_data", "arguments": {{}}}}: {error}"#),
        };
        let tool = self.project.engine.catalogue.get(&name)?;
        match tool.reach() {
            _ if self.agent.is_some_and(|agent| !agent.tools.contains_key(&name) && !agent.is_given(&name)) => {
                refuse!("this agent has no tool {name}")
            }
            Reach::Mails => refuse!("{name} needs a workload with recipients; use `clerkd run --notify`"),
            Reach::Once | Reach::Repeatable if self.draft.is_dry() => {
                refuse!("{name} acts outside clerkd, so it needs --commit")
            }
            _ => {}
        }
        let work = Work {
            services: &self.project.engine.services,
            draft: &mut self.draft,
            desk: &self.desk,
            files: &self.files,
            idempotency_key: &format!("{:032x}", fastrand::u128(..)),
            effects: Vec::new(),
        };
        work.perform(&*tool, arguments.as_deref().map_or("{}", RawValue::get)).await
    }

    /// There is no workload to keep an Agent Work file with, so it goes to a folder.
    fn take_effect(&mut self, effect: &Effect) -> Result<()> {
        self.desk.apply(effect);
        if let Effect::File(FileRef { name, bytes: Some(bytes), .. }) = effect {
            let folder = self.project.config.data_folder().join("agent-work");
            let file = folder.join(std::path::Path::new(name).file_name().unwrap_or_default());
            let written = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&file, bytes));
            written.with_context(|| format!("cannot write {}", file.display()))?;
            remark(format_args!("Saved {}", file.display()));
        }
        Ok(())
    }

    async fn commit(mut self, approve: bool) -> Result<Exit> {
        let doubts = self.agent.map(|agent| agent.doubts(&self.draft, false)).unwrap_or_default();
        let with_files = |batch: &mut Batch| {
            self.files
                .iter()
                .for_each(|file| clerkd_store::keep_blob(batch, &file.hash, file.bytes.clone().unwrap_or_default()));
        };
        let mut approved = Vec::new();
        loop {
            let commit =
                Commit { doubts: doubts.clone(), approved: &approved, with: Some(&with_files), ..Commit::default() };
            let (exit, why) = match self.draft.commit(commit).await? {
                Verdict::Committed => return Ok(Exit::Done),
                Verdict::Review(found) if approve => {
                    remark(format_args!("Approved:\n{}", found.join("\n")));
                    approved = found;
                    continue;
                }
                Verdict::Review(found) => {
                    (Exit::Waiting, format!("{}\n--approve saves it all the same.", found.join("\n")))
                }
                Verdict::Incomplete(gaps) => (Exit::Failed, gaps.join("\n")),
                Verdict::Stale(why) => (Exit::Failed, why),
            };
            remark(format_args!("Nothing was saved:\n{why}"));
            return Ok(exit);
        }
    }
}
