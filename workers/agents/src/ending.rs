//! What programs are told when a workload ends.

use clerkd_books::Fault;
use clerkd_db::Batch;
use clerkd_store::{Lease, Outlet, Settlement, Spending, Status};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Engine, ReplyTo};

/// An event in the outbox.
#[derive(Serialize, Deserialize)]
pub struct Ended {
    pub status: Status,
    pub reply_to: Option<ReplyTo>,
    /// The JSON that is sent.
    pub body: Box<RawValue>,
}

#[derive(Serialize)]
struct Body<'a> {
    id: &'a str,
    status: Status,
    agent: &'a str,
    /// The parent, for a child of a batch.
    batch: Option<&'a str>,
    summary: Option<&'a str>,
    error: Option<&'a str>,
    links: &'a RawValue,
    usage: Spending,
}

/// The workload that is being settled.
pub(crate) struct Subject<'a> {
    pub(crate) lease: &'a Lease,
    pub(crate) agent: &'a str,
    pub(crate) reply_to: Option<&'a ReplyTo>,
    pub(crate) dry_run: bool,
}

impl Engine {
    /// Adds the change of status to a write, with an event for each listener if the workload ends by it.
    pub(crate) fn settle(&self, batch: &mut Batch, subject: &Subject<'_>, to: &Settlement<'_>) -> Result<(), Fault> {
        clerkd_store::settle(batch, subject.lease, to);
        let (id, status) = (subject.lease.id.as_str(), to.status);
        let outlets = self.event_outlets.iter().copied().chain(subject.reply_to.map(|_| Outlet::Reply));
        for outlet in outlets.filter(|_| status.has_ended() && !subject.dry_run) {
            let body = Body {
                id,
                status,
                agent: subject.agent,
                batch: crate::batch::parent_of(id),
                summary: to.summary,
                error: to.error,
                links: serde_json::from_str(to.links.unwrap_or("[]"))?,
                usage: to.spending,
            };
            let ended =
                Ended { status, reply_to: subject.reply_to.cloned(), body: serde_json::value::to_raw_value(&body)? };
            clerkd_store::post(
                batch,
                outlet,
                id,
                &uuid::Uuid::now_v7().simple().to_string(),
                &serde_json::to_string(&ended)?,
            );
        }
        Ok(())
    }
}
