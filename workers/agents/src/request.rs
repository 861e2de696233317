//! A workload as it is stored, and the right to run it.

use clerkd_books::Fault;
use clerkd_store::{Claimed, Lease};
use clerkd_tools::FileRef;
use serde::{Deserialize, Serialize};

use crate::Split;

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
