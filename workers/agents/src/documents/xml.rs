//! XML goes to the model as its own text, less the files that are embedded in it.

use encoding_rs::Encoding;

/// Shorter base64 may be a key or a signature's digest, and costs little.
const SMALLEST_FILE: usize = 512;
/// Base64 comes in lines of 64 or 76 characters, or in one; no language has such words.
const SHORTEST_LINE: usize = 60;

/// Decodes XML that names its encoding and is valid in it. Much that names an old one is really UTF-8.
pub(super) fn as_declared(bytes: &[u8]) -> Option<String> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?;
    let label = str::from_utf8(declaration).ok()?.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    let encoding = Encoding::for_label(label.as_bytes()).filter(|_| str::from_utf8(bytes).is_err())?;
    encoding.output_encoding().decode_without_bom_handling_and_without_replacement(bytes).map(Into::into)
}

/// Text that is not XML stays as it is.
pub(super) fn without_embedded_files(text: String) -> String {
    if !text.trim_start().starts_with('<') {
        return text;
    }
    let mut kept = String::new();
    for piece in text.split_inclusive('<') {
        let in_section = || Some(piece.strip_prefix("![CDATA[")?.split_once("]]>")?.0);
        let in_element = || piece.split_once('>')?.1.strip_suffix('<');
        match in_section().or_else(in_element).and_then(|content| Some((content, embedded_bytes(content)?))) {
            Some((content, size)) => {
                kept += &piece.replacen(content, &format!("[an embedded file of about {size} bytes, left out]"), 1);
            }
            None => kept += piece,
        }
    }
    kept
}

fn embedded_bytes(content: &str) -> Option<usize> {
    if content.len() < SMALLEST_FILE {
        return None;
    }
    // Line ends are often written as references, such as `&#13;`.
    let is_line = |part: &&str| !matches!(*part, "" | "#10" | "#13" | "#xA" | "#xa" | "#xD" | "#xd");
    let lines: Vec<_> = content.split([' ', '\t', '\r', '\n', '&', ';']).filter(is_line).collect();
    let is_base64 = |line: &&str| line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let is_file = lines.iter().all(is_base64) && lines.split_last()?.1.iter().all(|line| line.len() >= SHORTEST_LINE);
    let length: usize = lines.iter().map(|line| line.len()).sum();
    (is_file && length >= SMALLEST_FILE).then_some(length / 4 * 3)
}
