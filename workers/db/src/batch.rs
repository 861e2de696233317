//! A guarded write: several steps that happen together or not at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Fault, Kind, Value};

/// One statement over any number of rows, in SQL that both databases take.
///
/// `{rows}` in the SQL stands for a table `r` of the rows, with the declared columns, of which one may be bytes. Steps must not depend on each
/// other's writes: on PostgreSQL they all see the database as it was before the batch.
#[derive(Debug)]
pub struct Step {
    pub(crate) id: u32,
    pub(crate) phase: Phase,
    pub(crate) sql: String,
    pub(crate) columns: Vec<(String, Kind)>,
    pub(crate) guard: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Check,
    Write,
    Last,
}

impl Step {
    /// An `INSERT`, `UPDATE` or `DELETE`.
    pub fn write<N: ToString>(sql: impl Into<String>, columns: impl IntoIterator<Item = (N, Kind)>) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            phase: Phase::Write,
            sql: sql.into(),
            columns: columns.into_iter().map(|(name, kind)| (name.to_string(), kind)).collect(),
            guard: None,
        }
    }

    /// A condition on `r` that every row must meet.
    pub fn check<N: ToString>(
        guard: &'static str,
        condition: &str,
        columns: impl IntoIterator<Item = (N, Kind)>,
    ) -> Self {
        let select = Self::write(format!("SELECT 1 FROM {{rows}} WHERE {condition}"), columns);
        Self { phase: Phase::Check, ..select.guarded(guard) }
    }

    /// Refuses the batch unless the statement touches one row for each row of `r`.
    pub fn guarded(self, guard: &'static str) -> Self {
        Self { guard: Some(guard), ..self }
    }

    /// Runs after the other steps, for a statement that takes a lock which every writer wants.
    pub fn last(self) -> Self {
        Self { phase: Phase::Last, ..self }
    }
}

#[derive(Debug, Default)]
pub struct Batch {
    /// Each step with its rows, end to end.
    parts: Vec<(Arc<Step>, Vec<Value>)>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// Nothing was written, because the named guard failed or a key was taken.
    #[error("the write was refused by the {0} guard")]
    Refused(String),
    /// The batch may or may not have been written.
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl Batch {
    pub fn add(&mut self, step: &Arc<Step>, row: impl IntoIterator<Item = Value>) {
        match self.parts.iter_mut().find(|(known, _)| known.id == step.id) {
            Some((_, values)) => values.extend(row),
            None => self.parts.push((step.clone(), row.into_iter().collect())),
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.parts.iter().for_each(|(step, values)| self.add(step, values.iter().cloned()));
    }

    /// Roughly the bytes to send.
    pub(crate) fn weight(&self) -> usize {
        let weight =
            |value: &Value| if let Value::Bytes(bytes) = value { bytes.len() } else { 8 + value.as_str().len() };
        self.parts.iter().flat_map(|(_, values)| values).map(weight).sum()
    }
}

/// The rows that a group of batches has for one step.
pub(crate) struct Merged<'a> {
    pub(crate) step: &'a Step,
    pub(crate) rows: Vec<&'a [Value]>,
}

/// The group's steps, in an order that depends only on which steps there are.
pub(crate) fn merge<'a>(batches: impl Iterator<Item = &'a Batch>) -> Vec<Merged<'a>> {
    let mut merged: Vec<Merged<'a>> = Vec::new();
    for (step, values) in batches.flat_map(|batch| &batch.parts) {
        let rows = values.chunks_exact(step.columns.len());
        debug_assert!(rows.remainder().is_empty(), "a row of the wrong width for {}", step.sql);
        match merged.iter_mut().find(|known| known.step.id == step.id) {
            Some(known) => known.rows.extend(rows),
            None => merged.push(Merged { step, rows: rows.collect() }),
        }
    }
    merged.sort_by_key(|part| (part.step.phase, part.step.id));
    merged
}
