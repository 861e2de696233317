//! Everything that one tool call can reach.

use std::sync::Arc;

use clerkd_books::{Books, Class, Draft, Record, Result, refuse};
use clerkd_lookup::Lookup;
use clerkd_reports::Reports;
use clerkd_sql::Sql;

use crate::{Desk, Effect, FileRef, Skills, Tool};

/// Shared by all the workloads of a process.
pub struct Services {
    pub books: Arc<Books>,
    pub lookup: Lookup,
    pub reports: Reports,
    pub skills: Skills,
    pub sql: Sql,
}

pub struct Work<'a> {
    pub services: &'a Services,
    pub draft: &'a mut Draft,
    pub desk: &'a Desk,
    /// The files that came with the workload.
    pub files: &'a [FileRef],
    /// The same whenever this call is repeated, and for no other call.
    pub idempotency_key: &'a str,
    /// What the call has done outside the draft so far.
    pub effects: Vec<Effect>,
}

impl Services {
    /// What to add to the instructions of an agent that has `get_skill`; empty if there are no skills.
    pub fn skill_list(&self) -> String {
        self.skills.list()
    }
}

impl Work<'_> {
    /// Runs one call, and returns its result and its effects; the caller applies those to the desk.
    pub async fn perform(mut self, tool: &dyn Tool, arguments: &str) -> Result<(String, Vec<Effect>)> {
        let before = self.draft.mark();
        match tool.call(arguments, &mut self).await {
            Ok(result) => Ok((result, self.effects)),
            Err(error) => {
                self.draft.undo_to(before);
                Err(error)
            }
        }
    }

    /// The current data context.
    pub async fn context(&self) -> Result<Arc<Record>> {
        let Some(link) = &self.desk.context else {
            refuse!("there is no current record; create one, or use find_data_set_as_current_context");
        };
        match self.draft.follow(link).await? {
            Some(record) => Ok(record),
            None => refuse!("the current record, {link}, no longer exists"),
        }
    }

    pub fn focus(&mut self, record: &Record) {
        self.effects.push(Effect::Focus(Some(record.link())));
    }

    /// A record as a tool returns it: a document has its totals, and nothing shows that `reads` hides.
    pub async fn present(&mut self, record: Arc<Record>) -> Result<Record> {
        let record = match record.table.class {
            Class::Document => self.draft.with_totals(&record).await?.into(),
            _ => record,
        };
        Ok(Arc::unwrap_or_clone(self.draft.as_seen(record)))
    }
}
