//! The activity: a workload's steps across its agents.

use std::fmt;

use chrono::{DateTime, Local, Utc};
use clerkd_agents::{Answered, Step, StepKind};
use clerkd_models::Call;
use clerkd_store::Spending;
use serde::Serialize;
use serde_json::Value;

use super::{one_line, time};

const WIDTH: usize = 150;

#[derive(Default, Serialize)]
pub(super) struct Activity {
    worker: String,
    tools_used: Vec<String>,
    /// The model's whole reply: its text, then its calls.
    ai_text: String,
    description: String,
    at: DateTime<Utc>,
    /// How many agents wait above the worker.
    depth: usize,
    model: Option<String>,
    usage: Option<Spending>,
    calls: Vec<Performed>,
    #[serde(skip)]
    said: String,
}

#[derive(Serialize)]
struct Performed {
    tool: String,
    arguments: Value,
    /// Both are null for a call that has not been run, or not yet.
    result: Option<Value>,
    error: Option<String>,
    millis: Option<i64>,
}

fn json_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

/// Such as `lookup_data ×3, run_sql_query`.
pub(crate) fn call_names(tools: &[String]) -> String {
    let counted =
        |same: &[String]| if same.len() == 1 { same[0].clone() } else { format!("{} ×{}", same[0], same.len()) };
    tools.chunk_by(|one, next| one == next).map(counted).collect::<Vec<_>>().join(", ")
}

impl Performed {
    fn of(call: &Call, answered: Option<&Answered>) -> Self {
        Self {
            tool: call.name.clone(),
            arguments: json_or_text(&call.arguments),
            result: answered.filter(|it| !it.refused).map(|it| json_or_text(&it.text)),
            error: answered.filter(|it| it.refused).map(|it| it.text.clone()),
            millis: answered.map(|it| it.millis),
        }
    }
}

impl Activity {
    pub(super) fn of(step: &Step) -> Self {
        let common = Self { worker: step.worker.clone(), at: time(step.at), depth: step.depth, ..Self::default() };
        let (model, reply, spending, results, void) = match &step.kind {
            StepKind::Round { model, reply, spending, results, void } => (model, reply, spending, results, *void),
            StepKind::Told(text) => return Self { description: format!("Was told: {text}"), ..common },
            StepKind::Note(text) => return Self { description: text.clone(), ..common },
        };
        let calls: Vec<_> =
            reply.calls.iter().enumerate().map(|(n, call)| Performed::of(call, results.get(n))).collect();
        let tools_used: Vec<_> = calls.iter().map(|call| call.tool.clone()).collect();
        let written = reply.calls.iter().map(|call| format!("{} {}", call.name, call.arguments));
        let ai_text = [reply.text.clone()]
            .into_iter()
            .filter(|text| !text.is_empty())
            .chain(written)
            .collect::<Vec<_>>()
            .join("\n");
        let names = call_names(&tools_used);
        let description = match calls.iter().filter(|call| call.error.is_some()).count() {
            _ if void => "Gave a reply that could not be used".to_owned(),
            _ if calls.is_empty() => "Answered".to_owned(),
            0 => format!("Called {names}"),
            refused => format!("Called {names}; {refused} refused"),
        };
        let (model, usage, said) = (Some(model.clone()), Some(*spending), reply.text.clone());
        Self { tools_used, ai_text, description, model, usage, calls, said, ..common }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (at, margin) = (self.at.with_timezone(&Local).format("%H:%M:%S"), "  ".repeat(self.depth));
        let usage =
            self.usage.map(|usage| format!(" ({} ms, {} tokens)", usage.millis, usage.tokens())).unwrap_or_default();
        writeln!(f, "{at} {margin}{}: {}{usage}", self.worker, one_line(&self.description, 2 * WIDTH))?;
        let mut line = |text: &str| writeln!(f, "{:11}{margin}{}", "", one_line(text, WIDTH));
        if !self.said.is_empty() {
            line(&format!("\"{}\"", self.said))?;
        }
        for call in &self.calls {
            line(&format!("{} {}", call.tool, call.arguments))?;
            match (&call.result, &call.error) {
                // A delegate's answer follows as a step of its own.
                (Some(Value::String(_)), _) | (None, None) => {}
                (Some(result), _) => line(&format!("→ {result}"))?,
                (None, Some(error)) => line(&format!("✗ {error}"))?,
            }
        }
        Ok(())
    }
}
