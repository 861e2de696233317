//! An offline stand-in for a model: a Chat Completions server that plays the starter's three agents by rules.
//!
//! Invariant: it knows nothing but the request that it answers. The numbers of customers, vendors, items and accounts
//! come from tool results, and where it cannot tell, it fails the workload.

mod document;
mod findings;
mod order;
mod words;

use axum::routing::post;
use axum::{Json, Router};
use clerkd_models::{ModelSettings, Provider};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use self::document::{Document, Kind};
use self::findings::Findings;

/// What the engine puts between a delegate's task and the workload's text.
const BEFORE_THE_REQUEST: &str = "\n\nThe original request:\n";

enum Reply {
    /// Tools, each with its arguments.
    Calls(Vec<(&'static str, Value)>),
    Answer(String),
}

/// The error is the reason to fail the workload.
type Reading<T> = Result<T, String>;

/// Serves on a free loopback port until the process ends.
pub(super) async fn start() -> std::io::Result<ModelSettings> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let base_url = Some(format!("http://{}/v1", listener.local_addr()?).into());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(complete))).into_future());
    Ok(ModelSettings { base_url, ..ModelSettings::new(Provider::OpenaiCompatible, "offline-stand-in") })
}

async fn complete(Json(request): Json<Value>) -> Json<Value> {
    let reply = reply_to(&request).unwrap_or_else(|reason| call("fail_workload", json!({ "reason": reason })));
    let (message, finish_reason) = match reply {
        Reply::Answer(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Reply::Calls(calls) => {
            let calls = calls.into_iter().map(|(name, arguments)| {
                let function = json!({ "name": name, "arguments": arguments.to_string() });
                json!({ "id": format!("call_{}", fastrand::u64(..)), "type": "function", "function": function })
            });
            (json!({ "role": "assistant", "tool_calls": calls.collect::<Vec<_>>() }), "tool_calls")
        }
    };
    Json(json!({ "choices": [{ "message": message, "finish_reason": finish_reason }] }))
}

fn reply_to(request: &Value) -> Reading<Reply> {
    let said =
        |role| list(&request["messages"]).iter().filter(move |it| it["role"] == role).map(|it| text(&it["content"]));
    let offers = |tool| list(&request["tools"]).iter().any(|it| it["function"]["name"] == tool);
    let results: Vec<_> = said("tool").collect();
    let opening = match said("user").collect::<Vec<_>>()[..] {
        [opening] => opening,
        [.., complaint] => return Err(complaint.to_owned()),
        [] => "",
    };
    match opening.split_once(BEFORE_THE_REQUEST) {
        Some((_, message)) if offers("lookup_data") => look_up(&Document::read(message)?, &results),
        Some((task, message)) if !offers("delegate") => {
            enter(Document::read(message)?, &Findings::read(task), &results)
        }
        _ => Ok(coordinate(&results)),
    }
}

fn coordinate(results: &[&str]) -> Reply {
    let delegate = |agent, task: &str| call("delegate", json!({ "agent": agent, "task": task }));
    match results {
        [] => delegate("DATA", "Find the numbers for this document."),
        [numbers] => delegate("ENTRY", &format!("Enter this document, with these numbers:\n{numbers}")),
        [.., entered] => Reply::Answer((*entered).to_owned()),
    }
}

fn look_up(document: &Document, results: &[&str]) -> Reading<Reply> {
    if results.is_empty() {
        let lookup = |(table, search)| ("lookup_data", json!({ "table": table, "search": search }));
        return Ok(Reply::Calls(findings::searches(document).into_iter().map(lookup).collect()));
    }
    let results = results.iter().copied().map(accepted).collect::<Reading<Vec<_>>>()?;
    Ok(Reply::Answer(Findings::weigh(document, results)?.to_string()))
}

fn enter(document: Document, findings: &Findings, results: &[&str]) -> Reading<Reply> {
    match (document.kind, results) {
        (Kind::Claim, []) => Ok(call("get_skill", json!({ "skill_code": "EXPENSE-CLAIM" }))),
        (Kind::Claim, [skill]) => document.entry(findings, skill),
        (_, []) => document.entry(findings, ""),
        (kind, [.., result]) => {
            let record = accepted(result)?;
            let number = record.get("No.").unwrap_or(&record["Document No."]);
            Ok(Reply::Answer(format!("Entered {} {}.", kind.entered_as(), text(number))))
        }
    }
}

fn call(tool: &'static str, arguments: Value) -> Reply {
    Reply::Calls(vec![(tool, arguments)])
}

/// A tool's result is JSON, and its refusal ends with the cause.
fn accepted(result: &str) -> Reading<Value> {
    serde_json::from_str(result).map_err(|_| format!("{}.", result.rsplit_once(": ").map_or(result, |(_, why)| why)))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
