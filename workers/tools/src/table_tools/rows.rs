//! Running a lookup or a search.

use std::sync::Arc;

use async_trait::async_trait;
use clerkd_books::{Catalog, Class, ColumnType, FieldType, Input, Kind, Result, Table, Value, names, refuse, spelling};
use clerkd_sql::Query;
use indexmap::IndexMap;
use serde_json::json;

use super::generated::{Bound, Criterion, Purpose, TableToolSettings};
use super::{answer, found};
use crate::{Definition, Fields, Tool, Work, parse_arguments};

/// A search's own parameters, which follow those for its columns.
pub(super) const CONTROLS: [&str; 3] = ["sort_by", "sort_order", "limit"];
const USUAL_ROWS: i64 = 20;
const MOST_ROWS: i64 = 1000;

pub(super) struct RowTool {
    definition: Definition,
    settings: TableToolSettings,
    inputs: Vec<Input>,
    /// Refused if a pasted definition has been left behind by its table.
    table: Result<Arc<Table>>,
}

impl RowTool {
    pub(super) fn new(name: &str, settings: TableToolSettings, catalog: &Catalog) -> Result<Self> {
        let mut inputs: Vec<Input> = Vec::new();
        for Criterion { name, column_type, description, values, .. } in &settings.parameters {
            let mut field = column_type.field(name, description, values)?;
            field.default = Value::Null;
            inputs.push(Input { field, required: settings.kind == Purpose::Lookup });
        }
        if settings.kind == Purpose::Search {
            inputs.extend(controls(&settings.returns)?);
        }
        Input::check_names(&inputs)?;
        let table = fitting(&settings, catalog);
        if let Err(error) = &table {
            tracing::warn!(tool = name, %error, "the tool does not fit its table; `clerkd tools copy` gives a new one");
        }
        Ok(Self { definition: Definition::with_inputs(name, &settings.description, &inputs), settings, inputs, table })
    }

    /// A value that cannot be part of a key matches nothing, so it is not refused.
    async fn lookup(&self, given: &[(&str, &str)], work: &Work<'_>) -> Result<String> {
        let as_text = |it: &Input| Input::new(&it.field.name, FieldType::Text(usize::MAX), Value::Null, "");
        let texts = Input::read(&self.inputs.iter().map(as_text).collect::<Vec<_>>(), given.iter().copied())?;
        if given.len() < texts.len() {
            refuse!(
                "give the whole key: {}",
                self.inputs.iter().map(|it| &*it.field.name).collect::<Vec<_>>().join(", ")
            );
        }
        let outcome = async {
            let table = self.table.as_ref().map_err(Clone::clone)?;
            let key = match table.parse_key(&texts.iter().map(Value::as_str).collect::<Vec<_>>()) {
                Ok(key) => key,
                Err(why) => return Ok(json!({ "found": false, "message": format!("No record matches: {why}.") })),
            };
            let Some(record) = work.draft.get(table, &key).await? else {
                return Ok(json!({ "found": false, "message": "No record has that key." }));
            };
            let cell = |column| Ok((column, &record.values[table.resolve(column)?]));
            let row = self.settings.returns.iter().map(|column| cell(&**column)).collect::<Result<IndexMap<_, _>>>()?;
            Ok(json!({ "found": true, "row": row }))
        };
        Ok(answer(self.name(), outcome.await))
    }

    async fn search(&self, given: &[(&str, &str)], work: &Work<'_>) -> Result<String> {
        let given: Vec<_> = given.iter().map(|(name, text)| (*name, self.with_whole_day(name, text))).collect();
        let values = Input::read(&self.inputs, given.iter().map(|(name, text)| (*name, &**text)))?;
        let (wanted, [sort_by, order, limit]) = values.split_last_chunk().expect("a search has its controls");
        if limit.as_integer() < 1 {
            refuse!("limit must be from 1 to {MOST_ROWS}");
        }
        let limit = limit.as_integer().min(MOST_ROWS) as usize;
        let outcome = async {
            let table = self.table.as_ref().map_err(Clone::clone)?;
            let text = self.select(table, wanted, sort_by.as_str(), order.as_str(), limit + 1)?;
            let query = Query { most_rows: limit, ..clerkd_reports::bound(&text, &self.inputs, wanted.to_vec()) };
            Ok(found(&work.services.sql.run(work.draft, &query).await?))
        };
        Ok(answer(self.name(), outcome.await))
    }

