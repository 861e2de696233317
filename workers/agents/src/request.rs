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

use crate::Engine;

/// Of a whole message, and of a workload's files together.
pub const MOST_BYTES: usize = 64 << 20;
const LONGEST_TEXT: usize = 2 << 20;
const LONGEST_ID: usize = 200;
const LONGEST_FILE_NAME: usize = 250;
const MOST_FILES: usize = 100;
const MOST_RECIPIENTS: usize = 100;

/// The JSON that senders write. Null is the same as leaving a key out.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub id: Option<String>,
    pub agent: Option<String>,
    pub text: Option<String>,
    /// Addresses, separated by `;` or `,`.
    pub email_recipients: Option<String>,
    #[serde(default, deserialize_with = "files")]
    pub files: Vec<FileRef>,
    pub expect: Option<String>,
    pub priority: Option<i32>,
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
}

/// A workload that this process has the right to run.
pub struct Job {
    pub lease: Lease,
    pub(crate) agent: String,
    pub(crate) request: Request,
    pub(crate) has_begun: bool,
    pub(crate) dry_run: bool,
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
}

fn recipients(list: &str) -> Result<Vec<String>> {
    let mut recipients: Vec<String> = Vec::new();
    for given in list.split([';', ',']).map(str::trim).filter(|given| !given.is_empty()) {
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
    /// Checks a submission, and gives its agent's name and its request.
    pub fn check(&self, submission: Submission) -> Result<(String, Request)> {
        let Submission { agent: Some(agent), text: Some(text), files, .. } = submission else {
            refuse!("a workload needs an \"agent\" and a \"text\"");
        };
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
        Ok((agent.clone(), Request { text, recipients, files, expect }))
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

    async fn store_new(&self, mut submission: Submission, lease: Option<Duration>, dry_run: bool) -> Result<Admitted> {
        let id = submission.id.take().unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
        if id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control) {
            refuse!("an id must have 1 to {LONGEST_ID} bytes, and no control characters");
        }
        let priority = submission.priority.unwrap_or_default().into();
        let (agent, request) = self.check(submission)?;
        let json = serde_json::to_string(&request).map_err(Fault::from)?;
        let digest = Value::from(&Sha256::new_with_prefix(&agent).chain_update(&json).finalize()[..16]).to_string();
        let mut batch = Batch::default();
        for file in &request.files {
            clerkd_store::keep_blob(&mut batch, &file.hash, file.bytes.as_deref().unwrap_or_default());
        }
        let new = NewWorkload { id: &id, agent: &agent, request: &json, digest: &digest, dry_run, priority };
        let (job, is_repeat) = match self.store.admit(&new, lease, batch).await? {
            Admission::Running(lease) => (Some(Job { lease, agent, request, has_begun: false, dry_run }), false),
            Admission::Queued => (None, false),
            Admission::Repeat => (None, true),
            Admission::Conflict => {
                refuse!("the id {id} belongs to a workload with other content; a new request needs a new id")
            }
        };
        Ok(Admitted { id, job, is_repeat })
    }
}

impl TryFrom<Claimed> for Job {
    type Error = Fault;

    fn try_from(claimed: Claimed) -> Result<Self, Fault> {
        let request = serde_json::from_str(&claimed.request)?;
        Ok(Self { lease: claimed.lease(), agent: claimed.agent, request, has_begun: claimed.has_begun, dry_run: false })
    }
}
