//! Writes a whole table to a file that `import` reads back the same.

use std::path::Path;
use std::sync::Arc;

use clerkd_books::{Books, Table};
use futures_util::TryStreamExt;

use crate::{Result, TableWriter};

/// Writes the stored fields of every record, in key order, and counts the records.
pub async fn export(books: &Books, table: &Arc<Table>, path: &Path) -> Result<u64> {
    let (positions, names): (Vec<_>, Vec<_>) = table.stored().map(|(position, field)| (position, &field.name)).unzip();
    let mut writer = TableWriter::create(path, &names)?;
    let mut records = books.scan(table);
    while let Some(record) = records.try_next().await? {
        writer.write(positions.iter().map(|position| &record.values[*position]))?;
    }
    writer.finish()
}
