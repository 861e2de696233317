//! Measuring agents with cases, and replaying recorded workloads.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::outside::Endpoint;
use crate::world::{Ran, SALES, World, call, calls, order, refuses, says};

const CASE: &str = r#"
agent = "SALES"
text = "po-1"

[[records]]
table = "Sales Header"
fields = { "No." = "ANY-1", "sell-to customer no" = "c1", Amount = "21.00" }
lines = [{ Quantity = 1 }, { "No." = "TEA", Quantity = 2.0, "Unit Price" = 4.50 }]
"#;

fn document(reference: &str, lines: Value) -> (&'static str, Value) {
    let (tool, mut arguments) = order(reference, 1);
    arguments["lines"] = lines;
    (tool, arguments)
}

fn tea_and_mug(tea: u32) -> (&'static str, Value) {
    document("po-1", json!([{ "No.": "TEA", "Quantity": tea }, { "No.": "MUG", "Quantity": 1 }]))
}

async fn replay(world: &World, id: &str, status: i32) -> String {
    world.cli(&["workloads", "replay", id]).await.exits(status).stdout
}

async fn saved_case_passes(world: &World, id: &str) -> String {
    let file = format!("cases/{id}.toml");
    world.cli(&["workloads", "save-case", id, &file]).await.exits(0);
    world.cli(&["eval", &file, "--repeat", "2"]).await.exits(0);
    std::fs::read_to_string(world.path(&file)).unwrap()
}

#[tokio::test]
async fn a_flaky_agent_is_scored_by_its_drafts_and_not_by_its_words() {
    let world = World::new(SALES).await;
    world.write("cases/order.toml", CASE);
    world.write("cases/spam.toml", "agent = 'SALES'\ntext = 'spam'\noutcome = 'failed'");
    let orders = AtomicU32::new(0);
    world.model.answer(move |turn| match (&*turn.user(), turn.round()) {
        ("spam", _) => call("fail_workload", json!({ "reason": "It is no order." })),
        (_, 0) => calls([tea_and_mug(if orders.fetch_add(1, Relaxed).is_multiple_of(4) { 3 } else { 2 })]),
        _ => says("I entered 2 of TEA and 1 MUG."),
    });
    let ran = world.cli(&["eval", "cases", "--repeat", "4"]).await.exits(1);
    ran.says("Quantity is 3, not 2").says("Amount is 25.5, not 21").says("pass@1 87.5%, pass^4 50%");

    let score = world.cli(&["eval", "cases", "--repeat", "4", "--threshold", "0.875", "--json"]).await.exits(0).json();
    assert_eq!(
        [&score["cases"][0]["passes"], &score["cases"][1]["passes"], &score["usage"]["model_calls"]],
        [3, 4, 12]
    );
    assert_eq!([score["usage"]["cost"].to_string(), score["median_rounds"].to_string()], ["0.036", "1.5"]);
    assert!(world.orders().await.is_empty() && world.list().await.is_empty());
}

#[tokio::test]
async fn missing_and_extra_records_and_lines_fail_a_case() {
    let world = World::new(SALES).await;
    world.write("case.toml", CASE);
    let tea = json!({ "No.": "TEA", "Quantity": 2 });
    for (reply, difference) in [
        (says("Entered."), "missing: create Sales Header"),
        (calls([order("po-1", 2)]), "missing: create Sales Line (Quantity 1)"),
        (calls([document("po-1", json!([tea, { "No.": "MUG", "Quantity": 1 }, tea]))]), "extra: create Sales Line"),
        (calls([tea_and_mug(2), order("po-2", 1)]), "extra: create Sales Header"),
        (call("ask_person", json!({ "question": "Which tea?" })), "is waiting, not completed: Which tea?"),
    ] {
        world.model.script([reply, says("Entered.")]);
        world.cli(&["eval", "case.toml"]).await.exits(1).says(difference);
    }
}

#[tokio::test]
async fn an_unavailable_model_and_a_wrong_case_are_errors_and_not_failed_cases() {
    let world = World::new(SALES).await;
    world.write("case.toml", "agent = 'SALES'\ntext = 'spam'\noutcome = 'failed'");
    world.model.script([refuses(401, "invalid_api_key")]);
    let ran = world.cli(&["eval", "case.toml", "--repeat", "20"]).await.exits(1).says("the evaluation has no result");
    assert!(ran.stdout.is_empty() && ran.stderr.contains("401"), "{ran:?}");
    for (from, to, complaint) in [
        ("Quantity = 1", "Quantiy = 1", "the nearest is \"Quantity\""),
        ("2.0", "'two'", "Quantity: \"two\""),
        ("SALES", "SAILS", "no agent \"SAILS\""),
        ("text =", "txt =", "line 3"),
    ] {
        world.write("case.toml", CASE.replace(from, to));
        world.cli(&["eval", "case.toml"]).await.exits(2).says("case.toml").says(complaint);
    }
}

