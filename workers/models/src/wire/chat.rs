//! Chat Completions, the format of local servers and gateways.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Answered, Encoded, Envelope, History, Said, Wire, list_tools, to_raw, to_value, unknown_ending};
use crate::attachment::Part;
use crate::{Ending, ModelSettings, ToolDefinition, Usage};

pub(super) struct Chat;

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    choices: Vec<Choice<'a>>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    finish_reason: Option<&'a str>,
}

#[derive(Default, Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheTokens>,
}

#[derive(Default, Deserialize)]
struct CacheTokens {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Message<'a> {
    content: Option<String>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ToolCall<'a>>>,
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
            "max_tokens": settings.max_output_tokens,
            "reasoning_effort": settings.effort,
            "tools": list_tools(tools, |tool| json!({"type": "function", "function": tool})),
            "messages": [{"role": "system", "content": instructions}],
        })
    }

    fn push_user(&self, history: &mut History, parts: &[Part]) {
        // Every server takes a string; only those with vision are sure to take a list.
        let texts = parts.iter().map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None });
        if let Some(texts) = texts.collect::<Option<Vec<_>>>() {
            return history.push(&Sent::User { content: &texts.join("\n\n") });
        }
        let content = parts.iter().map(|part| match part {
            Part::Text(text) => json!({"type": "text", "text": text}),
            Part::Image(image) => json!({"type": "image_url", "image_url": {"url": image.data_url()}}),
            Part::Pdf(pdf) => json!({"type": "file", "file": {"filename": pdf.name, "file_data": pdf.data_url()}}),
        });
        history.push(&json!({"role": "user", "content": content.collect::<Value>()}));
    }

    fn push_reply(&self, history: &mut History, raw: &RawValue) {
        history.push(raw);
    }

    fn push_results(&self, history: &mut History, calls: &[Answered]) {
        for Answered { id, result, .. } in calls {
            history.push(&Sent::Tool { tool_call_id: id, content: result.text });
        }
    }

    fn open<'a>(&self, body: &'a str) -> serde_json::Result<Envelope<'a>> {
        let Response { choices, usage } = serde_json::from_str(body)?;
        let choice = choices.first();
        let ending = match choice.and_then(|choice| choice.finish_reason) {
            Some("stop" | "tool_calls") => Ending::Complete,
            Some("length") => Ending::Truncated,
            other => unknown_ending(other),
        };
        let tokens = usage.unwrap_or_default();
        let cache = tokens.prompt_tokens_details.unwrap_or_default();
        let usage = Usage {
            input_tokens: tokens.prompt_tokens.unwrap_or(0),
            cached_tokens: cache.cached_tokens.unwrap_or(0),
            cache_write_tokens: cache.cache_write_tokens.unwrap_or(0),
            output_tokens: tokens.completion_tokens.unwrap_or(0),
        };
        Ok(Envelope { raw: choice.and_then(|choice| choice.message).map_or("{}", RawValue::get), ending, usage })
    }

    fn read(&self, raw: &str) -> serde_json::Result<Said> {
        let message: Message = serde_json::from_str(raw)?;
        let mut said = Said::default();
        said.add_text(&message.content.unwrap_or_default());
        for ToolCall { id, function } in message.tool_calls.into_iter().flatten() {
            said.add_call(id, function.name, function.arguments, Encoded::AsString);
        }
        Ok(said)
    }

    fn mend(&self, raw: &RawValue, calls: &[Answered]) -> Box<RawValue> {
        let mut message = to_value(raw.get());
        for (listed, answered) in message["tool_calls"].as_array_mut().into_iter().flatten().zip(calls) {
            listed["id"] = answered.id.into();
            listed["function"]["arguments"] = answered.call.replayed_arguments().into();
        }
        to_raw(&message)
    }

    fn compose(&self, text: &str, calls: &[Answered]) -> Box<RawValue> {
        let listed = calls.iter().map(|Answered { id, call, .. }| {
            json!({"id": id, "type": "function", "function": {"name": call.name, "arguments": call.replayed_arguments()}})
        });
        to_raw(&json!({"role": "assistant", "content": text, "tool_calls": listed.collect::<Value>()}))
    }
}
