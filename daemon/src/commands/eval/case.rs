//! A case: a workload and what must come of it, as a TOML file.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use chrono::NaiveDate;
use clerkd_agents::{Engine, Recording, Rehearsal, Submission};
use clerkd_books::{Catalog, Class, Rewind, Side, Table, Value, refuse, spelling};
use clerkd_store::Status;
use clerkd_tools::FileRef;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::records::{Action, Entry, Expected};
use crate::intake::files;

const OUTCOMES: [Status; 3] = [Status::Completed, Status::Waiting, Status::Failed];

pub(super) struct Case {
    pub(super) name: String,
    pub(super) submission: Submission,
    pub(super) outcome: Status,
    /// None if the draft does not matter.
    pub(super) records: Option<Vec<Expected>>,
    today: Option<NaiveDate>,
    answers: Vec<String>,
    rewind: Rewind,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    agent: String,
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<File>,
    email_recipients: Option<String>,
    expect: Option<String>,
    today: Option<toml::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    answers: Vec<String>,
    /// The workload that has already done this work.
    saved_from: Option<String>,
    outcome: Option<Status>,
    records: Option<Vec<RecordTable>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a path, or { name = ..., path = ... }")]
enum File {
    Path(PathBuf),
    Renamed { name: String, path: PathBuf },
}

type Fields = IndexMap<String, toml::Value>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordTable {
    table: String,
    #[serde(default)]
    action: Action,
    #[serde(default)]
    fields: Fields,
    lines: Option<Vec<Fields>>,
}

impl Case {
    pub(super) async fn read(path: &Path, engine: &Engine) -> Result<Self> {
        let file: CaseFile = toml::from_str(&std::fs::read_to_string(path)?)?;
        let outcome = file.outcome.unwrap_or(Status::Completed);
        if !OUTCOMES.contains(&outcome) {
            bail!("outcome must be completed, waiting or failed");
        }
        let records = match (outcome, file.records) {
            (Status::Failed, Some(_)) => bail!("a failed workload saves nothing, so the case cannot have records"),
            (Status::Completed, records) => Some(records.unwrap_or_default()),
            (_, records) => records,
        };
        let expected = |record: RecordTable| record.read(&engine.services.books.catalog);
        let folder = path.parent().unwrap_or(path);
        let submission = Submission {
            agent: Some(file.agent),
            text: Some(file.text),
            files: file.files.into_iter().map(|file| file.read(folder)).collect::<Result<_>>()?,
            email_recipients: file.email_recipients,
            expect: file.expect,
            ..Submission::default()
        };
        engine.check(submission.clone())?;

        let mut rewind = Rewind::default();
        if let Some(id) = &file.saved_from {
            if engine.store.workload(id).await?.is_some() {
                let original = engine.recording(id).await?;
                rewind = Rewind::of(&original.history.draft, original.was_committed()).await?;
            }
            rewind.ignores_twins = outcome == Status::Completed;
        }
        let today = file.today.map(|day| spelling::date(&text_of(&day)).map_err(|why| anyhow::anyhow!("today {why}")));
        Ok(Self {
            name: path.display().to_string(),
            records: records.map(|records| records.into_iter().map(expected).collect()).transpose()?,
            today: today.transpose()?,
            answers: file.answers,
            submission,
            outcome,
            rewind,
        })
    }

