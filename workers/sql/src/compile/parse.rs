//! Reads exactly one query, of a bounded size.

use clerkd_books::{Error, Result, refuse};
use sqlparser::ast::{Query, Statement};
use sqlparser::dialect::MsSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

const LONGEST: usize = 50_000;
/// The parser builds a chain such as `1 + 1 + …` without limit, and dropping one takes stack.
const MOST_WORDS: usize = 5_000;

pub(super) const BRACKETS: &str = "Put names with spaces or dots in square brackets, like [No.]";
pub(super) const READ_ONLY: &str = "SQL here only reads: send one SELECT, and change records with the other tools";

pub(super) fn select(text: &str) -> Result<Box<Query>> {
    if text.len() > LONGEST {
        refuse!("the query is longer than {LONGEST} bytes; ask in several steps");
    }
    if text.contains('\0') {
        refuse!("the query holds a NUL character; remove it");
    }
    let dialect = MsSqlDialect {};
    let mut tokens =
        Tokenizer::new(&dialect, text).tokenize_with_location().map_err(|error| unreadable(error.into()))?;
    let is_word = |token: &Token| {
        !matches!(token, Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
    };
    if tokens.iter().filter(|token| is_word(&token.token)).count() > MOST_WORDS {
        refuse!("the query has more than {MOST_WORDS} words and operators; ask in several steps");
    }
    drop_hints(&mut tokens);
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
    let mut statements = parser.parse_statements().map_err(unreadable)?;
    match statements.pop() {
        Some(Statement::Query(query)) if statements.is_empty() => Ok(query),
        Some(Statement::Query(_)) => refuse!("send one SELECT at a time, with no other statement or DECLARE"),
        _ => refuse!("{READ_ONLY}"),
    }
}

/// The parser does not know a closing `OPTION (MAXRECURSION 0)`, which would change nothing here.
fn drop_hints(tokens: &mut Vec<TokenWithSpan>) {
    let is_option =
        |token: &TokenWithSpan| matches!(&token.token, Token::Word(word) if word.keyword == Keyword::OPTION);
    if let Some(start) = tokens.iter().rposition(is_option) {
        let rest: String = tokens[start + 1..].iter().map(ToString::to_string).collect();
        let hints = rest.trim().trim_end_matches(';').strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        if hints
            .is_some_and(|hints| hints.trim_start().to_uppercase().starts_with("MAXRECURSION") && !hints.contains(')'))
        {
            tokens.truncate(start);
        }
    }
}

fn unreadable(error: ParserError) -> Error {
    Error::Refused(match error {
        ParserError::RecursionLimitExceeded => "the query nests too many levels deep; split it up with WITH".to_owned(),
        ParserError::TokenizerError(why) | ParserError::ParserError(why) => {
            format!("the query cannot be read: {why}. {BRACKETS}")
        }
    })
}
