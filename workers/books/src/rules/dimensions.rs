//! Dimension sets, and the three fields through which a record has one.
//!
//! Invariant: an ID stands for one set, and a set has one ID. A new set claims its ID at once and for good, as a
//! document takes its number, but its entries reach the books only with a draft that uses them.

use std::collections::{BTreeMap, BTreeSet};
use std::slice::from_ref;
use std::sync::Arc;

use clerkd_db::{Kind, Value};
use foldhash::HashMap;
use sea_orm::FromQueryResult;

use super::digest;
use crate::numbers::Counter;
use crate::{Draft, Record, Result, refuse};

pub(crate) const ENTRIES: &str = "Dimension Set Entry";
pub(crate) const SET: &str = "Dimension Set ID";
const SHORTCUTS: [&str; 2] = ["Shortcut Dimension 1 Code", "Shortcut Dimension 2 Code"];
pub(crate) const FIELDS: [&str; 3] = [SET, SHORTCUTS[0], SHORTCUTS[1]];

/// Each dimension's code, with its value's code.
type Contents = BTreeMap<Value, Value>;

/// What a draft has already looked up. It can be dropped at any time.
#[derive(Default)]
pub(crate) struct KnownSets {
    globals: Option<[Value; 2]>,
    ids: HashMap<Contents, i64>,
    contents: HashMap<i64, Contents>,
}

#[derive(FromQueryResult)]
struct Claimed {
    id: i64,
}

