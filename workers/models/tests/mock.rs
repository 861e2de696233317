//! A scripted provider, and sample replies in every format.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, Response, Uri};
use clerkd_models::{Answer, Conversation, Model, ModelError, ToolDefinition, ToolResult};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(crate) const KEY: &str = "sk-very-secret";
pub(crate) const CHAT: &str = "openai-compatible";
/// One provider of each format.
pub(crate) const PROVIDERS: [&str; 4] = [CHAT, "openai", "anthropic", "gemini"];
pub(crate) const FOUND: ToolResult = ToolResult { text: "{\"No.\":\"1000\"}", is_error: false };

#[derive(Clone)]
pub(crate) struct Request {
    pub number: usize,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: String,
    pub at: Instant,
}

#[derive(Clone, Default)]
pub(crate) struct Sent {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    pub delay: Duration,
}

impl Sent {
    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(crate) fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

pub(crate) fn status(status: u16, body: impl ToString) -> Sent {
    Sent { status, body: body.to_string(), ..Sent::default() }
}

pub(crate) fn error(code: u16, message: &str) -> Sent {
    status(code, json!({"error": {"message": message}}))
}

pub(crate) fn chat(message: Value, finish: &str) -> Sent {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20});
    status(200, json!({"choices": [{"message": message, "finish_reason": finish}], "usage": usage}))
}

pub(crate) fn says(text: &str) -> Sent {
    chat(json!({"role": "assistant", "content": text}), "stop")
}

pub(crate) struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    pub most_at_once: Arc<AtomicUsize>,
}

impl Mock {
    pub(crate) async fn start(script: impl Fn(&Request) -> Sent + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), script)
    }

    /// Gives these responses in order, and then the last one for ever.
    pub(crate) async fn giving<const N: usize>(responses: [Sent; N]) -> Self {
        Self::start(move |request| responses[request.number.min(N - 1)].clone()).await
    }

    pub(crate) fn on(listener: TcpListener, script: impl Fn(&Request) -> Sent + Send + Sync + 'static) -> Self {
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self { url, requests: Arc::default(), most_at_once: Arc::default() };
        let (requests, most) = (mock.requests.clone(), mock.most_at_once.clone());
        let (script, open) = (Arc::new(script), Arc::new(AtomicUsize::new(0)));
        let serve = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let sent = {
                let (mut requests, body) = (requests.lock(), String::from_utf8(body.into()).unwrap());
                let number = requests.len();
                requests.push(Request { number, uri: uri.to_string(), headers, body, at: Instant::now() });
                script(&requests[number])
            };
            most.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(sent.delay).await;
            open.fetch_sub(1, SeqCst);
            let response = sent.headers.iter().fold(Response::builder(), |to, (name, value)| to.header(*name, value));
            response.status(sent.status).body(sent.body).unwrap()
        };
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(serve)).await });
        mock
    }

    pub(crate) fn model(&self, provider: &str, more: &str) -> Model {
        model(provider, &format!("base_url = '{}'\napi_key = '{KEY}'\n{more}", self.url)).unwrap()
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub(crate) fn count(&self) -> usize {
        self.requests.lock().len()
    }
}

pub(crate) fn model(provider: &str, more: &str) -> Result<Model, String> {
    let settings = toml::from_str(&format!("provider = '{provider}'\nmodel = 'm-1'\n{more}"));
    Model::new("main", &settings.map_err(|error| error.to_string())?)
}

/// A model to build conversations with. Nothing is sent to it.
pub(crate) fn offline(provider: &str, more: &str) -> Model {
    model(provider, &format!("base_url = 'https://models.invalid'\n{more}")).unwrap()
}

pub(crate) fn conversation(model: &Model, text: &str) -> Conversation {
    let parameters = json!({"type": "object", "properties": {"search": {"type": "string"}}});
    let lookup = ToolDefinition { name: "lookup_data".into(), description: "Finds records.".into(), parameters };
    let mut conversation = Conversation::new(model.prefix("Enter orders.", &[lookup]));
    conversation.push_user(text, &[]).unwrap();
    conversation
}

pub(crate) async fn ask(model: &Model, text: &str) -> Result<Answer, ModelError> {
    model.ask(&conversation(model, text)).await
}

pub(crate) fn body(conversation: &Conversation) -> Value {
    serde_json::from_slice(&conversation.body()).unwrap()
}

/// The last field of a request, which holds its messages in every format.
pub(crate) fn messages(conversation: &Conversation) -> Vec<Value> {
    let all = body(conversation).as_object().unwrap().values().next_back().unwrap().as_array().unwrap().clone();
    all.into_iter().filter(|message| message["role"] != "system").collect()
}

pub(crate) async fn until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A response with reasoning, the text "Looking." and two calls, for 1,000 tokens in (600 cached) and 50 out.
pub(crate) fn sample(provider: &str) -> Value {
    let samples: Value = serde_json::from_str(include_str!("samples.json")).unwrap();
    samples[provider].clone()
}
