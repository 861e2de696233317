//! A database that stalls, refuses some writes, or holds damaged rows.

use clerkd_db::{Dialect, Kind, Scratch};
use serde_json::json;

use crate::world::{Gate, SALES, World, call, says, until};

const MAIL: [&str; 2] = ["--notify", "a@example.com"];

/// Runs one of two statements, as an administrator would.
async fn administer(world: &World, on_sqlite: &str, on_postgres: &str) {
    let database = world.database.open().await.unwrap();
    let sql = if database.dialect() == Dialect::Sqlite { on_sqlite } else { on_postgres };
    database.execute(sql, &[]).await.unwrap();
}

#[tokio::test]
async fn a_document_that_the_database_refuses_fails_alone() {
    let world = World::new(SALES).await;
    let trigger = r#"CREATE TRIGGER house_rule BEFORE INSERT ON "books.Sales Header"
                     WHEN new."External Document No." = 'B' BEGIN SELECT RAISE(ABORT, 'house_rule'); END"#;
    let check = r#"ALTER TABLE books."Sales Header" ADD CONSTRAINT house_rule CHECK ("External Document No." <> 'B')"#;
    administer(&world, trigger, check).await;
    let gate = Gate::default();
    world.model.enter_orders(says("Done.").after(&gate));
    for id in ["A", "B", "C"] {
        world.submit(id, &MAIL).await;
    }
    let _daemon = world.serve().await;
    world.model.until_called(6).await;
    gate.open();

    world.smtp.until_mails(3).await;
    assert!(world.until_status("B", "failed").await["error"].as_str().unwrap().contains("house_rule"));
    assert_eq!((world.orders().await, world.model.calls()), (vec!["A".to_owned(), "C".to_owned()], 6));
}

#[tokio::test]
async fn a_commit_that_has_to_be_tried_again_costs_no_model_call() {
    let world = World::new(SALES).await;
    let gate = Gate::default();
    world.model.enter_orders(says("Done.").after(&gate));
    world.submit("A", &[]).await;
    let daemon = world.serve().await;
    world.model.until_called(2).await;
    let rename = async |from: &str, to: &str| {
        let sql = format!("ALTER TABLE {from} RENAME TO {to}");
        administer(&world, &sql, &sql).await;
    };
    rename("fences", "elsewhere").await;
    gate.open();
    until("it has been tried twice", async || daemon.log().matches("will resume").count() >= 2).await;

    rename("elsewhere", "fences").await;
    world.until_status("A", "completed").await;
    assert_eq!((world.orders().await.len(), world.model.calls()), (1, 2));
}

#[tokio::test]
async fn leases_that_run_out_during_a_long_import_stay_with_their_node() {
    let file = Scratch::sqlite().unwrap();
    let world = World::new(&format!("lease = '3s'\n{SALES}[database]\nurl = '{}'", file.url())).await;
    let (gate, database) = (Gate::default(), file.open().await.unwrap());
    world.model.enter_orders(says("Done.").after(&gate));
    let _nodes = [world.serve().await, world.serve().await];
    for id in ["A", "B", "C"] {
        world.submit(id, &[]).await;
    }
    world.model.until_called(6).await;
    let all_leases = async |test: &str| {
        let sql = format!("SELECT id FROM workloads WHERE lease_until {test}");
        database.query(&sql, &[], &[Kind::Text]).await.unwrap().len() == 3
    };

    let import = database.begin_schema_change().await.unwrap();
    until("the leases have long run out", async || all_leases("< {now} - 2000").await).await;
    drop(import);
    until("they are renewed", async || all_leases("> {now}").await).await;
    gate.open();
    until("all are entered", async || world.orders().await.len() == 3).await;
    assert_eq!(world.model.calls(), 6);
}

#[tokio::test]
async fn a_workload_with_a_damaged_journal_fails_and_its_recipients_are_told() {
    let world = World::new(SALES).await;
    world.write("rows.csv", "Order,Note\n1,x\n");
    world.model.script([call("ask_person", json!({ "question": "Which?" }))]);
    world.run("w", &MAIL).await.exits(3);
    world.run("b", &[&MAIL[..], &["--file", "rows.csv", "--split"]].concat()).await.exits(3);
    world.cli(&["workloads", "answer", "w", "That."]).await.exits(0);
    world.cli(&["workloads", "answer", "b~1", "That."]).await.exits(0);
    let damage = "UPDATE journal SET entry = '?' WHERE workload_id <> 'b'";
    administer(&world, damage, damage).await;

    let _daemon = world.serve().await;
    let mails = world.smtp.until_mails(4).await;
    for subject in ["Failed: w", "Batch ended with failures: b"] {
        let mail = mails.iter().find(|mail| mail.subject() == subject).expect(subject);
        assert!(mail.text().contains("stored data cannot be read"), "{}", mail.text());
    }
    assert!(world.list().await.iter().all(|workload| workload["status"] == "failed"));
}
