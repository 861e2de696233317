//! A file's rows, cut into children.
//!
//! The cells wait in a temporary file, so memory holds only a few numbers for each row. The same file and the same
//! [`Split`] always give the same children, which is what lets a batch resume by reading it again.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use clerkd_books::names;
use clerkd_sheets::{Error, ReadOptions, Reader, Result, Source};
use foldhash::HashMap;
use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::Split;

/// Excel's own limit.
const MOST_ROWS: usize = (1 << 20) - 1;
/// Of one child's rows, as JSON.
const MOST_CHILD_BYTES: usize = 1 << 20;

pub(crate) struct Rows {
    pub(crate) headers: Vec<String>,
    /// What the reader has passed over, such as a row of totals.
    pub(crate) notes: Vec<String>,
    /// Each row as a JSON array, and where each begins.
    spool: File,
    starts: Vec<u64>,
    child_of: Vec<u32>,
    /// The rows, sorted by child.
    by_child: Vec<u32>,
}

impl Rows {
    /// It blocks.
    pub(crate) fn read(bytes: &[u8], split: &Split) -> Result<Self> {
        let Split { sheet, header_row, decimal, dates, encoding, verbatim, .. } = split.clone();
        let options = ReadOptions { sheet, header_row, decimal, dates, encoding, verbatim };
        let reader = Reader::open(Source::Bytes(bytes), &options)?;
        let headers = reader.headers().to_vec();
        let unknown =
            |name: &String| Error::Refused(names::unknown("column", name, headers.iter().map(String::as_str)));
        let group_by =
            split.group_by.as_ref().map(|name| reader.column(name).ok_or_else(|| unknown(name))).transpose()?;
        let (each, keys) =
            (split.rows.map_or(1, u32::from), headers.iter().map(|header| header.len() + 3).sum::<usize>());

        let mut spool = BufWriter::new(tempfile::tempfile()?);
        let (mut starts, mut child_of, mut sizes) = (vec![0], Vec::new(), Vec::<u32>::new());
        let (mut groups, mut json) = (HashMap::default(), Vec::new());
        let notes = reader.read(|row| {
            let refuse = |why: String| Err(Error::Refused(format!("row {}: {why}", row.number)));
            let child = match group_by.map(|column| (&headers[column], row.cell(column))) {
                _ if child_of.len() >= MOST_ROWS => return refuse(format!("a batch has at most {MOST_ROWS} rows")),
                Some((column, "")) => return refuse(format!("{column} is blank, so the row belongs to no group")),
                Some((_, value)) => *groups.entry(fingerprint(value)).or_insert(sizes.len() as u32),
                None => child_of.len() as u32 / each,
            };
            json.clear();
            serde::Serializer::collect_seq(&mut serde_json::Serializer::new(&mut json), row.cells())
                .map_err(io::Error::from)?;
            sizes.resize(sizes.len().max(child as usize + 1), 0);
            let size = sizes[child as usize] as usize + json.len() + keys;
            if size > MOST_CHILD_BYTES {
                return refuse(format!(
                    "its child would get more than {} MiB of rows; split it finer",
                    MOST_CHILD_BYTES >> 20
                ));
            }
            sizes[child as usize] = size as u32;
            child_of.push(child);
            starts.push(starts[starts.len() - 1] + json.len() as u64);
            Ok(spool.write_all(&json)?)
        })?;

        let mut by_child: Vec<_> = (0..child_of.len() as u32).collect();
        by_child.sort_by_key(|row| child_of[*row as usize]);
        Ok(Self { headers, notes, spool: spool.into_inner().map_err(io::Error::from)?, starts, child_of, by_child })
    }

    pub(crate) fn children(&self) -> usize {
        self.by_child.last().map_or(0, |row| self.child_of[*row as usize] as usize + 1)
    }

    /// The child of each row, in the file's order.
    pub(crate) fn owners(&self) -> &[u32] {
        &self.child_of
    }

    pub(crate) fn cells(&self, row: usize) -> io::Result<Vec<String>> {
        let mut json = vec![0; (self.starts[row + 1] - self.starts[row]) as usize];
        self.spool.read_exact_at(&mut json, self.starts[row])?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// A child's rows, as one JSON array of objects.
    pub(crate) fn json(&self, child: usize) -> io::Result<String> {
        let owner = |row: &u32| self.child_of[*row as usize] as usize;
        let own = self.by_child[self.by_child.partition_point(|row| owner(row) < child)..].iter();
        let object = |row: &u32| Ok(self.headers.iter().zip(self.cells(*row as usize)?).collect::<IndexMap<_, _>>());
        Ok(serde_json::to_string(
            &own.take_while(|row| owner(row) == child).map(object).collect::<io::Result<Vec<_>>>()?,
        )?)
    }
}

/// Values that differ only in case are one group, as they are one code in the books.
fn fingerprint(value: &str) -> [u8; 12] {
    let hash = Sha256::digest(value.to_uppercase());
    std::array::from_fn(|index| hash[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_goes_to_exactly_one_child_with_the_rest_of_its_group() {
        for seed in 0..40 {
            let mut chance = fastrand::Rng::with_seed(seed);
            let groups: Vec<_> =
                (0..chance.usize(1..60)).map(|_| chance.choice(['a', 'A', 'b', 'c', 'd']).unwrap()).collect();
            let csv: String = groups.iter().enumerate().map(|(row, group)| format!("r{row},{group}\n")).collect();
            let every = chance.u32(1..5);
            let splits = [
                Split { group_by: Some("group".into()), ..Split::default() },
                Split { rows: every.try_into().ok(), ..Split::default() },
            ];
            for split in splits {
                let mut wanted = IndexMap::<_, Vec<_>>::new();
                for (row, group) in (0..).zip(&groups) {
                    let child = if split.rows.is_some() { row / every } else { group.to_ascii_lowercase().into() };
                    wanted.entry(child).or_default().push(format!(r#"{{"Row":"r{row}","Group":"{group}"}}"#));
                }
                let rows = Rows::read(format!("Row,Group\n{csv}").as_bytes(), &split).unwrap();
                let children: Vec<_> = (0..rows.children()).map(|child| rows.json(child).unwrap()).collect();
                let wanted: Vec<_> = wanted.values().map(|rows| format!("[{}]", rows.join(","))).collect();
                assert_eq!(children, wanted, "seed {seed}");
            }
        }
    }
}