#[tokio::test]
async fn a_saved_case_passes_although_its_order_is_in_the_books() {
    let world = World::new(SALES).await;
    world.write("po #1.txt", "Two of tea.");
    world.write("terms.txt", "Net 30.");
    let ask = call("ask_person", json!({ "question": "Green tea?" }));
    world.model.script([ask.clone(), calls([tea_and_mug(2)]), says("Entered.")]);
    world.run("po-1", &["--file", "po #1.txt", "--file", "terms.txt"]).await.exits(3);
    world.cli(&["workloads", "answer", "po-1", "Yes."]).await.exits(0);
    world.cli(&["workloads", "resume", "po-1"]).await.exits(0);
    let first = world.model.turns()[0].user();

    let case = saved_case_passes(&world, "po-1").await;
    assert!(case.contains("\"Unit Price\" = 4.5\n") && !case.contains("SO-"), "{case}");
    assert_eq!(world.model.turns().last().unwrap().user(), first);
    world.cli(&["workloads", "save-case", "po-1", "cases/po-1.toml"]).await.exits(1).says("exists");
    replay(&world, "po-1", 0).await;
    world.model.script([ask, calls([tea_and_mug(20)]), says("Entered.")]);
    world.cli(&["eval", "cases"]).await.exits(1).says("Quantity is 20, not 2");
}

#[tokio::test]
async fn a_case_is_run_on_its_own_day() {
    let world = World::new(SALES).await;
    world.model.script([calls([tea_and_mug(2)]), says("Entered.")]);
    world.write(
        "case.toml",
        format!("today = 2020-02-29{}", CASE.replace("Amount", "'Order Date' = 2020-02-29, Amount")),
    );
    world.cli(&["eval", "case.toml"]).await.exits(0);
}

#[tokio::test]
async fn a_replay_on_another_day_shows_no_difference() {
    let world = World::new(SALES).await;
    world.model.enter_orders(says("Entered."));
    let run = ["run", "--agent", "SALES", "--id", "po-1", "--text", "po-1"];
    // These two zones never have the same date.
    for (arguments, zone) in [(&run[..], "WEST12"), (&["workloads", "replay", "po-1"], "EAST-14")] {
        let mut command = world.command(arguments);
        command.env("TZ", zone);
        Ran::of(command, "").await.exits(0);
    }
}

#[tokio::test]
async fn a_workload_does_not_meet_its_own_work_when_it_is_gone_over_again() {
    let world = World::new(&format!("{SALES}writes = ['Customer', 'Item']")).await;
    let find = |table, key: &[&str]| {
        let parts = (1..).zip(key).map(|(n, part)| (format!("key_value{n}"), json!(part)));
        let arguments = parts.chain([("table".to_owned(), json!(table))]).collect();
        ("find_data_set_as_current_context", Value::Object(arguments))
    };
    let set = |field, value| ("update_field", json!({ "field": field, "value": value }));
    let looks = [
        ("run_sql_query", json!({ "query": "SELECT count(*), max([No.]) FROM [Sales Header]" })),
        ("lookup_data", json!({ "table": "Customer", "search": "Quayside" })),
        find("Item", &["TEA"]),
    ];
    let changes = [
        set("Unit Price", "5"),
        ("create_data", json!({ "table": "Customer", "key_value_1": "C3" })),
        set("Name", "Quayside"),
        document("po-1", json!([{ "No.": "NONE", "Quantity": 1 }])),
        order("po-1", 2),
    ];
    let by_number = [find("Sales Header", &["Order", "SO-000002"]), set("Your Reference", "Ann")];
    world.model.script([calls(looks.clone()), calls(changes), calls(by_number), calls(looks), says("Entered.")]);
    world.run("po-1", &[]).await.exits(0);
    let rows =
        world.sql("SELECT h.[Your Reference], h.Amount, c.Name FROM [Sales Header] h, Customer c WHERE c.[No.] = 'C3'");
    assert_eq!(rows.await, json!([["Ann", 10, "Quayside"]]), "{:#?}", world.model.turns().last().unwrap().results());

    let calls_before = world.model.calls();
    assert!(replay(&world, "po-1", 0).await.contains("no difference"));
    assert_eq!((world.model.calls(), world.orders().await.len()), (calls_before, 1));
}

