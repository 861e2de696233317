//! Master data and set-up in memory.
//!
//! Invariant: what is held has every change that was committed more than [`LAG`] ago. A commit does not lean on that:
//! it checks the version of each record that its draft relied on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clerkd_db::{Fault, Value};
use foldhash::HashMap;
use parking_lot::RwLock;

use crate::{Books, Changed, Key, Record, Table, changes};

const LAG: Duration = Duration::from_millis(10);
/// A table of up to this many rows is read whole, in one query.
const SMALL_TABLE: usize = 2_000;
/// Of a larger one, at most this many records are held.
const MOST_HELD: usize = 50_000;

pub(crate) struct Cache {
    /// When the last look at the feed began.
    looked: RwLock<Option<Instant>>,
    /// When this process last committed a change to a followed table.
    wrote: RwLock<Instant>,
    /// The last entry of the feed that is applied. Holding this lock is the right to look, or to read a table whole.
    seen: tokio::sync::Mutex<i64>,
    tables: Vec<RwLock<Slot>>,
}

#[derive(Default)]
struct Slot {
    last_change: i64,
    held: Held,
}

#[derive(Default)]
enum Held {
    #[default]
    Nothing,
    Whole(BTreeMap<Key, Arc<Record>>),
    Some(HashMap<Key, Option<Arc<Record>>>),
}

impl Cache {
    pub(crate) fn new(tables: usize, seen: i64) -> Self {
        let slot = |_| RwLock::new(Slot { last_change: seen, held: Held::Nothing });
        Self {
            looked: RwLock::default(),
            wrote: Instant::now().into(),
            seen: seen.into(),
            tables: (0..tables).map(slot).collect(),
        }
    }

    fn is_fresh_at(&self, asked: Instant, lag: Duration) -> bool {
        self.looked.read().is_some_and(|looked| looked + lag >= asked && looked >= *self.wrote.read())
    }
}

impl Books {
    /// The number of the table's last entry in the change feed. It grows whenever the table changes.
    pub async fn last_change(&self, table: &Table) -> Result<i64, Fault> {
        self.follow(LAG).await?;
        Ok(self.cache.tables[table.id].read().last_change)
    }

    /// What has changed since [`last_change`](Self::last_change) gave `seen`.
    pub async fn changes_since(&self, table: &Table, seen: i64) -> Result<Changed, Fault> {
        changes::keys_since(&self.database, table, seen).await
    }

    /// Applies everything that has been committed until now.
    pub async fn catch_up(&self) -> Result<(), Fault> {
        self.follow(Duration::ZERO).await
    }

    /// Makes the next read look at the feed, so that a process sees its own commits at once.
    pub(crate) fn expect_changes(&self) {
        *self.cache.wrote.write() = Instant::now();
    }

    async fn follow(&self, lag: Duration) -> Result<(), Fault> {
        let asked = Instant::now();
        if self.cache.is_fresh_at(asked, lag) {
            return Ok(());
        }
        Box::pin(async {
            let mut seen = self.cache.seen.lock().await;
            if !self.cache.is_fresh_at(asked, lag) {
                let began = Instant::now();
                *seen = self.apply_changes(*seen).await?;
                *self.cache.looked.write() = Some(began);
            }
            Ok(())
        })
        .await
    }

    async fn apply_changes(&self, seen: i64) -> Result<i64, Fault> {
        let mut changed = changes::tables_since(&self.database, seen).await?;
        let newest = changed.iter().map(|(_, last)| *last).max().unwrap_or(seen);
        if self.cache.looked.read().is_some_and(|looked| looked.elapsed() > changes::RETENTION / 2) {
            changed = self.catalog.tables().iter().map(|table| (table.name.clone(), newest)).collect();
        }
        for (table, last) in changed.iter().filter_map(|(name, last)| Some((self.catalog.find(name)?, *last))) {
            let slot = &self.cache.tables[table.id];
            let fresh = match self.changes_since(table, seen).await? {
                Changed::Keys(keys) if !matches!(slot.read().held, Held::Nothing) => {
                    Some((self.fetch_many(table, &keys).await?, keys))
                }
                _ => None,
            };
            let mut slot = slot.write();
            slot.last_change = last;
            match (fresh, &mut slot.held) {
                (Some((records, keys)), Held::Whole(whole)) if whole.len() < 2 * SMALL_TABLE => {
                    keys.iter().for_each(|key| drop(whole.remove(key)));
                    whole.extend(records.into_iter().map(|record| (record.key(), record)));
                }
                (Some((_, keys)), Held::Some(some)) => keys.iter().for_each(|key| drop(some.remove(key))),
                _ => slot.held = Held::Nothing,
            }
        }
        Ok(newest)
    }

    /// Looks at what is held of a table, after reading it whole if it is small.
    async fn with_held<T>(&self, table: &Arc<Table>, look: impl Fn(&Slot) -> T) -> Result<T, Fault> {
        self.follow(LAG).await?;
        let slot = &self.cache.tables[table.id];
        {
            let slot = slot.read();
            if !matches!(slot.held, Held::Nothing) {
                return Ok(look(&slot));
            }
        }
        let _right = self.cache.seen.lock().await;
        if matches!(slot.read().held, Held::Nothing) {
            let records = Box::pin(self.select(table, &format!("LIMIT {}", SMALL_TABLE + 1), &[])).await?;
            slot.write().held = match records.len() {
                ..=SMALL_TABLE => Held::Whole(records.into_iter().map(|record| (record.key(), record)).collect()),
                _ => Held::Some(HashMap::default()),
            };
        }
        Ok(look(&slot.read()))
    }

    pub(crate) async fn cached(&self, table: &Arc<Table>, key: &[Value]) -> Result<Option<Arc<Record>>, Fault> {
        let look = |slot: &Slot| match &slot.held {
            Held::Whole(whole) => Ok(whole.get(key).cloned()),
            Held::Some(some) => some.get(key).cloned().ok_or(slot.last_change),
            Held::Nothing => Err(slot.last_change),
        };
        let last_change = match self.with_held(table, look).await? {
            Ok(record) => return Ok(record),
            Err(last_change) => last_change,
        };
        let record = Box::pin(self.fetch(table, key)).await?;
        let mut slot = self.cache.tables[table.id].write();
        // A change that was applied meanwhile may be newer than what was just read.
        if slot.last_change == last_change
            && let Held::Some(some) = &mut slot.held
        {
            if some.len() >= MOST_HELD {
                some.clear();
            }
            some.insert(key.to_vec(), record.clone());
        }
        Ok(record)
    }

    /// The records that pass the test, if the table is small enough to be held whole.
    pub(crate) async fn cached_where(
        &self,
        table: &Arc<Table>,
        test: impl Fn(&Record) -> bool,
    ) -> Result<Option<Vec<Arc<Record>>>, Fault> {
        let look = |slot: &Slot| match &slot.held {
            Held::Whole(whole) => Some(whole.values().filter(|record| test(record)).cloned().collect()),
            _ => None,
        };
        self.with_held(table, look).await
    }

    /// Whether a followed table has no rows.
    pub async fn is_empty(&self, table: &Arc<Table>) -> Result<bool, Fault> {
        self.with_held(table, |slot| matches!(&slot.held, Held::Whole(whole) if whole.is_empty())).await
    }
}
