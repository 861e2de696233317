//! The in-memory index of one table. Words vote for a few candidates, which are then scored one by one.
//!
//! Invariant: results depend only on the entries held, not on the order or the history of their arrival.
//! Tested by `index::an_index_with_a_history_answers_like_a_fresh_one`.

mod entry;
mod likeness;
mod list;
mod score;
mod slots;
mod text;
mod vocabulary;

use std::hash::Hash;

pub(crate) use entry::exact_fingerprint;
pub use entry::{Entry, Role};
use entry::{fingerprint, hash};
use list::Fingerprints;
pub(crate) use score::SAME_NAME;
pub use score::{Fit, Score};
use score::{MISSPELT, Scorer, Term, weight};
use slots::{Slots, Tally};
use text::{Gap, Text};
use vocabulary::Vocabulary;

/// So many entries are scored in a search.
const CANDIDATES: usize = 48;
/// A model number is looked for across up to so many neighbouring pieces of the search.
const JOINED_PIECES: usize = 6;

pub struct Index<K> {
    entries: Slots<(K, Entry)>,
    vocabulary: Vocabulary,
    /// Leads from keys, and from whatever else counts only as a whole.
    aliases: Fingerprints,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { entries: Slots::default(), vocabulary: Vocabulary::default(), aliases: Fingerprints::default() }
    }
}

impl<K: Clone + Hash + Ord> Index<K> {
    /// Adds an entry, or replaces the one with this key.
    pub fn put(&mut self, key: K, entry: Entry) {
        match self.find(&key) {
            Some((_, known)) if *known == entry => return,
            Some(_) => self.remove(&key),
            None => {}
        }
        let ((texts, aliases), hash, length) = (entry.terms(), hash(&key), entry.name_length());
        let slot = self.entries.insert((key, entry), length, hash);
        texts.iter().flat_map(Text::words).for_each(|word| self.vocabulary.add(word, slot));
        aliases.into_iter().chain([hash as u32]).for_each(|alias| self.aliases.insert(alias, slot));
    }

    pub fn remove(&mut self, key: &K) {
        let Some((slot, entry)) = self.find(key) else { return };
        let (texts, aliases) = entry.terms();
        texts.iter().flat_map(Text::words).for_each(|word| self.vocabulary.remove(word, slot));
        aliases.into_iter().chain([hash(key) as u32]).for_each(|alias| self.aliases.remove(alias, slot));
        self.entries.remove(slot);
    }

    /// Scores the likeliest entries, best first and then by key. `changes`, sorted by key, are laid over the index;
    /// one without an entry is a removal.
    pub fn search(&self, search: &str, changes: &[(K, Option<Entry>)]) -> Vec<(K, Score)> {
        let search = search.trim();
        let text = Text::new(search);
        let resembling: Vec<_> = text.words().map(|word| self.vocabulary.resembling(word)).collect();
        let terms: Vec<_> = text.words().zip(&resembling).map(|(word, alike)| self.term(word, alike)).collect();
        let candidates = self.entries.vote(CANDIDATES + changes.len(), |tally| {
            for (term, alike) in terms.iter().zip(&resembling) {
                tally.next_voter();
                alike.iter().for_each(|(likeness, slots)| tally.give(points(term.weight * likeness * likeness), slots));
            }
            self.vote_for_other_spacings(&text, tally);
            tally.next_voter();
            self.aliases.slots(exact_fingerprint(search)).for_each(|slot| tally.give(u16::MAX, &[slot]));
            if let Some(initials) = text.initials() {
                tally.next_voter();
                tally.give(1, self.vocabulary.entries(&initials));
            }
        });
        let is_unchanged = |key: &K| changes.binary_search_by(|(changed, _)| changed.cmp(key)).is_err();
        let kept = candidates.into_iter().filter(|(key, _)| is_unchanged(key)).take(CANDIDATES);
        let changed = changes.iter().filter_map(|(key, entry)| Some((key, entry.as_ref()?)));
        let mut scorer = Scorer::new(search, &text, terms);
        let weigh = |word: &str| weight(word, self.vocabulary.entries(word).len(), self.entries.len());
        let scored = kept.map(|(key, entry)| (key, entry)).chain(changed);
        let mut scored: Vec<_> = scored.map(|(key, entry)| (key.clone(), scorer.score(entry, weigh))).collect();
        scored.sort_by(|a, b| b.1.value.total_cmp(&a.1.value).then_with(|| a.0.cmp(&b.0)));
        scored
    }

    /// A misspelt word weighs as much as the word that it is closest to.
    fn term(&self, word: &str, alike: &[(f32, &[u32])]) -> Term {
        let (likeness, holders) = alike.first().map_or((0.0, 0), |(likeness, slots)| (*likeness, slots.len()));
        let holders = if likeness >= MISSPELT { holders } else { 0 };
        Term { weight: weight(word, holders, self.entries.len()), is_known: likeness >= 1.0 }
    }

    /// Votes for entries that join what the search splits ("M8 x 40", "M8x40"), or split what it joins.
    fn vote_for_other_spacings(&self, text: &Text, tally: &mut Tally) {
        let mut vote = |piece: &str, as_word: bool| {
            let aliased: Vec<_> = self.aliases.slots(fingerprint(piece)).collect();
            let holders = if as_word { self.vocabulary.entries(piece) } else { &[] };
            if aliased.len() + holders.len() > 0 {
                let points = points(weight(piece, aliased.len() + holders.len(), self.entries.len()));
                tally.next_voter();
                tally.give(points, &aliased);
                tally.give(points, holders);
            }
        };
        let cuts: Vec<_> = (0..text.gaps.len()).filter(|&at| text.gaps[at] >= Gap::Seam).collect();
        for (at, &start) in cuts.iter().enumerate() {
            for &end in cuts[at + 1..].iter().take(JOINED_PIECES) {
                vote(&text.letters[start..end], end - start > 1 && !text.spans.contains(&(start..end)));
            }
        }
        for (head, tail) in text.words().flat_map(|word| (3..word.len().saturating_sub(2)).map(|at| word.split_at(at)))
        {
            if [head, tail].iter().all(|half| !self.vocabulary.entries(half).is_empty()) {
                vote(head, true);
                vote(tail, true);
            }
        }
    }

    fn find(&self, key: &K) -> Option<(u32, &Entry)> {
        self.aliases
            .slots(hash(key) as u32)
            .find_map(|slot| self.entries.get(slot).filter(|(known, _)| known == key).map(|(_, entry)| (slot, entry)))
    }
}

/// Whole points add up to the same in any order.
fn points(weight: f32) -> u16 {
    (weight * 16.0).ceil() as u16
}
