//! The `[agents.NAME]` table of the configuration.

use serde::{Deserialize, Serialize};

use crate::budget::Limits;
use crate::review::Review;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub model: String,
    pub instructions: String,
    /// What agents that can delegate to this one are told of it.
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub tools: Vec<String>,
    #[serde(default)]
    pub delegates: Vec<String>,
    pub reads: Option<Vec<String>>,
    #[serde(default)]
    pub writes: Vec<String>,
    #[serde(default)]
    pub(crate) review: Review,
    /// For workloads that are sent to this agent, in place of `[budgets.workload]`.
    #[serde(default)]
    pub(crate) budget: Limits,
}
