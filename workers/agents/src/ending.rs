//! What programs are told when a workload ends, and ending one that cannot be run.

use clerkd_books::Fault;
use clerkd_db::{Batch, WriteError};
use clerkd_store::{Lease, Outlet, Settlement, Spending, Status};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{BatchState, Content, Engine, Notice, ReplyTo, Request};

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
    /// Fails a workload whose state cannot be read or written, so that it is not claimed for ever. Those who wait for
    /// it are told, if its request still says who they are.
    pub async fn abandon(&self, lease: &Lease, why: &Fault) -> Result<(), WriteError> {
        let Some(workload) = self.store.workload(lease.id.as_str()).await? else { return Ok(()) };
        let (request, error) = (serde_json::from_str::<Request>(&workload.request).ok(), why.to_string());
        let reply_to = request.as_ref().and_then(|request| request.reply_to.as_deref());
        let subject = Subject { lease, agent: &workload.agent, reply_to, dry_run: workload.dry_run };
        let to = Settlement { error: Some(&error), spending: workload.spending, ..Status::Failed.into() };
        let mut batch = Batch::default();
        self.settle(&mut batch, &subject, &to)?;
        if let Some(request) = request.as_ref().filter(|request| !request.recipients.is_empty() && !workload.dry_run) {
            let state = self.has_children(&workload.id).await?.then_some(BatchState::Ended);
            let notice = Notice { batch: state, ..Notice::new(&subject, request, to.status, to.error) };
            Content::Notice(notice).post(&mut batch, &workload.id, &request.recipients)?;
        }
        self.store.database.write(batch).await
    }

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
