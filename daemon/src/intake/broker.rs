//! Connecting to RabbitMQ, declaring queues, and the dead queue.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use lapin::message::Delivery;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties};

const PATIENCE: Duration = Duration::from_secs(10);
const REASON_HEADER: &str = "x-clerkd-reason";
/// RabbitMQ 4 drops a message after 20 deliveries by default, and every crash or lost connection counts as one.
const DELIVERY_LIMIT: i64 = 10_000;

pub(super) async fn connect(uri: &AMQPUri) -> Result<Connection> {
    let properties = ConnectionProperties::default().with_connection_name("clerkd".into());
    let connected = tokio::time::timeout(PATIENCE, Connection::connect_uri(uri.clone(), properties)).await;
    connected.map_err(anyhow::Error::from).and_then(|connection| Ok(connection?)).map_err(|cause| {
        let place = format!("{}:{}", uri.authority.host, uri.authority.port);
        anyhow::anyhow!("cannot connect to RabbitMQ at {place} ({cause}); check that it runs, and [amqp] url")
    })
}

pub(super) fn dead_name(queue: &str) -> String {
    format!("{queue}.dead")
}

/// Declares the queue and its dead queue if they are missing, and counts the messages that are ready in each.
pub(super) async fn declare(connection: &Connection, queue: &str) -> Result<(u32, u32)> {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    let dead = declare_if_missing(connection, &dead_name(queue), arguments.clone()).await?;
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongLongInt(DELIVERY_LIMIT));
    arguments.insert("x-dead-letter-exchange".into(), AMQPValue::LongString("".into()));
    arguments.insert("x-dead-letter-routing-key".into(), AMQPValue::LongString(dead_name(queue).into()));
    Ok((declare_if_missing(connection, queue, arguments).await?, dead))
}

async fn declare_if_missing(connection: &Connection, queue: &str, arguments: FieldTable) -> Result<u32> {
    // The broker closes a channel on which a declaration fails, so each gets its own.
    let declare = async |passive, arguments| {
        let channel = connection.create_channel().await?;
        let options = QueueDeclareOptions { passive, durable: true, ..Default::default() };
        let declared = channel.queue_declare(queue.into(), options, arguments).await?;
        channel.close(200, "declared".into()).await.map(|()| declared.message_count())
    };
    match declare(true, FieldTable::default()).await {
        Ok(ready) => Ok(ready),
        Err(_) => declare(false, arguments).await.with_context(|| format!("cannot declare the queue {queue}")),
    }
}

/// On a connection of its own, since the broker blocks publishing connections when it is short of memory or disk.
pub(super) struct DeadQueue {
    _connection: Connection,
    channel: Channel,
    name: String,
}

impl DeadQueue {
    pub(super) async fn open(uri: &AMQPUri, queue: &str) -> Result<Self> {
        let connection = connect(uri).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(Self { _connection: connection, channel, name: dead_name(queue) })
    }

    /// Returns once the broker has the copy on disk. It has no expiry, whatever the original had.
    pub(super) async fn put(&self, delivery: &Delivery, reason: &str) -> Result<()> {
        let original = &delivery.properties;
        // CC and BCC would route the copy to further queues, and the broker's own headers describe the old one.
        let own = original
            .headers()
            .iter()
            .flatten()
            .filter(|(name, _)| !matches!(name.as_str(), "CC" | "BCC" | "x-delivery-count"));
        let mut headers = FieldTable::default();
        for (name, value) in own {
            headers.insert(name.clone(), value.clone());
        }
        headers.insert(REASON_HEADER.into(), AMQPValue::LongString(reason[..reason.floor_char_boundary(1000)].into()));
        let mut properties = BasicProperties::default().with_delivery_mode(2).with_headers(headers);
        let kept: [(_, fn(_, _) -> _); 4] = [
            (original.message_id(), BasicProperties::with_message_id),
            (original.content_type(), BasicProperties::with_content_type),
            (original.correlation_id(), BasicProperties::with_correlation_id),
            (original.reply_to(), BasicProperties::with_reply_to),
        ];
        for (value, set) in kept {
            properties = value.iter().cloned().fold(properties, set);
        }
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        match self
            .channel
            .basic_publish("".into(), self.name.as_str().into(), options, &delivery.data, properties)
            .await?
            .await?
        {
            Confirmation::Ack(None) => Ok(()),
            _ => bail!("the queue {} did not take a refused message", self.name),
        }
    }
}
