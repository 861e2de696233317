//! The wire formats. Each is one implementation of [`Wire`], and none does any I/O.

mod chat;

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
        &chat::Chat
    }

    /// Rebuilds a reply from its stored `raw`.
    pub fn read(self, raw: Box<RawValue>) -> Result<Reply, ModelError> {
        let Said { text, calls, ids, needs_mending } = self.wire().read(raw.get()).map_err(|error| {
            ModelError::Rejected(format!("a reply is not in the {self:?} format ({error}); run the workload again"))
        })?;
        Ok(Reply { raw, text, calls, format: self, ids, needs_mending })
    }
}

pub(crate) trait Wire: Sync {
    /// The endpoint, below the base URL.
    fn path(&self, model: &str) -> String;
    /// A request whose last field is the array that messages are appended to. Null fields are left out.
    fn request(&self, settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Value;
    fn push_user(&self, history: &mut History, parts: &[Part]);
    fn push_reply(&self, history: &mut History, raw: &RawValue);
    fn push_results(&self, history: &mut History, calls: &[Answered]);
    /// Takes a response's body apart.
    fn open<'a>(&self, body: &'a str) -> serde_json::Result<Envelope<'a>>;
    fn read(&self, raw: &str) -> serde_json::Result<Said>;
    /// `raw` with the given ids and well-formed arguments, and without what the provider would refuse.
    fn mend(&self, raw: &RawValue, calls: &[Answered]) -> Box<RawValue>;
    /// The `raw` for a reply that came in another format.
    fn compose(&self, text: &str, calls: &[Answered]) -> Box<RawValue>;
}

/// Messages as JSON, each after a comma.
#[derive(Clone, Default)]
pub(crate) struct History(pub Vec<u8>);

impl History {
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
    pub ending: Ending,
    pub usage: Usage,
}

/// The text and calls of a reply.
#[derive(Default)]
pub(crate) struct Said {
    text: String,
    calls: Vec<Call>,
    ids: Vec<String>,
    needs_mending: bool,
}

/// How a format writes arguments: as a string that holds JSON, or as an object.
#[derive(Clone, Copy)]
enum Encoded {
    AsString,
}

impl Said {
    fn add_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Accepts arguments that are missing, an object, a string, or a string encoded twice.
    fn add_call(&mut self, id: Option<String>, name: String, arguments: Option<&RawValue>, expected: Encoded) {
        let mut json = arguments.map_or("", RawValue::get).to_owned();
        let mut decodings = 0;
        while decodings < 2
            && json.starts_with('"')
            && let Ok(inner) = serde_json::from_str(&json)
        {
            json = inner;
            decodings += 1;
        }
        self.needs_mending |= decodings != 1 + expected as u8 || !is_object(&json);
        let arguments = if matches!(json.trim(), "" | "null") { "{}".to_owned() } else { json };
        self.calls.push(Call { name, arguments });
        self.ids.push(id.unwrap_or_default());
    }
}

fn unknown_ending(reason: Option<&str>) -> Ending {
    Ending::Refused(format!("the reply ended with the reason {:?}", reason.unwrap_or("none")))
}

fn to_raw(value: &Value) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

fn to_value(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// Null for no tools, because servers refuse an empty list.
fn list_tools(tools: &[ToolDefinition], describe: impl Fn(&ToolDefinition) -> Value) -> Option<Vec<Value>> {
    (!tools.is_empty()).then(|| tools.iter().map(describe).collect())
}
