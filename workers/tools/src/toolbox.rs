//! Tools that only their server can list. Each is called `toolbox__tool`, and `toolbox__*` stands for them all.

use std::sync::Arc;

use async_trait::async_trait;
use clerkd_books::Result;

use crate::{Definition, Tool};

pub const TOOLBOX_MARK: &str = "__";

#[async_trait]
pub trait Toolbox: Send + Sync {
    fn name(&self) -> &str;

    /// The means to call a tool, had without asking the server whether there is one.
    fn tool(&self, name: &str) -> Arc<dyn Tool>;

    /// Asks the server, which it starts if need be.
    async fn definitions(&self) -> Result<Vec<Definition>>;
}

/// Whether this entry of an agent's `tools` gives it this tool of a toolbox.
pub fn gives(entry: &str, tool: &str) -> bool {
    let parts = entry.split_once(TOOLBOX_MARK).zip(tool.split_once(TOOLBOX_MARK));
    parts.is_some_and(|((toolbox, wanted), (own, name))| toolbox == own && (wanted == "*" || wanted == name))
}
