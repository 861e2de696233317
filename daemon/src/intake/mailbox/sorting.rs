//! Which messages ask for work, and when two are the same.

use chrono::{DateTime, Utc};
use mail_parser::{Message, MessagePart, MimeHeaders};
use sha2::{Digest, Sha256};

use crate::intake::origin::HASH_DIGITS;
use crate::mail::{OWN_HEADER, OWN_ID_ENDING};

/// How Exchange begins an out-of-office reply, which it marks only as `auto-generated`.
const REPLY_SUBJECTS: [&str; 10] = [
    "automatic reply:",
    "automatisch antwoord:",
    "automatische antwort:",
    "automatisk svar:",
    "automatiskt svar:",
    "autosvar:",
    "out of office autoreply:",
    "respuesta automática:",
    "risposta automatica:",
    "réponse automatique",
];

/// Why a message starts nothing. `Auto-Submitted: auto-generated`, `Precedence: bulk` and an empty return path are no
/// reason by themselves, since systems send real orders and invoices with them.
pub(super) fn asks_for_nothing(message: &Message) -> Option<&'static str> {
    let header = |name| message.header_raw(name).map(|value| value.trim().to_lowercase());
    let begins = |name, value| header(name).is_some_and(|own| own.starts_with(value));
    let is_ours = |id: &str| id.contains(&format!("{OWN_ID_ENDING}@"));
    let (answered, has_no_return) = (header("In-Reply-To"), begins("Return-Path", "<>"));
    let sender = sender(message).to_lowercase();
    let subject = message.subject().unwrap_or_default().to_lowercase();

    let is_own = header(OWN_HEADER).is_some() || message.message_id().is_some_and(is_ours);
    let is_report = message.is_content_type("multipart", "report")
        || header("X-Failed-Recipients").is_some()
        || sender.starts_with("mailer-daemon")
        || (has_no_return && sender.starts_with("postmaster@"));
    let is_reply = begins("Auto-Submitted", "auto-replied")
        || begins("Precedence", "auto_reply")
        || header("X-Autoreply").or(header("X-Autorespond")).is_some_and(|value| value != "no")
        || REPLY_SUBJECTS.iter().any(|start| subject.starts_with(start))
        || answered.is_some_and(|id| has_no_return || (is_ours(&id) && begins("Auto-Submitted", "auto-")));
    [(is_own, "clerkd sent it"), (is_report, "it is a bounce or a receipt"), (is_reply, "it is an automatic reply")]
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
}

pub(super) fn sender<'a>(message: &'a Message) -> &'a str {
    message.from().and_then(|from| from.first()?.address()).unwrap_or_default()
}

/// Made of what the sender wrote, since servers add headers and may encode a message anew. Without a Message-ID, only
/// the time of arrival tells a second order from a copy of the first.
pub(super) fn digest(message: &Message, arrived: Option<DateTime<Utc>>) -> String {
    let id = message.message_id().map_or_else(|| arrived.unwrap_or_default().timestamp().to_string(), str::to_owned);
    let date = message.date().map(mail_parser::DateTime::to_timestamp).unwrap_or_default().to_string();
    let headers = [&id, &date, sender(message), message.subject().unwrap_or_default()].map(str::as_bytes);
    hash(headers.into_iter().chain(message.parts.iter().map(MessagePart::contents)))
}

pub(super) fn hash<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let hash = pieces.into_iter().fold(Sha256::new(), |hash, piece| hash.chain_update(Sha256::digest(piece)));
    hex::encode(&hash.finalize()[..HASH_DIGITS / 2])
}

#[test]
fn replies_and_bounces_are_told_from_what_systems_send() {
    let why = |headers: &str| {
        let text = format!("{headers}\nTo: orders@example.com\n\nHello");
        asks_for_nothing(&mail_parser::MessageParser::default().parse(&text).unwrap()).unwrap_or("work")
    };
    for (headers, expected) in [
        ("Auto-Submitted: auto-generated\nPrecedence: bulk\nReturn-Path: <>", "work"),
        ("Auto-Submitted: auto-generated\nIn-Reply-To: <po@example.com>", "work"),
        ("Auto-Submitted: no\nIn-Reply-To: <1.clerkd@example.com>", "work"),
        ("From: postmaster@shop.example\nSubject: Out of office soon, so please ship today", "work"),
        ("auto-submitted: Auto-Replied (vacation)", "automatic reply"),
        ("Subject: =?utf-8?q?R=C3=A9ponse_automatique_:?= PO-1", "automatic reply"),
        ("Auto-Submitted: auto-generated\nIn-Reply-To: <1.clerkd@example.com>", "automatic reply"),
        ("Return-Path: <>\nIn-Reply-To: <po@example.com>", "automatic reply"),
        ("Content-Type: multipart/report; boundary=b", "bounce"),
        ("From: Mail Delivery <MAILER-DAEMON@example.com>", "bounce"),
        ("X-Clerkd: sent", "clerkd"),
        ("Message-ID: <1.clerkd@example.com>", "clerkd"),
    ] {
        assert!(why(headers).contains(expected), "{headers}: {}", why(headers));
    }
}
