//! `clerkd check`. Opening the project has already checked the configuration and the database.

use anyhow::{Result, bail};
use clerkd_db::Dialect;
use clerkd_tools::Toolbox;
use futures_util::future::{FutureExt, LocalBoxFuture, join_all};
use serde::Serialize;

use crate::exit::Exit;
use crate::project::Project;
use crate::show::{Output, table};

#[derive(Serialize)]
struct Finding {
    part: String,
    ok: bool,
    detail: String,
}

pub(crate) async fn run(project: &Project, out: Output) -> Result<Exit> {
    let engine = &project.engine;
    let mut checks: Vec<(String, LocalBoxFuture<'_, Result<String>>)> = vec![
        ("Agents".to_owned(), async { agents(project) }.boxed_local()),
        ("Database".to_owned(), database(project).boxed_local()),
        ("Outbox".to_owned(), outbox(project).boxed_local()),
    ];
    checks.extend(
        project.outbox.senders().map(|sender| (format!("{:?}", sender.outlet()), sender.check().boxed_local())),
    );
    checks.extend(project.sources.iter().map(|source| (source.title().to_owned(), source.check().boxed_local())));
    checks.extend(
        engine
            .models()
            .map(|model| (format!("Model {}", model.name()), async { Ok(model.check().await?) }.boxed_local())),
    );
    let toolboxes = engine.catalogue.toolboxes().iter();
    checks.extend(toolboxes.map(|it| (format!("MCP {}", it.name()), toolbox(project, &**it).boxed_local())));
    let findings = join_all(checks.into_iter().map(async |(part, check)| {
        let outcome = check.await;
        Finding { part, ok: outcome.is_ok(), detail: outcome.unwrap_or_else(|error| format!("{error:#}")) }
    }))
    .await;
    let row = |it: &Finding| vec![it.part.clone(), if it.ok { "ok" } else { "FAILED" }.to_owned(), it.detail.clone()];
    out.print(&findings, |findings| table(&["Part", "State", "Detail"], findings.iter().map(row).collect()))?;
    Ok(if findings.iter().all(|finding| finding.ok) { Exit::Done } else { Exit::Failed })
}

fn agents(project: &Project) -> Result<String> {
    if project.config.agents.is_empty() {
        bail!("there are none; add an [agents.NAME] table");
    }
    Ok(project.config.agents.keys().cloned().collect::<Vec<_>>().join(", "))
}

async fn toolbox(project: &Project, toolbox: &dyn Toolbox) -> Result<String> {
    let (catalogue, tools) = (&project.engine.catalogue, toolbox.definitions().await?);
    for (name, agent) in &project.config.agents {
        let is_own = |entry: &&String| catalogue.toolbox_of(entry).is_some_and(|it| it.name() == toolbox.name());
        let named: Vec<_> = agent.tools.iter().filter(is_own).cloned().collect();
        catalogue.listed(&named).await.map_err(|error| error.within(format!("[agents.{name}]")))?;
    }
    Ok(format!("{} tools", tools.len()))
}

async fn database(project: &Project) -> Result<String> {
    let database = &project.books().database;
    database.write(clerkd_store::probe()).await?;
    Ok(match (database.dialect(), database.sqlite_file()) {
        (Dialect::Sqlite, Some(file)) => format!("SQLite, in {}", file.display()),
        _ => "PostgreSQL".to_owned(),
    })
}

async fn outbox(project: &Project) -> Result<String> {
    if !project.engine.store.undelivered(1).await?.is_empty() {
        bail!("some mail or events are undelivered; see `clerkd outbox list`");
    }
    Ok("nothing is undelivered".to_owned())
}
