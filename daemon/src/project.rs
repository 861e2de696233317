//! A configuration, opened: its database, books, tools and agents.

use std::sync::Arc;

use anyhow::Result;
use clerkd_agents::{Engine, EngineSettings};
use clerkd_books::{Books, Catalog};
use clerkd_db::Database;
use clerkd_tools::Tool;

use crate::config::Config;
use crate::exit::{Misuse, misuse};
use crate::intake::amqp::AmqpSettings;
use crate::intake::{self, Source};
use crate::mail::Mailer;
use crate::outbox::{Outbox, events};

pub(crate) struct Project {
    pub(crate) config: Config,
    pub(crate) engine: Arc<Engine>,
    pub(crate) outbox: Arc<Outbox>,
    /// Where mail goes, for people.
    pub(crate) mail_destination: String,
    pub(crate) sources: Vec<Arc<dyn Source>>,
}

impl Project {
    /// `own_tools` are those of a program that embeds clerkd.
    pub(crate) async fn open(config: Config, own_tools: Vec<Arc<dyn Tool>>) -> Result<Self> {
        let catalog = Catalog::new(&config.tables).map_err(misuse)?;
        let books =
            Books::open(database(&config).await?, catalog.into(), config.books.clone()).await.map_err(misuse)?;
        let (services, mut catalogue) =
            clerkd_tools::open(books, &config.folder, &config.tool_settings()).await.map_err(misuse)?;
        clerkd_outside::add_to(&mut catalogue, &config.outside_settings()).map_err(misuse)?;
        own_tools.into_iter().try_for_each(|tool| catalogue.add(tool)).map_err(misuse)?;
        let settings = EngineSettings {
            models: &config.models,
            agents: &config.agents,
            budgets: &config.budgets,
            templates: &config.templates,
            event_outlets: config.events.outlets(),
        };
        let engine = Arc::new(Engine::new(settings, services, catalogue).map_err(misuse)?);
        let mailer = Mailer::new(&config.mail, config.data_folder().join("mail"), engine.store.clone())?;
        let mail_destination = mailer.destination();
        let mut senders = events::senders(&config.events, config.amqp.as_ref().map(AmqpSettings::uri).transpose()?)?;
        senders.insert(0, Box::new(mailer));
        let outbox = Outbox::new(senders, &engine, config.lease).into();
        let sources = intake::sources(&config, &engine)?;
        Ok(Self { config, engine, outbox, mail_destination, sources })
    }

    pub(crate) fn books(&self) -> &Arc<Books> {
        &self.engine.services.books
    }

    pub(crate) async fn close(self) {
        if let Err(fault) = self.books().give_back_numbers().await {
            tracing::warn!("some document numbers will be skipped: {fault}");
        }
    }
}

async fn database(config: &Config) -> Result<Database> {
    let Some(settings) = &config.database else {
        return Ok(Database::sqlite(&config.data_folder().join("clerkd.db")).await?);
    };
    match settings.url.split_once(':') {
        Some(("postgres" | "postgresql", _)) => {
            Database::postgres(&settings.url).await.map_err(|fault| match fault.is_lasting() {
                true => Misuse(format!("[database] url: {fault}")).into(),
                false => fault.into(),
            })
        }
        Some(("sqlite", file)) => {
            Ok(Database::sqlite(&config.folder.join(file.strip_prefix("//").unwrap_or(file))).await?)
        }
        _ => Err(Misuse("[database] url must be postgres://user:password@host/name or sqlite:FILE".to_owned()).into()),
    }
}
