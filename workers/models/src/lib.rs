//! Language models of every provider, behind one interface.
//!
//! A [`Conversation`] is an append-only request body. [`Model::ask`] sends it, waits out rate limits and brief
//! faults, and gives an [`Answer`], or a [`ModelError`] that says who has to act.

mod attachment;
mod conversation;
mod endpoint;
mod entra;
mod error;
mod fault;
mod health;
mod model;
mod pace;
mod pacer;
mod pdf;
mod provider;
mod reply;
mod retry;
mod settings;
mod wire;

pub use attachment::Attachment;
pub use conversation::{Conversation, Prefix, ToolDefinition, ToolResult};
pub use entra::Tokens;
pub use error::ModelError;
pub use model::Model;
pub use provider::Provider;
pub use reply::{Answer, Call, Ending, Reply, Usage};
pub use settings::{Entra, ModelSettings, Prices, Secret};
pub use wire::Format;
