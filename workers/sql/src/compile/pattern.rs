//! T-SQL's `LIKE` patterns, with sets such as `[0-9]`, in the forms that the databases match.

use clerkd_books::{Result, refuse};
use clerkd_db::Dialect;

const LONGEST: usize = 1000;

enum Piece {
    AnyText,
    AnyLetter,
    Letter(char),
    /// Whether it is negated, and its ranges.
    Set(bool, Vec<(char, char)>),
}

/// The template that matches `{0}` against `{1}`, and the pattern to give it.
pub(super) fn translate(pattern: &str, escape: Option<char>, dialect: Dialect) -> Result<(&'static str, String)> {
    let letters: Vec<_> = pattern.chars().collect();
    if letters.len() > LONGEST {
        refuse!("a LIKE pattern may have at most {LONGEST} characters");
    }
    let pieces = pieces(&letters, escape);
    Ok(match dialect {
        Dialect::Sqlite => ("{0} GLOB {1}", pieces.iter().map(Piece::glob).collect()),
        Dialect::Postgres => match pieces.iter().map(Piece::like).collect() {
            Some(like) => ("{0} LIKE {1}", like),
            None => ("{0} ~ {1}", format!("^{}$", pieces.iter().map(Piece::regex).collect::<String>())),
        },
    })
}

fn pieces(mut letters: &[char], escape: Option<char>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    loop {
        let (piece, length) = match letters {
            [] => return pieces,
            [first, letter, ..] if Some(*first) == escape => (Piece::Letter(*letter), 2),
            ['%', ..] => (Piece::AnyText, 1),
            ['_', ..] => (Piece::AnyLetter, 1),
            ['[', rest @ ..] => match rest.iter().position(|letter| *letter == ']') {
                Some(end @ 1..) => (set(&rest[..end]), end + 2),
                _ => (Piece::Letter('['), 1),
            },
            [letter, ..] => (Piece::Letter(*letter), 1),
        };
        pieces.push(piece);
        letters = &letters[length..];
    }
}

fn set(inside: &[char]) -> Piece {
    let (negated, mut rest) = match inside {
        ['^'] => return Piece::Letter('^'),
        ['^', rest @ ..] => (true, rest),
        _ => (false, inside),
    };
    let mut ranges = Vec::new();
    loop {
        let (range, length) = match *rest {
            [] => return Piece::Set(negated, ranges),
            [first, '-', last, ..] => ((first, last.max(first)), 3),
            [only, ..] => ((only, only), 1),
        };
        ranges.push(range);
        rest = &rest[length..];
    }
}

impl Piece {
    /// Every member of a set is written as a range, so that a `-` among them is never taken for one.
    fn glob(&self) -> String {
        match self {
            Self::AnyText => "*".into(),
            Self::AnyLetter => "?".into(),
            Self::Letter(letter @ ('*' | '?' | '[')) => format!("[{letter}]"),
            Self::Letter(letter) => letter.to_string(),
            Self::Set(negated, ranges) => brackets(*negated, ranges, |letter| letter.to_string()),
        }
    }

    fn like(&self) -> Option<String> {
        match self {
            Self::AnyText => Some("%".into()),
            Self::AnyLetter => Some("_".into()),
            Self::Letter(letter @ ('%' | '_' | '\\')) => Some(format!("\\{letter}")),
            Self::Letter(letter) => Some(letter.to_string()),
            Self::Set(..) => None,
        }
    }

    fn regex(&self) -> String {
        let spell = |letter: char| format!("\\U{:08x}", u32::from(letter));
        match self {
            Self::AnyText => ".*".into(),
            Self::AnyLetter => ".".into(),
            Self::Letter(letter) => spell(*letter),
            Self::Set(negated, ranges) => brackets(*negated, ranges, spell),
        }
    }
}

fn brackets(negated: bool, ranges: &[(char, char)], spell: impl Fn(char) -> String) -> String {
    let ranges: String = ranges.iter().map(|(first, last)| format!("{}-{}", spell(*first), spell(*last))).collect();
    format!("[{}{ranges}]", if negated { "^" } else { "" })
}
