//! Every tool that a project has, and choosing an agent's own from them.

use std::sync::Arc;

use clerkd_books::{Result, names, refuse};
use indexmap::IndexMap;

use crate::{Definition, Reach, TOOLBOX_MARK, Tool, Toolbox, builtin, gives};

pub struct Catalogue {
    tools: IndexMap<String, Arc<dyn Tool>>,
    /// The built-in tools come first.
    built_in: usize,
    /// Tools that are declared and cannot be used at present, each with the reason.
    withheld: IndexMap<String, String>,
    toolboxes: Vec<Arc<dyn Toolbox>>,
}

impl Default for Catalogue {
    fn default() -> Self {
        let tools: IndexMap<_, _> = builtin::all().into_iter().map(|tool| (tool.name().to_owned(), tool)).collect();
        Self { built_in: tools.len(), tools, withheld: IndexMap::new(), toolboxes: Vec::new() }
    }
}

impl Catalogue {
    /// Adds a tool that `"*"` does not cover: an agent gets it only by name.
    pub fn add(&mut self, tool: Arc<dyn Tool>) -> Result<()> {
        self.tools.insert(self.free_name(tool.name())?, tool);
        Ok(())
    }

    pub fn add_toolbox(&mut self, toolbox: Arc<dyn Toolbox>) {
        self.toolboxes.push(toolbox);
    }

    pub fn toolboxes(&self) -> &[Arc<dyn Toolbox>] {
        &self.toolboxes
    }

    /// The toolbox that this name, or this entry of an agent's `tools`, points into.
    pub fn toolbox_of(&self, name: &str) -> Option<&Arc<dyn Toolbox>> {
        let (toolbox, _) = name.split_once(TOOLBOX_MARK)?;
        self.toolboxes.iter().find(|known| known.name() == toolbox)
    }

    /// What an agent with this `tools` setting gets from toolboxes, as their servers define it now.
    pub async fn listed(&self, entries: &[String]) -> Result<Vec<Definition>> {
        let mut chosen = IndexMap::new();
        for entry in entries {
            let Some(toolbox) = self.toolbox_of(entry) else { continue };
            let all = toolbox.definitions().await?;
            if !all.iter().any(|tool| gives(entry, &tool.name)) {
                refuse!("{}", names::unknown("tool", entry, all.iter().map(|tool| &*tool.name)));
            }
            chosen.extend(all.into_iter().filter(|it| gives(entry, &it.name)).map(|it| (it.name.clone(), it)));
        }
        Ok(chosen.into_values().collect())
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
        if self.tools.contains_key(name) || self.withheld.contains_key(name) || self.toolbox_of(name).is_some() {
            refuse!("there are two tools called {name}; rename one");
        }
        Ok(name.to_owned())
    }

    pub fn tools(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.tools.values()
    }

    pub fn get(&self, name: &str) -> Result<Arc<dyn Tool>> {
        match self.tools.get(name) {
            Some(tool) => Ok(tool.clone()),
            None if let Some(toolbox) = self.toolbox_of(name) => Ok(toolbox.tool(name)),
            None if let Some(reason) = self.withheld.get(name) => refuse!("{name} cannot be used: {reason}"),
            None => refuse!("{}", names::unknown("tool", name, self.tools.keys().map(String::as_str))),
        }
    }

    /// The tools of an agent with this `tools` setting, but for those that are [`listed`](Self::listed).
    pub fn select(&self, names: &[String]) -> Result<Vec<Arc<dyn Tool>>> {
        let mut chosen = IndexMap::new();
        for name in names {
            match &**name {
                "*" => chosen.extend(self.tools.iter().take(self.built_in).map(|(name, tool)| (&**name, tool.clone()))),
                tool if self.toolbox_of(tool).is_some() => {}
                tool if let Some(reason) = self.withheld.get(tool) => {
                    tracing::warn!(tool, reason, "an agent names a tool that is not offered");
                }
                _ => chosen.extend([(&**name, self.get(name)?)]),
            }
        }
        if chosen.values().any(|tool| tool.reach() == Reach::Creates) {
            chosen.insert(builtin::DISCARD, self.get(builtin::DISCARD)?);
        }
        Ok(chosen.into_values().collect())
    }
}
