//! Results for programs: to a message's `reply_to`, to an exchange, or to a signed webhook.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use clerkd_agents::Ended;
use clerkd_store::{Outlet, Posted};
use hmac::{Hmac, KeyInit, Mac};
use lapin::BasicProperties;
use lapin::types::ShortString;
use lapin::uri::AMQPUri;
use serde::Deserialize;
use sha2::Sha256;
use url::Url;

use super::{Failure, Sender};
use crate::broker::Publisher;
use crate::exit::Misuse;
use crate::loopback::is_loopback;

const PATIENCE: Duration = Duration::from_secs(30);
const SHORTEST_KEY: usize = 16;

/// The `[events]` section of the configuration.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventSettings {
    exchange: Option<String>,
    webhook: Option<WebhookSettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WebhookSettings {
    url: String,
    secret: String,
}

impl EventSettings {
    /// Those that hear of every workload.
    pub(crate) fn outlets(&self) -> Vec<Outlet> {
        let exchange = self.exchange.as_ref().map(|_| Outlet::Exchange);
        exchange.into_iter().chain(self.webhook.as_ref().map(|_| Outlet::Webhook)).collect()
    }
}

pub(crate) fn senders(settings: &EventSettings, broker: Option<AMQPUri>) -> Result<Vec<Box<dyn Sender>>, Misuse> {
    let mut senders: Vec<Box<dyn Sender>> = Vec::new();
    match (broker, &settings.exchange) {
        (None, None) => {}
        (None, Some(_)) => return Err(Misuse("[events] has an exchange, so it needs [amqp] too".to_owned())),
        (Some(uri), exchange) => {
            senders.push(Box::new(ByBroker(Publisher::new(uri.clone(), None))));
            if let Some(name) = exchange {
                let name = ShortString::try_new(name).ok().filter(|_| !name.is_empty());
                let name = name.ok_or_else(|| Misuse("[events] exchange must have 1 to 255 bytes".to_owned()))?;
                senders.push(Box::new(ByBroker(Publisher::new(uri, Some(name)))));
            }
        }
    }
    if let Some(webhook) = &settings.webhook {
        senders.push(Box::new(Webhook::new(webhook)?));
    }
    Ok(senders)
}

fn ended(item: &Posted) -> Result<Ended, Failure> {
    serde_json::from_str(&item.payload).map_err(Failure::lasting)
}

/// To the publisher's exchange, or if it has none to the queue that the workload's message named.
struct ByBroker(Publisher);

#[async_trait]
impl Sender for ByBroker {
    fn outlet(&self) -> Outlet {
        if self.0.exchange.is_some() { Outlet::Exchange } else { Outlet::Reply }
    }

    fn at_once(&self) -> usize {
        128
    }

    async fn check(&self) -> Result<String> {
        self.0.channel().await?;
        Ok(match &self.0.exchange {
            Some(exchange) => format!("events go to {exchange}"),
            None => "goes to each message's reply_to".to_owned(),
        })
    }

    async fn send(&self, item: &Posted) -> Result<String, Failure> {
        let Ended { status, reply_to, body } = ended(item)?;
        let short = |text: &str| ShortString::try_new(text).map_err(Failure::lasting);
        let mut properties =
            BasicProperties::default().with_message_id(short(&item.id)?).with_content_type("application/json".into());
        let key = match reply_to.filter(|_| self.0.exchange.is_none()) {
            Some(reply_to) => {
                properties = properties
                    .with_correlation_id(short(reply_to.correlation_id.as_ref().unwrap_or(&item.workload_id))?);
                short(&reply_to.queue)?
            }
            None => format!("workload.{status}").into(),
        };
        match self.0.publish(key.clone(), body.get().as_bytes(), properties).await {
            Ok(true) => Ok(format!("published as {key}")),
            Ok(false) => Err(Failure::Lasting(format!("there is no queue {key}"))),
            Err(error) => Err(Failure::Passing(format!("{error:#}"))),
        }
    }
}

/// Signed as the Standard Webhooks specification has it, so that its libraries can verify it.
struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
    /// Made on first use, since loading the TLS roots would slow every command.
    client: OnceLock<reqwest::Result<reqwest::Client>>,
}

impl Webhook {
    fn new(settings: &WebhookSettings) -> Result<Self, Misuse> {
        let is_safe = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
        let url = Url::parse(&settings.url).ok().filter(is_safe);
        let key = match settings.secret.strip_prefix("whsec_") {
            Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
            None => Some(settings.secret.clone().into_bytes()),
        };
        let signer = key.filter(|key| key.len() >= SHORTEST_KEY).and_then(|key| Hmac::new_from_slice(&key).ok());
        let wrong = |what: &str| Misuse(format!("[events] webhook: {what}"));
        Ok(Self {
            url: url.ok_or_else(|| wrong("the url must be https://…, or http:// on this machine"))?,
            signer: signer
                .ok_or_else(|| wrong("the secret must have at least 16 bytes; after whsec_ they are in base64"))?,
            client: OnceLock::new(),
        })
    }

    /// The rest of the address may hold a secret.
    fn place(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

#[async_trait]
impl Sender for Webhook {
    fn outlet(&self) -> Outlet {
        Outlet::Webhook
    }

    fn at_once(&self) -> usize {
        16
    }

    async fn check(&self) -> Result<String> {
        let address = &self.url[url::Position::BeforeHost..url::Position::AfterHost];
        let connecting =
            tokio::net::TcpStream::connect(format!("{address}:{}", self.url.port_or_known_default().unwrap_or(443)));
        let connected = async { anyhow::Ok(tokio::time::timeout(PATIENCE / 3, connecting).await??) };
        connected.await.with_context(|| format!("cannot reach {}", self.place()))?;
        Ok(format!("events go to {}", self.place()))
    }

    async fn send(&self, item: &Posted) -> Result<String, Failure> {
        let client = self.client.get_or_init(|| {
            let client = reqwest::Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none());
            if is_loopback(&self.url) { client.no_proxy() } else { client }.build()
        });
        let (body, now) = (ended(item)?.body, chrono::Utc::now().timestamp());
        let signature = self.signer.clone().chain_update(format!("{}.{now}.{body}", item.id)).finalize().into_bytes();
        let request = client.as_ref().map_err(|error| Failure::Passing(error.to_string()))?.post(self.url.clone());
        let request = request
            .header("content-type", "application/json")
            .header("webhook-id", &item.id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        match request.body(body.get().to_owned()).send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(format!("sent to {}", self.place())),
            Ok(reqwest::StatusCode::GONE) => {
                Err(Failure::Lasting(format!("{} says that the webhook is gone", self.place())))
            }
            Ok(status) => Err(Failure::Passing(format!("{} answers {status}", self.place()))),
            Err(error) => {
                Err(Failure::Passing(format!("{}: {:#}", self.place(), anyhow::Error::from(error.without_url()))))
            }
        }
    }
}
