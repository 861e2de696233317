//! Checks against software that others wrote: the vendors' SDKs and llama.cpp.

use std::path::Path;
use std::process::Command;

use clerkd_models::{Ending, ModelError, ToolResult};
use serde_json::json;

use crate::files::{PNG, file};
use crate::mock::*;

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

#[tokio::test]
#[ignore = "downloads the vendors' Python SDKs"]
async fn opt_in_sdk_types_accept_our_requests_and_sample_replies() {
    let mut replies = Vec::new();
    for provider in PROVIDERS {
        let mock = Mock::giving([status(200, sample(provider))]).await;
        replies.push(ask(&mock.model(provider, ""), "Go.").await.unwrap().reply);
    }
    let cases = PROVIDERS.map(|provider| {
        let model = offline(provider, "effort = 'low'\nmax_output_tokens = 999\ntakes_pdfs = true");
        let mut conversation = conversation(&model, "Go.");
        conversation
            .push_user("See these.", &[file("a.png", PNG), file("b.pdf", b"%PDF-1.7"), file("c", b"c")])
            .unwrap();
        for reply in replies.iter().chain(&replies) {
            conversation.push_round(reply, &[FOUND, ToolResult { text: "No.", is_error: true }]);
        }
        conversation.push_user("Go on.", &[]).unwrap();
        json!({"provider": provider, "request": body(&conversation), "response": sample(provider)})
    });
    let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sdks");
    run(Command::new("python3").args(["-m", "venv"]).arg(&venv));
    run(Command::new(venv.join("bin/pip")).args(["install", "-q", "openai", "anthropic", "google-genai"]));
    run(Command::new(venv.join("bin/python")).args(["tests/sdk_types.py", &json!(cases).to_string()]));
}

#[tokio::test]
#[ignore = "needs llama.cpp; run tests/llama"]
async fn opt_in_llama_server_holds_a_conversation_in_three_formats() {
    let url = std::env::var("LLAMA_URL").expect("run tests/llama");
    for provider in [CHAT, "openai", "anthropic"] {
        let model = model(provider, &format!("base_url = '{url}'\nmax_output_tokens = 200")).unwrap();
        model.check().await.unwrap();
        let mut talk = conversation(&model, "What is the capital of France? Answer in one word.");
        let first = model.ask(&talk).await.unwrap();
        assert!(first.ending == Ending::Complete && first.reply.text.contains("Paris"), "{provider}: {first:?}");

        // The model is too small to call tools, so a sample reply plays that part.
        let calling =
            ask(&Mock::giving([status(200, sample(provider))]).await.model(provider, ""), "Go.").await.unwrap();
        talk.push_round(&first.reply, &[]);
        talk.push_user("Look up chai.", &[file("note.txt", b"Chai is tea.")]).unwrap();
        talk.push_round(&calling.reply, &[FOUND, FOUND]);
        talk.push_user("What is the capital of Italy? Answer in one word.", &[]).unwrap();
        let second = model.ask(&talk).await.unwrap();
        assert!(second.usage.input_tokens > first.usage.input_tokens && second.usage.cached_tokens > 0, "{second:?}");
        assert!(!second.reply.text.is_empty(), "{provider}: {second:?}");

        assert!(matches!(ask(&model, &"one more ".repeat(9000)).await, Err(ModelError::TooLong(_))), "{provider}");
        let brief = crate::mock::model(provider, &format!("base_url = '{url}'\nmax_output_tokens = 3")).unwrap();
        assert_eq!(ask(&brief, "Tell a long story.").await.unwrap().ending, Ending::Truncated, "{provider}");
    }
}
