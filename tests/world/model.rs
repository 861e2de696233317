//! A Chat Completions server that answers as a test tells it to.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

type Script = Arc<dyn Fn(&Turn) -> Reply + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Model {
    port: u16,
    script: Arc<Mutex<Script>>,
    turns: Arc<Mutex<Vec<Turn>>>,
}

/// One request.
#[derive(Clone, Debug)]
pub(crate) struct Turn(pub(crate) Value);

#[derive(Clone)]
pub(crate) struct Reply {
    status: u16,
    body: Value,
    gate: Option<Gate>,
}

/// Holds replies back until it is opened.
#[derive(Clone, Default)]
pub(crate) struct Gate(CancellationToken);

pub(crate) fn says(text: &str) -> Reply {
    completion(json!({ "role": "assistant", "content": text }), "stop")
}

pub(crate) fn call(tool: &str, arguments: Value) -> Reply {
    calls([(tool, arguments)])
}

pub(crate) fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    let call = |(name, arguments): (&str, Value)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "id": format!("call_{:x}", fastrand::u64(..)), "type": "function", "function": function })
    };
    completion(
        json!({ "role": "assistant", "tool_calls": calls.into_iter().map(call).collect::<Value>() }),
        "tool_calls",
    )
}

pub(crate) fn refuses(status: u16, code: &str) -> Reply {
    Reply { status, body: json!({ "error": { "message": code, "type": code, "code": code } }), gate: None }
}

/// Every reply costs 1,000 tokens in and 100 out, which at the world's prices is 0.003.
fn completion(message: Value, finish: &str) -> Reply {
    let usage =
        json!({ "prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 400 } });
    Reply {
        status: 200,
        body: json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }),
        gate: None,
    }
}

impl Reply {
    pub(crate) fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub(crate) fn ending(mut self, finish_reason: &str) -> Self {
        self.body["choices"][0]["finish_reason"] = finish_reason.into();
        self
    }
}

impl Gate {
    pub(crate) fn open(&self) {
        self.0.cancel();
    }
}

impl Turn {
    pub(crate) fn said_by(&self, role: &str) -> Vec<String> {
        let text = |message: &Value| match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        self.0["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role).map(text).collect()
    }

    pub(crate) fn system(&self) -> String {
        self.said_by("system").join("\n")
    }

    pub(crate) fn user(&self) -> String {
        self.said_by("user").join("\n")
    }

    /// How often this conversation has been answered.
    pub(crate) fn round(&self) -> usize {
        self.said_by("assistant").len()
    }

    pub(crate) fn results(&self) -> Vec<String> {
        self.said_by("tool")
    }

    pub(crate) fn tools(&self) -> Vec<&str> {
        self.0["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }
}

impl Model {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let done: Script = Arc::new(|_| says("Done."));
        let model = Self {
            port: listener.local_addr().unwrap().port(),
            script: Mutex::new(done).into(),
            turns: Arc::default(),
        };
        let routes = Router::new().route("/v1/chat/completions", post(respond)).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, routes.with_state(model.clone())).into_future());
        model
    }

    /// The keys of a `[models.NAME]` table.
    pub(crate) fn settings(&self) -> String {
        format!("provider = 'openai-compatible'\nmodel = 'scripted'\nbase_url = 'http://127.0.0.1:{}/v1'", self.port)
    }

    pub(crate) fn answer(&self, script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) {
        *self.script.lock() = Arc::new(script);
    }

    /// Gives each conversation these replies round by round, and the last one from then on.
    pub(crate) fn script<const N: usize>(&self, replies: [Reply; N]) {
        self.answer(move |turn| replies[turn.round().min(N - 1)].clone());
    }

    /// Enters one order whose reference is the workload's text, in two rounds.
    pub(crate) fn enter_orders(&self, last: Reply) {
        self.answer(move |turn| if turn.round() == 0 { calls([super::order(&turn.user(), 2)]) } else { last.clone() });
    }

    pub(crate) fn turns(&self) -> Vec<Turn> {
        self.turns.lock().clone()
    }

    pub(crate) fn calls(&self) -> usize {
        self.turns.lock().len()
    }

    pub(crate) async fn until_called(&self, times: usize) {
        super::until(&format!("the model has been called {times} times"), async || self.calls() >= times).await;
    }
}

async fn respond(State(model): State<Model>, Json(request): Json<Value>) -> (StatusCode, Json<Value>) {
    let (turn, script) = (Turn(request), model.script.lock().clone());
    let reply = script(&turn);
    model.turns.lock().push(turn);
    if let Some(gate) = reply.gate {
        gate.0.cancelled().await;
    }
    (StatusCode::from_u16(reply.status).unwrap(), Json(reply.body))
}
