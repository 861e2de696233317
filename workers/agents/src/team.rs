//! The agents, ready to work.
//!
//! Invariant: a workload goes on with the instructions, tool definitions and grants that it started with, whatever the
//! configuration says by then. They are stored by hash, and its journal names the hash.

use std::sync::Arc;

use clerkd_books::{Draft, Fault, Grants, Result, names, refuse};
use clerkd_models::{Model, Prefix, ToolDefinition};
use clerkd_tools::{Catalogue, Definition, FileRef, Reach, Services, Tool};
use indexmap::{IndexMap, IndexSet};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::{AgentSettings, control};

const LONGEST_NAME: usize = 64;

pub(crate) struct Team {
    /// The definitions as JSON, with their hash.
    pub(crate) stored: FileRef,
    pub(crate) agents: IndexMap<String, Agent>,
}

/// An agent as it is stored.
#[derive(Serialize, Deserialize)]
struct Defined {
    settings: AgentSettings,
    offered: Vec<Definition>,
}

pub struct Agent {
    name: String,
    pub settings: AgentSettings,
    /// All that it may be offered: its tools, and those that steer the workload.
    pub offered: Vec<Definition>,
    pub tools: IndexMap<String, Arc<dyn Tool>>,
    pub grants: Arc<Grants>,
    /// By model name, and whether the workload has recipients.
    prefixes: RwLock<Vec<(String, bool, Arc<Prefix>)>>,
}

impl Team {
    pub(crate) fn configured(
        agents: &IndexMap<String, AgentSettings>,
        services: &Services,
        catalogue: &Catalogue,
    ) -> Result<Self> {
        let define = |(name, settings): (&String, &AgentSettings)| {
            let defined = Defined::new(name, settings, agents, services, catalogue);
            Ok((name.clone(), defined.map_err(|error| error.within(format_args!("[agents.{name}]")))?))
        };
        let defined = agents.iter().map(define).collect::<Result<IndexMap<_, _>>>()?;
        Self::new(serde_json::to_vec(&defined).map_err(Fault::from)?, defined, services, catalogue)
    }

    pub(crate) fn restored(json: &[u8], services: &Services, catalogue: &Catalogue) -> Result<Self> {
        Self::new(json.to_vec(), serde_json::from_slice(json).map_err(Fault::from)?, services, catalogue)
    }

    /// This team, with the tools that their servers list for the agent and for those that it can reach.
    pub(crate) async fn completed(&self, agent: &str, services: &Services, catalogue: &Catalogue) -> Result<Self> {
        let mut defined: IndexMap<String, Defined> =
            serde_json::from_slice(self.stored.bytes.as_deref().unwrap_or_default()).map_err(Fault::from)?;
        for Agent { name, settings, .. } in self.reach(agent) {
            let listed = catalogue.listed(&settings.tools).await;
            defined[name].offered.extend(listed.map_err(|error| error.within(format_args!("[agents.{name}]")))?);
        }
        Self::new(serde_json::to_vec(&defined).map_err(Fault::from)?, defined, services, catalogue)
    }

    fn new(
        json: Vec<u8>,
        defined: IndexMap<String, Defined>,
        services: &Services,
        catalogue: &Catalogue,
    ) -> Result<Self> {
        let ready = |(name, defined): (String, Defined)| {
            let agent = Agent::new(&name, defined, services, catalogue)
                .map_err(|error| error.within(format_args!("[agents.{name}]")))?;
            Ok((name, agent))
        };
        Ok(Self {
            stored: FileRef::new(String::new(), json.into()),
            agents: defined.into_iter().map(ready).collect::<Result<_>>()?,
        })
    }

    /// Short, since every journal holds it.
    pub(crate) fn hash(&self) -> &str {
        &self.stored.hash[..24]
    }

    /// The agent of this name in any case, with its own spelling of it.
    pub(crate) fn find(&self, name: &str) -> Result<(&String, &Agent)> {
        let any_case = || self.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        match self.agents.get_key_value(name).or_else(any_case) {
            Some(found) => Ok(found),
            None => refuse!("{}", names::unknown("agent", name, self.agents.keys().map(String::as_str))),
        }
    }

