//! The words of all entries, the entries that hold each, and the words that resemble a given one.
//!
//! Invariant: a word is here exactly as long as some entry holds it.

use foldhash::HashMap;
use smol_str::SmolStr;

use super::entry::{fingerprint, hash};
use super::likeness::{Covered, likeness};
use super::list::{Fingerprints, List};
use super::slots::Slots;
use super::text::{Text, Word};

/// So many of the words that share most trigrams with a searched word are compared with it.
const COMPARED: usize = 48;
/// Low, because a word may be only one part of a compound.
const LEAST_LIKENESS: f32 = 0.2;

struct Known {
    word: SmolStr,
    entries: List<u32>,
}

#[derive(Default)]
pub(super) struct Vocabulary {
    words: Slots<Known>,
    by_word: Fingerprints,
    by_trigram: HashMap<[u8; 3], List<u32>>,
}

impl Vocabulary {
    pub(super) fn add(&mut self, word: &str, entry: u32) {
        let slot = self.find(word).map(|(slot, _)| slot).unwrap_or_else(|| {
            let slot = self.words.insert(Known { word: word.into(), entries: List::default() }, word.len(), hash(word));
            self.by_word.insert(fingerprint(word), slot);
            trigrams(word).for_each(|trigram| self.by_trigram.entry(trigram).or_default().insert(slot));
            slot
        });
        if let Some(known) = self.words.get_mut(slot) {
            known.entries.insert(entry);
        }
    }

    pub(super) fn remove(&mut self, word: &str, entry: u32) {
        let Some((slot, _)) = self.find(word) else { return };
        let Some(known) = self.words.get_mut(slot) else { return };
        known.entries.remove(entry);
        if known.entries.as_slice().is_empty() {
            self.words.remove(slot);
            self.by_word.remove(fingerprint(word), slot);
            trigrams(word).for_each(|trigram| self.by_trigram.entry(trigram).or_default().remove(slot));
        }
    }

    pub(super) fn entries(&self, word: &str) -> &[u32] {
        self.find(word).map_or(&[], |(_, known)| known.entries.as_slice())
    }

    fn find(&self, word: &str) -> Option<(u32, &Known)> {
        let mut alike = self.by_word.slots(fingerprint(word)).filter_map(|slot| Some((slot, self.words.get(slot)?)));
        alike.find(|(_, known)| known.word == word)
    }

    /// The entries of `word` and of each word like it, with the likeness, best first.
    pub(super) fn resembling(&self, word: &str) -> Vec<(f32, &[u32])> {
        let sharing = self.words.vote(COMPARED, |tally| {
            for list in trigrams(word).filter_map(|trigram| self.by_trigram.get(&trigram)) {
                tally.next_voter();
                tally.give(1, list.as_slice());
            }
        });
        let text = Text::new(word);
        let mut searched = Covered::new(&text);
        let mut found = vec![(1.0, self.entries(word))];
        for known in sharing.into_iter().filter(|known| *known.word != *word) {
            searched.clear();
            searched.compare(&mut Covered::new(&Text::new(&known.word)), 1.0);
            found.push((searched.credits().sum(), known.entries.as_slice()));
        }
        // Swapped letters can leave a short word without a single trigram of its own.
        for swapped in swaps(word).filter(|swapped| !self.entries(swapped).is_empty()) {
            found.push((likeness(Word::new(word), Word::new(&swapped)), self.entries(&swapped)));
        }
        found.retain(|(likeness, entries)| *likeness >= LEAST_LIKENESS && !entries.is_empty());
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found
    }
}

fn trigrams(word: &str) -> impl Iterator<Item = [u8; 3]> {
    let letter = |at: usize| word.as_bytes().get(at).copied().unwrap_or(b' ');
    (0..word.len()).map(move |at| [letter(at.wrapping_sub(1)), letter(at), letter(at + 1)])
}

fn swaps(word: &str) -> impl Iterator<Item = String> {
    (1..word.len()).map(|at| [&word[..at - 1], &word[at..=at], &word[at - 1..at], &word[at + 1..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_come_and_go_leave_nothing_behind() {
        let mut vocabulary = Vocabulary::default();
        for number in 0..1_000 {
            vocabulary.add(&format!("model{number}"), 7);
            vocabulary.remove(&format!("model{number}"), 7);
        }
        vocabulary.add("a", 7);
        let slots = |word| vocabulary.by_word.slots(fingerprint(word)).collect::<Vec<_>>();
        assert_eq!([slots("a"), slots("model7")], [vec![0], vec![]]);
        assert_eq!(vocabulary.by_trigram.values().flat_map(List::as_slice).count(), 1);
    }
}
