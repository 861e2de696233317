//! Files attached to records. An attachment names its file by hash; the content is stored elsewhere.

use std::sync::Arc;

use chrono::{SubsecRound, Utc};
use clerkd_db::Value;

use crate::numbers::Counter;
use crate::{Class, Draft, Kind, Record, Result, Side};

const ATTACHMENTS: &str = "Document Attachment";
const FILE_TYPES: [(&str, &[&str]); 7] = [
    ("Image", &["jpg", "jpeg", "png", "gif", "bmp", "tif", "tiff", "webp"]),
    ("PDF", &["pdf"]),
    ("Word", &["doc", "docx"]),
    ("Excel", &["xls", "xlsx"]),
    ("PowerPoint", &["ppt", "pptx"]),
    ("Email", &["eml", "msg"]),
    ("XML", &["xml"]),
];

impl Draft {
    /// Attaching counts as changing the record. A file that the record already has is not attached again.
    pub async fn attach(&mut self, record: &Arc<Record>, file_name: &str, hash: &str) -> Result<Arc<Record>> {
        self.require_right_to_change(&record.table)?;
        let (table, owner) = (self.books.catalog[ATTACHMENTS].clone(), owner(record));
        let wanted = table.key_fields().map(|field| &*field.name).zip(owner.clone());
        let wanted: Vec<_> = wanted.chain([("Document Reference ID", hash.into())]).collect();
        if let Some(attached) = self.find(&table, &wanted).await?.pop() {
            return Ok(attached);
        }
        let id = self.next_number(&Counter::of(&table, "ID", 1, Vec::new())).await?;
        let mut attachment = Record::blank(&table, &[&owner[..], &[id.into()]].concat());
        let (name, extension) = file_name.rsplit_once('.').unwrap_or((file_name, ""));
        let extension = extension.to_lowercase();
        let file_type = FILE_TYPES.iter().find(|(_, extensions)| extensions.contains(&&*extension));
        attachment.fill("File Name", name.chars().take(250).collect::<String>());
        attachment.fill("File Extension", extension.chars().take(30).collect::<String>());
        attachment.fill("File Type", file_type.map_or("Other", |(name, _)| name));
        attachment.fill("Document Reference ID", hash);
        attachment.fill("Attached Date", Utc::now().trunc_subsecs(3));

        if let Some(side) = Side::of(&record.table).filter(|_| record.table.class == Class::DocumentLine) {
            let header = self.header_of(side, record).await?;
            self.touch(&header, &record.table);
        }
        self.touch(record, &record.table);
        self.insert(attachment)
    }

    pub(crate) fn new_attachments(&self, record: &Record) -> Vec<Arc<Record>> {
        self.changes_under(&self.books.catalog[ATTACHMENTS], &owner(record)).cloned().collect()
    }

    /// Takes back whatever the draft does to a record, with what it attaches to it.
    pub(crate) fn revert_with_attachments(&mut self, record: &Record) {
        self.new_attachments(record).iter().for_each(|attachment| self.revert(attachment));
        self.revert(record);
    }
}

/// The record as an attachment's key names it: Table ID, No., Document Type and Line No. The parts of its key that
/// have no field there share No.
fn owner(record: &Record) -> [Value; 4] {
    let (mut number, mut document_type, mut line) = (Vec::new(), "Quote".into(), 0.into());
    for (field, value) in record.table.key_fields().zip(record.key()) {
        match &*field.name {
            "Document Type" if Side::of(&record.table).is_some() => document_type = value,
            "Line No." if field.kind() == Kind::Integer => line = value,
            _ => number.push(value.to_string()),
        }
    }
    [i64::from(record.table.number).into(), number.join("|").into(), document_type, line]
}
