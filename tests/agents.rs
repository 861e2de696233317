//! Agents, their tools and delegation, and what "done" means.

use serde_json::{Value, json};

use crate::world::{Ran, SALES, World, call, calls, order, refuses, says};

const TEAM: &str = "
    [agents.SALES]
    model = 'main'
    instructions = 'BOSS'
    delegates = ['DATA', 'ENTRY']
    [agents.DATA]
    model = 'main'
    instructions = 'DATA'
    description = 'Finds numbers.'
    tools = ['lookup_data']
    delegates = ['SALES']
    [agents.ENTRY]
    model = 'main'
    instructions = 'ENTRY'
    tools = ['create_sales_document', 'update_fields']
";

fn delegate(agent: &str) -> (&'static str, Value) {
    ("delegate", json!({ "agent": agent, "task": format!("Your turn, {agent}.") }))
}

#[tokio::test]
async fn a_coordinator_has_an_order_found_and_entered() {
    let world = World::new(TEAM).await;
    world.model.answer(|turn| match (&*turn.system(), turn.round()) {
        ("BOSS", 0) => calls([delegate("DATA"), delegate("ENTRY")]),
        ("DATA", 0) => call("lookup_data", json!({ "table": "Customer", "search": "harbour cafe" })),
        ("DATA", _) => {
            says(serde_json::from_str::<Value>(&turn.results()[0]).unwrap()["matches"][0]["No."].as_str().unwrap())
        }
        ("ENTRY", 0) => calls([order("PO-1", 3)]),
        ("ENTRY", _) => says("Entered."),
        _ => says(&turn.results().join(" ")),
    });
    world.write("note.txt", "Leave it at the back door.");
    let done = world.run("three teas", &["--file", "note.txt", "--notify", "a@example.com"]).await.exits(0).json();

    assert_eq!(done["summary"], "C1 Entered.");
    assert_eq!(done["links"], json!([{ "table": "Sales Header", "key": ["Order", "SO-000001"] }]));
    assert_eq!(
        world.sql("SELECT Description, [Line Amount] FROM [Sales Line]").await.to_string(),
        r#"[["Green tea",13.5]]"#
    );
    let workers: Vec<_> =
        done["activity"].as_array().unwrap().iter().map(|step| step["worker"].as_str().unwrap()).collect();
    assert_eq!(workers, ["SALES", "DATA", "DATA", "ENTRY", "ENTRY", "SALES", "SALES"]);
    assert_eq!(done["activity"][1]["calls"][0]["arguments"]["search"], "harbour cafe");
    assert_eq!((&done["usage"]["model_calls"], &done["usage"]["input_tokens"]), (&json!(6), &json!(6000)));

    let turns = world.model.turns();
    assert_eq!(turns[0].tools(), ["delegate", "ask_person", "fail_workload"]);
    assert_eq!(
        turns[3].tools(),
        ["create_sales_document", "update_fields", "discard_record", "ask_person", "fail_workload"]
    );
    for said in ["Your turn, ENTRY.", "three teas", "back door"] {
        assert!(turns[3].user().contains(said), "a delegate was not told {said:?}");
    }
}

#[tokio::test]
async fn an_agent_is_held_to_its_own_tools_delegates_and_context() {
    let world = World::new(TEAM).await;
    world.model.answer(|turn| match (&*turn.system(), turn.round()) {
        ("BOSS", 0) => {
            calls([order("NO", 1), delegate("STRANGER"), delegate("DATA"), delegate("ENTRY"), delegate("ENTRY")])
        }
        ("DATA", 0) => calls([delegate("SALES"), ("lookup_data", json!({ "tabel": "Item" }))]),
        ("ENTRY", 0) => call("update_fields", json!({ "fields": { "Your Reference": "x" } })),
        _ => says(&turn.results().join("|")),
    });
    let done = world.run("w", &[]).await.exits(0);
    for refusal in [
        "you have no tool",
        "only to DATA, ENTRY",
        "SALES is already at work",
        "unknown field `tabel`",
        "no current record",
    ] {
        assert!(done.json()["summary"].as_str().unwrap().contains(refusal), "no {refusal:?} in {}", done.stdout);
    }
    assert!(world.orders().await.is_empty());
}

#[tokio::test]
async fn delegation_ends_at_a_depth_of_six() {
    let agent =
        |n: u32| format!("[agents.A{n}]\nmodel = 'main'\ninstructions = '{n}'\ndelegates = ['A{}']\n", (n + 1) % 9);
    let world = World::empty(&(0..9).map(agent).collect::<String>()).await;
    world.model.answer(|turn| match turn.round() {
        0 => calls([delegate(&format!("A{}", turn.system().parse::<u32>().unwrap() + 1))]),
        _ => says(&turn.results()[0]),
    });
    world.cli(&["run", "--agent", "A0", "--text", "Go."]).await.exits(0).says("already 6 agents deep");
    assert_eq!(world.model.calls(), 12);
}

#[tokio::test]
async fn a_table_is_written_only_with_a_grant() {
    let world = World::new(SALES).await;
    let find = ("find_data_set_as_current_context", json!({ "table": "Customer", "key_value1": "C1" }));
    world.model.script([calls([find, ("update_field", json!({ "field": "City", "value": "Odense" }))]), says("Done.")]);
    world.run("without", &[]).await.says("may not write to Customer");
    assert_eq!(world.sql("SELECT City FROM Customer WHERE [No.] = 'C1'").await, json!([["Aarhus"]]));

    world.configure(&format!("{SALES}writes = ['Customer']"));
    world.run("with", &[]).await.exits(0);
    assert_eq!(world.sql("SELECT City FROM Customer WHERE [No.] = 'C1'").await, json!([["Odense"]]));
}

