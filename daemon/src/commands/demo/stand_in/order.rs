//! Reading an order out of free text.
//!
//! Invariant: every number in the text is the reference, part of the delivery date or the quantity of a line, or else
//! the text is refused.

use chrono::{Datelike, Local, NaiveDate, Weekday};
use clerkd_books::spelling;
use serde_json::json;

use super::Reading;
use super::document::{Document, Kind, Name, unclear};
use super::words::{self, Token, is_among};

const LABELS: &str = "po p.o ref reference";
const AFTER_A_LABEL: &str = "no nr number num #";

pub(super) fn read(message: &str) -> Reading<Document> {
    let mut order = Document::new(Kind::Order);
    // In a form, the quantity has a line of its own under its item.
    for line in message.replace("\nQuantity:", ":").replace("\nQty:", ":").lines().map(str::trim) {
        let line = match line.split_once(':') {
            Some((label, rest)) if is_among("from subject", label) => rest,
            Some((label, _)) if is_among("cc date phone sent tel", label) && message.contains('\n') => continue,
            _ => line,
        };
        let entry = line.split_once(' ').filter(|(first, _)| is_bullet(first)).map(|(_, rest)| rest);
        let mut words = words::split(entry.unwrap_or(line));
        take(&mut words, &mut order, "External Document No.", reference)?;
        take(&mut words, &mut order, "Requested Delivery Date", delivery)?;
        add_lines(&mut order, &words::tokens(&words)?, entry.is_some())?;
    }
    Ok(order)
}

fn is_bullet(word: &str) -> bool {
    is_among("- – * •", word) || word.strip_suffix(['.', ')']).is_some_and(|place| place.parse::<u8>().is_ok())
}

/// Moves a field's value out of the words. `find` gives the value that words begin with, and how many hold it.
fn take(
    words: &mut Vec<String>,
    order: &mut Document,
    field: &str,
    find: fn(&[String]) -> Option<(String, usize)>,
) -> Reading<()> {
    while let Some((at, (value, length))) = (0..words.len()).find_map(|at| Some((at, find(&words[at..])?))) {
        words.splice(at..at + length, [".".to_owned()]);
        match order.fields[field].as_str() {
            Some(other) if other != value => return Err(format!("The {field} could be {other} or {value}.")),
            _ => order.fields[field] = value.into(),
        }
    }
    Ok(())
}

/// Such as `PO 4711`, `order no. 4711`, `reference is A-7`, or `PO-4711`, which is all number.
fn reference(words: &[String]) -> Option<(String, usize)> {
    let has_digit = |word: &&String| word.contains(|it: char| it.is_ascii_digit());
    let is_labelled = |at: usize| words.get(at).is_some_and(|word| is_among(AFTER_A_LABEL, word));
    let label = match &*words[0].to_lowercase() {
        "purchase" if words.get(1)?.eq_ignore_ascii_case("order") => 2,
        "order" if is_labelled(1) || words.get(2).is_none_or(|next| is_among(". , : from for is", next)) => 1,
        word if is_among(LABELS, word) => 1,
        word if word.strip_prefix("po")?.starts_with(|it: char| it == '-' || it.is_ascii_digit()) => 0,
        _ => return None,
    };
    let at = (label..words.len()).find(|at| !is_labelled(*at) && !is_among(". : is", &words[*at]))?;
    Some((words.get(at).filter(has_digit)?.clone(), at + 1))
}

/// A date after a word such as "by".
fn delivery(words: &[String]) -> Option<(String, usize)> {
    let lead = words.iter().take_while(|word| is_among("deliver delivered delivery date by on for before than", word));
    let lead = Some(lead.count()).filter(|count| *count > 0 || is_among("tomorrow", &words[0]))?;
    let lead = lead + words[lead..].iter().take_while(|word| is_among(": is the this", word)).count();
    let today = Local::now().date_naive();
    (1..=4).rev().find_map(|length| Some((date(words.get(lead..lead + length)?, today)?.to_string(), lead + length)))
}

/// A weekday, or a day without a year, is the next such day.
fn date(words: &[String], today: NaiveDate) -> Option<NaiveDate> {
    let plain = |word: &String| match word.trim_end_matches(char::is_alphabetic) {
        day if day.parse::<u8>().is_ok() => day.to_owned(),
        _ => word.to_lowercase(),
    };
    words.last().filter(|word| !is_among(", of", word))?;
    let text = words.iter().filter(|word| !is_among(", of", word)).map(plain).collect::<Vec<_>>().join(" ");
    let mut coming = today.iter_days().skip(1);
    let in_year = |year| spelling::date(&format!("{text} {year}")).ok().filter(|date| *date >= today);
    match text.parse::<Weekday>() {
        Ok(weekday) => coming.find(|day| day.weekday() == weekday),
        Err(_) if text == "tomorrow" => coming.next(),
        Err(_) => spelling::date(&text).ok().or_else(|| in_year(today.year())).or_else(|| in_year(today.year() + 1)),
    }
}

/// Gives each number to the phrase beside it. The other phrases may name the customer.
fn add_lines(order: &mut Document, tokens: &[Token], is_entry: bool) -> Reading<()> {
    let mut is_item_due = is_entry;
    for part in tokens.split_inclusive(|token| matches!(token, Token::And | Token::Asking | Token::SmallTalk)) {
        let run: Vec<_> = part.iter().filter(|token| matches!(token, Token::Phrase(_) | Token::Number(_))).collect();
        let (numbers_follow, before) = (matches!(run.last(), Some(Token::Number(_))), order.lines.len());
        let mut rest = &run[..];
        while let [first, others @ ..] = rest {
            rest = match (first, others, numbers_follow) {
                (Token::Number(quantity), [Token::Phrase(item), others @ ..], false)
                | (Token::Phrase(item), [Token::Number(quantity), others @ ..], true) => {
                    order.lines.push((item.clone(), json!({ "Quantity": quantity })));
                    others
                }
                (Token::Number(number), ..) => return Err(unclear(&number.to_string())),
                (Token::Phrase(words), ..) => {
                    let is_code = words.contains(|it: char| it.is_ascii_digit()) && !words.contains('@');
                    order.names.push(Name { words: words.clone(), matters: is_item_due || is_code });
                    others
                }
                _ => others,
            };
        }
        is_item_due = match part.last() {
            Some(Token::And) => order.lines.len() > before || is_item_due && run.is_empty(),
            last => last == Some(&Token::Asking),
        };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_without_a_year_is_the_next_such_day() {
        let saturday = NaiveDate::from_ymd_opt(2027, 6, 5).unwrap();
        for (written, meant) in [
            ("tomorrow", Some("2027-06-06")),
            ("Saturday", Some("2027-06-12")),
            ("3rd of August", Some("2027-08-03")),
            ("March 3", Some("2028-03-03")),
            ("July 1, 2029", Some("2029-07-01")),
            ("03/04/2027", None),
            ("March", None),
            ("12", None),
        ] {
            assert_eq!(
                date(&words::split(written), saturday).map(|day| day.to_string()).as_deref(),
                meant,
                "{written}"
            );
        }
    }
}
