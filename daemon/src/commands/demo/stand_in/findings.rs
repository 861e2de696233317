//! What the stand-in's data agent looks up, and which results it trusts.

use std::collections::HashMap;
use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::document::{Document, Kind, Name, unclear};
use super::{Reading, list, text};

/// Small talk that comes this close to an item may be a line without a quantity.
const NEAR: f64 = 0.4;

/// Words of the message, each with its table and number. Agents pass them on as lines like `stools = Item F210`.
pub(super) struct Findings(IndexMap<String, (String, String)>);

/// Each a table, and the words to search it for.
pub(super) fn searches(document: &Document) -> IndexSet<(&'static str, &str)> {
    let kind = document.kind;
    let names = document.names.iter().map(|name| &*name.words).filter(|_| kind != Kind::Claim);
    let strays = names.clone().filter(|words| !words.contains('@'));
    let lines = document.lines.iter().map(|(words, _)| &**words).chain(strays);
    names.map(|words| (kind.party_table(), words)).chain(lines.map(|words| (kind.line_table(), words))).collect()
}

impl Findings {
    /// `results` are those of [`searches`], in its order.
    pub(super) fn weigh(document: &Document, results: Vec<Value>) -> Reading<Self> {
        let results: HashMap<_, _> = searches(document).into_iter().zip(results).collect();
        let result = |table, words| results.get(&(table, words)).unwrap_or(&Value::Null);
        let (party_table, line_table) = (document.kind.party_table(), document.kind.line_table());

        let mut lines = IndexMap::new();
        for (words, _) in &document.lines {
            let result = result(line_table, words);
            let found = sure(result).ok_or_else(|| doubt(line_table, words, result))?;
            if document.kind == Kind::Order && lines.values().any(|known| *known == number(found)) {
                return Err(format!("{} is named twice; the stand-in cannot tell how many are meant.", name(found)));
            }
            lines.insert(words, number(found));
        }
        let mut parties = IndexMap::new();
        for Name { words, matters } in document.names.iter().filter(|_| document.kind != Kind::Claim) {
            let near: Vec<_> = matches(result(line_table, words)).filter(|it| score(it) >= NEAR).map(number).collect();
            match sure(result(party_table, words)).filter(|party| is_named(party, words)) {
                Some(party) => _ = parties.entry(number(party)).or_insert(words),
                None if !near.is_empty() && !lines.values().any(|ordered| near.contains(ordered)) => {
                    return Err(format!("\"{words}\" looks like an item, and has no quantity."));
                }
                None if *matters => return Err(unclear(words)),
                None => {}
            }
        }
        if parties.len() != 1 && document.kind != Kind::Claim {
            let count = if parties.is_empty() { "no known" } else { "more than one" };
            return Err(format!("The message names {count} {}.", party_table.to_lowercase()));
        }
        let parties = parties.into_iter().map(|(number, words)| (words, party_table, number));
        let all = parties.chain(lines.into_iter().map(|(words, number)| (words, line_table, number)));
        Ok(Self(all.map(|(words, table, number)| (words.clone(), (table.into(), number.into()))).collect()))
    }

    pub(super) fn read(task: &str) -> Self {
        let finding = |line: &str| {
            let (words, found) = line.rsplit_once(" = ")?;
            let (table, number) = found.rsplit_once(' ')?;
            Some((words.to_owned(), (table.to_owned(), number.to_owned())))
        };
        Self(task.lines().filter_map(finding).collect())
    }

    pub(super) fn number_of(&self, words: &str) -> Reading<&str> {
        self.0.get(words).map(|(_, number)| &**number).ok_or_else(|| unclear(words))
    }

    pub(super) fn party(&self, kind: Kind) -> Option<&str> {
        self.0.values().find(|(table, _)| table == kind.party_table()).map(|(_, number)| &**number)
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(words, (table, number))| writeln!(f, "{words} = {table} {number}"))
    }
}

fn matches(result: &Value) -> impl Iterator<Item = &Value> {
    list(&result["matches"]).iter()
}

fn sure(result: &Value) -> Option<&Value> {
    matches(result).next().filter(|_| result["verdict"] == "sure")
}

fn score(found: &Value) -> f64 {
    found["score"].as_f64().unwrap_or_default()
}

fn number(found: &Value) -> &str {
    text(&found["No."])
}

fn name(found: &Value) -> &str {
    text(found.get("Name").unwrap_or(&found["Description"]))
}

/// "For our school" finds the only school for sure, but does not name it: only the start of its name does that.
fn is_named(party: &Value, words: &str) -> bool {
    let start = |text: &str| text.to_lowercase().chars().take(2).collect::<String>();
    score(party) >= 1.0 || start(words) == start(name(party))
}

fn doubt(table: &str, words: &str, result: &Value) -> String {
    let candidates = matches(result).map(name).collect::<Vec<_>>().join(" or ");
    match &*candidates {
        "" => format!("No {table} is like \"{words}\"."),
        _ => format!("\"{words}\" is no sure match; it may be {candidates}."),
    }
}
