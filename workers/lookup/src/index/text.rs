//! Text as the ranking sees it: lower-case ASCII words, laid end to end.

use std::ops::Range;

const LEGAL_FORMS: &[&str] = &[
    "ab", "ag", "aps", "as", "asa", "bv", "co", "corp", "ek", "ev", "gmbh", "hb", "inc", "kft", "kg", "kk", "lda",
    "llc", "llp", "lp", "ltd", "ltda", "nv", "ohg", "oy", "oyj", "plc", "pte", "pty", "pvt", "sa", "sarl", "sas", "se",
    "sl", "spa", "srl", "sro", "ug",
];
const FILLERS: &[&str] = &["and", "de", "der", "die", "et", "for", "la", "le", "of", "the", "und", "with"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    /// Holds a digit: a size, a model or a part number.
    Number,
    Filler,
    LegalForm,
}

impl Kind {
    pub(super) fn of(word: &str) -> Self {
        match word {
            _ if word.bytes().any(|letter| letter.is_ascii_digit()) => Self::Number,
            _ if word.len() > 4 => Self::Plain,
            _ if FILLERS.contains(&word) => Self::Filler,
            _ if LEGAL_FORMS.contains(&word) => Self::LegalForm,
            _ => Self::Plain,
        }
    }

    pub(super) fn is_minor(self) -> bool {
        matches!(self, Self::Filler | Self::LegalForm)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub(super) text: &'a str,
    pub(super) kind: Kind,
    /// A bit for each letter that occurs, which rules out most pairs of words at once.
    pub(super) letters: u64,
}

impl<'a> Word<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, kind: Kind::of(text), letters: text.bytes().fold(0, |set, letter| set | 1 << (letter % 48)) }
    }
}

/// What lies between two neighbouring letters, from the tightest join to the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Gap {
    BetweenDigits,
    BetweenLetters,
    /// Inside a word, where letters and digits meet.
    Seam,
    BetweenWords,
}

#[derive(Default, PartialEq)]
pub(super) struct Text {
    pub(super) letters: String,
    pub(super) spans: Vec<Range<usize>>,
    /// The gap before each letter, and after the last.
    pub(super) gaps: Vec<Gap>,
}

impl Text {
    pub(super) fn new(source: &str) -> Self {
        let ascii = to_ascii(source);
        let mut text = Self {
            letters: String::with_capacity(ascii.len()),
            spans: Vec::with_capacity(ascii.len() / 4),
            gaps: Vec::with_capacity(ascii.len() + 1),
        };
        for word in ascii.split(|letter: char| !letter.is_ascii_alphanumeric() && !"./".contains(letter)) {
            text.push(usual_spelling(word));
        }
        text.gaps.push(Gap::BetweenWords);
        text
    }

    fn push(&mut self, word: &str) {
        let Some(mut previous) = word.bytes().next() else { return };
        self.spans.push(self.letters.len()..self.letters.len() + word.len());
        self.letters.push_str(word);
        self.gaps.push(Gap::BetweenWords);
        for letter in word.bytes().skip(1) {
            self.gaps.push(match (previous.is_ascii_alphabetic(), letter.is_ascii_alphabetic()) {
                (true, true) => Gap::BetweenLetters,
                (false, false) => Gap::BetweenDigits,
                _ => Gap::Seam,
            });
            previous = letter;
        }
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.spans.iter().map(|span| &self.letters[span.clone()])
    }

    /// Where `letters` stand as one or more whole words.
    pub(super) fn find_words(&self, letters: &str) -> Option<Range<usize>> {
        let mut spans = self.spans.iter().map(|word| word.start..word.start + letters.len());
        spans.find(|span| self.letters.get(span.clone()) == Some(letters) && self.gaps[span.end] == Gap::BetweenWords)
    }

    /// Whether the bare numbers that both texts have can be read off `other` in turn: "20 x 10" is not "10 x 20".
    pub(super) fn has_numbers_in_order_of(&self, other: &Self) -> bool {
        let is_bare = |word: &&str| !word.bytes().any(|letter| letter.is_ascii_alphabetic());
        let mut shared = self.words().filter(is_bare).filter(|number| other.words().any(|word| word == *number));
        let mut rest = other.words();
        shared.all(|number| rest.any(|word| word == number))
    }

    /// "ibm" for "International Business Machines Corp.". Only a name of three to five plain words has initials.
    pub(super) fn initials(&self) -> Option<String> {
        let mut initials = String::new();
        for word in self.words() {
            match Kind::of(word) {
                Kind::Number => return None,
                Kind::Plain => initials.push_str(&word[..1]),
                Kind::Filler | Kind::LegalForm => {}
            }
        }
        (3..=5).contains(&initials.len()).then_some(initials)
    }
}

/// Lower case without accents or apostrophes. A point or a slash is left only inside a number ("1.5", "1/2").
fn to_ascii(source: &str) -> String {
    let mut plain = String::with_capacity(source.len());
    for letter in source.chars() {
        match deunicode::deunicode_char(letter).unwrap_or(" ") {
            "'" | "`" => {}
            "&" => plain.push_str(" and "),
            symbol if symbol.len() > 1 && !letter.is_alphanumeric() => plain.push(' '),
            spelling => plain.push_str(spelling),
        }
    }
    let is = |at: usize, class: fn(&u8) -> bool| plain.as_bytes().get(at).is_some_and(class);
    let is_initial = |at: usize| {
        is(at, u8::is_ascii_alphabetic)
            && ![at.wrapping_sub(1), at + 1].iter().any(|&at| is(at, u8::is_ascii_alphanumeric))
    };
    let is_in_number = |at: usize| is(at.wrapping_sub(1), u8::is_ascii_digit) && is(at + 1, u8::is_ascii_digit);
    let mut ascii = String::with_capacity(plain.len());
    ascii.extend(plain.char_indices().filter_map(|(at, letter)| match letter {
        '.' | ',' if is_in_number(at) => Some('.'),
        '/' if is_in_number(at) => Some('/'),
        '.' | '/' if is_initial(at.wrapping_sub(1)) && is_initial(at + 1) => None, // "S.p.A.", "A/S"
        '.' | '/' => Some(' '),
        _ => Some(letter.to_ascii_lowercase()),
    }));
    ascii
}

fn usual_spelling(word: &str) -> &str {
    match word {
        "aktiebolag" => "ab",
        "aktiengesellschaft" => "ag",
        "company" => "co",
        "corporation" => "corp",
        "incorporated" => "inc",
        "limited" => "ltd",
        _ => word.strip_suffix(".0").unwrap_or(word),
    }
}

/// An identifier without its punctuation, and without the zeros that pad a bar code to 13 or 14 digits.
pub(super) fn squeeze(source: &str) -> String {
    let mut squeezed = String::with_capacity(source.len());
    squeezed.extend(source.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase));
    if (12..=14).contains(&squeezed.len()) && squeezed.bytes().all(|letter| letter.is_ascii_digit()) {
        squeezed.drain(..squeezed.len() - squeezed.trim_start_matches('0').len().max(8));
    }
    squeezed
}
