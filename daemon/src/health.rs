//! `/healthz` says that the process is alive, and `/readyz` that it can take work. Nothing else is served.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;

use crate::node::Node;

#[derive(Default)]
pub(crate) struct Health {
    /// Set once the database has been opened.
    pub(crate) node: OnceLock<Arc<Node>>,
    pub(crate) lacks_broker: AtomicBool,
}

pub(crate) fn routes(health: Arc<Health>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .fallback(async || (StatusCode::UNAUTHORIZED, "only /healthz and /readyz are open\n"))
        .with_state(health)
}

async fn ready(State(health): State<Arc<Health>>) -> (StatusCode, &'static str) {
    let obstacle = match health.node.get() {
        Some(node) if node.stopping.is_cancelled() => "stopping\n",
        Some(node) if database_answers(node).await => match health.lacks_broker.load(Relaxed) {
            true => "RabbitMQ cannot be reached\n",
            false => return (StatusCode::OK, "ready\n"),
        },
        _ => "the database cannot be reached\n",
    };
    (StatusCode::SERVICE_UNAVAILABLE, obstacle)
}

async fn database_answers(node: &Node) -> bool {
    matches!(tokio::time::timeout(Duration::from_secs(2), node.engine.store.database.ping()).await, Ok(Ok(())))
}
