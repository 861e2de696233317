//! What HTTP tools and MCP over HTTP have in common.

use std::error::Error;
use std::time::Duration;

use clerkd_books::{Result, refuse};
use indexmap::IndexMap;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, redirect};
use url::Url;

use crate::outcome::Failure;

/// The text is never quoted, since it may hold a secret.
pub(crate) fn url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            refuse!("url has a user or a password; send an Authorization header instead")
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.fragment().is_none() => Ok(url),
        _ => refuse!("url must be like https://host/path?query"),
    }
}

pub(crate) fn headers(given: &IndexMap<String, String>) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| match (name.parse::<HeaderName>(), value.trim().parse()) {
        (Ok(name), Ok::<HeaderValue, _>(mut value)) => {
            value.set_sensitive(true);
            Ok((name, value))
        }
        _ => refuse!("the header {name} has characters that a header cannot have"),
    };
    given.iter().map(header).collect()
}

/// Connecting times out first, so that a call that was never sent is known for one. And no connection is used twice,
/// since a call on one that the server has just closed could not be told from a call that it has received.
pub(crate) fn client(timeout: Duration) -> Result<Client, Failure> {
    let builder = Client::builder().redirect(redirect::Policy::none()).pool_max_idle_per_host(0);
    let builder = builder.connect_timeout(timeout / 2).user_agent(concat!("clerkd/", env!("CARGO_PKG_VERSION")));
    builder.build().map_err(|error| Failure::Unreached(root_cause(&error)))
}

pub(crate) fn failure(error: &reqwest::Error) -> Failure {
    if error.is_connect() { Failure::Unreached(root_cause(error)) } else { Failure::Unknown(root_cause(error)) }
}

/// The outer errors only add the URL.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
