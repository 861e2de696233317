//! Why one request failed. Providers borrow each other's errors through gateways, so one table serves them all.

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

// Signs in an error's body, in lower case.
const NO_MONEY: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_",
    "usage_limit_exceeded",
    "usage limits",
    "credit balance is too low",
    "used all available credits",
    "perday",
];
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "maximum prompt length",
    "prompt is too long",
    "exceeds the maximum number of tokens allowed",
    "exceeds the available context size",
    "exceeds the context",
    "exceed context limit",
    "exceed_context_size",
    "request too large",
];
const BAD_KEY: &[&str] = &["api_key_invalid", "invalid_api_key", "incorrect api key"];
const BAD_MODEL: &[&str] = &["model_not_found", "model not found", "invalid model", "not a valid model"];
const NO_TOOLS: &[&str] = &["--jinja", "--enable-auto-tool-choice", "does not support tools"];
const BAD_OPTION: &[&str] =
    &["unsupported_parameter", "unsupported_value", "effort", "thinking_level", "thinking level", "adaptive thinking"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A rate limit.
    Limited,
    /// The server is down or overloaded, whatever it is asked.
    Outage,
    /// The server broke, for all requests or on this one.
    Failure,
    Timeout,
    /// Looks like a wrong set-up, but one odd request can bring it on too.
    Doubtful,
    /// The key or the account: nothing works until an operator acts.
    Setup,
    TooLong,
    Permanent,
}

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub kind: Kind,
    pub cause: String,
    pub next_step: &'static str,
    pub status: Option<StatusCode>,
    pub retry_after: Option<Duration>,
}

impl Fault {
    pub(crate) fn new(kind: Kind, cause: String, next_step: &'static str) -> Self {
        Self { kind, cause, next_step, status: None, retry_after: None }
    }

    pub(crate) fn of_transport(error: reqwest::Error, address: &str) -> Self {
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        let root = root.map(ToString::to_string).unwrap_or_default();
        if error.is_connect() {
            let next_step = "check `base_url`, and that the server is running";
            Self::new(Kind::Outage, format!("{address} cannot be reached ({root})"), next_step)
        } else if error.is_timeout() {
            Self::new(Kind::Timeout, format!("{address} gave no reply in time"), "check the server, or raise `timeout`")
        } else {
            Self::new(Kind::Failure, format!("the connection to {address} broke ({root})"), "check the server")
        }
    }

    pub(crate) fn of_response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        let json = unwrapped(body);
        let error = &json["error"];
        let said = [&error["message"], &json["error_description"], error, &json["message"], &json["detail"]];
        let message = said.into_iter().find_map(Value::as_str).unwrap_or(&text).trim().trim_end_matches('.');
        let should_retry = headers.get("x-should-retry").map(|value| value == "true");
        let (kind, next_step) = classify(status.as_u16(), &text.to_lowercase(), should_retry);
        let cause = format!("the server answered {}: {message}", status.as_u16());
        Self { kind, cause, next_step, status: Some(status), retry_after: retry_after(headers, error) }
    }

    /// The error that some gateways, and a failed response of OpenAI's, send with the status 200.
    pub(crate) fn within(body: &[u8]) -> Option<Self> {
        let json = unwrapped(body);
        let error = json.get("error").filter(|error| !error.is_null())?;
        let status = match error["code"].as_str() {
            Some("rate_limit_exceeded") => 429,
            Some("server_error") => 500,
            Some(_) => 400,
            None => error["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500),
        };
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        // A failed response repeats the instructions, whose words must not be taken for signs.
        Some(Self::of_response(status, &HeaderMap::new(), serde_json::json!({"error": error}).to_string().as_bytes()))
    }
}

/// Gemini sometimes puts its error in an array.
fn unwrapped(body: &[u8]) -> Value {
    match serde_json::from_slice(body).unwrap_or_default() {
        Value::Array(list) => list.into_iter().next().unwrap_or_default(),
        other => other,
    }
}

fn classify(status: u16, body: &str, should_retry: Option<bool>) -> (Kind, &'static str) {
    const PAY: &str = "add credit or raise the account's limit";
    const KEY: &str = "check the key and its permissions";
    const MODEL: &str = "check `model` and `base_url`";
    let shows = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
    match status {
        401 => (Kind::Setup, KEY),
        402 => (Kind::Setup, PAY),
        _ if status == 413 || shows(TOO_LONG) => (Kind::TooLong, "send less, or use a model with a larger context"),
        429 if shows(NO_MONEY) => (Kind::Setup, PAY),
        429 => (Kind::Limited, "raise the account's rate limit"),
        400 | 403 if shows(NO_MONEY) => (Kind::Doubtful, PAY),
        _ if status == 403 || shows(BAD_KEY) => (Kind::Doubtful, KEY),
        _ if shows(NO_TOOLS) => (Kind::Doubtful, "start the server with tool calling on, for a model that has it"),
        300..400 => (Kind::Doubtful, "set `base_url` to the final address, since redirects are not followed"),
        _ if matches!(status, 404 | 405 | 407 | 410) || shows(BAD_MODEL) => (Kind::Doubtful, MODEL),
        503 | 529 => (Kind::Outage, "check the provider's status"),
        500.. if should_retry == Some(false) => (Kind::Doubtful, "check the provider's status"),
        _ if matches!(status, 408 | 409 | 500..) || should_retry == Some(true) => {
            (Kind::Failure, "check the provider's status")
        }
        _ if shows(BAD_OPTION) => (Kind::Doubtful, "check `effort` and `max_output_tokens`"),
        _ => (Kind::Permanent, "change the workload's text or files, or its agent, and retry it"),
    }
}

fn retry_after(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let until = |date| Some((DateTime::parse_from_rfc2822(date).ok()?.to_utc() - Utc::now()).as_seconds_f64());
    let seconds = header("retry-after-ms").and_then(number).map(|milliseconds| milliseconds / 1000.0);
    let seconds =
        seconds.or_else(|| header(RETRY_AFTER.as_str()).and_then(|text| number(text).or_else(|| until(text))));
    let in_body = |detail: &Value| number(detail["retryDelay"].as_str()?.strip_suffix('s')?);
    let seconds = seconds.or_else(|| error["details"].as_array()?.iter().find_map(in_body))?;
    // No wait at all is no advice: obeying it would hammer the server.
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64())))
}
