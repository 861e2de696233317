//! Every tool that a project has, and choosing an agent's own from them.

use std::sync::Arc;

use clerkd_books::{Result, names, refuse};
use indexmap::IndexMap;

use crate::{Reach, Tool, builtin};

pub struct Catalogue {
    tools: IndexMap<String, Arc<dyn Tool>>,
    /// The built-in tools come first.
    built_in: usize,
}

impl Default for Catalogue {
    fn default() -> Self {
        let tools: IndexMap<_, _> = builtin::all().into_iter().map(|tool| (tool.name().to_owned(), tool)).collect();
        Self { built_in: tools.len(), tools }
    }
}

impl Catalogue {
    /// Adds a tool that `"*"` does not cover: an agent gets it only by name.
    pub fn add(&mut self, tool: Arc<dyn Tool>) -> Result<()> {
        let name = tool.name().to_owned();
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !plain || name.len() > 64 || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            refuse!("\"{name}\" cannot be a tool's name: use up to 64 letters, digits and _, starting with a letter");
        }
        if self.tools.contains_key(&name) {
            refuse!("there are two tools called {name}; rename one");
        }
        self.tools.insert(name, tool);
        Ok(())
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.tools.values()
    }

    pub fn get(&self, name: &str) -> Result<&Arc<dyn Tool>> {
        match self.tools.get(name) {
            Some(tool) => Ok(tool),
            None => refuse!("{}", names::unknown("tool", name, self.tools.keys().map(String::as_str))),
        }
    }

    /// The tools of an agent with this `tools` setting.
    pub fn select(&self, names: &[String]) -> Result<Vec<Arc<dyn Tool>>> {
        let mut chosen = IndexMap::new();
        for name in names {
            match &**name {
                "*" => chosen.extend(self.tools.iter().take(self.built_in).map(|(name, tool)| (&**name, tool))),
                _ => chosen.extend([(&**name, self.get(name)?)]),
            }
        }
        if chosen.values().any(|tool| tool.reach() == Reach::Creates) {
            chosen.insert(builtin::DISCARD, self.get(builtin::DISCARD)?);
        }
        Ok(chosen.into_values().cloned().collect())
    }
}
