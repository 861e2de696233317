//! Business Central's validation: what setting a field fills in and refuses, and what must hold at a commit.

pub(crate) mod dimensions;
mod documents;
pub(crate) mod general_journal;
pub(crate) mod header;
pub(crate) mod item_journal;
pub(crate) mod journals;
pub(crate) mod line;
pub(crate) mod master;
pub(crate) mod money;
pub(crate) mod side;
pub(crate) mod tally;
pub(crate) mod twins;

use std::sync::Arc;

use async_trait::async_trait;
use clerkd_db::Value;
use sha2::{Digest, Sha256};

use crate::draft::Inspection;
use crate::{Change, Draft, Record, Result};

const LINE_SPACING: i64 = 10_000;

/// A short name that only these parts have.
fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..12])
}

/// The rules of one table, beyond the types, lengths and relations of its description.
#[async_trait]
pub(crate) trait Rules: Send + Sync {
    /// `field` has just been given another value: fill in what follows from it, or refuse.
    async fn field_changed(&self, draft: &mut Draft, record: &mut Record, field: &str) -> Result<()>;

    /// All the `given` values of a journal line are set: work out and check what depends on several of them.
    async fn complete(
        &self,
        _draft: &mut Draft,
        _record: &mut Record,
        _old: &Record,
        _given: &[(usize, Value)],
    ) -> Result<()> {
        Ok(())
    }

    /// Puts a validated record into the draft, with whatever follows for other records.
    async fn save(&self, draft: &mut Draft, record: Record, old: &Arc<Record>) -> Result<Arc<Record>> {
        Ok(draft.put(record, Some(old)))
    }

    /// The record has just been taken back out of the draft.
    async fn discarded(&self, _draft: &mut Draft, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// Looks at all of a draft's changes to the table before a commit. A refusal means that they no longer validate.
    async fn inspect(&self, _draft: &mut Draft, _changes: &[Change], _found: &mut Inspection) -> Result<()> {
        Ok(())
    }
}
