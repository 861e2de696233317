//! The daemon as a whole, on Linux: a large batch, and a model that allows 50 requests a second.
//!
//! `cargo bench -p clerkd --bench daemon -- batches` or `-- rate_limit`; `TEST_DATABASE=postgres` for PostgreSQL.
#![allow(clippy::unwrap_used)]

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use calamine::Reader;
use clerkd_db::{Scratch, Value};
use clerkd_sheets::TableWriter;
use clerkd_store::Store;
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::time::sleep;

const ALLOWED_A_SECOND: f64 = 50.0;
const ROUNDS: usize = 2;

/// A model that enters one order for each conversation, at once.
#[derive(Default)]
struct Model {
    /// The tokens in the bucket and when they were counted, if it limits the rate.
    bucket: Option<(f64, Instant)>,
    answered: usize,
    refused: usize,
    first_call: Option<Instant>,
    /// When the urgent workload's first call came, and how many calls had been answered by then.
    urgent: Option<(Instant, usize)>,
}

async fn answer(State(model): State<Arc<Mutex<Model>>>, request: String) -> Response {
    let (mut model, now) = (model.lock(), Instant::now());
    if let Some((tokens, counted)) = &mut model.bucket {
        *tokens = (*tokens + (now - *counted).as_secs_f64() * ALLOWED_A_SECOND).min(ALLOWED_A_SECOND);
        *counted = now;
        if *tokens < 1.0 {
            model.refused += 1;
            let error = json!({ "error": { "message": "Slow down.", "code": "rate_limit_exceeded" } });
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], error.to_string()).into_response();
        }
        *tokens -= 1.0;
    }
    model.answered += 1;
    model.first_call.get_or_insert(now);
    if model.urgent.is_none() && request.contains("URGENT") {
        model.urgent = Some((now, model.answered));
    }
    let fields = json!({ "Sell-to Customer No.": "C1", "External Document No.": model.answered });
    let order = json!({ "type": "order", "fields": fields, "lines": [{ "No.": "TEA", "Quantity": 2 }] });
    let call = json!({ "id": "1", "function": { "name": "create_sales_document", "arguments": order.to_string() } });
    let choice = match request.contains("tool_call_id") {
        true => json!({ "message": { "role": "assistant", "content": "Done." }, "finish_reason": "stop" }),
        false => json!({ "message": { "role": "assistant", "tool_calls": [call] }, "finish_reason": "tool_calls" }),
    };
    json!({ "choices": [choice], "usage": { "prompt_tokens": 500, "completion_tokens": 50 } })
        .to_string()
        .into_response()
}

struct Bench {
    model: Arc<Mutex<Model>>,
    store: Store,
    daemon: Child,
    folder: TempDir,
    _database: Scratch,
}

fn clerkd(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clerkd"));
    command.args(arguments).current_dir(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

impl Bench {
    async fn start(model: Model) -> Self {
        let (model, folder, database) =
            (Arc::new(Mutex::new(model)), TempDir::new().unwrap(), Scratch::new().await.unwrap());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let settings = format!(
            "listen = '127.0.0.1:0'\ndatabase.url = '{}'\n\
             models.main = {{ provider = 'openai-compatible', model = 'any', base_url = 'http://{}/v1' }}\n\
             agents.SALES = {{ model = 'main', instructions = 'Enter it.', tools = ['create_sales_document'] }}",
            database.url(),
            listener.local_addr().unwrap()
        );
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(answer).with_state(model.clone())).into_future(),
        );
        std::fs::write(folder.path().join("clerkd.toml"), settings).unwrap();
        for (table, rows) in [("Customer", "No.,Name\nC1,Café"), ("Item", "No.,Unit Price\nTEA,4.50")] {
            std::fs::write(folder.path().join("rows.csv"), rows).unwrap();
            assert!(clerkd(&folder, &["import", table, "rows.csv"]).status().unwrap().success());
        }
        let (store, daemon) =
            (Store { database: database.open().await.unwrap() }, clerkd(&folder, &["serve"]).spawn().unwrap());
        sleep(Duration::from_millis(500)).await;
        Self { model, store, daemon, folder, _database: database }
    }

    async fn submit(&self, arguments: &[&str]) {
        let command = clerkd(&self.folder, &[&["submit"], arguments].concat());
        assert!(tokio::process::Command::from(command).status().await.unwrap().success());
    }

    async fn until(&self, holds: impl Fn(&Model) -> bool) {
        while !holds(&self.model.lock()) {
            sleep(Duration::from_millis(5)).await;
        }
    }

    async fn until_completed(&self, id: &str) {
        loop {
            match self.store.workload(id).await.unwrap().unwrap() {
                ended if ended.status.has_ended() => return assert!(ended.error.is_none(), "{:?}", ended.error),
                _ => sleep(Duration::from_millis(50)).await,
            }
        }
    }

    /// The daemon's CPU time in seconds, and its peak memory in MiB.
    fn cost(&self) -> (f64, f64) {
        let read = |file: &str| std::fs::read_to_string(format!("/proc/{}/{file}", self.daemon.id())).unwrap();
        let ticks: f64 = read("stat").split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
        let kib: f64 =
            read("status").split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        (ticks / 100.0, kib / 1024.0)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.daemon.kill().and_then(|()| self.daemon.wait()).unwrap();
    }
}

