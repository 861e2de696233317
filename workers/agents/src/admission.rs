//! Checking a submission, and storing it once.

use std::time::Duration;

use clerkd_books::{Fault, Result, names, refuse};
use clerkd_db::Batch;
use clerkd_store::{Admission, NewWorkload};
use clerkd_tools::FileRef;

use crate::submission::addresses;
use crate::{Engine, Job, MOST_BYTES, Request, Submission, batch};

const LONGEST_TEXT: usize = 2 << 20;
const LONGEST_ID: usize = 200;
const LONGEST_FILE_NAME: usize = 250;
const MOST_FILES: usize = 100;
const MOST_RECIPIENTS: usize = 100;

pub struct Admitted {
    pub id: String,
    /// Set if it is new and was admitted with a lease.
    pub job: Option<Job>,
    pub is_repeat: bool,
}

fn recipients(list: &str) -> Result<Vec<String>> {
    let mut recipients: Vec<String> = Vec::new();
    for given in addresses(list) {
        let Ok(mailbox) = given.parse::<lettre::message::Mailbox>() else {
            refuse!("the recipient \"{}\" is not an email address; separate addresses with ;", names::shortened(given));
        };
        if !recipients.iter().any(|known| known.eq_ignore_ascii_case(mailbox.email.as_ref())) {
            recipients.push(mailbox.email.to_string());
        }
        if recipients.len() > MOST_RECIPIENTS {
            refuse!("a workload may have at most {MOST_RECIPIENTS} recipients");
        }
    }
    Ok(recipients)
}

fn check_files(files: &[FileRef]) -> Result<()> {
    if files.len() > MOST_FILES || files.iter().map(|file| file.size).sum::<usize>() > MOST_BYTES {
        refuse!("a workload may have at most {MOST_FILES} files, of {} MiB together", MOST_BYTES >> 20);
    }
    for (position, file) in files.iter().enumerate() {
        if file.name.trim().is_empty() || file.name.len() > LONGEST_FILE_NAME || file.name.contains(char::is_control) {
            refuse!("a file's name must have 1 to {LONGEST_FILE_NAME} bytes, and no control characters");
        }
        if files[..position].iter().any(|other| other.name == file.name) {
            refuse!("two files are called {}; rename one", file.name);
        }
    }
    Ok(())
}

impl Engine {
    pub(crate) fn check_templates(&self) -> Result<()> {
        for (name, template) in &self.templates {
            let place = format!("[templates.{name}]");
            if template.id.is_some() || template.template.is_some() {
                refuse!("{place}: a template has no id, and no template of its own");
            }
            let (agent, text) =
                (template.agent.as_ref().or(self.team.agents.keys().next()).cloned(), Some("any".to_owned()));
            self.check(Submission { agent, text, ..Submission::default() }.over(template))
                .map_err(|error| error.within(place))?;
        }
        Ok(())
    }

    /// The submission with its template applied.
    pub fn complete(&self, mut submission: Submission) -> Result<Submission> {
        let Some(name) = submission.template.take() else { return Ok(submission) };
        match self.templates.get(&name) {
            Some(template) => Ok(submission.over(template)),
            None => refuse!("{}", names::unknown("template", &name, self.templates.keys().map(String::as_str))),
        }
    }

    /// Checks a submission, and gives its agent's name and its request. A split one need not have its file yet.
    pub fn check(&self, submission: Submission) -> Result<(String, Request)> {
        let submission = self.complete(submission)?;
        let Submission { agent: Some(agent), text: Some(text), files, split, reply_to, .. } = submission else {
            refuse!("a workload needs an \"agent\" and a \"text\", or a \"template\" that has them");
        };
        split.iter().try_for_each(|split| split.check(&text))?;
        let (agent, _) = self.team.find(&agent)?;
        if text.len() > LONGEST_TEXT || (text.trim().is_empty() && files.is_empty()) {
            refuse!("the text must say what to do, in at most {} MiB", LONGEST_TEXT >> 20);
        }
        check_files(&files)?;
        let files = crate::documents::unpacked(files)?;
        let expected = submission.expect.filter(|table| !table.trim().is_empty());
        let expect = expected.map(|table| Ok(self.services.books.catalog.resolve(&table)?.name.clone())).transpose();
        let expect = expect.map_err(|error: clerkd_books::Error| error.within("expect"))?;
        let recipients = recipients(submission.email_recipients.as_deref().unwrap_or_default())?;
        Ok((agent.clone(), Request { text, recipients, files, expect, split, reply_to }))
    }

    /// As [`check`](Self::check), for a workload that is about to be stored.
    pub fn check_new(&self, submission: Submission) -> Result<(String, Request)> {
        if let Some(id) = &submission.id {
            if id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control) {
                refuse!("an id must have 1 to {LONGEST_ID} bytes, and no control characters");
            }
            if batch::parent_of(id).is_some() {
                refuse!("an id that ends in ~ and a number belongs to a child of a batch; choose another");
            }
        }
        let (agent, request) = self.check(submission)?;
        if request.split.is_some() {
            batch::table_among(&request.files)?;
        }
        Ok((agent, request))
    }

    /// Stores a workload, once for its id. With a `lease` it is this process's to run at once.
    pub async fn admit(&self, submission: Submission, lease: Option<Duration>) -> Result<Admitted> {
        self.store_new(submission, lease, false).await
    }

    /// A dry run is stored under an id of its own, so that its activity and cost are on record and its id stays free.
    pub async fn admit_dry_run(&self, submission: Submission, lease: Duration) -> Result<Admitted> {
        let id = Some(format!("dry-run-{}", uuid::Uuid::now_v7()));
        self.store_new(Submission { id, ..submission }, Some(lease), true).await
    }

    async fn store_new(&self, submission: Submission, lease: Option<Duration>, dry_run: bool) -> Result<Admitted> {
        let id = submission.id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
        let digest = submission.digest()?;
        let submission = self.complete(submission)?;
        let priority = submission.priority.unwrap_or_default().into();
        let (agent, request) = self.check_new(submission)?;
        let is_batch = request.split.is_some();
        let json = serde_json::to_string(&request).map_err(Fault::from)?;
        let mut batch = Batch::default();
        for file in &request.files {
            clerkd_store::keep_blob(&mut batch, &file.hash, file.bytes.clone().unwrap_or_default());
        }
        let new = NewWorkload { id: &id, agent: &agent, request: &json, digest: &digest, dry_run, priority, is_batch };
        let (job, is_repeat) = match self.store.admit(&new, lease, batch).await? {
            Admission::Running(lease) => {
                (Some(Job { lease, agent, request, has_begun: false, dry_run, rehearsal: None }), false)
            }
            Admission::Queued => {
                self.queued.notify_one();
                (None, false)
            }
            Admission::Repeat => (None, true),
            Admission::Conflict => {
                refuse!("the id {id} belongs to a workload with other content; a new request needs a new id")
            }
        };
        Ok(Admitted { id, job, is_repeat })
    }
}
