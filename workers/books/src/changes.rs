//! The change feed, through which every process learns of the others' writes to [followed] tables.
//!
//! Invariant: entries become visible in the order of their numbers, so a reader needs only the last one it saw.
//!
//! [followed]: crate::Class::is_followed

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clerkd_db::{Batch, Database, Fault, Kind, Step, Value};

use crate::record::stored_key;
use crate::{Key, Link, Table};

/// Entries are kept at least this long. A reader that has been away for half of it starts afresh.
pub(crate) const RETENTION: Duration = Duration::from_secs(24 * 3600);
/// Past this, reading the table again is cheaper than reading its changes.
const MOST_KEYS: usize = 5_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Changed {
    Keys(Vec<Key>),
    Everything,
}

static ANNOUNCE: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = "INSERT INTO changes (table_name, record_key, at) SELECT r.table_name, r.record_key, {now} FROM {rows}";
    Step::write(sql, [("table_name", Kind::Text), ("record_key", Kind::Text)]).last().into()
});

pub(crate) fn announce(table: &Table, key: &[Value], batch: &mut Batch) -> Result<(), Fault> {
    batch.add(&ANNOUNCE, [(&table.name).into(), serde_json::to_string(&Link::new(table, key).key)?.into()]);
    Ok(())
}

pub(crate) fn announce_all(database: &Database, table: &Table) -> sea_orm::Statement {
    database.statement("INSERT INTO changes (table_name, at) VALUES ($1, {now})", &[(&table.name).into()])
}

pub(crate) async fn newest(database: &Database) -> Result<i64, Fault> {
    Ok(database.query("SELECT max(seq) FROM changes", &[], &[Kind::Integer]).await?[0][0].as_integer())
}

/// The tables with entries after `seen`, each with the number of its last.
pub(crate) async fn tables_since(database: &Database, seen: i64) -> Result<Vec<(String, i64)>, Fault> {
    let sql = "SELECT table_name, max(seq) FROM changes WHERE seq > $1 GROUP BY table_name";
    let rows = database.query(sql, &[seen.into()], &[Kind::Text, Kind::Integer]).await?;
    Ok(rows.iter().map(|row| (row[0].to_string(), row[1].as_integer())).collect())
}

pub(crate) async fn keys_since(database: &Database, table: &Table, seen: i64) -> Result<Changed, Fault> {
    let sql = format!(
        "SELECT record_key FROM changes WHERE seq > $1 AND table_name = $2 \
         UNION ALL SELECT NULL FROM (SELECT min(seq) AS oldest FROM changes) kept WHERE oldest > $1 + 1 LIMIT {MOST_KEYS}"
    );
    let rows = database.query(&sql, &[seen.into(), (&table.name).into()], &[Kind::Text]).await?;
    let key = |text: &str| stored_key(table, &serde_json::from_str::<Vec<String>>(text).ok()?).ok();
    let keys = rows.iter().map(|row| key(row[0].as_str())).collect::<Option<Vec<_>>>();
    Ok(keys.filter(|keys| keys.len() < MOST_KEYS).map_or(Changed::Everything, Changed::Keys))
}

/// The newest entry always stays, so that a reader can tell that it has missed some.
pub(crate) async fn prune(database: &Database) -> Result<(), Fault> {
    let sql = "DELETE FROM changes WHERE at < {now} - $1 AND seq < (SELECT max(seq) FROM changes)";
    database.execute(sql, &[(RETENTION.as_millis() as i64).into()]).await.map(drop)
}
