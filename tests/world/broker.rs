//! A queue of a test's own on the RabbitMQ at `AMQP_URL`.

use lapin::message::Delivery;
use lapin::options::{BasicGetOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection};
use serde_json::json;

pub(crate) struct Broker {
    pub(crate) url: String,
    pub(crate) queue: String,
    connection: Connection,
}

impl Broker {
    pub(crate) async fn connect() -> Self {
        let url = std::env::var("AMQP_URL").expect("AMQP_URL is not set; tests/run starts a server");
        let connection = Connection::connect(&url, Default::default()).await.unwrap();
        Self { url, queue: format!("clerkd.test.{:x}", fastrand::u64(..)), connection }
    }

    pub(crate) fn settings(&self) -> String {
        format!("[amqp]\nurl = '{}'\nqueue = '{}'\n", self.url, self.queue)
    }

    pub(crate) fn dead_queue(&self) -> String {
        format!("{}.dead", self.queue)
    }

    pub(crate) async fn channel(&self) -> Channel {
        self.connection.create_channel().await.unwrap()
    }

    /// The messages that are ready; none while there is no such queue.
    pub(crate) async fn depth(&self, queue: &str) -> Option<u32> {
        let (channel, passive) = (self.channel().await, QueueDeclareOptions { passive: true, ..Default::default() });
        let depth = channel.queue_declare(queue.into(), passive, Default::default()).await.ok()?.message_count();
        channel.close(200, "done".into()).await.unwrap();
        Some(depth)
    }

    /// Waits until a daemon has declared the queue.
    pub(crate) async fn publish_with(
        &self,
        properties: BasicProperties,
        bodies: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) {
        super::until("the queue exists", async || self.depth(&self.queue).await.is_some()).await;
        let channel = self.channel().await;
        channel.confirm_select(ConfirmSelectOptions::default()).await.unwrap();
        for body in bodies {
            let (queue, options) = (self.queue.as_str().into(), BasicPublishOptions::default());
            let confirm =
                channel.basic_publish("".into(), queue, options, body.as_ref(), properties.clone()).await.unwrap();
            assert!(confirm.await.unwrap().is_ack());
        }
    }

    /// Workloads for SALES, whose text is their id.
    pub(crate) async fn publish(&self, ids: impl IntoIterator<Item = impl AsRef<str>>) {
        let workload =
            |id: &str| json!({ "id": id, "agent": "SALES", "text": id, "email_recipients": "a@example.com" });
        self.publish_with(BasicProperties::default(), ids.into_iter().map(|id| workload(id.as_ref()).to_string()))
            .await;
    }

    pub(crate) async fn take(&self, queue: &str) -> Option<Delivery> {
        let taken = self.channel().await.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await.unwrap();
        taken.map(|message| message.delivery)
    }

    pub(crate) async fn remove(self) {
        for queue in [self.queue.clone(), self.dead_queue()] {
            self.channel().await.queue_delete(queue.into(), Default::default()).await.unwrap();
        }
    }
}
