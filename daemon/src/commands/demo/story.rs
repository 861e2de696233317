//! What the demo prints. All of it is read back from the journal, the books and the mail.

use anyhow::{Context, Result};
use clerkd_agents::{Step, StepKind};
use clerkd_books::Value;
use clerkd_store::Status;
use mail_parser::MessageParser;

use super::Message;
use crate::commands::init::{CONFIG, DEFAULT_MODEL, program};
use crate::project::Project;
use crate::show::{call_names, one_line, shell_word, table};

const WIDTH: usize = 100;
/// Where an agent's answer starts.
const MARGIN: usize = 6;
const MESSAGE_LINES: usize = 12;
const OWN_ORDER: &str = "Millbrook Library needs 6 bookcases and a floor lamp, PO 88";

const ENTERED: [&str; 3] = [
    "SELECT [No.] AS [Sales order], [Sell-to Customer Name] AS Customer, [External Document No.] AS Reference,
        [Requested Delivery Date] AS Delivery, Amount FROM [Sales Header] ORDER BY 1",
    "SELECT [No.] AS [Purchase invoice], [Buy-from Vendor Name] AS Vendor, [Vendor Invoice No.] AS Reference,
        [Due Date] AS Due, Amount FROM [Purchase Header] ORDER BY 1",
    "SELECT [Document No.] AS Journal, [Account No.] AS Account, Description, Amount
        FROM [Gen. Journal Line] ORDER BY [Line No.]",
];

pub(super) async fn opening(project: &Project, model: Option<&str>) -> Result<String> {
    let stand_in = "an offline stand-in, which reads by simple rules; everything else is the real thing";
    let names = async |query| anyhow::Ok(flowed(rows(project, query).await?.1.concat(), ",", 11));
    Ok(format!(
        "Three agents enter the paperwork of Larchfield Furniture, an invented company.\n\n\
         Model      {}\nFolder     {}\nCustomers  {}\nItems      {}",
        model.unwrap_or(stand_in),
        project.config.folder.display(),
        names("SELECT Name FROM Customer ORDER BY [No.]").await?,
        names("SELECT Description FROM Item ORDER BY [No.]").await?,
    ))
}

/// The message, each agent's turn, and the outcome.
pub(super) async fn workload(project: &Project, message: &Message<'_>) -> Result<String> {
    let workload = project.engine.workload(message.id).await?;
    let steps = project.engine.history(message.id, &workload.agent).await?.run.steps;
    let lines = message.text.lines().filter(|line| !line.trim().is_empty()).take(MESSAGE_LINES);
    let mut text = heading(message.id);
    text.extend(lines.map(|line| format!("│ {}\n", flowed(line.split_whitespace(), "", 2).replace("\n ", "\n│"))));
    text.extend(steps.chunk_by(|one, next| one.worker == next.worker).filter_map(|turn| told(&workload.agent, turn)));
    let has_saved = workload.links.is_some_and(|links| links != "[]");
    let why = workload.error.or(workload.reason).or(workload.summary).unwrap_or_default();
    let rightly = if message.should_complete { "" } else { ", as it should" };
    let outcome = match workload.status {
        Status::Completed if !message.should_complete => "✗ Completed, though it should have failed.".to_owned(),
        Status::Completed if has_saved => "✓ Checked, saved and mailed.".to_owned(),
        Status::Completed => format!("✓ Completed, with nothing to save: {why}"),
        Status::Failed => format!("✗ Failed{rightly}, and nothing is saved. {why}"),
        Status::Waiting => format!("? Waits for a person{rightly}, and nothing is saved. {why}"),
        _ => format!("✗ Stopped. {why}"),
    };
    Ok(text + &flowed(outcome.split_whitespace(), "", 2))
}

/// A delegate's calls and its answer. The top agent's own steps show in the arrows and the outcome.
fn told(top: &str, turn: &[Step]) -> Option<String> {
    let worker = &turn.first().filter(|step| step.depth > 0)?.worker;
    let replies = turn.iter().filter_map(|step| match &step.kind {
        StepKind::Round { reply, .. } => Some(reply),
        _ => None,
    });
    let tools: Vec<_> = replies.clone().flat_map(|reply| &reply.calls).map(|call| call.name.clone()).collect();
    let answer = replies.filter(|reply| reply.calls.is_empty()).flat_map(|reply| reply.text.lines());
    let answer = answer.filter(|line| !line.trim().is_empty()).map(|line| one_line(line, WIDTH - MARGIN - 2));
    let answer = flowed(answer, ";", MARGIN);
    let answer = if answer.is_empty() { answer } else { format!("\n{:MARGIN$}{answer}", "") };
    Some(format!("  {top} → {worker}, which calls {}{answer}\n", call_names(&tools)))
}

/// The books, the mail about one workload, and what to try next.
pub(super) async fn closing(project: &Project, id: &str) -> Result<String> {
    let mut tables = Vec::new();
    for query in ENTERED {
        let (columns, rows) = rows(project, query).await?;
        tables.extend((!rows.is_empty()).then(|| table(&columns, rows) + "\n"));
    }
    let mut text = if tables.is_empty() { String::new() } else { heading("in the books") + &tables.join("\n") };
    if let Some(post) = project.engine.store.posts_of(id).await?.first() {
        let file = std::fs::read(project.config.data_folder().join(format!("mail/{}.eml", post.id)))?;
        let mail = MessageParser::new().parse(&file).context("the mail cannot be read")?;
        let body = mail.body_text(0).unwrap_or_default();
        // The rest repeats what is on the screen already.
        let lines = body.lines().take_while(|line| !line.starts_with("The ") || !line.ends_with(':'));
        text += &heading("the first mail (all are in the folder, under clerkd-data/mail)");
        text += &format!("│ Subject: {}\n", mail.subject().unwrap_or_default());
        text.extend(lines.filter(|line| !line.is_empty()).map(|line| format!("│ {line}\n")));
    }
    let clerkd = shell_word(&program().to_string_lossy());
    let config = shell_word(&project.config.folder.join(CONFIG.path).to_string_lossy());
    Ok(format!(
        "{text}{}\
         Every step    {clerkd} workloads show {id} --config {config}\n\
         Your order    {clerkd} demo --text \"{OWN_ORDER}\"\n\
         A real model  {clerkd} demo --model {DEFAULT_MODEL}\n\
         Your project  {clerkd} init my-project",
        heading("next")
    ))
}

async fn rows(project: &Project, query: &str) -> Result<(Vec<String>, Vec<Vec<String>>)> {
    let found = project.engine.services.sql.query(&project.engine.draft(), query).await?;
    let cell = |value: &Value| match value {
        Value::Decimal(amount) => format!("{amount:.2}"),
        other => other.to_string(),
    };
    Ok((found.columns, found.rows.iter().map(|row| row.iter().map(cell).collect()).collect()))
}

fn heading(title: &str) -> String {
    format!("\n{:─<WIDTH$}\n", format!("── {title} "))
}

/// Joins pieces with a mark and a space, into lines that start at `margin` and break only between pieces.
fn flowed(pieces: impl IntoIterator<Item = impl AsRef<str>>, mark: &str, margin: usize) -> String {
    let (mut text, mut column) = (String::new(), margin);
    for piece in pieces {
        let width = piece.as_ref().chars().count() + mark.len() + 1;
        if !text.is_empty() && column + width > WIDTH + 1 {
            text += &format!("{mark}\n{:margin$}", "");
            column = margin;
        } else if !text.is_empty() {
            text += &format!("{mark} ");
        }
        text += piece.as_ref();
        column += width;
    }
    text
}
