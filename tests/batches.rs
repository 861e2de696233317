//! Files that are split into children.

use std::collections::HashSet;

use clerkd_sheets::workbook_as_text;
use mail_parser::MimeHeaders;
use serde_json::{Value, json};

use crate::world::{Gate, Ran, Reply, SALES, Turn, World, call, calls, refuses, says, until};

const MAIL: [&str; 2] = ["--notify", "a@example.com"];

fn rows_of(turn: &Turn) -> Vec<Value> {
    serde_json::from_str(turn.user().split_once("\n\n").unwrap().1).unwrap()
}

/// Enters the rows as one order, unless their note says otherwise.
fn clerk(turn: &Turn) -> Reply {
    let rows = rows_of(turn);
    let lines: Value = rows.iter().map(|row| json!({ "No.": row["Item"], "Quantity": row["Quantity"] })).collect();
    let fields = json!({ "Sell-to Customer No.": "C1", "External Document No.": rows[0]["Order"] });
    match (turn.round(), rows[0]["Note"].as_str()) {
        (0, Some("fail")) => {
            call("fail_workload", json!({ "reason": format!("Order {} was withdrawn.", rows[0]["Order"]) }))
        }
        (0, note) => {
            let stated = (note == Some("hold")).then_some(1);
            call(
                "create_sales_document",
                json!({ "type": "order", "fields": fields, "lines": lines, "stated_total": stated }),
            )
        }
        _ => says("Done."),
    }
}

fn orders(count: usize, note: impl Fn(usize) -> &'static str) -> String {
    let rows: String = (1..=count).map(|n| format!("{n:04},TEA,1,{}\n", note(n))).collect();
    format!("Order,Item,Quantity,Note\n{rows}")
}

async fn world_with(settings: &str, csv: &str) -> World {
    let world = World::new(settings).await;
    world.model.answer(clerk);
    world.write("orders.csv", csv);
    world
}

async fn split(world: &World, options: &[&str]) -> Ran {
    world.run("b", &[&["--file", "orders.csv", "--split"], options].concat()).await
}

