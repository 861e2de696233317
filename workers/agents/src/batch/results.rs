//! The workbook for a batch's recipients: their own rows, and what became of each.

use std::sync::Arc;

use bytes::Bytes;
use clerkd_books::{Fault, Kind, Value};
use clerkd_sheets::TableWriter;
use clerkd_store::{Child, Store};
use foldhash::HashMap;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{Rows, child_id};

/// A batch names this many of its children's records; the workbook has them all.
pub(crate) const MOST_LINKS: usize = 1_000;
const ROWS_AT_ONCE: usize = 1_000;
/// Excel's limit for a cell, with room to spare.
const LONGEST_CELL: usize = 30_000;
const ADDED: [&str; 4] = ["Status", "Created", "Reason", "Workload"];

#[derive(Deserialize)]
struct Link {
    table: String,
    key: Vec<serde_json::Value>,
}

/// Rows stream from the database to a writing thread, so memory does not grow with the batch.
pub(crate) async fn workbook(store: &Store, batch: &str, rows: Arc<Rows>) -> Result<Bytes, Fault> {
    let (sender, outcomes) = mpsc::channel(1);
    let writing = tokio::task::spawn_blocking({
        let rows = rows.clone();
        move || write(&rows, outcomes)
    });
    for owners in rows.owners().chunks(ROWS_AT_ONCE) {
        let ids: Vec<_> = owners.iter().map(|child| child_id(batch, *child as usize)).collect();
        let children = store.children(&ids).await?;
        let children: HashMap<_, _> = children.iter().map(|child| (&child.id, child)).collect();
        let page = ids.iter().map(|id| outcome(children.get(id).copied())).collect::<Result<Vec<_>, _>>()?;
        if sender.send(page).await.is_err() {
            break;
        }
    }
    drop(sender);
    let cannot = |error: &dyn std::fmt::Display| Fault::passing(format!("cannot write the results workbook: {error}"));
    writing.await.map_err(|error| cannot(&error))?.map_err(|error| cannot(&error))
}

fn outcome(child: Option<&Child>) -> Result<[String; 4], Fault> {
    let Some(child) = child else { return Ok(["not started", "", "", ""].map(str::to_owned)) };
    let links: Vec<Link> = serde_json::from_str(child.links.as_deref().unwrap_or("[]"))?;
    let part = |part: &serde_json::Value| part.as_str().map_or_else(|| part.to_string(), str::to_owned);
    let name =
        |link: Link| clerkd_books::Link { table: link.table, key: link.key.iter().map(part).collect() }.to_string();
    let created = links.into_iter().map(name).collect::<Vec<_>>().join("; ");
    Ok([child.status.to_string(), created, child.why.clone().unwrap_or_default(), child.id.clone()])
}

fn write(rows: &Rows, mut outcomes: mpsc::Receiver<Vec<[String; 4]>>) -> clerkd_sheets::Result<Bytes> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("results.xlsx");
    let is_taken = |name: &str| rows.headers.iter().any(|own| own.eq_ignore_ascii_case(name));
    let added = ADDED.map(|name| if is_taken(name) { format!("{name} (clerkd)") } else { name.to_owned() });
    let mut writer = TableWriter::create(&path, &[&rows.headers[..], &added].concat())?;
    for (row, outcome) in std::iter::from_fn(|| outcomes.blocking_recv()).flatten().enumerate() {
        let own = rows.cells(row)?;
        writer.write(
            &own.iter().map(|cell| typed(cell)).chain(outcome.iter().map(|cell| text(cell))).collect::<Vec<_>>(),
        )?;
    }
    writer.finish()?;
    Ok(std::fs::read(path)?.into())
}

/// A number or a date if that loses nothing, so that the sheet can be summed and sorted; `00123` stays text.
fn typed(cell: &str) -> Value {
    let exact = |kind: Kind| kind.parse(cell).filter(|value| value.to_string() == cell);
    let number =
        || cell.parse().ok().filter(|number: &rust_decimal::Decimal| number.to_string() == cell).map(Value::Decimal);
    number().or_else(|| exact(Kind::Date)).unwrap_or_else(|| text(cell))
}

fn text(cell: &str) -> Value {
    if cell.is_empty() { Value::Null } else { cell[..cell.floor_char_boundary(LONGEST_CELL)].into() }
}
