//! Anthropic's Messages format. A reply's `raw` is the list of content blocks.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Answered, Encoded, Envelope, Messages, Said, Wire, arguments_object, ending, is_blank, list, set};
use crate::attachment::{Media, Part};
use crate::{ModelSettings, ToolDefinition, Usage};

pub(super) struct Anthropic;

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    stop_reason: Option<&'a str>,
    usage: Tokens,
}

#[derive(Deserialize)]
struct Tokens {
    /// Without the tokens read from the cache or written to it.
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Block<'a> {
    r#type: &'a str,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Message<T> {
    role: &'static str,
    content: T,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "tool_result")]
struct ResultBlock<'a> {
    tool_use_id: &'a str,
    content: &'a str,
    is_error: bool,
}

impl Wire for Anthropic {
    fn path(&self, _model: &str) -> String {
        "messages".into()
    }

    fn request(&self, settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Value {
        // The mark on the instructions shares the prefix between workloads; the outer one follows the last message.
        let cache = json!({"type": "ephemeral"});
        let system = json!([{"type": "text", "text": instructions, "cache_control": cache}]);
        json!({
            "model": settings.model,
            "max_tokens": settings.output_cap(),
            "cache_control": cache,
            "thinking": settings.effort.as_ref().map(|_| json!({"type": "adaptive"})),
            "output_config": settings.effort.as_ref().map(|effort| json!({"effort": effort})),
            "tools": list(tools, |ToolDefinition { name, description, parameters }| {
                json!({"name": name, "description": description, "input_schema": parameters})
            }),
            "system": (!is_blank(Some(instructions))).then_some(system),
            "messages": [],
        })
    }

    fn push_user(&self, messages: &mut Messages, parts: &[Part]) {
        let source = |file: &Media| json!({"type": "base64", "media_type": file.media_type, "data": file.base64()});
        let content = list(parts, |part| match part {
            Part::Text(text) => json!({"type": "text", "text": text}),
            Part::Image(image) => json!({"type": "image", "source": source(image)}),
            Part::Pdf(pdf) => json!({"type": "document", "source": source(pdf)}),
        });
        messages.push(&Message { role: "user", content });
    }

    fn push_reply(&self, messages: &mut Messages, raw: &RawValue) {
        messages.push(&Message { role: "assistant", content: raw });
    }

    fn push_results(&self, messages: &mut Messages, calls: &[Answered]) {
        let blocks = calls.iter().map(|Answered { id, result, .. }| ResultBlock {
            tool_use_id: id,
            content: result.text,
            is_error: result.is_error,
        });
        messages.push(&Message { role: "user", content: blocks.collect::<Vec<_>>() });
    }

    fn open<'a>(&self, body: &'a [u8]) -> serde_json::Result<Envelope<'a>> {
        let Response { content, stop_reason, usage } = serde_json::from_slice(body)?;
        let cached_tokens = usage.cache_read_input_tokens.unwrap_or(0);
        let cache_write_tokens = usage.cache_creation_input_tokens.unwrap_or(0);
        let input_tokens =
            usage.input_tokens.unwrap_or(0).saturating_add(cached_tokens).saturating_add(cache_write_tokens);
        let complete = ["end_turn", "tool_use", "stop_sequence"];
        Ok(Envelope {
            raw: content.map_or("[]", RawValue::get),
            ending: stop_reason
                .map(|reason| ending(reason, &complete, &["max_tokens", "model_context_window_exceeded"])),
            usage: Usage {
                input_tokens,
                cached_tokens,
                cache_write_tokens,
                output_tokens: usage.output_tokens.unwrap_or(0),
            },
        })
    }

    fn read(&self, raw: &str) -> serde_json::Result<Said> {
        let mut said = Said::default();
        for block in serde_json::from_str::<Vec<Block>>(raw)? {
            match block.r#type {
                "text" if is_blank(block.text.as_deref()) => said.needs_mending = true,
                "text" => said.add_text(block.text),
                "tool_use" => said.add_call(block.id, block.name.unwrap_or_default(), block.input, Encoded::AsObject),
                _ => {}
            }
        }
        Ok(said)
    }

    fn mend(&self, blocks: &mut Value, calls: &[Answered]) -> Option<()> {
        let blocks = blocks.as_array_mut()?;
        blocks.retain(|block| block["type"] != "text" || !is_blank(block["text"].as_str()));
        let uses = blocks.iter_mut().filter(|block| block["type"] == "tool_use");
        uses.zip(calls).try_for_each(|(block, Answered { id, call, .. })| {
            set(block, [("id", json!(id)), ("input", arguments_object(call))])
        })
    }

    fn compose(&self, text: Option<&str>, calls: &[Answered]) -> Value {
        let uses = calls.iter().map(|Answered { id, call, .. }| {
            json!({"type": "tool_use", "id": id, "name": call.name, "input": arguments_object(call)})
        });
        text.map(|text| json!({"type": "text", "text": text})).into_iter().chain(uses).collect()
    }
}
