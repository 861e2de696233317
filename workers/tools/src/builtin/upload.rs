//! Attaching a workload's file to a record.

use std::sync::Arc;

use clerkd_books::{Record, Result, names, refuse};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Scalar, TypedTool, Work};

/// Attach one of the workload's files to the current record.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UploadDocument {
    file_name: Scalar,
}

impl TypedTool for UploadDocument {
    const NAME: &'static str = "upload_document_to_current_datacontext";
    type Output = Arc<Record>;

    async fn run(self, work: &mut Work<'_>) -> Result<Arc<Record>> {
        let (name, files) = (self.file_name.trim(), work.files);
        let in_any_case = || files.iter().find(|file| file.name.to_lowercase() == name.to_lowercase());
        let file = match files.iter().find(|file| file.name == name).or_else(in_any_case) {
            Some(file) => file,
            None if files.is_empty() => refuse!("no file came with this workload, so there is none to attach"),
            None => refuse!("{}", names::unknown("file", name, files.iter().map(|file| &*file.name))),
        };
        let record = work.context().await?;
        work.draft.attach(&record, &file.name, &file.hash).await
    }
}