    /// The agent, and all that it can reach by delegating.
    pub(crate) fn reach<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Agent> {
        let mut names = IndexSet::from([name]);
        let mut next = 0;
        while let Some(agent) = names.get_index(next).and_then(|name| self.agents.get(*name)) {
            names.extend(agent.settings.delegates.iter().map(String::as_str));
            next += 1;
        }
        names.into_iter().filter_map(|name| self.agents.get(name))
    }
}

impl Defined {
    fn new(
        name: &str,
        settings: &AgentSettings,
        agents: &IndexMap<String, AgentSettings>,
        services: &Services,
        catalogue: &Catalogue,
    ) -> Result<Self> {
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            refuse!("an agent's name has 1 to {LONGEST_NAME} characters");
        }
        settings.review.check(&services.books.catalog)?;
        let mut delegates = Vec::new();
        for delegate in &settings.delegates {
            let Some(other) = agents.get(delegate) else {
                refuse!("delegates: {}", names::unknown("agent", delegate, agents.keys().map(String::as_str)));
            };
            delegates.push((&**delegate, &*other.description));
        }
        let tools = catalogue.select(&settings.tools).map_err(|error| error.within("tools"))?;
        let steering = control::definitions(&delegates);
        if let Some(taken) = tools.iter().find(|tool| steering.iter().any(|own| own.name == tool.name())) {
            refuse!("tools: the name {} is clerkd's own; rename that tool", taken.name());
        }
        let offered = tools.iter().map(|tool| tool.definition().clone()).chain(steering).collect();
        let mut settings = settings.clone();
        if tools.iter().any(|tool| tool.name() == "get_skill") && !services.skill_list().is_empty() {
            settings.instructions += &format!("\n\n{}", services.skill_list());
        }
        Ok(Self { settings, offered })
    }
}

impl Agent {
    /// A tool that has gone from the configuration is still offered, and refused when it is called.
    fn new(
        name: &str,
        Defined { settings, offered }: Defined,
        services: &Services,
        catalogue: &Catalogue,
    ) -> Result<Self> {
        let catalog = &services.books.catalog;
        let present = offered.iter().filter_map(|offer| Some((offer.name.clone(), catalogue.get(&offer.name).ok()?)));
        let tools: IndexMap<_, _> = present.collect();
        let mut grants = Grants::new(catalog, settings.reads.as_deref(), &settings.writes)?;
        for table in tools.values().flat_map(|tool| tool.tables()) {
            grants.allow_reading(catalog.resolve(table)?);
        }
        Ok(Self { name: name.to_owned(), settings, offered, tools, grants: grants.into(), prefixes: RwLock::default() })
    }

    /// What the agent's review rules have against a draft.
    pub fn doubts(&self, draft: &Draft, sends_mail: bool) -> Vec<String> {
        self.settings.review.doubts(&self.name, draft, sends_mail)
    }

    /// Whether its `tools` give it this tool of a toolbox, should the server have one.
    pub fn is_given(&self, tool: &str) -> bool {
        self.settings.tools.iter().any(|entry| clerkd_tools::gives(entry, tool))
    }

    pub(crate) fn tool(&self, name: &str, has_recipients: bool) -> Option<&Arc<dyn Tool>> {
        self.tools.get(name).filter(|tool| has_recipients || tool.reach() != Reach::Mails)
    }

    pub(crate) fn offers(&self, has_recipients: bool) -> impl Iterator<Item = &Definition> {
        self.offered.iter().filter(move |offer| {
            !self.tools.contains_key(&offer.name) || self.tool(&offer.name, has_recipients).is_some()
        })
    }

    /// The part of a request that never changes, serialised once.
    pub(crate) fn prefix(&self, model: &Model, has_recipients: bool) -> Arc<Prefix> {
        if let Some((.., prefix)) =
            self.prefixes.read().iter().find(|(name, mail, _)| name == model.name() && *mail == has_recipients)
        {
            return prefix.clone();
        }
        let for_model = |Definition { name, description, parameters }| ToolDefinition { name, description, parameters };
        let tools: Vec<_> = self.offers(has_recipients).cloned().map(for_model).collect();
        let prefix = model.prefix(&self.settings.instructions, &tools);
        self.prefixes.write().push((model.name().to_owned(), has_recipients, prefix.clone()));
        prefix
    }
}
