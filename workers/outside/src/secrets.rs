//! Keeping secrets out of what servers send back.

use std::cmp::Reverse;

use crate::template::percent_encoded;

/// A header, variable or query parameter with one of these in its name holds a secret.
const TELLING_NAMES: [&str; 8] = ["auth", "cookie", "credential", "key", "pass", "secret", "sig", "token"];
/// Shorter values, such as a port's number, would be found in innocent text.
const SHORTEST_VARIABLE: usize = 8;
const SHORTEST_NAMED: usize = 4;

/// Each secret in every spelling that a server is likely to echo, the longest first.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn new(variables: &[String], named: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let mut secrets: Vec<_> = variables.iter().flat_map(|value| value.lines()).map(str::trim).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_VARIABLE);
        let is_telling = |name: &str| TELLING_NAMES.iter().any(|word| name.to_lowercase().contains(word));
        let named: Vec<_> = named.filter(|(name, _)| is_telling(name.as_ref())).collect();
        for line in named.iter().flat_map(|(_, value)| value.as_ref().lines()).map(str::trim) {
            // A server may echo the token without its "Bearer".
            let parts = [line].into_iter().chain(line.split_once(' ').map(|(_, token)| token));
            secrets.extend(parts.filter(|part| part.len() >= SHORTEST_NAMED));
        }
        let spelt = |text: &str| [text.to_owned(), escaped(text), escaped(&escaped(text)), percent_encoded(text)];
        let mut spellings: Vec<_> = secrets.into_iter().flat_map(spelt).collect();
        spellings.dedup();
        spellings.sort_by_key(|spelling| Reverse(spelling.len()));
        Self(spellings)
    }

    /// JSON comes back compact, since a server's own escapes could disguise a secret.
    pub(crate) fn hide(&self, text: &str) -> String {
        let text = serde_json::from_str::<serde_json::Value>(text).map_or_else(|_| text.into(), |it| it.to_string());
        self.0.iter().fold(text, |text, secret| text.replace(secret, "<hidden>"))
    }
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
