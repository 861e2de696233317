//! A workload's state, as the fold of its events.
//!
//! Invariant: nothing here reads a clock, a database or a model, so the same events always give the same state.

use std::hash::BuildHasher;

use chrono::NaiveDate;
use clerkd_books::Fault;
use clerkd_models::{Call, Reply};
use clerkd_store::Spending;
use clerkd_tools::{Desk, Effect, FileRef, Message};
use foldhash::HashSet;
use indexmap::IndexSet;

use crate::control::Delegate;
use crate::event::{Event, Topic, Wait};

/// One line of the activity.
pub struct Step {
    pub worker: String,
    /// How many agents wait above the worker.
    pub depth: usize,
    /// Milliseconds since 1970; zero until it is journalled.
    pub at: i64,
    pub kind: StepKind,
}

pub enum StepKind {
    /// A model's reply, and the results of its calls so far.
    Round { model: String, reply: Reply, spending: Spending, results: Vec<Answered>, void: bool },
    /// Said to the agent by the engine.
    Told(String),
    /// For people only.
    Note(String),
}

#[derive(Clone)]
pub struct Answered {
    pub text: String,
    pub refused: bool,
    pub millis: i64,
}

/// One agent at work.
#[derive(Default)]
pub(crate) struct Frame {
    /// The position in [`Run::steps`] at which its conversation began; no two conversations share one.
    pub(crate) began: usize,
    pub(crate) agent: String,
    pub(crate) task: Option<String>,
    /// How many of [`Run::answers`] there were by then; its opening message has those.
    pub(crate) answers_known: usize,
    /// The model that has answered it; reasoning does not carry over to another.
    pub(crate) model: Option<String>,
    /// All its steps, and how many of the first have been compacted away.
    pub(crate) steps: Vec<usize>,
    pub(crate) compacted: usize,
    pub(crate) desk: Desk,
    /// The next open call has left the system once already; whether it may do so again.
    pub(crate) intent: Option<bool>,
    /// How often the server of the next open call could not be reached.
    pub(crate) unreached: u32,
    pub(crate) void_replies: u32,
    /// How many rounds in a row have had the calls and results of an earlier one, and whether it has been told.
    pub(crate) repeats: u32,
    pub(crate) warned: bool,
    seen: HashSet<u64>,
}

/// Everything that a rerun forgets.
#[derive(Default)]
pub(crate) struct Attempt {
    pub(crate) team: String,
    /// Its first position in [`Run::steps`].
    pub(crate) first_step: usize,
    /// Those on which it has called tools.
    pub(crate) days: Vec<NaiveDate>,
    /// The top agent first.
    pub(crate) frames: Vec<Frame>,
    pub(crate) workers: IndexSet<String>,
    /// The top agent's last text, once it has stopped calling tools.
    pub(crate) answer: Option<String>,
    pub(crate) mends: u32,
    pub(crate) mails: Vec<Message>,
    /// Each call that has left the system, with whether it is safe to repeat.
    pub(crate) outside: Vec<(Call, bool)>,
    pub(crate) approved: Vec<String>,
}

#[derive(Default)]
pub struct Run {
    pub steps: Vec<Step>,
    /// In all, and since a person last asked for a retry.
    pub spending: Spending,
    pub(crate) charged: Spending,
    pub waiting: Option<Wait>,
    /// The Agent Work files.
    pub(crate) files: Vec<FileRef>,
    /// Questions that people have answered, so that a rerun need not ask again.
    pub(crate) answers: Vec<(String, String)>,
    pub(crate) reruns: u32,
    /// What people have allowed a batch.
    pub(crate) failures_accepted: bool,
    pub(crate) budgets_granted: u32,
    pub(crate) attempt: Option<Attempt>,
    /// Why the attempt's draft could not be restored.
    pub(crate) broken: Option<Fault>,
    agent: String,
    /// The steps before this one have their time.
    stamped: usize,
}

pub(crate) enum Next<'a> {
    Start,
    Perform(&'a Call),
    Ask,
    Finish,
}

impl Run {
    pub(crate) fn new(agent: &str) -> Self {
        Self { agent: agent.to_owned(), ..Self::default() }
    }

