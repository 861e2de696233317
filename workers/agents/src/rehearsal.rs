//! Dry runs that are set in an earlier day's scene: evaluation cases, and replays of a workload's recorded replies.
//!
//! The one runner does them. A rehearsal only stands in for the calendar, people, the model and outside tools.

use std::collections::{HashMap, VecDeque};

use chrono::NaiveDate;
use clerkd_books::{Draft, Fault, Result, Rewind};
use clerkd_store::{Status, Workload};
use clerkd_tools::FileRef;
use serde_json::value::RawValue;

use crate::event::{Entry, Event, Wait};
use crate::{Answered, Engine, History, Job, Request, Run, Step, StepKind, Submission};

#[derive(Default)]
pub struct Rehearsal {
    today: Option<NaiveDate>,
    rewind: Rewind,
    answers: VecDeque<String>,
    approved: Vec<String>,
    pub(crate) script: Option<Script>,
}

/// The recorded rounds of a replay.
#[derive(Default)]
pub(crate) struct Script {
    rounds: VecDeque<Round>,
    /// The recorded results of the rounds played so far, by their positions in the new run's steps.
    played: HashMap<usize, Vec<Answered>>,
}

struct Round {
    worker: String,
    /// Set if it is not that of the round before.
    day: Option<NaiveDate>,
    reply: Event,
    results: Vec<Answered>,
}

/// A stored workload, with all that it takes to go over it again.
pub struct Recording {
    pub workload: Workload,
    pub history: History,
    pub submission: Submission,
}

impl Job {
    /// Has no effect unless the job is a dry run.
    pub fn rehearsing(self, rehearsal: Rehearsal) -> Self {
        Self { rehearsal: self.dry_run.then(|| rehearsal.into()), ..self }
    }
}

impl Rehearsal {
    /// The agents' questions get the `answers` in turn.
    pub fn new(today: Option<NaiveDate>, answers: Vec<String>, rewind: Rewind) -> Self {
        Self { today, rewind, answers: answers.into(), ..Self::default() }
    }

    pub(crate) fn set_scene(&self, draft: Draft) -> Draft {
        let mut draft = draft.rewound(self.rewind.clone());
        draft.today = self.today.unwrap_or(draft.today);
        draft
    }

    /// What a person said to this, if one did.
    pub(crate) fn decision(&mut self, wait: &Wait) -> Option<Event> {
        match wait {
            Wait::Question(_) => self.answers.pop_front().map(|text| Event::Answer { text }),
            Wait::Review(doubts) if doubts.iter().all(|doubt| self.approved.contains(doubt)) => Some(Event::Approve),
            _ => None,
        }
    }
}

impl Script {
    /// The next reply and the day on which it was given, provided that it is this agent's.
    pub(crate) fn reply(&mut self, run: &Run) -> Option<(Event, Option<NaiveDate>)> {
        let round = self.rounds.pop_front_if(|round| run.frame().is_some_and(|frame| frame.agent == round.worker))?;
        self.played.insert(run.steps.len(), round.results);
        Some((round.reply, round.day))
    }

    /// What the open call gave when it was recorded.
    pub(crate) fn result(&self, run: &Run) -> Option<Event> {
        let step = *run.frame()?.steps.last()?;
        let StepKind::Round { results, .. } = &run.steps[step].kind else { return None };
        let Answered { text, refused, millis } = self.played.get(&step)?.get(results.len())?.clone();
        Some(match RawValue::from_string(text.clone()) {
            _ if refused => Event::Refused { why: text, millis },
            Ok(result) => Event::Done { result, millis, effects: Vec::new() },
            Err(_) => Event::Answer { text },
        })
    }
}

impl Run {
    /// The model's rounds in the last attempt.
    pub fn rounds(&self) -> impl Iterator<Item = &Step> {
        let first = self.attempt.as_ref().map_or(self.steps.len(), |attempt| attempt.first_step);
        self.steps[first..].iter().filter(|step| matches!(step.kind, StepKind::Round { .. }))
    }
}

