//! Reading `clerkd.toml`.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clerkd_agents::{AgentSettings, Budgets, Submission};
use clerkd_books::{BookSettings, Declaration, names};
use clerkd_models::ModelSettings;
use clerkd_outside::{HttpToolSettings, McpSettings};
use clerkd_tools::{Company, QuerySettings, ReportSettings, TableToolSettings, ToolSettings};
use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::exit::Misuse;
use crate::intake::amqp::AmqpSettings;
use crate::intake::folder::FolderSettings;
use crate::intake::mailbox::MailboxSettings;
use crate::intake::schedules::ScheduleSettings;
use crate::mail::MailSettings;
use crate::outbox::events::EventSettings;

const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) concurrency: NonZeroU32,
    #[serde(with = "humantime_serde")]
    pub(crate) lease: Duration,
    pub(crate) database: Option<DatabaseSettings>,
    pub(crate) amqp: Option<AmqpSettings>,
    pub(crate) schedules: IndexMap<String, ScheduleSettings>,
    pub(crate) folders: IndexMap<String, FolderSettings>,
    pub(crate) mailboxes: IndexMap<String, MailboxSettings>,
    pub(crate) mail: MailSettings,
    pub(crate) models: IndexMap<String, ModelSettings>,
    pub(crate) agents: IndexMap<String, AgentSettings>,
    pub(crate) budgets: Budgets,
    pub(crate) templates: IndexMap<String, Submission>,
    pub(crate) events: EventSettings,
    pub(crate) books: BookSettings,
    pub(crate) tables: IndexMap<String, Declaration>,
    company: Company,
    reports: IndexMap<String, ReportSettings>,
    queries: IndexMap<String, QuerySettings>,
    tools: IndexMap<String, TableToolSettings>,
    http_tools: IndexMap<String, HttpToolSettings>,
    mcp: IndexMap<String, McpSettings>,
    /// What those two take from the environment.
    #[serde(skip)]
    outside_variables: Vec<String>,
    /// Where the file is; its paths are relative to this.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatabaseSettings {
    pub(crate) url: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            concurrency: const { NonZeroU32::new(256).expect("not zero") },
            lease: Duration::from_secs(30),
            database: None,
            amqp: None,
            schedules: IndexMap::new(),
            folders: IndexMap::new(),
            mailboxes: IndexMap::new(),
            mail: MailSettings::default(),
            models: IndexMap::new(),
            agents: IndexMap::new(),
            budgets: Budgets::default(),
            templates: IndexMap::new(),
            events: EventSettings::default(),
            books: BookSettings::default(),
            tables: IndexMap::new(),
            company: Company::default(),
            reports: IndexMap::new(),
            queries: IndexMap::new(),
            tools: IndexMap::new(),
            http_tools: IndexMap::new(),
            mcp: IndexMap::new(),
            outside_variables: Vec::new(),
            folder: PathBuf::new(),
        }
    }
}

/// What is wrong, and at which byte. The line itself is never quoted, since it may hold a secret.
type Mistake = (Option<usize>, String);

impl Config {
    pub(crate) fn load(file: &Path) -> Result<Self, Misuse> {
        let text = std::fs::read_to_string(file).map_err(|error| {
            Misuse(format!(
                "cannot read {} ({error}); `clerkd init` writes one, and --config names another",
                file.display()
            ))
        })?;
        let config = Self::parse(&text).map_err(|(place, mistake)| {
            let line =
                place.map(|place| format!(", line {}", text[..place].matches('\n').count() + 1)).unwrap_or_default();
            Misuse(format!("{}{line}: {mistake}", file.display()))
        })?;
        Ok(Self { folder: file.parent().unwrap_or(file).to_owned(), ..config })
    }

    fn parse(text: &str) -> Result<Self, Mistake> {
        let mistake = |error: toml::de::Error| (error.span().map(|span| span.start), with_nearest(error.message()));
        let mut root = DeTable::parse(text).map_err(mistake)?;
        let outside = ["http_tools", "mcp"].into_iter().filter_map(|table| root.get_ref().get(table));
        let outside_variables = outside.flat_map(variables).collect();
        root.get_mut().iter_mut().try_for_each(|(_, value)| expand(value))?;
        let config = Self::deserialize(toml::de::Deserializer::from(root)).map_err(mistake)?;
        if !LEASES.contains(&config.lease) {
            return Err((None, "lease must be between 1s and 24h".to_owned()));
        }
        Ok(Self { outside_variables, ..config })
    }

    pub(crate) fn tool_settings(&self) -> ToolSettings {
        let (company, reports) = (self.company.clone(), self.reports.clone());
        ToolSettings { company, reports, queries: self.queries.clone(), tools: self.tools.clone() }
    }

    pub(crate) fn outside_settings(&self) -> clerkd_outside::Settings<'_> {
        let Self { http_tools, mcp, outside_variables: variables, folder, .. } = self;
        clerkd_outside::Settings { http_tools, mcp, variables, folder }
    }

    pub(crate) fn data_folder(&self) -> PathBuf {
        self.folder.join("clerkd-data")
    }
}

/// Turns serde's list of the keys that it knows into the nearest of them.
fn with_nearest(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(wrong) if message.starts_with("unknown field") => names::unknown("key", wrong, quoted),
        _ => message.to_owned(),
    }
}

/// The values of the environment variables that the texts name.
fn variables(value: &Spanned<DeValue<'_>>) -> Vec<String> {
    let named = |after: &str| std::env::var(after.split(['}', ':']).next()?).ok();
    match value.get_ref() {
        DeValue::Table(table) => table.values().flat_map(variables).collect(),
        DeValue::Array(array) => array.iter().flat_map(variables).collect(),
        DeValue::String(text) => text.split("${").skip(1).filter_map(named).collect(),
        _ => Vec::new(),
    }
}

/// Replaces `${NAME}` and `${NAME:-default}` in every text. It does so after parsing, so that a value can hold quotes
/// and a comment can name a variable.
fn expand(value: &mut Spanned<DeValue<'_>>) -> Result<(), Mistake> {
    let place = Some(value.span().start);
    match value.get_mut() {
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, value)| expand(value)),
        DeValue::Array(array) => array.iter_mut().try_for_each(expand),
        DeValue::String(text) => expanded(text).map(|whole| *text = whole.into()).map_err(|why| (place, why)),
        _ => Ok(()),
    }
}

fn expanded(mut text: &str) -> Result<String, String> {
    let mut whole = String::new();
    while let Some((before, after)) = text.split_once("${") {
        whole += before;
        if before.ends_with('$') {
            whole.push('{');
            text = after;
            continue;
        }
        let (name, rest) =
            after.split_once('}').ok_or("a ${ is not closed; write $${ for the characters themselves")?;
        whole += &match name.split_once(":-") {
            Some((name, default)) => std::env::var(name).ok().filter(|it| !it.is_empty()).unwrap_or(default.into()),
            None => std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?,
        };
        text = rest;
    }
    Ok(whole + text)
}
