//! One HTTP exchange with a provider.
//!
//! Invariant: credentials go to the configured address alone, and no [`Fault`] that leaves here contains one.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT};
use reqwest::{Body, Client, RequestBuilder, StatusCode, redirect};
use url::{Host, Position, Url};

use crate::entra::Tokens;
use crate::fault::{Fault, Kind};
use crate::{ModelSettings, Secret};

const MAX_REPLY_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Endpoint {
    server: Server,
    headers: HeaderMap,
    tokens: Option<Tokens>,
    secrets: Vec<String>,
    /// The key is set to nothing. That stops only the requests, so that a project is usable before it has a key.
    lacks_key: bool,
}

impl Endpoint {
    pub(crate) fn new(settings: &ModelSettings) -> Result<Self, String> {
        let profile = settings.provider.profile();
        let given = settings.base_url.as_ref().map(Secret::reveal);
        let base_url = given.or(profile.base_url).ok_or("set `base_url` to the server's address")?;
        let mut server = Server::new("base_url", base_url)?;
        let path = settings.format().wire().path(&settings.model);
        match server.url.path().trim_end_matches('/').to_owned() {
            root if root.is_empty() => server.url.set_path(&format!("{}/{path}", profile.root)),
            root => server.url.set_path(&format!("{}/{path}", root.trim_end_matches(&format!("/{path}")))),
        }

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("clerkd/", env!("CARGO_PKG_VERSION"))));
        for (name, value) in profile.headers {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        let key = settings.api_key.as_ref().map(Secret::reveal).filter(|key| !key.is_empty());
        match (key, &settings.entra) {
            (Some(_), Some(_)) => return Err("set either `api_key` or `entra`, not both".into()),
            (None, None) if given.is_none() && settings.api_key.is_none() => {
                return Err("set `api_key`; this provider needs one".into());
            }
            (None, Some(_)) if !server.is_private() => return Err("with `entra`, `base_url` has to be https".into()),
            (Some(key), None) => {
                let (name, scheme) = profile.key_header;
                headers
                    .insert(name, credential(scheme, key).ok_or("`api_key` has control characters; paste it again")?);
            }
            (None, _) => {}
        }

        let in_query = server.url.query_pairs().filter(|(name, _)| name != "api-version").map(|pair| pair.1.into());
        let client_secret = settings.entra.as_ref().map(|entra| entra.client_secret.reveal());
        let secrets = key.into_iter().chain(client_secret).map(str::to_owned).chain(in_query).collect();
        let tokens = settings.entra.as_ref().map(Tokens::new).transpose()?;
        let lacks_key = given.is_none() && key.is_none() && tokens.is_none();
        Ok(Self { server, headers, tokens, secrets, lacks_key })
    }

    /// The body of a successful response.
    pub(crate) async fn post(&self, body: Chunks, timeout: Duration) -> Result<Bytes, Fault> {
        if self.lacks_key {
            let next_step = "set the environment variable that `api_key` names in the configuration";
            return Err(Fault::new(Kind::Setup, "its key is empty".to_owned(), next_step));
        }
        let mut request = self.server.post()?.headers(self.headers.clone()).timeout(timeout).body(Body::wrap(body));
        let Some(tokens) = &self.tokens else {
            return self.server.send(request).await.map_err(|fault| self.redact(fault));
        };
        let token = Box::pin(tokens.current()).await.map_err(|fault| self.redact(fault))?;
        request = request.header(AUTHORIZATION, token.header.clone());
        self.server.send(request).await.map_err(|mut fault| {
            if fault.status == Some(StatusCode::UNAUTHORIZED) {
                tokens.forget(&token.text);
                fault.kind = Kind::Doubtful;
            }
            fault.cause = fault.cause.replace(&token.text, "<hidden>");
            self.redact(fault)
        })
    }

    /// Hides credentials, and only then shortens the text, so that no part of one is left.
    pub(crate) fn redact(&self, mut fault: Fault) -> Fault {
        // A placeholder such as "x" is no secret, and hiding it would garble the message.
        for secret in self.secrets.iter().filter(|secret| secret.len() >= 4) {
            fault.cause = fault.cause.replace(secret, "<hidden>");
        }
        fault.cause = fault.cause.chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect();
        fault
    }

    pub(crate) fn address(&self) -> &str {
        self.server.address()
    }
}

pub(crate) fn credential(scheme: &str, secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme}{secret}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// An address to post to, with a client that is made on first use.
pub(crate) struct Server {
    url: Url,
    client: OnceLock<reqwest::Result<Client>>,
}

impl Server {
    pub(crate) fn new(setting: &str, url: &str) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| format!("`{setting}` has to be a URL that starts with https:// or http://"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(format!("`{setting}` cannot hold a user name or password; use `api_key`"));
        }
        Ok(Self { url, client: OnceLock::new() })
    }

    /// Whether nobody on the network can read the requests.
    pub(crate) fn is_private(&self) -> bool {
        self.url.scheme() == "https" || self.is_loopback()
    }

    fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// The URL without its query, which may hold a key.
    fn address(&self) -> &str {
        &self.url[..Position::AfterPath]
    }

    pub(crate) fn post(&self) -> Result<RequestBuilder, Fault> {
        let client = self.client.get_or_init(|| {
            // HTTP/2 would put every call on one connection, where servers allow about a hundred at a time.
            let mut builder = Client::builder().http1_only().redirect(redirect::Policy::none());
            if self.is_loopback() {
                builder = builder.no_proxy();
            }
            if self.is_loopback() && self.url.scheme() == "http" {
                builder = builder.tls_certs_only([]); // Saves loading the system's roots.
            }
            builder.connect_timeout(CONNECT_TIMEOUT).build()
        });
        let client = client.as_ref().map_err(|error| {
            Fault::new(Kind::Setup, format!("TLS cannot be set up ({error:?})"), "install the system's CA certificates")
        })?;
        Ok(client.post(self.url.clone()))
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Bytes, Fault> {
        let broken = |error| Fault::of_transport(error, self.address());
        let mut response = request.send().await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                let cause = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
                return Err(Fault::new(Kind::Doubtful, cause, "check `base_url`, or set `max_output_tokens`"));
            }
            body.extend_from_slice(&chunk);
        }
        match response.status() {
            status if status.is_success() => Ok(body.into()),
            status => Err(Fault::of_response(status, response.headers(), &body)),
        }
    }
}

/// A request body made of shared pieces, so that a call in flight holds no copy of its conversation.
pub(crate) struct Chunks(pub VecDeque<Bytes>);

impl Chunks {
    pub(crate) fn bytes(&self) -> u64 {
        self.0.iter().map(|chunk| chunk.len() as u64).sum()
    }
}

impl http_body::Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes())
    }
}
