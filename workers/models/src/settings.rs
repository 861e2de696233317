//! The `[models.NAME]` table of the configuration.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use rust_decimal::Decimal;
use serde::Deserialize;

use crate::{Format, Provider, Usage};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub provider: Provider,
    pub model: String,
    /// Kept out of `Debug`, because a gateway's address may carry a key.
    pub base_url: Option<Secret>,
    pub api_key: Option<Secret>,
    pub entra: Option<Entra>,
    pub max_output_tokens: Option<NonZeroU32>,
    pub effort: Option<String>,
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub context_tokens: Option<u64>,
    /// Whether PDFs go as they are; otherwise their text is extracted.
    pub takes_pdfs: Option<bool>,
    pub prices: Option<Prices>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub concurrency: Option<NonZeroU32>,
    /// The model that takes new workloads while this one is paused.
    pub fallback: Option<String>,
}

impl ModelSettings {
    /// A provider's model with every default.
    pub fn new(provider: Provider, model: &str) -> Self {
        Self {
            provider,
            model: model.to_owned(),
            base_url: None,
            api_key: None,
            entra: None,
            max_output_tokens: None,
            effort: None,
            timeout: None,
            context_tokens: None,
            takes_pdfs: None,
            prices: None,
            requests_per_minute: None,
            concurrency: None,
            fallback: None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        let problems = [
            (self.model.trim().is_empty(), "set `model` to the provider's name for it"),
            (self.timeout.is_some_and(|timeout| timeout.is_zero()), "`timeout` has to be more than zero"),
            (self.context_tokens == Some(0), "`context_tokens` has to be more than zero"),
            (self.prices.is_some_and(|prices| prices.has_negative()), "`prices` cannot be negative"),
        ];
        problems.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, problem)| Err(problem.into()))
    }

    pub(crate) fn format(&self) -> Format {
        self.provider.profile().format
    }

    pub(crate) fn output_cap(&self) -> Option<u32> {
        self.max_output_tokens.map(NonZeroU32::get).or(self.provider.profile().output_cap)
    }
}

/// The client credentials of a Microsoft Entra application.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entra {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: Secret,
    pub scope: Option<String>,
}

/// Text that `Debug` does not show.
#[derive(Clone, Deserialize)]
pub struct Secret(String);

impl Secret {
    /// Without the white space that comes along with a pasted key.
    pub fn reveal(&self) -> &str {
        self.0.trim()
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// Prices per million tokens. Both cache prices default to `input`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: Decimal,
    pub cached_input: Option<Decimal>,
    pub cache_write: Option<Decimal>,
    pub output: Decimal,
}

impl Prices {
    fn rates(&self) -> [Decimal; 4] {
        [self.input, self.cached_input.unwrap_or(self.input), self.cache_write.unwrap_or(self.input), self.output]
    }

    fn has_negative(&self) -> bool {
        self.rates().iter().any(Decimal::is_sign_negative)
    }

    pub(crate) fn cost(&self, usage: Usage) -> Decimal {
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let tokens = [fresh, usage.cached_tokens, usage.cache_write_tokens, usage.output_tokens];
        let millions = tokens.map(|count| Decimal::from_i128_with_scale(count.into(), 6));
        let parts = millions.into_iter().zip(self.rates()).map(|(count, rate)| count.saturating_mul(rate));
        parts.fold(Decimal::ZERO, Decimal::saturating_add).normalize()
    }
}
