//! Stored queries: the user's SQL as a tool.
//!
//! Invariant: a query is a tool only while it is switched on, and the database holds a validation of just this SQL,
//! these parameters and these declarations of its tables.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use clerkd_books::{Class, Draft, Error, Field, Grants, Input, Kind, Parameter, Result, Table, Value, refuse};
use clerkd_reports::bound;
use clerkd_sql::Query;
use indexmap::IndexMap;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{answer, found};
use crate::{Definition, Fields, Services, Tool, Work, parse_arguments};

/// `[queries.NAME]`
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuerySettings {
    description: String,
    sql: String,
    #[serde(default)]
    parameters: Vec<Parameter>,
    #[serde(default)]
    enabled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueryState {
    Usable,
    SwitchedOff,
    NotValidated,
    /// The query, or a table that it reads, is not as it was when it was validated.
    Outdated,
    Broken(String),
}

pub struct StoredQuery {
    pub state: QueryState,
    definition: Definition,
    settings: QuerySettings,
    inputs: Vec<Input>,
    /// Only the user's own: a query does not get round an agent's `reads` of the others.
    tables: Vec<String>,
    fingerprint: String,
}

/// Every query of the configuration, usable or not.
pub async fn stored_queries(
    services: &Services,
    queries: &IndexMap<String, QuerySettings>,
) -> Result<Vec<StoredQuery>> {
    if queries.is_empty() {
        return Ok(Vec::new());
    }
    let rows =
        services.books.database.query("SELECT name, fingerprint FROM validations", &[], &[Kind::Text; 2]).await?;
    let validated: HashMap<_, _> = rows.iter().map(|row| (row[0].as_str(), row[1].as_str())).collect();
    let query =
        |(name, settings): (&String, _)| StoredQuery::new(services, name, settings, validated.get(&**name).copied());
    Ok(queries.iter().map(query).collect())
}

impl StoredQuery {
    fn new(services: &Services, name: &str, settings: &QuerySettings, validated: Option<&str>) -> Self {
        let (inputs, tables, broken) = match examine(services, settings) {
            Ok((inputs, tables)) => (inputs, tables, None),
            Err(error) => (Vec::new(), Vec::new(), Some(error.to_string())),
        };
        let fingerprint = fingerprint(&settings.sql, &inputs, &tables);
        let state = match (broken, validated) {
            (Some(why), _) => QueryState::Broken(why),
            (None, None) => QueryState::NotValidated,
            (None, Some(validated)) if validated != fingerprint => QueryState::Outdated,
            (None, Some(_)) if settings.enabled => QueryState::Usable,
            (None, Some(_)) => QueryState::SwitchedOff,
        };
        let own = tables.iter().filter(|table| table.class == Class::User);
        Self {
            state,
            definition: Definition::with_inputs(name, &settings.description, &inputs),
            settings: settings.clone(),
            inputs,
            tables: own.map(|table| table.name.clone()).collect(),
            fingerprint,
        }
    }

    /// Tries the query with its defaults, and records whether it ran.
    pub async fn validate(&mut self, services: &Services) -> Result<()> {
        if matches!(self.state, QueryState::Broken(_)) {
            return Ok(());
        }
        let (books, name) = (&services.books, Value::from(self.name()));
        let draft = Draft::new(books.clone(), Arc::new(Grants::operator(&books.catalog)));
        let trial =
            bound(&self.settings.sql, &self.inputs, self.inputs.iter().map(|input| input.field.default.clone()));
        self.state = match services.sql.run(&draft, &Query { most_rows: 1, ..trial }).await {
            Ok(_) => {
                let upsert = "INSERT INTO validations VALUES ($1, $2)
                              ON CONFLICT (name) DO UPDATE SET fingerprint = excluded.fingerprint";
                books.database.execute(upsert, &[name, (&self.fingerprint).into()]).await?;
                if self.settings.enabled { QueryState::Usable } else { QueryState::SwitchedOff }
            }
            Err(Error::Refused(why)) => {
                books.database.execute("DELETE FROM validations WHERE name = $1", &[name]).await?;
                QueryState::Broken(why)
            }
            Err(fault) => return Err(fault),
        };
        Ok(())
    }
}

fn examine(services: &Services, settings: &QuerySettings) -> Result<(Vec<Input>, Vec<Arc<Table>>)> {
    let inputs = Input::declared(&settings.parameters)?;
    let query = bound(&settings.sql, &inputs, std::iter::repeat(Value::Null));
    let shape = services.sql.check(&Grants::operator(&services.books.catalog), &query)?;
    if shape.columns.iter().map(|column| &column.name).collect::<BTreeSet<_>>().len() < shape.columns.len() {
        refuse!("two of its columns have the same name; give one another with AS");
    }
    Ok((inputs, shape.tables))
}

/// Descriptions are left out: they do not change what a query does.
fn fingerprint(sql: &str, inputs: &[Input], tables: &[Arc<Table>]) -> String {
    let field = |field: &Field| format!("{:?} {:?} {:?}", field.name, field.field_type, field.default);
    let table = |it: &Arc<Table>| (it.name.clone(), it.key.clone(), it.fields.iter().map(field).collect::<Vec<_>>());
    let inputs: Vec<_> = inputs.iter().map(|input| (field(&input.field), input.required)).collect();
    let all = serde_json::json!([sql, inputs, tables.iter().map(table).collect::<BTreeSet<_>>()]);
    hex::encode(Sha256::digest(all.to_string()))
}

#[async_trait]
impl Tool for StoredQuery {
    fn definition(&self) -> &Definition {
        &self.definition
    }

    fn tables(&self) -> &[String] {
        &self.tables
    }

    async fn call(&self, arguments: &str, work: &mut Work<'_>) -> Result<String> {
        let Fields(given) = parse_arguments(arguments)?;
        let values = Input::read(&self.inputs, given.iter().map(|(name, text)| (&**name, &**text)))?;
        let rows = work.services.sql.run(work.draft, &bound(&self.settings.sql, &self.inputs, values)).await;
        Ok(answer(self.name(), rows.map(|rows| found(&rows))))
    }
}

impl fmt::Display for QueryState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usable => f.write_str("usable"),
            Self::SwitchedOff => f.write_str("validated, but switched off; set enabled = true"),
            Self::NotValidated => f.write_str("not validated; run `clerkd queries validate`"),
            Self::Outdated => {
                f.write_str("needs revalidating, as it or a table has changed; run `clerkd queries validate`")
            }
            Self::Broken(why) => write!(f, "broken: {why}"),
        }
    }
}
