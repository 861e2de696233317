//! A workload, as commands show it.

use std::fmt::Write;

use anyhow::Result;
use chrono::{DateTime, Local, Utc};
use clerkd_agents::{Engine, Progress, Request, Wait, Written};
use clerkd_store::{Posted, Spending, Status, Store, Workload};
use serde::{Deserialize, Serialize};

use super::timeline::Activity;
use super::{indented, one_line, shell_word, table, time};

#[derive(Serialize)]
pub(crate) struct Overview {
    pub(crate) id: String,
    pub(crate) status: Status,
    agent: String,
    dry_run: bool,
    priority: i64,
    created_at: DateTime<Utc>,
    ended_at: Option<DateTime<Utc>>,
    summary: Option<String>,
    error: Option<String>,
    /// Why it is waiting or queued.
    reason: Option<String>,
    links: Vec<Link>,
    files: Vec<File>,
    usage: Spending,
    /// The parent, for a child of a batch.
    batch: Option<String>,
    /// For the parent of a batch.
    progress: Option<Progress>,
}

#[derive(Serialize, Deserialize)]
struct Link {
    table: String,
    key: Vec<serde_json::Value>,
}

#[derive(Serialize)]
struct File {
    name: String,
    size: i64,
}

#[derive(Serialize)]
pub(crate) struct Detail {
    #[serde(flatten)]
    pub(crate) overview: Overview,
    text: String,
    recipients: Vec<String>,
    /// What is committed, held for review, or in a dry run thrown away.
    draft: Vec<Written>,
    activity: Vec<Activity>,
    outbox: Vec<Posted>,
    #[serde(skip)]
    more_records: usize,
    #[serde(skip)]
    waiting: Option<Wait>,
}

impl Overview {
    pub(crate) async fn of(workloads: Vec<Workload>, store: &Store) -> Result<Vec<Self>> {
        let ids: Vec<_> = workloads.iter().map(|workload| &*workload.id).collect();
        let mut files = std::collections::HashMap::<_, Vec<_>>::new();
        for file in store.files(&ids).await? {
            files.entry(file.workload_id).or_default().push(File { name: file.name, size: file.size });
        }
        let overview = |workload: Workload| {
            Ok(Self {
                links: serde_json::from_str(workload.links.as_deref().unwrap_or("[]"))?,
                files: files.remove(&workload.id).unwrap_or_default(),
                progress: workload.progress.as_deref().map(serde_json::from_str).transpose()?,
                batch: workload.batch,
                id: workload.id,
                status: workload.status,
                agent: workload.agent,
                dry_run: workload.dry_run,
                priority: workload.priority,
                created_at: time(workload.created_at),
                ended_at: workload.ended_at.map(time),
                summary: workload.summary,
                error: workload.error,
                reason: workload.reason,
                usage: workload.spending,
            })
        };
        workloads.into_iter().map(overview).collect()
    }

    pub(crate) fn table(workloads: &[Self]) -> String {
        let row = |it: &Self| {
            let outcome = it.error.as_ref().or(it.reason.as_ref()).or(it.summary.as_ref());
            let created = it.created_at.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string();
            let outcome = one_line(outcome.map_or("", String::as_str), 60);
            vec![
                it.id.clone(),
                it.status.to_string(),
                it.agent.clone(),
                created,
                it.usage.model_calls.to_string(),
                outcome,
            ]
        };
        match workloads {
            [] => "No workloads.".to_owned(),
            _ => table(&["Id", "Status", "Agent", "Created", "Rounds", "Outcome"], workloads.iter().map(row).collect()),
        }
    }
}

impl Detail {
    pub(crate) async fn of(id: &str, engine: &Engine) -> Result<Self> {
        let workload = engine.workload(id).await?;
        let Request { text, recipients, .. } = serde_json::from_str(&workload.request)?;
        let history = engine.history(id, &workload.agent).await?;
        let (draft, more_records) = match workload.status {
            Status::Completed | Status::Waiting => Written::list(&history.draft).await?,
            _ => Default::default(),
        };
        // A running workload's row lags behind its journal.
        let spending = if workload.progress.is_some() { workload.spending } else { history.run.spending };
        let workload = Workload { spending, ..workload };
        Ok(Self {
            overview: Overview::of(vec![workload], &engine.store).await?.remove(0),
            activity: history.run.steps.iter().map(Activity::of).collect(),
            outbox: engine.store.posts_of(id).await?,
            waiting: history.run.waiting,
            text,
            recipients,
            draft,
            more_records,
        })
    }

