//! Faults in replies that real servers are known for.

use clerkd_models::{Conversation, Ending, Format, ModelError, Reply};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::mock::*;

fn read(format: Format, raw: Value) -> Reply {
    format.read(to_raw_value(&raw).unwrap()).unwrap()
}

fn calling(calls: &[(Value, Value)]) -> Value {
    let call = |(id, arguments): &(Value, Value)| json!({"id": id, "type": "function", "function": {"name": "lookup_data", "arguments": arguments}});
    json!({"role": "assistant", "reasoning": "kept", "tool_calls": calls.iter().map(call).collect::<Value>()})
}

fn after(provider: &str, replies: &[&Reply]) -> Conversation {
    let mut conversation = conversation(&offline(provider, ""), "Go.");
    replies.iter().for_each(|reply| conversation.push_round(reply, &[FOUND; 4]));
    conversation
}

/// Checks what the engine is given, and what the server gets back, in the two formats with arguments as a string.
fn check_arguments(sent: Value, given: &str, replayed: &str) {
    let item = json!([{"type": "function_call", "call_id": "a", "name": "lookup_data", "arguments": sent}]);
    for (provider, reply, place) in [
        (CHAT, read(Format::Chat, calling(&[(json!("a"), sent)])), "/tool_calls/0/function/arguments"),
        ("openai", read(Format::Responses, item), "/arguments"),
    ] {
        assert_eq!(reply.calls[0].arguments, given);
        assert_eq!(messages(&after(provider, &[&reply]))[1].pointer(place).unwrap(), replayed);
    }
}

#[test]
fn empty_arguments_are_an_empty_object() {
    check_arguments(json!(""), "{}", "{}");
    check_arguments(Value::Null, "{}", "{}");
}

