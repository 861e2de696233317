//! The tables and fields that an agent may read.

use clerkd_books::{Draft, Field, FieldType, Result, Table, names};
use clerkd_lookup::search_tables;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Scalar, TypedTool, Work};

/// Find tables by name or subject.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FindTable {
    /// Empty lists them all.
    search: Scalar,
}

impl TypedTool for FindTable {
    const NAME: &'static str = "find_table";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let draft = &*work.draft;
        let is_named =
            |table: &Table| table.aliases.iter().chain([&&*table.name]).any(|name| holds(name, &self.search));
        let mut tables: Vec<_> = draft.tables().filter(|table| is_named(table)).collect();
        tables.sort_by_key(|table| table.name.len());
        if tables.is_empty() {
            tables.extend(search_tables(draft, &self.search)?.matches.into_iter().map(|it| it.found));
        }
        let listed = tables.iter().map(|table| {
            let caption = table.aliases.first().copied().unwrap_or(&table.name);
            json!({ "No.": table.number, "Name": table.name, "Caption": caption, "Description": table.description })
        });
        Ok(json!({ "tables": listed.collect::<Value>() }))
    }
}

/// List a table's key and fields, with their types and options.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetFields {
    table: Scalar,
    /// Only the fields whose name holds this.
    search: Option<Scalar>,
}

impl TypedTool for GetFields {
    const NAME: &'static str = "get_fields_in_table";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let (table, search) = (work.draft.table(&self.table)?, self.search.unwrap_or_default());
        let wanted =
            table.fields.iter().filter(|field| holds(&field.name, &search) || holds(&field.description, &search));
        let fields: Vec<_> = wanted.map(|field| described(field, work.draft)).collect();
        let key: Vec<_> = table.key_fields().map(|field| &field.name).collect();
        let mut answer = json!({ "table": table.name, "key": key, "fields": fields });
        if fields.is_empty() {
            answer["note"] = names::unknown("field", &search, table.fields.iter().map(|field| &*field.name)).into();
        }
        Ok(answer)
    }
}

fn holds(text: &str, search: &str) -> bool {
    names::plain(text).contains(&names::plain(search))
}

fn described(field: &Field, draft: &Draft) -> Value {
    let (kind, detail) = match &field.field_type {
        FieldType::Code(length) => ("Code", Some(("Length", json!(length)))),
        FieldType::Text(length) => ("Text", Some(("Length", json!(length)))),
        FieldType::Option(members) => ("Option", Some(("Options", json!(members)))),
        FieldType::Integer => ("Integer", None),
        FieldType::Decimal | FieldType::Percent => ("Decimal", None),
        FieldType::Date => ("Date", None),
        FieldType::DateTime => ("DateTime", None),
        FieldType::Boolean => ("Boolean", None),
        FieldType::DateFormula => ("DateFormula", None),
    };
    let class = if field.calculated.is_some() { "FlowField" } else { "Normal" };
    let mut described =
        json!({ "No.": field.number, "Name": field.name, "Caption": field.name, "Type": kind, "Class": class });
    let relation = field.relation.filter(|table| draft.table(table).is_ok()).map(|table| ("Relation", json!(table)));
    let description = (!field.description.is_empty()).then(|| ("Description", json!(field.description)));
    for (name, value) in [detail, relation, description].into_iter().flatten() {
        described[name] = value;
    }
    described
}
