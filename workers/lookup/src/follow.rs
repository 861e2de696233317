//! Keeps a view of a table in memory, in step with the books' change feed.
//!
//! Invariant: a view that is handed out has every change that the books' cache has. One task at a time brings it up
//! to date, and that task runs to its end even if the caller who started it gives up.

use std::sync::Arc;

use clerkd_books::{Books, Changed, Fault, Key, Record, Table};
use futures_util::{Stream, TryStreamExt};
use tokio::sync::{RwLock, RwLockReadGuard, mpsc};

/// Records go to a blocking thread so many at a time.
const CHUNK: usize = 100;
/// Less clutter than this is not worth a rebuild.
const NO_CLUTTER: usize = 10_000;

pub(crate) trait View: Default + Send + Sync + 'static {
    fn put(&mut self, record: &Record);
    fn remove(&mut self, key: &Key);
    /// How much it holds, if that includes what is out of date. It is made anew once that has doubled.
    fn clutter(&self) -> usize {
        0
    }
}

#[derive(Default)]
pub(crate) struct Followed<V>(Arc<RwLock<State<V>>>);

#[derive(Default)]
struct State<V> {
    /// The last entry of the feed that is applied; none while there is no view.
    seen: Option<i64>,
    view: V,
    clutter_when_new: usize,
}

impl<V: View> Followed<V> {
    pub(crate) async fn current(
        &self,
        books: &Arc<Books>,
        table: &Arc<Table>,
    ) -> Result<RwLockReadGuard<'_, V>, Fault> {
        let wanted = Some(books.last_change(table).await?);
        loop {
            let state = self.0.read().await;
            if state.seen >= wanted {
                return Ok(RwLockReadGuard::map(state, |state| &state.view));
            }
            drop(state);
            let (state, books, table) = (self.0.clone(), books.clone(), table.clone());
            let refresh = async move { state.write().await.refresh(&books, &table, wanted).await };
            tokio::spawn(refresh).await.map_err(stopped)??;
        }
    }
}

impl<V: View> State<V> {
    async fn refresh(&mut self, books: &Books, table: &Arc<Table>, wanted: Option<i64>) -> Result<(), Fault> {
        if self.seen >= wanted {
            return Ok(());
        }
        // Read first, so that a change that lands meanwhile is applied again next time.
        let newest = books.last_change(table).await?;
        let changed = match self.seen {
            Some(seen) if self.view.clutter() < 2 * self.clutter_when_new + NO_CLUTTER => {
                books.changes_since(table, seen).await?
            }
            _ => Changed::Everything,
        };
        match changed {
            Changed::Keys(mut keys) => {
                let records = books.fetch_many(table, &keys).await?;
                let present: foldhash::HashSet<_> = records.iter().map(|record| record.key()).collect();
                keys.retain(|key| !present.contains(key));
                self.work(move |view| {
                    keys.iter().for_each(|key| view.remove(key));
                    records.iter().for_each(|record| view.put(record));
                })
                .await?;
            }
            Changed::Everything => self.rebuild(books.scan(table)).await?,
        }
        self.seen = Some(newest);
        Ok(())
    }

    async fn rebuild(&mut self, records: impl Stream<Item = Result<Record, Fault>> + Unpin) -> Result<(), Fault> {
        let (sender, mut chunks) = mpsc::channel::<Vec<Record>>(1);
        let build = self.work(move |view| {
            *view = V::default();
            std::iter::from_fn(|| chunks.blocking_recv()).flatten().for_each(|record| view.put(&record));
        });
        let read = async move {
            let mut records = records.try_chunks(CHUNK);
            while let Some(chunk) = records.try_next().await.map_err(|error| error.1)?
                && sender.send(chunk).await.is_ok()
            {}
            Ok(())
        };
        tokio::try_join!(build, read)?;
        self.clutter_when_new = self.view.clutter();
        Ok(())
    }

    /// Changes the view off the async threads. It counts as missing until the caller sets `seen` again.
    async fn work(&mut self, change: impl FnOnce(&mut V) + Send + 'static) -> Result<(), Fault> {
        self.seen = None;
        let mut view = std::mem::take(&mut self.view);
        let changed = tokio::task::spawn_blocking(move || {
            change(&mut view);
            view
        });
        self.view = changed.await.map_err(stopped)?;
        Ok(())
    }
}

fn stopped(error: tokio::task::JoinError) -> Fault {
    Fault::passing(format!("the lookup index was not built: {error}"))
}