#[tokio::test]
async fn groups_become_orders_and_the_recipients_get_their_rows_back() {
    let csv = "Orders of week 3\n\nOrder;Item;Quantity;Note\n007;TEA;1,5;\n008;MUG;1;fail\n007;MUG;2;\n";
    let world = world_with(SALES, csv).await;
    let batch = split(&world, &[&MAIL[..], &["--group-by", "order"]].concat()).await.exits(1).json();

    assert_eq!(
        world.sql("SELECT [No.], Quantity FROM [Sales Line] ORDER BY [Line No.]").await.to_string(),
        r#"[["TEA",1.5],["MUG",2]]"#
    );
    assert_eq!((&batch["summary"], &batch["usage"]["model_calls"]), (&json!("1 of 2 completed, 1 failed."), &json!(3)));
    assert_eq!(batch["links"][0]["key"][1], "SO-000001");
    let [mail] = &world.smtp.mails()[..] else { panic!("one mail for the batch") };
    assert!(mail.text().contains("b~2: Order \"008\" was withdrawn.") && !mail.text().contains("Nothing was saved"));
    let workbook = mail.message.attachment(0).unwrap();
    assert_eq!(workbook.attachment_name(), Some("results.xlsx"));
    let results = workbook_as_text(workbook.contents(), 1 << 20).unwrap();
    for row in [
        "Order,Item,Quantity,Note,Status,Created,Reason,Workload",
        "007,TEA,1.5,,completed,Sales Header Order SO-000001,,b~1\n008,MUG,1,fail,failed,,\"Order",
        "007,MUG,2,,completed,Sales Header Order SO-000001,,b~1",
    ] {
        assert!(results.contains(row), "no {row:?} in\n{results}");
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_split_starts_nothing_and_says_why() {
    let world = world_with(SALES, "").await;
    let cases = [
        ("Order,Item\n1,TEA\n", "Ordre", "the nearest is \"Order\""),
        ("Order,Item\n1,TEA\n,MUG\n", "Order", "row 3: Order is blank"),
        ("Order,Item\n", "Order", "no rows"),
        ("Order,Date\n1,03/04/2027\n", "Order", "--dates"),
    ];
    for (n, (csv, column, why)) in cases.into_iter().enumerate() {
        world.write("orders.csv", csv);
        let failed = world.run(&n.to_string(), &["--file", "orders.csv", "--group-by", column]).await.exits(1).json();
        assert!(failed["error"].as_str().unwrap().contains(why), "{failed}");
    }
    world.run("no file", &["--split"]).await.exits(2).says("exactly one CSV or Excel file");
    assert_eq!(world.model.calls(), 0);

    world.model.script([says("Read.")]);
    split(&world, &["--dates", "day-first"]).await.exits(0);
    assert_eq!(rows_of(&world.model.turns()[0]), [json!({ "Order": "1", "Date": "2027-04-03" })]);
}

#[tokio::test]
async fn failed_children_are_retried_in_one_command() {
    let world = world_with(SALES, &orders(6, |_| "")).await;
    world.model.answer(|turn| {
        if rows_of(turn)[0]["Order"] == "0003" { refuses(400, "invalid_request_error") } else { clerk(turn) }
    });
    split(&world, &["--rows", "2"]).await.exits(1).says("2 of 3 completed, 1 failed");
    world.model.answer(clerk);
    world.cli(&["workloads", "retry", "b"]).await.exits(0);
    world.cli(&["workloads", "resume", "b"]).await.exits(0).says("3 of 3 completed");
    assert_eq!((world.orders().await, world.model.calls()), (["0001", "0003", "0005"].map(String::from).to_vec(), 7));
}

#[tokio::test]
async fn a_batch_whose_first_children_fail_alike_pauses() {
    let world = world_with(SALES, &orders(40, |n| if n <= 12 { "fail" } else { "" })).await;
    split(&world, &MAIL).await.exits(3).says("The first 10 children have all failed");
    assert_eq!((world.model.calls(), world.smtp.mails()[0].subject()), (10, "Batch paused: b"));
    world.cli(&["workloads", "approve", "b"]).await.exits(0);
    world.cli(&["workloads", "resume", "b"]).await.exits(1).says("28 of 40 completed, 12 failed");
}

#[tokio::test]
async fn a_batch_pauses_at_its_budget_and_gets_another_when_approved() {
    let world = world_with(&format!("{SALES}[budgets.batch]\nrounds = 50"), &orders(45, |_| "")).await;
    split(&world, &[]).await.exits(3).says("budget of 50 rounds");
    assert_eq!(world.model.calls(), 50);
    world.cli(&["workloads", "approve", "b"]).await.exits(0);
    world.cli(&["workloads", "resume", "b"]).await.exits(0).says("45 of 45 completed");
}

#[tokio::test]
async fn when_only_waiting_children_remain_one_mail_lists_them() {
    let world = world_with(SALES, &orders(4, |n| if n > 2 { "hold" } else { "" })).await;
    split(&world, &MAIL).await.exits(3);
    let waiting = world.cli(&["workloads", "list", "--batch", "b", "--status", "waiting", "--json"]).await.json();
    assert_eq!(waiting.as_array().unwrap().len(), 2);
    world.cli(&["workloads", "approve", "b"]).await.exits(1).says("waits for its children");
    world.cli(&["workloads", "approve", "b~3"]).await.exits(0);
    assert_eq!(world.show("b").await["status"], "waiting");
    world.cli(&["workloads", "reject", "b~4"]).await.exits(0);

    assert_eq!(world.show("b").await["summary"], "3 of 4 completed, 1 cancelled.");
    let [interim, last] = &world.smtp.mails()[..] else { panic!("an interim mail and a last one") };
    assert!(interim.text().contains("b~3: The lines of") && interim.text().contains("b~4: "));
    assert_eq!(last.subject(), "Batch completed: b");
}

#[tokio::test]
async fn a_cancelled_batch_keeps_what_was_completed_and_can_be_taken_up_again() {
    let world = world_with(&format!("concurrency = 2\n{SALES}"), &orders(30, |_| "")).await;
    let gate = Gate::default();
    let held = gate.clone();
    world
        .model
        .answer(move |turn| if rows_of(turn)[0]["Order"] == "0001" { clerk(turn) } else { clerk(turn).after(&held) });
    let _daemon = world.serve().await;
    world.submit("b", &["--file", "orders.csv", "--split"]).await;
    until("all are fed", async || world.list().await.len() == 31).await;
    world.cli(&["workloads", "cancel", "b"]).await.exits(0);
    gate.open();
    assert_eq!(world.list().await.iter().filter(|workload| workload["status"] == "cancelled").count(), 30);
    world.cli(&["workloads", "retry", "b~2"]).await.exits(1).says("retry the batch");
    assert_eq!(world.orders().await, ["0001"]);

    world.cli(&["workloads", "retry", "b"]).await.exits(0);
    world.until_status("b", "completed").await;
    assert_eq!(world.orders().await.len(), 30);
}

#[tokio::test]
async fn crashes_neither_repeat_nor_lose_a_row() {
    let world = world_with(&format!("lease = '1s'\nconcurrency = 16\n{SALES}"), &orders(600, |_| "")).await;
    world.submit("b", &[&MAIL[..], &["--file", "orders.csv", "--split"]].concat()).await;
    for calls in [1, 30, 500] {
        let daemon = world.serve().await;
        world.model.until_called(calls).await;
        daemon.kill().await;
    }
    let _nodes = [world.serve().await, world.serve().await];
    assert!(world.smtp.until_mails(1).await[0].text().contains("600 of 600 completed"));
    let entered = world.orders().await;
    assert_eq!((entered.len(), entered.iter().collect::<HashSet<_>>().len()), (600, 600));
}

#[tokio::test]
async fn a_batch_holds_up_no_other_workload() {
    let world = world_with(&format!("concurrency = 1\n{SALES}"), &orders(50, |_| "")).await;
    let gate = Gate::default();
    world.model.script([says("Done.").after(&gate)]);
    let _daemon = world.serve().await;
    world.submit("b", &["--file", "orders.csv", "--split"]).await;
    world.model.until_called(1).await;
    for (id, priority) in [("idle", "-1"), ("usual", "0"), ("urgent", "5")] {
        world.submit(id, &["--priority", priority]).await;
    }
    gate.open();
    world.model.until_called(4).await;
    let next: Vec<_> = world.model.turns()[1..4].iter().map(Turn::user).collect();
    assert!(next[..2] == ["urgent", "usual"] && next[2].starts_with("b\n"), "{next:?}");
}

#[tokio::test]
async fn a_dry_batch_shows_its_outcome_and_saves_nothing() {
    let world = world_with(SALES, &orders(3, |n| if n == 2 { "fail" } else { "" })).await;
    let _daemon = world.serve().await;
    split(&world, &[&MAIL[..], &["--dry-run"]].concat()).await.exits(1).says("2 of 3 completed, 1 failed");
    assert!(world.orders().await.is_empty() && world.list().await.is_empty() && world.smtp.mails().is_empty());
}

#[tokio::test]
async fn a_model_that_is_away_stops_a_foreground_batch_and_fails_no_child() {
    let world = world_with(SALES, &orders(20, |_| "")).await;
    world.model.script([refuses(429, "insufficient_quota")]);
    assert_eq!(split(&world, &[]).await.exits(1).says("insufficient_quota").json()["status"], "queued");
    world.model.answer(clerk);
    world.cli(&["workloads", "resume", "b"]).await.exits(0).says("20 of 20 completed");
}

#[tokio::test]
async fn a_template_supplies_what_a_workload_leaves_out() {
    let template = "[templates.orders]\nagent = 'SALES'\ntext = 'Enter it.'\nemail_recipients = 'a@example.com'";
    let world = world_with(&format!("{SALES}{template}\nsplit = {{ group_by = 'Order' }}"), &orders(2, |_| "")).await;
    let run = ["run", "--id", "t", "--template", "orders", "--file", "orders.csv"];
    world.cli(&run).await.exits(0).says("2 of 2 completed");
    assert_eq!((world.orders().await.len(), world.smtp.mails().len()), (2, 1));

    world.configure(&format!("{SALES}{template}"));
    world.cli(&run).await.exits(0).says("not repeated");
    world.model.script([calls([("fail_workload", json!({ "reason": "No." }))])]);
    world.cli(&["run", "--template", "orders", "--text", "Two teas."]).await.exits(1);
    assert_eq!(world.model.turns().pop().unwrap().user(), "Enter it.\n\nTwo teas.");
    world.cli(&["run", "--template", "order"]).await.exits(2).says("the nearest is \"orders\"");
    world.configure(&format!("{SALES}[templates.bad]\nagent = 'NOBODY'"));
    world.cli(&["check"]).await.exits(2).says("[templates.bad]: there is no agent");
}

#[tokio::test]
async fn many_workloads_are_submitted_at_once_or_not_at_all() {
    let world = World::empty(SALES).await;
    let lines: String =
        (0..700).map(|n| format!("{}\r\n", json!({ "id": format!("w{n}"), "agent": "SALES", "text": "x" }))).collect();
    world.write("bad.jsonl", format!("{lines}\n{{\"agent\": \"SALES\"}}"));
    world.cli(&["submit", "--jsonl", "bad.jsonl"]).await.exits(2).says("line 702: a workload needs");
    assert!(world.list().await.is_empty());

    Ran::of(world.command(&["submit", "--jsonl", "-"]), &lines).await.exits(0).says("Queued 700");
    world.write("again.jsonl", lines + r#"{"id": "w1", "agent": "SALES", "text": "other"}"#);
    let again = world.cli(&["submit", "--jsonl", "again.jsonl", "--json"]).await.exits(1).says("line 701");
    assert_eq!(again.json(), json!({ "queued": 0, "repeats": 700, "refused": 1 }));
}
