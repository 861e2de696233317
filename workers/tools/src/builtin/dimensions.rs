//! Dimension sets.

use clerkd_books::{Result, Value};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Fields, Scalar, TypedTool, Work};

/// Get the "Dimension Set ID" for a combination of dimension values, to set on a header, line or journal line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetDimensionSetId {
    /// The set to add the values to; 0 is the empty one.
    #[schemars(with = "i64")]
    dimensionsetid: Scalar,
    /// Dimension codes with their value codes. An empty value removes its dimension.
    dimensions: Fields,
}

impl TypedTool for GetDimensionSetId {
    const NAME: &'static str = "get_dimension_set_id";
    type Output = IndexMap<&'static str, Value>;

    async fn run(self, work: &mut Work<'_>) -> Result<Self::Output> {
        let base = if self.dimensionsetid.is_empty() { 0 } else { self.dimensionsetid.integer("dimensionsetid")? };
        let id = work.draft.dimension_set(base, &self.dimensions.0).await?;
        let mut answer = IndexMap::from([("Dimension Set ID", id.into())]);
        // What the base set holds is not the agent's own knowledge.
        if base == 0 || work.draft.table("Dimension Set Entry").is_ok() {
            answer.extend(work.draft.shortcuts(id).await?);
        }
        Ok(answer)
    }
}
