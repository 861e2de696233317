//! A configured model: sends a conversation until there is an answer, or somebody else has to act.
//!
//! Invariant: `ask` holds its place in the queue, and the right to probe, in guards, so it can be dropped at any time.

use std::num::NonZeroU32;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rust_decimal::Decimal;
use serde_json::json;
use serde_json::value::RawValue;

use crate::endpoint::Endpoint;
use crate::fault::{Fault, Kind};
use crate::health::{Caller, Health};
use crate::pacer::Pacer;
use crate::retry::{Retries, Step};
use crate::{Answer, Conversation, Ending, Format, ModelError, ModelSettings, Prefix, Reply, ToolDefinition, Usage};

/// A rate limit that lets nothing through for longer than this is an outage, which the operator has to hear of.
const LONGEST_RATE_LIMIT: Duration = Duration::from_mins(2);
const GREETING_TIMEOUT: Duration = Duration::from_mins(2);
const EMPTY_RETRIES: u32 = 2;

pub struct Model {
    name: String,
    settings: ModelSettings,
    timeout: Duration,
    endpoint: Endpoint,
    health: Health,
    pacer: Pacer,
    first_rate_limit: Once,
}

/// The result of one request.
struct Received {
    reply: Reply,
    ending: Option<Ending>,
    usage: Usage,
    elapsed: Duration,
}

