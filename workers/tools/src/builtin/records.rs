//! Finding, creating, changing and discarding the current record.

use clerkd_books::{Class, Link, Record, Result, refuse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entered::Entered;
use crate::{Effect, Fields, Reach, Scalar, TypedTool, Work};

/// Find a record by its primary key and make it the current record. A document's key is its type and number.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FindRecord {
    table: Scalar,
    #[serde(alias = "key_value_1")]
    key_value1: Scalar,
    #[serde(alias = "key_value_2")]
    key_value2: Option<Scalar>,
    #[serde(alias = "key_value_3")]
    key_value3: Option<Scalar>,
    /// The rest of a key with more than three parts.
    #[serde(default)]
    more_key_values: Vec<Scalar>,
}

impl TypedTool for FindRecord {
    const NAME: &'static str = "find_data_set_as_current_context";
    type Output = Record;

    async fn run(self, work: &mut Work<'_>) -> Result<Record> {
        let table = work.draft.table(&self.table)?;
        let first = [self.key_value1, self.key_value2.unwrap_or_default(), self.key_value3.unwrap_or_default()];
        let key = table.parse_key(&[&first[..], &self.more_key_values].concat())?;
        let Some(record) = work.draft.get(&table, &key).await? else {
            refuse!("{} does not exist; the key of {} is {}", Link::new(&table, &key), table.name, table.key_names());
        };
        let mut shown = work.present(record.clone()).await?;
        if table.class != Class::Document {
            work.services.sql.calculate(work.draft, &mut shown).await?;
        }
        work.focus(&record);
        work.draft.remember(&record);
        Ok(shown)
    }
}

/// Create a record with this primary key and make it the current record; set its other fields with update_fields. Not
/// for documents or journal lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateData {
    table: Scalar,
    #[serde(alias = "key_value1")]
    key_value_1: Scalar,
    #[serde(alias = "key_value2")]
    key_value_2: Option<Scalar>,
    /// The rest of a key with more than two parts.
    #[serde(default)]
    more_key_values: Vec<Scalar>,
}

impl TypedTool for CreateData {
    const NAME: &'static str = "create_data";
    const REACH: Reach = Reach::Creates;
    type Output = Record;

    async fn run(self, work: &mut Work<'_>) -> Result<Record> {
        let table = work.draft.table(&self.table)?;
        let first = [self.key_value_1, self.key_value_2.unwrap_or_default()];
        let record = work.draft.create(&table, table.parse_key(&[&first[..], &self.more_key_values].concat())?).await?;
        work.focus(&record);
        work.present(record).await
    }
}

/// Set one field of the current record, and get the record back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UpdateField {
    field: String,
    /// Dates as YYYY-MM-DD, numbers like 1234.5.
    value: Scalar,
}

impl TypedTool for UpdateField {
    const NAME: &'static str = "update_field";
    type Output = Entered;

    async fn run(self, work: &mut Work<'_>) -> Result<Entered> {
        UpdateFields { fields: Some(Fields(vec![(self.field, self.value)])), stated_total: None }.run(work).await
    }
}

/// Set several fields of the current record, and get the record back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UpdateFields {
    /// Field names and values, in any order. Dates as YYYY-MM-DD.
    #[schemars(required)]
    fields: Option<Fields>,
    /// Only to correct a stated_total that you misread. A person then reviews it.
    stated_total: Option<Scalar>,
}

impl TypedTool for UpdateFields {
    const NAME: &'static str = "update_fields";
    type Output = Entered;

    async fn run(self, work: &mut Work<'_>) -> Result<Entered> {
        if self.fields.is_none() && self.stated_total.is_none() {
            refuse!("wrong arguments: missing field `fields`");
        }
        let record = work.context().await?;
        let record = work.draft.update(&record, &self.fields.unwrap_or_default().0).await?;
        Entered::new(work, record, Vec::new(), self.stated_total).await
    }
}

/// Take back the current record, or one of its lines, if this workload made it; or else the changes made to it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DiscardRecord {
    /// Take back only this line of the current document or journal.
    #[schemars(with = "Option<i64>")]
    line_number: Option<Scalar>,
}

#[derive(Serialize)]
pub(super) struct Discarded {
    discarded: String,
}

impl TypedTool for DiscardRecord {
    const NAME: &'static str = "discard_record";
    type Output = Discarded;

    async fn run(self, work: &mut Work<'_>) -> Result<Discarded> {
        let context = work.context().await?;
        let record = match self.line_number {
            Some(number) => work.draft.line(&context, number.integer("line_number")?).await?,
            None => context.clone(),
        };
        work.draft.discard(&record).await?;
        if record.link() == context.link() {
            work.effects.push(Effect::Focus(None));
        }
        Ok(Discarded { discarded: record.to_string() })
    }
}
