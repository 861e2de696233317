//! Results for people and for programs.
//!
//! Invariant: text from workloads, models and the books never reaches a terminal with its control characters.

mod timeline;
mod workload;

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use chrono::{DateTime, Utc};
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

pub(crate) use self::timeline::call_names;
pub(crate) use self::workload::{Detail, Overview};

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints the value as JSON, or else the text that is made of it.
    pub(crate) fn print<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<()> {
        let text = if self.json { serde_json::to_string(value)? } else { harmless(for_people(value).trim_end()) };
        Ok(writeln!(std::io::stdout().lock(), "{text}")?)
    }
}

/// A line on standard error.
pub(crate) fn remark(text: impl Display) {
    let _ = writeln!(std::io::stderr().lock(), "{}", harmless(&text.to_string()));
}

fn harmless(text: &str) -> String {
    text.replace('\r', "").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

pub(crate) fn time(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}

fn indented(text: &str, by: usize) -> String {
    text.lines().map(|line| format!("{:by$}{line}", "")).collect::<Vec<_>>().join("\n")
}

/// The text on one line, cut to `most` characters.
pub(crate) fn one_line(text: &str, most: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut letters = words.flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let line: String = letters.by_ref().take(most).collect();
    if letters.next().is_some() { line + "…" } else { line }
}

/// The text as one word of a shell command, for commands that a person is invited to copy.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Aligned columns; those that hold only numbers are set to the right.
pub(crate) fn table(header: &[impl ToString], rows: Vec<Vec<String>>) -> String {
    let is_number = |cell: &String| cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-');
    let numeric: Vec<_> = (0..header.len()).map(|column| rows.iter().all(|row| is_number(&row[column]))).collect();
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.iter().map(ToString::to_string)).add_rows(rows);
    for (column, numeric) in table.column_iter_mut().zip(numeric) {
        column.set_padding((0, 2)).set_cell_alignment(if numeric { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}
