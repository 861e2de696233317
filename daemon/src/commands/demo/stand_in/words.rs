//! The stand-in's English: it turns a line of an order into tokens.

use chrono::Weekday;

use super::Reading;
use super::document::unclear;

const UNITS: &str = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen \
                     seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const MULTIPLES: [(&str, u32); 5] = [("pair", 2), ("pairs", 2), ("dozen", 12), ("hundred", 100), ("thousand", 1000)];

const GLUE: &str = "x : - – — of your new more extra additional further times pc pcs piece pieces unit units qty \
                    quantity item items";
const ASKING: &str = "add also buy get include like need needs order ordered orders purchase request requests \
    require requires send ship supply take want wants";
const SMALL_TALK: &str = ". a afternoon am an are as asap asks at be before behalf best buys by can cheers client \
    company confirm could customer date day dear deliver delivered delivery do due early enter evening following \
    follows for from give good great has have hello here hey hi i i'd i'm in is it just kind kindly later latest let's \
    looking lovely many me morning much must my name needed next nice now on ordering our out over place placed \
    placing please pls possible put quick re regards requested required sales should sincerely so soon team than thank \
    thanks that the them there these this to too under urgent urgently us use very wanted we we'd we'll we're week \
    well will wish wishes with would you yours";
/// These change or take back what is ordered, or show that the message is no order.
const DOUBTS: &str = "about actually already apiece available but cancel cancelled change correction cost couple \
    credit damaged discount dont double each every except few half how if ignore instead last less maybe minus never \
    no not or per po price prices quotation quote rather received refund remove replace return returned returning same \
    several some stock twice unless when where why without yesterday";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// Words that may name something.
    Phrase(String),
    Number(u32),
    /// What can stand between a quantity and its item, such as "x".
    Glue,
    /// What joins the entries of a list.
    And,
    /// What is followed by something that is wanted, such as "send".
    Asking,
    SmallTalk,
}

pub(super) fn is_among(list: &str, word: &str) -> bool {
    position(list, word).is_some()
}

fn position(list: &str, word: &str) -> Option<u32> {
    list.split(' ').zip(0..).find(|(known, _)| known.eq_ignore_ascii_case(word)).map(|(_, place)| place)
}

/// Punctuation becomes words of its own, but stays within numbers and addresses.
pub(super) fn split(line: &str) -> Vec<String> {
    let (mut spaced, mut letters, mut previous) = (String::new(), line.chars().peekable(), ' ');
    while let Some(letter) = letters.next() {
        let next = letters.peek().copied().unwrap_or(' ');
        match letter {
            ',' if previous.is_ascii_digit() && next.is_ascii_digit() => spaced.push(letter),
            '.' if next.is_alphanumeric() => spaced.push(letter),
            '.' | '!' | '?' => spaced += " . ",
            ',' | ';' | '&' | '+' => spaced += " , ",
            ':' | '=' | '×' | '*' | '|' | '(' | ')' | '<' | '>' | '"' | '“' | '”' => spaced += " : ",
            '#' => spaced += " # ",
            '’' => spaced.push('\''),
            _ => spaced.push(letter),
        }
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(super) fn tokens(words: &[String]) -> Reading<Vec<Token>> {
    let lower: Vec<_> = words.iter().map(|word| word.to_lowercase()).collect();
    let lower: Vec<_> = lower.iter().map(String::as_str).collect();
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(&word) = lower.get(at) {
        let previous = at.checked_sub(1).map_or("", |before| lower[before]);
        let (token, length) = match quantity(&lower[at..]) {
            // "The 5 stools" are those of some earlier order.
            Some(_) if is_among("the those", previous) => return Err(unclear(&format!("{previous} {word}"))),
            Some((number, length)) => (Token::Number(number), length),
            None if previous == "next" && word.parse::<Weekday>().is_ok() => {
                return Err(unclear(&format!("next {word}")));
            }
            None if !matches!(tokens.last(), Some(Token::Phrase(_))) && is_article(previous, &lower[at..]) => {
                (Token::Number(1), 1)
            }
            None if (previous, word) == ("of", "the") => (Token::Glue, 1),
            None => (token(word, &words[at])?, 1),
        };
        match (tokens.last_mut(), token) {
            (Some(Token::Phrase(phrase)), Token::Phrase(more)) if !phrase.contains('@') && !more.contains('@') => {
                *phrase += &format!(" {more}");
            }
            (_, token) => tokens.push(token),
        }
        at += length;
    }
    Ok(tokens)
}

fn token(word: &str, as_written: &str) -> Reading<Token> {
    let is_odd_number = word.trim_start_matches(['-', '.']).starts_with(|it: char| it.is_ascii_digit());
    Ok(match word {
        _ if is_odd_number || is_among(DOUBTS, word) || word.ends_with("n't") => {
            return Err(unclear(as_written));
        }
        "," | "and" | "plus" => Token::And,
        _ if is_among(GLUE, word) => Token::Glue,
        _ if is_among(ASKING, word) => Token::Asking,
        _ if is_among(SMALL_TALK, word) => Token::SmallTalk,
        _ => Token::Phrase(as_written.trim_end_matches("'s").to_owned()),
    })
}

/// Whether the words begin like "a stool", rather than like "an order" or the end of "we are a school".
fn is_article(previous: &str, words: &[&str]) -> bool {
    let mut rest = words[1..].iter().filter_map(|word| token(word, word).ok()).skip_while(|it| *it == Token::Glue);
    is_among("a an another", words[0])
        && !is_among("is are am in as at on to", previous)
        && matches!(rest.next(), Some(Token::Phrase(_)))
}

/// The quantity that the words begin with, and how many of them spell it.
fn quantity(words: &[&str]) -> Option<(u32, usize)> {
    let multiple = |word: &str| MULTIPLES.iter().find(|(known, _)| *known == word).map(|(_, factor)| *factor);
    let (number, length) = match *words {
        ["half", "a", "dozen", ..] => return Some((6, 3)),
        ["a", word, ..] if multiple(word).is_some() => (1, 1),
        [word, ..] if multiple(word).is_some() => (1, 0),
        [tens, unit, ..] if let Some(number) = compound(tens, unit) => (number, 2),
        [word, ..] => (number(word)?, 1),
        [] => return None,
    };
    match words.get(length).and_then(|word| multiple(word)) {
        Some(factor) => Some((number.checked_mul(factor)?, length + 1)),
        None => Some((number, length)),
    }
}

/// Such as `12`, `12x`, `x12`, `12pcs`, `twelve` or `twenty-one`.
fn number(word: &str) -> Option<u32> {
    let digits = word.strip_prefix('x').or(word.strip_suffix('x')).or(word.strip_suffix("pcs")).unwrap_or(word);
    let spelled = || position(UNITS, word).map(|it| it + 1).or(position(TENS, word).map(|it| 10 * it + 20));
    let hyphenated = || word.split_once('-').and_then(|(tens, unit)| compound(tens, unit));
    digits.parse().ok().filter(|_| !digits.starts_with('0')).or_else(spelled).or_else(hyphenated)
}

fn compound(tens: &str, unit: &str) -> Option<u32> {
    Some(10 * position(TENS, tens)? + 21 + position(UNITS, unit).filter(|unit| *unit < 9)?)
}
