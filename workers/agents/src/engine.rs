//! What the workloads of one process share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clerkd_books::{Draft, Error, Fault, Grants, Result, names, refuse};
use clerkd_db::Batch;
use clerkd_models::{Model, ModelSettings};
use clerkd_store::{Outlet, Store};
use clerkd_tools::{Catalogue, Services};
use foldhash::HashMap;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};

use crate::budget::DailyBudget;
use crate::event::{Entry, Event};
use crate::team::Team;
use crate::{Agent, AgentSettings, Budgets, Run, Submission};

pub struct EngineSettings<'a> {
    pub models: &'a IndexMap<String, ModelSettings>,
    pub agents: &'a IndexMap<String, AgentSettings>,
    pub budgets: &'a Budgets,
    pub templates: &'a IndexMap<String, Submission>,
    /// Where an event goes whenever a workload ends.
    pub event_outlets: Vec<Outlet>,
}

pub struct Engine {
    pub store: Store,
    pub services: Services,
    pub catalogue: Catalogue,
    /// Told whenever this process puts something in the outbox.
    pub posted: Notify,
    /// Told whenever this process queues workloads.
    pub queued: Notify,
    pub(crate) templates: IndexMap<String, Submission>,
    pub(crate) event_outlets: Vec<Outlet>,
    /// Each with the name of its fallback.
    models: IndexMap<String, (Model, Option<String>)>,
    pub(crate) team: Arc<Team>,
    earlier_teams: Mutex<HashMap<String, Arc<Team>>>,
    /// By top agent, for those that need toolboxes.
    completed_teams: Mutex<HashMap<String, Arc<Team>>>,
    pub(crate) budgets: Budgets,
    pub(crate) daily: DailyBudget,
    prepared: OnceCell<()>,
    stopping: AtomicBool,
}

/// What a workload's journal adds up to.
pub struct History {
    pub run: Run,
    /// That of the last attempt.
    pub draft: Draft,
    pub(crate) entries: usize,
}

impl Engine {
    /// Refuses settings that do not fit together.
    pub fn new(settings: EngineSettings<'_>, services: Services, catalogue: Catalogue) -> Result<Self> {
        let known =
            |place: String, name: &String| match settings.models.contains_key(name) {
                true => Ok(()),
                false => Err(Error::Refused(names::unknown("model", name, settings.models.keys().map(String::as_str)))
                    .within(place)),
            };
        let mut models = IndexMap::new();
        for (name, model) in settings.models {
            model.fallback.iter().try_for_each(|fallback| known(format!("[models.{name}] fallback"), fallback))?;
            models.insert(name.clone(), (Model::new(name, model).map_err(Error::Refused)?, model.fallback.clone()));
        }
        settings.agents.iter().try_for_each(|(name, agent)| known(format!("[agents.{name}]"), &agent.model))?;
        let engine = Self {
            store: Store { database: services.books.database.clone() },
            team: Team::configured(settings.agents, &services, &catalogue)?.into(),
            earlier_teams: Mutex::default(),
            completed_teams: Mutex::default(),
            budgets: settings.budgets.clone(),
            daily: DailyBudget::new(settings.budgets),
            posted: Notify::new(),
            queued: Notify::new(),
            templates: settings.templates.clone(),
            event_outlets: settings.event_outlets,
            prepared: OnceCell::new(),
            stopping: AtomicBool::new(false),
            models,
            services,
            catalogue,
        };
        engine.check_templates()?;
        Ok(engine)
    }

    pub fn agent(&self, name: &str) -> Result<&Agent> {
        Ok(self.team.find(name)?.1)
    }

    pub fn models(&self) -> impl Iterator<Item = &Model> {
        self.models.values().map(|(model, _)| model)
    }

    /// Runs put their workloads back in the queue once the rounds in hand are journalled.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Learns what the other nodes have spent today, and notices a new day.
    pub async fn refresh_budget(&self) -> Result<(), Fault> {
        self.daily.refresh(&self.store).await
    }

    /// Why the agent's workloads could not get far right now.
    pub fn pause_of(&self, agent: &str) -> Option<String> {
        let blocked = |agent: &Agent| self.model_for(agent, None).ok()?.pause();
        self.daily.exhausted().or_else(|| self.team.reach(agent).find_map(blocked))
    }

    /// The agents that are paused, each with the reason.
    pub fn paused(&self) -> Vec<(&str, String)> {
        self.team.agents.keys().filter_map(|name| Some((&**name, self.pause_of(name)?))).collect()
    }

