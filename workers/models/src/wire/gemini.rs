//! Gemini's `generateContent` format. A reply's `raw` is the list of parts.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Answered, Encoded, Envelope, Messages, Said, Wire, arguments_object, ending, is_blank, list, set};
use crate::attachment::Part;
use crate::{ModelSettings, ToolDefinition, Usage};

/// What Gemini accepts in place of a signature, on calls that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    #[serde(default, borrow)]
    candidates: Vec<Candidate<'a>>,
    prompt_feedback: Option<Feedback<'a>>,
    #[serde(default)]
    usage_metadata: Tokens,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Option<&'a str>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback<'a> {
    block_reason: Option<&'a str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyPart<'a> {
    text: Option<String>,
    thought: Option<bool>,
    #[serde(borrow)]
    function_call: Option<FunctionCall<'a>>,
}

#[derive(Deserialize)]
struct FunctionCall<'a> {
    id: Option<String>,
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Turn<T> {
    role: &'static str,
    parts: T,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum ResultPart<'a> {
    FunctionResponse {
        #[serde(skip_serializing_if = "str::is_empty")]
        id: &'a str,
        name: &'a str,
        response: Outcome<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

impl Wire for Gemini {
    fn path(&self, model: &str) -> String {
        format!("models/{}:generateContent", model.trim_start_matches("models/"))
    }

    fn request(&self, settings: &ModelSettings, instructions: &str, tools: &[ToolDefinition]) -> Value {
        let mut options = json!({});
        if let Some(cap) = settings.output_cap() {
            options["maxOutputTokens"] = cap.into();
        }
        if let Some(effort) = &settings.effort {
            options["thinkingConfig"] = json!({"thinkingLevel": effort.to_uppercase()});
        }
        let declarations = list(
            tools,
            |ToolDefinition { name, description, parameters }| json!({"name": name, "description": description, "parametersJsonSchema": parameters}),
        );
        json!({
            "generationConfig": options,
            "systemInstruction": (!is_blank(Some(instructions))).then(|| json!({"parts": [{"text": instructions}]})),
            "tools": declarations.map(|declarations| json!([{"functionDeclarations": declarations}])),
            "contents": [],
        })
    }

    fn push_user(&self, messages: &mut Messages, parts: &[Part]) {
        let parts = list(parts, |part| match part {
            Part::Text(text) => json!({"text": text}),
            Part::Image(file) | Part::Pdf(file) => {
                json!({"inlineData": {"mimeType": file.media_type, "data": file.base64()}})
            }
        });
        messages.push(&Turn { role: "user", parts });
    }

    fn push_reply(&self, messages: &mut Messages, raw: &RawValue) {
        messages.push(&Turn { role: "model", parts: raw });
    }

    fn push_results(&self, messages: &mut Messages, calls: &[Answered]) {
        let parts = calls.iter().map(|Answered { id, call, result }| {
            let response = if result.is_error { Outcome::Error(result.text) } else { Outcome::Output(result.text) };
            ResultPart::FunctionResponse { id, name: &call.name, response }
        });
        messages.push(&Turn { role: "user", parts: parts.collect::<Vec<_>>() });
    }

    fn open<'a>(&self, body: &'a [u8]) -> serde_json::Result<Envelope<'a>> {
        let Response { candidates, prompt_feedback, usage_metadata: tokens } = serde_json::from_slice(body)?;
        let candidate = candidates.first();
        let blocked = prompt_feedback.and_then(|feedback| feedback.block_reason);
        // A call that the model garbled is an accident, like an empty reply, and no verdict.
        let reason = candidate.and_then(|first| first.finish_reason).filter(|reason| !reason.starts_with("MALFORMED_"));
        Ok(Envelope {
            raw: candidate.and_then(|first| first.content.as_ref()?.parts).map_or("[]", RawValue::get),
            ending: blocked.or(reason).map(|reason| ending(reason, &["STOP"], &["MAX_TOKENS", "CONTINUATION"])),
            usage: Usage {
                input_tokens: tokens.prompt_token_count,
                cached_tokens: tokens.cached_content_token_count,
                cache_write_tokens: 0,
                output_tokens: tokens.candidates_token_count.saturating_add(tokens.thoughts_token_count),
            },
        })
    }

    fn read(&self, raw: &str) -> serde_json::Result<Said> {
        let mut said = Said::default();
        for ReplyPart { text, thought, function_call } in serde_json::from_str::<Vec<_>>(raw)? {
            said.needs_mending |= text.as_deref() == Some("");
            said.add_text(text.filter(|_| thought != Some(true)));
            if let Some(FunctionCall { id, name, args }) = function_call {
                said.add_call(id, name, args, Encoded::AsObject);
            }
        }
        Ok(said)
    }

    fn mend(&self, parts: &mut Value, calls: &[Answered]) -> Option<()> {
        let parts = parts.as_array_mut()?;
        // A signature has to come back on the very part that it came on, even an empty one.
        parts.retain(|part| *part != json!({"text": ""}));
        let listed = parts.iter_mut().filter_map(|part| part.get_mut("functionCall").filter(|call| !call.is_null()));
        let mut with_arguments = listed.zip(calls).filter(|(listed, _)| listed.get("args").is_some());
        with_arguments.try_for_each(|(listed, answered)| set(listed, [("args", arguments_object(answered.call))]))
    }

    fn compose(&self, text: Option<&str>, calls: &[Answered]) -> Value {
        let calls = calls.iter().map(|Answered { id, call, .. }| {
            let call = json!({"id": id, "name": call.name, "args": arguments_object(call)});
            json!({"functionCall": call, "thoughtSignature": FOREIGN_SIGNATURE})
        });
        text.map(|text| json!({"text": text})).into_iter().chain(calls).collect()
    }

    fn needs_ids(&self) -> bool {
        false
    }
}
