//! How alike two words are, from 0 to 1, and which letters of two texts answer to each other.

use std::ops::Range;

use super::text::{Gap, Kind, Text, Word};

/// Another spelling of the very same word: a plural, "oe" for "ö", a hyphen more or less.
const SAME_WORD: f32 = 0.96;
const ABBREVIATION: f32 = 0.8;
const REMNANT: f32 = 0.5;
/// One character tells two models apart, so a near miss in a number is worth little.
const NEAR_NUMBER: f32 = 0.6;
/// A run of so many equal letters is no chance, wherever it ends.
const STEM: usize = 6;

pub(super) fn likeness(a: Word, b: Word) -> f32 {
    let (short, long) = if a.text.len() <= b.text.len() { (a, b) } else { (b, a) };
    if a.text == b.text {
        1.0
    } else if a.kind == Kind::Number || b.kind == Kind::Number {
        NEAR_NUMBER * as_typo(short, long)
    } else if short.text.len() < 2 || short.letters & !long.letters != 0 && !short.text.ends_with(['y', 'f']) {
        as_typo(short, long)
    } else if is_plural(short.text, long.text) || is_without_umlauts(short.text, long.text) {
        SAME_WORD
    } else if is_abbreviation(short.text, long.text) {
        ABBREVIATION.max(as_typo(short, long))
    } else if is_remnant(short.text, long.text) {
        REMNANT.max(as_typo(short, long))
    } else {
        as_typo(short, long)
    }
}

/// Allows one slip from four letters on, and two from eight.
fn as_typo(short: Word, long: Word) -> f32 {
    let allowed = (long.text.len() / 4).min(2);
    let differing = (short.letters ^ long.letters).count_ones() as usize;
    if allowed == 0 || long.text.len() - short.text.len() > allowed || differing > 2 * allowed {
        return 0.0;
    }
    match strsim::osa_distance(short.text, long.text) {
        slips if slips <= allowed => 1.0 - slips as f32 / long.text.len() as f32,
        _ => 0.0,
    }
}

fn is_plural(singular: &str, plural: &str) -> bool {
    singular.len() > 2
        && [("", "s"), ("", "es"), ("y", "ies"), ("f", "ves")]
            .iter()
            .any(|(one, many)| singular.strip_suffix(one).is_some_and(|stem| plural.strip_suffix(many) == Some(stem)))
}

/// Whether `long` is `short` with "ae", "oe", "ue" or "aa" where an accent was dropped.
fn is_without_umlauts(short: &str, long: &str) -> bool {
    let mut rest = short.bytes().peekable();
    let mut previous = 0;
    short.len() > 2
        && !long.contains("aaa")
        && long.bytes().all(|letter| {
            let pair = [std::mem::replace(&mut previous, letter), letter];
            rest.next_if_eq(&letter).is_some() || matches!(&pair, b"ae" | b"oe" | b"ue" | b"aa")
        })
        && rest.next().is_none()
}

/// A word's start ("choc"), its start and last letter ("dept"), or its first letter and some consonants ("blk").
fn is_abbreviation(short: &str, long: &str) -> bool {
    let (start, last) = short.split_at(short.len() - 1);
    let is_start = long.starts_with(short) && (short.len() > 3 || short.len() == 3 && long.len() < 10);
    let is_contraction = start.len() > 2 && long.starts_with(start) && long.ends_with(last);
    let mut rest = long.chars().skip(1);
    let is_later_consonant = |letter| !"aeiou".contains(letter) && rest.any(|other| other == letter);
    let is_skeleton = long.starts_with(&short[..1]) && short.chars().skip(1).all(is_later_consonant);
    // "XL" is not short for "XXL".
    (is_start || is_contraction || is_skeleton) && long.contains(|letter| !short.contains(letter))
}

/// Most of a word's letters, from the first on: "yelo" of "yellow".
fn is_remnant(short: &str, long: &str) -> bool {
    let mut rest = long.chars();
    3 * short.len() >= 2 * long.len().max(5)
        && long.starts_with(&short[..1])
        && short.chars().all(|letter| rest.any(|other| other == letter))
}

/// A text, with how well each of its letters is accounted for by the texts that it was compared with.
pub(super) struct Covered<'a> {
    text: &'a Text,
    pub(super) words: Vec<Word<'a>>,
    credits: Vec<f32>,
}

