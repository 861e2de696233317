//! Delivering the outbox's mail.
//!
//! A mail is tried until it is sent, or until the server refuses it for good; then the log, `clerkd check` and
//! `clerkd mail list` say so. After a crash it may be sent twice, with the same Message-ID.

mod compose;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clerkd_agents::Engine;
use clerkd_store::{Delivery, Posted};
use futures_util::future::join_all;
use lettre::message::Mailbox;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error, error_span, warn};

use self::transport::{Failure, Transport};
use crate::backoff;
use crate::config::Config;
use crate::exit::Misuse;

const CLAIMED_AT_ONCE: usize = 64;
/// What Microsoft 365 allows a mailbox.
const CONNECTIONS: usize = 3;
const POLL: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MailSettings {
    url: Option<String>,
    from: Option<String>,
}

pub(crate) struct Courier {
    engine: Arc<Engine>,
    transport: Transport,
    from: Mailbox,
    lease: Duration,
    turns: Semaphore,
}

impl Courier {
    pub(crate) fn new(config: &Config, engine: Arc<Engine>) -> Result<Self, Misuse> {
        let from = match (&config.mail.from, &config.mail.url) {
            (None, Some(_)) => return Err(Misuse("[mail] has a url, so it needs a `from` address too".to_owned())),
            (from, _) => from.as_deref().unwrap_or("clerkd <clerkd@localhost>"),
        };
        Ok(Self {
            from: from.parse().map_err(|_| Misuse(format!("[mail] from: \"{from}\" is not an email address")))?,
            transport: Transport::new(config.mail.url.as_deref(), config.data_folder().join("mail"))?,
            lease: config.lease,
            turns: Semaphore::new(CONNECTIONS),
            engine,
        })
    }

    /// Where mail goes.
    pub(crate) fn destination(&self) -> String {
        self.transport.to_string()
    }

    pub(crate) async fn check(&self) -> Result<String> {
        self.transport.check().await?;
        Ok(format!("goes to {}", self.transport))
    }

    /// Delivers the mail of all nodes until told to stop.
    pub(crate) async fn run(&self, stopping: &CancellationToken) {
        while !stopping.is_cancelled() {
            match self.deliver_due(None, stopping).await {
                Ok(0) => {
                    stopping.run_until_cancelled(timeout(POLL, self.engine.posted.notified())).await;
                }
                Ok(_) => {}
                Err(error) => {
                    warn!("cannot read the outbox ({error}); trying again");
                    stopping.run_until_cancelled(sleep(Duration::from_secs(5))).await;
                }
            }
        }
    }

    /// Tries once what is due, of one workload or of all.
    pub(crate) async fn deliver_now(&self, workload: Option<&str>) -> Result<()> {
        while self.deliver_due(workload, &CancellationToken::new()).await? == CLAIMED_AT_ONCE {}
        Ok(())
    }

    /// Counts the mails that it has seen off.
    async fn deliver_due(&self, workload: Option<&str>, stopping: &CancellationToken) -> Result<usize> {
        let due = self.engine.store.claim_posts(CLAIMED_AT_ONCE, self.lease, workload).await?;
        let deliveries = due
            .iter()
            .map(|item| self.deliver(item, stopping).instrument(error_span!("workload", id = item.workload_id)));
        Ok(join_all(deliveries).await.into_iter().filter(|done| *done).count())
    }

    async fn deliver(&self, item: &Posted, stopping: &CancellationToken) -> bool {
        let store = &self.engine.store;
        let keep_claim = async {
            loop {
                sleep(self.lease / 3).await;
                let _ = store.mark(item, &Delivery::Postponed(self.lease, None)).await;
            }
        };
        let delivery = tokio::select! {
            delivery = self.send(item, stopping) => delivery,
            never = keep_claim => never,
        };
        if let Err(error) = store.mark(item, &delivery).await {
            warn!("a mail may be sent again, since its delivery could not be noted: {error}");
        }
        !matches!(delivery, Delivery::Postponed(..))
    }

    async fn send(&self, item: &Posted, stopping: &CancellationToken) -> Delivery {
        let Some(_turn) = stopping.run_until_cancelled(self.turns.acquire()).await else {
            return Delivery::Postponed(Duration::ZERO, None);
        };
        let sent = async {
            self.transport.send(&item.id, &compose::message(item, &self.from, &self.engine.store).await?).await
        };
        match sent.await {
            Ok(place) => Delivery::Sent(place),
            Err(Failure::Passing(why)) => {
                warn!("a mail stays in the outbox, to be tried again: {why}");
                Delivery::Postponed(
                    backoff::delay(item.attempts.try_into().unwrap_or(u32::MAX), LONGEST_BACKOFF),
                    Some(why),
                )
            }
            Err(Failure::Lasting(why)) => {
                error!("a mail was refused: {why}; `clerkd mail retry` sends it again");
                Delivery::Failed(why)
            }
        }
    }
}
