//! Chat Completions, the format of local servers and gateways. A reply's `raw` is the assistant message.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Answered, Encoded, Envelope, Messages, OpenaiTokens, Said, Wire, ending, list, set};
use crate::attachment::Part;
use crate::{ModelSettings, ToolDefinition};

pub(super) struct Chat;

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    choices: Vec<Choice<'a>>,
    usage: Option<OpenaiTokens>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    finish_reason: Option<&'a str>,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: Option<&'a str>,
    /// A string, or from some servers a list of parts.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ToolCall<'a>>>,
}

#[derive(Deserialize)]
struct ContentPart {
    text: Option<String>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    id: Option<String>,
    #[serde(borrow)]
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Sent<'a> {
    User { content: &'a str },
    Tool { tool_call_id: &'a str, content: &'a str },
}

impl Wire for Chat {
    fn path(&self, _model: &str) -> String {
        "chat/completions".into()
    }

    fn request(&self, settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Value {
        json!({
            "model": settings.model,
            "max_tokens": settings.output_cap(),
            "reasoning_effort": settings.effort,
            "tools": list(tools, |tool| json!({"type": "function", "function": tool})),
            "messages": [{"role": "system", "content": instructions}],
        })
    }

    fn push_user(&self, messages: &mut Messages, parts: &[Part]) {
        // Every server takes a string; only those with vision are sure to take a list.
        let texts = parts.iter().map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None });
        if let Some(texts) = texts.collect::<Option<Vec<_>>>() {
            return messages.push(&Sent::User { content: &texts.join("\n\n") });
        }
        let content = list(parts, |part| match part {
            Part::Text(text) => json!({"type": "text", "text": text}),
            Part::Image(image) => json!({"type": "image_url", "image_url": {"url": image.data_url()}}),
            Part::Pdf(pdf) => json!({"type": "file", "file": {"filename": pdf.name, "file_data": pdf.data_url()}}),
        });
        messages.push(&json!({"role": "user", "content": content}));
    }

    fn push_reply(&self, messages: &mut Messages, raw: &RawValue) {
        messages.push(raw);
    }

    fn push_results(&self, messages: &mut Messages, calls: &[Answered]) {
        for Answered { id, result, .. } in calls {
            messages.push(&Sent::Tool { tool_call_id: id, content: result.text });
        }
    }

    fn open<'a>(&self, body: &'a [u8]) -> serde_json::Result<Envelope<'a>> {
        let Response { choices, usage } = serde_json::from_slice(body)?;
        let (message, reason) = choices.first().map_or((None, None), |choice| (choice.message, choice.finish_reason));
        Ok(Envelope {
            raw: message.map_or("{}", RawValue::get),
            ending: reason.map(|reason| ending(reason, &["stop", "tool_calls"], &["length", "model_length"])),
            usage: usage.unwrap_or_default().usage(),
        })
    }

    fn read(&self, raw: &str) -> serde_json::Result<Said> {
        let Message { role, content, refusal, tool_calls } = serde_json::from_str(raw)?;
        let needs_mending = role != Some("assistant") || tool_calls.as_ref().is_some_and(Vec::is_empty);
        let mut said = Said { refusal, needs_mending, ..Said::default() };
        match content.map(RawValue::get) {
            Some(parts) if parts.starts_with('[') => {
                serde_json::from_str::<Vec<ContentPart>>(parts)?.into_iter().for_each(|part| said.add_text(part.text));
            }
            text => said.add_text(text.map(serde_json::from_str).transpose()?),
        }
        for ToolCall { id, function } in tool_calls.into_iter().flatten() {
            said.add_call(id, function.name, function.arguments, Encoded::AsString);
        }
        Ok(said)
    }

    fn mend(&self, message: &mut Value, calls: &[Answered]) -> Option<()> {
        set(message, [("role", "assistant".into())])?;
        if calls.is_empty() {
            message.as_object_mut()?.shift_remove("tool_calls");
        }
        for (index, Answered { id, call, .. }) in calls.iter().enumerate() {
            let listed = message.get_mut("tool_calls")?.get_mut(index)?;
            set(listed, [("id", json!(id)), ("type", "function".into())])?;
            set(listed.get_mut("function")?, [("arguments", call.replayed_arguments().into())])?;
        }
        Some(())
    }

    fn compose(&self, text: Option<&str>, calls: &[Answered]) -> Value {
        let mut message = json!({"role": "assistant", "content": text});
        if let Some(listed) = list(calls, |Answered { id, call, .. }| {
            let function = json!({"name": call.name, "arguments": call.replayed_arguments()});
            json!({"id": id, "type": "function", "function": function})
        }) {
            message["tool_calls"] = listed.into();
        }
        message
    }
}