    /// Why no workload at all could get far right now.
    pub fn standstill(&self) -> Option<String> {
        Some(self.paused()).filter(|paused| paused.len() == self.team.agents.len())?.pop().map(|(_, why)| why)
    }

    /// A conversation stays with the model that has `answered` it; one that has not begun can go to a fallback.
    pub(crate) fn model_for(&self, agent: &Agent, answered: Option<&str>) -> Result<&Model> {
        if let Some((model, _)) = answered.and_then(|name| self.models.get(name)) {
            return Ok(model);
        }
        let Some(own) = self.models.get(&agent.settings.model) else {
            refuse!("the model {} is no longer in the configuration", agent.settings.model);
        };
        let chain = std::iter::successors(Some(own), |(_, fallback)| self.models.get(fallback.as_ref()?));
        Ok(&chain.take(self.models.len()).find(|(model, _)| model.pause().is_none()).unwrap_or(own).0)
    }

    /// Stores the agents' definitions before any journal names them.
    pub(crate) async fn prepare(&self) -> Result<(), Fault> {
        let once = self.prepared.get_or_try_init(|| {
            Box::pin(async {
                self.keep(&self.team).await?;
                self.refresh_budget().await
            })
        });
        once.await.copied()
    }

    async fn keep(&self, team: &Team) -> Result<(), Fault> {
        let mut batch = Batch::default();
        clerkd_store::keep_blob(&mut batch, team.hash(), team.stored.bytes.clone().unwrap_or_default());
        self.store.database.write(batch).await.map_err(|error| Fault::passing(error.to_string()))
    }

    /// The team with which this agent's workloads start. Servers are asked for their tools when the first one does.
    pub(crate) async fn team_for(&self, agent: &str) -> Result<Arc<Team>> {
        let needs_toolbox =
            |agent: &Agent| agent.settings.tools.iter().any(|it| self.catalogue.toolbox_of(it).is_some());
        if self.catalogue.toolboxes().is_empty() || !self.team.reach(agent).any(needs_toolbox) {
            return Ok(self.team.clone());
        }
        if let Some(team) = self.completed_teams.lock().get(agent) {
            return Ok(team.clone());
        }
        let team = Arc::new(Box::pin(self.team.completed(agent, &self.services, &self.catalogue)).await?);
        Box::pin(self.keep(&team)).await?;
        self.completed_teams.lock().insert(agent.to_owned(), team.clone());
        Ok(team)
    }

    pub(crate) async fn team_with(&self, hash: &str) -> Result<Arc<Team>> {
        if hash == self.team.hash() {
            return Ok(self.team.clone());
        }
        if let Some(team) = self.earlier_teams.lock().get(hash) {
            return Ok(team.clone());
        }
        let team = Arc::new(Team::restored(&self.store.blob(hash).await?, &self.services, &self.catalogue)?);
        self.earlier_teams.lock().insert(hash.to_owned(), team.clone());
        Ok(team)
    }

    pub(crate) async fn content(&self, file: &clerkd_tools::FileRef) -> Result<bytes::Bytes, Fault> {
        match &file.bytes {
            Some(bytes) => Ok(bytes.clone()),
            None => self.store.blob(&file.hash).await,
        }
    }

    /// An empty draft, with an operator's rights.
    pub fn draft(&self) -> Draft {
        let books = &self.services.books;
        Draft::new(books.clone(), Grants::operator(&books.catalog).into())
    }

    pub async fn history(&self, id: &str, agent: &str) -> Result<History, Fault> {
        let entries = self.store.journal(id).await?;
        let (mut run, mut edits) = (Run::new(agent), Vec::new());
        for entry in &entries {
            let entry: Entry = serde_json::from_str(entry.as_str())?;
            for event in entry.events {
                if matches!(event, Event::Start { .. }) {
                    edits.clear();
                }
                run.apply(event)?;
            }
            run.stamp(entry.at);
            edits.extend(entry.edits);
        }
        let mut draft = self.draft();
        // The activity must stay readable after a table has been redeclared; the draft is then of no use.
        if run.attempt.is_some()
            && let Err(fault) = edits.iter().try_for_each(|edit| draft.apply(edit))
        {
            draft = self.draft();
            run.broken = Some(fault);
        }
        Ok(History { run, draft, entries: entries.len() })
    }
}
