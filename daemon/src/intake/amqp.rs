//! Workloads from RabbitMQ.
//!
//! Invariant: a message is acknowledged only once its workload is stored or its copy is in the dead queue. The node
//! takes what it can start soon and no more, so the backlog stays with the broker, for all nodes to share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use clerkd_agents::{ReplyTo, Submission};
use clerkd_books::{Error, refuse};
use clerkd_store::Status;
use futures_util::StreamExt;
use lapin::Channel;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::types::FieldTable;
use lapin::uri::AMQPUri;
use serde::Deserialize;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{LONGEST_BACKOFF, Source};
use crate::backoff;
use crate::broker::{self, Publisher};
use crate::exit::Misuse;
use crate::health::Health;
use crate::node::{Node, Slot};

const MOST_PREFETCHED: u32 = 128;
/// No message waits longer for a slot, which keeps the prefetched ones far from the broker's time-out.
const PATIENCE: Duration = Duration::from_secs(5);
/// AMQP's limit is 255 bytes, and the dead queue's name is longer.
const LONGEST_QUEUE_NAME: usize = 250;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AmqpSettings {
    url: String,
    queue: Option<String>,
}

pub(super) struct Queue {
    uri: AMQPUri,
    name: String,
    prefetch: u16,
}

/// One connection's worth of consuming.
struct Session {
    source: Arc<Queue>,
    node: Arc<Node>,
    channel: Channel,
    prefetch: usize,
    dead: Publisher,
}

/// A message that may be acknowledged, with its workload's id if that was left in the database's queue.
type Taken = (u64, Option<String>);

impl AmqpSettings {
    pub(crate) fn uri(&self) -> Result<AMQPUri, Misuse> {
        self.url.parse().map_err(|_| Misuse("[amqp] url must be like amqp://user:password@host:5672/vhost".to_owned()))
    }
}

impl Queue {
    pub(super) fn new(settings: &AmqpSettings, concurrency: u32) -> Result<Self, Misuse> {
        let queue = settings.queue.clone().unwrap_or_else(|| "clerkd.workloads".to_owned());
        if !(1..=LONGEST_QUEUE_NAME).contains(&queue.len()) {
            return Err(Misuse(format!("[amqp] queue must have 1 to {LONGEST_QUEUE_NAME} bytes")));
        }
        Ok(Self { uri: settings.uri()?, name: queue, prefetch: concurrency.min(MOST_PREFETCHED) as u16 })
    }

    async fn consume(self: Arc<Self>, node: &Arc<Node>, health: &Health) -> Result<()> {
        let opening = async {
            // Each delivery that cannot be stored counts against the message's delivery limit.
            node.engine.store.database.write(clerkd_store::probe()).await?;
            let connection = broker::connect(&self.uri).await?;
            broker::declare(&connection, &self.name).await?;
            let channel = connection.create_channel().await?;
            channel.basic_qos(self.prefetch, BasicQosOptions::default()).await?;
            anyhow::Ok((connection, channel))
        };
        let Some((connection, channel)) = node.stopping.run_until_cancelled(opening).await.transpose()? else {
            return Ok(());
        };
        info!("taking workloads from the queue {}", self.name);
        health.lacks_broker.store(false, Relaxed);
        let session = Arc::new(Session {
            prefetch: self.prefetch.into(),
            dead: Publisher::new(self.uri.clone(), None),
            source: self,
            node: node.clone(),
            channel,
        });
        let outcome = session.run().await;
        let _ = timeout(PATIENCE, connection.close(200, "leaving".into())).await;
        outcome
    }
}

#[async_trait]
impl Source for Queue {
    fn title(&self) -> &str {
        "RabbitMQ"
    }

    async fn check(&self) -> Result<String> {
        let connection = broker::connect(&self.uri).await?;
        let (ready, dead) = broker::declare(&connection, &self.name).await?;
        connection.close(200, "checked".into()).await?;
        Ok(format!("{} has {ready} messages, and {} has {dead}", self.name, broker::dead_name(&self.name)))
    }

    async fn run(self: Arc<Self>, node: Arc<Node>, health: Arc<Health>) {
        let mut failures = 0;
        while !node.stopping.is_cancelled() {
            let outcome = self.clone().consume(&node, &health).await;
            failures = if health.lacks_broker.swap(true, Relaxed) { failures + 1 } else { 0 };
            if let Err(error) = outcome {
                warn!("{error:#}; trying again");
                node.stopping.run_until_cancelled(sleep(backoff::delay(failures, LONGEST_BACKOFF))).await;
            }
        }
    }
}