    pub(super) fn rehearsal(&self) -> Rehearsal {
        Rehearsal::new(self.today, self.answers.clone(), self.rewind.clone())
    }
}

/// Writes the case, and its files in a folder beside it.
pub(super) async fn save(mut recording: Recording, path: &Path) -> Result<()> {
    let outcome = match recording.workload.status {
        Status::Completed if recording.was_reviewed() => Status::Waiting,
        status if OUTCOMES.contains(&status) => status,
        status => bail!("it is {status}; only a completed, waiting or failed workload can be a case"),
    };
    if recording.history.run.rounds().next().is_none() {
        bail!("no model has worked on it; of a batch, save one of the children");
    }
    if path.exists() {
        bail!("{} exists; remove it, or choose another name", path.display());
    }
    let entries = Entry::all_of(&mut recording.history.draft).await?;
    let records = entries.iter().map(|entry| RecordTable::of(&entry.in_essence())).collect();
    let Submission { agent, text, files, email_recipients, expect, .. } = recording.submission.clone();
    let case = CaseFile {
        agent: agent.unwrap_or_default(),
        text: text.unwrap_or_default(),
        files: (1..).zip(&files).map(|(number, file)| File::write(file, number, path)).collect::<Result<_>>()?,
        email_recipients: email_recipients.filter(|list| !list.is_empty()),
        expect,
        today: recording.day().map(|day| toml_of(&day.into())),
        answers: recording.answers(),
        saved_from: Some(recording.workload.id.clone()),
        outcome: Some(outcome),
        records: recording.has_whole_draft().then_some(records),
    };
    write(path, toml::to_string(&case)?.as_bytes())
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = std::fs::create_dir_all(path.parent().unwrap_or(path));
    let written = folder.and_then(|()| std::fs::File::create(path)?.write_all(bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

impl File {
    fn read(self, folder: &Path) -> Result<FileRef> {
        Ok(match self {
            Self::Path(path) => files::read(&folder.join(path))?,
            Self::Renamed { name, path } => FileRef { name, ..files::read(&folder.join(path))? },
        })
    }

    /// The sender chose its name, which so cannot be trusted as a path.
    fn write(file: &FileRef, number: usize, case: &Path) -> Result<Self> {
        let is_plain = |c: char| c.is_alphanumeric() || " -_.,()".contains(c);
        let keeps_name = file.name.chars().all(is_plain) && !file.name.starts_with(['.', '_']);
        let folder = PathBuf::from(case.with_extension("files").file_name().unwrap_or_default());
        let path = folder.join(if keeps_name { file.name.clone() } else { format!("_{number}") });
        write(&case.with_file_name(&path), file.bytes.as_deref().unwrap_or_default())?;
        Ok(if keeps_name { Self::Path(path) } else { Self::Renamed { name: file.name.clone(), path } })
    }
}

impl RecordTable {
    fn read(self, catalog: &Catalog) -> clerkd_books::Result<Expected> {
        let table = catalog.resolve(&self.table)?;
        let lines = match (table.class, Side::of(table), self.lines) {
            (Class::DocumentLine, ..) => refuse!("give a document's lines as `lines` of its header"),
            (Class::Detail | Class::Ledger, ..) => refuse!("records of {} are not compared", table.name),
            (_, None, Some(_)) => refuse!("{} has no lines", table.name),
            (_, side, lines) => side.zip(lines).map(|(side, lines)| {
                lines.iter().map(|line| expected(&catalog[side.line], Action::Create, line, None)).collect()
            }),
        };
        expected(table, self.action, &self.fields, lines.transpose()?)
    }

    fn of(expected: &Expected) -> Self {
        let fields = |Expected { table, fields, .. }: &Expected| {
            fields.iter().map(|(position, value)| (table.fields[*position].name.clone(), toml_of(value))).collect()
        };
        let lines = expected.lines.as_ref().map(|lines| lines.iter().map(fields).collect());
        Self { table: expected.table.name.clone(), action: expected.action, fields: fields(expected), lines }
    }
}

fn expected(
    table: &Arc<Table>,
    action: Action,
    fields: &Fields,
    lines: Option<Vec<Expected>>,
) -> clerkd_books::Result<Expected> {
    let fields = table.parse_fields(&fields.iter().map(|(name, value)| (name, text_of(value))).collect::<Vec<_>>())?;
    let mut named = fields.iter().map(|(position, _)| &table.fields[*position]);
    if let Some(field) = named.find(|field| field.calculated.is_some() && table.class != Class::Document) {
        refuse!("{} of {} is calculated, and not part of a draft", field.name, table.name);
    }
    Ok(Expected::new(table, action, fields, lines))
}

fn text_of(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    }
}

/// Bare where TOML keeps the value exactly, and else as text.
fn toml_of(value: &Value) -> toml::Value {
    let text = value.to_string();
    let bare = text.parse().ok().filter(|bare| !matches!(value, Value::Text(_)) && text_of(bare) == text);
    bare.unwrap_or(toml::Value::String(text))
}
