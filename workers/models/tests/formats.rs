//! What each wire format sends and reads.

use clerkd_models::{Answer, Conversation, Ending, Format, ToolResult};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::mock::*;

async fn answer(provider: &str, response: Value, settings: &str) -> Answer {
    ask(&Mock::giving([status(200, response)]).await.model(provider, settings), "Go.").await.unwrap()
}

#[tokio::test]
async fn every_format_gives_the_same_reply_and_exact_cost() {
    let prices = "prices = { input = 3, cached_input = 0.3, cache_write = 3.75, output = '15' }";
    for (provider, cost) in PROVIDERS.into_iter().zip(["0.002205", "0.002205", "0.002205", "0.00213"]) {
        let Answer { reply, ending, usage, cost: paid, .. } = answer(provider, sample(provider), prices).await;
        let calls: Vec<_> = reply.calls.iter().map(|call| (&*call.name, &*call.arguments)).collect();
        assert_eq!(calls, [("lookup_data", r#"{"search":"chai","price":18.10}"#), ("lookup_data", "{}")]);
        assert_eq!((&*reply.text, ending), ("Looking.", Ending::Complete));
        assert_eq!((usage.input_tokens, usage.cached_tokens, usage.output_tokens), (1000, 600, 50));
        assert_eq!(paid.to_string(), cost, "{provider}");
    }
}

#[tokio::test]
async fn a_reply_is_echoed_byte_for_byte_also_after_a_restart() {
    for provider in PROVIDERS {
        let mock = Mock::giving([status(200, format!("{:#}", sample(provider)))]).await;
        let model = mock.model(provider, "");
        let mut live = conversation(&model, "Go.");
        let reply = model.ask(&live).await.unwrap().reply;
        live.push_round(&reply, &[FOUND, FOUND]);
        model.ask(&live).await.unwrap();

        let stored = RawValue::from_string(reply.raw.get().to_owned()).unwrap();
        let mut resumed = conversation(&mock.model(provider, ""), "Go.");
        resumed.push_round(&model.format().read(stored).unwrap(), &[FOUND, FOUND]);
        let sent = &mock.requests()[1];
        assert_eq!(sent.body.as_bytes(), resumed.body());
        assert_eq!(sent.headers["content-length"], sent.body.len().to_string());
        assert!(sent.body.starts_with(mock.requests()[0].body.trim_end_matches('}').trim_end_matches(']')));
        if provider != "gemini" {
            assert!(sent.body.contains(reply.raw.get().trim_matches(['[', ']'])), "{provider}");
        }
        assert!(sent.body.contains("SIGNED") && sent.body.contains("18.10"));
    }
}

#[tokio::test]
async fn results_answer_their_calls_in_each_format_s_way() {
    let (ok, no) = (FOUND.text, "No such table.");
    let expected = [
        json!([{"role": "tool", "tool_call_id": "a", "content": ok}, {"role": "tool", "tool_call_id": "b", "content": no}]),
        json!([{"type": "function_call_output", "call_id": "a", "output": ok},
               {"type": "function_call_output", "call_id": "b", "output": no}]),
        json!([{"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": ok, "is_error": false},
            {"type": "tool_result", "tool_use_id": "b", "content": no, "is_error": true}]}]),
        json!([{"role": "user", "parts": [
            {"functionResponse": {"id": "a", "name": "lookup_data", "response": {"output": ok}}},
            {"functionResponse": {"name": "lookup_data", "response": {"error": no}}}]}]),
    ];
    for (provider, expected) in PROVIDERS.into_iter().zip(expected) {
        let mut conversation = conversation(&offline(provider, ""), "Go.");
        let reply = answer(provider, sample(provider), "").await.reply;
        conversation.push_round(&reply, &[FOUND, ToolResult { text: no, is_error: true }]);
        assert!(messages(&conversation).ends_with(expected.as_array().unwrap()), "{:#}", body(&conversation));
    }
}

#[tokio::test]
async fn each_provider_gets_its_path_and_its_key_header() {
    let bearer = format!("Bearer {KEY}");
    for (provider, format, path, header, value) in [
        (CHAT, CHAT, "/v1/chat/completions", "authorization", &*bearer),
        ("openai", "openai", "/v1/responses", "authorization", &bearer),
        ("xai", "openai", "/v1/responses", "authorization", &bearer),
        ("azure", "openai", "/openai/v1/responses", "api-key", KEY),
        ("anthropic", "anthropic", "/v1/messages", "x-api-key", KEY),
        ("gemini", "gemini", "/v1beta/models/m-1:generateContent", "x-goog-api-key", KEY),
    ] {
        let mock = Mock::giving([status(200, sample(format))]).await;
        assert!(mock.model(provider, "").check().await.unwrap().contains(path));
        let request = &mock.requests()[0];
        assert_eq!((&*request.uri, request.headers[header].to_str().unwrap()), (path, value));
        assert_eq!(request.headers.contains_key("anthropic-version"), provider == "anthropic");
    }
}

#[test]
fn options_are_sent_only_when_set_and_caching_is_always_on() {
    let keys = |provider, more| {
        let request = body(&Conversation::new(offline(provider, more).prefix("Enter orders.", &[])));
        request.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(keys(CHAT, ""), "model messages");
    assert_eq!(keys("openai", ""), "model store include prompt_cache_key instructions input");
    assert_eq!(keys("anthropic", ""), "model max_tokens cache_control system messages");
    assert_eq!(keys("gemini", ""), "generationConfig systemInstruction contents");

    for (provider, cap, effort) in [
        (CHAT, "/max_tokens", "/reasoning_effort"),
        ("openai", "/max_output_tokens", "/reasoning/effort"),
        ("anthropic", "/max_tokens", "/output_config/effort"),
        ("gemini", "/generationConfig/maxOutputTokens", "/generationConfig/thinkingConfig/thinkingLevel"),
    ] {
        let request = body(&conversation(&offline(provider, "max_output_tokens = 99\neffort = 'low'"), "Go."));
        assert_eq!(request.pointer(cap).unwrap(), 99);
        assert!(request.pointer(effort).unwrap().as_str().unwrap().eq_ignore_ascii_case("low"));
    }
}

#[test]
fn user_pushes_in_a_row_make_one_message_without_empty_text() {
    for provider in PROVIDERS {
        let mut conversation = conversation(&offline(provider, ""), "Your task.");
        conversation.push_user("", &[]).unwrap();
        conversation.push_user("The \"order\".", &[]).unwrap();
        let [message] = &messages(&conversation)[..] else { panic!("{provider}: not one message") };
        let text = message.to_string();
        assert!(text.contains("Your task.") && text.contains(r#"The \"order\"."#) && !text.contains(":\"\""));
    }
}

#[tokio::test]
async fn a_workload_goes_on_when_its_model_changes_provider() {
    for from in PROVIDERS {
        let reply = answer(from, sample(from), "").await.reply;
        for to in PROVIDERS.into_iter().filter(|to| *to != from) {
            let mut conversation = conversation(&offline(to, ""), "Go.");
            conversation.push_round(&reply, &[FOUND, FOUND]);
            let text = body(&conversation).to_string();
            assert!(text.contains("Looking.") && text.contains("18.10") && !text.contains("SIGNED"), "{text}");
            assert_eq!(text.matches("call00001").count(), 2, "{text}");
        }
    }
}

#[tokio::test]
async fn only_a_known_normal_ending_is_complete() {
    for (provider, field, truncated, refused) in [
        (CHAT, "/choices/0/finish_reason", json!("length"), json!("content_filter")),
        ("openai", "/incomplete_details", json!({"reason": "max_output_tokens"}), json!({"reason": "content_filter"})),
        ("openai", "/status", json!("incomplete"), json!("cancelled")),
        ("anthropic", "/stop_reason", json!("max_tokens"), json!("refusal")),
        ("anthropic", "/stop_reason", json!("model_context_window_exceeded"), json!("a_new_reason")),
        ("gemini", "/candidates/0/finishReason", json!("MAX_TOKENS"), json!("SAFETY")),
        (CHAT, "/choices/0/finish_reason", json!("length"), Value::Null),
    ] {
        let with = |reason| {
            let mut response = sample(provider);
            *response.pointer_mut(field).unwrap() = reason;
            answer(provider, response, "")
        };
        assert_eq!(with(truncated).await.ending, Ending::Truncated, "{provider}");
        assert!(matches!(with(refused).await.ending, Ending::Refused(_)), "{provider}");
    }
}

#[tokio::test]
async fn a_refusal_is_passed_on_and_not_asked_for_again() {
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "Not that."}]}]);
    for (provider, response, why) in [
        (CHAT, chat(json!({"role": "assistant", "refusal": "Not that."}), "stop"), "Not that."),
        ("openai", status(200, json!({"status": "completed", "output": refusal})), "Not that."),
        ("gemini", status(200, json!({"promptFeedback": {"blockReason": "BLOCKLIST"}})), "BLOCKLIST"),
    ] {
        let mock = Mock::giving([response]).await;
        let ending = ask(&mock.model(provider, ""), "Go.").await.unwrap().ending;
        assert!(matches!(ending, Ending::Refused(reason) if reason.contains(why)));
        assert_eq!(mock.count(), 1);
    }
}

