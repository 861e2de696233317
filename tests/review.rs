//! Waiting for a person, and books that change under a draft.

use serde_json::json;

use crate::world::{Gate, SALES, Turn, World, call, calls, order, says, until};

#[tokio::test]
async fn a_held_draft_is_saved_by_approval_without_a_model_call() {
    let world = World::new(&format!("{SALES}review = 'always'")).await;
    world.model.enter_orders(says("Done."));
    for id in ["yes", "no"] {
        let held = world.run(id, &["--notify", "a@example.com"]).await.exits(3).json();
        assert_eq!(held["draft"][0]["amount"], "9.00");
    }
    assert!(world.orders().await.is_empty());
    world.cli(&["workloads", "answer", "yes", "fine"]).await.exits(1).says("approve or reject");
    world.cli(&["workloads", "reject", "no"]).await.exits(0).says("cancelled");
    world.cli(&["workloads", "approve", "yes"]).await.exits(0).says("completed");
    world.cli(&["workloads", "approve", "yes"]).await.exits(1).says("not waiting");

    assert_eq!((world.orders().await, world.model.calls()), (vec!["YES".to_owned()], 4));
    let subjects: Vec<_> = world.smtp.mails().iter().map(|mail| mail.subject().to_owned()).collect();
    assert_eq!(
        subjects,
        ["Waiting for a person: yes", "Waiting for a person: no", "Completed: yes (Sales Header Order SO-000001)"]
    );
}

#[tokio::test]
async fn review_rules_hold_large_amounts_and_named_tables() {
    let world = World::new(&format!("{SALES}review = {{ amount_over = 9 }}")).await;
    world.model.script([calls([order("SMALL", 2)]), says("Done.")]);
    world.run("at the limit", &[]).await.exits(0);
    world.model.script([calls([order("LARGE", 3)]), says("Done.")]);
    world.run("over it", &[]).await.exits(3).says("13.5 is over the 9");
    world.configure(&format!("{SALES}review = {{ tables = ['Sales Line'] }}"));
    world.run("by table", &[]).await.exits(3).says("Changes to Sales Line are reviewed");
}

#[tokio::test]
async fn an_agent_goes_on_from_a_persons_answer() {
    let world = World::new(SALES).await;
    let ask = ("ask_person", json!({ "question": "Which reference?" }));
    world.model.answer(move |turn| match turn.round() {
        0 => calls([order("", 1), ask.clone()]),
        1 => call("update_field", json!({ "field": "External Document No.", "value": turn.results()[1] })),
        _ => says("Done."),
    });
    assert_eq!(world.run("w", &[]).await.exits(3).json()["reason"], "Which reference?");
    world.cli(&["workloads", "approve", "w"]).await.exits(1).says("waits for an answer");
    world.cli(&["workloads", "answer", "w", "PO-77"]).await.exits(0);
    let _daemon = world.serve().await;
    world.until_status("w", "completed").await;
    assert_eq!((world.orders().await, world.model.calls()), (vec!["PO-77".to_owned()], 3));
}

#[tokio::test]
async fn of_twins_that_race_on_two_nodes_one_is_saved() {
    let world = World::new(&format!("concurrency = 4\n{SALES}")).await;
    let gate = Gate::default();
    world.model.script([calls([order("SAME", 1)]), says("Done.").after(&gate)]);
    let _nodes = [world.serve().await, world.serve().await];
    for id in 0..8 {
        world.submit(&id.to_string(), &[]).await;
    }
    world.model.until_called(16).await;
    gate.open();
    let count = async |status: &str| world.list().await.iter().filter(|workload| workload["status"] == status).count();
    until("all have settled", async || (count("completed").await, count("waiting").await) == (1, 7)).await;
    assert_eq!(world.orders().await, ["SAME"]);
}

