//! What a model call costs the daemon, next to a bare HTTP request of the same size. Reads Linux's thread clocks.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::routing::post;
use bytes::Bytes;
use clerkd_models::{Conversation, Model, ModelSettings, Provider, ToolDefinition, ToolResult};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const ROUNDS: u32 = 6;
const SLOW_REPLY: Duration = Duration::from_secs(2);

/// Serves replies with one call each: at once below `/quick`, and late below `/slow`.
fn serve(runtime: &Runtime) -> Outcome<String> {
    let reply = |_: Bytes| async {
        let function = json!({"name": "tool_1", "arguments": r#"{"table":"Item","search":"chai"}"#});
        let call = json!({"id": format!("call_{}", fastrand::u64(..)), "type": "function", "function": function});
        let choice = json!({"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}});
        json!({"choices": [choice], "usage": {"prompt_tokens": 2500, "completion_tokens": 30}}).to_string()
    };
    let late = move |body| async move {
        tokio::time::sleep(SLOW_REPLY).await;
        reply(body).await
    };
    let routes = axum::Router::new().route("/quick/{*rest}", post(reply)).route("/slow/{*rest}", post(late));
    let _inside = runtime.enter();
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("http://{}", socket.local_addr()?);
    runtime.spawn(axum::serve(socket.listen(4096)?, routes).into_future());
    Ok(url)
}

fn agent(url: String) -> Outcome<(Arc<Model>, Conversation)> {
    let settings = ModelSettings { base_url: Some(url.into()), ..ModelSettings::new(Provider::OpenaiCompatible, "m") };
    let model = Model::new("bench", &settings)?;
    let tool =
        |n| ToolDefinition { name: format!("tool_{n}"), description: "Words. ".repeat(140), parameters: json!({}) };
    let mut conversation = Conversation::new(model.prefix("Enter orders.", &(0..8).map(tool).collect::<Vec<_>>()));
    conversation.push_user("Please send two boxes of chai.", &[])?;
    Ok((Arc::new(model), conversation))
}

async fn work(model: Arc<Model>, mut conversation: Conversation, rounds: u32) -> Outcome {
    for _ in 0..rounds {
        let reply = model.ask(&conversation).await?.reply;
        conversation
            .push_round(&reply, &[ToolResult { text: r#"{"No.":"1000","Description":"Chai"}"#, is_error: false }]);
    }
    Ok(())
}

/// This thread's CPU seconds, and the seconds on the wall, for `count` tasks at once.
async fn measure<F: Future<Output = Outcome> + Send + 'static>(
    count: u32,
    task: impl Fn() -> F,
) -> Outcome<(f64, f64)> {
    let cpu = || -> Outcome<f64> {
        let times = std::fs::read_to_string("/proc/thread-self/schedstat")?;
        Ok(times.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
    };
    let (before, started) = (cpu()?, Instant::now());
    (0..count).map(|_| task()).collect::<JoinSet<_>>().join_all().await.into_iter().collect::<Outcome>()?;
    Ok((cpu()? - before, started.elapsed().as_secs_f64()))
}

async fn run(url: &str) -> Outcome {
    let (callers, workloads) = (256, 40);
    let per_call = |(cpu, _)| cpu * 1e6 / f64::from(callers * workloads * ROUNDS);
    let (model, start) = agent(format!("{url}/quick"))?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let request = client.post(format!("{url}/quick/chat/completions")).body(start.body()).build()?;
    let bare = measure(callers, || {
        let (client, request) = (client.clone(), request.try_clone());
        async move {
            for _ in 0..workloads * ROUNDS {
                client.execute(request.as_ref().and_then(|it| it.try_clone()).ok_or("no copy")?).await?.bytes().await?;
            }
            Ok(())
        }
    });
    let ours = measure(callers, || {
        let (model, start) = (Arc::clone(&model), start.clone());
        async move {
            for _ in 0..workloads {
                work(Arc::clone(&model), start.clone(), ROUNDS).await?;
            }
            Ok(())
        }
    });
    let (bare, ours) = (per_call(bare.await?), per_call(ours.await?));
    println!("CPU a round: {ours:.1} µs, {:.2}x a bare request ({bare:.1} µs)", ours / bare);

    // Both ends of each connection are in this process.
    let in_flight = u32::try_from(rlimit::increase_nofile_limit(22_000)?.min(22_000) / 2 - 1000)?;
    let (model, start) = agent(format!("{url}/slow"))?;
    let (_, seconds) = measure(in_flight, || work(Arc::clone(&model), start.clone(), ROUNDS)).await?;
    println!(
        "{in_flight} in flight: {seconds:.1} s, {:.2}x the server's own time",
        seconds / (SLOW_REPLY * ROUNDS).as_secs_f64()
    );
    Ok(())
}

fn main() -> Outcome {
    let server = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let url = serve(&server)?;
    Builder::new_current_thread().enable_all().build()?.block_on(run(&url))
}
