//! The built-in tools. To add one, write its struct and name it in [`all`].

mod documents;
mod lookup_data;
mod records;
mod run_sql_query;

use std::sync::Arc;

use crate::{Tool, TypedTool, erased};

pub(crate) const DISCARD: &str = records::DiscardRecord::NAME;

pub(crate) fn all() -> Vec<Arc<dyn Tool>> {
    vec![
        erased::<lookup_data::LookupData>(),
        erased::<run_sql_query::RunSqlQuery>(),
        erased::<records::FindRecord>(),
        erased::<records::CreateData>(),
        erased::<records::UpdateField>(),
        erased::<records::UpdateFields>(),
        erased::<records::DiscardRecord>(),
        erased::<documents::CreateSalesDocument>(),
        erased::<documents::CreatePurchaseDocument>(),
        erased::<documents::AddDocumentLine>(),
        erased::<documents::UpdateDocumentLine>(),
    ]
}
