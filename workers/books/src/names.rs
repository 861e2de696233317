//! Matching the names that people and models type to the names that exist.

/// A name without its case, spaces and punctuation, so that `external_document_no` finds `External Document No.`.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric() || *c == '%').flat_map(char::to_lowercase).collect()
}

/// Whether every model provider takes it as the name of a tool or a parameter.
pub fn is_identifier(name: &str) -> bool {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// The known name that is most like `wrong`.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = plain(&shortened(wrong));
    let likeness = |name: &str| {
        let name = plain(name);
        strsim::sorensen_dice(&wrong, &name) + strsim::normalized_damerau_levenshtein(&wrong, &name)
    };
    let scored = known.into_iter().map(|name| (likeness(name), name));
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, name)| name)
}

/// `there is no <what> "x"; the nearest is "y"`.
pub fn unknown<'a>(what: &str, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let advice = nearest(wrong, known).map(|name| format!("; the nearest is \"{name}\"")).unwrap_or_default();
    format!("there is no {what} \"{}\"{advice}", shortened(wrong))
}

/// Enough of a text to recognise it in a message.
pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
