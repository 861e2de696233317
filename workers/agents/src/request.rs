//! A workload as a sender gives it, and taking it in.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use clerkd_books::{Fault, Result, Value, names, refuse};
use clerkd_db::Batch;
use clerkd_store::{Admission, Claimed, Lease, NewWorkload};
use clerkd_tools::FileRef;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

use crate::{Engine, Split, batch};

/// Of a whole message, and of a workload's files together.
pub const MOST_BYTES: usize = 64 << 20;
const LONGEST_TEXT: usize = 2 << 20;
const LONGEST_ID: usize = 200;
const LONGEST_FILE_NAME: usize = 250;
const MOST_FILES: usize = 100;
const MOST_RECIPIENTS: usize = 100;

/// The JSON that senders write. Null is the same as leaving a key out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    #[serde(skip_serializing)]
    pub id: Option<String>,
    /// The `[templates.NAME]` that supplies what is left out here.
    pub template: Option<String>,
    pub agent: Option<String>,
    pub text: Option<String>,
    /// Addresses, separated by `;` or `,`.
    pub email_recipients: Option<String>,
    #[serde(default, deserialize_with = "files")]
    pub files: Vec<FileRef>,
    pub expect: Option<String>,
    pub split: Option<Box<Split>>,
    #[serde(skip_serializing)]
    pub priority: Option<i32>,
    /// From the message's properties.
    #[serde(skip)]
    pub reply_to: Option<Box<ReplyTo>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplyTo {
    pub queue: String,
    pub correlation_id: Option<String>,
}

/// A submission that has been checked, as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileRef>,
    /// The table in which the workload must make or change a record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Box<Split>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Box<ReplyTo>>,
}

/// A workload that this process has the right to run.
pub struct Job {
    pub lease: Lease,
    pub(crate) agent: String,
    pub(crate) request: Request,
    pub(crate) has_begun: bool,
    pub(crate) dry_run: bool,
    pub(crate) rehearsal: Option<Box<crate::Rehearsal>>,
}

pub struct Admitted {
    pub id: String,
    /// Set if it is new and was admitted with a lease.
    pub job: Option<Job>,
    pub is_repeat: bool,
}

fn files<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<FileRef>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        name: String,
        base64: String,
    }
    let padding = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let decoder = GeneralPurpose::new(&base64::alphabet::STANDARD, padding);
    let decode = |File { name, base64 }| match decoder.decode(base64.replace(['\r', '\n'], "")) {
        Ok(bytes) => Ok(FileRef::new(name, Bytes::from(bytes))),
        Err(error) => {
            Err(D::Error::custom(format_args!("the file {} is not base64 ({error})", names::shortened(&name))))
        }
    };
    Option::<Vec<File>>::deserialize(from)?.into_iter().flatten().map(decode).collect()
}

impl Submission {
    pub fn parse(json: &[u8]) -> Result<Self> {
        if json.len() > MOST_BYTES {
            refuse!("the message has {} bytes, and the limit is {MOST_BYTES}", json.len());
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        if !json.trim_ascii_start().starts_with(b"{") {
            refuse!(r#"the message is not a JSON object such as {{"id": "po-1", "agent": "SALES", "text": "..."}}"#);
        }
        serde_json::from_slice(json).or_else(|error| refuse!("the message is not a workload: {error}"))
    }

    /// Of the content as the sender gave it, so that a redelivery is a repeat even after its template has changed.
    fn digest(&self) -> Result<String, Fault> {
        let serde_json::Value::Object(mut given) = serde_json::to_value(self)? else { return Ok(String::new()) };
        // The command line and a message spell one list of recipients differently.
        let listed = addresses(self.email_recipients.as_deref().unwrap_or_default()).collect::<Vec<_>>().join(";");
        given["email_recipients"] = Some(listed).filter(|listed| !listed.is_empty()).into();
        given.retain(|_, value| !value.is_null());
        Ok(Value::from(&Sha256::digest(serde_json::to_vec(&given)?)[..16]).to_string())
    }

    /// A template's text says what to do and the sender's is what to do it with, so the two are joined.
    fn over(self, template: &Self) -> Self {
        let template = template.clone();
        Self {
            text: [template.text, self.text].into_iter().flatten().reduce(|first, then| format!("{first}\n\n{then}")),
            files: [template.files, self.files].concat(),
            agent: self.agent.or(template.agent),
            email_recipients: self.email_recipients.or(template.email_recipients),
            expect: self.expect.or(template.expect),
            split: [self.split, template.split].into_iter().flatten().reduce(|own, template| own.or(*template).into()),
            priority: self.priority.or(template.priority),
            ..self
        }
    }
}

fn addresses(list: &str) -> impl Iterator<Item = &str> {
    list.split([';', ',']).map(str::trim).filter(|given| !given.is_empty())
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
            clerkd_store::keep_blob(&mut batch, &file.hash, file.bytes.as_deref().unwrap_or_default());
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

impl Job {
    pub fn is_batch(&self) -> bool {
        self.request.split.is_some()
    }
}

impl TryFrom<Claimed> for Job {
    type Error = Fault;

    fn try_from(claimed: Claimed) -> Result<Self, Fault> {
        let request = serde_json::from_str(&claimed.request)?;
        Ok(Self {
            lease: claimed.lease(),
            agent: claimed.agent,
            request,
            has_begun: claimed.has_begun,
            dry_run: claimed.dry_run,
            rehearsal: None,
        })
    }
}
