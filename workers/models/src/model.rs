//! A configured model.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use rust_decimal::Decimal;
use serde_json::value::RawValue;

use crate::{Answer, Conversation, Format, ModelError, ModelSettings, Prefix, ToolDefinition};

pub struct Model {
    name: String,
    settings: ModelSettings,
    url: String,
    client: OnceLock<reqwest::Client>,
}

impl Model {
    /// Checks the settings. Nothing is loaded or contacted before the first request.
    pub fn new(name: &str, settings: &ModelSettings) -> Result<Self, String> {
        let base = &settings.base_url.as_ref().ok_or(format!("model {name}: set `base_url`"))?.0;
        if settings.prices.is_some_and(|prices| prices.has_negative()) {
            return Err(format!("model {name}: `prices` cannot be negative"));
        }
        let url = format!("{base}/{}", settings.format().wire().path(&settings.model));
        Ok(Self { name: name.to_owned(), settings: settings.clone(), url, client: OnceLock::new() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn format(&self) -> Format {
        self.settings.format()
    }

    pub fn context_tokens(&self) -> Option<u64> {
        self.settings.context_tokens
    }

    pub fn has_prices(&self) -> bool {
        self.settings.prices.is_some()
    }

    pub fn prefix(&self, instructions: &str, tools: &[ToolDefinition]) -> Arc<Prefix> {
        Arc::new(Prefix::new(&self.settings, instructions, tools))
    }

    pub fn pause(&self) -> Option<String> {
        None
    }

    pub async fn check(&self) -> Result<String, ModelError> {
        let mut conversation = Conversation::new(self.prefix("Answer in one word.", &[]));
        conversation.push_user("Ready?", &[])?;
        self.ask(&conversation).await.map(|_| format!("{} answers", self.settings.model))
    }

    pub async fn ask(&self, conversation: &Conversation) -> Result<Answer, ModelError> {
        let failed = |error: &dyn std::error::Error| ModelError::Unavailable(format!("model {}: {error}", self.name));
        let started = Instant::now();
        let request = self.client.get_or_init(reqwest::Client::new).post(&self.url).body(conversation.body());
        let response = request.send().await.and_then(|r| r.error_for_status()).map_err(|e| failed(&e))?;
        let body = response.text().await.map_err(|e| failed(&e))?;
        let envelope = self.format().wire().open(&body).map_err(|e| failed(&e))?;
        let reply = self.format().read(RawValue::from_string(envelope.raw.to_owned()).map_err(|e| failed(&e))?)?;
        let cost = self.settings.prices.map_or(Decimal::ZERO, |prices| prices.cost(envelope.usage));
        Ok(Answer { reply, ending: envelope.ending, usage: envelope.usage, cost, elapsed: started.elapsed() })
    }
}
