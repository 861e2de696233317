//! The Excel sheet on an agent's desk. Each cell is one effect, so the journal grows no faster than the sheet.

use clerkd_books::{Error, Fault, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Effect, FileRef, Scalar, TypedTool, Work};

/// Start a new, empty Excel sheet.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateNewSheet {}

impl TypedTool for CreateNewSheet {
    const NAME: &'static str = "create_new_sheet";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        work.effects.push(Effect::NewSheet);
        Ok(json!({ "sheet": "empty" }))
    }
}

/// Set one cell of the sheet.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UpdateCell {
    /// Such as B3.
    cell: String,
    /// Text, a number like 1234.5, or a formula like =SUM(B1:B2).
    value: Scalar,
}

impl TypedTool for UpdateCell {
    const NAME: &'static str = "update_cell";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let stored = work.desk.sheet.check(&self.cell, &self.value).map_err(sorted)?;
        work.effects.push(Effect::Cell(self.cell.trim().to_owned(), self.value.0));
        Ok(json!({ "stored_as": stored.to_string() }))
    }
}

/// Save the sheet as an .xlsx file for the user.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SaveSheet {
    /// The file's name.
    name: Scalar,
}

impl TypedTool for SaveSheet {
    const NAME: &'static str = "save_sheet";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let sheet = work.desk.sheet.clone();
        let workbook = super::blocking(move || sheet.to_xlsx()).await?.map_err(sorted)?;
        let file = FileRef::new(FileRef::safe_name(&self.name, "xlsx"), workbook.into());
        let answer = json!({ "saved": file.name });
        work.effects.push(Effect::File(file));
        Ok(answer)
    }
}

fn sorted(error: clerkd_sheets::Error) -> Error {
    match error {
        clerkd_sheets::Error::Refused(why) => Error::Refused(why),
        other => Fault::lasting(other.to_string()).into(),
    }
}