    /// Why it has failed or cannot go on.
    pub(crate) fn trouble(&self) -> Option<&String> {
        self.overview.error.as_ref().or(self.overview.reason.as_ref())
    }

    /// Everything: the request, each step, and the outcome.
    pub(crate) fn story(&self) -> String {
        let steps: String = self.activity.iter().map(Activity::to_string).collect();
        format!(
            "Request to {}:\n{}\n\n{steps}\n{}",
            self.overview.agent,
            indented(&one_line(&self.text, 600), 2),
            self.outcome()
        )
    }

    pub(crate) fn outcome(&self) -> String {
        let it = &self.overview;
        let (dry, usage) = (if it.dry_run { " (a dry run: nothing was saved)" } else { "" }, it.usage);
        let verb = if it.status == Status::Failed { "has" } else { "is" };
        let mut text = format!("Workload {} {verb} {}{dry}.\n", it.id, it.status);
        let words = self.trouble().or(it.summary.as_ref());
        text.extend(words.map(|words| format!("{}\n", indented(words, 2))));
        text.extend(
            it.progress.as_ref().filter(|_| it.status == Status::Running).map(|progress| format!("  {progress}.\n")),
        );
        let held = if it.status == Status::Completed && !it.dry_run { "" } else { "Not saved: " };
        for record in &self.draft {
            let about = if record.about.is_empty() { String::new() } else { format!(" ({})", record.about) };
            let amount = record.amount.as_ref().map(|amount| format!(": {amount}")).unwrap_or_default();
            let _ = writeln!(text, "{held}{} {}{about}{amount}", record.action, record.record);
            for (detail, amount) in &record.details {
                let _ = writeln!(text, "  {detail}{}{amount}", if amount.is_empty() { "" } else { " = " });
            }
        }
        text.extend((self.more_records > 0).then(|| format!("and {} more records\n", self.more_records)));
        let id = shell_word(&it.id);
        text.extend(
            it.files.iter().map(|file| format!("File: clerkd files get {id} {0} > {0}\n", shell_word(&file.name))),
        );
        for mail in &self.outbox {
            let state = if mail.status == "sent" { "" } else { " not delivered:" };
            let _ =
                writeln!(text, "{:?}{state} {}", mail.outlet, mail.note.as_deref().unwrap_or("it is in the outbox"));
        }
        if usage.model_calls > 0 {
            let cost = if usage.cost > 0 { format!(", cost {}", usage.money()) } else { String::new() };
            let _ = writeln!(
                text,
                "{} model calls, {} tokens in, {} out{cost}",
                usage.model_calls, usage.input_tokens, usage.output_tokens
            );
        }
        text + &self.next_step(&id)
    }

    fn next_step(&self, id: &str) -> String {
        match (self.overview.status, &self.waiting) {
            _ if self.overview.dry_run => String::new(),
            (Status::Queued, _) => {
                format!("Next: a daemon takes it, or `clerkd workloads resume {id}`; to drop it, `cancel`.")
            }
            (Status::Waiting, Some(Wait::Question(_))) => {
                format!("Next: `clerkd workloads answer {id} TEXT`, or `reject`.")
            }
            (Status::Waiting, Some(Wait::Children(_))) => {
                format!("Next: `clerkd workloads list --status waiting --batch {id}`.")
            }
            (Status::Failed, _) if self.overview.progress.is_some() => {
                format!("Next: `clerkd workloads retry {id}` tries the failed ones again.")
            }
            (Status::Waiting, _) => format!("Next: `clerkd workloads approve {id}`, or `reject`."),
            _ => String::new(),
        }
    }
}
