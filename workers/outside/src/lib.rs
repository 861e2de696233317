//! Tools that call HTTP endpoints and MCP servers.
//!
//! Invariants: the configuration alone decides where a call goes; whatever comes back has its secrets hidden; and a call
//! that may have changed something is never reported to a model as having failed.

mod http;
mod mcp;
mod outcome;
mod secrets;
mod template;
mod wire;

use std::path::Path;
use std::sync::Arc;

use clerkd_tools::{Catalogue, Result};
use indexmap::IndexMap;

pub use self::http::HttpToolSettings;
pub use self::mcp::McpSettings;

pub struct Settings<'a> {
    pub http_tools: &'a IndexMap<String, HttpToolSettings>,
    pub mcp: &'a IndexMap<String, McpSettings>,
    /// The values that these two took from the environment.
    pub variables: &'a [String],
    /// Where servers are started.
    pub folder: &'a Path,
}

/// Adds the tools, and starts and reaches nothing. A refusal is a fault of the configuration.
pub fn add_to(catalogue: &mut Catalogue, settings: &Settings<'_>) -> Result<()> {
    for (name, server) in settings.mcp {
        let server = mcp::Server::new(name, server, settings).map_err(|error| error.within(format!("[mcp.{name}]")))?;
        catalogue.add_toolbox(Arc::new(server));
    }
    for (name, tool) in settings.http_tools {
        let added = http::HttpTool::new(name, tool, settings.variables).and_then(|tool| catalogue.add(Arc::new(tool)));
        added.map_err(|error| error.within(format!("[http_tools.{name}]")))?;
    }
    Ok(())
}
