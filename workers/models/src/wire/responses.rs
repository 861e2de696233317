//! OpenAI's Responses format, which Azure and xAI also speak. A reply's `raw` is the list of output items.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Answered, Encoded, Envelope, Messages, OpenaiTokens, Said, Wire, ending, list, set};
use crate::attachment::Part;
use crate::{ModelSettings, ToolDefinition};

pub(super) struct Responses;

#[derive(Deserialize)]
struct Response<'a> {
    status: &'a str,
    incomplete_details: Option<Incomplete<'a>>,
    #[serde(borrow)]
    output: Option<&'a RawValue>,
    usage: Option<OpenaiTokens>,
}

#[derive(Deserialize)]
struct Incomplete<'a> {
    reason: Option<&'a str>,
}

#[derive(Deserialize)]
struct Item<'a> {
    r#type: &'a str,
    content: Option<Vec<Content>>,
    call_id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Content {
    text: Option<String>,
    refusal: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function_call_output")]
struct CallOutput<'a> {
    call_id: &'a str,
    output: &'a str,
}

impl Wire for Responses {
    fn path(&self, _model: &str) -> String {
        "responses".into()
    }

    fn request(&self, settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Value {
        // Without the flag the provider tries strict mode, which open maps of fields cannot meet.
        let tools = list(
            tools,
            |ToolDefinition { name, description, parameters }| json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false}),
        );
        // Sends one agent's requests to the machines that have cached its prefix.
        let cache_key = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(json!([instructions, tools]).to_string()));
        json!({
            "model": settings.model,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": cache_key,
            "max_output_tokens": settings.output_cap(),
            "reasoning": settings.effort.as_ref().map(|effort| json!({"effort": effort})),
            "instructions": instructions,
            "tools": tools,
            "input": [],
        })
    }

    fn push_user(&self, messages: &mut Messages, parts: &[Part]) {
        let content = list(parts, |part| match part {
            Part::Text(text) => json!({"type": "input_text", "text": text}),
            Part::Image(image) => json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"}),
            Part::Pdf(pdf) => json!({"type": "input_file", "filename": pdf.name, "file_data": pdf.data_url()}),
        });
        messages.push(&json!({"role": "user", "content": content}));
    }

    fn push_reply(&self, messages: &mut Messages, raw: &RawValue) {
        let items = raw.get().strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or_default();
        messages.0.push(b',');
        messages.0.extend_from_slice(items.as_bytes());
    }

    fn push_results(&self, messages: &mut Messages, calls: &[Answered]) {
        for Answered { id, result, .. } in calls {
            messages.push(&CallOutput { call_id: id, output: result.text });
        }
    }

    fn open<'a>(&self, body: &'a [u8]) -> serde_json::Result<Envelope<'a>> {
        let Response { status, incomplete_details, output, usage } = serde_json::from_slice(body)?;
        let reason = incomplete_details.and_then(|details| details.reason).unwrap_or(status);
        Ok(Envelope {
            raw: output.map_or("[]", RawValue::get),
            ending: Some(ending(reason, &["completed"], &["max_output_tokens", "incomplete"])),
            usage: usage.unwrap_or_default().usage(),
        })
    }

    fn read(&self, raw: &str) -> serde_json::Result<Said> {
        let mut said = Said::default();
        for item in serde_json::from_str::<Vec<Item>>(raw)? {
            if item.r#type == "function_call" {
                said.add_call(item.call_id, item.name.unwrap_or_default(), item.arguments, Encoded::AsString);
            }
            for Content { text, refusal } in item.content.filter(|_| item.r#type == "message").into_iter().flatten() {
                said.add_text(text);
                said.refusal = said.refusal.or(refusal);
            }
        }
        Ok(said)
    }

    fn mend(&self, items: &mut Value, calls: &[Answered]) -> Option<()> {
        let listed = items.as_array_mut()?.iter_mut().filter(|item| item["type"] == "function_call");
        listed.zip(calls).try_for_each(|(item, Answered { id, call, .. })| {
            set(item, [("call_id", json!(id)), ("arguments", call.replayed_arguments().into())])
        })
    }

    fn compose(&self, text: Option<&str>, calls: &[Answered]) -> Value {
        let calls = calls.iter().map(|Answered { id, call, .. }| {
            json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": call.replayed_arguments()})
        });
        text.map(|text| json!({"role": "assistant", "content": text})).into_iter().chain(calls).collect()
    }
}
