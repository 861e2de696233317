//! Fetching a skill.

use clerkd_books::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Scalar, TypedTool, Work};

/// Get the full instructions of a skill, to follow them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetSkill {
    skill_code: Scalar,
}

#[derive(Serialize)]
pub(super) struct Skill {
    instructions: String,
}

impl TypedTool for GetSkill {
    const NAME: &'static str = "get_skill";
    type Output = Skill;

    async fn run(self, work: &mut Work<'_>) -> Result<Skill> {
        Ok(Skill { instructions: work.services.skills.text(&self.skill_code)?.to_owned() })
    }
}
