//! Results for programs.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use lapin::BasicProperties;
use lapin::options::QueueDeclareOptions;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::world::{Broker, SALES, World, says, until};

#[tokio::test]
async fn a_webhook_gets_each_ending_signed_and_again_until_it_takes_it() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let kept = received.clone();
    let hook = async move |headers: HeaderMap, body: String| {
        let mut kept = kept.lock();
        kept.push((headers, body));
        if kept.len() == 1 { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::NO_CONTENT }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, key) = (format!("http://{}/hook?key=hidden", listener.local_addr().unwrap()), "0123456789abcdef");
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/hook", axum::routing::post(hook))).into_future());
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(key));
    let world = World::new(&format!("{SALES}[events]\nwebhook = {{ url = '{url}', secret = '{secret}' }}")).await;
    world.model.enter_orders(says("Done."));

    world.run("dry", &["--dry-run"]).await.exits(0);
    let ran = world.run("A", &[]).await.exits(0).says("503");
    assert!(!format!("{ran:?}").contains("hidden"));
    world.cli(&["outbox", "retry"]).await.exits(0);
    world.submit("B", &[]).await;
    world.cli(&["workloads", "cancel", "B"]).await.exits(0);

    let received = received.lock().clone();
    let events: Vec<Value> = received.iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect();
    let endings: Value = events.iter().map(|event| json!([event["id"], event["status"]])).collect();
    assert_eq!(endings, json!([["A", "completed"], ["A", "completed"], ["B", "cancelled"]]));
    assert_eq!(events[1]["links"], json!([{ "table": "Sales Header", "key": ["Order", "SO-000001"] }]));
    assert_eq!(received[0].0["webhook-id"], received[1].0["webhook-id"]);
    for (headers, body) in &received {
        let [id, time, signature] =
            ["id", "timestamp", "signature"].map(|name| headers[format!("webhook-{name}")].to_str().unwrap());
        let expected =
            Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(format!("{id}.{time}.{body}"));
        expected.verify_slice(&BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap()).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ; run tests/run"]
async fn an_ending_goes_to_the_messages_reply_to_and_to_the_exchange() {
    let (broker, replies, listener) = (Broker::connect().await, Broker::connect().await, Broker::connect().await);
    let exchange = broker.queue.as_str();
    let world = World::new(&format!("{SALES}{}[events]\nexchange = '{exchange}'", broker.settings())).await;
    world.model.enter_orders(says("Done."));
    world.cli(&["check"]).await.exits(0).says("events go to");
    let channel = broker.channel().await;
    for queue in [&replies.queue, &listener.queue] {
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        channel.queue_declare(queue.as_str().into(), durable, Default::default()).await.unwrap();
    }
    let (queue, key) = (listener.queue.as_str().into(), "workload.completed".into());
    channel.queue_bind(queue, exchange.into(), key, Default::default(), Default::default()).await.unwrap();

    let daemon = world.serve().await;
    for (id, reply_to) in [("A", replies.queue.as_str()), ("B", "no.such.queue")] {
        let properties = BasicProperties::default().with_reply_to(reply_to.into()).with_correlation_id("mine".into());
        broker.publish_with(properties, [json!({ "id": id, "agent": "SALES", "text": id }).to_string()]).await;
    }
    let arrived =
        async || (broker.depth(&replies.queue).await, broker.depth(&listener.queue).await) == (Some(1), Some(2));
    until("the events have arrived", arrived).await;
    let reply = broker.take(&replies.queue).await.unwrap();
    assert_eq!(reply.properties.correlation_id().as_ref().unwrap().as_str(), "mine");
    let event: Value = serde_json::from_slice(&reply.data).unwrap();
    assert_eq!((&event["id"], &event["status"]), (&json!("A"), &json!("completed")));

    daemon.until_logged("there is no queue no.such.queue").await;
    until("it is listed", async || world.cli(&["outbox", "list"]).await.stdout.contains("failed")).await;
    world.cli(&["outbox", "dismiss"]).await.says("Nothing is undelivered");
    channel.exchange_delete(exchange.into(), Default::default()).await.unwrap();
    for queue in [broker, replies, listener] {
        queue.remove().await;
    }
}
