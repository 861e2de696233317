//! Tools that leave the system: HTTP endpoints here, MCP servers in a module, and a program's own tools.

mod mcp;

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::world::{Ran, SALES, World, call, calls, order, says, until};

const TOKEN: &str = "tok/3f9a\"77c1d2";
/// In place of a status.
const NO_ANSWER: u16 = 0;

/// Echoes each request, with the status that the test has set.
#[derive(Clone, Default)]
pub(crate) struct Endpoint {
    port: u16,
    status: Arc<AtomicU16>,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Endpoint {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = Self { port: listener.local_addr().unwrap().port(), ..Self::default() };
        endpoint.answers(200);
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(echo).with_state(endpoint.clone())).into_future(),
        );
        endpoint
    }

    fn answers(&self, status: u16) {
        self.status.store(status, Relaxed);
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().clone()
    }

    fn keys(&self) -> Vec<Value> {
        self.requests().iter().map(|request| request["key"].clone()).collect()
    }

    /// An agent with the tools `rate` and `book`; `more` belongs to `book`.
    pub(crate) fn settings(&self, more: &str) -> String {
        let (origin, headers) =
            (format!("http://127.0.0.1:{}", self.port), format!("{{ Authorization = 'Bearer {TOKEN}' }}"));
        format!(
            "lease = '1s'
            [agents.SALES]
            model = 'main'
            instructions = 'SALES'
            tools = ['*', 'rate', 'book']
            [http_tools.rate]
            description = 'A rate'
            url = '{origin}/rates/{{city}}?v=2'
            headers = {headers}
            parameters = [{{ name = 'city', type = 'text' }}, {{ name = 'day', type = 'date', optional = true }}]
            read_only = true
            max_bytes = 400
            [http_tools.book]
            description = 'Book a truck'
            method = 'POST'
            url = '{origin}/bookings'
            headers = {headers}
            parameters = [{{ name = 'kg', type = 'decimal' }}]
            {more}\n"
        )
    }
}

async fn echo(State(endpoint): State<Endpoint>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let header = |name: &str| head.headers.get(name).map(|value| value.to_str().unwrap());
    let body = serde_json::from_slice::<Value>(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).ok();
    let seen = json!({ "to": format!("{} {}", head.method, head.uri), "auth": header("authorization"), "key": header("idempotency-key"), "body": body });
    let status = endpoint.status.load(Relaxed);
    endpoint.requests.lock().push(seen.clone());
    if status == NO_ANSWER {
        std::future::pending::<()>().await;
    }
    let escaped = seen.to_string().replace('/', "\\/");
    (StatusCode::from_u16(status).unwrap(), [(header::LOCATION, "/elsewhere")], escaped).into_response()
}

async fn booking(more: &str) -> (World, Endpoint) {
    let endpoint = Endpoint::start().await;
    let world = World::new(&endpoint.settings(more)).await;
    world.model.script([call("book", json!({ "kg": "12.50" })), says("Booked.")]);
    (world, endpoint)
}

async fn resume(world: &World, decision: &[&str]) -> Ran {
    world.cli(&[&["workloads"], decision].concat()).await.exits(0);
    world.cli(&["workloads", "resume", decision[1]]).await
}

fn last_results(world: &World) -> Vec<String> {
    world.model.turns().last().unwrap().results()
}