#[tokio::test]
async fn a_workload_that_fails_leaves_nothing_and_can_be_retried() {
    let world = World::new(SALES).await;
    let endings = [
        ("gives up", call("fail_workload", json!({ "reason": "The order was withdrawn." })), "withdrawn"),
        ("provider", refuses(400, "invalid_request_error"), "invalid_request_error"),
        ("filtered", says("I cannot.").ending("content_filter"), "refused to answer"),
        ("cut off", calls([order("CUT", 1)]).ending("length"), "max_output_tokens"),
    ];
    for (id, ending, cause) in endings {
        world.model.script([calls([order(id, 1)]), ending]);
        let failed = world.run(id, &[]).await.exits(1).json();
        assert!(failed["error"].as_str().unwrap().contains(cause), "{failed}");
        assert_eq!((&failed["status"], &failed["links"]), (&json!("failed"), &json!([])));
    }
    assert_eq!(world.sql("SELECT COUNT(*) FROM [Sales Line]").await, json!([[0]]));

    world.model.enter_orders(says("Done."));
    world.cli(&["workloads", "retry", "provider"]).await.exits(0);
    world.cli(&["workloads", "resume", "provider"]).await.exits(0).says("Runs again");
    world.cli(&["workloads", "retry", "provider"]).await.exits(1).says("is completed");
    assert_eq!(world.orders().await, ["PROVIDER"]);
}

#[tokio::test]
async fn an_incomplete_draft_may_be_mended_twice() {
    let world = World::new(SALES).await;
    world.model.script([says("Sales order SO-1 was created.")]);
    world.run("claims", &["--expect", "sales header"]).await.exits(1).says("must make or change a Sales Header");
    assert_eq!(world.model.calls(), 3);

    let discard = call("discard_record", json!({ "line_number": 20000 }));
    world.model.script([
        calls([order("A", 1), ("add_document_line", json!({}))]),
        says("Done."),
        says("Yes."),
        discard,
        says("Now."),
    ]);
    world.run("mends", &[]).await.exits(0).says("has no item or account");
    assert_eq!(world.sql("SELECT [Line No.] FROM [Sales Line]").await, json!([[10000]]));
}

#[tokio::test]
async fn a_dry_run_uses_up_no_id_or_number_and_sends_no_mail() {
    let world = World::new(SALES).await;
    world.model.enter_orders(says("Done."));
    let dry = world.run("A", &["--dry-run", "--notify", "a@example.com"]).await.exits(0).json();
    assert_eq!((&dry["draft"][0]["record"], &dry["links"]), (&json!("Sales Header Order SO-000001"), &json!([])));
    assert!(world.orders().await.is_empty() && world.list().await.is_empty() && world.smtp.mails().is_empty());

    assert_eq!(world.run("A", &[]).await.exits(0).json()["links"][0]["key"][1], "SO-000001");
    assert_eq!(world.run("B", &[]).await.exits(0).json()["links"][0]["key"][1], "SO-000002");
}

#[tokio::test]
async fn the_same_id_is_the_same_workload_unless_its_content_differs() {
    let world = World::new(SALES).await;
    world.model.enter_orders(says("Done."));
    world.run("A", &[]).await.exits(0);
    world.run("A", &[]).await.exits(0).says("not repeated");
    world.run("A", &["--expect", "Sales Header"]).await.exits(2).says("other content");
    assert_eq!((world.model.calls(), world.orders().await.len()), (2, 1));

    world.submit("B", &["--notify", "a@example.com", "--notify", "b@example.com"]).await;
    for (recipients, status) in [("a@example.com; b@example.com", 0), ("a@example.com", 1)] {
        let message = json!({ "id": "B", "agent": "SALES", "text": "B", "email_recipients": recipients });
        world.write("b.jsonl", message.to_string());
        world.cli(&["submit", "--jsonl", "b.jsonl"]).await.exits(status);
    }
}

#[tokio::test]
async fn hostile_text_stays_text() {
    let world = World::new(SALES).await;
    world.model.script([says("a\u{0}b \u{1b}[2J '); DROP TABLE workloads; --")]);
    assert!(
        !world.cli(&["run", "--agent", "SALES", "--text", "\u{1b}]0;x\u{7}"]).await.exits(0).stdout.contains('\u{1b}')
    );
    assert!(world.list().await[0]["summary"].as_str().unwrap().ends_with("DROP TABLE workloads; --"));
}

#[tokio::test]
async fn tools_called_by_hand_commit_all_or_nothing() {
    let world = World::new(SALES).await;
    let line = |(tool, arguments): (&str, Value)| format!("{}\n", json!({ "tool": tool, "arguments": arguments }));
    let by_hand = async |options: &[&str], input: String| {
        Ran::of(world.command(&[&["tools", "call"], options].concat()), &input).await
    };

    by_hand(&[], line(order("DRY", 1))).await.exits(0).says(r#""ok":true"#);
    let mixed = by_hand(&["--commit"], line(order("MIXED", 1)) + "not json\n" + &line(("lookup_dat", json!({})))).await;
    assert_eq!(mixed.exits(1).says(r#"the nearest is \"lookup_data\""#).stdout.lines().count(), 3);
    by_hand(&["--commit"], line(order("A", 1))).await.exits(0);
    by_hand(&["--commit"], line(order("A", 1))).await.exits(3).says("same customer");
    by_hand(&["--commit", "--approve"], line(order("A", 1))).await.exits(0);
    assert_eq!(world.orders().await, ["A", "A"]);
}