impl Draft {
    /// The ID of the set `base` with these dimensions set to these values. A blank value removes its dimension.
    pub async fn dimension_set(&mut self, base: i64, pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<i64> {
        let mut given = Contents::new();
        for (dimension, value) in pairs.iter().filter(|(dimension, _)| !dimension.as_ref().trim().is_empty()) {
            let key = self.books.catalog["Dimension Value"].parse_key(&[dimension.as_ref(), value.as_ref()])?;
            if given.insert(key[0].clone(), key[1].clone()).is_some_and(|other| other != key[1]) {
                refuse!("{} is given twice; a set holds one value of each dimension", key[0]);
            }
        }
        self.merged_set(base, given).await
    }

    /// The shortcut fields, each with the value that a set gives it.
    pub async fn shortcuts(&mut self, id: i64) -> Result<[(&'static str, Value); 2]> {
        let (contents, globals) = (self.contents(id).await?, self.global_dimensions().await?);
        Ok([0, 1].map(|n| (SHORTCUTS[n], contents.get(&globals[n]).cloned().unwrap_or("".into()))))
    }

    /// One of [`FIELDS`] has another value, and the others follow. In a company without dimensions a shortcut is free.
    pub(crate) async fn dimension_changed(&mut self, record: &mut Record, field: &str) -> Result<()> {
        let id = record[SET].as_integer();
        let Some(n) = SHORTCUTS.iter().position(|shortcut| *shortcut == field) else {
            self.check_set(id).await?;
            return self.give_set(record, id).await;
        };
        let dimension = self.global_dimensions().await?[n].clone();
        if !dimension.is_blank() {
            let id = self.merged_set(id, [(dimension, record[field].clone())].into()).await?;
            record.values[record.table.position(SET)] = id.into();
        } else if record.has(field) && self.has_any("Dimension Value").await? {
            refuse!("no dimension is global dimension {}; set {SET} from get_dimension_set_id instead", n + 1);
        }
        Ok(())
    }

    /// A line follows its header's change of a dimension, unless it has a value of its own for that one.
    pub(super) async fn hand_down_dimensions(&mut self, line: &mut Record, old: &Record, new: &Record) -> Result<()> {
        for field in SHORTCUTS {
            if line[field] == old[field] {
                line.fill(field, &new[field]);
            }
        }
        if old[SET] == new[SET] {
            return Ok(());
        }
        let id = line[SET].as_integer();
        let (was, now) = (self.contents(old[SET].as_integer()).await?, self.contents(new[SET].as_integer()).await?);
        let own = self.contents(id).await?;
        let followed = was.keys().chain(now.keys()).filter(|dimension| own.get(dimension) == was.get(dimension));
        let changes = followed.map(|dimension| (dimension.clone(), now.get(dimension).cloned().unwrap_or_default()));
        let id = self.merged_set(id, changes.collect()).await?;
        self.give_set(line, id).await
    }

    pub(crate) async fn check_set(&mut self, id: i64) -> Result<()> {
        for (dimension, value) in self.contents(id).await? {
            self.usable_value(dimension, value).await?;
        }
        Ok(())
    }

    /// Drops the draft's new sets that someone else has committed meanwhile.
    pub(crate) async fn settle_sets(&mut self) -> Result<()> {
        let table = self.books.catalog[ENTRIES].clone();
        for id in self.changes_to(&table).map(|(key, _)| key[0].as_integer()).collect::<BTreeSet<_>>() {
            let stored = self.books.find(&table, &[(table.position(SET), id.into())]).await?;
            let own: Vec<_> = self.changes_under(&table, &[id.into()]).cloned().collect();
            if contents_of(&stored) == contents_of(&own) {
                own.iter().for_each(|entry| self.revert(entry));
            } else if !stored.is_empty() {
                refuse!("an import has given the {SET} {id} to another set meanwhile");
            }
        }
        Ok(())
    }

    async fn give_set(&mut self, record: &mut Record, id: i64) -> Result<()> {
        record.fill(SET, id);
        self.shortcuts(id).await?.into_iter().for_each(|(field, value)| record.fill(field, value));
        Ok(())
    }

    async fn usable_value(&mut self, dimension: Value, value: Value) -> Result<Arc<Record>> {
        if self.has_any("Dimension").await? && self.require("Dimension", from_ref(&dimension)).await?.has("Blocked") {
            refuse!("Dimension {dimension} is blocked; leave it out");
        }
        let value = self.require("Dimension Value", &[dimension, value]).await?;
        match value.text("Dimension Value Type") {
            _ if value.has("Blocked") => refuse!("{value} is blocked; use another value"),
            "Standard" | "Begin-Total" => Ok(value),
            kind => refuse!("{value} is a {kind}; use a Standard value"),
        }
    }

    /// The codes of the two dimensions that the shortcuts stand for; null if there is none.
    async fn global_dimensions(&mut self) -> Result<[Value; 2]> {
        if let Some(globals) = &self.sets.globals {
            return Ok(globals.clone());
        }
        let mut globals = <[Value; 2]>::default();
        for (number, code) in (1..).zip(&mut globals) {
            let wanted = [("Global Dimension No.", number.into())];
            let values = self.find(&self.books.catalog["Dimension Value"], &wanted).await?;
            *code = values.first().map(|value| &value["Dimension Code"]).into();
        }
        Ok(self.sets.globals.insert(globals).clone())
    }

    async fn contents(&mut self, id: i64) -> Result<Contents> {
        if id != 0 && !self.sets.contents.contains_key(&id) {
            let contents = self.read_set(id).await?;
            if contents.is_empty() {
                refuse!("there is no dimension set {id}; 0 is the empty one, and get_dimension_set_id makes others");
            }
            self.sets.contents.insert(id, contents);
        }
        Ok(self.sets.contents.get(&id).cloned().unwrap_or_default())
    }

    async fn read_set(&self, id: i64) -> Result<Contents> {
        Ok(contents_of(&self.find(&self.books.catalog[ENTRIES], &[(SET, id.into())]).await?))
    }

    async fn merged_set(&mut self, base: i64, changes: Contents) -> Result<i64> {
        let mut contents = self.contents(base).await?;
        contents.extend(changes);
        contents.retain(|_, value| !value.is_blank());
        let mut values = Vec::new();
        for (dimension, value) in &contents {
            values.push(self.usable_value(dimension.clone(), value.clone()).await?);
        }
        let id = match self.sets.ids.get(&contents) {
            _ if contents.is_empty() => return Ok(0),
            Some(id) => return Ok(*id),
            None => match self.stored_id(&contents).await? {
                Some(id) => id,
                None => self.new_set(&contents, &values).await?,
            },
        };
        self.sets.ids.insert(contents, id);
        Ok(id)
    }

    async fn stored_id(&self, contents: &Contents) -> Result<Option<i64>> {
        let pair =
            |n: usize| format!(r#""Dimension Code" = ${} AND "Dimension Value Code" = ${}"#, 2 * n + 1, 2 * n + 2);
        let (table, size) = (self.books.sql_name(&self.books.catalog[ENTRIES]), contents.len());
        let (first, any) = (pair(0), (0..size).map(pair).collect::<Vec<_>>().join(" OR "));
        let sql = format!(
            r#"SELECT "{SET}" FROM {table} WHERE "{SET}" IN (SELECT "{SET}" FROM {table} WHERE {first}) GROUP BY 1
               HAVING count(*) = {size} AND count(*) FILTER (WHERE {any}) = {size} ORDER BY 1 LIMIT 1"#
        );
        let pairs: Vec<_> = contents.iter().flat_map(|(dimension, value)| [dimension, value]).cloned().collect();
        Ok(self.books.database.query(&sql, &pairs, &[Kind::Integer]).await?.first().map(|row| row[0].as_integer()))
    }

    /// An import knows nothing of claims, so a claimed ID may turn out to be taken.
    async fn new_set(&mut self, contents: &Contents, values: &[Arc<Record>]) -> Result<i64> {
        let name = digest(&contents.iter().flat_map(|pair| [pair.0.as_str(), pair.1.as_str()]).collect::<Vec<_>>());
        let mut id = 0;
        loop {
            id = self.claim_id(&name, id).await?;
            match self.read_set(id).await? {
                there if there == *contents => return Ok(id),
                there if there.is_empty() => break,
                _ => {}
            }
        }
        for value in values {
            let mut entry = Record::blank(&self.books.catalog[ENTRIES], &[id.into(), value["Dimension Code"].clone()]);
            entry.fill_from(value, &[("Dimension Value Code", "Code"), ("Dimension Value ID", "Dimension Value ID")]);
            self.insert(entry)?;
        }
        Ok(id)
    }

    /// The ID that every draft gets for the set of this name, other than `taken`.
    async fn claim_id(&mut self, name: &str, taken: i64) -> Result<i64> {
        let books = self.books.clone();
        let sql = "SELECT id FROM dimension_sets WHERE digest = $1";
        let claimed = books.database.fetch::<Claimed>(sql, &[name.into()]).await?.pop().map(|claimed| claimed.id);
        let pretended = self.pretended.as_ref().and_then(|pretended| pretended.get(name).copied());
        if let Some(id) = pretended.or(claimed).filter(|id| *id != taken) {
            return Ok(id);
        }
        let id = self.next_number(&Counter::of(&books.catalog[ENTRIES], SET, 1, Vec::new())).await?;
        if let Some(pretended) = &mut self.pretended {
            pretended.insert(name.to_owned(), id);
            return Ok(id);
        }
        let sql = "INSERT INTO dimension_sets (digest, id) VALUES ($1, $2) ON CONFLICT (digest) DO UPDATE \
                   SET id = CASE WHEN dimension_sets.id = $3 THEN $2 ELSE dimension_sets.id END RETURNING id";
        Ok(books.database.change::<Claimed>(sql, &[name.into(), id.into(), taken.into()]).await?[0].id)
    }
}

fn contents_of(entries: &[Arc<Record>]) -> Contents {
    entries.iter().map(|entry| (entry["Dimension Code"].clone(), entry["Dimension Value Code"].clone())).collect()
}
