//! An MCP server as a toolbox. It is started or reached when it is first needed, and again after any trouble.

mod naming;
mod process;
mod session;

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use clerkd_books::{Fault, Result, refuse};
use clerkd_tools::{Definition, Reach, Tool, Toolbox, Work, parse_arguments};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use tokio::sync::Mutex;

use self::process::Program;
use self::session::{Address, Session};
use crate::outcome::{Failure, Gate, reach};
use crate::secrets::Secrets;
use crate::{Settings, wire};

/// A server that could not be reached is not tried again for this long, however many workloads want it.
const REST: Duration = Duration::from_secs(2);

/// `[mcp.NAME]`
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    command: Option<String>,
    args: Vec<String>,
    env: IndexMap<String, String>,
    url: Option<String>,
    headers: IndexMap<String, String>,
    /// These two hold the server's own names of its tools.
    read_only: Vec<String>,
    safe_to_repeat: Vec<String>,
    #[serde(with = "humantime_serde")]
    timeout: Option<Duration>,
    max_bytes: Option<usize>,
    concurrency: Option<NonZeroU16>,
}

#[derive(Clone)]
pub(crate) struct Server(Arc<Shared>);

struct Shared {
    name: String,
    settings: McpSettings,
    address: Address,
    gate: Gate,
    attempt: Mutex<Option<Attempt>>,
}

/// The last attempt to connect, and when it ended.
type Attempt = (Result<Arc<Session>, String>, Instant);

struct ServerTool {
    server: Server,
    /// Only the name: the rest is the server's to say.
    definition: Definition,
    reach: Reach,
}

impl Server {
    pub(crate) fn new(name: &str, settings: &McpSettings, project: &Settings<'_>) -> Result<Self> {
        naming::check_server(name)?;
        let McpSettings { command, args, env, url, headers, .. } = settings.clone();
        let mut named: Vec<_> = env.clone().into_iter().chain(headers.clone()).collect();
        let address = match (command, url) {
            (Some(command), None) if headers.is_empty() => {
                Address::Program(Program { command, args, env, folder: project.folder.to_owned() })
            }
            (None, Some(url)) if args.is_empty() && env.is_empty() => {
                let url = wire::url(&url)?;
                named.extend(url.query_pairs().into_owned());
                Address::Http(url, wire::headers(&headers)?)
            }
            _ => refuse!("give either command (with args and env) or url (with headers)"),
        };
        let secrets = Secrets::new(project.variables, named.into_iter());
        let gate = Gate::new(settings.timeout, settings.max_bytes, settings.concurrency, secrets)?;
        let (name, settings) = (name.to_owned(), settings.clone());
        Ok(Self(Arc::new(Shared { name, settings, address, gate, attempt: Mutex::default() })))
    }

    async fn session(&self) -> Result<Arc<Session>, String> {
        let Shared { name, address, gate, attempt, .. } = &*self.0;
        let mut attempt = attempt.lock().await;
        match &*attempt {
            Some((Ok(session), _)) if session.is_sound() => Ok(session.clone()),
            Some((Err(why), at)) if at.elapsed() < REST => Err(why.clone()),
            _ => {
                *attempt = None;
                let session = Box::pin(Session::open(name, address, gate)).await.map(Arc::new);
                let session = session.map_err(|why| gate.complaint(&why));
                attempt.insert((session, Instant::now())).0.clone()
            }
        }
    }
}

#[async_trait]
impl Toolbox for Server {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn tool(&self, name: &str) -> Arc<dyn Tool> {
        let Shared { name: server, settings, .. } = &*self.0;
        let among = |declared: &[String]| declared.iter().any(|own| naming::is_name_of(name, server, own));
        Arc::new(ServerTool {
            server: self.clone(),
            definition: Definition { name: name.to_owned(), description: String::new(), parameters: json!({}) },
            reach: reach(among(&settings.read_only), among(&settings.safe_to_repeat)),
        })
    }

    async fn definitions(&self) -> Result<Vec<Definition>> {
        let Shared { name, settings, .. } = &*self.0;
        let unreached = |why| Fault::unreached(format!("the MCP server {name} cannot be reached: {why}"));
        let session = self.session().await.map_err(unreached)?;
        let own_names = || session.tools.values().map(|(own, _)| &**own);
        let mut declared = settings.read_only.iter().chain(&settings.safe_to_repeat);
        if let Some(stray) = declared.find(|declared| !own_names().any(|own| own == *declared)) {
            refuse!("[mcp.{name}]: {}", clerkd_books::names::unknown("tool", stray, own_names()));
        }
        Ok(session.tools.values().map(|(_, definition)| definition.clone()).collect())
    }
}

#[async_trait]
impl Tool for ServerTool {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn reach(&self) -> Reach {
        self.reach
    }

    fn is_outside(&self) -> bool {
        true
    }

    async fn call(&self, arguments: &str, work: &mut Work<'_>) -> Result<String> {
        let (arguments, gate) = (parse_arguments::<Map<String, Json>>(arguments)?, &self.server.0.gate);
        let call = async {
            let session = self.server.session().await.map_err(Failure::Unreached)?;
            session.call(self.name(), arguments, work.idempotency_key, gate).await
        };
        gate.pass(self.name(), self.reach, call).await
    }
}
