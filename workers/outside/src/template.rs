//! URLs and JSON bodies with `{parameter}` places.
//!
//! Invariant: a value stays in its place. It cannot change the host, leave its path segment or add to the query.

use clerkd_books::{Result, Value, refuse};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use url::Url;

use crate::wire;

/// By parameter; null for one that is left out.
pub(crate) type Values<'a> = IndexMap<&'a str, Value>;

pub(crate) struct UrlTemplate {
    /// The scheme, host and port.
    origin: String,
    path: String,
    query: Vec<String>,
}

impl UrlTemplate {
    pub(crate) fn new(text: &str) -> Result<Self> {
        let (address, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
        let (origin, path) = address.split_at(address.match_indices('/').nth(2).map_or(address.len(), |it| it.0));
        if origin.contains('{') {
            refuse!("a parameter can stand only in the path and the query of url, never in its host");
        }
        wire::url(text)?;
        let query = query.split('&').filter(|pair| !pair.is_empty()).map(str::to_owned).collect();
        Ok(Self { origin: wire::url(origin)?.origin().ascii_serialization(), path: path.to_owned(), query })
    }

    pub(crate) fn with_query(mut self, parameters: &[&str]) -> Self {
        self.query.extend(parameters.iter().map(|name| format!("{name}={{{name}}}")));
        self
    }

    pub(crate) fn path_places(&self) -> impl Iterator<Item = &str> {
        places(&self.path)
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = &str> {
        self.path_places().chain(self.query.iter().flat_map(|pair| places(pair)))
    }

    /// A pair of the query is left out if one of its parameters is.
    pub(crate) fn fill(&self, values: &Values<'_>) -> Result<Url> {
        for name in self.path_places() {
            // Encoding does not disarm dots, and some servers decode a slash before they route.
            if values[name].to_string().split(['/', '\\']).any(|part| matches!(part, "." | "..")) {
                refuse!("{name} cannot be, or have a part that is, . or ..");
            }
        }
        let is_given = |pair: &&String| places(pair).all(|name| values[name] != Value::Null);
        let query: Vec<_> = self.query.iter().filter(is_given).map(|it| filled(it, values, percent_encoded)).collect();
        let mut url = wire::url(&format!("{}{}", self.origin, filled(&self.path, values, percent_encoded)))?;
        url.set_query(Some(&*query.join("&")).filter(|query| !query.is_empty()));
        Ok(url)
    }
}

pub(crate) fn percent_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn places(text: &str) -> impl Iterator<Item = &str> {
    text.split('{').skip(1).filter_map(|after| Some(after.split_once('}')?.0))
}

fn filled(text: &str, values: &Values<'_>, spell: fn(&str) -> String) -> String {
    let mut parts = text.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, after| match after.split_once('}') {
        Some((name, rest)) => text + &spell(&values[name].to_string()) + rest,
        None => text + "{" + after,
    })
}

pub(crate) fn body_places(body: &Json) -> Vec<&str> {
    match body {
        Json::String(text) => places(text).collect(),
        Json::Array(items) => items.iter().flat_map(body_places).collect(),
        Json::Object(members) => members.values().flat_map(body_places).collect(),
        _ => Vec::new(),
    }
}

/// A text that is just one place takes the parameter's type, and is left out if the parameter is.
pub(crate) fn filled_body(body: &Json, values: &Values<'_>) -> Option<Json> {
    let member = |(key, member): (&String, _)| Some((key.clone(), filled_body(member, values)?));
    Some(match body {
        Json::String(text) => match text.strip_prefix('{').and_then(|name| values.get(name.strip_suffix('}')?)) {
            Some(Value::Null) => return None,
            Some(value) => json!(value),
            None => filled(text, values, str::to_owned).into(),
        },
        Json::Array(items) => items.iter().filter_map(|item| filled_body(item, values)).collect(),
        Json::Object(members) => Json::Object(members.iter().filter_map(member).collect()),
        other => other.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_leaves_its_place() {
        let template = UrlTemplate::new("https://crm.example/v1/{a}/notes?fixed=1&q={b}").unwrap();
        let pieces = [".", "..", "/", "\\", "?", "#", "&", "=", "%2e", "%", "@", ":", " ", "+", "\t", "{b}", "å", ";"];
        let mut random = fastrand::Rng::with_seed(7);
        let mut accepted = 0;
        for _ in 0..5000 {
            let [a, b] = [(); 2].map(|()| (0..random.usize(1..5)).map(|_| random.choice(pieces).unwrap()).collect());
            let (a, b): (String, String) = (a, b);
            let Ok(url) = template.fill(&[("a", Value::from(&a)), ("b", Value::from(&b))].into()) else { continue };
            let path: Vec<_> = url.path_segments().unwrap().collect();
            assert_eq!((url.host_str(), path.len(), path[0], path[2]), (Some("crm.example"), 3, "v1", "notes"), "{a}");
            assert_eq!(url::form_urlencoded::parse(path[1].as_bytes()).next().unwrap().0, a);
            assert_eq!(url.query_pairs().collect::<Vec<_>>(), [("fixed".into(), "1".into()), ("q".into(), b.into())]);
            accepted += 1;
        }
        assert!(accepted > 4000);
    }

    #[test]
    fn a_parameter_cannot_stand_in_the_host() {
        for url in ["https://{a}/x", "https://crm.example{a}", "https://crm:{a}/", "{a}://crm/", "https:///{a}"] {
            assert!(UrlTemplate::new(url).is_err(), "{url}");
        }
    }
}