impl<'a> Covered<'a> {
    pub(super) fn new(text: &'a Text) -> Self {
        Self { text, words: text.words().map(Word::new).collect(), credits: vec![0.0; text.letters.len()] }
    }

    pub(super) fn clear(&mut self) {
        self.credits.fill(0.0);
    }

    /// The credit of each word.
    pub(super) fn credits(&self) -> impl Iterator<Item = f32> {
        self.text.spans.iter().map(|span| self.credits[span.clone()].iter().sum::<f32>() / span.len() as f32)
    }

    pub(super) fn credit(&mut self, span: Range<usize>, credit: f32) {
        self.credits[span].iter_mut().for_each(|known| *known = known.max(credit));
    }

    /// Credits both texts with what they have in common, at `worth` times the full rate.
    pub(super) fn compare(&mut self, other: &mut Covered, worth: f32) {
        for mine in 0..self.words.len() {
            for theirs in 0..other.words.len() {
                let credit = worth * likeness(self.words[mine], other.words[theirs]);
                if credit > 0.0 {
                    self.credit(self.text.spans[mine].clone(), credit);
                    other.credit(other.text.spans[theirs].clone(), credit);
                }
            }
        }
        self.find_runs_in(other, worth);
        other.find_runs_in(self, worth);
        self.find_initials_of(other, worth);
        other.find_initials_of(self, worth);
    }

    /// Finds equal runs of letters wherever the spaces fall: "KX-TS208W" in "kxts208wh", "bier" in "Klosterbier".
    fn find_runs_in(&mut self, other: &mut Covered, worth: f32) {
        let (a, b) = (self.text, other.text);
        for (i, start) in a.letters.as_bytes().windows(2).enumerate().filter(|&(i, _)| a.gaps[i] >= Gap::Seam) {
            for (j, _) in b.letters.as_bytes().windows(2).enumerate().filter(|&(_, pair)| pair == start) {
                let equal = a.letters[i..].bytes().zip(b.letters[j..].bytes()).take_while(|(a, b)| a == b).count();
                for length in 2..=equal {
                    let ends = [a.gaps[i + length], b.gaps[j + length]];
                    if ends.iter().any(|&gap| gap >= Gap::Seam) || length == equal && length >= STEM {
                        let credit =
                            worth * run_credit(&a.letters[i..i + length], [a.gaps[i], b.gaps[j], ends[0], ends[1]]);
                        self.credit(i..i + length, credit);
                        other.credit(j..j + length, credit);
                    }
                    if ends == [Gap::BetweenWords; 2] {
                        break;
                    }
                }
            }
        }
    }

    fn find_initials_of(&mut self, other: &mut Covered, worth: f32) {
        let is_candidate = |word: &Word| {
            word.kind == Kind::Plain && word.text.len() > 2 && other.text.letters.starts_with(&word.text[..1])
        };
        let Some(initials) = self.words.iter().any(is_candidate).then(|| other.text.initials()).flatten() else {
            return;
        };
        if let Some(at) = self.words.iter().position(|word| word.text == initials) {
            self.credit(self.text.spans[at].clone(), worth * ABBREVIATION);
            other.credit(0..other.credits.len(), worth * ABBREVIATION);
        }
    }
}

/// A run is worth less for each of its ends that cuts through a word. Short runs are chance.
fn run_credit(run: &str, ends: [Gap; 4]) -> f32 {
    let shortest = match run.bytes().all(|letter| letter.is_ascii_digit()) {
        true if ends.contains(&Gap::Seam) && !ends.contains(&Gap::BetweenDigits) => 2,
        true => 3,
        false if ends.contains(&Gap::BetweenLetters) && Kind::of(run) != Kind::Number => 4,
        false if ends == [Gap::BetweenWords; 4] => 2,
        false => 3,
    };
    let cut = |gap: &Gap| match gap {
        Gap::BetweenWords => 1.0,
        Gap::Seam => 0.9,
        Gap::BetweenLetters => 0.75,
        Gap::BetweenDigits => 0.5,
    };
    if run.len() < shortest { 0.0 } else { SAME_WORD * ends.iter().map(cut).product::<f32>() }
}