#[tokio::test]
async fn approval_checks_again_against_the_books_as_they_are_now() {
    let world = World::new(&format!("{SALES}review = 'always'")).await;
    world.model.script([calls([order("SAME", 1)]), says("Done.")]);
    for id in ["first", "second", "third"] {
        world.run(id, &[]).await.exits(3);
    }
    world.cli(&["workloads", "approve", "first"]).await.exits(0);
    world.cli(&["workloads", "approve", "second"]).await.exits(3).says("same customer and External Document No. SAME");
    world.cli(&["workloads", "approve", "second"]).await.exits(0);
    world.import("Customer", "No.,Blocked\nC1,All\n").await;
    world.cli(&["workloads", "approve", "third"]).await.exits(3).says("Customer C1 is blocked");
    assert_eq!((world.orders().await.len(), world.model.calls()), (2, 6));
}

#[tokio::test]
async fn a_draft_that_no_longer_validates_runs_again_on_fresh_data() {
    let world = World::new(SALES).await;
    let gate = Gate::default();
    let done = says("Done.").after(&gate);
    world.model.answer(move |turn| match turn.results().first() {
        None => calls([order("A", 1)]),
        Some(result) if result.contains("blocked") => call("fail_workload", json!({ "reason": result })),
        Some(_) => done.clone(),
    });
    let block = async {
        world.model.until_called(2).await;
        world.import("Customer", "No.,Blocked\nC1,All\n").await;
        gate.open();
    };
    let (ran, ()) = tokio::join!(world.run("w", &[]), block);
    ran.exits(1).says("Runs again: Customer C1 is blocked");
    assert!(world.orders().await.is_empty());
}

/// Adds one to the price of a mug, and holds back its reply in one round.
fn raise_price(world: &World, held_round: usize, gate: &Gate) {
    let gate = gate.clone();
    let reply = |turn: &Turn| match turn.round() {
        0 => call("find_data_set_as_current_context", json!({ "table": "Item", "key_value1": "MUG" })),
        1 => {
            let price =
                serde_json::from_str::<serde_json::Value>(&turn.results()[0]).unwrap()["Unit Price"].as_i64().unwrap();
            call("update_field", json!({ "field": "Unit Price", "value": price + 1 }))
        }
        _ => says("Done."),
    };
    world.model.answer(move |turn| if turn.round() == held_round { reply(turn).after(&gate) } else { reply(turn) });
}

#[tokio::test]
async fn a_change_made_after_the_agent_read_the_record_is_not_lost_even_across_a_crash() {
    for (theirs, calls, outcome) in
        [("Unit Price\nMUG,13", 7, json!([[14, "Stoneware mug"]])), ("Description\nMUG,Cup", 4, json!([[13, "Cup"]]))]
    {
        let world = World::new(&format!("lease = '1s'\n{SALES}writes = ['Item']")).await;
        let gate = Gate::default();
        raise_price(&world, 1, &gate);
        world.submit("w", &[]).await;
        let daemon = world.serve().await;
        world.model.until_called(2).await;
        daemon.kill().await;
        world.import("Item", &format!("No.,{theirs}\n")).await;
        gate.open();
        world.cli(&["workloads", "resume", "w"]).await.exits(0);
        assert_eq!(world.sql("SELECT [Unit Price], Description FROM Item WHERE [No.] = 'MUG'").await, outcome);
        assert_eq!(world.model.calls(), calls);
    }
}

#[tokio::test]
async fn no_update_is_lost_when_workloads_change_one_field() {
    let world = World::new(&format!("{SALES}writes = ['Item']")).await;
    let gate = Gate::default();
    raise_price(&world, 2, &gate);
    let _daemon = world.serve().await;
    for id in ["a", "b", "c", "d"] {
        world.submit(id, &[]).await;
    }
    world.model.until_called(12).await;
    gate.open();
    until("all are completed", async || world.list().await.iter().all(|workload| workload["status"] == "completed"))
        .await;
    assert_eq!(world.sql("SELECT [Unit Price] FROM Item WHERE [No.] = 'MUG'").await, json!([[16]]));
}
