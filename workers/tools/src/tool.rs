//! What a tool is.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use clerkd_books::{Fault, Result};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Work, parse_arguments};

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub parameters: serde_json::Value,
}

/// How far a call reaches, which decides whether it may run twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It changes nothing, or nothing but the draft and the desk.
    Draft,
    /// It adds records to the draft, so its agent also gets `discard_record`.
    Creates,
    /// It adds a mail to the draft, so it is offered only if the workload has recipients.
    Mails,
    /// It changes something outside, and is declared safe to repeat.
    Repeatable,
    /// It changes something outside. After a crash a person must say whether it happened.
    Once,
}

#[async_trait]
pub trait Tool: Send + Sync {
    fn name(&self) -> &str {
        &self.definition().name
    }

    fn definition(&self) -> &Definition;

    fn reach(&self) -> Reach {
        Reach::Draft
    }

    /// Whether its result comes from outside clerkd, so that a replay takes the recorded one.
    fn is_outside(&self) -> bool {
        matches!(self.reach(), Reach::Repeatable | Reach::Once)
    }

    /// The tables that having this tool lets an agent read.
    fn tables(&self) -> &[String] {
        &[]
    }

    /// Takes the arguments as JSON text, and gives the result as JSON text.
    async fn call(&self, arguments: &str, work: &mut Work<'_>) -> Result<String>;
}

/// A tool written as one struct: its fields are the parameters, and its doc comments the descriptions.
pub trait TypedTool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const REACH: Reach = Reach::Draft;
    type Output: Serialize;

    fn run(self, work: &mut Work<'_>) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// The tool in the form that a [`Catalogue`](crate::Catalogue) holds.
pub fn erased<T: TypedTool>() -> Arc<dyn Tool> {
    Arc::new(Erased::<T>(OnceLock::new(), PhantomData))
}

struct Erased<T>(OnceLock<Definition>, PhantomData<fn(T)>);

#[async_trait]
impl<T: TypedTool> Tool for Erased<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn definition(&self) -> &Definition {
        self.0.get_or_init(|| Definition::of::<T>(T::NAME))
    }

    fn reach(&self) -> Reach {
        T::REACH
    }

    async fn call(&self, arguments: &str, work: &mut Work<'_>) -> Result<String> {
        let output = parse_arguments::<T>(arguments)?.run(work).await?;
        Ok(serde_json::to_string(&output).map_err(Fault::from)?)
    }
}

impl Definition {
    /// The schema is the plainest that says it all: every provider takes it, and every request pays for it.
    pub fn of<T: JsonSchema>(name: &str) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema =
            settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<T>();
        let description =
            schema.remove("description").and_then(|text| text.as_str().map(str::to_owned)).unwrap_or_default();
        schema.ensure_object().entry("properties").or_insert_with(|| serde_json::json!({}));
        Self { name: name.to_owned(), description, parameters: schema.to_value() }
    }
}

fn simplify(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| !matches!(&**key, "title" | "format" | "default") && *value != false);
    if let Some(kind) = schema.get("type").and_then(|kinds| kinds.as_array()?.first().cloned()) {
        schema["type"] = kind;
    }
    if let Some(members) = schema.get_mut("enum").and_then(|members| members.as_array_mut()) {
        members.retain(|member| !member.is_null());
    }
    if let Some(text) = schema.get("description").and_then(|text| text.as_str()) {
        schema["description"] = text.replace('\n', " ").into();
    }
}
