//! The built-in tools. To add one, write its struct and name it in [`all`].

mod data_model;
mod dimensions;
mod documents;
mod entered;
mod get_skill;
mod journals;
mod lookup_data;
mod mail;
mod records;
mod reports;
mod run_sql_query;
mod sheets;
mod upload;

use std::sync::Arc;

use clerkd_books::Fault;

use crate::{Tool, TypedTool, erased};

pub(crate) const DISCARD: &str = records::DiscardRecord::NAME;

pub(crate) fn all() -> Vec<Arc<dyn Tool>> {
    vec![
        erased::<lookup_data::LookupData>(),
        erased::<run_sql_query::RunSqlQuery>(),
        erased::<data_model::FindTable>(),
        erased::<data_model::GetFields>(),
        erased::<records::FindRecord>(),
        erased::<records::CreateData>(),
        erased::<records::UpdateField>(),
        erased::<records::UpdateFields>(),
        erased::<records::DiscardRecord>(),
        erased::<documents::CreateSalesDocument>(),
        erased::<documents::CreatePurchaseDocument>(),
        erased::<documents::AddDocumentLine>(),
        erased::<documents::UpdateDocumentLine>(),
        erased::<journals::CreateJournalLine>(),
        erased::<journals::CreateItemJournalLine>(),
        erased::<dimensions::GetDimensionSetId>(),
        erased::<reports::GetGlAccountBalances>(),
        erased::<reports::GetReports>(),
        erased::<reports::GetReportParameters>(),
        erased::<reports::RunReport>(),
        erased::<upload::UploadDocument>(),
        erased::<get_skill::GetSkill>(),
        erased::<sheets::CreateNewSheet>(),
        erased::<sheets::UpdateCell>(),
        erased::<sheets::SaveSheet>(),
        erased::<mail::SendEmail>(),
    ]
}

/// Keeps work that may take long off the threads that serve other workloads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::lasting(error.to_string()))
}