    /// A day as the upper bound of a time takes in all of that day.
    fn with_whole_day(&self, name: &str, text: &str) -> String {
        let is_last_time = |it: &Criterion| (it.bound, it.column_type) == (Some(Bound::Max), ColumnType::Datetime);
        let applies = self.settings.parameters.iter().any(|it| it.name == name && is_last_time(it));
        match spelling::date(text) {
            Ok(day) if applies && !text.contains(':') => format!("{day}T23:59:59.999Z"),
            _ => text.to_owned(),
        }
    }

    fn select(&self, table: &Table, wanted: &[Value], sort_by: &str, order: &str, rows: usize) -> Result<String> {
        let column = |name: &str| table.resolve(name).map(|at| format!("t.{}", bracketed(&table.fields[at].name)));
        let returned = self.settings.returns.iter().map(|name| Ok(format!("{} AS {}", column(name)?, bracketed(name))));
        let given = self.settings.parameters.iter().zip(wanted).filter(|(_, value)| **value != Value::Null);
        let tests = given.map(|(criterion, _)| {
            let sign = criterion.bound.map_or("=", |bound| if bound == Bound::Min { ">=" } else { "<=" });
            Ok(format!(" AND {} {sign} @{}", column(&criterion.column)?, criterion.name))
        });
        let sorted = Some(sort_by).filter(|name| !name.is_empty()).into_iter();
        let sorted = sorted.chain(table.key_fields().map(|field| &*field.name).filter(|name| *name != sort_by));
        Ok(format!(
            "SELECT TOP {rows} {} FROM {} t WHERE 1 = 1{} ORDER BY {}",
            returned.collect::<Result<Vec<_>>>()?.join(", "),
            bracketed(&table.name),
            tests.collect::<Result<String>>()?,
            sorted.map(|name| Ok(format!("{} {order}", column(name)?))).collect::<Result<Vec<_>>>()?.join(", "),
        ))
    }
}

#[async_trait]
impl Tool for RowTool {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn tables(&self) -> &[String] {
        self.table.as_ref().map_or(&[], |table| std::slice::from_ref(&table.name))
    }

    async fn call(&self, arguments: &str, work: &mut Work<'_>) -> Result<String> {
        let Fields(given) = parse_arguments(arguments)?;
        let given: Vec<_> = given.iter().map(|(name, text)| (&**name, &**text)).collect();
        match self.settings.kind {
            Purpose::Lookup => self.lookup(&given, work).await,
            Purpose::Search => self.search(&given, work).await,
        }
    }
}

fn controls(columns: &[String]) -> Result<[Input; 3]> {
    let [sort_by, sort_order, limit] = CONTROLS;
    let mut sort_by = ColumnType::Text.field(sort_by, "The column to sort by; the key if none", columns)?;
    sort_by.default = Value::Null;
    Ok([
        Input { field: sort_by, required: false },
        Input::new(sort_order, FieldType::Option(vec!["asc".into(), "desc".into()]), "asc", ""),
        Input::new(limit, FieldType::Integer, USUAL_ROWS, &format!("Rows to return, up to {MOST_ROWS}")),
    ])
}

/// The definition's table, if it has all that the definition relies on.
fn fitting(settings: &TableToolSettings, catalog: &Catalog) -> Result<Arc<Table>> {
    let Some(table) = catalog.find(&settings.table).filter(|table| table.class == Class::User) else {
        refuse!("no table \"{}\" is declared", names::shortened(&settings.table));
    };
    settings.returns.iter().try_for_each(|column| table.resolve(column).map(drop))?;
    let mut tested = Vec::new();
    for Criterion { column, column_type, .. } in &settings.parameters {
        let position = table.resolve(column)?;
        let kinds = [table.fields[position].kind(), column_type.field(column, "", &[])?.kind()];
        if kinds[0] != kinds[1] && !kinds.iter().all(|kind| matches!(kind, Kind::Integer | Kind::Decimal)) {
            refuse!("the type of {column} has changed");
        }
        tested.push(position);
    }
    if settings.kind == Purpose::Lookup && tested != table.key {
        refuse!("the key of {} is {}", table.name, table.key_names());
    }
    Ok(table.clone())
}

fn bracketed(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}
