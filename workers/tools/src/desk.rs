//! What an agent has in front of it between calls, and the effects that calls have outside the draft.
//!
//! Invariant: a desk is the fold of its agent's effects, so the journal alone restores it.

use bytes::Bytes;
use clerkd_books::Link;
use clerkd_sheets::Sheet;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const LONGEST_NAME: usize = 60;

#[derive(Default)]
pub struct Desk {
    /// The current data context.
    pub context: Option<Link>,
    pub(crate) sheet: Sheet,
    pub(crate) mails: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Focus(Option<Link>),
    NewSheet,
    /// A cell of the sheet, and its value.
    Cell(String, String),
    /// An Agent Work file. It is kept whatever becomes of the draft.
    File(FileRef),
    /// A mail to the workload's recipients. It is sent only if the draft is committed.
    Mail(Message),
}

/// A file, which is stored by its hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRef {
    pub name: String,
    pub hash: String,
    pub size: usize,
    /// It came inside a mail, and was not chosen for the workload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_enclosed: bool,
    /// The content, until it is stored.
    #[serde(skip)]
    pub bytes: Option<Bytes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub subject: String,
    pub text: String,
    /// Already sanitised.
    pub html: Option<String>,
}

impl Desk {
    pub fn apply(&mut self, effect: &Effect) {
        match effect {
            Effect::Focus(link) => self.context.clone_from(link),
            Effect::NewSheet => self.sheet = Sheet::default(),
            // The call has checked it against this very sheet.
            Effect::Cell(cell, value) => drop(self.sheet.set(cell, value)),
            Effect::Mail(_) => self.mails += 1,
            Effect::File(_) => {}
        }
    }
}

impl FileRef {
    pub fn new(name: String, bytes: Bytes) -> Self {
        let hash = hex::encode(Sha256::digest(&bytes));
        Self { name, hash, size: bytes.len(), is_enclosed: false, bytes: Some(bytes) }
    }

    /// A name with this extension that is safe in any folder, URL and mail header, made from a wished-for one.
    pub(crate) fn safe_name(wish: &str, extension: &str) -> String {
        let name = wish.rsplit(['/', '\\']).next().unwrap_or(wish).trim();
        let stem = name.rsplit_once('.').filter(|(_, own)| own.eq_ignore_ascii_case(extension)).map_or(name, |it| it.0);
        let safe = |c: char| if c.is_alphanumeric() || " -.,()".contains(c) { c } else { '_' };
        let stem: String = stem.chars().map(safe).take(LONGEST_NAME).collect();
        match stem.trim_matches(['.', ' ', '-']) {
            "" => format!("output.{extension}"),
            stem => format!("{stem}.{extension}"),
        }
    }
}