#[tokio::test]
async fn the_model_fills_in_parameters_and_never_sees_the_secret() {
    let (world, endpoint) = booking("body = { load = { kg = '{kg}', note = '{kg} kg', factor = 1.5 } }").await;
    let rate = |arguments| ("rate", arguments);
    let wishes = [
        rate(json!({ "city": "a/b?c=d #å", "day": "2027-03-04" })),
        ("book", json!({ "kg": "12.50" })),
        rate(json!({ "city": "x".repeat(500) })),
        rate(json!({ "city": ".." })),
        rate(json!({ "city": "Leeds", "day": "soon" })),
        rate(json!({ "city": "Leeds", "host": "example.com" })),
    ];
    world.model.script([calls(wishes), says("Done.")]);
    let ran = world.run("po-1", &[]).await.exits(0);

    let [rate, book, _] = &endpoint.requests()[..] else { panic!("{:?}", endpoint.requests()) };
    assert_eq!(rate["to"], "GET /rates/a%2Fb%3Fc%3Dd%20%23%C3%A5?v=2&day=2027-03-04");
    assert_eq!((&rate["auth"], &rate["key"]), (&json!(format!("Bearer {TOKEN}")), &Value::Null));
    assert_eq!(book["body"].to_string(), r#"{"load":{"kg":12.5,"note":"12.5 kg","factor":1.5}}"#);
    assert_eq!(book["key"].as_str().unwrap().len(), 32);
    let wanted = ["<hidden>", "<hidden>", "cut off after 400", "city cannot be", "day: ", "no parameter \"host\""];
    for (result, wanted) in last_results(&world).iter().zip(wanted) {
        assert!(result.contains(wanted), "{result}");
    }
    assert!(!format!("{ran:?}{:?}", world.model.turns()).contains("77c1d2"));
}

#[tokio::test]
async fn a_refusal_and_a_redirect_go_to_the_model() {
    let (world, endpoint) = booking("").await;
    for (id, tool, status) in [("po-1", "book", 422), ("po-2", "rate", 302)] {
        endpoint.answers(status);
        let arguments = if tool == "book" { json!({ "kg": 1 }) } else { json!({ "city": "Leeds" }) };
        world.model.script([call(tool, arguments), says("No.")]);
        world.run(id, &[]).await.exits(0);
        let result = last_results(&world).remove(0);
        assert!(result.contains(&status.to_string()) && !result.contains("77c1d2"), "{result}");
    }
    assert_eq!(endpoint.requests().len(), 2);
}

#[tokio::test]
async fn a_call_without_an_answer_waits_for_a_person_and_not_for_the_model() {
    let (world, endpoint) = booking("timeout = '2s'").await;
    endpoint.answers(NO_ANSWER);
    world.run("po-1", &[]).await.exits(3).says("may or may not have taken effect: no answer came within 2s");
    endpoint.answers(504);
    resume(&world, &["approve", "po-1"]).await.exits(3).says("504");
    assert_eq!(world.model.calls(), 1);
    resume(&world, &["answer", "po-1", "It is booking 17."]).await.exits(0);
    assert_eq!(last_results(&world), ["It is booking 17."]);
    assert_eq!(endpoint.keys(), vec![endpoint.keys()[0].clone(); 2]);
    world.cli(&["workloads", "replay", "po-1"]).await.exits(0);
}

#[tokio::test]
async fn after_kill_9_only_a_call_that_is_safe_to_repeat_is_made_again_and_with_its_key() {
    for (more, status, times) in [("", "waiting", 1), ("safe_to_repeat = true", "completed", 2)] {
        let (world, endpoint) = booking(more).await;
        endpoint.answers(NO_ANSWER);
        world.submit("po-1", &[]).await;
        let daemon = world.serve().await;
        until("the call has arrived", async || endpoint.requests().len() == 1).await;
        daemon.kill().await;
        endpoint.answers(200);
        let _next = world.serve().await;
        world.until_status("po-1", status).await;
        assert_eq!(endpoint.keys(), vec![endpoint.keys()[0].clone(); times]);
    }
}

#[tokio::test]
async fn a_call_that_is_safe_to_repeat_is_tried_three_times_with_one_key() {
    let (world, endpoint) = booking("safe_to_repeat = true").await;
    endpoint.answers(502);
    world.run("po-1", &[]).await.exits(3);
    assert_eq!(endpoint.keys(), vec![endpoint.keys()[0].clone(); 3]);
}

#[tokio::test]
async fn a_bad_key_keeps_the_workload_queued_until_it_is_mended() {
    let (world, endpoint) = booking("").await;
    endpoint.answers(401);
    let ran = world.run("po-1", &[]).await.exits(1).says("book cannot be used: the server answered 401");
    assert_eq!(ran.json()["status"], "queued");
    assert!(!format!("{ran:?}").contains("77c1d2"));
    endpoint.answers(200);
    let _daemon = world.serve().await;
    world.until_status("po-1", "completed").await;
    assert_eq!(world.model.calls(), 2);
}

#[tokio::test]
async fn a_rerun_of_a_booking_needs_leave_and_has_the_same_key() {
    let (world, endpoint) = booking("").await;
    world.model.script([call("book", json!({ "kg": 1 })), call("fail_workload", json!({ "reason": "No stock." }))]);
    world.run("po-1", &[]).await.exits(1);
    world.cli(&["workloads", "retry", "po-1"]).await.says("may repeat what it has already done: book");
    world.model.script([call("book", json!({ "kg": 1 })), says("Booked.")]);
    resume(&world, &["approve", "po-1"]).await.exits(0);
    assert_eq!(endpoint.keys(), vec![endpoint.keys()[0].clone(); 2]);
}

#[tokio::test]
async fn a_dry_run_calls_only_what_is_declared_read_only() {
    let (world, endpoint) = booking("safe_to_repeat = true").await;
    world.model.script([calls([("rate", json!({ "city": "Leeds" })), ("book", json!({ "kg": 1 }))]), says("Done.")]);
    world.run("po-1", &["--dry-run"]).await.exits(0).says("book was not called");
    assert_eq!(endpoint.requests().iter().map(|it| &it["to"]).collect::<Vec<_>>(), ["GET /rates/Leeds?v=2"]);
}

#[tokio::test]
async fn a_wrong_declaration_is_a_configuration_error() {
    let world = World::empty("").await;
    let parameter = "parameters = [{ name = 'a', type = 'text', optional = true }]";
    for (keys, complaint) in [
        ("url = 'http://{a}/x'", "never in its host"),
        ("url = 'http://127.0.0.1/{b}'", "no parameter \"b\""),
        ("url = 'http://127.0.0.1/{a}'", "cannot be optional"),
        ("url = 'http://me:pw@127.0.0.1/'", "Authorization header"),
        ("url = 'http://127.0.0.1/'\nbody = { b = 1 }", "neither in url nor in body"),
        ("url = 'http://127.0.0.1/'\ntimeout = '1h'", "at most 600s"),
    ] {
        world.configure(&format!("[http_tools.t]\ndescription = ''\n{parameter}\n{keys}"));
        world.cli(&["workloads", "list"]).await.exits(2).says("[http_tools.t]").says(complaint);
    }
}

#[tokio::test]
async fn a_program_that_embeds_clerkd_has_its_own_tool() {
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_clerkd")).with_file_name("examples/own_tool");
    assert!(
        program.exists(),
        "`cargo test` builds the example, unless it is given --test; or build it with --examples"
    );
    let world = World::new(SALES).await;
    world.import("G/L Account", "No.,Name\n6500,Freight\n").await;
    world.configure(&SALES.replace("'*'", "'*', 'add_freight'"));
    let freight = |kilograms| ("add_freight", json!({ "account": 6500, "kilograms": kilograms }));
    world.model.script([calls([order("po-1", 2), freight(2000), freight(10)]), says("Done.")]);

    let mut command = tokio::process::Command::new(program);
    command.args(["run", "--agent", "SALES", "--text", "Tea."]).current_dir(world.path(""));
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    world.configure(SALES);
    assert!(last_results(&world)[1].contains("at most 1000 kg"));
    assert_eq!(world.sql("SELECT [Amount] FROM [Sales Line] WHERE [No.] = '6500'").await.to_string(), "[[8.5]]");
}
