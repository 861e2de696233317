//! Every tool that a project has, and choosing an agent's own from them.

use std::sync::Arc;

use clerkd_books::{Result, names, refuse};
use indexmap::IndexMap;

use crate::{Reach, Tool, builtin};

pub struct Catalogue {
    tools: IndexMap<String, Arc<dyn Tool>>,
    /// The built-in tools come first.
    built_in: usize,
    /// Tools that are declared and cannot be used at present, each with the reason.
    withheld: IndexMap<String, String>,
}

impl Default for Catalogue {
    fn default() -> Self {
        let tools: IndexMap<_, _> = builtin::all().into_iter().map(|tool| (tool.name().to_owned(), tool)).collect();
        Self { built_in: tools.len(), tools, withheld: IndexMap::new() }
    }
}

impl Catalogue {
    /// Adds a tool that `"*"` does not cover: an agent gets it only by name.
    pub fn add(&mut self, tool: Arc<dyn Tool>) -> Result<()> {
        self.tools.insert(self.free_name(tool.name())?, tool);
        Ok(())
    }

    /// Declares a tool that an agent may name, and is not offered.
    pub(crate) fn withhold(&mut self, name: &str, reason: String) -> Result<()> {
        self.withheld.insert(self.free_name(name)?, reason);
        Ok(())
    }

    fn free_name(&self, name: &str) -> Result<String> {
        if !names::is_identifier(name) {
            refuse!("\"{name}\" cannot be a tool's name: use up to 64 letters, digits and _, starting with a letter");
        }
        if self.tools.contains_key(name) || self.withheld.contains_key(name) {
            refuse!("there are two tools called {name}; rename one");
        }
        Ok(name.to_owned())
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.tools.values()
    }

    pub fn get(&self, name: &str) -> Result<&Arc<dyn Tool>> {
        match self.tools.get(name) {
            Some(tool) => Ok(tool),
            None if let Some(reason) = self.withheld.get(name) => refuse!("{name} cannot be used: {reason}"),
            None => refuse!("{}", names::unknown("tool", name, self.tools.keys().map(String::as_str))),
        }
    }

    /// The tools of an agent with this `tools` setting.
    pub fn select(&self, names: &[String]) -> Result<Vec<Arc<dyn Tool>>> {
        let mut chosen = IndexMap::new();
        for name in names {
            match &**name {
                "*" => chosen.extend(self.tools.iter().take(self.built_in).map(|(name, tool)| (&**name, tool))),
                tool if let Some(reason) = self.withheld.get(tool) => {
                    tracing::warn!(tool, reason, "an agent names a tool that is not offered");
                }
                _ => chosen.extend([(&**name, self.get(name)?)]),
            }
        }
        if chosen.values().any(|tool| tool.reach() == Reach::Creates) {
            chosen.insert(builtin::DISCARD, self.get(builtin::DISCARD)?);
        }
        Ok(chosen.into_values().cloned().collect())
    }
}