impl Model {
    /// Checks the settings. Nothing is loaded or contacted before the first request.
    pub fn new(name: &str, settings: &ModelSettings) -> Result<Self, String> {
        let endpoint = settings.validate().and_then(|()| Endpoint::new(settings));
        Ok(Self {
            name: name.to_owned(),
            settings: settings.clone(),
            timeout: settings.timeout.unwrap_or(settings.provider.profile().timeout),
            endpoint: endpoint.map_err(|problem| format!("model {name:?}: {problem}"))?,
            health: Health::default(),
            pacer: Pacer::new(settings),
            first_rate_limit: Once::new(),
        })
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

    /// Serialises what all of an agent's requests share. Make it once.
    pub fn prefix(&self, instructions: &str, tools: &[ToolDefinition]) -> Arc<Prefix> {
        Arc::new(Prefix::new(&self.settings, instructions, tools))
    }

    /// Why the model is paused. `None` also when a probe is due, which the next `ask` then is.
    pub fn pause(&self) -> Option<String> {
        self.health.reason()
    }

    /// Proves with one tiny request that the address, the key, the model's name and tool calling work.
    pub async fn check(&self) -> Result<String, ModelError> {
        let brief = ModelSettings { max_output_tokens: NonZeroU32::new(16), ..self.settings.clone() };
        let parameters = json!({"type": "object", "properties": {"text": {"type": "string"}}});
        let tool = ToolDefinition { name: "note".into(), description: "Keeps a note.".into(), parameters };
        let greeting = Conversation::greeting(Arc::new(Prefix::new(&brief, "Be brief.", &[tool])));
        let (model, address) = (&self.settings.model, self.endpoint.address());
        match self.request(&greeting, self.timeout.min(GREETING_TIMEOUT)).await {
            Ok(_) => Ok(format!("{model} answers at {address}")),
            Err(fault) if fault.kind == Kind::Limited => Ok(format!("{model} is at its rate limit at {address}")),
            Err(Fault { kind: Kind::Permanent, cause, .. }) => {
                Err(ModelError::Unavailable(self.explain("is unavailable", &cause, "check the model's settings")))
            }
            Err(fault) => Err(ModelError::Unavailable(self.explain("is unavailable", &fault.cause, fault.next_step))),
        }
    }

    /// Gets the next reply, waiting out rate limits and brief faults.
    pub async fn ask(&self, conversation: &Conversation) -> Result<Answer, ModelError> {
        let mut caller = self.health.caller(&self.name);
        let (mut retries, mut paid, mut empty_replies) = (Retries::default(), Usage::default(), 0);
        loop {
            let fault = match self.attempt(&mut caller, conversation, self.timeout).await? {
                Ok(received) if conversation.was_cut_to(received.usage.input_tokens) => {
                    let cause = format!("the server read only {} tokens of it", received.usage.input_tokens);
                    Fault::new(Kind::TooLong, cause, "raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH)")
                }
                Ok(received) => {
                    paid += received.usage;
                    if received.is_blank() && empty_replies < EMPTY_RETRIES {
                        empty_replies += 1;
                        continue;
                    }
                    return Ok(self.answer(received, paid));
                }
                Err(fault) => fault,
            };
            match retries.after(&fault, &self.health, caller.is_probe) {
                Step::Retry(delay) => tokio::time::sleep(delay).await,
                Step::Canary => paid += Box::pin(self.send_canary(&mut caller, conversation)).await?,
                Step::Pause => return Err(self.paused(&mut caller, &fault)),
                Step::Blame => return Err(self.blamed(&fault)),
            }
        }
    }

    /// One request, when the model's health and pace allow it. The outer error says that the model is paused.
    async fn attempt(
        &self,
        caller: &mut Caller<'_>,
        conversation: &Conversation,
        timeout: Duration,
    ) -> Result<Result<Received, Fault>, ModelError> {
        let turn = loop {
            caller.admit().map_err(ModelError::Unavailable)?;
            if let Some(turn) = self.pacer.turn(|| self.health.is_paused() && !caller.is_probe).await {
                break turn;
            }
        };
        let result = self.request(conversation, timeout).await;
        match &result {
            Ok(_) | Err(Fault { kind: Kind::TooLong | Kind::Permanent, .. }) => caller.answered(),
            Err(fault @ Fault { kind: Kind::Limited, retry_after, .. }) => {
                if retry_after.is_some_and(|wait| wait > LONGEST_RATE_LIMIT)
                    || turn.refused(*retry_after) > LONGEST_RATE_LIMIT
                {
                    return Err(self.paused(caller, fault));
                }
                self.first_rate_limit.call_once(|| tracing::warn!(model = self.name, "slowing down: {}", fault.cause));
            }
            Err(fault) => tracing::debug!(model = self.name, "a request failed: {}", fault.cause),
        }
        Ok(result)
    }

    /// Pauses the model unless it answers a harmless request of the same agent.
    async fn send_canary(&self, caller: &mut Caller<'_>, conversation: &Conversation) -> Result<Usage, ModelError> {
        match self.attempt(caller, &conversation.canary(), self.timeout.min(GREETING_TIMEOUT)).await? {
            Ok(received) => Ok(received.usage),
            Err(Fault { kind: Kind::Limited | Kind::TooLong | Kind::Permanent, .. }) => Ok(Usage::default()),
            Err(fault) => Err(self.paused(caller, &fault)),
        }
    }

    async fn request(&self, conversation: &Conversation, timeout: Duration) -> Result<Received, Fault> {
        let started = Instant::now();
        let body = self.endpoint.post(conversation.chunks(), timeout).await?;
        let format = self.format();
        let received = format.wire().open(&body).and_then(|envelope| {
            let reply = format.parse(RawValue::from_string(envelope.raw.to_owned())?)?;
            Ok(Received { reply, ending: envelope.ending, usage: envelope.usage, elapsed: started.elapsed() })
        });
        let is_sound = received.as_ref().is_ok_and(|it| it.ending == Some(Ending::Complete) && !it.reply.is_empty());
        if !is_sound && let Some(fault) = Fault::within(&body) {
            return Err(self.endpoint.redact(fault));
        }
        received.map_err(|error| {
            let cause = format!("the reply is not in the {format:?} format ({error})");
            self.endpoint.redact(Fault::new(Kind::Failure, cause, "check `provider` and `base_url`"))
        })
    }

    fn answer(&self, received: Received, paid: Usage) -> Answer {
        let is_blank = received.is_blank();
        let Received { reply, ending, usage, elapsed } = received;
        // Some servers (vLLM, llama.cpp) report a reply that the cap cut off as complete.
        let hit_the_cap = self.settings.output_cap().is_some_and(|cap| usage.output_tokens == u64::from(cap));
        let ending = match (ending, &reply.refusal) {
            (_, Some(refusal)) => Ending::Refused(format!("the model refused: {refusal}")),
            (Some(Ending::Complete), _) if hit_the_cap => Ending::Truncated,
            _ if is_blank => Ending::Refused(format!("the model gave {} empty replies", EMPTY_RETRIES + 1)),
            (Some(ending), _) => ending,
            (None, _) => Ending::Refused("the provider did not mark the reply as finished".into()),
        };
        let cost = self.settings.prices.map_or(Decimal::ZERO, |prices| prices.cost(paid));
        Answer { reply, ending, usage: paid, cost, elapsed }
    }

    fn paused(&self, caller: &mut Caller, fault: &Fault) -> ModelError {
        let reason = self.explain("is paused", &fault.cause, fault.next_step);
        caller.pause(&reason, fault.retry_after);
        ModelError::Unavailable(reason)
    }

    fn blamed(&self, fault: &Fault) -> ModelError {
        let (what, next_step) = match fault.kind {
            Kind::TooLong => ("cannot take in the conversation", fault.next_step),
            Kind::Permanent => ("rejected the request", fault.next_step),
            Kind::Timeout => ("is too slow for this request", "raise `timeout`, or send less"),
            _ => ("answers other requests but keeps failing on this one", "check the workload's text and files"),
        };
        let message = self.explain(what, &fault.cause, next_step);
        if fault.kind == Kind::TooLong { ModelError::TooLong(message) } else { ModelError::Rejected(message) }
    }

    fn explain(&self, what: &str, cause: &str, next_step: &str) -> String {
        format!("model {:?} {what}: {cause}; {next_step}", self.name)
    }
}

impl Received {
    /// Nothing was said, and no reason was given for that.
    fn is_blank(&self) -> bool {
        self.reply.is_empty() && self.reply.refusal.is_none() && matches!(self.ending, None | Some(Ending::Complete))
    }
}
