//! The stored books of one company, and reading them.

use std::sync::{Arc, OnceLock};

use clerkd_db::{Database, Fault, Value, quote};
use futures_util::{Stream, TryStreamExt};

use crate::cache::Cache;
use crate::numbers::Blocks;
use crate::rules::twins::TwinSteps;
use crate::storage::{Storage, columns, sql_name};
use crate::{BookSettings, Catalog, Journal, Key, Record, Result, Table, changes, schema};

pub struct Books {
    pub database: Database,
    pub catalog: Arc<Catalog>,
    pub settings: BookSettings,
    pub(crate) cache: Cache,
    pub(crate) blocks: Blocks,
    pub(crate) twin_steps: TwinSteps,
    storage: Vec<OnceLock<Storage>>,
}

impl Books {
    /// Creates the tables and columns that the database lacks.
    pub async fn open(database: Database, catalog: Arc<Catalog>, settings: BookSettings) -> Result<Arc<Self>> {
        for journal in [Journal::General, Journal::Item] {
            journal.batch(&catalog[journal.table()], &settings).map_err(|error| error.within("[books]"))?;
        }
        schema::reconcile(&database, &catalog).await?;
        let tables = catalog.tables().len();
        Ok(Arc::new(Self {
            cache: Cache::new(tables, changes::newest(&database).await?),
            blocks: Blocks::default(),
            twin_steps: TwinSteps::new(database.dialect(), &catalog),
            storage: (0..tables).map(|_| OnceLock::new()).collect(),
            database,
            catalog,
            settings,
        }))
    }

    /// The table's name in the database's SQL, quoted.
    pub fn sql_name(&self, table: &Table) -> String {
        sql_name(self.database.dialect(), &table.name)
    }

    /// The SQL with which a bulk write must end, so that other processes forget what they hold of the table. Its one
    /// parameter is the table's name.
    pub fn announce_all(&self, table: &Table) -> String {
        changes::announce_all(&self.database, table).sql
    }

    /// Drops old entries of the change feed.
    pub async fn tidy(&self) -> Result<(), Fault> {
        changes::prune(&self.database).await
    }

    pub(crate) fn storage(&self, table: &Table) -> &Storage {
        self.storage[table.id].get_or_init(|| Storage::new(self.database.dialect(), table))
    }

    pub async fn get(&self, table: &Arc<Table>, key: &[Value]) -> Result<Option<Arc<Record>>, Fault> {
        if table.class.is_followed() { self.cached(table, key).await } else { Box::pin(self.fetch(table, key)).await }
    }

    /// The records whose fields, given by position, have these values; in no order.
    pub async fn find(&self, table: &Arc<Table>, wanted: &[(usize, Value)]) -> Result<Vec<Arc<Record>>, Fault> {
        let test = |record: &Record| wanted.iter().all(|(position, value)| record.values[*position] == *value);
        if table.class.is_followed()
            && let Some(records) = self.cached_where(table, test).await?
        {
            return Ok(records);
        }
        Box::pin(self.select_where(table, wanted)).await
    }

    /// Every record in key order, one at a time.
    pub fn scan<'a>(&'a self, table: &'a Arc<Table>) -> impl Stream<Item = Result<Record, Fault>> + Send + Unpin + 'a {
        let storage = self.storage(table);
        let sql = format!("{} ORDER BY {}", storage.select, columns(table.key_fields()));
        self.database.stream(sql, &storage.kinds).map_ok(|row| Storage::record(table, row))
    }

    /// Reads past the cache.
    pub(crate) async fn fetch(&self, table: &Arc<Table>, key: &[Value]) -> Result<Option<Arc<Record>>, Fault> {
        let wanted: Vec<_> = table.key.iter().copied().zip(key.iter().cloned()).collect();
        Ok(self.select_where(table, &wanted).await?.pop())
    }

    /// Those of the records that exist, read past the cache; in no order.
    pub async fn fetch_many(&self, table: &Arc<Table>, keys: &[Key]) -> Result<Vec<Arc<Record>>, Fault> {
        let (mut records, width) = (Vec::new(), table.key.len());
        let keys: Vec<_> = keys.iter().filter(|key| !key.contains(&Value::Null)).collect();
        for chunk in keys.chunks(100) {
            let part = |n: usize| format!("{} = ${}", quote(&table.fields[table.key[n % width]].name), n + 1);
            let key = |row: usize| (row * width..(row + 1) * width).map(part).collect::<Vec<_>>().join(" AND ");
            let any: Vec<_> = (0..chunk.len()).map(key).collect();
            let values: Vec<_> = chunk.iter().copied().flatten().cloned().collect();
            records.extend(self.select(table, &format!("WHERE {}", any.join(" OR ")), &values).await?);
        }
        Ok(records)
    }

    async fn select_where(&self, table: &Arc<Table>, wanted: &[(usize, Value)]) -> Result<Vec<Arc<Record>>, Fault> {
        let mut values = Vec::new();
        let clause = format!("WHERE {}", equalities(table, wanted, &mut values));
        self.select(table, &clause, &values).await
    }

    pub(crate) async fn select(
        &self,
        table: &Arc<Table>,
        clause: &str,
        values: &[Value],
    ) -> Result<Vec<Arc<Record>>, Fault> {
        let storage = self.storage(table);
        let rows = self.database.query(&format!("{} {clause}", storage.select), values, &storage.kinds).await?;
        Ok(rows.into_iter().map(|row| Arc::new(Storage::record(table, row))).collect())
    }
}

/// The SQL condition that the fields have these values, which it adds to the query's `parameters`.
pub(crate) fn equalities(table: &Table, wanted: &[(usize, Value)], parameters: &mut Vec<Value>) -> String {
    let mut condition = "TRUE".to_owned();
    for (position, value) in wanted {
        let column = quote(&table.fields[*position].name);
        if *value == Value::Null {
            condition += &format!(" AND {column} IS NULL");
        } else {
            parameters.push(value.clone());
            condition += &format!(" AND {column} = ${}", parameters.len());
        }
    }
    condition
}
