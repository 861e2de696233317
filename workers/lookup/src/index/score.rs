//! Scores one entry against a search.
//!
//! Invariant: a score depends on the search, the entry and how common their words are, never on the other matches.

use super::entry::{Entry, Role};
use super::likeness::Covered;
use super::text::{Kind, Text, squeeze};

const SAME_IDENTIFIER: f32 = 1.0;
pub(crate) const SAME_NAME: f32 = 0.99;
/// An identifier or a name that differs only in its punctuation.
const SAME_LETTERS: f32 = 0.98;
const BEST_INEXACT: f32 = 0.97;
/// A word found in a detail counts for less than one found in a name.
const DETAIL: f32 = 0.95;
/// The least credit of a word that is there, but for its ending, accents or spacing.
const SPELT_RIGHT: f32 = 0.9;
/// The least credit of a word that is there abbreviated, or with a typo and more than four letters.
pub(super) const MISSPELT: f32 = 0.76;
/// With less of the search found, too much of it is guessed, as with a typo in one short word.
const FOUND: f32 = 0.7;

/// How an entry answers to a search.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Fit {
    /// Some of the search is not in the entry, and not one of its words is there in full.
    Faint,
    /// Some of the search is not in the entry.
    Loose,
    /// All of the search is in the entry, whose name says more.
    Part,
    /// The search and the name say the same.
    Whole,
    /// The search is an identifier or the name.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// From 0 to 1.
    pub value: f32,
    pub fit: Fit,
}

impl Score {
    pub(crate) const IDENTIFIED: Self = Self { value: SAME_IDENTIFIER, fit: Fit::Exact };
}

/// Rare words, long words and numbers say most about which record is meant.
pub(super) fn weight(word: &str, holders: usize, entries: usize) -> f32 {
    let rarity = (1.0 + (entries + 1) as f32 / holders.max(1) as f32).ln();
    let emphasis = match Kind::of(word) {
        Kind::Number => 2.0,
        Kind::Plain => 1.0,
        Kind::Filler | Kind::LegalForm => 0.25,
    };
    rarity * (word.len().min(8) as f32).sqrt() * emphasis
}

/// What the index knows of a word of the search.
pub(super) struct Term {
    pub(super) weight: f32,
    /// Some entry holds this very word, so it is no slip of the pen.
    pub(super) is_known: bool,
}

pub(super) struct Scorer<'a> {
    source: &'a str,
    squeezed: String,
    text: &'a Text,
    search: Covered<'a>,
    terms: Vec<Term>,
}

impl<'a> Scorer<'a> {
    pub(super) fn new(source: &'a str, text: &'a Text, terms: Vec<Term>) -> Self {
        Self { source, squeezed: squeeze(source), text, search: Covered::new(text), terms }
    }

    /// Blends the share of the search that the entry accounts for with the share of its best name that the search
    /// accounts for. The first counts double, because people shorten names.
    pub(super) fn score(&mut self, entry: &Entry, weigh: impl Fn(&str) -> f32) -> Score {
        let names: Vec<_> = entry.texts(Role::Name).map(Text::new).collect();
        if let Some(value) = self.exact_value(entry, &names) {
            return Score { value, fit: Fit::Exact };
        }
        self.search.clear();
        let (mut named, mut is_whole, mut has_other_legal_form) = (0.0, false, false);
        for name in &names {
            let mut name = Covered::new(name);
            self.search.compare(&mut name, 1.0);
            named = share(&name, name.words.iter().map(|word| weigh(word.text))).max(named);
            let missing = || name.words.iter().zip(name.credits()).filter(|&(_, credit)| credit < SPELT_RIGHT);
            is_whole |= missing().all(|(word, _)| word.kind.is_minor());
            has_other_legal_form |= missing().any(|(word, _)| word.kind == Kind::LegalForm);
        }
        for detail in entry.texts(Role::Detail) {
            self.search.compare(&mut Covered::new(&Text::new(detail)), DETAIL);
        }
        for identifier in entry.texts(Role::Identifier) {
            named = self.find_identifier(identifier).max(named);
        }
        let found = share(&self.search, self.terms.iter().map(|term| term.weight));
        let says_something = self.search.words.iter().any(|word| !word.kind.is_minor());
        let agrees = says_something && names.iter().all(|name| self.text.has_numbers_in_order_of(name));
        let fit = match agrees && found >= FOUND && self.is_all_found(has_other_legal_form) {
            true if is_whole => Fit::Whole,
            true => Fit::Part,
            false if self.search.credits().any(|credit| credit >= SPELT_RIGHT) => Fit::Loose,
            false => Fit::Faint,
        };
        // Neither share alone can sink a match: a whole name may stand in a long sentence, or be left out for a detail.
        let (found, named) = (found + 0.15 * (1.0 - found) * named * named, 0.1 + 0.9 * named);
        let value = BEST_INEXACT * (found * found * named).cbrt();
        Score { value: (value * 1e4).round() / 1e4, fit }
    }

    fn exact_value(&self, entry: &Entry, names: &[Text]) -> Option<f32> {
        let lower = |text: &'_ str| text.chars().flat_map(char::to_lowercase).collect::<String>();
        let is_literal = |text: &str| text.len() == self.source.len() && lower(text) == lower(self.source);
        // "1.5" is not number 15.
        let is_telling = self.squeezed.len() > 3 || self.squeezed.contains(char::is_alphabetic);
        let is_squeezed = |text: &str| is_telling && squeeze(text) == self.squeezed;
        if entry.texts(Role::Identifier).any(is_literal) {
            Some(SAME_IDENTIFIER)
        } else if entry.texts(Role::Name).any(is_literal) {
            Some(SAME_NAME)
        } else {
            let has_same_words = !self.terms.is_empty() && names.contains(self.text);
            (has_same_words || entry.texts(Role::Identifier).any(is_squeezed)).then_some(SAME_LETTERS)
        }
    }

    /// Credits an identifier that stands among other words. Returns how far that names the entry: a short one may
    /// just as well be a quantity.
    fn find_identifier(&mut self, identifier: &str) -> f32 {
        let identifier = Text::new(identifier).letters;
        let Some(span) = self.text.find_words(&identifier) else { return 0.0 };
        self.search.credit(span, 1.0);
        if identifier.len() > 5 { 1.0 } else { 0.0 }
    }

    fn is_all_found(&self, has_other_legal_form: bool) -> bool {
        self.search.words.iter().zip(&self.terms).zip(self.search.credits()).all(|((word, term), credit)| {
            match word.kind {
                Kind::Filler => true,
                Kind::LegalForm => credit >= MISSPELT || !has_other_legal_form,
                Kind::Plain if !term.is_known => credit >= MISSPELT,
                Kind::Plain | Kind::Number => credit >= SPELT_RIGHT,
            }
        })
    }
}

/// The weighted share of a text that is accounted for. Half a word counts for a quarter, and a repeated word once.
fn share(text: &Covered, weights: impl Iterator<Item = f32>) -> f32 {
    let (mut found, mut total) = (0.0, f32::MIN_POSITIVE);
    for (at, (credit, weight)) in text.credits().zip(weights).enumerate() {
        if !text.words[..at].iter().any(|earlier| earlier.text == text.words[at].text) {
            found += weight * credit * credit;
            total += weight;
        }
    }
    found / total
}
