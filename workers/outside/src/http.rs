//! An HTTP endpoint as a tool.

use std::num::NonZeroU16;
use std::time::Duration;

use async_trait::async_trait;
use clerkd_books::{Input, Parameter, Result, Value, names, refuse};
use clerkd_tools::{Definition, Fields, Reach, Tool, Work, parse_arguments};
use indexmap::IndexMap;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::sync::OnceCell;
use url::Url;

use crate::outcome::{Failure, Gate, reach};
use crate::secrets::Secrets;
use crate::template::{UrlTemplate, Values, body_places, filled_body};
use crate::wire;

/// Of a response. It is more than any result holds, since JSON shrinks when its white space goes.
const MOST_READ: usize = 4 << 20;

/// `[http_tools.NAME]`
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpToolSettings {
    description: String,
    method: Option<String>,
    url: String,
    #[serde(default)]
    headers: IndexMap<String, String>,
    #[serde(default)]
    parameters: Vec<Parameter>,
    body: Option<Json>,
    #[serde(default)]
    read_only: bool,
    #[serde(default)]
    safe_to_repeat: bool,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    max_bytes: Option<usize>,
    concurrency: Option<NonZeroU16>,
}

pub(crate) struct HttpTool {
    definition: Definition,
    reach: Reach,
    inputs: Vec<Input>,
    method: Method,
    url: UrlTemplate,
    headers: HeaderMap,
    body: Option<Json>,
    gate: Gate,
    client: OnceCell<Client>,
}

impl HttpTool {
    pub(crate) fn new(name: &str, settings: &HttpToolSettings, variables: &[String]) -> Result<Self> {
        let methods = [Method::GET, Method::DELETE, Method::POST, Method::PUT, Method::PATCH];
        let wanted = settings.method.as_deref().unwrap_or("GET").to_uppercase();
        let Some(method) = methods.into_iter().find(|method| *method == *wanted) else {
            refuse!("method must be GET, POST, PUT, PATCH or DELETE");
        };
        let inputs = Input::declared(&settings.parameters)?;
        let (url, body) = with_every_parameter(settings, &method, &inputs)?;
        let query: Vec<_> = wire::url(&settings.url)?.query_pairs().into_owned().collect();
        let fixed = query.iter().filter(|(_, value)| !value.contains('{')).map(|(name, value)| (name, value));
        let secrets = Secrets::new(variables, settings.headers.iter().chain(fixed));
        Ok(Self {
            definition: Definition::with_inputs(name, &settings.description, &inputs),
            reach: reach(settings.read_only, settings.safe_to_repeat),
            headers: wire::headers(&settings.headers)?,
            gate: Gate::new(settings.timeout, settings.max_bytes, settings.concurrency, secrets)?,
            client: OnceCell::new(),
            inputs,
            method,
            url,
            body,
        })
    }

    async fn send(&self, url: Url, body: Option<Json>, idempotency_key: &str) -> Result<String, Failure> {
        let client = self.client.get_or_try_init(async || wire::client(self.gate.timeout)).await?;
        let mut request = client.request(self.method.clone(), url).headers(self.headers.clone());
        if let Some(body) = body {
            request = request.json(&body);
        }
        if self.reach != Reach::Draft {
            request = request.header("Idempotency-Key", idempotency_key);
        }
        let failure = |error: reqwest::Error| match error.is_timeout() && !error.is_connect() {
            true => Failure::Unknown(self.gate.too_slow()),
            false => wire::failure(&error.without_url()),
        };
        let response = request.timeout(self.gate.timeout).send().await.map_err(failure)?;
        let status = response.status();
        let text = self.gate.secrets.hide(&read(response).await.map_err(failure)?);
        let why = || format!("the server answered {status} {text}").trim_end().to_owned();
        match status {
            _ if status.is_success() && text.trim().is_empty() => Ok(json!({ "status": status.as_u16() }).to_string()),
            _ if status.is_success() => Ok(text),
            StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS => Err(Failure::Unreached(why())),
            StatusCode::SERVICE_UNAVAILABLE if self.reach != Reach::Once => Err(Failure::Unreached(why())),
            _ if status.is_client_error() => Err(Failure::Refused(why())),
            _ => Err(Failure::Unknown(why())),
        }
    }
}

/// A parameter that has no place gets one: in the body if the method has one, and else in the query.
fn with_every_parameter(
    settings: &HttpToolSettings,
    method: &Method,
    inputs: &[Input],
) -> Result<(UrlTemplate, Option<Json>)> {
    let url = UrlTemplate::new(&settings.url)?;
    let known = || inputs.iter().map(|input| &*input.field.name);
    let placed: Vec<_> = url.places().chain(settings.body.iter().flat_map(body_places)).collect();
    if let Some(stray) = placed.iter().find(|place| !known().any(|name| name == **place)) {
        refuse!("{}", names::unknown("parameter", stray, known()));
    }
    let mut optional = inputs.iter().filter(|input| !input.required && input.field.default == Value::Null);
    if let Some(input) = optional.find(|input| url.path_places().any(|name| name == input.field.name)) {
        refuse!("{} stands in the path, so it cannot be optional", input.field.name);
    }
    let rest: Vec<_> = known().filter(|name| !placed.contains(name)).collect();
    match (&settings.body, &*rest) {
        (Some(_), [name, ..]) => refuse!("{{{name}}} stands neither in url nor in body"),
        (None, _) if matches!(*method, Method::POST | Method::PUT | Method::PATCH) => {
            let body = rest.iter().map(|name| (*name, format!("{{{name}}}"))).collect();
            Ok((url, Some(body)))
        }
        (body, _) => Ok((url.with_query(&rest), body.clone())),
    }
}

async fn read(mut response: Response) -> reqwest::Result<String> {
    let mut bytes = Vec::new();
    while bytes.len() < MOST_READ
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[async_trait]
impl Tool for HttpTool {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn reach(&self) -> Reach {
        self.reach
    }

    fn is_outside(&self) -> bool {
        true
    }

    async fn call(&self, arguments: &str, work: &mut Work<'_>) -> Result<String> {
        let Fields(given) = parse_arguments(arguments)?;
        let values = Input::read(&self.inputs, given.iter().map(|(name, text)| (&**name, &**text)))?;
        let values: Values<'_> = self.inputs.iter().map(|input| &*input.field.name).zip(values).collect();
        let (url, body) = (self.url.fill(&values)?, self.body.as_ref().and_then(|body| filled_body(body, &values)));
        self.gate.pass(self.name(), self.reach, self.send(url, body, work.idempotency_key)).await
    }
}
