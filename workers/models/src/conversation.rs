//! A conversation, kept as the bytes of its request.
//!
//! Invariant: the same pushes give the same bytes, every call in them has one result under an id of its own, and
//! nothing that a reply has followed ever changes. Providers' caches and signed reasoning depend on that.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::attachment::Part;
use crate::wire::{Answered, History};
use crate::{Attachment, Format, ModelError, ModelSettings, Reply};

const NOT_RUN: ToolResult = ToolResult { text: "This call was not run.", is_error: true };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, Copy, Debug)]
pub struct ToolResult<'a> {
    pub text: &'a str,
    pub is_error: bool,
}

/// What all requests of one agent start with: options, tools and instructions.
#[derive(Debug)]
pub struct Prefix {
    format: Format,
    takes_pdfs: bool,
    /// A JSON object, cut off inside its last field, the array of messages.
    head: String,
}

impl Prefix {
    pub(crate) fn new(settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Self {
        let format = settings.format();
        let mut request = format.wire().request(settings, instructions, tools);
        if let Some(fields) = request.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let mut head = request.to_string();
        head.truncate(head.len() - "]}".len());
        Self { format, takes_pdfs: settings.takes_pdfs.unwrap_or(settings.provider.profile().takes_pdfs), head }
    }
}

#[derive(Clone)]
pub struct Conversation {
    prefix: Arc<Prefix>,
    history: History,
    /// The user message after the last round. It stays open, since many servers refuse two in a row.
    unanswered: Vec<Part>,
    /// Where that message starts in `history`.
    answered: usize,
    ids: HashSet<String>,
}

impl Conversation {
    pub fn new(prefix: Arc<Prefix>) -> Self {
        Self { prefix, history: History::default(), unanswered: Vec::new(), answered: 0, ids: HashSet::new() }
    }

    /// Adds what the user says. After an error nothing has been added.
    pub fn push_user(&mut self, text: &str, files: &[Attachment]) -> Result<(), ModelError> {
        let files = files.iter().map(|file| file.parts(self.prefix.takes_pdfs)).collect::<Result<Vec<_>, _>>()?;
        let text = if text.trim().is_empty() { "(no text)" } else { text };
        self.unanswered.push(Part::Text(text.to_owned()));
        self.unanswered.extend(files.into_iter().flatten());
        self.history.0.truncate(self.answered);
        self.prefix.format.wire().push_user(&mut self.history, &self.unanswered);
        Ok(())
    }

    /// Adds a reply and its calls' results, in call order. A call without a result is marked as not run.
    pub fn push_round(&mut self, reply: &Reply, results: &[ToolResult]) {
        if reply.is_empty() {
            return; // Providers refuse an empty message.
        }
        let wire = self.prefix.format.wire();
        let ids: Vec<String> = reply.ids.iter().map(|id| self.unique(id)).collect();
        let results = results.iter().copied().chain(std::iter::repeat(NOT_RUN));
        let calls = reply.calls.iter().zip(&ids).zip(results);
        let calls: Vec<_> = calls.map(|((call, id), result)| Answered { id, call, result }).collect();
        if reply.format != self.prefix.format {
            wire.push_reply(&mut self.history, &wire.compose(&reply.text, &calls));
        } else if reply.needs_mending || ids != reply.ids {
            wire.push_reply(&mut self.history, &wire.mend(&reply.raw, &calls));
        } else {
            wire.push_reply(&mut self.history, &reply.raw);
        }
        if !calls.is_empty() {
            wire.push_results(&mut self.history, &calls);
        }
        self.unanswered.clear();
        self.answered = self.history.0.len();
    }

    /// The provider's id, or a new one if that is missing or taken.
    fn unique(&mut self, id: &str) -> String {
        let (mut id, mut number) = (id.to_owned(), self.ids.len());
        while id.is_empty() || !self.ids.insert(id.clone()) {
            id = format!("call{number:05}");
            number += 1;
        }
        id
    }

    /// The request's JSON body.
    pub fn body(&self) -> Vec<u8> {
        let head = self.prefix.head.as_bytes();
        let first_comma = usize::from(head.ends_with(b"["));
        [head, self.history.0.get(first_comma..).unwrap_or_default(), b"]}"].concat()
    }
}
