//! The three tools that steer a workload rather than act on the books.

use clerkd_tools::Definition;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) const DELEGATE: &str = "delegate";
pub(crate) const ASK_PERSON: &str = "ask_person";
pub(crate) const FAIL_WORKLOAD: &str = "fail_workload";

/// Hand a task to another agent and get its answer. It also gets the original request and its files, and sees what has
/// been entered so far, but not your conversation. Several calls in one reply run in order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Delegate {
    pub(crate) agent: String,
    /// What to do, with any numbers that you have found.
    pub(crate) task: String,
}

/// Ask a person when you cannot safely go on: something is unknown, ambiguous or suspicious. Work waits for the answer,
/// and nothing is saved meanwhile.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AskPerson {
    /// The question, with what you found.
    pub(crate) question: String,
}

/// End the whole workload as failed, when it cannot or must not be done. Nothing is saved.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FailWorkload {
    /// One or two sentences for the recipients.
    pub(crate) reason: String,
}

/// For an agent with these delegates, each a name and a description.
pub(crate) fn definitions(delegates: &[(&str, &str)]) -> Vec<Definition> {
    let mut definitions = vec![Definition::of::<AskPerson>(ASK_PERSON), Definition::of::<FailWorkload>(FAIL_WORKLOAD)];
    if !delegates.is_empty() {
        let mut delegate = Definition::of::<Delegate>(DELEGATE);
        delegate.parameters["properties"]["agent"]["enum"] = delegates.iter().map(|(name, _)| *name).collect();
        for (name, description) in delegates.iter().filter(|(_, description)| !description.is_empty()) {
            delegate.description += &format!("\n{name}: {description}");
        }
        definitions.insert(0, delegate);
    }
    definitions
}
