//! The wire formats. Each is one implementation of [`Wire`], and none does any I/O.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::attachment::Part;
use crate::reply::is_object;
use crate::{Call, Ending, ModelError, ModelSettings, Reply, ToolDefinition, ToolResult, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Format {
    pub(crate) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
        }
    }

    /// Rebuilds a reply from its stored `raw`.
    pub fn read(self, raw: Box<RawValue>) -> Result<Reply, ModelError> {
        self.parse(raw).map_err(|error| {
            ModelError::Rejected(format!("a stored reply is not in the {self:?} format ({error}); retry the workload"))
        })
    }

    pub(crate) fn parse(self, raw: Box<RawValue>) -> serde_json::Result<Reply> {
        let Said { text, calls, ids, refusal, needs_mending } = self.wire().read(raw.get())?;
        let refusal = refusal.filter(|refusal| !refusal.is_empty());
        Ok(Reply { raw, text, calls, format: self, ids, refusal, needs_mending })
    }
}

pub(crate) trait Wire: Sync {
    /// The endpoint, below the base URL.
    fn path(&self, model: &str) -> String;
    /// A request whose last field is the array that messages are appended to. Null fields are left out.
    fn request(&self, settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Value;
    fn push_user(&self, messages: &mut Messages, parts: &[Part]);
    fn push_reply(&self, messages: &mut Messages, raw: &RawValue);
    fn push_results(&self, messages: &mut Messages, calls: &[Answered]);
    /// Takes a response's body apart.
    fn open<'a>(&self, body: &'a [u8]) -> serde_json::Result<Envelope<'a>>;
    fn read(&self, raw: &str) -> serde_json::Result<Said>;
    /// Gives a reply these calls' ids and well-formed arguments, and removes what the provider would refuse.
    fn mend(&self, raw: &mut Value, calls: &[Answered]) -> Option<()>;
    /// The `raw` for a reply that came in another format.
    fn compose(&self, text: Option<&str>, calls: &[Answered]) -> Value;
    /// Whether a result finds its call by id, rather than by position.
    fn needs_ids(&self) -> bool {
        true
    }
}

/// Messages as JSON, each after a comma.
#[derive(Default)]
pub(crate) struct Messages(pub Vec<u8>);

impl Messages {
    fn push(&mut self, message: &(impl Serialize + ?Sized)) {
        self.0.push(b',');
        serde_json::to_writer(&mut self.0, message).expect("messages have only text keys");
    }
}

pub(crate) struct Answered<'a> {
    pub id: &'a str,
    pub call: &'a Call,
    pub result: ToolResult<'a>,
}

pub(crate) struct Envelope<'a> {
    pub raw: &'a str,
    /// `None` if the provider gives no reason.
    pub ending: Option<Ending>,
    pub usage: Usage,
}

/// The content of a reply.
#[derive(Default)]
pub(crate) struct Said {
    text: String,
    calls: Vec<Call>,
    ids: Vec<String>,
    refusal: Option<String>,
    needs_mending: bool,
}

/// How a format writes arguments. The number counts the strings wrapped around the object.
#[derive(Clone, Copy)]
enum Encoded {
    AsObject = 0,
    AsString = 1,
}

impl Said {
    fn add_text(&mut self, text: Option<String>) {
        match text {
            Some(text) if self.text.is_empty() => self.text = text,
            Some(text) if !text.is_empty() => self.text.extend(["\n", &text]),
            _ => {}
        }
    }

    /// Accepts arguments that are missing, an object, a string, or a string encoded twice.
    fn add_call(&mut self, id: Option<String>, name: String, arguments: Option<&RawValue>, expected: Encoded) {
        let mut json = arguments.map_or("", RawValue::get).to_owned();
        let mut strings = 0;
        while strings < 2
            && json.starts_with('"')
            && let Ok(inner) = serde_json::from_str(&json)
        {
            json = inner;
            strings += 1;
        }
        self.needs_mending |= strings != expected as u8 || !is_object(&json);
        let arguments = if matches!(json.trim(), "" | "null") { "{}".to_owned() } else { json };
        self.calls.push(Call { name, arguments });
        self.ids.push(id.unwrap_or_default());
    }
}

/// Sorts a finish reason. One that is in neither list is never success.
fn ending(reason: &str, complete: &[&str], truncated: &[&str]) -> Ending {
    if complete.contains(&reason) {
        Ending::Complete
    } else if truncated.contains(&reason) {
        Ending::Truncated
    } else {
        Ending::Refused(format!("the provider stopped the reply with the reason {reason:?}"))
    }
}

/// Token counts as Chat Completions and Responses give them, under their two sets of names.
#[derive(Default, Deserialize)]
struct OpenaiTokens {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheTokens>,
    input_tokens_details: Option<CacheTokens>,
}

#[derive(Default, Deserialize)]
struct CacheTokens {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl OpenaiTokens {
    fn usage(self) -> Usage {
        let input = self.prompt_tokens.or(self.input_tokens);
        let cache = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        // Some servers count reasoning in the total alone.
        let not_input = self.total_tokens.zip(input).map(|(total, input)| total.saturating_sub(input));
        Usage {
            input_tokens: input.unwrap_or(0),
            cached_tokens: cache.cached_tokens.unwrap_or(0),
            cache_write_tokens: cache.cache_write_tokens.unwrap_or(0),
            output_tokens: self.completion_tokens.or(self.output_tokens).max(not_input).unwrap_or(0),
        }
    }
}

/// Sets fields of a JSON object; `None` if it is something else.
fn set<const N: usize>(object: &mut Value, fields: [(&str, Value); N]) -> Option<()> {
    object.as_object_mut()?.extend(fields.map(|(name, value)| (name.to_owned(), value)));
    Some(())
}

fn arguments_object(call: &Call) -> Value {
    serde_json::from_str(call.replayed_arguments()).unwrap_or_else(|_| Value::Object(serde_json::Map::new()))
}

fn is_blank(text: Option<&str>) -> bool {
    text.is_none_or(|text| text.trim().is_empty())
}

/// `None` for no items, because servers refuse an empty list.
fn list<T>(items: &[T], describe: impl Fn(&T) -> Value) -> Option<Vec<Value>> {
    (!items.is_empty()).then(|| items.iter().map(describe).collect())
}
