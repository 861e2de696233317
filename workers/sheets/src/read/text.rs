//! CSV files, in any encoding and with any of the usual separators.

use std::io::{self, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::grid::{Grid, MAX_COLUMNS, MAX_ROW_BYTES, Row, Source, Visit};
use crate::error::{Error, Result, refuse};
use crate::write::could_run;

const SEPARATORS: [u8; 4] = *b",;\t|";
const CHUNK: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    source: Source<'a>,
    encoding: &'static Encoding,
    pub(super) separator: u8,
}

impl<'a> Text<'a> {
    pub(super) fn open(source: Source<'a>, encoding: Option<&str>) -> Result<Self> {
        let encoding = match encoding.map(|label| (label, Encoding::for_label(label.as_bytes()))) {
            None => likely_encoding(source)?,
            Some((_, Some(encoding))) => encoding,
            Some((label, None)) => refuse!("there is no encoding {label}; name one such as utf-8 or windows-1252"),
        };
        let with = |separator| Self { source, encoding, separator };
        let mut start = Vec::new();
        with(b',').decoded()?.0.take(6).read_to_end(&mut start)?;
        if let [b's', b'e', b'p', b'=', separator, b'\r' | b'\n'] = start[..] {
            return Ok(with(separator));
        }
        // The first of equals wins. A file that no separator can read is refused when it is scanned.
        let best = SEPARATORS
            .into_iter()
            .rev()
            .max_by_key(|separator| regularity(&with(*separator).top().unwrap_or_default()));
        Ok(with(best.unwrap_or(b',')))
    }

    /// The file as UTF-8, and its size before that. Bytes that claim to be UTF-8 are checked later, not replaced.
    fn decoded(&self) -> Result<(impl Read + 'a, u64)> {
        let (input, size) = self.source.open()?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8));
        Ok((decoder.bom_override(true).strip_bom(true).utf8_passthru(true).build(input), size))
    }
}

fn likely_encoding(source: Source<'_>) -> Result<&'static Encoding> {
    let (mut input, _) = source.open()?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut chunk, mut telling_chunks) = (Vec::new(), 0);
    while telling_chunks < 4 {
        chunk.clear();
        let last = (&mut input).take(CHUNK).read_to_end(&mut chunk)? == 0;
        telling_chunks += usize::from(detector.feed(&chunk, last));
        if last {
            break;
        }
    }
    // A Western European hint settles short files as Windows-1252.
    Ok(detector.guess(Some(b"dk"), Utf8Detection::Allow))
}

/// How many rows share the most common width of two or more, and that width.
fn regularity(rows: &[Row]) -> (usize, usize) {
    let widths = || rows.iter().map(Row::width).filter(|width| *width > 1);
    widths().map(|width| (widths().filter(|other| *other == width).count(), width)).max().unwrap_or_default()
}

impl Grid for Text<'_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        let (text, size) = self.decoded()?;
        let tidy = Tidy {
            text: text.chain(&b"\n"[..]),
            separator: self.separator,
            place: Place::Start,
            previous: 0,
            row: 1,
            row_bytes: 0,
        };
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.separator).has_headers(false).flexible(true).buffer_capacity(CHUNK as usize);
        let mut reader = builder.from_reader(tidy);
        let (mut record, mut row, mut lines_in_cells) = (csv::StringRecord::new(), Row::default(), 0);
        while reader.read_record(&mut record).map_err(unreadable)? {
            lines_in_cells += record.as_slice().bytes().filter(|byte| *byte == b'\n').count() as u64;
            let position = reader.position();
            row.restart(position.line() - 1 - lines_in_cells, position.byte() as f64 / size as f64);
            if record.len() > MAX_COLUMNS {
                refuse!("row {} has more than {MAX_COLUMNS} columns", row.number);
            }
            record.iter().for_each(|cell| row.push(unwrapped(cell), false));
            let is_remark = row.number == 1 && row.cell(0).starts_with("sep=");
            if row.bytes() > 0 && !is_remark && visit(&row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// Takes off what keeps Excel from dropping zeros, `="007"`, or from running text as a formula, `'=1+1`.
fn unwrapped(cell: &str) -> &str {
    let literal = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|text| !text.contains('"'));
    literal.or_else(|| cell.strip_prefix('\'').filter(|text| could_run(text))).unwrap_or(cell)
}

fn unreadable(error: csv::Error) -> Error {
    Error::Refused(match error.kind() {
        csv::ErrorKind::Utf8 { pos: Some(position), .. } => {
            format!("line {} is not UTF-8; save the file as CSV UTF-8, or give --encoding", position.line())
        }
        _ => error.to_string(),
    })
}

/// Does what the csv crate leaves undone: it unifies line ends, drops spaces before an opening quote, and refuses
/// binary data, an endless row and a quote that is never closed.
struct Tidy<R> {
    text: R,
    separator: u8,
    place: Place,
    previous: u8,
    row: u64,
    row_bytes: usize,
}

/// Where in a cell the next byte is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Plain,
    Quoted,
    AfterQuote,
}

impl<R> Tidy<R> {
    fn pass(&mut self, byte: u8) -> Option<u8> {
        let byte = match (std::mem::replace(&mut self.previous, byte), byte) {
            (b'\r', b'\n') => return None,
            (_, b'\r') => b'\n',
            _ => byte,
        };
        self.row_bytes += 1;
        self.place = match (self.place, byte) {
            (Place::Quoted, b'"') => Place::AfterQuote,
            (Place::Quoted, _) | (Place::Start | Place::AfterQuote, b'"') => Place::Quoted,
            (_, b'\n') => {
                (self.row, self.row_bytes) = (self.row + 1, 0);
                Place::Start
            }
            _ if byte == self.separator => Place::Start,
            (Place::Start, b' ') => return None,
            _ => Place::Plain,
        };
        Some(byte)
    }
}

impl<R: Read> Read for Tidy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.text.read(buffer)?, 0);
            if buffer[..read].contains(&0) {
                return Err(io::Error::other("the file is damaged, or not a table; save it as CSV UTF-8 or .xlsx"));
            }
            for at in 0..read {
                if let Some(byte) = self.pass(buffer[at]) {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            let endless = self.row_bytes > MAX_ROW_BYTES;
            let trouble = match self.place {
                Place::Quoted if endless || read == 0 => "opens a quotation mark that is never closed",
                _ if endless => "is longer than 1 MB",
                _ if kept == 0 && read > 0 => continue,
                _ => return Ok(kept),
            };
            return Err(io::Error::other(format!("row {} {trouble}", self.row)));
        }
    }
}
