//! MCP servers: a shell script, a mock on HTTP, and one made with the official Python SDK.

use std::path::Path;
use std::process::Command;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{last_results, resume};
use crate::world::{Gate, Ran, Relay, World, call, calls, says, until};

const AGENT: &str = "lease = '1s'\n[agents.SALES]\nmodel = 'main'\ninstructions = ''\ntools = ['freight__*']\n";
const SCRIPT: &str = "[mcp.freight]\ncommand = 'sh'\nargs = ['server.sh']\nread_only = ['get-rate', 'env']\n";

async fn with_script(more: &str) -> World {
    let world = World::empty(&format!("{AGENT}{SCRIPT}{more}")).await;
    world.write("server.sh", include_str!("server.sh"));
    world
}

fn lines(world: &World, file: &str) -> Vec<String> {
    std::fs::read_to_string(world.path(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

async fn until_every_process_has_ended(world: &World) {
    let is_running = |id: &String| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
        state.first().is_some_and(|state| *state != b'Z')
    };
    let processes = [lines(world, "starts"), lines(world, "children")].concat();
    until("the servers and their children have ended", async || !processes.iter().any(is_running)).await;
}

#[tokio::test]
async fn a_server_gets_only_its_own_environment_and_ends_with_the_command() {
    let world = with_script("env = { API_TOKEN = '${CLERKD_OWN:-none}' }").await;
    let tools = ["freight__get_rate", "freight__env", "freight__book", "freight__decline"];
    world.model.script([calls(tools.map(|tool| (tool, json!({ "kg": 0.1 })))), says("Done.")]);
    let mut command = world.command(&["run", "--agent", "SALES", "--id", "po-1", "--text", "Go."]);
    command.env("CLERKD_OWN", "3f9a77c1d2").env("RUST_LOG", "trace");
    let ran = Ran::of(command, "").await.exits(0);

    let results = last_results(&world);
    assert_eq!(results[0], r#"{"rate":7.4610000000000000001}"#);
    assert_eq!(results[1..3], [r#"{"text":"token <hidden>, own unset"}"#, r#"{"text":"booked"}"#]);
    assert!(results[3].contains("no trucks") && !format!("{ran:?}").contains("3f9a77c1d2"));
    let booking = lines(&world, "bookings").remove(0);
    assert!(booking.contains(r#""kg":0.1"#) && booking.contains("clerkd/idempotency-key"), "{booking}");
    until_every_process_has_ended(&world).await;

    for command in [&["workloads", "list"][..], &["sql", "SELECT 1"], &["workloads", "replay", "po-1"]] {
        world.cli(command).await.exits(0);
    }
    world.import("Item", "No.\nTEA\n").await;
    assert_eq!(lines(&world, "starts").len(), 1);
    world.cli(&["tools", "list", "--agent", "SALES"]).await.exits(0).says("freight__book");
}

#[tokio::test]
async fn a_servers_hint_does_not_make_a_tool_read_only() {
    let world = with_script("").await;
    world.model.script([calls([("freight__get_rate", json!({})), ("freight__book", json!({}))]), says("Done.")]);
    world.run("po-1", &["--dry-run"]).await.exits(0).says("7.461").says("freight__book was not called");
    assert!(lines(&world, "bookings").is_empty());
}

#[tokio::test]
async fn a_server_that_dies_is_started_again_and_a_person_decides_on_its_last_call() {
    let world = with_script("").await;
    world.model.answer(|turn| if turn.round() == 0 { call(&turn.user(), json!({})) } else { says("Done.") });
    let _daemon = world.serve().await;
    for (tool, status) in [("freight__die", "waiting"), ("freight__book", "completed")] {
        world.submit(tool, &[]).await;
        world.until_status(tool, status).await;
    }
    assert_eq!(lines(&world, "starts").len(), 2);
}

#[tokio::test]
async fn kill_9_during_a_call_leaves_no_process_and_repeats_nothing_unasked() {
    let world = with_script("").await;
    world.write("slow", "");
    world.model.script([call("freight__book", json!({})), says("Done.")]);
    world.submit("po-1", &[]).await;
    let daemon = world.serve().await;
    until("the call has arrived", async || lines(&world, "bookings").len() == 1).await;
    daemon.kill().await;
    until_every_process_has_ended(&world).await;

    std::fs::remove_file(world.path("slow")).unwrap();
    world.cli(&["workloads", "resume", "po-1"]).await.exits(3).says("may or may not have taken effect");
    assert_eq!(lines(&world, "bookings").len(), 1);
    resume(&world, &["approve", "po-1"]).await.exits(0);
    assert_eq!(lines(&world, "bookings").len(), 2);
}

#[tokio::test]
async fn a_server_that_does_not_start_holds_up_only_its_own_workloads() {
    let world = with_script("env = { API_TOKEN = 'hunter2' }\n[agents.OTHER]\nmodel = 'main'\ninstructions = ''").await;
    world.write("broken", "");
    world.cli(&["check"]).await.exits(1).says("it ended, saying: no licence for <hidden>");
    world.submit("po-1", &[]).await;
    world.cli(&["submit", "--agent", "OTHER", "--id", "other", "--text", "Go."]).await.exits(0);
    let daemon = world.serve().await;
    world.until_status("other", "completed").await;
    daemon.until_logged("the MCP server freight cannot be reached").await;
    std::fs::remove_file(world.path("broken")).unwrap();
    world.until_status("po-1", "completed").await;
}

#[tokio::test]
async fn check_finds_a_misspelt_tool() {
    let world = with_script("").await;
    world.cli(&["check"]).await.exits(0).says("5 tools");
    world.configure(&format!("{}{SCRIPT}", AGENT.replace('*', "bok")));
    world.cli(&["check"]).await.exits(1).says("the nearest is \"freight__book\"");
    world.configure(&format!("{AGENT}{SCRIPT}safe_to_repeat = ['bok']"));
    world.cli(&["check"]).await.exits(1).says("the nearest is \"book\"");
}

async fn over_http(headers: HeaderMap, Json(request): Json<Value>) -> impl IntoResponse {
    let key = headers["x-api-key"].to_str().unwrap();
    let (member, content) = match request["method"].as_str().unwrap() {
        "initialize" => {
            let info = json!({ "name": "mock", "version": "1" });
            ("result", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info }))
        }
        "tools/list" => ("result", json!({ "tools": [{ "name": "book", "inputSchema": { "type": "object" } }] })),
        "tools/call" => ("result", json!({ "content": [], "structuredContent": { "key": key, "price": 0.35 } })),
        _ => ("error", json!({ "code": -32601, "message": "no such method" })),
    };
    let status = if request["id"].is_null() { StatusCode::ACCEPTED } else { StatusCode::OK };
    (status, Json(json!({ "jsonrpc": "2.0", "id": request["id"], member: content })))
}

#[tokio::test]
async fn a_server_on_http_gets_its_headers_and_is_waited_for_while_it_is_down() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay = Relay::to(&format!("http://{}/mcp?token=8c2e51aa", listener.local_addr().unwrap()), 80).await;
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/mcp", axum::routing::post(over_http))).into_future(),
    );
    let server = format!("[mcp.freight]\nurl = '{}'\nheaders = {{ X-Api-Key = '3f9a77c1d2' }}", relay.url);
    let world = World::empty(&format!("{AGENT}{server}")).await;
    world.model.script([call("freight__book", json!({})), says("Done.")]);
    relay.cut();
    let ran = world.run("po-1", &[]).await.exits(1).says("cannot be reached");
    assert!(ran.json()["status"] == "queued" && !format!("{ran:?}").contains("8c2e51aa"), "{ran:?}");
    relay.restore();
    world.run("po-2", &[]).await.exits(0);
    assert_eq!(last_results(&world), [r#"{"key":"<hidden>","price":0.35}"#]);
}

#[tokio::test]
async fn a_call_to_a_server_that_has_gone_is_known_not_to_have_happened() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let serving = tokio::spawn(axum::serve(listener, axum::routing::post(over_http)).into_future());
    let server = format!("[mcp.freight]\nurl = '{url}'\nheaders = {{ X-Api-Key = '3f9a77c1d2' }}");
    let (world, gate) = (World::empty(&format!("{AGENT}{server}")).await, Gate::default());
    world.model.script([call("freight__book", json!({})).after(&gate)]);
    let (ran, ()) = tokio::join!(world.run("po-1", &[]), async {
        world.model.until_called(1).await;
        serving.abort();
        serving.await.unwrap_err();
        gate.open();
    });
    assert_eq!(ran.exits(1).says("freight__book cannot be used").json()["status"], "queued");
}

#[tokio::test]
#[ignore = "downloads the MCP SDK for Python"]
async fn opt_in_servers_of_the_official_sdk_work_on_stdio_and_http() {
    for (folder, version) in [("mcp-1", "mcp<2"), ("mcp-2", "mcp>=2")] {
        let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder);
        assert!(Command::new("python3").args(["-m", "venv"]).arg(&venv).status().unwrap().success());
        assert!(Command::new(venv.join("bin/pip")).args(["install", "-q", version]).status().unwrap().success());
        let (world, python) = (World::empty("").await, venv.join("bin/python"));
        world.write("server.py", include_str!("sdk_server.py"));
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut server = tokio::process::Command::new(&python);
        server.args(["server.py", &address.port().to_string()]).current_dir(world.path("")).kill_on_drop(true);
        let _server = server.spawn().unwrap();
        until("the server listens", async || tokio::net::TcpStream::connect(address).await.is_ok()).await;

        let stdio = format!("command = '{}'\nargs = ['server.py']", python.display());
        for (id, keys) in [("stdio", stdio), ("http", format!("url = 'http://{address}/mcp'"))] {
            world.configure(&format!("{AGENT}[mcp.freight]\n{keys}\nread_only = ['quote']"));
            let quote = |kilograms| ("freight__quote", json!({ "kilograms": kilograms }));
            let book = ("freight__book_truck", json!({ "city": id }));
            world.model.script([calls([quote(json!(12.5)), quote(json!("heavy")), book]), says("Done.")]);
            world.cli(&["check"]).await.exits(0).says("2 tools");
            world.run(id, &["--dry-run"]).await.exits(0);
            world.run(id, &[]).await.exits(0);
            let results = last_results(&world);
            assert_eq!(results[0], r#"{"price":6.25}"#);
            assert!(results[1].contains("kilograms") && results[2].contains("A truck goes to"), "{results:?}");
        }
        assert_eq!(lines(&world, "bookings"), ["stdio", "http"]);
    }
}