    pub(crate) fn next(&self) -> Next<'_> {
        match (&self.attempt, self.open_call()) {
            (None, _) => Next::Start,
            (_, Some(call)) => Next::Perform(call),
            (Some(attempt), None) if attempt.answer.is_some() => Next::Finish,
            (Some(_), None) => Next::Ask,
        }
    }

    /// The agent whose turn it is.
    pub(crate) fn frame(&self) -> Option<&Frame> {
        self.attempt.as_ref()?.frames.last()
    }

    pub(crate) fn open_call(&self) -> Option<&Call> {
        match &self.steps[*self.frame()?.steps.last()?].kind {
            StepKind::Round { reply, results, void: false, .. } => reply.calls.get(results.len()),
            _ => None,
        }
    }

    /// The top agent's last text in this attempt.
    pub fn summary(&self) -> Option<&str> {
        self.attempt.as_ref()?.frames.first()?.steps.iter().rev().find_map(|step| match &self.steps[*step].kind {
            StepKind::Round { reply, void: false, .. } if !reply.text.is_empty() => Some(&*reply.text),
            _ => None,
        })
    }

    pub(crate) fn stamp(&mut self, at: i64) {
        self.steps[self.stamped..].iter_mut().for_each(|step| step.at = at);
        self.stamped = self.steps.len();
    }

    pub(crate) fn apply(&mut self, event: Event) -> Result<(), Fault> {
        match event {
            Event::Start { team } => {
                self.attempt = Some(Attempt { team, first_step: self.steps.len(), ..Attempt::default() });
                self.enter(self.agent.clone(), None)?;
            }
            Event::Rerun { why, by_person } => self.rerun(&why, by_person),
            Event::Reply { model, format, raw, usage, cost, millis, void } => {
                let reply = format.read(raw).map_err(|error| Fault::lasting(error.to_string()))?;
                let tokens = [usage.input_tokens, usage.cached_tokens, usage.output_tokens];
                self.reply(model, reply, Spending::of_call(tokens, cost, millis), void)?;
            }
            Event::Done { result, millis, effects } => {
                effects.into_iter().try_for_each(|effect| self.take_effect(effect))?;
                self.answer_call(Answered { text: Box::<str>::from(result).into(), refused: false, millis })?;
            }
            Event::Refused { why, millis } => self.answer_call(Answered { text: why, refused: true, millis })?,
            Event::Delegate { agent } => {
                let Delegate { task, .. } =
                    serde_json::from_str(&self.open_call().ok_or_else(out_of_order)?.arguments)?;
                self.enter(agent, Some(task))?;
            }
            Event::Intent { repeatable } => {
                let call = self.open_call().ok_or_else(out_of_order)?.clone();
                if self.frame_mut()?.intent.replace(repeatable).is_none() {
                    self.attempt_mut()?.outside.push((call, repeatable));
                }
            }
            Event::Unreached => {
                let frame = self.frame_mut()?;
                (frame.intent, frame.unreached) = (frame.intent.and(Some(true)), frame.unreached + 1);
            }
            Event::Drew(_) => {}
            Event::Day(day) => self.attempt_mut()?.days.push(day),
            Event::Tell { about, text } => {
                self.attempt_mut()?.mends += u32::from(about == Topic::Gaps);
                self.frame_mut()?.warned |= about == Topic::Repeating;
                self.attempt_mut()?.answer = None;
                self.converse(StepKind::Told(text))?;
            }
            Event::Compact { account } => {
                let began = self.steps.len() + 1;
                let frame = self.frame_mut()?;
                (frame.began, frame.compacted) = (began, frame.steps.len());
                self.converse(StepKind::Told(account))?;
            }
            Event::Wait(wait) => {
                self.note(format!("Waits for a person: {}", wait.reason()));
                self.waiting = Some(wait);
            }
            Event::Approve => self.approve()?,
            Event::Answer { text } => {
                self.note(format!("A person answered: {text}"));
                if let Some(Wait::Question(question)) = self.waiting.take() {
                    self.answers.push((question, text.clone()));
                }
                self.answer_call(Answered { text, refused: false, millis: 0 })?;
            }
            Event::End { status, why } => {
                self.waiting = None;
                self.note(why.map_or_else(|| format!("Ended as {status}."), |why| format!("Ended as {status}: {why}")));
            }
        }
        Ok(())
    }

    fn rerun(&mut self, why: &str, by_person: bool) {
        self.note(format!("Runs again: {why}"));
        (self.attempt, self.waiting) = (None, None);
        (self.reruns, self.charged) = if by_person { Default::default() } else { (self.reruns + 1, self.charged) };
    }

    fn approve(&mut self) -> Result<(), Fault> {
        self.note("A person approved.".to_owned());
        match self.waiting.take().ok_or_else(out_of_order)? {
            Wait::Review(doubts) => self.attempt_mut()?.approved.extend(doubts),
            Wait::Repeat(_) => self.frame_mut()?.intent = Some(true),
            Wait::Rerun(_) => self.rerun("a person allowed it.", true),
            Wait::Failures(_) => self.failures_accepted = true,
            Wait::Budget(_) => self.budgets_granted += 1,
            Wait::Question(_) | Wait::Children(_) => return Err(out_of_order()),
        }
        Ok(())
    }

    fn enter(&mut self, agent: String, task: Option<String>) -> Result<(), Fault> {
        let (began, answers_known) = (self.steps.len(), self.answers.len());
        let attempt = self.attempt_mut()?;
        attempt.workers.insert(agent.clone());
        attempt.frames.push(Frame { began, agent, task, answers_known, ..Frame::default() });
        Ok(())
    }

    fn reply(&mut self, model: String, reply: Reply, spending: Spending, void: bool) -> Result<(), Fault> {
        self.spend(spending);
        let answer = (!void && reply.calls.is_empty()).then(|| reply.text.clone());
        let frame = self.frame_mut()?;
        frame.model.get_or_insert_with(|| model.clone());
        frame.void_replies = if void { frame.void_replies + 1 } else { 0 };
        self.converse(StepKind::Round { model, reply, spending, results: Vec::new(), void })?;
        let attempt = self.attempt_mut()?;
        match answer {
            Some(text) if attempt.frames.len() > 1 => {
                attempt.frames.pop();
                self.answer_call(Answered { text, refused: false, millis: 0 })?;
            }
            answer => attempt.answer = answer,
        }
        Ok(())
    }

    fn answer_call(&mut self, answered: Answered) -> Result<(), Fault> {
        self.spend(Spending { millis: answered.millis, ..Spending::default() });
        let frame = self.attempt.as_mut().and_then(|attempt| attempt.frames.last_mut()).ok_or_else(out_of_order)?;
        let Some(StepKind::Round { reply, results, .. }) = frame.steps.last().map(|step| &mut self.steps[*step].kind)
        else {
            return Err(out_of_order());
        };
        (frame.intent, frame.unreached) = (None, 0);
        results.push(answered);
        if results.len() == reply.calls.len() {
            let round =
                reply.calls.iter().zip(&*results).map(|(call, result)| (&call.name, &call.arguments, &result.text));
            let is_new = frame.seen.insert(foldhash::fast::FixedState::default().hash_one(round.collect::<Vec<_>>()));
            (frame.repeats, frame.warned) = if is_new { (0, false) } else { (frame.repeats + 1, frame.warned) };
        }
        Ok(())
    }

    fn take_effect(&mut self, effect: Effect) -> Result<(), Fault> {
        self.frame_mut()?.desk.apply(&effect);
        match effect {
            Effect::Mail(message) => self.attempt_mut()?.mails.push(message),
            Effect::File(file) => {
                self.files.retain(|earlier| earlier.name != file.name);
                self.files.push(file);
            }
            _ => {}
        }
        Ok(())
    }

    fn spend(&mut self, spending: Spending) {
        self.spending += spending;
        self.charged += spending;
    }

    /// Adds a step to the current agent's conversation.
    fn converse(&mut self, kind: StepKind) -> Result<(), Fault> {
        let position = self.steps.len();
        self.frame_mut()?.steps.push(position);
        self.add_step(kind);
        Ok(())
    }

    fn note(&mut self, text: String) {
        self.add_step(StepKind::Note(text));
    }

    fn add_step(&mut self, kind: StepKind) {
        let worker = self.frame().map_or(&self.agent, |frame| &frame.agent).clone();
        let depth = self.attempt.as_ref().map_or(0, |attempt| attempt.frames.len() - 1);
        self.steps.push(Step { worker, depth, at: 0, kind });
    }

    fn attempt_mut(&mut self) -> Result<&mut Attempt, Fault> {
        self.attempt.as_mut().ok_or_else(out_of_order)
    }

    fn frame_mut(&mut self) -> Result<&mut Frame, Fault> {
        self.attempt_mut()?.frames.last_mut().ok_or_else(out_of_order)
    }
}

pub(crate) fn out_of_order() -> Fault {
    Fault::lasting("the workload's journal is out of order")
}