impl Recording {
    pub fn was_committed(&self) -> bool {
        self.workload.status == Status::Completed && !self.workload.dry_run
    }

    pub fn was_reviewed(&self) -> bool {
        self.history.run.attempt.as_ref().is_some_and(|attempt| !attempt.approved.is_empty())
    }

    /// Whether its agent came to an end, with a draft that was fit to be saved or reviewed.
    pub fn has_whole_draft(&self) -> bool {
        let has_answered = self.history.run.attempt.as_ref().is_some_and(|attempt| attempt.answer.is_some());
        has_answered && self.workload.status != Status::Failed
    }

    pub fn day(&self) -> Option<NaiveDate> {
        self.history.run.attempt.as_ref()?.days.first().copied()
    }

    /// Those that people gave to its agents' questions, in any attempt.
    pub fn answers(&self) -> Vec<String> {
        self.history.run.answers.iter().map(|(_, answer)| answer.clone()).collect()
    }

    /// Those of the last attempt, in the order in which they were asked for.
    fn last_answers(&self) -> VecDeque<String> {
        let (run, mut answers) = (&self.history.run, VecDeque::from(self.answers()));
        let known = run.attempt.as_ref().and_then(|attempt| attempt.frames.first()).map_or(0, |top| top.answers_known);
        answers.split_off(known)
    }
}

impl Engine {
    pub async fn recording(&self, id: &str) -> Result<Recording> {
        let workload = self.workload(id).await?;
        let Request { text, recipients, files, expect, .. } =
            serde_json::from_str(&workload.request).map_err(Fault::from)?;
        let mut submission = Submission {
            agent: Some(workload.agent.clone()),
            text: Some(text),
            email_recipients: Some(recipients.join(";")),
            expect,
            ..Submission::default()
        };
        for file in files {
            let bytes = self.content(&file).await?;
            submission.files.push(FileRef { bytes: Some(bytes), ..file });
        }
        // Admission takes a mail's attachments out of it again.
        let sent = submission.files.iter().filter(|file| !file.is_enclosed).cloned().collect();
        let again = crate::documents::unpacked(sent)?;
        submission.files.retain(|file| !file.is_enclosed || !again.iter().any(|other| other.name == file.name));
        Ok(Recording { history: self.history(id, &workload.agent).await?, workload, submission })
    }

    /// Plays the last attempt's replies with its own numbers, days and decisions, as if its draft were not yet saved.
    pub async fn replay_of(&self, recording: &Recording) -> Result<Rehearsal, Fault> {
        let (mut replies, mut numbers) = (Vec::new(), Vec::new());
        for entry in self.store.journal(&recording.workload.id).await? {
            for event in serde_json::from_str::<Entry>(entry.as_str())?.events {
                match event {
                    Event::Start { .. } => (replies, numbers) = Default::default(),
                    Event::Reply { .. } => replies.push((event, None)),
                    Event::Day(day) if let Some(round) = replies.last_mut() => round.1 = Some(day),
                    Event::Drew(drawn) => numbers.extend(drawn),
                    _ => {}
                }
            }
        }
        let History { run, draft, .. } = &recording.history;
        let round = |(step, (reply, day)): (&Step, _)| {
            let StepKind::Round { results, .. } = &step.kind else { return None };
            Some(Round { worker: step.worker.clone(), day, reply, results: results.clone() })
        };
        let mut rewind = Rewind::of(draft, recording.was_committed()).await?.with_numbers(numbers);
        rewind.ignores_twins = recording.workload.status == Status::Completed;
        Ok(Rehearsal {
            today: None,
            rewind,
            answers: recording.last_answers(),
            approved: run.attempt.iter().flat_map(|attempt| attempt.approved.clone()).collect(),
            script: Some(Script { rounds: run.rounds().zip(replies).filter_map(round).collect(), ..Script::default() }),
        })
    }
}
