//! Claiming, sending and retrying the items of one outlet.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clerkd_agents::Engine;
use clerkd_store::{Delivery, Posted};
use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error, error_span, warn};

use super::{Failure, Sender};
use crate::backoff;

const CLAIMED_AT_ONCE: usize = 128;
const POLL: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

pub(super) struct Courier {
    pub(super) sender: Box<dyn Sender>,
    engine: Arc<Engine>,
    lease: Duration,
    turns: Semaphore,
}

impl Courier {
    pub(super) fn new(sender: Box<dyn Sender>, engine: Arc<Engine>, lease: Duration) -> Self {
        Self { turns: Semaphore::new(sender.at_once()), sender, engine, lease }
    }

    /// While nothing gets through, it rests instead of trying each new item at once.
    pub(super) async fn run(&self, stopping: &CancellationToken) {
        while !stopping.is_cancelled() {
            let posted = self.engine.posted.notified();
            match self.deliver_due(None, stopping).await {
                Ok((0, _)) => stopping.run_until_cancelled(timeout(POLL, posted)).await.map(drop),
                Ok((_, 0)) => stopping.run_until_cancelled(sleep(POLL)).await,
                Ok(_) => None,
                Err(error) => {
                    warn!("cannot read the outbox ({error}); trying again");
                    stopping.run_until_cancelled(sleep(Duration::from_secs(5))).await
                }
            };
        }
    }

    pub(super) async fn deliver_now(&self, workload: Option<&str>) -> Result<()> {
        while let (CLAIMED_AT_ONCE, 1..) = self.deliver_due(workload, &CancellationToken::new()).await? {}
        Ok(())
    }

    /// Counts the items that were due, and those of them that need not be tried again.
    async fn deliver_due(&self, workload: Option<&str>, stopping: &CancellationToken) -> Result<(usize, usize)> {
        let due = self.engine.store.claim_posts(self.sender.outlet(), CLAIMED_AT_ONCE, self.lease, workload).await?;
        let deliver = |item| self.deliver(item, stopping).instrument(error_span!("workload", id = item.workload_id));
        let done = join_all(due.iter().map(deliver)).await;
        Ok((due.len(), done.into_iter().filter(|done| *done).count()))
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
            warn!("its {} may be sent again, since the delivery could not be noted: {error}", item.outlet);
        }
        !matches!(delivery, Delivery::Postponed(..))
    }

    async fn send(&self, item: &Posted, stopping: &CancellationToken) -> Delivery {
        let Some(_turn) = stopping.run_until_cancelled(self.turns.acquire()).await else {
            return Delivery::Postponed(Duration::ZERO, None);
        };
        match self.sender.send(item).await {
            Ok(place) => Delivery::Sent(place),
            Err(Failure::Passing(why)) => {
                warn!("its {} stays in the outbox, to be tried again: {why}", item.outlet);
                Delivery::Postponed(
                    backoff::delay(item.attempts.try_into().unwrap_or(u32::MAX), LONGEST_BACKOFF),
                    Some(why),
                )
            }
            Err(Failure::Lasting(why)) => {
                error!("its {} was refused: {why}; `clerkd outbox retry` sends it again", item.outlet);
                Delivery::Failed(why)
            }
        }
    }
}
