//! Tools over the user's own tables: a lookup and a search for each, pasted copies of those, and stored queries.
//!
//! Invariant: only wrong arguments are refused. No match, and a lookup that cannot complete, are answers.

mod generated;
mod queries;
mod rows;

use std::sync::Arc;

use clerkd_books::{ColumnType, Error, Input, Kind, Result, Value};
use clerkd_sql::Rows;
use indexmap::IndexMap;
use serde_json::json;

pub use self::generated::{TableToolSettings, copy_tools};
pub use self::queries::{QuerySettings, QueryState, StoredQuery, stored_queries};
use self::rows::RowTool;
use crate::{Catalogue, Definition, Services, Tool, ToolSettings};

pub(crate) async fn add_to(catalogue: &mut Catalogue, services: &Services, settings: &ToolSettings) -> Result<()> {
    let mut tools = generated::all(&services.books.catalog);
    tools.extend(settings.tools.clone());
    for (name, tool) in tools {
        let place = format!("[tools.{name}]");
        let tool = RowTool::new(&name, tool, &services.books.catalog).map_err(|error| error.within(&place))?;
        catalogue.add(Arc::new(tool)).map_err(|error| error.within(&place))?;
    }
    for query in stored_queries(services, &settings.queries).await? {
        let (name, state) = (query.name().to_owned(), query.state.clone());
        let added = match state {
            QueryState::Usable => catalogue.add(Arc::new(query)),
            state => catalogue.withhold(&name, state.to_string()),
        };
        added.map_err(|error| error.within(format!("[queries.{name}]")))?;
    }
    Ok(())
}

impl Definition {
    /// For a tool whose parameters the configuration declares.
    pub fn with_inputs(name: &str, description: &str, inputs: &[Input]) -> Self {
        let property = |Input { field, .. }: &Input| {
            let (kind, form) = match field.kind() {
                Kind::Integer => ("integer", None),
                Kind::Decimal => ("number", None),
                Kind::Boolean => ("boolean", None),
                Kind::Date => ("string", Some("(YYYY-MM-DD)".to_owned())),
                Kind::DateTime => ("string", Some("(YYYY-MM-DDTHH:MM:SSZ)".to_owned())),
                Kind::Text | Kind::Bytes => ("string", None),
            };
            let default = (field.default != Value::Null).then(|| format!("(default {})", field.default));
            let about =
                [Some(field.description.clone()), form, default].into_iter().flatten().collect::<Vec<_>>().join(" ");
            let mut schema = json!({ "type": kind });
            if !about.trim().is_empty() {
                schema["description"] = about.trim().into();
            }
            if let (_, values @ [_, ..]) = ColumnType::of(field) {
                schema["enum"] = values.into();
            }
            (field.name.clone(), schema)
        };
        let mut parameters =
            json!({ "type": "object", "properties": inputs.iter().map(property).collect::<IndexMap<_, _>>() });
        let required: Vec<_> = inputs.iter().filter(|input| input.required).map(|input| &*input.field.name).collect();
        if !required.is_empty() {
            parameters["required"] = required.into();
        }
        Self { name: name.to_owned(), description: description.to_owned(), parameters }
    }
}

fn found(Rows { columns, rows, truncated, .. }: &Rows) -> serde_json::Value {
    if rows.is_empty() && !truncated {
        return json!({ "found": false, "rows": [], "message": "No records match." });
    }
    let rows: Vec<IndexMap<_, _>> = rows.iter().map(|row| columns.iter().zip(row).collect()).collect();
    let mut answer = json!({ "found": true, "rows": rows });
    if *truncated {
        answer["truncated"] = true.into();
        answer["message"] = "More records match than these.".into();
    }
    answer
}

/// The cause goes to the log, and to the model only if it is not the database's.
fn answer(tool: &str, outcome: Result<serde_json::Value>) -> String {
    let unavailable = |error: Error| {
        tracing::warn!(tool, %error, "a lookup could not complete");
        let cause = if let Error::Refused(why) = error { format!(" ({why})") } else { String::new() };
        json!({ "available": false, "message": format!("This lookup is not available right now{cause}. Do not guess.") })
    };
    outcome.unwrap_or_else(unavailable).to_string()
}