impl Session {
    async fn run(self: &Arc<Self>) -> Result<()> {
        while !self.node.stopping.is_cancelled() {
            if let Some(last) = self.subscribe().await? {
                self.node.stopping.run_until_cancelled(self.until_started(&last)).await.transpose()?;
            }
        }
        Ok(())
    }

    /// Takes messages until the node is full or stops. What was prefetched by then is stored as queued, and the id of
    /// the last such workload is returned.
    async fn subscribe(self: &Arc<Self>) -> Result<Option<String>> {
        let options = BasicConsumeOptions::default();
        let consumer = self
            .channel
            .basic_consume(self.source.name.as_str().into(), "".into(), options, FieldTable::default())
            .await?;
        let (tag, full) = (consumer.tag(), AtomicBool::new(false));
        let take = |delivery: lapin::Result<Delivery>| async {
            let delivery = delivery?;
            let slot = if full.load(Relaxed) { None } else { self.slot().await };
            if slot.is_none() && !full.swap(true, Relaxed) {
                self.channel.basic_cancel(tag.clone(), BasicCancelOptions::default()).await?;
            }
            anyhow::Ok(self.node.tasks.spawn(self.clone().take(delivery, slot)))
        };
        let tasks = consumer.take_until(self.node.stopping.cancelled()).then(take).boxed();
        let mut taken =
            tasks.map(|task| async { task?.await? }).buffered(self.prefetch).ready_chunks(self.prefetch).boxed();
        let mut last_queued = None;
        while let Some(outcomes) = taken.next().await {
            let mut taken = outcomes.into_iter().collect::<Result<Vec<Taken>>>()?;
            if let Some((tag, _)) = taken.last() {
                self.channel.basic_ack(*tag, BasicAckOptions { multiple: true }).await?;
            }
            last_queued = taken.iter_mut().rev().find_map(|(_, queued)| queued.take()).or(last_queued);
        }
        if !full.load(Relaxed) && !self.node.stopping.is_cancelled() {
            bail!("RabbitMQ has ended the subscription to {}", self.source.name);
        }
        Ok(last_queued)
    }

    async fn slot(&self) -> Option<Slot> {
        self.node.stopping.run_until_cancelled(timeout(PATIENCE, self.node.slot())).await?.ok()?
    }

    async fn until_started(&self, id: &str) -> Result<()> {
        while self.node.engine.workload(id).await?.status == Status::Queued {
            if timeout(Duration::from_millis(500), self.node.idle.notified()).await.is_ok() {
                break;
            }
        }
        Ok(())
    }

    async fn take(self: Arc<Self>, delivery: Delivery, slot: Option<Slot>) -> Result<Taken> {
        let lease = slot.is_some().then_some(self.node.lease);
        let reason = match async { self.node.engine.admit(submission(&delivery)?, lease).await }.await {
            Ok(admitted) => {
                let is_queued = slot.is_none() && !admitted.is_repeat;
                if let Some((job, slot)) = admitted.job.zip(slot) {
                    self.node.start(job, slot);
                }
                return Ok((delivery.delivery_tag, Some(admitted.id).filter(|_| is_queued)));
            }
            Err(Error::Fault(fault)) if !fault.is_lasting() => return Err(fault.into()),
            Err(refusal) => refusal.to_string(),
        };
        drop(slot);
        Box::pin(self.dead.bury(&self.source.name, &delivery, &reason)).await?;
        warn!(reason, "a message was refused, and is in the queue {}", broker::dead_name(&self.source.name));
        Ok((delivery.delivery_tag, None))
    }
}

fn submission(delivery: &Delivery) -> Result<Submission, Error> {
    let mut submission = Submission::parse(&delivery.data)?;
    submission.id = submission.id.or_else(|| delivery.properties.message_id().as_ref().map(ToString::to_string));
    if submission.id.is_none() {
        refuse!("the message needs an \"id\" or an AMQP message_id, by which a redelivery is told from a new request");
    }
    let queue = delivery.properties.reply_to().as_ref().map(ToString::to_string).filter(|queue| !queue.is_empty());
    let correlation_id = delivery.properties.correlation_id().as_ref().map(ToString::to_string);
    submission.reply_to = queue.map(|queue| ReplyTo { queue, correlation_id }.into());
    Ok(submission)
}
