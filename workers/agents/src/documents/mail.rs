//! A mail, taken apart into its text and its attachments.

use std::borrow::Cow;

use clerkd_models::Attachment;
use clerkd_tools::FileRef;
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Addr, Address, Encoding, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{has_ending, html};

const MOST_PARTS: usize = 500;
/// In pixels. A pasted screenshot is wider or higher.
const LARGEST_LOGO: usize = 320;
const LONGEST_NAME: usize = 200;
const SIGNATURES: [&str; 3] = ["pgp-signature", "pkcs7-signature", "x-pkcs7-signature"];

pub struct Mail<'a> {
    pub message: Message<'a>,
}

#[derive(Debug, thiserror::Error)]
pub enum UnreadableMail {
    #[error("it does not begin with the headers of a mail")]
    NoHeaders,
    #[error("it has more than {MOST_PARTS} parts")]
    TooManyParts,
    #[error("it is cut short or damaged at {0}")]
    Damaged(String),
}

impl<'a> Mail<'a> {
    pub fn open(raw: &'a [u8]) -> Result<Self, UnreadableMail> {
        // Counted before parsing, since the parser's result is as deep as the parts are nested.
        let is_type = |line: &&[u8]| line.get(..12).is_some_and(|name| name.eq_ignore_ascii_case(b"content-type"));
        if raw.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_start).filter(is_type).count() > MOST_PARTS {
            return Err(UnreadableMail::TooManyParts);
        }
        let raw = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
        let parsed = std::panic::catch_unwind(|| MessageParser::default().parse(raw)).ok().flatten();
        let is_mail = |message: &Message| message.headers().iter().any(|header| !header.name.is_other());
        let message =
            parsed.filter(|message| raw.contains(&b'\n') && is_mail(message)).ok_or(UnreadableMail::NoHeaders)?;
        // Half a base64 file is no file. Text that only lacks its closing boundary is common, and readable.
        let is_broken = |part: &&MessagePart| {
            part.is_encoding_problem
                && part.content_transfer_encoding().is_some_and(|it| it.eq_ignore_ascii_case("base64"))
        };
        if let Some(part) = message.parts.iter().find(is_broken) {
            return Err(UnreadableMail::Damaged(name(part)));
        }
        Ok(Self { message })
    }

    /// The headers that matter, and the body.
    pub fn text(&self) -> String {
        let message = &self.message;
        let logos: Vec<_> = message.attachments().filter(|part| is_logo(part)).map(name).collect();
        let headers = [
            ("From", message.from().map(addresses)),
            ("Reply-To", message.reply_to().map(addresses)),
            ("To", message.to().map(addresses)),
            ("Cc", message.cc().map(addresses)),
            ("Date", message.date().map(mail_parser::DateTime::to_rfc3339)),
            ("Subject", message.subject().map(str::to_owned)),
            ("Small pictures, left out", (!logos.is_empty()).then(|| logos.join(", "))),
        ];
        let line = |(label, value): (_, Option<String>)| Some(format!("{label}: {}\n", plain(&value?)));
        // Of two alternatives, one may be a stub that points to the other, or have lost a table's columns.
        let bodies = [&message.html_body, &message.text_body].map(|parts| self.body(parts));
        let fullest = bodies.into_iter().max_by_key(|body| body.split_whitespace().count()).unwrap_or_default();
        format!("{}\n{}", headers.into_iter().filter_map(line).collect::<String>(), fullest.trim())
    }

    /// Without logos and signatures. Each gets a name that is not among `names`, and is added to them.
    pub fn attachments(&self, names: &mut Vec<String>) -> Vec<FileRef> {
        let is_signature = |part: &MessagePart| subtype(part).is_some_and(|subtype| SIGNATURES.contains(&subtype));
        let mut files = Vec::new();
        for (position, part) in (0..).zip(&self.message.parts) {
            let is_body = self.is_body(position) && part.is_text();
            if !is_body && !part.is_multipart() && !is_logo(part) && !is_signature(part) {
                let file = FileRef::new(unique(&name(part), names), self.content(part).into_owned().into());
                names.push(file.name.clone());
                files.push(FileRef { is_enclosed: true, ..file });
            }
        }
        files
    }

    fn is_body(&self, position: u32) -> bool {
        self.message.text_body.contains(&position) || self.message.html_body.contains(&position)
    }

    fn body(&self, positions: &[u32]) -> String {
        let text = |part: &MessagePart| {
            let declared = part.text_contents().filter(|_| part.is_text())?;
            // Without a charset, the parser takes it for UTF-8.
            let detected = || Attachment { name: String::new(), bytes: self.content(part).into_owned().into() }.text();
            let text = declared.contains('\u{fffd}').then(detected).flatten().unwrap_or_else(|| declared.to_owned());
            Some(if part.is_text_html() { html::text(&text) } else { text.replace('\r', "") })
        };
        let parts = positions.iter().filter_map(|position| self.message.part(*position));
        parts.filter_map(text).collect::<Vec<_>>().join("\n").replace('\0', "")
    }

    /// As the sender had it. The parser gives text only after turning it into UTF-8, which may lose letters.
    fn content<'p>(&'p self, part: &'p MessagePart) -> Cow<'p, [u8]> {
        let range = part.offset_body as usize..part.offset_end as usize;
        let original = self.message.raw_message.get(range).filter(|_| part.is_text());
        let decoded = original.and_then(|raw| match part.encoding {
            Encoding::None => Some(raw.into()),
            Encoding::Base64 => base64_decode(raw).map(Cow::from),
            Encoding::QuotedPrintable => quoted_printable_decode(raw).map(Cow::from),
        });
        decoded.unwrap_or(part.contents().into())
    }
}

fn subtype<'p>(part: &'p MessagePart) -> Option<&'p str> {
    part.content_type()?.subtype()
}

/// A small picture that is shown within the body.
fn is_logo(part: &MessagePart) -> bool {
    let is_shown = part.content_disposition().map_or(part.content_id().is_some(), |how| how.is_inline());
    is_shown && imagesize::blob_size(part.contents()).is_ok_and(|size| size.width.max(size.height) <= LARGEST_LOGO)
}

fn addresses(list: &Address) -> String {
    let shown = |it: &Addr| match (it.name(), it.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    list.iter().map(shown).collect::<Vec<_>>().join(", ")
}

fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Its own name if it has one, without folders, and with the ending by which a mail or a page is known.
fn name(part: &MessagePart) -> String {
    let subject = || Some(part.message()?.subject()?.replace(['/', '\\'], " "));
    let given = part.attachment_name().and_then(|path| path.rsplit(['/', '\\']).next()).map(str::to_owned);
    let given = plain(&given.or_else(subject).unwrap_or_default());
    let name = Some(given.trim()).filter(|name| !name.is_empty()).unwrap_or("attachment");
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
    let ending = match (&part.body, subtype(part)) {
        (PartType::Message(_), _) if !has_ending(name, &["eml"]) => "eml",
        _ if name.contains('.') => return name.to_owned(),
        (_, Some("calendar")) => "ics",
        (_, Some(usual @ ("csv" | "gif" | "html" | "jpeg" | "pdf" | "png" | "xml"))) => usual,
        _ => return name.to_owned(),
    };
    format!("{name}.{ending}")
}

fn unique(wish: &str, taken: &[String]) -> String {
    let (stem, ending) = wish.split_at(wish.rfind('.').unwrap_or(wish.len()));
    let mut candidates = [wish.to_owned()].into_iter().chain((2..).map(|n| format!("{stem} ({n}){ending}")));
    candidates.find(|name| !taken.contains(name)).unwrap_or_default()
}