/// Swaps one value somewhere inside for junk.
fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let junk =
        json!([null, "", " ", 7, [], {}, [[]], ["text", "x", "i", "n", {}], "a", "{", "\"{}\"", "function_call"]);
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(children) {
        Some(child) if random.u8(..3) == 0 => *child = random.choice(junk.as_array().unwrap()).unwrap().clone(),
        Some(child) => damage(child, random),
        None => {}
    }
}

#[tokio::test]
async fn any_reply_that_can_be_read_leaves_a_well_formed_request() {
    let (mut random, mut readable) = (fastrand::Rng::with_seed(3), 0);
    for (provider, format) in
        PROVIDERS.into_iter().zip([Format::Chat, Format::Responses, Format::Anthropic, Format::Gemini])
    {
        let sound: Value = serde_json::from_str(answer(provider, sample(provider), "").await.reply.raw.get()).unwrap();
        let start = conversation(&offline(provider, ""), "Go.");
        for _ in 0..500 {
            let mut raw = sound.clone();
            (0..3).for_each(|_| damage(&mut raw, &mut random));
            let Ok(reply) = format.read(serde_json::value::to_raw_value(&raw).unwrap()) else { continue };
            let mut conversation = start.clone();
            (0..2).for_each(|_| conversation.push_round(&reply, &[FOUND; 8]));
            assert_eq!(body(&conversation).to_string().matches("1000").count(), 2 * reply.calls.len(), "{raw}");
            readable += 1;
        }
    }
    assert!(readable > 500);
}
