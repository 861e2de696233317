//! One tool call.

use std::time::Instant;

use clerkd_books::{Error, Fault, Result, names, refuse};
use clerkd_models::Call;
use clerkd_tools::{Tool, Work, parse_arguments};
use serde_json::value::RawValue;

use super::{Halt, Runner, out_of_order};
use crate::control::{ASK_PERSON, AskPerson, DELEGATE, Delegate, FAIL_WORKLOAD, FailWorkload};
use crate::event::{Event, Wait};

/// Agents at work at once in one workload, the top one included.
const DEEPEST: usize = 6;

impl Runner<'_> {
    pub(super) async fn perform(&mut self, call: Call) -> Result<(), Halt> {
        let began = Instant::now();
        let team = self.team.clone();
        let agent = team.agents.get(&self.frame()?.agent).ok_or_else(out_of_order)?;
        // A replay asks no server for its tools.
        let unlisted = self.script().filter(|_| agent.is_given(&call.name));
        let unlisted = unlisted.and_then(|_| self.engine.catalogue.get(&call.name).ok());
        let done = match (&*call.name, agent.tool(&call.name, self.has_recipients()).or(unlisted.as_ref())) {
            (_, Some(tool)) => {
                if self.attempt()?.days.last() != Some(&self.draft.today) {
                    self.record(Event::Day(self.draft.today))?;
                }
                self.draft.grants = agent.grants.clone();
                match tool.is_outside() {
                    true => Box::pin(self.call_outside(&**tool, &call)).await?,
                    false => self.call(&**tool, &call, "").await,
                }
            }
            (DELEGATE, _) if !agent.settings.delegates.is_empty() => self.delegate(&call, &agent.settings.delegates),
            (ASK_PERSON, _) => match parse_arguments(&call.arguments) {
                Ok(AskPerson { question }) => return Err(Halt::Wait(Wait::Question(question))),
                Err(error) => Err(error),
            },
            (FAIL_WORKLOAD, _) => match parse_arguments(&call.arguments) {
                Ok(FailWorkload { reason }) => return Err(Halt::Fail(reason)),
                Err(error) => Err(error),
            },
            (name, None) => {
                let own: Vec<_> =
                    agent.offers(self.has_recipients()).map(|offer| &*offer.name).filter(|own| *own != name).collect();
                Err(Error::Refused(format!(
                    "you have no tool \"{}\"; yours are {}",
                    names::shortened(name),
                    own.join(", ")
                )))
            }
        };
        if let Some(drawn) = Some(self.draft.take_numbers()).filter(|drawn| !drawn.is_empty()) {
            self.record(Event::Drew(drawn))?;
        }
        match done {
            Ok(event) => self.record(event)?,
            Err(Error::Refused(why)) => self.record(Event::Refused { why, millis: millis_since(began) })?,
            Err(Error::Fault(fault)) => return Err(fault.into()),
        }
        self.check_budget(false)
    }

    pub(super) async fn call(&mut self, tool: &dyn Tool, call: &Call, idempotency_key: &str) -> Result<Event> {
        let began = Instant::now();
        let work = Work {
            services: &self.engine.services,
            draft: &mut self.draft,
            desk: &self.run.frame().ok_or_else(out_of_order)?.desk,
            files: &self.job.request.files,
            idempotency_key,
            effects: Vec::new(),
        };
        let (result, effects) = work.perform(tool, &call.arguments).await?;
        let not_json =
            |error| Fault::lasting(format!("the tool {} gave a result that is not JSON: {error}", call.name));
        Ok(Event::Done {
            result: RawValue::from_string(result).map_err(not_json)?,
            millis: millis_since(began),
            effects,
        })
    }

    fn delegate(&self, call: &Call, delegates: &[String]) -> Result<Event> {
        let Delegate { agent, .. } = parse_arguments(&call.arguments)?;
        let Some(agent) = delegates.iter().find(|own| own.eq_ignore_ascii_case(agent.trim())) else {
            refuse!("you can delegate only to {}", delegates.join(", "));
        };
        let frames = &self.attempt()?.frames;
        if frames.iter().any(|frame| frame.agent == *agent) {
            refuse!("{agent} is already at work on this and waits for your answer; answer instead of delegating back");
        }
        if frames.len() >= DEEPEST {
            refuse!("delegation is already {DEEPEST} agents deep; do the task yourself, or answer that you cannot");
        }
        Ok(Event::Delegate { agent: agent.clone() })
    }
}

fn millis_since(began: Instant) -> i64 {
    began.elapsed().as_millis() as i64
}
