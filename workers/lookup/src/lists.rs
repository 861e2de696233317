//! Searches the lists of the tables and fields that the acting agent may read.

use std::sync::Arc;

use clerkd_books::{Draft, Field, Result, Table};

use crate::index::{Entry, Index, Role};
use crate::{Ranking, checked};

/// By name, other name, number or description.
pub fn search_tables<'a>(draft: &'a Draft, search: &str) -> Result<Ranking<&'a Arc<Table>>> {
    let entry = |table: &Table| {
        let number = table.number.to_string();
        let own = [(Role::Identifier, &*number), (Role::Name, &table.name), (Role::Detail, &table.description)];
        own.into_iter().chain(table.aliases.iter().map(|alias| (Role::Name, *alias))).collect()
    };
    rank(draft.tables().map(|table| (table, entry(table))), search)
}

/// By name or description, to which the search may add the table's name.
pub fn search_fields<'a>(draft: &'a Draft, search: &str) -> Result<Ranking<(&'a Table, &'a Field)>> {
    let entry = |table: &Table, field: &Field| {
        Entry::from_iter([(Role::Name, &field.name), (Role::Detail, &table.name), (Role::Detail, &field.description)])
    };
    let fields = draft.tables().flat_map(|table| table.fields.iter().map(move |field| (&**table, field)));
    rank(fields.map(|(table, field)| ((table, field), entry(table, field))), search)
}

/// The lists are short and differ from agent to agent, so they are indexed for each search.
fn rank<T: Copy>(list: impl Iterator<Item = (T, Entry)>, search: &str) -> Result<Ranking<T>> {
    let (mut members, mut index) = (Vec::new(), Index::default());
    for (member, entry) in list {
        index.put(members.len(), entry);
        members.push(member);
    }
    let scored = index.search(checked(search)?, &[]);
    Ok(Ranking::new(scored.into_iter().map(|(at, score)| (members[at], score)).collect()))
}
