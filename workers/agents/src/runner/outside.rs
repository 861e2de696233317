//! A call that leaves the system.
//!
//! Invariant: one that changes something is journalled before it is made, keeps its idempotency key however often it is
//! made, and if it may have taken effect is made again only if it is declared safe or a person allows it.

use std::time::Duration;

use clerkd_books::{Error, Fault, Result};
use clerkd_models::Call;
use clerkd_tools::{Reach, Tool};
use sha2::{Digest, Sha256};

use super::{Halt, Runner};
use crate::event::{Event, Wait};

/// Of a call that is safe to repeat and gets no answer.
const MOST_REPEATS: u32 = 2;
const PAUSE: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(300);

impl Runner<'_> {
    pub(super) async fn call_outside(&mut self, tool: &dyn Tool, call: &Call) -> Result<Result<Event>, Halt> {
        if let Some(script) = self.script() {
            let unrecorded = || Halt::Wait(Wait::Repeat(format!("No result of {} is recorded.", call.name)));
            return script.result(&self.run).map(Ok).ok_or_else(unrecorded);
        }
        let done = match tool.reach() {
            Reach::Once | Reach::Repeatable => self.change_outside(tool, call).await?,
            _ => self.call(tool, call, "").await,
        };
        match done {
            Err(Error::Fault(fault)) if fault.is_unreached() => Err(self.come_back_later(&fault)?),
            done => Ok(done),
        }
    }

    async fn change_outside(&mut self, tool: &dyn Tool, call: &Call) -> Result<Result<Event>, Halt> {
        if self.job.dry_run {
            let why = format!("this is a dry run, so {} was not called; go on as if it had been", call.name);
            return Ok(Err(Error::Refused(why)));
        }
        if self.frame()?.intent == Some(false) {
            return Err(in_doubt(call, "it was under way when its node stopped"));
        }
        let repeatable = tool.reach() == Reach::Repeatable;
        self.record(Event::Intent { repeatable })?;
        self.flush().await?;
        // The same call has the same key in every attempt; a second one like it in one attempt has another.
        let earlier = self.attempt()?.outside.iter().filter(|(other, _)| other == call).count();
        let identity = [self.job.lease.id.as_str(), &call.name, &call.arguments, &earlier.to_string()].join("\0");
        let key = hex::encode(&Sha256::digest(identity)[..16]);
        let mut repeats = 0;
        loop {
            match self.call(tool, call, &key).await {
                Err(Error::Fault(fault)) if !fault.is_lasting() && !fault.is_unreached() => {
                    if !repeatable || repeats == MOST_REPEATS {
                        return Err(in_doubt(call, &fault.to_string()));
                    }
                    repeats += 1;
                    tokio::time::sleep(PAUSE * repeats).await;
                }
                done => return Ok(done),
            }
        }
    }

    fn come_back_later(&mut self, fault: &Fault) -> Result<Halt, Fault> {
        let rest = Duration::from_secs(2_u64.saturating_pow(self.frame()?.unreached)).min(LONGEST_REST);
        tracing::warn!("{fault}; the workload stays queued");
        self.record(Event::Unreached)?;
        Ok(Halt::Park { why: fault.to_string(), rest })
    }
}

fn in_doubt(Call { name, arguments }: &Call, why: &str) -> Halt {
    Halt::Wait(Wait::Repeat(format!(
        "The call {name} {arguments} may or may not have taken effect: {why}. Approve to make it again, or answer \
         with its result."
    )))
}
