//! Finding and running reports, and the balances of G/L accounts.

use std::sync::Arc;

use clerkd_books::{Error, Result, names, spelling};
use clerkd_reports::{AccountBalance, Listing, Provider, Report, Source, account_balances};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::blocking;
use crate::{Effect, FileRef, Scalar, TypedTool, Work};

const MOST_WORDS: usize = 20;
const MOST_LISTED: usize = 50;
const MOST_TOTALS: usize = 40;
const MOST_MARKDOWN: usize = 24_000;
const MOST_ACCOUNTS: usize = 1000;

fn source<'a>(work: &'a Work<'_>) -> Source<'a> {
    Source { sql: &work.services.sql, draft: work.draft, context: work.desk.context.as_ref() }
}

/// Find reports and financial reports. Each match has the provider and reportno that the other report tools take.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetReports {
    /// Words from the name or description; empty for all.
    search: Scalar,
}

impl TypedTool for GetReports {
    const NAME: &'static str = "get_reports";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let mut all = work.services.reports.list(source(work)).await?;
        let stems: Vec<_> = stems(&self.search).filter(|stem| stem != "report").take(MOST_WORDS).collect();
        let best = all.iter().map(|listing| likeness(listing, &stems)).max().unwrap_or(0);
        if best == 0 && !stems.is_empty() {
            let names: Vec<_> = all.iter().take(MOST_LISTED).map(|listing| &listing.name).collect();
            return Ok(json!({ "matches": [], "names_to_search_for": names }));
        }
        all.retain(|listing| 2 * likeness(listing, &stems) >= best);
        all.sort_by_cached_key(|listing| std::cmp::Reverse(likeness(listing, &stems)));
        let mut answer = json!({ "matches": all[..all.len().min(MOST_LISTED)] });
        if all.len() > MOST_LISTED {
            answer["note"] = format!("these are {MOST_LISTED} of {}; search with more words", all.len()).into();
        }
        Ok(answer)
    }
}

/// The first letters of each word, so that "receivables" finds "Receivable".
fn stems(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| names::plain(word).trim_end_matches('s').chars().take(6).collect())
}

/// A word counts for more in the name than in the description.
fn likeness(listing: &Listing, wanted: &[String]) -> usize {
    let hits = |text: &str| {
        let alike = |wanted: &String, own: String| own == *wanted || (wanted.len() > 2 && own.starts_with(wanted));
        wanted.iter().filter(|wanted| stems(text).any(|own| alike(wanted, own))).count()
    };
    2 * hits(&format!("{} {}", listing.reportno, listing.name)) + hits(&listing.description)
}

/// Get a report's request page: XML with its options and filters, filled with defaults, to adapt for run_report.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetReportParameters {
    provider: Provider,
    reportno: Scalar,
}

impl TypedTool for GetReportParameters {
    const NAME: &'static str = "get_report_parameters";
    type Output = String;

    async fn run(self, work: &mut Work<'_>) -> Result<String> {
        work.services.reports.request_page(source(work), self.provider, &self.reportno).await
    }
}

/// Run a report and save it to Agent Work. With text you get it as Markdown; with PDF, the file's name and the totals.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunReport {
    provider: Provider,
    format: Format,
    reportno: Scalar,
    /// The request page from get_report_parameters, as XML text. Empty for the defaults.
    parameters: String,
}

#[derive(Deserialize, JsonSchema)]
enum Format {
    #[serde(rename = "text", alias = "Text", alias = "TEXT")]
    Text,
    #[serde(rename = "PDF", alias = "pdf", alias = "Pdf")]
    Pdf,
}

impl TypedTool for RunReport {
    const NAME: &'static str = "run_report";
    type Output = Value;

    async fn run(self, work: &mut Work<'_>) -> Result<Value> {
        let reports = &work.services.reports;
        let report = Arc::new(reports.run(source(work), self.provider, &self.reportno, &self.parameters).await?);
        let totals: Vec<_> = report.totals().take(MOST_TOTALS).collect();
        let mut notes = Vec::new();
        let (mut answer, file) = match self.format {
            Format::Text => {
                let shared = report.clone();
                let markdown = blocking(move || shared.markdown()).await?;
                let start = &markdown[..markdown.floor_char_boundary(MOST_MARKDOWN)];
                let answer = if start.len() == markdown.len() {
                    json!({ "markdown": markdown })
                } else {
                    notes.push(format!("This is only the start; the file has all {} rows.", report.rows()));
                    let whole_lines = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
                    json!({ "markdown": whole_lines, "truncated": true, "totals": totals })
                };
                (answer, file(&report, "md", markdown.into()))
            }
            Format::Pdf => {
                let pdf = reports.print(report.clone()).await?;
                notes.extend(report.notes().cloned());
                if !pdf.missing.is_empty() {
                    notes.push(format!(
                        "No font has the characters {}, so they are printed as boxes. Tell the user, who can add a \
                         font to [company] fonts.",
                        names::shortened(&pdf.missing)
                    ));
                }
                (json!({ "pages": pdf.pages, "totals": totals }), file(&report, "pdf", pdf.bytes))
            }
        };
        if answer.get("totals").is_some() && report.totals().nth(MOST_TOTALS).is_some() {
            notes.push(format!("These are the first {MOST_TOTALS} totals."));
        }
        answer["file"] = file.name.clone().into();
        if !notes.is_empty() {
            answer["note"] = notes.join(" ").into();
        }
        work.effects.push(Effect::File(file));
        Ok(answer)
    }
}

/// The name ends with a piece of the content's hash, so one report never takes the place of another.
fn file(report: &Report, extension: &str, bytes: Vec<u8>) -> FileRef {
    let file = FileRef::new(String::new(), bytes.into());
    let ending = format!("{}.{extension}", &file.hash[..10]);
    FileRef { name: FileRef::safe_name(&report.name().replace('/', "-"), &ending), ..file }
}

/// Get each G/L account's Net Change within the dates, its Balance at Date on the last of them, and its Balance over
/// all dates. Accounts with only zeros are left out.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetGlAccountBalances {
    /// YYYY-MM-DD
    start_date: String,
    /// YYYY-MM-DD
    end_date: String,
    /// A filter on the account's No., such as 6000..6999|7100.
    account_filter: Option<Scalar>,
}

#[derive(Serialize)]
pub(super) struct Balances {
    accounts: Vec<AccountBalance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl TypedTool for GetGlAccountBalances {
    const NAME: &'static str = "get_gl_account_balances";
    type Output = Balances;

    async fn run(self, work: &mut Work<'_>) -> Result<Balances> {
        let date = |name: &str, text: &str| {
            spelling::date(text).map_err(|why| Error::Refused(format!("{name}: \"{}\" {why}", names::shortened(text))))
        };
        let period = (date("start_date", &self.start_date)?, date("end_date", &self.end_date)?);
        let mut accounts = account_balances(source(work), period, &self.account_filter.unwrap_or_default()).await?;
        let note = (accounts.len() > MOST_ACCOUNTS)
            .then(|| format!("these are the first {MOST_ACCOUNTS} of {}; use account_filter", accounts.len()));
        accounts.truncate(MOST_ACCOUNTS);
        Ok(Balances { accounts, note })
    }
}
