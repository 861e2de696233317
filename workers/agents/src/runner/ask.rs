//! One model call, and the limits that are checked before it.

use std::time::Duration;

use clerkd_models::{Answer, Attachment, Conversation, Ending, Model, ModelError, ToolResult};
use clerkd_store::Spending;

use super::{Halt, Runner};
use crate::compaction;
use crate::documents::readable;
use crate::event::{Event, Topic};
use crate::run::StepKind;

const WARN_AFTER_REPEATS: u32 = 2;
const STOP_AFTER_REPEATS: u32 = 4;
const MOST_VOID_REPLIES: u32 = 3;
/// How long a workload whose model is paused is left alone.
const REST: Duration = Duration::from_secs(2);

/// An agent's conversation in a model's own format. It follows from the run, and only saves serialising it again.
pub(super) struct Talk {
    began: usize,
    model: String,
    conversation: Conversation,
    /// How many of the frame's steps are in it.
    steps: usize,
}

impl Runner<'_> {
    pub(super) async fn ask(&mut self) -> Result<(), Halt> {
        self.check_budget(true)?;
        self.check_repeats()?;
        if self.engine.is_stopping() {
            return Err(Halt::Park { why: "its node was stopped".to_owned(), rest: Duration::ZERO });
        }
        if let Some(why) = self.engine.daily.exhausted() {
            return Err(Halt::Park { why, rest: Duration::ZERO });
        }
        let (engine, frame) = (self.engine, self.frame()?);
        let model = engine.model_for(self.agent(&frame.agent)?, frame.model.as_deref())?;
        if self.is_nearly_full(model) {
            self.compact()?;
        }
        if self.pending.is_worth_a_write {
            self.flush().await?;
        }
        match model.ask(self.conversation(model).await?).await {
            Ok(answer) => self.take_answer(model, answer),
            Err(ModelError::TooLong(_)) if self.compact()? => Ok(()),
            Err(ModelError::TooLong(why) | ModelError::Rejected(why)) => Err(Halt::Fail(why)),
            Err(ModelError::Unavailable(why)) => {
                let frame = self.frame()?;
                let other = engine.model_for(self.agent(&frame.agent)?, frame.model.as_deref())?;
                if other.name() == model.name() { Err(Halt::Park { why, rest: REST }) } else { Ok(()) }
            }
        }
    }

    /// In a replay, the recording answers for the model.
    pub(super) fn replay_round(&mut self) -> Result<(), Halt> {
        self.check_budget(true)?;
        self.check_repeats()?;
        let script = self.job.rehearsal.as_mut().and_then(|rehearsal| rehearsal.script.as_mut());
        let Some((reply, day)) = script.and_then(|script| script.reply(&self.run)) else {
            return Err(Halt::Fail(format!("{} would need a reply that is not recorded.", self.frame()?.agent)));
        };
        self.draft.today = day.unwrap_or(self.draft.today);
        Ok(self.record(reply)?)
    }

    pub(super) fn check_budget(&self, one_more: bool) -> Result<(), Halt> {
        let limits = self.engine.budgets.for_workload(self.agent(&self.job.agent)?.settings.budget);
        match limits.passed(&self.run.charged, one_more) {
            Some(limit) => Err(Halt::Fail(format!("It hit its limit of {limit}; [budgets.workload] sets that limit."))),
            None => Ok(()),
        }
    }

    fn check_repeats(&mut self) -> Result<(), Halt> {
        let frame = self.frame()?;
        if frame.repeats >= STOP_AFTER_REPEATS {
            return Err(Halt::Fail(format!("{} kept repeating the same calls, even after a warning.", frame.agent)));
        }
        if frame.repeats >= WARN_AFTER_REPEATS && !frame.warned {
            let text = "You are repeating calls and getting the same results. Use what you have, try something else, \
                        or call ask_person or fail_workload. If you go on repeating, the workload fails.";
            self.record(Event::Tell { about: Topic::Repeating, text: text.to_owned() })?;
        }
        Ok(())
    }

    fn take_answer(
        &mut self,
        model: &Model,
        Answer { reply, ending, usage, cost, elapsed }: Answer,
    ) -> Result<(), Halt> {
        let advice = match &ending {
            Ending::Truncated => Some("Your reply was cut off, so none of it was carried out. Do it in smaller calls."),
            Ending::Complete if reply.is_call_as_text() => {
                Some("You wrote a tool call as text, so it did not run. Call the tool.")
            }
            Ending::Complete | Ending::Refused(_) => None,
        };
        let (millis, void) = (elapsed.as_millis() as i64, advice.is_some() || ending != Ending::Complete);
        let spending = Spending::of_call([usage.input_tokens, usage.cached_tokens, usage.output_tokens], cost, millis);
        let agent = self.frame()?.agent.clone();
        self.pending.spent.push(([self.engine.daily.add(spending), (&agent).into(), model.name().into()], spending));
        self.record(Event::Reply {
            model: model.name().to_owned(),
            format: model.format(),
            raw: reply.raw,
            usage,
            cost,
            millis,
            void,
        })?;
        match (ending, advice) {
            (Ending::Refused(why), _) => Err(Halt::Fail(format!("The model of {agent} refused to answer: {why}"))),
            (ending, Some(_)) if self.frame()?.void_replies >= MOST_VOID_REPLIES => Err(Halt::Fail(match ending {
                Ending::Truncated => {
                    format!("The replies to {agent} keep being cut off; raise max_output_tokens of its model.")
                }
                _ => format!(
                    "The model of {agent} writes tool calls as text; its server must have tool calling switched on."
                ),
            })),
            (_, Some(advice)) => Ok(self.record(Event::Tell { about: Topic::VoidReply, text: advice.to_owned() })?),
            (_, None) => Ok(()),
        }
    }

    /// Whether the next request would take more than four fifths of the context, at three bytes a token for what is new.
    fn is_nearly_full(&self, model: &Model) -> bool {
        let last = self.run.frame().and_then(|frame| frame.steps.last()).map(|step| &self.run.steps[*step].kind);
        let (Some(context), Some(StepKind::Round { spending, results, .. })) = (model.context_tokens(), last) else {
            return false;
        };
        let new: usize = results.iter().map(|result| result.text.len()).sum();
        spending.tokens().unsigned_abs() + new as u64 / 3 > context / 5 * 4
    }

    /// Says whether there was anything to compact.
    fn compact(&mut self) -> Result<bool, Halt> {
        let Some(account) = compaction::account(&self.run, self.frame()?, &self.draft) else { return Ok(false) };
        self.record(Event::Compact { account })?;
        Ok(true)
    }

    async fn conversation(&mut self, model: &Model) -> Result<&Conversation, Halt> {
        let depth = self.attempt()?.frames.len() - 1;
        let began = self.frame()?.began;
        self.talks.retain(|talk| talk.began <= began);
        if !self.talks.last().is_some_and(|talk| talk.began == began && talk.model == model.name()) {
            let talk = Box::pin(self.open_talk(model)).await?;
            self.talks.truncate(depth);
            self.talks.push(talk);
        }
        let (Some(talk), Some(frame)) = (self.talks.last_mut(), self.run.frame()) else {
            return Err(super::out_of_order().into());
        };
        for step in &frame.steps[talk.steps..] {
            match &self.run.steps[*step].kind {
                StepKind::Round { reply, results, .. } => {
                    let results: Vec<_> =
                        results.iter().map(|it| ToolResult { text: &it.text, is_error: it.refused }).collect();
                    talk.conversation.push_round(reply, &results);
                }
                StepKind::Told(text) | StepKind::Note(text) => talk.conversation.push_user(text, &[])?,
            }
        }
        talk.steps = frame.steps.len();
        Ok(&talk.conversation)
    }

    /// A delegate gets its task and then the whole request, so that nothing is lost in the retelling.
    async fn open_talk(&self, model: &Model) -> Result<Talk, Halt> {
        let (frame, request) = (self.frame()?, &self.job.request);
        let mut text = match &frame.task {
            Some(task) => format!("{task}\n\nThe original request:\n{}", request.text),
            None => request.text.clone(),
        };
        for (question, answer) in &self.run.answers[..frame.answers_known] {
            text += &format!("\n\nA person was asked: {question}\nThe answer was: {answer}");
        }
        let mut files = Vec::new();
        for file in &request.files {
            let bytes = self.engine.content(file).await?;
            files.push((Attachment { name: file.name.clone(), bytes }, file.is_enclosed));
        }
        let mut conversation = Conversation::new(self.agent(&frame.agent)?.prefix(model, self.has_recipients()));
        let conversation = if files.is_empty() {
            conversation.push_user(&text, &[]).map(|()| conversation)?
        } else {
            let reading = tokio::task::spawn_blocking(move || {
                let files = files.into_iter().map(|(file, is_enclosed)| readable(file, is_enclosed));
                let files = files.collect::<Result<Vec<_>, _>>()?;
                conversation.push_user(&text, &files).map(|()| conversation)
            });
            reading
                .await
                .map_err(|_| Halt::Fail("One of the workload's files is damaged, and cannot be read.".to_owned()))??
        };
        Ok(Talk { began: frame.began, model: model.name().to_owned(), conversation, steps: frame.compacted })
    }
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        Self::Fail(error.to_string())
    }
}