#[test]
fn arguments_as_an_object_are_accepted() {
    check_arguments(json!({"n": 1}), r#"{"n":1}"#, r#"{"n":1}"#);
}

#[test]
fn arguments_encoded_twice_are_decoded_once_more() {
    check_arguments(json!(r#""{\"n\":1}""#), r#"{"n":1}"#, r#"{"n":1}"#);
}

#[test]
fn malformed_arguments_reach_the_engine_but_are_never_replayed() {
    check_arguments(json!(r#"{"n":"#), r#"{"n":"#, "{}");
    check_arguments(json!("[1]"), "[1]", "{}");
    let block = read(Format::Anthropic, json!([{"type": "tool_use", "id": "a", "name": "x", "input": "{\"n\":"}]));
    assert_eq!(messages(&after("anthropic", &[&block]))[1]["content"][0]["input"], json!({}));
}

#[tokio::test]
async fn a_reply_that_uses_up_the_output_cap_counts_as_truncated() {
    let mock = Mock::giving([says("The order is"), chat(calling(&[(json!("a"), json!("{}"))]), "tool_calls")]).await;
    for (cap, ending) in [(20, Ending::Truncated), (20, Ending::Truncated), (21, Ending::Complete)] {
        assert_eq!(ask(&mock.model(CHAT, &format!("max_output_tokens = {cap}")), "Go.").await.unwrap().ending, ending);
    }
}

#[test]
fn ids_that_are_repeated_or_missing_are_replaced() {
    let reply =
        read(Format::Chat, calling(&[json!("call00002"), json!("call00002"), Value::Null].map(|id| (id, json!("{}")))));
    let messages = messages(&after(CHAT, &[&reply, &reply]));
    let calls = messages.iter().filter_map(|message| message["tool_calls"].as_array()).flatten();
    let mut ids: Vec<_> = calls.map(|call| call["id"].as_str().unwrap()).collect();
    assert_eq!(ids, messages.iter().filter_map(|message| message["tool_call_id"].as_str()).collect::<Vec<_>>());
    ids.sort_unstable();
    ids.dedup();
    assert_eq!((ids.len(), &messages[1]["reasoning"]), (6, &json!("kept")));
}

#[test]
fn a_call_left_open_is_answered_before_anything_else() {
    let mut conversation = after(CHAT, &[]);
    conversation.push_round(&read(Format::Chat, calling(&[(json!("a"), json!("{}"))])), &[]);
    conversation.push_user("Go on.", &[]).unwrap();
    let open = json!({"role": "tool", "tool_call_id": "a", "content": "This call was not run."});
    assert_eq!(messages(&conversation)[2..], [open, json!({"role": "user", "content": "Go on."})]);
}

#[test]
fn empty_text_is_not_replayed_unless_it_carries_a_signature() {
    let (thinking, text) =
        (json!({"type": "redacted_thinking", "data": "x"}), json!({"type": "text", "text": "Done."}));
    let reply = read(Format::Anthropic, json!([thinking, {"type": "text", "text": ""}, text]));
    assert_eq!(messages(&after("anthropic", &[&reply]))[1]["content"], json!([thinking, text]));

    let signed = json!({"text": "", "thoughtSignature": "x"});
    let reply = read(Format::Gemini, json!([{"text": ""}, {"text": "Done."}, signed]));
    assert_eq!(messages(&after("gemini", &[&reply]))[1]["parts"], json!([{"text": "Done."}, signed]));

    let reply = read(Format::Chat, json!({"role": "assistant", "content": "Done.", "tool_calls": []}));
    assert_eq!(messages(&after(CHAT, &[&reply]))[1], json!({"role": "assistant", "content": "Done."}));
    assert_eq!(messages(&after("anthropic", &[&read(Format::Anthropic, json!([]))])).len(), 1);
}

#[tokio::test]
async fn an_empty_reply_is_asked_for_again_and_paid_for() {
    let mock = Mock::giving([says(""), says("Done.")]).await;
    let answer = ask(&mock.model(CHAT, "prices = { input = 1, output = 0 }"), "Go.").await.unwrap();
    assert_eq!((&*answer.reply.text, answer.usage.input_tokens, &*answer.cost.to_string()), ("Done.", 200, "0.0002"));
}

#[tokio::test]
async fn empty_replies_are_never_success() {
    for (provider, response) in [
        (CHAT, json!({"choices": []})),
        ("openai", json!({"status": "completed", "output": []})),
        ("anthropic", json!({"content": [], "stop_reason": "end_turn", "usage": {}})),
        ("gemini", json!({"candidates": [{"finishReason": "STOP"}]})),
        ("gemini", json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "content": {}}]})),
    ] {
        let mock = Mock::giving([status(200, response)]).await;
        assert!(matches!(ask(&mock.model(provider, ""), "Go.").await.unwrap().ending, Ending::Refused(_)));
        assert_eq!(mock.count(), 3);
    }
}

#[tokio::test]
async fn a_prompt_that_the_server_cut_in_silence_is_too_long() {
    let choice = json!({"message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"});
    let mock = Mock::giving([status(200, json!({"choices": [choice], "usage": {"prompt_tokens": 2050}}))]).await;
    let model = mock.model(CHAT, "");
    assert!(ask(&model, &"two more ".repeat(1000)).await.is_ok());
    let error = ask(&model, &"two more ".repeat(2500)).await.unwrap_err();
    assert!(matches!(error, ModelError::TooLong(why) if why.contains("OLLAMA_CONTEXT_LENGTH")));
}

#[test]
fn a_call_written_as_text_is_noticed() {
    let noticed = |text| read(Format::Chat, json!({"role": "assistant", "content": text})).is_call_as_text();
    assert!(noticed(r#"{"name": "lookup_data", "arguments": {}}"#));
    assert!(noticed("```json\n[{\"name\": \"lookup_data\", \"parameters\": {}}]\n```"));
    assert!(noticed("One moment. <tool_call>lookup_data</tool_call>"));
    assert!(!noticed("I used lookup_data, and the order is in.") && !noticed(r#"{"name": "Chai", "no": "1000"}"#));
}

#[test]
fn an_invented_tool_is_passed_on_for_the_engine_to_refuse() {
    let reply = read(Format::Gemini, json!([{"functionCall": {"name": "make_it_so"}}]));
    assert_eq!(reply.calls[0].name, "make_it_so");
    assert_eq!(messages(&after("gemini", &[&reply]))[2]["parts"][0]["functionResponse"]["name"], "make_it_so");
}
