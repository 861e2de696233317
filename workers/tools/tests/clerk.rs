//! An agent without a model: the test makes its calls.

use std::path::Path;

use clerkd_books::{Draft, Result, Verdict};
use clerkd_tools::{Catalogue, Desk, Effect, FileRef, Services, Work};
use serde_json::{Value, json};

use crate::company::{assert_refused, assert_replays, commit};

pub(crate) struct Clerk {
    pub(crate) draft: Draft,
    pub(crate) desk: Desk,
    pub(crate) services: Services,
    pub(crate) catalogue: Catalogue,
    pub(crate) effects: Vec<Effect>,
    /// Made from the edits alone, as after a crash.
    replayed: Draft,
}

impl Clerk {
    pub(crate) async fn new(draft: Draft) -> Self {
        Self::in_folder(draft, Path::new("no project")).await.unwrap()
    }

    pub(crate) async fn in_folder(draft: Draft, folder: &Path) -> Result<Self> {
        Self::configured(draft, folder, "").await
    }

    pub(crate) async fn configured(draft: Draft, folder: &Path, settings: &str) -> Result<Self> {
        let settings = toml::from_str(settings).unwrap();
        let (services, catalogue) = clerkd_tools::open(draft.books.clone(), folder, &settings).await?;
        let replayed = Draft::new(draft.books.clone(), draft.grants.clone());
        Ok(Self { draft, desk: Desk::default(), services, catalogue, effects: Vec::new(), replayed })
    }

    /// Also checks that a refusal changes nothing, and that the journal would restore what a success changes.
    pub(crate) async fn try_call(&mut self, tool: &str, arguments: impl ToString) -> Result<Value> {
        let files = ["Invoice 7.PDF", "photo.jpg"].map(|name| FileRef::new(name.to_owned(), name.into()));
        let (services, draft, desk) = (&self.services, &mut self.draft, &self.desk);
        let work = Work { services, draft, desk, files: &files, idempotency_key: "", effects: Vec::new() };
        let outcome = work.perform(&*self.catalogue.get(tool)?, &arguments.to_string()).await;
        assert!(outcome.is_ok() || self.draft.take_edits().is_empty(), "the refused {tool} left edits");
        assert_replays(&mut self.draft, &mut self.replayed);
        let (result, effects) = outcome?;
        for effect in effects {
            self.desk.apply(&serde_json::from_str(&json!(effect).to_string()).unwrap());
            self.effects.push(effect);
        }
        Ok(serde_json::from_str(&result).unwrap())
    }

    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, &arguments).await.unwrap_or_else(|error| panic!("{tool} {arguments}: {error}"))
    }

    pub(crate) async fn refused(&mut self, tool: &str, arguments: impl ToString, advice: &str) {
        assert_refused(self.try_call(tool, arguments).await, advice);
    }

    pub(crate) async fn set(&mut self, fields: Value) -> Value {
        self.call("update_fields", json!({ "fields": fields })).await
    }

    pub(crate) async fn cannot_set(&mut self, fields: Value, advice: &str) {
        self.refused("update_fields", json!({ "fields": fields }), advice).await;
    }

    pub(crate) async fn set_line(&mut self, number: i64, fields: Value) -> Value {
        self.call("update_document_line", json!({ "line_number": number, "fields": fields })).await
    }

    pub(crate) async fn find(&mut self, table: &str, key: &[&str]) -> Value {
        let parts = (1..).zip(key).map(|(n, part)| (format!("key_value{n}"), *part));
        self.call("find_data_set_as_current_context", parts.chain([("table".into(), table)]).collect()).await
    }

    /// An order from the customer C1 for a chair.
    pub(crate) async fn order(&mut self, reference: &str) -> Value {
        let fields = json!({ "Sell-to Customer No.": "C1", "External Document No.": reference });
        let lines = json!([{ "No.": "CHAIR", "Quantity": 1 }]);
        self.call("create_sales_document", json!({ "type": "order", "fields": fields, "lines": lines })).await
    }

    pub(crate) async fn commit(&mut self) -> Verdict {
        commit(&mut self.draft).await
    }
}

/// Some members of a result, as `a|b|c`; one that is missing is empty.
pub(crate) fn pick(result: &Value, names: &[&str]) -> String {
    let spelt = |name: &&str| match &result[*name] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    names.iter().map(spelt).collect::<Vec<_>>().join("|")
}

/// As [`pick`], for each member of a list.
pub(crate) fn pick_each(list: &Value, names: &[&str]) -> Vec<String> {
    list.as_array().unwrap().iter().map(|member| pick(member, names)).collect()
}
