//! Searches a table as a draft sees it.
//!
//! Invariant: only tables that the acting agent may read have any bearing on a result.

use std::sync::Arc;

use clerkd_books::{Catalog, Draft, Record, Result, Table, Value, refuse};

use crate::follow::Followed;
use crate::index::{Fit, Index, Score, exact_fingerprint};
use crate::views::{Claims, Id, entry, is_searched};
use crate::{Match, Ranking, Verdict, checked};

/// A match names at most so many of the references that led to it.
const MOST_REFERENCES: usize = 5;

/// The indexes of a process, shared by all its workloads. Each is built when it is first needed.
pub struct Lookup {
    /// By table id.
    tables: Vec<Views>,
}

#[derive(Default)]
struct Views {
    claims: Followed<Claims>,
    index: Followed<Index<Id>>,
}

#[derive(Debug)]
pub struct Found {
    pub record: Arc<Record>,
    /// For an item, its references that equal the search.
    pub references: Vec<Arc<Record>>,
}

impl Lookup {
    pub fn new(catalog: &Catalog) -> Self {
        Self { tables: catalog.tables().iter().map(|_| Views::default()).collect() }
    }

    /// `table` is one that [`Draft::table`] gave.
    pub async fn search(&self, draft: &Draft, table: &Arc<Table>, search: &str) -> Result<Ranking<Found>> {
        let search = checked(search)?;
        if !is_searched(table) {
            refuse!("{} has no names to look up; read it with run_sql_query", table.name);
        }
        let fingerprint = exact_fingerprint(search);
        let references = match table.name == "Item" {
            true => self.references(draft, search, fingerprint).await?,
            false => Vec::new(),
        };
        let keyed = by_key(draft, table, search).await?;
        if let Some(record) = keyed.clone()
            && references.is_empty()
            && !self.is_claimed(draft, table, fingerprint).await?
        {
            return Ok(Ranking::new(vec![(Found { record, references: Vec::new() }, Score::IDENTIFIED)]));
        }
        Box::pin(self.search_in_full(draft, table, search, keyed, references)).await
    }

    async fn search_in_full(
        &self,
        draft: &Draft,
        table: &Arc<Table>,
        search: &str,
        keyed: Option<Arc<Record>>,
        references: Vec<(Arc<Record>, Score)>,
    ) -> Result<Ranking<Found>> {
        let item_of = |reference: &Record| Id::One(reference["Item No."].clone());
        let mut scored = Vec::from_iter(keyed.map(|record| (Id::new(&record.key()), Score::IDENTIFIED)));
        scored.extend(references.iter().map(|(reference, score)| (item_of(reference), *score)));
        scored.extend(self.scored(draft, table, search).await?);
        scored.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        let mut listed = foldhash::HashSet::default();
        scored.retain(|(id, _)| listed.insert(id.clone()));

        let Ranking { mut verdict, matches: ranked } = Ranking::new(scored);
        let mut matches = Vec::new();
        for Match { found: id, score, is_close_call } in ranked {
            let Some(record) = draft.get(table, id.key()).await? else {
                verdict = Verdict::Weak; // It was deleted a moment ago, and the verdict may have rested on it.
                continue;
            };
            let own = references.iter().map(|(reference, _)| reference).filter(|reference| item_of(reference) == id);
            let found = Found { record, references: own.take(MOST_REFERENCES).cloned().collect() };
            matches.push(Match { found, score, is_close_call });
        }
        Ok(Ranking { verdict, matches })
    }

    /// The item references that equal the search and hold today.
    async fn references(&self, draft: &Draft, search: &str, fingerprint: u32) -> Result<Vec<(Arc<Record>, Score)>> {
        let table = &draft.books.catalog["Item Reference"];
        let mut references = Vec::new();
        if !draft.grants.reads(table) || !self.is_claimed(draft, table, fingerprint).await? {
            return Ok(references);
        }
        let holds_today = |reference: &Arc<Record>| {
            reference["Starting Date"].as_date().is_none_or(|start| start <= draft.today)
                && reference["Ending Date"].as_date().is_none_or(|end| end >= draft.today)
        };
        let scored = Box::pin(self.scored(draft, table, search)).await?;
        for (id, score) in scored.into_iter().filter(|(_, score)| score.fit == Fit::Exact) {
            references.extend(draft.get(table, id.key()).await?.filter(holds_today).map(|record| (record, score)));
        }
        Ok(references)
    }

    /// Whether a record may be known by this text, other than through its key.
    async fn is_claimed(&self, draft: &Draft, table: &Arc<Table>, fingerprint: u32) -> Result<bool> {
        let drafted = || draft.overlay(table).filter_map(|(_, record)| Some(&**record?));
        let stored = self.tables[table.id].claims.current(&draft.books, table).await?;
        Ok(stored.contains(fingerprint) || drafted().flat_map(Claims::of).any(|claim| claim == fingerprint))
    }

    async fn scored(&self, draft: &Draft, table: &Arc<Table>, search: &str) -> Result<Vec<(Id, Score)>> {
        let changes = draft.overlay(table).map(|(key, record)| (Id::new(key), record.map(|record| entry(record))));
        let changes: Vec<_> = changes.collect();
        Ok(self.tables[table.id].index.current(&draft.books, table).await?.search(search, &changes))
    }
}

async fn by_key(draft: &Draft, table: &Arc<Table>, search: &str) -> Result<Option<Arc<Record>>> {
    let [position] = table.key[..] else { return Ok(None) };
    match table.fields[position].parse(search) {
        // "1e3" and "1,000" can be read as numbers, but are not a key's spelling.
        Ok(key) if matches!(key, Value::Text(_)) || key.to_string() == search => Ok(draft.get(table, &[key]).await?),
        _ => Ok(None),
    }
}
