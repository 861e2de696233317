//! One connection to a server: the only module that speaks the protocol.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clerkd_tools::Definition;
use indexmap::IndexMap;
use reqwest::header::HeaderMap;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock, ErrorCode, Implementation,
    JsonObject, ProtocolVersion, ResourceContents,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::naming;
use super::process::{Process, Program};
use crate::outcome::{Failure, Gate};
use crate::wire;

/// A launcher such as `npx` may have to fetch the server first.
const LEAST_START_TIME: Duration = Duration::from_secs(30);
const MOST_TOOLS: usize = 1000;
const LARGEST_DEFINITION: usize = 64 << 10;
/// The errors with which a server turns a call down before it acts.
const REFUSALS: [ErrorCode; 3] = [ErrorCode::INVALID_PARAMS, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND];

type Client = RunningService<RoleClient, ClientConfig>;

pub(super) enum Address {
    Program(Program),
    Http(Url, HeaderMap),
}

pub(super) struct Session {
    /// By our name, each with the server's own.
    pub(super) tools: IndexMap<String, (String, Definition)>,
    client: Client,
    has_failed: AtomicBool,
    _process: Option<Process>,
}

impl Session {
    pub(super) async fn open(server: &str, address: &Address, gate: &Gate) -> Result<Self, String> {
        let opening = async {
            let (client, process) = connect(address, gate).await?;
            let listed = client.list_all_tools().await.map_err(|error| failure(error).into_text())?;
            let tools = defined(server, &listed, gate)?;
            Ok(Self { tools, client, has_failed: false.into(), _process: process })
        };
        let limit = gate.timeout.max(LEAST_START_TIME);
        timeout(limit, opening).await.unwrap_or_else(|_| Err(format!("it did not list its tools within {limit:?}")))
    }

    /// One that is not is replaced, and ends when its last call has.
    pub(super) fn is_sound(&self) -> bool {
        !self.has_failed.load(Relaxed) && !self.client.is_transport_closed()
    }

    pub(super) async fn call(
        &self,
        name: &str,
        arguments: JsonObject,
        idempotency_key: &str,
        gate: &Gate,
    ) -> Result<String, Failure> {
        let (own, _) =
            self.tools.get(name).ok_or_else(|| Failure::Refused(format!("the server has no tool {name}")))?;
        let mut request = CallToolRequestParams::new(own.clone()).with_arguments(arguments);
        if !idempotency_key.is_empty() {
            request.meta.get_or_insert_default().insert("clerkd/idempotency-key".to_owned(), idempotency_key.into());
        }
        let failure = match timeout(gate.timeout, self.client.call_tool(request)).await {
            Ok(Ok(result)) if result.is_error == Some(true) => Failure::Refused(gate.secrets.hide(&text(result))),
            Ok(Ok(result)) => return Ok(text(result)),
            Ok(Err(error)) => failure(error),
            Err(_) => Failure::Unknown(gate.too_slow()),
        };
        self.has_failed.fetch_or(!matches!(failure, Failure::Refused(_)), Relaxed);
        Err(failure)
    }
}

async fn connect(address: &Address, gate: &Gate) -> Result<(Client, Option<Process>), String> {
    let we = ClientConfig::new(ClientCapabilities::default(), Implementation::new("clerkd", env!("CARGO_PKG_VERSION")));
    let lifecycle =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
    match address {
        Address::Http(url, headers) => {
            let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
            let client = wire::client(gate.timeout).map_err(Failure::into_text)?;
            // The gate bounds the calls; one that queued here would use up its time.
            let config = config.max_concurrent_requests(u16::MAX.into());
            let transport = StreamableHttpClientTransport::with_client(client, config);
            Ok((we.serve_with_lifecycle(transport, lifecycle).await.map_err(greeting_failure)?, None))
        }
        Address::Program(program) => {
            let (transport, mut process) =
                program.start().map_err(|error| format!("{} does not start: {error}", program.command))?;
            let error = match we.serve_with_lifecycle(transport, lifecycle).await {
                Ok(client) => return Ok((client, Some(process))),
                Err(error) => error,
            };
            let words = timeout(Duration::from_secs(1), &mut process.last_words).await.ok().and_then(Result::ok);
            Err(match words.as_deref().and_then(|words| words.trim().lines().next_back()) {
                Some(line) => format!("it ended, saying: {line}"),
                None => greeting_failure(error),
            })
        }
    }
}

fn defined(
    server: &str,
    listed: &[rmcp::model::Tool],
    gate: &Gate,
) -> Result<IndexMap<String, (String, Definition)>, String> {
    if listed.len() > MOST_TOOLS {
        return Err(format!("it has {} tools, and the limit is {MOST_TOOLS}", listed.len()));
    }
    let names = naming::names(server, &listed.iter().map(|tool| &*tool.name).collect::<Vec<_>>());
    let define = |(name, tool): (String, &rmcp::model::Tool)| {
        let mut parameters = JsonObject::clone(&tool.input_schema);
        parameters.shift_remove("$schema");
        parameters.entry("properties").or_insert(json!({}));
        let description = tool.description.as_deref().unwrap_or_default();
        let json = json!({ "name": name, "description": description, "parameters": parameters }).to_string();
        let definition =
            serde_json::from_str(&gate.secrets.hide(&json)).ok().filter(|_| json.len() <= LARGEST_DEFINITION);
        let too_large = || format!("the definition of {name} is larger than {LARGEST_DEFINITION} bytes");
        Ok((name.clone(), (tool.name.to_string(), definition.ok_or_else(too_large)?)))
    };
    names.into_iter().zip(listed).map(define).collect()
}

fn text(result: CallToolResult) -> String {
    let part = |block: ContentBlock| match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(ref embedded)
            if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
        {
            text.clone()
        }
        _ => "[content that is not text is left out]".to_owned(),
    };
    match result.structured_content.filter(|content| !content.is_null()) {
        Some(content) => content.to_string(),
        None => result.content.into_iter().map(part).collect::<Vec<_>>().join("\n"),
    }
}

fn failure(error: ServiceError) -> Failure {
    match error {
        ServiceError::McpError(error) if REFUSALS.contains(&error.code) => Failure::Refused(error.message.into()),
        ServiceError::McpError(error) => Failure::Unknown(error.message.into()),
        ServiceError::TransportSend(error) => sending_failure(&error),
        ServiceError::TransportClosed => Failure::Unknown("the connection to the server was lost".to_owned()),
        error => Failure::Unknown(error.to_string()),
    }
}

fn greeting_failure(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => sending_failure(&error).into_text(),
        error => wire::root_cause(&error),
    }
}

fn sending_failure(error: &DynamicTransportError) -> Failure {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => wire::failure(error),
        Some(StreamableHttpError::AuthRequired(_)) => Failure::Unreached("it answered 401 Unauthorized".to_owned()),
        Some(StreamableHttpError::HttpStatus(error)) if matches!(error.status, 401 | 429) => {
            Failure::Unreached(error.to_string())
        }
        _ => Failure::Unknown(wire::root_cause(&*error.error)),
    }
}
