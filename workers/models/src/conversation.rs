//! A conversation, kept as the bytes of its request.
//!
//! Invariant: the same pushes give the same bytes, every call in them has one result under an id of its own, and
//! nothing that a reply has followed ever changes. Providers' caches and signed reasoning depend on that.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::attachment::Part;
use crate::endpoint::Chunks;
use crate::wire::{Answered, Messages};
use crate::{Attachment, Format, ModelError, ModelSettings, Reply};

const TAIL: &str = "]}";
const GREETING: &str = "This is a connection test. Call no tool, and answer with the word OK.";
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
    takes_pdfs: Option<bool>,
    /// A JSON object, cut off inside its last field, the array of messages.
    head: Bytes,
}

impl Prefix {
    pub(crate) fn new(settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Self {
        let format = settings.format();
        let mut request = format.wire().request(settings, instructions, tools);
        if let Some(fields) = request.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let mut head = request.to_string();
        head.truncate(head.len() - TAIL.len());
        Self {
            format,
            takes_pdfs: settings.takes_pdfs.or(settings.provider.profile().takes_pdfs.then_some(true)),
            head: head.into(),
        }
    }
}

#[derive(Clone)]
pub struct Conversation {
    prefix: Arc<Prefix>,
    /// The messages of each push. Requests share these, and copy nothing.
    history: Vec<Bytes>,
    /// The user message that ends `history`, if one does. It stays open, since many servers refuse two in a row.
    unanswered: Vec<Part>,
    ids: HashSet<String>,
    has_media: bool,
}

impl Conversation {
    pub fn new(prefix: Arc<Prefix>) -> Self {
        Self { prefix, history: Vec::new(), unanswered: Vec::new(), ids: HashSet::new(), has_media: false }
    }

    /// Adds what the user says; after an error, nothing. Large files take long enough to need a blocking thread.
    pub fn push_user(&mut self, text: &str, files: &[Attachment]) -> Result<(), ModelError> {
        let files = files.iter().map(|file| file.parts(self.prefix.takes_pdfs)).collect::<Result<Vec<_>, _>>()?;
        if !self.unanswered.is_empty() {
            self.history.pop();
        }
        self.unanswered.push(Part::Text(if text.trim().is_empty() { "(no text)" } else { text }.to_owned()));
        self.unanswered.extend(files.into_iter().flatten());
        self.has_media |= self.unanswered.iter().any(|part| !matches!(part, Part::Text(_)));
        let mut messages = Messages::default();
        self.prefix.format.wire().push_user(&mut messages, &self.unanswered);
        self.append(messages);
        Ok(())
    }

    /// Adds a reply and its calls' results, in call order. A call without a result is marked as not run.
    pub fn push_round(&mut self, reply: &Reply, results: &[ToolResult]) {
        if reply.is_empty() {
            return; // Providers refuse an empty message.
        }
        let wire = self.prefix.format.wire();
        let is_native = reply.format == self.prefix.format;
        let ids: Vec<String> = match (is_native, wire.needs_ids()) {
            (true, true) => reply.ids.iter().map(|id| self.unique(id)).collect(),
            (true, false) => reply.ids.clone(),
            (false, _) => reply.ids.iter().map(|_| self.unique("")).collect(),
        };
        let results = results.iter().copied().chain(std::iter::repeat(NOT_RUN));
        let calls = reply.calls.iter().zip(&ids).zip(results);
        let calls: Vec<_> = calls.map(|((call, id), result)| Answered { id, call, result }).collect();

        let length = reply.raw.get().len() + calls.iter().map(|call| call.result.text.len() + 64).sum::<usize>();
        let mut messages = Messages(Vec::with_capacity(length + length / 4));
        if is_native && !reply.needs_mending && ids == reply.ids {
            wire.push_reply(&mut messages, &reply.raw);
        } else {
            let native = serde_json::from_str(reply.raw.get()).ok().filter(|_| is_native);
            let mended = native.and_then(|mut raw| wire.mend(&mut raw, &calls).map(|()| raw));
            let text = Some(reply.text.as_str()).filter(|text| !text.trim().is_empty());
            let raw = mended.unwrap_or_else(|| wire.compose(text, &calls));
            wire.push_reply(&mut messages, &to_raw_value(&raw).unwrap_or_default());
        }
        if !calls.is_empty() {
            wire.push_results(&mut messages, &calls);
        }
        self.unanswered = Vec::new();
        self.append(messages);
    }

    /// The request's JSON body.
    pub fn body(&self) -> Vec<u8> {
        Vec::from(self.chunks().0).concat()
    }

    pub(crate) fn chunks(&self) -> Chunks {
        let (head, tail) = (self.prefix.head.clone(), Bytes::from_static(TAIL.as_bytes()));
        Chunks([head].into_iter().chain(self.history.iter().cloned()).chain([tail]).collect())
    }

    /// The same agent, asked something harmless.
    pub(crate) fn canary(&self) -> Self {
        Self::greeting(Arc::clone(&self.prefix))
    }

    pub(crate) fn greeting(prefix: Arc<Prefix>) -> Self {
        let mut messages = Messages::default();
        prefix.format.wire().push_user(&mut messages, &[Part::Text(GREETING.to_owned())]);
        let mut conversation = Self::new(prefix);
        conversation.append(messages);
        conversation
    }

    /// Whether a server that reports `tokens` has cut the prompt without saying so. Ollama does: to its context size
    /// or to half of that, so the count lands beside a power of two, and is far too low for the text.
    pub(crate) fn was_cut_to(&self, tokens: u64) -> bool {
        let is_at_an_edge = (11..24).any(|power| tokens.abs_diff(1 << power) <= 8);
        self.prefix.format == Format::Chat && is_at_an_edge && !self.has_media && self.chunks().bytes() > 6 * tokens
    }

    fn append(&mut self, Messages(json): Messages) {
        let opens_the_array = self.history.is_empty() && self.prefix.head.ends_with(b"[");
        self.history.push(Bytes::from(json).slice(usize::from(opens_the_array)..));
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
}
