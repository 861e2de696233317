//! Workloads from RabbitMQ.

use std::collections::HashSet;

use base64::Engine;
use lapin::BasicProperties;
use lapin::options::QueueDeclareOptions;
use serde_json::json;

use crate::world::{Broker, Gate, Relay, SALES, World, says, until};

fn references(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("PO-{n:03}")).collect()
}

#[tokio::test]
#[ignore = "needs RabbitMQ; run tests/run"]
async fn bad_messages_go_to_the_dead_queue_whole_and_with_their_reason() {
    let broker = Broker::connect().await;
    let world = World::new(&format!("{SALES}{}", broker.settings())).await;
    world.model.enter_orders(says("Done."));
    let _daemon = world.serve().await;
    broker.publish(["A", "A"]).await;
    world.until_status("A", "completed").await;

    let workload = |extra: serde_json::Value| {
        let mut whole = json!({ "id": "x", "agent": "SALES", "text": "x" });
        whole.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        whole.to_string().into_bytes()
    };
    let bad = [
        (b"\xff\xfe".to_vec(), "not a JSON object"),
        (b"{\"id\": ".to_vec(), "EOF"),
        (format!("{{\"text\": {}", "[".repeat(100_000)).into_bytes(), "not a workload"),
        (workload(json!({ "id": null })), "message_id"),
        (workload(json!({ "id": "A" })), "other content"),
        (workload(json!({ "id": "x".repeat(201) })), "200 bytes"),
        (workload(json!({ "agent": "SLAES" })), "the nearest is \"SALES\""),
        (workload(json!({ "text": "x".repeat(3 << 20) })), "2 MiB"),
        (workload(json!({ "email_recipient": "a@example.com" })), "unknown field `email_recipient`"),
        (workload(json!({ "email_recipients": "a@example.com\r\nBcc: b@example.com" })), "not an email address"),
        (workload(json!({ "expect": "Sales Heder" })), "Sales Header"),
        (workload(json!({ "files": [{ "name": "a.txt", "base64": "?" }] })), "not base64"),
    ];
    for (body, reason) in &bad {
        broker.publish_with(BasicProperties::default().with_expiration("60000".into()), [body]).await;
        until("it is dead", async || broker.depth(&broker.dead_queue()).await == Some(1)).await;
        let dead = broker.take(&broker.dead_queue()).await.unwrap();
        let given = dead.properties.headers().as_ref().unwrap().inner()["x-clerkd-reason"]
            .as_long_string()
            .unwrap()
            .to_string();
        assert!(given.contains(reason), "{given:?} lacks {reason:?}");
        assert!(dead.data == *body && dead.properties.expiration().is_none());
    }

    let file = json!([{ "name": "a.txt", "base64": base64::prelude::BASE64_STANDARD.encode("by the back door") }]);
    world.model.script([says("Read.")]);
    broker
        .publish_with(
            BasicProperties::default().with_message_id("B".into()),
            [workload(json!({ "id": null, "files": file }))],
        )
        .await;
    world.until_status("B", "completed").await;
    assert!(world.model.turns()[2].user().contains("by the back door"));
    assert_eq!((world.model.calls(), world.list().await.len()), (3, 2));
    broker.remove().await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ; run tests/run"]
async fn a_full_node_leaves_the_backlog_with_the_broker_and_holds_no_message() {
    let broker = Broker::connect().await;
    let classic = QueueDeclareOptions { durable: true, ..Default::default() };
    broker.channel().await.queue_declare(broker.queue.as_str().into(), classic, Default::default()).await.unwrap();
    let world = World::new(&format!("concurrency = 2\n{SALES}{}", broker.settings())).await;
    let gate = Gate::default();
    world.model.enter_orders(says("Done.").after(&gate));
    broker.publish(references(20)).await;
    let _daemon = world.serve().await;

    until("what was prefetched is stored", async || world.list().await.len() == 4).await;
    assert_eq!((broker.depth(&broker.queue).await, world.model.calls()), (Some(16), 4));
    gate.open();
    world.smtp.until_mails(20).await;
    assert_eq!(world.orders().await, references(20));
    broker.remove().await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ; run tests/run"]
async fn the_daemon_outlasts_its_broker_and_its_queue() {
    let broker = Broker::connect().await;
    let relay = Relay::to(&broker.url, 5672).await;
    let world = World::new(&format!("{SALES}{}", broker.settings().replace(&broker.url, &relay.url))).await;
    world.model.enter_orders(says("Done."));
    relay.cut();
    world.cli(&["check"]).await.exits(1).says("cannot connect to RabbitMQ");
    let daemon = world.serve().await;
    daemon.until_logged("cannot connect to RabbitMQ").await;
    assert_eq!((daemon.get("/healthz").await, daemon.get("/readyz").await), (200, 503));

    for id in ["A", "B"] {
        relay.restore();
        broker.publish([id]).await;
        world.until_status(id, "completed").await;
        relay.cut();
        until("it is not ready", async || daemon.get("/readyz").await == 503).await;
    }
    relay.restore();
    until("it is ready", async || daemon.get("/readyz").await == 200).await;
    broker.channel().await.queue_delete(broker.queue.as_str().into(), Default::default()).await.unwrap();
    broker.publish(["C"]).await;
    world.until_status("C", "completed").await;
    assert!(!daemon.log().contains("guest:guest"));
    broker.remove().await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ; run tests/run"]
async fn kills_at_random_lose_and_double_nothing() {
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let mut chance = fastrand::Rng::with_seed(seed);
    let broker = Broker::connect().await;
    let world = World::new(&format!("concurrency = 8\nlease = '1s'\n{SALES}{}", broker.settings())).await;
    world.model.enter_orders(says("Done."));
    let all = references(120);
    let mut daemon = world.serve().await;
    for ids in all.chunks(30) {
        let calls = world.model.calls() + chance.usize(1..50);
        let kill = async {
            while world.model.calls() < calls {
                tokio::task::yield_now().await;
            }
            daemon.kill().await;
        };
        tokio::join!(broker.publish(ids), kill);
        daemon = world.serve().await;
    }
    let message_ids =
        || world.smtp.mails().iter().map(|mail| mail.message.message_id().unwrap().to_owned()).collect::<HashSet<_>>();
    until("every order is mailed", async || message_ids().len() >= all.len()).await;

    assert_eq!((world.orders().await, message_ids().len()), (all, 120));
    assert_eq!(world.sql("SELECT COUNT(*), SUM([Line Amount]) FROM [Sales Line]").await, json!([[120, 1080]]));
    assert!(world.model.calls() <= 240 + 4 * 8, "a kill repeats at most one call for each running agent");
    broker.remove().await;
}
