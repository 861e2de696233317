//! The providers: all that sets one apart from another of the same wire format.

use std::time::Duration;

use serde::Deserialize;

use crate::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    OpenaiCompatible,
    Openai,
    Azure,
    Anthropic,
    Gemini,
    Xai,
}

pub(crate) struct Profile {
    pub format: Format,
    pub base_url: Option<&'static str>,
    /// What follows a `base_url` that names only a host.
    pub root: &'static str,
    /// The header that carries the key, and what precedes the key in it.
    pub key_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
    pub takes_pdfs: bool,
    /// The default of `max_output_tokens`, where the provider insists on one.
    pub output_cap: Option<u32>,
    pub timeout: Duration,
}

impl Provider {
    pub(crate) fn profile(self) -> Profile {
        let openai = Profile {
            format: Format::Responses,
            base_url: Some("https://api.openai.com"),
            root: "/v1",
            key_header: ("authorization", "Bearer "),
            headers: &[],
            takes_pdfs: true,
            output_cap: None,
            timeout: Duration::from_mins(10),
        };
        match self {
            Self::Openai => openai,
            Self::OpenaiCompatible => Profile { format: Format::Chat, base_url: None, takes_pdfs: false, ..openai },
            Self::Azure => Profile { base_url: None, root: "/openai/v1", key_header: ("api-key", ""), ..openai },
            Self::Xai => Profile {
                base_url: Some("https://api.x.ai"),
                takes_pdfs: false,
                timeout: Duration::from_mins(15),
                ..openai
            },
            Self::Anthropic => Profile {
                format: Format::Anthropic,
                base_url: Some("https://api.anthropic.com"),
                key_header: ("x-api-key", ""),
                headers: &[("anthropic-version", "2026-10-21")],
                output_cap: Some(16_000),
                ..openai
            },
            Self::Gemini => Profile {
                format: Format::Gemini,
                base_url: Some("https://generativelanguage.googleapis.com"),
                root: "/v1beta",
                key_header: ("x-goog-api-key", ""),
                ..openai
            },
        }
    }
}
