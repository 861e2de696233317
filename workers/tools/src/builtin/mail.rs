//! Mail to the workload's recipients.
//!
//! Invariant: opening a mail runs nothing and fetches nothing, and the model never picks who gets it.

use ammonia::{Builder, UrlRelative};
use clerkd_books::{Result, refuse};
use mail_parser::decoders::html::html_to_text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Effect, Message, Reach, Scalar, TypedTool, Work};

const LONGEST_SUBJECT: usize = 250;
const MOST_BYTES: usize = 100 << 10;
const MOST_MAILS: usize = 20;
const MOST_TAGS: usize = 5_000;
/// A parser repeats each of these that has attributes and is left open in every later paragraph.
const REPEATED: [&str; 13] =
    ["b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"];
const MOST_REPEATED: usize = 100;
/// None of these can name a URL.
const STYLES: [&str; 7] =
    ["background-color", "border", "border-collapse", "color", "font-weight", "padding", "text-align"];
/// After these, the text alternative starts a new line.
const BLOCKS: [&str; 11] = ["div", "h1", "h2", "h3", "h4", "h5", "h6", "li", "pre", "table", "tr"];

/// Email the workload's recipients. The mail leaves when the workload completes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SendEmail {
    subject: Scalar,
    body: Scalar,
    /// Whether the body is HTML.
    #[schemars(with = "Option<bool>")]
    html: Option<Scalar>,
}

impl TypedTool for SendEmail {
    const NAME: &'static str = "send_email_notification";
    const REACH: Reach = Reach::Mails;
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let words = self.subject.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let subject = words.collect::<Vec<_>>().join(" ");
        if subject.is_empty() || subject.chars().count() > LONGEST_SUBJECT {
            refuse!("the subject must have 1 to {LONGEST_SUBJECT} characters");
        }
        if self.body.len() > MOST_BYTES {
            refuse!("the body holds at most {} KB; shorten it, and put long lists in a sheet", MOST_BYTES >> 10);
        }
        if work.desk.mails >= MOST_MAILS {
            refuse!("an agent sends at most {MOST_MAILS} mails; say the rest in your final answer");
        }
        let (text, html) = match &*self.html.unwrap_or_default().to_lowercase() {
            "" | "false" => (self.body.0, None),
            "true" => {
                let html = super::blocking(move || sanitised(&self.body)).await??;
                (as_text(&html), Some(html))
            }
            _ => refuse!("html must be true or false"),
        };
        work.effects.push(Effect::Mail(Message { subject, text, html }));
        Ok(json!({ "queued": true }))
    }
}

fn sanitised(html: &str) -> Result<String> {
    let tags = || html.split('<').skip(1);
    let names = tags().filter_map(|tag| tag.split('>').next()?.split_once([' ', '\t', '\n', '\r', '\x0c', '/']));
    let repeated = names.filter(|(name, _)| REPEATED.iter().any(|known| known.eq_ignore_ascii_case(name)));
    let is_simple = tags().count() <= MOST_TAGS && repeated.count() <= MOST_REPEATED;
    match is_simple.then(|| cleaned(html)).filter(|html| html.len() <= 4 * MOST_BYTES) {
        Some(html) => Ok(html),
        None => refuse!("the HTML is too intricate; use under {MOST_TAGS} tags, and style cells rather than words"),
    }
}

fn cleaned(html: &str) -> String {
    Builder::default()
        .rm_tags(["img", "map", "area"])
        .add_clean_content_tags(["title"])
        .url_schemes(["http", "https", "mailto"].into())
        .url_relative(UrlRelative::Deny)
        .add_generic_attributes(["style"])
        .filter_style_properties(STYLES.into())
        .clean(html)
        .to_string()
}

/// Sanitised HTML spells each end tag in one way.
fn as_text(html: &str) -> String {
    let cells_apart = html.replace("</td>", " </td>").replace("</th>", " </th>");
    let broken = BLOCKS.iter().fold(cells_apart, |html, tag| html.replace(&format!("</{tag}>"), "<br>"));
    html_to_text(&broken).trim().lines().map(str::trim).collect::<Vec<_>>().join("\n")
}
