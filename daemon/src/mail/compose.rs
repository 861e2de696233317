//! Turns a letter of the outbox into a mail, in text and HTML.

use std::time::{Duration, SystemTime};

use askama::Template;
use clerkd_agents::{BatchState, Content, Letter, Notice};
use clerkd_store::{Posted, Status, Store};
use clerkd_tools::{FileRef, Message};
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Mailbox, MultiPart, SinglePart};

use crate::outbox::Failure;
use crate::show::one_line;

/// Base64 makes it a third larger, and many servers stop at 20 MB.
const MOST_ATTACHED: usize = 10 << 20;
/// By these a mailbox knows clerkd's own mail, and replies to it. Others' real orders are `auto-generated` too.
pub(crate) const OWN_HEADER: &str = "X-Clerkd";
pub(crate) const OWN_ID_ENDING: &str = ".clerkd";

const GREEN: &str = "#1a7f37";
const AMBER: &str = "#9a6700";
const RED: &str = "#cf222e";

#[derive(Template)]
#[template(path = "notice.txt")]
struct AsText<'a>(&'a Page<'a>);

#[derive(Template)]
#[template(path = "notice.html")]
struct AsHtml<'a>(&'a Page<'a>);

struct Page<'a> {
    notice: &'a Notice,
    headline: &'static str,
    colour: &'static str,
    records_heading: &'static str,
    /// What is saved, or what to do next.
    closing: Vec<String>,
}

pub(super) async fn message(item: &Posted, from: &Mailbox, store: &Store) -> Result<lettre::Message, Failure> {
    let Letter { to, content } = serde_json::from_str(&item.payload).map_err(Failure::lasting)?;
    let (Message { subject, text, html }, files) = match content {
        Content::Message(message) => (message, Vec::new()),
        Content::Notice(notice) => written_out(&notice).map_err(Failure::lasting)?,
    };
    let mut body = match html {
        Some(html) => MultiPart::alternative_plain_html(text, html),
        None => MultiPart::mixed().singlepart(SinglePart::plain(text)),
    };
    if !files.is_empty() {
        body = MultiPart::mixed().multipart(body);
    }
    for file in files {
        let bytes = store.blob(&file.hash).await.map_err(|fault| Failure::Passing(fault.to_string()))?;
        let kind = ContentType::parse(mime_guess::from_path(&file.name).first_or_octet_stream().as_ref())
            .map_err(Failure::lasting)?;
        body = body.singlepart(Attachment::new(file.name).body(bytes.to_vec(), kind));
    }
    let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.to_owned());
    let mut mail = lettre::Message::builder()
        .from(from.clone())
        .subject(one_line(&subject, 200))
        .message_id(Some(format!("<{}{OWN_ID_ENDING}@{}>", item.id, from.email.domain())))
        .date(SystemTime::UNIX_EPOCH + Duration::from_millis(item.created_at.unsigned_abs()))
        .raw_header(header("Auto-Submitted", "auto-generated"))
        .raw_header(header("X-Auto-Response-Suppress", "OOF, AutoReply"))
        .raw_header(header(OWN_HEADER, "sent"));
    for recipient in to {
        mail = mail.to(recipient.parse().map_err(Failure::lasting)?);
    }
    mail.multipart(body).map_err(Failure::lasting)
}

fn command(notice: &Notice, verb: &str) -> String {
    format!("clerkd workloads {verb} {}", crate::show::shell_word(&notice.id))
}

fn about_batch(notice: &Notice) -> (&'static str, &'static str, &'static str, Vec<String>) {
    let (headline, colour, next): (_, _, &[_]) = match (notice.batch, notice.status) {
        (Some(BatchState::Paused), _) => (
            "Batch paused",
            AMBER,
            &[("To go on", "approve"), ("To try the failed ones again", "retry"), ("To stop", "cancel")],
        ),
        (Some(BatchState::ChildrenWait), _) => {
            ("Batch waiting for a person", AMBER, &[("To see them", "list --status waiting --batch")])
        }
        (_, Status::Completed) => ("Batch completed", GREEN, &[]),
        _ => ("Batch ended with failures", RED, &[("To try the failed ones again", "retry")]),
    };
    let workbook = if notice.files.is_empty() { "" } else { " The workbook has each row with its outcome." };
    let saved = format!("What the completed ones have entered is saved.{workbook}");
    let steps = next.iter().map(|(purpose, verb)| format!("{purpose}: {}", command(notice, verb)));
    (headline, colour, "", [saved].into_iter().chain(steps).collect())
}

/// The mail, and the files that fit into it.
fn written_out(notice: &Notice) -> askama::Result<(Message, Vec<FileRef>)> {
    let command = |verb| command(notice, verb);
    let (headline, colour, records_heading, mut closing) = match notice.status {
        _ if notice.batch.is_some() => about_batch(notice),
        Status::Completed if notice.records.is_empty() => {
            ("Completed", GREEN, "", vec!["No record was changed.".to_owned()])
        }
        Status::Completed => ("Completed", GREEN, "Saved in the books", Vec::new()),
        Status::Waiting => {
            let next = if notice.asks {
                format!("To answer: {} \"…\"", command("answer"))
            } else {
                format!("To approve: {}", command("approve"))
            };
            let closing =
                vec!["Nothing has been saved yet.".to_owned(), next, format!("To reject: {}", command("reject"))];
            ("Waiting for a person", AMBER, "Held, and not saved", closing)
        }
        _ => (
            "Failed",
            RED,
            "",
            vec!["Nothing was saved in the books.".to_owned(), format!("To try again: {}", command("retry"))],
        ),
    };
    let (mut files, mut room) = (Vec::new(), MOST_ATTACHED);
    for file in &notice.files {
        match room.checked_sub(file.size).filter(|_| notice.status == Status::Completed || notice.batch.is_some()) {
            Some(left) => {
                room = left;
                files.push(file.clone());
            }
            None => closing.push(format!("{} is not attached; `clerkd files get` fetches it.", file.name)),
        }
    }
    let subject = match (&*notice.records, notice.status) {
        ([only], Status::Completed) => format!("{headline}: {} ({})", notice.id, only.record),
        _ => format!("{headline}: {}", notice.id),
    };
    let page = Page { notice, headline, colour, records_heading, closing };
    Ok((Message { subject, text: AsText(&page).render()?, html: Some(AsHtml(&page).render()?) }, files))
}
