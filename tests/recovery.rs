//! Nodes that die, freeze and stop, and a database that goes away.

use serde_json::json;

use crate::world::{Gate, Relay, SALES, World, call, calls, order, says, until};

const SHORT_LEASE: &str = "lease = '1s'\n";

#[tokio::test]
async fn after_a_crash_a_workload_resumes_with_its_draft_number_and_instructions() {
    let team = |instructions: &str| {
        let boss = "[agents.SALES]\nmodel = 'main'\ninstructions = 'BOSS'\ndelegates = ['ENTRY']";
        format!("{SHORT_LEASE}{boss}\n[agents.ENTRY]\nmodel = 'main'\ninstructions = '{instructions}'\ntools = ['*']")
    };
    let world = World::new(&team("OLD")).await;
    let gate = Gate::default();
    let more = call("add_document_line", json!({ "fields": { "No.": "MUG", "Quantity": 1 } })).after(&gate);
    world.model.answer(move |turn| match (&*turn.system(), turn.round()) {
        ("BOSS", 0) => call("delegate", json!({ "agent": "ENTRY", "task": "Enter it." })),
        ("OLD", 0) => calls([order("A", 2)]),
        ("OLD", 1) => more.clone(),
        _ => says("Done."),
    });
    world.submit("w", &[]).await;
    let daemon = world.serve().await;
    world.model.until_called(3).await;
    daemon.kill().await;

    world.configure(&team("NEW"));
    gate.open();
    let _daemon = world.serve().await;
    world.until_status("w", "completed").await;
    let lines = world.sql("SELECT [Document No.], [No.] FROM [Sales Line] ORDER BY [Line No.]").await;
    assert_eq!(lines, json!([["SO-000001", "TEA"], ["SO-000001", "MUG"]]));
    let turns = world.model.turns();
    assert_eq!(turns.len(), 6, "only the open call is repeated");
    assert_eq!(turns[2].0, turns[3].0, "and it is repeated word for word");
}

#[tokio::test]
async fn a_replaced_node_commits_nothing() {
    let world = World::new(&format!("{SHORT_LEASE}{SALES}")).await;
    let (first, second) = (Gate::default(), Gate::default());
    world.model.script([calls([order("A", 1)]), says("From the frozen node.").after(&first)]);
    world.submit("w", &[]).await;
    let frozen = world.serve().await;
    world.model.until_called(2).await;
    // Frozen in the middle of a write, it would hold SQLite's only lock.
    until("the node is frozen between writes", async || {
        frozen.signal("STOP");
        let database = world.database.open().await.unwrap();
        let write =
            tokio::time::timeout(std::time::Duration::from_secs(2), database.write(clerkd_store::probe())).await;
        write.inspect_err(|_| frozen.signal("CONT")).is_ok()
    })
    .await;

    world.model.script([says("unused"), says("From its successor.").after(&second)]);
    let _successor = world.serve().await;
    world.model.until_called(3).await;
    first.open();
    frozen.signal("CONT");
    frozen.until_logged("taken over by another node").await;
    assert!(world.orders().await.is_empty());

    second.open();
    assert_eq!(world.until_status("w", "completed").await["summary"], "From its successor.");
    assert_eq!(world.orders().await, ["A"]);
}

#[tokio::test]
async fn sigterm_finishes_the_round_in_hand_and_releases_the_lease() {
    let world = World::new(&format!("lease = '1h'\n{SALES}")).await;
    let gate = Gate::default();
    world.model.script([calls([order("A", 1)]).after(&gate), says("Done.")]);
    world.submit("w", &[]).await;
    let mut daemon = world.serve().await;
    world.model.until_called(1).await;
    daemon.signal("TERM");
    daemon.until_logged("finishing the rounds in hand").await;
    assert_eq!(daemon.get("/readyz").await, 503);
    gate.open();
    assert_eq!(daemon.exit_status().await, Some(0));
    assert!(daemon.log().contains(r#""id":"w""#), "the log names the workload");
    assert_eq!(world.show("w").await["status"], "queued");

    world.cli(&["workloads", "resume", "w"]).await.exits(0);
    assert_eq!((world.orders().await.len(), world.model.calls()), (1, 2));
}

#[tokio::test]
async fn a_workload_cancelled_while_it_runs_leaves_nothing() {
    let world = World::new(SALES).await;
    let gate = Gate::default();
    world.model.enter_orders(says("Done.").after(&gate));
    let cancel = async {
        world.model.until_called(2).await;
        world.cli(&["workloads", "cancel", "w"]).await.exits(0);
        gate.open();
    };
    let (ran, ()) = tokio::join!(world.run("w", &[]), cancel);
    assert_eq!(ran.exits(1).json()["status"], "cancelled");
    assert!(world.orders().await.is_empty());
}

#[tokio::test]
async fn nobody_resumes_a_dry_run() {
    let world = World::new(&format!("{SHORT_LEASE}{SALES}")).await;
    world.model.enter_orders(says("Done.").after(&Gate::default()));
    let mut dry = world.command(&["run", "--agent", "SALES", "--text", "A", "--dry-run"]).spawn().unwrap();
    world.model.until_called(2).await;
    dry.kill().await.unwrap();

    world.model.enter_orders(says("Done."));
    world.serve().await.until_logged("lost their node").await;
    let daemon = world.serve().await;
    world.submit("B", &[]).await;
    daemon.until_logged("completed").await;
    assert_eq!((world.orders().await, world.model.calls()), (vec!["B".to_owned()], 4));
}

#[tokio::test]
async fn nodes_that_start_together_share_a_new_database() {
    let world = World::empty(SALES).await;
    let starts = (0..4).map(async |_| world.cli(&["workloads", "list"]).await.exits(0));
    assert_eq!(futures_util::future::join_all(starts).await.len(), 4);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn the_daemon_outlasts_its_database() {
    let database = clerkd_db::Scratch::postgres().await.unwrap();
    let relay = Relay::to(&database.url(), 5432).await;
    let world = World::new(&format!("{SHORT_LEASE}{SALES}[database]\nurl = '{}'", relay.url)).await;
    let gate = Gate::default();
    world.model.enter_orders(says("Done.").after(&gate));
    world.submit("A", &[]).await;

    relay.cut();
    world.cli(&["workloads", "list"]).await.exits(1).says("cannot connect to PostgreSQL");
    let daemon = world.serve().await;
    assert_eq!((daemon.get("/healthz").await, daemon.get("/readyz").await), (200, 503));
    relay.restore();
    world.model.until_called(2).await;

    relay.cut();
    gate.open();
    daemon.until_logged("will resume from its journal").await;
    relay.restore();
    world.until_status("A", "completed").await;
    assert_eq!((world.orders().await.len(), daemon.get("/readyz").await), (1, 200));
}
