//! What recipients are told. The records come from the draft that was committed, never from a model's words.

use clerkd_books::{Change, Class, Draft, Fault, Record, Result, Side, Value};
use clerkd_db::Batch;
use clerkd_store::{Outlet, Status};
use clerkd_tools::{FileRef, Message};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::Request;
use crate::ending::Subject;

const RECORDS_LISTED: usize = 200;
const LINES_LISTED: usize = 30;
/// In characters. A model's words must not make the mail too large for its server.
const LONGEST_WORDS: usize = 20_000;

/// A mail in the outbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Letter {
    pub to: Vec<String>,
    pub content: Content,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Notice(Notice),
    /// Written by an agent.
    Message(Message),
}

/// A workload has ended, or waits for a person.
#[derive(Debug, Serialize, Deserialize)]
pub struct Notice {
    pub id: String,
    pub agent: String,
    pub status: Status,
    /// The start of the workload's text.
    pub request: String,
    pub summary: Option<String>,
    /// Why it failed or waits.
    pub why: Option<String>,
    /// Whether it waits for an answer rather than an approval.
    pub asks: bool,
    /// Set for a batch that has had children.
    pub batch: Option<BatchState>,
    pub records: Vec<Written>,
    /// How many more records there are than those listed.
    pub more_records: usize,
    pub files: Vec<FileRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchState {
    Paused,
    ChildrenWait,
    Ended,
}

/// One record of a draft, for people.
#[derive(Debug, Serialize, Deserialize)]
pub struct Written {
    /// Created, Changed or Deleted.
    pub action: String,
    pub record: String,
    pub about: String,
    pub amount: Option<String>,
    /// A document's lines, or the fields that change: each a text and an amount.
    pub details: Vec<(String, String)>,
}

impl Content {
    /// Adds the mail to a write.
    pub(crate) fn post(self, batch: &mut Batch, workload: &str, to: &[String]) -> Result<(), Fault> {
        let letter = serde_json::to_string(&Letter { to: to.to_vec(), content: self })?;
        clerkd_store::post(batch, Outlet::Mail, workload, &uuid::Uuid::now_v7().simple().to_string(), &letter);
        Ok(())
    }
}

impl Notice {
    /// With no summary, records or files.
    pub(crate) fn new(subject: &Subject<'_>, request: &Request, status: Status, why: Option<&str>) -> Self {
        Self {
            id: subject.lease.id.to_string(),
            agent: subject.agent.to_owned(),
            status,
            request: request.text.chars().take(500).collect(),
            summary: None,
            why: why.map(abridged),
            asks: false,
            batch: None,
            records: Vec::new(),
            more_records: 0,
            files: Vec::new(),
        }
    }
}

pub(crate) fn abridged(words: &str) -> String {
    match words.char_indices().nth(LONGEST_WORDS) {
        Some((end, _)) => format!("{}… (`clerkd workloads show` has the rest)", &words[..end]),
        None => words.to_owned(),
    }
}

impl Written {
    /// The draft's first records, and how many more there are.
    pub async fn list(draft: &Draft) -> Result<(Vec<Self>, usize)> {
        let mut listed = Vec::new();
        for change in draft.main_changes().take(RECORDS_LISTED) {
            listed.push(Self::of(change, draft).await?);
        }
        Ok((listed, draft.main_changes().count().saturating_sub(RECORDS_LISTED)))
    }

    async fn of(change: &Change, draft: &Draft) -> Result<Self> {
        let record = change.record();
        let action = match (&change.before, &change.after) {
            (None, _) => "Created",
            (_, None) => "Deleted",
            _ => "Changed",
        };
        let mut details = changed_fields(change);
        let (about, amount) = match Side::of(&record.table) {
            Some(side) => {
                let lines = draft.lines(record).await?;
                details.extend(lines.iter().take(LINES_LISTED).map(|line| describe_line(side, line)));
                details.extend(
                    (lines.len() > LINES_LISTED)
                        .then(|| (format!("and {} more lines", lines.len() - LINES_LISTED), String::new())),
                );
                let total = money(lines.iter().map(|line| line.decimal("Line Amount")).sum());
                let about = present(record, [side.party_name].iter().chain(side.references));
                (about, Some(format!("{total} {}", record["Currency Code"]).trim_end().to_owned()))
            }
            None if record.table.class == Class::Journal => (
                present(record, &["Document No.", "Account No.", "Item No.", "Description"]),
                Some(money(record.decimal("Amount"))),
            ),
            None => (present(record, &["Name", "Description"]), None),
        };
        Ok(Self { action: action.to_owned(), record: record.to_string(), about, amount, details })
    }
}

fn changed_fields(change: &Change) -> Vec<(String, String)> {
    let record = change.record();
    let describe = |position: usize| match &change.before {
        Some(before) => format!(
            "{}: \"{}\" → \"{}\"",
            record.table.fields[position].name, before.values[position], record.values[position]
        ),
        None => format!("{}: {}", record.table.fields[position].name, record.values[position]),
    };
    let speaks_for_itself = change.before.is_none() && matches!(record.table.class, Class::Document | Class::Journal);
    let fields = change.changed_fields().filter(|position| !speaks_for_itself && !record.table.key.contains(position));
    fields.map(|position| (describe(position), String::new())).collect()
}

fn describe_line(side: &Side, line: &Record) -> (String, String) {
    if !line.has("No.") {
        return (line.text("Description").to_owned(), String::new());
    }
    let discount =
        if line.has("Line Discount %") { format!(", less {}%", line["Line Discount %"]) } else { String::new() };
    let (quantity, price) =
        (present(line, &["Quantity", "Unit of Measure Code"]).replace(',', ""), money(line.decimal(side.price)));
    (
        format!("{quantity} × {} ({}) at {price}{discount}", line["Description"], line["No."]),
        money(line.decimal("Line Amount")),
    )
}

/// Those of the fields that the record has and that are not blank.
fn present<'a>(record: &Record, fields: impl IntoIterator<Item = &'a &'a str>) -> String {
    let values =
        fields.into_iter().filter(|field| record.table.has(field) && record.has(field)).map(|field| &record[field]);
    values.map(Value::to_string).collect::<Vec<_>>().join(", ")
}

/// With at least two decimals, and no digit lost.
fn money(amount: Decimal) -> String {
    format!("{amount:.*}", amount.normalize().scale().max(2) as usize)
}
