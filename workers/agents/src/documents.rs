//! A workload's files in a form that a model can read.
//!
//! Invariant: nothing is left out in silence. A file that cannot be passed on fails the workload, naming it; if it
//! only came along inside a mail, the agent is told instead, since the task may not need it.

mod html;
mod mail;
mod xml;

use clerkd_books::refuse;
use clerkd_models::{Attachment, ModelError};
use clerkd_tools::FileRef;

pub use self::mail::{Mail, UnreadableMail};

/// Of one file's text: about half a million tokens.
const LONGEST_TEXT: usize = 2 << 20;
const DEEPEST_MAIL: usize = 8;
/// In all of a workload's mails together.
const MOST_ENCLOSED: usize = 100;

/// Puts the attachments of each mail after it, under names of their own, so that agents can read and attach them.
pub(crate) fn unpacked(files: Vec<FileRef>) -> clerkd_books::Result<Vec<FileRef>> {
    let mut names: Vec<_> = files.iter().map(|file| file.name.clone()).collect();
    let (most, mut all) = (names.len() + MOST_ENCLOSED, Vec::new());
    for given in files {
        let (name, mut rest) = (given.name.clone(), vec![(given, 0)]);
        while let Some((file, depth)) = rest.pop() {
            if depth > DEEPEST_MAIL {
                refuse!(
                    "the mails in {name} lie more than {DEEPEST_MAIL} deep in one another; send the one that matters"
                );
            } else if names.len() > most {
                refuse!("with {name}, the mails have more than {MOST_ENCLOSED} attachments; send those that matter");
            }
            // A mail that cannot be opened is reported when its turn comes to be read.
            let mail = file.bytes.as_deref().filter(|_| has_ending(&file.name, &["eml"])).map(Mail::open);
            if let Some(Ok(mail)) = mail {
                rest.extend(mail.attachments(&mut names).into_iter().rev().map(|file| (file, depth + 1)));
            }
            all.push(file);
        }
    }
    Ok(all)
}

pub(crate) fn readable(file: Attachment, is_enclosed: bool) -> Result<Attachment, ModelError> {
    let text = match as_text(&file) {
        Ok(None) => return Ok(file),
        Ok(Some(text)) if text.trim().is_empty() => "[This file is empty.]".to_owned(),
        Ok(Some(text)) => text,
        Err(why) if is_enclosed => format!(
            "[You cannot read this file: {why}. You can attach it to a record. If the task needs what is in it, do \
             not guess: call ask_person or fail_workload, and name the file.]"
        ),
        Err(why) => return Err(file.refusal(&why)),
    };
    Ok(Attachment { name: file.name, bytes: text.into() })
}

/// Images and PDFs give none, since they go as they are.
fn as_text(file: &Attachment) -> Result<Option<String>, String> {
    let text = if file.is_image_or_pdf() {
        return Ok(None);
    } else if has_ending(&file.name, &["eml"]) {
        Mail::open(&file.bytes).map_err(|why| why.to_string())?.text()
    } else if let Some(text) = xml::as_declared(&file.bytes).or_else(|| file.text()) {
        if has_ending(&file.name, &["htm", "html"]) { html::text(&text) } else { xml::without_embedded_files(text) }
    } else {
        // With room to spare, so that a workbook that is too long is refused and not cut short.
        clerkd_sheets::workbook_as_text(&file.bytes, 2 * LONGEST_TEXT).map_err(|why| {
            match has_ending(&file.name, &["xls", "xlsm", "xlsx"]) {
                true => why.to_string(),
                false => "it is not text, a mail (.eml), a workbook (.xlsx), PDF, PNG, JPEG, GIF or WebP".to_owned(),
            }
        })?
    };
    if text.len() > LONGEST_TEXT {
        return Err(format!("it has more than {} MiB of text; a table can be sent with `split`", LONGEST_TEXT >> 20));
    }
    Ok(Some(text.replace('\0', "")))
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}