#[tokio::test]
async fn a_replay_shows_what_a_new_price_a_blocked_item_and_a_new_rule_would_do() {
    let world = World::new(SALES).await;
    world.model.enter_orders(says("Entered."));
    let dry = world.run("po-1", &["--dry-run"]).await.exits(0).json();
    for id in ["po-1", "po-2"] {
        world.run(id, &[]).await.exits(0);
    }
    for id in [dry["id"].as_str().unwrap(), "po-1", "po-2"] {
        replay(&world, id, 0).await;
    }

    world.configure(&format!("{SALES}review = 'always'"));
    assert!(replay(&world, "po-1", 1).await.contains("the outcome is waiting, not completed"));
    world.configure(SALES);
    world.import("Item", "No.,Unit Price\nTEA,5\n").await;
    let shown = replay(&world, "po-1", 1).await;
    assert!(shown.contains("round 1, create_sales_document of SALES: result/"), "{shown}");
    assert!(shown.contains("in the draft, Sales Line Order SO-000001 10000: Unit Price is 5, not 4.5"), "{shown}");
    world.import("Item", "No.,Blocked\nTEA,true\n").await;
    let shown = replay(&world, "po-1", 1).await;
    assert!(shown.contains("is now refused") && shown.contains("missing: create Sales Header"), "{shown}");
}

#[tokio::test]
async fn journal_lines_and_attachments_get_their_old_numbers_again() {
    let world = World::new(SALES).await;
    world.import("G/L Account", "No.,Name\n6500,Freight\n1000,Bank\n").await;
    world.write("bill.txt", "Freight: 12.");
    let line = json!({ "Account No.": "6500", "Bal. Account No.": "1000", "Amount": 12 });
    let upload = ("upload_document_to_current_datacontext", json!({ "file_name": "bill.txt" }));
    let journal = ("create_journal_line", json!({ "lines": [line] }));
    world.model.script([calls([journal, order("po-1", 2), upload]), says("Entered.")]);
    let ran = world.run("po-1", &["--file", "bill.txt"]).await.exits(0);
    assert_eq!(
        world.sql("SELECT count(*) FROM [Document Attachment], [Gen. Journal Line]").await,
        json!([[1]]),
        "{ran:?}"
    );
    replay(&world, "po-1", 0).await;
    assert!(saved_case_passes(&world, "po-1").await.contains("Gen. Journal Line"));
}

#[tokio::test]
async fn reviewed_delegated_and_failed_workloads_replay_and_can_be_cases() {
    let boss = "[agents.BOSS]\nmodel = 'main'\ninstructions = 'BOSS'\ndelegates = ['SALES']\n";
    let world = World::new(&format!("{boss}{SALES}review = 'always'")).await;
    world.model.answer(|turn| match (&*turn.system(), turn.round()) {
        _ if turn.user() == "spam" => call("fail_workload", json!({ "reason": "It is no order." })),
        ("BOSS", 0) => call("delegate", json!({ "agent": "SALES", "task": "Enter it." })),
        (_, 0) => calls([order("po-1", 2)]),
        _ => says("Entered."),
    });
    world.cli(&["run", "--agent", "BOSS", "--id", "po-1", "--text", "Tea."]).await.exits(3);
    replay(&world, "po-1", 0).await;
    world.cli(&["workloads", "approve", "po-1"]).await.exits(0);
    world.run("spam", &[]).await.exits(1);
    for (id, outcome) in [("po-1", "waiting"), ("spam", "failed")] {
        replay(&world, id, 0).await;
        assert!(saved_case_passes(&world, id).await.contains(&format!("outcome = \"{outcome}\"")));
    }
}

#[tokio::test]
async fn a_child_of_a_batch_replays_and_can_be_a_case_and_the_batch_cannot() {
    let world = World::new(SALES).await;
    world.write("orders.csv", "Order,Quantity\nA-1,2\n");
    world.model.script([calls([order("A-1", 2)]), says("Entered.")]);
    world.run("batch", &["--file", "orders.csv", "--split"]).await.exits(0);
    replay(&world, "batch~1", 0).await;
    assert!(saved_case_passes(&world, "batch~1").await.contains(r#""Order":"A-1""#));
    world.cli(&["workloads", "save-case", "batch", "batch.toml"]).await.exits(1).says("one of the children");
}

#[tokio::test]
async fn a_replay_takes_the_recorded_results_of_outside_tools() {
    let endpoint = Endpoint::start().await;
    let world = World::new(&endpoint.settings("")).await;
    world.model.script([calls([("rate", json!({ "city": "Leeds" })), ("book", json!({ "kg": 1 }))]), says("Done.")]);
    world.run("po-1", &[]).await.exits(0);
    replay(&world, "po-1", 0).await;
    assert_eq!(endpoint.requests().len(), 2);
    world.configure(&endpoint.settings("").replace(", 'book']", "]"));
    assert!(replay(&world, "po-1", 1).await.contains("is now refused: you have no tool \"book\""));
}
