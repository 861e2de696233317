//! What a lookup keeps of a table's records. The table's description says which fields count.

use std::borrow::Cow;

use clerkd_books::{Key, Record, Search, Table, Value};
use foldhash::HashSet;

use crate::follow::View;
use crate::index::{Entry, Index, Role, exact_fingerprint};

/// A key that needs no allocation of its own if it has one field, as most have.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Id {
    One(Value),
    Many(Box<[Value]>),
}

impl Id {
    pub(crate) fn new(key: &[Value]) -> Self {
        if let [value] = key { Self::One(value.clone()) } else { Self::Many(key.into()) }
    }

    pub(crate) fn key(&self) -> &[Value] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

pub(crate) fn is_searched(table: &Table) -> bool {
    table.class.is_followed() && table.fields.iter().any(|field| field.search != Search::No)
}

pub(crate) fn entry(record: &Record) -> Entry {
    texts(record).into_iter().collect()
}

fn texts(record: &Record) -> Vec<(Role, Cow<'_, str>)> {
    let table = &record.table;
    let mut texts: Vec<(Role, Cow<str>)> = Vec::new();
    for (position, (field, value)) in table.fields.iter().zip(&record.values).enumerate() {
        let text = value.as_str();
        match field.search {
            Search::No if table.key == [position] => texts.push((Role::Identifier, value.to_string().into())),
            Search::No => {}
            _ if text.is_empty() => {}
            Search::Exact if text.contains('@') => {
                for address in text.split(';') {
                    texts.push((Role::Identifier, address.into()));
                    texts.extend(address.split_once('@').map(|(_, domain)| (Role::Detail, domain.into())));
                }
            }
            Search::Exact if table.key.contains(&position) && !is_serial_number(text) => {
                texts.extend([(Role::Identifier, text.into()), (Role::Name, text.into())]);
            }
            Search::Exact => texts.push((Role::Identifier, text.into())),
            // A search name is most often the name in capitals.
            Search::Fuzzy if texts.iter().any(|(role, name)| *role == Role::Name && name.to_uppercase() == text) => {}
            Search::Fuzzy => texts.push((Role::Name, text.into())),
            Search::Detail => texts.push((Role::Detail, text.into())),
        }
    }
    texts
}

/// Nearly "C00140" is another customer, while nearly "1896-S" or "DEPARTMENT" is worth showing.
fn is_serial_number(code: &str) -> bool {
    let digits = code.trim_start_matches(|letter: char| letter.is_alphabetic() || letter == '-');
    !digits.is_empty() && digits.bytes().all(|letter| letter.is_ascii_digit())
}

impl View for Index<Id> {
    fn put(&mut self, record: &Record) {
        Index::put(self, Id::new(&record.key()), entry(record));
    }

    fn remove(&mut self, key: &Key) {
        Index::remove(self, &Id::new(key));
    }
}

/// The fingerprints of what records are known by besides their keys: GTINs, references, whole names. A key that is
/// not among them can mean only its own record. Stale ones do no harm, since they only lead to a full search.
#[derive(Default)]
pub(crate) struct Claims {
    fingerprints: HashSet<u32>,
}

impl Claims {
    pub(crate) fn of(record: &Record) -> impl Iterator<Item = u32> {
        let own = record.values[record.table.key[0]].to_string();
        let others = texts(record).into_iter().filter(move |(role, text)| *role != Role::Detail && *text != own);
        others.map(|(_, text)| exact_fingerprint(&text))
    }

    pub(crate) fn contains(&self, fingerprint: u32) -> bool {
        self.fingerprints.contains(&fingerprint)
    }
}

impl View for Claims {
    fn put(&mut self, record: &Record) {
        self.fingerprints.extend(Self::of(record));
    }

    fn remove(&mut self, _: &Key) {}

    fn clutter(&self) -> usize {
        self.fingerprints.len()
    }
}
