//! Fuzzy lookup, with a verdict that tells the model how far to trust it.

use std::ops::Not;
use std::sync::Arc;

use clerkd_books::{Record, Result, names};
use clerkd_lookup::{Found, Ranking, Verdict, search_fields, search_tables};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Scalar, TypedTool, Work};

const TABLE_LISTS: [&str; 6] = ["table", "tables", "tablelist", "tablemetadata", "allobj", "allobjwithcaption"];
const FIELD_LISTS: [&str; 3] = ["field", "fields", "fieldlist"];
const BLOCKS: [&str; 4] = ["Blocked", "Privacy Blocked", "Sales Blocked", "Purchasing Blocked"];

/// Find records by name, number, GTIN, VAT number, email address or item reference; typos do no harm. Gives the best
/// matches, scored from 0 to 1, and a verdict: sure, close_call, weak or nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LookupData {
    /// Such as Customer, Vendor, Item, G/L Account or Dimension Value. Table and Field list the tables and fields.
    table: Scalar,
    /// One name or number, without a quantity.
    search: Scalar,
}

#[derive(Serialize)]
pub(super) struct Answer {
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<&'static str>,
    matches: Vec<Scored>,
}

#[derive(Serialize)]
struct Scored {
    #[serde(flatten)]
    subject: Subject,
    score: f32,
    #[serde(skip_serializing_if = "Not::not")]
    close_call: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Subject {
    Record {
        #[serde(flatten)]
        record: Arc<Record>,
        #[serde(skip_serializing_if = "Not::not")]
        blocked: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        references: Vec<Arc<Record>>,
    },
    Listed(serde_json::Value),
}

impl TypedTool for LookupData {
    const NAME: &'static str = "lookup_data";
    type Output = Answer;

    async fn run(self, work: &mut Work<'_>) -> Result<Answer> {
        let draft = &*work.draft;
        let is_one_of = |lists: &[&str]| lists.contains(&&*names::plain(&self.table));
        Ok(match draft.table(&self.table) {
            Ok(table) => Answer::new(work.services.lookup.search(draft, &table, &self.search).await?, Subject::record),
            Err(_) if is_one_of(&TABLE_LISTS) => Answer::new(search_tables(draft, &self.search)?, |table| {
                Subject::Listed(
                    serde_json::json!({ "No.": table.number, "Name": table.name, "Description": table.description }),
                )
            }),
            Err(_) if is_one_of(&FIELD_LISTS) => Answer::new(search_fields(draft, &self.search)?, |(table, field)| {
                Subject::Listed(serde_json::json!({ "Table": table.name, "No.": field.number, "Name": field.name }))
            }),
            Err(unknown) => return Err(unknown),
        })
    }
}

impl Subject {
    fn record(Found { record, references }: Found) -> Self {
        let blocked = BLOCKS.iter().any(|field| record.table.has(field) && record.has(field));
        Self::Record { record, blocked, references }
    }
}

impl Answer {
    fn new<T>(ranking: Ranking<T>, subject: impl Fn(T) -> Subject) -> Self {
        let (verdict, advice) = match ranking.verdict {
            Verdict::Sure => ("sure", None),
            Verdict::CloseCall => {
                ("close_call", Some("Several fit, perhaps more than are listed. Choose on other evidence, or ask."))
            }
            Verdict::Weak => (
                "weak",
                Some(
                    "None fits for certain. Take one only if it is clearly the same; or try another name or language.",
                ),
            ),
            Verdict::Nothing => ("nothing", Some("Try another name or a number, or treat it as unknown.")),
        };
        let matches = ranking.matches.into_iter().map(|it| Scored {
            subject: subject(it.found),
            score: (it.score * 100.0).round() / 100.0,
            close_call: it.is_close_call,
        });
        Self { verdict, advice, matches: matches.collect() }
    }
}
