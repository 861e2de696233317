//! Delivering what is in the outbox. Each outlet has a courier of its own, so a dead webhook never holds up mail.
//!
//! An item is tried until it is sent, or until it is refused for good; then the log, `clerkd check` and
//! `clerkd outbox list` say so. After a crash it may be sent twice, with the same id.

mod courier;
pub(crate) mod events;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use clerkd_agents::Engine;
use clerkd_store::{Outlet, Posted};
use futures_util::future::{join_all, try_join_all};
use tokio_util::sync::CancellationToken;

use self::courier::Courier;

#[async_trait]
pub(crate) trait Sender: Send + Sync {
    fn outlet(&self) -> Outlet;

    /// How many items may be on their way at once.
    fn at_once(&self) -> usize;

    /// Tries the way without sending anything, and says where it leads.
    async fn check(&self) -> Result<String>;

    /// Says where the item went.
    async fn send(&self, item: &Posted) -> Result<String, Failure>;
}

pub(crate) enum Failure {
    Passing(String),
    Lasting(String),
}

impl Failure {
    pub(crate) fn lasting(why: impl std::fmt::Display) -> Self {
        Self::Lasting(why.to_string())
    }
}

pub(crate) struct Outbox {
    couriers: Vec<Courier>,
}

impl Outbox {
    pub(crate) fn new(senders: Vec<Box<dyn Sender>>, engine: &Arc<Engine>, lease: Duration) -> Self {
        Self { couriers: senders.into_iter().map(|sender| Courier::new(sender, engine.clone(), lease)).collect() }
    }

    pub(crate) fn senders(&self) -> impl Iterator<Item = &dyn Sender> {
        self.couriers.iter().map(|courier| &*courier.sender)
    }

    /// Delivers for all nodes until told to stop.
    pub(crate) async fn run(&self, stopping: &CancellationToken) {
        join_all(self.couriers.iter().map(|courier| courier.run(stopping))).await;
    }

    /// Tries once what is due, of one workload or of all.
    pub(crate) async fn deliver_now(&self, workload: Option<&str>) -> Result<()> {
        try_join_all(self.couriers.iter().map(|courier| courier.deliver_now(workload))).await.map(drop)
    }
}
