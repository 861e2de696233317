//! The records of a draft, the records that are expected of one, and how the two differ.

use std::collections::HashMap;
use std::sync::Arc;

use clerkd_books::{Change, Class, Draft, Record, Result, Side, Table, Value};
use serde::{Deserialize, Serialize};

use super::pairing::pair;

/// Past this many records that do not fit, they are listed without looking for the likest.
const MOST_EXPLAINED: usize = 50;
/// What an agent writes here is its own wording.
const PROSE: [&str; 3] = ["Description", "Description 2", "Comment"];
const DIMENSION_SET: &str = "Dimension Set ID";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    #[default]
    Create,
    Change,
    Delete,
}

/// What a draft does to a record; a document has its totals, and those of its lines that the draft writes.
pub(crate) struct Entry {
    change: Change,
    record: Record,
    lines: Vec<Entry>,
}

pub(crate) struct Expected {
    pub(super) table: Arc<Table>,
    pub(super) action: Action,
    /// By position in the table.
    pub(super) fields: Vec<(usize, Value)>,
    /// None if any will do.
    pub(super) lines: Option<Vec<Expected>>,
}

impl Entry {
    /// Attachments and dimension sets are left out.
    pub(crate) async fn all_of(draft: &mut Draft) -> Result<Vec<Self>> {
        let changes = draft.changes().filter(|change| change.record().table.class != Class::Detail).cloned();
        let (lines, others): (Vec<_>, Vec<_>) = changes.partition(|it| it.record().table.class == Class::DocumentLine);
        let (mut entries, mut documents) = (Vec::new(), HashMap::new());
        for change in others {
            let mut record = Record::clone(change.record());
            if let Some(side) = Side::of(&record.table) {
                documents.insert((side.line, record.key()), entries.len());
                record = draft.with_totals(&record).await?;
            }
            entries.push(Self { change, record, lines: Vec::new() });
        }
        for change in lines {
            let record = Record::clone(change.record());
            let document =
                Side::of(&record.table).and_then(|side| documents.get(&(side.line, record.key()[..2].into())));
            let among = match document {
                Some(document) => &mut entries[*document].lines,
                None => &mut entries,
            };
            among.push(Self { change, record, lines: Vec::new() });
        }
        Ok(entries)
    }

    fn action(&self) -> Action {
        match (&self.change.before, &self.change.after) {
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            _ => Action::Change,
        }
    }

    /// Every stored field.
    pub(crate) fn exactly(&self) -> Expected {
        self.expected(&|_, _| true)
    }

    /// What decides whether the work is right: what was set on purpose or changed, and the key figures.
    pub(super) fn in_essence(&self) -> Expected {
        self.expected(&|Self { change, record, .. }, position| {
            let (table, field) = (&record.table, &record.table.fields[position]);
            let is_key = table.key.contains(&position) && table.class != Class::DocumentLine;
            match change.before {
                _ if table.class.is_paperwork() && PROSE.contains(&&*field.name) => false,
                Some(_) => is_key || field.shown || change.changed_fields().any(|changed| changed == position),
                None => is_key || field.shown || record.entered.contains(&field.number),
            }
        })
    }

    fn expected(&self, counts: &dyn Fn(&Self, usize) -> bool) -> Expected {
        let table = &self.record.table;
        let stored = table.stored().filter(|(position, field)| field.name != DIMENSION_SET && counts(self, *position));
        let fields = stored.map(|(position, _)| (position, self.record.values[position].clone())).collect();
        let lines = self.lines.iter().map(|line| line.expected(counts));
        Expected::new(table, self.action(), fields, (table.class == Class::Document).then(|| lines.collect()))
    }
}

impl Expected {
    /// Drops the fields that hold numbers which clerkd hands out.
    pub(super) fn new(
        table: &Arc<Table>,
        action: Action,
        mut fields: Vec<(usize, Value)>,
        lines: Option<Vec<Self>>,
    ) -> Self {
        let handed_out: &[_] = match (table.class, action) {
            (Class::Document, Action::Create) => &["No."],
            (Class::Journal, Action::Create) => &["Line No."],
            (Class::DocumentLine, _) => &["Document No.", "Line No."],
            _ => &[],
        };
        fields.retain(|(position, _)| !handed_out.contains(&&*table.fields[*position].name));
        Self { table: table.clone(), action, fields, lines }
    }

    fn is_same_kind(&self, entry: &Entry) -> bool {
        let same_action = self.action == entry.action() || self.table.class == Class::DocumentLine;
        self.table.id == entry.record.table.id && same_action
    }

    fn wrong_fields<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a (usize, Value)> {
        self.fields.iter().filter(|(position, value)| entry.record.values[*position] != *value)
    }

    fn fits(&self, entry: &Entry) -> bool {
        let all_fit =
            |lines: &Vec<Self>| lines.len() == entry.lines.len() && !paired(lines, &entry.lines).contains(&None);
        self.is_same_kind(entry) && self.wrong_fields(entry).next().is_none() && self.lines.as_ref().is_none_or(all_fit)
    }

    fn differences(&self, entry: &Entry) -> Vec<String> {
        let wrong = |(position, value): &(usize, Value)| {
            let (name, actual) = (&self.table.fields[*position].name, &entry.record.values[*position]);
            format!("{}: {name} is {}, not {}", entry.record, spelt(actual), spelt(value))
        };
        let of_lines = self.lines.iter().flat_map(|lines| differences(lines, &entry.lines));
        self.wrong_fields(entry).map(wrong).chain(of_lines).collect()
    }

    fn described(&self) -> String {
        let telling = self.fields.iter().filter(|(_, value)| !value.is_blank());
        let fields = telling.map(|(position, value)| format!("{} {}", self.table.fields[*position].name, spelt(value)));
        let action = format!("{:?}", self.action).to_lowercase();
        format!("{action} {} ({})", self.table.name, fields.take(8).collect::<Vec<_>>().join(", "))
    }
}

fn spelt(value: &Value) -> String {
    serde_json::json!(value).to_string()
}

fn paired(expected: &[Expected], actual: &[Entry]) -> Vec<Option<usize>> {
    pair(expected.len(), actual.len(), |one, thing| expected[one].fits(&actual[thing]))
}

/// One line for each wrong field, and for each record or line that is missing or extra.
pub(crate) fn differences(expected: &[Expected], actual: &[Entry]) -> Vec<String> {
    let partners = paired(expected, actual);
    let mut unmet: Vec<_> = expected.iter().map(Some).collect();
    partners.iter().flatten().for_each(|one| unmet[*one] = None);
    let mut extra: Vec<_> = actual.iter().zip(&partners).filter(|it| it.1.is_none()).map(|it| it.0).collect();
    let mut found = Vec::new();
    for (turn, one) in unmet.into_iter().flatten().enumerate() {
        let searched = extra.iter().enumerate().take(if turn < MOST_EXPLAINED { usize::MAX } else { 0 });
        let alike = searched.filter(|(_, entry)| one.is_same_kind(entry));
        match alike.map(|(place, entry)| (place, one.differences(entry))).min_by_key(|(_, lines)| lines.len()) {
            Some((place, lines)) => {
                extra.remove(place);
                found.extend(lines);
            }
            None => found.push(format!("missing: {}", one.described())),
        }
    }
    found.extend(extra.iter().map(|entry| format!("extra: {}", entry.in_essence().described())));
    found
}