/// The time, CPU time and memory for a workbook of this many rows, each of them a child.
async fn batch(rows: usize) -> [f64; 3] {
    let bench = Bench::start(Model::default()).await;
    let file = bench.folder.path().join("orders.xlsx");
    let mut writer =
        TableWriter::create(&file, &["Order", "Date", "Customer", "Item", "Quantity", "Unit Price"]).unwrap();
    for row in 0..rows as i64 {
        let day = chrono::NaiveDate::from_yo_opt(2027, 1 + row as u32 % 365).unwrap();
        let names =
            [format!("PO-{row}"), format!("Customer {}", row % 977), format!("Item {}", row % 313)].map(Value::from);
        let [order, customer, item] = names;
        writer.write(&[order, day.into(), customer, item, (1 + row % 20).into(), (row % 900).into()]).unwrap();
    }
    writer.finish().unwrap();
    let began = Instant::now();
    assert_eq!(calamine::open_workbook_auto(&file).unwrap().worksheet_range_at(0).unwrap().unwrap().height(), rows + 1);
    let (reading, began) = (began.elapsed(), Instant::now());

    bench
        .submit(&[
            "--agent",
            "SALES",
            "--id",
            "b",
            "--text",
            "Enter it.",
            "--file",
            "orders.xlsx",
            "--group-by",
            "Order",
        ])
        .await;
    bench.until(|model| model.answered > rows).await;
    bench.submit(&["--agent", "SALES", "--text", "URGENT", "--priority", "1"]).await;
    let (stored, calls_before) = (Instant::now(), bench.model.lock().answered);
    bench.until_completed("b").await;

    let (wall, (cpu, memory), model) = (began.elapsed().as_secs_f64(), bench.cost(), bench.model.lock());
    let (first, (urgent, calls)) = (model.first_call.unwrap() - began, model.urgent.unwrap());
    println!(
        "{rows} rows: calamine reads them in {reading:.2?}, and the first child runs after {first:.2?}: {:.2}x",
        first.div_duration_f64(reading)
    );
    println!(
        "  {:.0} children a second, {:.3} ms of the daemon's CPU each, {memory:.0} MiB",
        rows as f64 / wall,
        cpu * 1e3 / rows as f64
    );
    println!(
        "  an urgent workload began after {:.1?}, and {} other calls",
        urgent - stored,
        calls.saturating_sub(calls_before)
    );
    [wall / rows as f64, cpu / rows as f64, memory]
}

async fn batches() {
    let (small, large) = (batch(10_000).await, batch(100_000).await);
    let [time, cpu, memory] = std::array::from_fn(|figure| large[figure] / small[figure]);
    println!("ten times the rows: {time:.2}x the time and {cpu:.2}x the CPU for each child, {memory:.2}x the memory");
}

async fn rate_limit() {
    const WORKLOADS: usize = 2_000;
    let bench = Bench::start(Model { bucket: Some((ALLOWED_A_SECOND, Instant::now())), ..Model::default() }).await;
    let lines: String = (0..WORKLOADS)
        .map(|n| format!("{}\n", json!({ "id": n.to_string(), "agent": "SALES", "text": "x" })))
        .collect();
    std::fs::write(bench.folder.path().join("all.jsonl"), lines).unwrap();
    let began = Instant::now();
    bench.submit(&["--jsonl", "all.jsonl"]).await;
    for id in 0..WORKLOADS {
        bench.until_completed(&id.to_string()).await;
    }
    let (ideal, model) = ((WORKLOADS * ROUNDS) as f64 / ALLOWED_A_SECOND, bench.model.lock());
    let refused = 100.0 * model.refused as f64 / (model.refused + model.answered) as f64;
    println!(
        "{WORKLOADS} workloads, none failed: {:.2}x the ideal {ideal} s; {refused:.1}% of requests got a 429",
        began.elapsed().as_secs_f64() / ideal
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    if is_chosen("batches") {
        batches().await;
    }
    if is_chosen("rate_limit") {
        rate_limit().await;
    }
}
