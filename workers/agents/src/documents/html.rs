//! The text of an HTML mail or page, with each table row on a line.
//!
//! Orders come as tables, whose cells must stay apart and in their columns. This reads tokens and builds no tree, so
//! time and memory do not depend on how deeply the markup is nested.

use std::cell::RefCell;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};

const BLOCKS: [&str; 16] =
    ["blockquote", "br", "dd", "div", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "table"];

#[derive(Default)]
struct Page {
    text: String,
    row_has_cell: bool,
    in_pre: bool,
    in_unseen: bool,
}

#[derive(Default)]
struct Sink(RefCell<Page>);

pub(super) fn text(html: &str) -> String {
    let (tokenizer, input) = (Tokenizer::new(Sink::default(), TokenizerOpts::default()), BufferQueue::default());
    input.push_back(html.into());
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    let text = tokenizer.sink.0.into_inner().text;
    let lines = text.lines().map(str::trim_end).filter(|line| line.contains(|c| c != '|' && c != ' '));
    lines.collect::<Vec<_>>().join("\n")
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut page = self.0.borrow_mut();
        match token {
            Token::TagToken(tag) => {
                page.follow(&tag);
                if page.in_unseen {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
            }
            Token::CharacterTokens(letters) if !page.in_unseen => page.write(&letters),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

impl Page {
    fn follow(&mut self, tag: &Tag) {
        let opens = tag.kind == TagKind::StartTag;
        match &*tag.name {
            "script" | "style" | "title" => self.in_unseen = opens && !tag.self_closing,
            "tr" => {
                self.row_has_cell = false;
                self.text.push('\n');
            }
            "td" | "th" if opens => {
                if std::mem::replace(&mut self.row_has_cell, true) {
                    self.text.truncate(self.text.trim_end().len());
                    self.text.push(' ');
                }
                self.text += "| ";
            }
            // A line that is struck out is not ordered.
            "del" | "s" | "strike" => self.text += "~~",
            "sup" if opens => self.text.push('^'),
            name if BLOCKS.contains(&name) => {
                self.in_pre = if name == "pre" { opens } else { self.in_pre };
                if !self.text.ends_with("| ") {
                    self.text.push('\n');
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, letters: &str) {
        for letter in letters.chars() {
            if self.in_pre || !letter.is_whitespace() {
                self.text.push(letter);
            } else if self.text.ends_with(|last: char| !last.is_whitespace()) {
                self.text.push(' ');
            }
        }
    }
}
