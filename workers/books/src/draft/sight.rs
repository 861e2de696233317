//! What the acting agent is shown of a record that it may make, but whose table it may not read.
//!
//! Invariant: validation is no way around `reads`. What it copies from a card is shown only to an agent that may read
//! either the card's table or the record's.

use std::sync::Arc;

use clerkd_db::Value;

use crate::rules::general_journal::ACCOUNTS;
use crate::{Class, Draft, Journal, Record, Side};

impl Draft {
    /// The record with nulls, which are never [shown](Record::shown), for the fields that the agent may not see.
    pub fn as_seen(&self, record: Arc<Record>) -> Arc<Record> {
        let table = record.table.clone();
        let reads = |name: &str| self.books.catalog.find(name).is_none_or(|table| self.grants.reads(table));
        if self.grants.reads(&table) && Side::of(&table).is_none_or(|side| reads(side.line)) {
            return record;
        }
        let sees_cards = match Side::of(&table) {
            _ if self.grants.reads(&table) => true,
            Some(side) if table.class == Class::Document => reads(side.party_table),
            Some(_) => reads(record.text("Type")),
            None if table.name == Journal::General.table() => {
                ACCOUNTS.iter().all(|(kind, number)| !record.has(number) || reads(record.text(kind)))
            }
            None => table.class == Class::Journal && reads("Item"),
        };
        let mut seen = Arc::unwrap_or_clone(record);
        for (position, field) in table.fields.iter().enumerate() {
            let is_own = table.key.contains(&position) || seen.entered.contains(&field.number);
            let is_seen = match &field.calculated {
                Some(sum) => reads(sum.table) || (seen.version == 0 && reads("Item")),
                None => sees_cards || is_own || field.name == "Document No.",
            };
            if !is_seen {
                seen.values[position] = Value::Null;
            }
        }
        seen.into()
    }
}
