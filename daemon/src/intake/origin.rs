//! What the configured sources share: a named workload, ids that make it happen once, and a way to raise the alarm.

use std::sync::Arc;

use chrono::Utc;
use clerkd_agents::{Content, Engine, Letter, Submission};
use clerkd_books::{Error, Fault, Result, refuse};
use clerkd_db::Batch;
use clerkd_store::Outlet;
use clerkd_tools::{FileRef, Message};

const LONGEST_NAME: usize = 100;
/// 128 bits of a file's hash.
pub(super) const HASH_DIGITS: usize = 32;

#[derive(Clone)]
pub(super) struct Origin {
    pub(super) engine: Arc<Engine>,
    /// Such as `Schedule nightly`.
    pub(super) title: String,
    /// Such as `schedule.nightly.`; the id of each of its workloads begins with it.
    pub(super) prefix: String,
    pub(super) agent: String,
    /// With its template applied.
    pub(super) workload: Submission,
    recipients: Vec<String>,
}

impl Origin {
    /// `brings_files` says whether the source adds a file to each workload.
    pub(super) fn new(
        kind: &str,
        name: &str,
        workload: Submission,
        brings_files: bool,
        engine: &Arc<Engine>,
    ) -> Result<Self> {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
        if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
            refuse!("the name must be 1 to {LONGEST_NAME} letters, digits, spaces, - and _");
        }
        if workload.id.is_some() {
            refuse!("workload: leave out `id`, since each workload gets its own");
        }
        let workload = engine.complete(workload).map_err(|error| error.within("workload"))?;
        let mut sample = workload.clone();
        sample.files.extend(brings_files.then(|| FileRef::new("sample.csv".to_owned(), "A\n1\n".into())));
        let (agent, request) = engine.check_new(sample).map_err(|error| error.within("workload"))?;
        let (title, prefix) = (format!("{kind} {name}"), format!("{}.{name}.", kind.to_lowercase()));
        Ok(Self { engine: engine.clone(), title, prefix, agent, workload, recipients: request.recipients })
    }

    pub(super) fn id(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// The same for the same content, whatever the file is called.
    pub(super) fn id_for(&self, file: &FileRef) -> String {
        self.id(&file.hash[..HASH_DIGITS])
    }

    /// Queues the workload, and says whether it is new. An id that is taken has happened, even if its content differs.
    pub(super) async fn admit(&self, id: &str, files: impl IntoIterator<Item = FileRef>) -> Result<bool> {
        self.admit_with_text(id, None, files).await
    }

    /// `more` follows the configured text.
    pub(super) async fn admit_with_text(
        &self,
        id: &str,
        more: Option<&str>,
        files: impl IntoIterator<Item = FileRef>,
    ) -> Result<bool> {
        let mut submission = Submission { id: Some(id.to_owned()), ..self.workload.clone() };
        submission.text.get_or_insert_default().extend(more.into_iter().flat_map(|more| ["\n\n", more]));
        submission.files.extend(files);
        match self.engine.admit(submission, None).await {
            Ok(admitted) => Ok(!admitted.is_repeat),
            Err(Error::Refused(_)) if self.engine.store.workload(id).await?.is_some() => Ok(false),
            Err(Error::Fault(fault)) if fault.is_lasting() => refuse!("{fault}"),
            Err(error) => Err(error),
        }
    }

    /// Mails the recipients about something that has no workload to do so, at most once a day for each `topic`.
    pub(super) async fn alert(&self, topic: &str, headline: &str, text: String) -> Result<(), Fault> {
        if self.recipients.is_empty() {
            return Ok(());
        }
        let message = Message { subject: format!("{}: {headline}", self.title), text, html: None };
        let letter = Letter { to: self.recipients.clone(), content: Content::Message(message) };
        let occasion = FileRef::new(String::new(), self.id(&format!("{} {topic}", Utc::now().date_naive())).into());
        let (mut batch, id) = (Batch::default(), &occasion.hash[..HASH_DIGITS]);
        clerkd_store::post(&mut batch, Outlet::Mail, &self.title, id, &serde_json::to_string(&letter)?);
        self.engine.store.database.write(batch).await.map_err(|error| Fault::passing(error.to_string()))
    }
}
