//! What the index keeps of a record: its searched texts, each with a role, in one allocation.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use super::text::{Text, squeeze};

/// Only so many characters of a field are searched.
const FIELD_LIMIT: usize = 250;

/// How a text takes part in a search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Counts only as a whole, and then wins: a number, a GTIN, an email address.
    Identifier = 1,
    /// What the record is called.
    Name,
    /// Accounts for words of a search, but is not missed when left out: a city, a contact.
    Detail,
}

/// The searched texts of one record. Each is preceded by its role, as a control character.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry(Box<str>);

impl<T: AsRef<str>> FromIterator<(Role, T)> for Entry {
    fn from_iter<I: IntoIterator<Item = (Role, T)>>(texts: I) -> Self {
        let mut packed = String::with_capacity(128);
        for (role, text) in texts.into_iter().filter(|(_, text)| !text.as_ref().trim().is_empty()) {
            let letters = text.as_ref().trim().chars().take(FIELD_LIMIT);
            packed.push(char::from(role as u8));
            packed.extend(letters.map(|letter| if letter.is_ascii_control() { ' ' } else { letter }));
        }
        Self(packed.as_str().into())
    }
}

impl Entry {
    pub(super) fn texts(&self, role: Role) -> impl Iterator<Item = &str> {
        let marked = self.0.split(char::from(role as u8)).skip(1);
        marked.filter_map(|rest| rest.split(|letter: char| letter.is_ascii_control()).next())
    }

    pub(super) fn name_length(&self) -> usize {
        self.texts(Role::Name).map(str::len).sum()
    }

    /// The words that lead to this entry, and the fingerprints of what else does: identifiers, whole names,
    /// initials, and hyphenated words written as one. Both may hold repeats.
    pub(super) fn terms(&self) -> (Vec<Text>, Vec<u32>) {
        let names = self.texts(Role::Name);
        let mut texts: Vec<_> = names.map(Text::new).collect();
        let mut aliases: Vec<_> =
            texts.iter().filter_map(Text::initials).map(|initials| fingerprint(&initials)).collect();
        texts.extend(self.texts(Role::Detail).map(Text::new));
        let is_joined =
            |chunk: &&str| chunk.trim_matches(|letter: char| !letter.is_alphanumeric()).contains(['-', '/', '_']);
        let joined = self.texts(Role::Name).flat_map(str::split_whitespace).filter(is_joined);
        let wholes = self.texts(Role::Identifier).chain(self.texts(Role::Name));
        aliases.extend(wholes.chain(joined).map(exact_fingerprint));
        (texts, aliases)
    }
}

/// Equal for any two texts that differ only in case, spacing and punctuation.
pub(crate) fn exact_fingerprint(text: &str) -> u32 {
    fingerprint(&squeeze(text))
}

pub(super) fn fingerprint(text: &str) -> u32 {
    hash(text) as u32
}

/// The same in every process, so that all nodes pick the same candidates.
pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
