//! Every report of a project: finding one, its request page, and running it.

use std::path::Path;
use std::sync::Arc;

use clerkd_books::{Catalog, Draft, Fault, Grants, Record, Result, names, refuse};
use clerkd_sql::Sql;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::own::Own;
use crate::page::Page;
use crate::pdf::Printer;
use crate::standard::Standard;
use crate::{Company, Pdf, Report, ReportSettings, Source, financial};

const MOST_ROWS: usize = 100_000;

pub struct Reports {
    printer: Arc<Printer>,
    first_month: u32,
    own: Vec<Own>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[serde(alias = "Report")]
    Report,
    #[serde(alias = "FinancialReport", alias = "financialReport", alias = "financial_report")]
    FinancialReport,
}

#[derive(Debug, Serialize)]
pub struct Listing {
    pub provider: Provider,
    pub reportno: String,
    pub name: String,
    pub description: String,
}

enum Definition<'a> {
    Standard(Standard),
    Own(&'a Own),
    Financial(Arc<Record>),
}

impl Reports {
    /// Checks the user's reports, and reads the fonts, whose paths are relative to `folder`.
    pub fn new(
        company: &Company,
        own: &IndexMap<String, ReportSettings>,
        folder: &Path,
        catalog: &Catalog,
        sql: &Sql,
    ) -> Result<Self> {
        let first_month = company.fiscal_year_starts.unwrap_or(1);
        if !(1..=12).contains(&first_month) {
            refuse!("[company]: fiscal_year_starts is a month, from 1 to 12");
        }
        let printer = Printer::new(company, folder).map_err(|error| error.within("[company]"))?;
        let mut reports = Self { printer: Arc::new(printer), first_month, own: Vec::new() };
        for (name, settings) in own {
            let standard = Standard::ALL.iter().map(|report| report.number());
            if standard.chain(reports.own.iter().map(|own| &*own.page.id)).any(|id| id.eq_ignore_ascii_case(name)) {
                refuse!("[reports.{name}]: there is already a report {name}; choose another name");
            }
            let report = Own::new(name, settings, sql, &Grants::operator(catalog));
            reports.own.push(report.map_err(|error| error.within(format!("[reports.{name}]")))?);
        }
        Ok(reports)
    }

    /// The reports whose tables the acting agent may read.
    pub async fn list(&self, source: Source<'_>) -> Result<Vec<Listing>> {
        let mut listings = Vec::new();
        for provider in [Provider::Report, Provider::FinancialReport] {
            for (page, _) in self.visible(source, provider).await? {
                listings.push(Listing { provider, reportno: page.id, name: page.name, description: page.description });
            }
        }
        Ok(listings)
    }

    pub async fn request_page(&self, source: Source<'_>, provider: Provider, number: &str) -> Result<String> {
        let (mut page, definition) = self.find(source, provider, number).await?;
        if let (Definition::Standard(report), Some(item)) = (definition, &mut page.item) {
            item.default = report.default_filter(source).await?;
        }
        page.xml(source.draft)
    }

    /// With no XML, it runs the request page as it comes.
    pub async fn run(&self, source: Source<'_>, provider: Provider, number: &str, xml: &str) -> Result<Report> {
        let (page, definition) = self.find(source, provider, number).await?;
        let request = match xml.trim() {
            "" => page.read(&self.request_page(source, provider, number).await?, source.draft)?,
            xml => page.read(xml, source.draft)?,
        };
        let title = if let Definition::Standard(report) = definition { report.title() } else { None };
        let sections = match definition {
            Definition::Standard(report) => report.run(source, &request).await?,
            Definition::Own(report) => report.run(source, &request).await?,
            Definition::Financial(record) => financial::run(source, &record, &request, self.first_month).await?,
        };
        let report = Report { title: title.map_or(page.name, str::to_owned), sections };
        if report.rows() > MOST_ROWS {
            refuse!("the report would have {} rows, and may have {MOST_ROWS}; narrow its filters", report.rows());
        }
        Ok(report)
    }

    pub async fn print(&self, report: Arc<Report>) -> Result<Pdf> {
        let printer = self.printer.clone();
        let printed = tokio::task::spawn_blocking(move || printer.print(&report)).await;
        printed.map_err(|error| Fault::lasting(format!("the PDF could not be made: {error}")))?
    }

    async fn find(&self, source: Source<'_>, provider: Provider, number: &str) -> Result<(Page, Definition<'_>)> {
        let mut visible = self.visible(source, provider).await?;
        let by_number = visible.iter().position(|(page, _)| page.id.eq_ignore_ascii_case(number.trim()));
        match by_number
            .or_else(|| visible.iter().position(|(page, _)| names::plain(&page.name) == names::plain(number)))
        {
            Some(position) => Ok(visible.swap_remove(position)),
            None => refuse!(
                "that provider has no report \"{}\" that you may run; get_reports gives each provider and reportno",
                names::shortened(number)
            ),
        }
    }

    async fn visible(&self, source: Source<'_>, provider: Provider) -> Result<Vec<(Page, Definition<'_>)>> {
        let draft = source.draft;
        let mut all = Vec::new();
        if provider == Provider::Report {
            all.extend(Standard::ALL.map(|report| (report.page(draft.today), Definition::Standard(report))));
            all.extend(self.own.iter().map(|own| (own.page.clone(), Definition::Own(own))));
        } else if let Ok(table) = draft.table(financial::REPORTS) {
            for record in draft.find(&table, &[]).await? {
                all.push((financial::page(&record, draft.today, self.first_month), Definition::Financial(record)));
            }
        }
        all.retain(|(page, _)| may_read(draft, page));
        Ok(all)
    }
}

fn may_read(draft: &Draft, page: &Page) -> bool {
    page.tables.iter().all(|table| draft.grants.reads(&draft.books.catalog[table]))
}
