//! Connecting to RabbitMQ, declaring queues, and publishing.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use lapin::message::Delivery;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, ExchangeKind};
use tokio::sync::Mutex;

const PATIENCE: Duration = Duration::from_secs(10);
const REASON_HEADER: &str = "x-clerkd-reason";
/// RabbitMQ 4 drops a message after 20 deliveries by default, and every crash or lost connection counts as one.
const DELIVERY_LIMIT: i64 = 10_000;

pub(crate) async fn connect(uri: &AMQPUri) -> Result<Connection> {
    let properties = ConnectionProperties::default().with_connection_name("clerkd".into());
    let connected = tokio::time::timeout(PATIENCE, Connection::connect_uri(uri.clone(), properties)).await;
    connected.map_err(anyhow::Error::from).and_then(|connection| Ok(connection?)).map_err(|cause| {
        let place = format!("{}:{}", uri.authority.host, uri.authority.port);
        anyhow::anyhow!("cannot connect to RabbitMQ at {place} ({cause}); check that it runs, and [amqp] url")
    })
}

pub(crate) fn dead_name(queue: &str) -> String {
    format!("{queue}.dead")
}

/// Declares the queue and its dead queue if they are missing, and counts the messages that are ready in each.
pub(crate) async fn declare(connection: &Connection, queue: &str) -> Result<(u32, u32)> {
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
pub(crate) struct Publisher {
    uri: AMQPUri,
    /// Declared as a topic exchange if it is missing. Without one, a routing key names a queue.
    pub(crate) exchange: Option<ShortString>,
    open: Mutex<Option<(Connection, Channel)>>,
}

impl Publisher {
    pub(crate) fn new(uri: AMQPUri, exchange: Option<ShortString>) -> Self {
        Self { uri, exchange, open: Mutex::default() }
    }

    pub(crate) async fn channel(&self) -> Result<Channel> {
        let mut open = self.open.lock().await;
        if let Some((_, channel)) = open.as_ref().filter(|(_, channel)| channel.status().connected()) {
            return Ok(channel.clone());
        }
        let connection = connect(&self.uri).await?;
        if let Some(name) = &self.exchange {
            let declare = async |passive| {
                let options = ExchangeDeclareOptions { passive, durable: true, ..Default::default() };
                connection
                    .create_channel()
                    .await?
                    .exchange_declare(name.clone(), ExchangeKind::Topic, options, FieldTable::default())
                    .await
            };
            if declare(true).await.is_err() {
                declare(false).await.with_context(|| format!("cannot declare the exchange {name}"))?;
            }
        }
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(open.insert((connection, channel)).1.clone())
    }

    /// Returns once the broker has the message on disk; or false, if it was for a queue that does not exist.
    pub(crate) async fn publish(&self, key: ShortString, body: &[u8], properties: BasicProperties) -> Result<bool> {
        let options = BasicPublishOptions { mandatory: self.exchange.is_none(), ..Default::default() };
        let (exchange, properties) = (self.exchange.clone().unwrap_or_default(), properties.with_delivery_mode(2));
        let publishing = async {
            anyhow::Ok(self.channel().await?.basic_publish(exchange, key, options, body, properties).await?.await?)
        };
        match tokio::time::timeout(6 * PATIENCE, publishing).await.context("RabbitMQ takes no messages")?? {
            Confirmation::Ack(returned) => Ok(returned.is_none()),
            _ => bail!("RabbitMQ has refused a message"),
        }
    }

    /// Copies a message to the dead queue of `queue`. The copy has no expiry, whatever the original had.
    pub(crate) async fn bury(&self, queue: &str, delivery: &Delivery, reason: &str) -> Result<()> {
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
        let mut properties = BasicProperties::default().with_headers(headers);
        let kept: [(_, fn(_, _) -> _); 4] = [
            (original.message_id(), BasicProperties::with_message_id),
            (original.content_type(), BasicProperties::with_content_type),
            (original.correlation_id(), BasicProperties::with_correlation_id),
            (original.reply_to(), BasicProperties::with_reply_to),
        ];
        for (value, set) in kept {
            properties = value.iter().cloned().fold(properties, set);
        }
        if !self.publish(dead_name(queue).into(), &delivery.data, properties).await? {
            bail!("the queue {} has gone", dead_name(queue));
        }
        Ok(())
    }
}
