//! Limits, agents that run away, and models that are away.

use serde_json::{Value, json};

use crate::world::{Model, Reply, SALES, Turn, World, call, calls, order, refuses, says, until};

fn never_done(turn: &Turn) -> Reply {
    call("lookup_data", json!({ "table": "Item", "search": format!("tea {}", turn.round()) }))
}

#[tokio::test]
async fn a_workload_fails_at_each_of_its_limits_and_names_it() {
    let world = World::new(SALES).await;
    world.model.answer(never_done);
    for (limit, named, calls) in
        [("rounds = 4", "4 rounds", 4), ("tokens = 2000", "2000 tokens", 2), ("cost = 0.009", "0.009 in cost", 3)]
    {
        world.configure(&format!("{SALES}[budgets.workload]\n{limit}"));
        let failed = world.run(limit, &[]).await.exits(1).says(named).json();
        assert_eq!(failed["usage"]["model_calls"], calls);
    }
    world.configure(&format!("{SALES}budget = {{ time = '1ms' }}"));
    world.run("time", &[]).await.exits(1).says("1ms of running time");
}

#[tokio::test]
async fn a_last_reply_past_the_limit_is_no_success() {
    let world = World::new(&format!("{SALES}budget = {{ tokens = 1500 }}")).await;
    world.model.enter_orders(says("Done."));
    world.run("w", &[]).await.exits(1).says("1500 tokens");
    assert!(world.orders().await.is_empty());
}

#[tokio::test]
async fn an_agent_that_repeats_itself_is_warned_and_then_stopped() {
    let world = World::new(SALES).await;
    world.model.answer(|turn| {
        call("lookup_data", json!({ "table": "Item", "search": if turn.round() % 2 == 0 { "tea" } else { "mug" } }))
    });
    world.run("w", &[]).await.exits(1).says("kept repeating");
    let warned: Vec<_> = world.model.turns().iter().map(|turn| turn.user().contains("repeating")).collect();
    assert_eq!(warned, [false, false, false, false, true, true]);
}

#[tokio::test]
async fn the_same_call_with_new_results_is_no_repetition() {
    let world = World::new(SALES).await;
    world.model.answer(|turn| match turn.round() {
        0 => calls([order("A", 1)]),
        1..=8 => call("add_document_line", json!({ "fields": { "No.": "MUG", "Quantity": 1 } })),
        _ => says("Done."),
    });
    world.run("w", &[]).await.exits(0);
}

#[tokio::test]
async fn the_days_budget_pauses_work_until_it_is_raised() {
    let world = World::new(&format!("{SALES}[budgets.day]\ncost = 0.009")).await;
    world.model.enter_orders(says("Done."));
    world.run("A", &[]).await.exits(0);
    assert_eq!(world.run("B", &[]).await.exits(1).says("today's budget").json()["status"], "queued");

    world.configure(SALES);
    world.cli(&["workloads", "resume", "B"]).await.exits(0);
    let usage = world.cli(&["usage", "--json"]).await.exits(0).json();
    let figures = ["agent", "model", "model_calls", "input_tokens", "cached_tokens", "output_tokens", "cost"]
        .map(|key| usage[0][key].clone());
    assert_eq!(Value::from(figures.to_vec()).to_string(), r#"["SALES","main",4,4000,1600,400,0.012]"#);
}

#[tokio::test]
async fn a_bad_key_pauses_the_backlog_instead_of_failing_it() {
    let world = World::new(SALES).await;
    world.model.script([refuses(401, "invalid_api_key")]);
    world.run("A", &[]).await.exits(1).says("invalid_api_key");
    world.submit("B", &[]).await;
    let daemon = world.serve().await;
    daemon.until_logged("the workloads of SALES are paused").await;

    world.model.enter_orders(says("Done."));
    until("both are entered", async || world.orders().await == ["A", "B"]).await;
}

#[tokio::test]
async fn a_fallback_takes_what_has_not_started() {
    let (main, spare) = (Model::start().await, Model::start().await);
    let models =
        format!("[models.main]\n{}\nfallback = 'spare'\n[models.spare]\n{}", main.settings(), spare.settings());
    let world = World::new(&format!("{SALES}{models}")).await;
    spare.enter_orders(says("Done."));
    main.enter_orders(refuses(429, "insufficient_quota"));
    assert_eq!(world.run("started", &[]).await.exits(1).json()["status"], "queued");
    main.script([refuses(429, "insufficient_quota")]);
    assert_eq!(world.run("new", &[]).await.exits(0).json()["activity"][0]["model"], "spare");
    assert_eq!((world.orders().await, spare.calls()), (vec!["NEW".to_owned()], 2));
}

#[tokio::test]
async fn a_conversation_that_outgrows_the_context_is_compacted() {
    let world = World::new(SALES).await;
    let line = || call("add_document_line", json!({ "fields": { "No.": "MUG", "Quantity": 1 } }));
    world.model.answer(move |turn| match turn.round() {
        _ if turn.user().contains("shortened") => says("Done."),
        0 => calls([order("A", 1)]),
        1..=5 => line(),
        _ => refuses(400, "context_length_exceeded"),
    });
    world.run("the request", &[]).await.exits(0);
    let turns = world.model.turns();
    let [.., long, short] = &turns[..] else { panic!("too few turns") };
    assert!(short.0["messages"].to_string().len() < long.0["messages"].to_string().len() / 2);
    assert!(
        short.user().starts_with("the request")
            && short.user().contains("Current record: Sales Header Order SO-000001")
    );
    assert_eq!(world.sql("SELECT COUNT(*) FROM [Sales Line]").await, json!([[6]]));

    world.model.script([refuses(400, "context_length_exceeded")]);
    world.run("too long by itself", &[]).await.exits(1).says("context");
}

#[tokio::test]
#[ignore = "needs llama.cpp; run tests/llama"]
async fn opt_in_llama_completes_a_workload_in_three_formats() {
    let url = std::env::var("LLAMA_URL").unwrap();
    for provider in ["openai-compatible", "openai", "anthropic"] {
        let model = format!(
            "provider = '{provider}'\nmodel = 'small'\nbase_url = '{url}'\napi_key = 'none'\nmax_output_tokens = 400"
        );
        let agent = "[agents.SALES]\nmodel = 'main'\ninstructions = 'Answer in one short sentence.'";
        let world = World::empty(&format!("{agent}\n[models.main]\n{model}")).await;
        let done = world.run("What is the capital of France?", &[]).await.exits(0).json();
        assert!(
            !done["summary"].as_str().unwrap().is_empty() && done["usage"]["input_tokens"].as_u64().unwrap() > 0,
            "{done}"
        );
    }
}
