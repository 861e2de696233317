//! The definition of a lookup or a search: generated from a table, or pasted into the configuration.
//!
//! A definition names its columns, types and descriptions itself, so a copy stays as it is when the table changes.

use std::collections::HashSet;

use clerkd_books::{Catalog, Class, ColumnType, Fault, Field, Kind, Result, Table, names, refuse};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::rows::CONTROLS;
use super::{QueryState, stored_queries};
use crate::{Catalogue, Services, Tool, ToolSettings};

/// Leaves room for a prefix, a suffix and a number within a provider's 64 characters.
const LONGEST_STEM: usize = 50;

/// `[tools.NAME]`
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableToolSettings {
    pub(super) kind: Purpose,
    pub(super) table: String,
    pub(super) description: String,
    pub(super) returns: Vec<String>,
    #[serde(default)]
    pub(super) parameters: Vec<Criterion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Purpose {
    Lookup,
    Search,
}

/// A parameter, and the test that it puts on a column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Criterion {
    pub(super) name: String,
    pub(super) column: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bound: Option<Bound>,
    #[serde(rename = "type")]
    pub(super) column_type: ColumnType,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) description: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Bound {
    Min,
    Max,
}

/// The two tools of each of the user's tables, by name.
pub(super) fn all(catalog: &Catalog) -> IndexMap<String, TableToolSettings> {
    let mut taken = Catalogue::default().tools().map(|tool| names::plain(tool.name())).collect();
    let tables = catalog.tables().iter().filter(|table| table.class == Class::User);
    let tools = tables.flat_map(|table| [("lookup", lookup(table)), ("search", search(table))]);
    tools.map(|(verb, tool)| (unique(&format!("{verb}_{}", stem(&tool.table)), &mut taken), tool)).collect()
}

fn lookup(table: &Table) -> TableToolSettings {
    let mut taken = HashSet::new();
    let criterion = |field: &Field| equality(field, &mut taken);
    TableToolSettings {
        parameters: table.key_fields().map(criterion).collect(),
        ..tool(table, Purpose::Lookup, &format!("Get one row of {} by its key.", table.name))
    }
}

fn search(table: &Table) -> TableToolSettings {
    let mut taken = CONTROLS.map(names::plain).into();
    // The columns get their names before any bound does.
    let equalities: Vec<_> = table.fields.iter().map(|field| equality(field, &mut taken)).collect();
    let mut parameters = Vec::new();
    for (field, equality) in table.fields.iter().zip(equalities) {
        parameters.push(equality.clone());
        if matches!(field.kind(), Kind::Integer | Kind::Decimal | Kind::Date | Kind::DateTime) {
            let bounds = [(Bound::Min, "min", "At least this."), (Bound::Max, "max", "At most this.")];
            parameters.extend(bounds.map(|(bound, suffix, words)| Criterion {
                name: unique(&format!("{}_{suffix}", equality.name), &mut taken),
                bound: Some(bound),
                description: format!("{words} {}", field.description).trim_end().to_owned(),
                ..equality.clone()
            }));
        }
    }
    let job = format!("Find rows of {}. Give only the filters that you need; all of them must hold.", table.name);
    TableToolSettings { parameters, ..tool(table, Purpose::Search, &job) }
}

fn tool(table: &Table, kind: Purpose, job: &str) -> TableToolSettings {
    TableToolSettings {
        kind,
        table: table.name.clone(),
        description: format!("{job} {}", table.description).trim_end().to_owned(),
        returns: table.fields.iter().map(|field| field.name.clone()).collect(),
        parameters: Vec::new(),
    }
}

fn equality(field: &Field, taken: &mut HashSet<String>) -> Criterion {
    let (column_type, values) = ColumnType::of(field);
    let name = Some(stem(&field.name)).filter(|stem| names::is_identifier(stem));
    Criterion {
        name: unique(&name.unwrap_or_else(|| format!("column_{}", stem(&field.name))), taken),
        column: field.name.clone(),
        bound: None,
        column_type,
        description: field.description.clone(),
        values: values.to_vec(),
    }
}

/// `Item No.` becomes `item_no`, and `Größe` becomes `grosse`.
fn stem(name: &str) -> String {
    let ascii = deunicode::deunicode(name).to_lowercase().replace('%', " percent ");
    let words: Vec<_> =
        ascii.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    words.join("_").chars().take(LONGEST_STEM).collect()
}

/// The name, with a number after it if it is taken.
fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let mut candidates = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
    candidates.find(|candidate| taken.insert(names::plain(candidate))).unwrap_or_default()
}

/// The table's tools as TOML to paste into the configuration.
pub async fn copy_tools(services: &Services, settings: &ToolSettings, table: &str) -> Result<String> {
    let table = services.books.catalog.resolve(table)?;
    if table.class != Class::User {
        refuse!("{} is built in; only a table declared as [tables.NAME] has tools of its own", table.name);
    }
    let mut tools = all(&services.books.catalog);
    tools.retain(|_, tool| tool.table == table.name);
    let queries = stored_queries(services, &settings.queries).await?;
    let queries = queries.iter().filter(|it| it.state == QueryState::Usable && it.tables().contains(&table.name));
    let names: Vec<_> = tools.keys().map(String::as_str).chain(queries.map(|query| query.name())).collect();
    let definitions = toml::to_string(&IndexMap::from([("tools", &tools)]));
    let definitions = definitions.map_err(|error| Fault::lasting(error.to_string()))?;
    Ok(format!("# Give them to an agent with: tools = {names:?}\n\n{definitions}"))
}
