//! The configuration's own reasons to hold a draft for a person.

use std::fmt;

use clerkd_books::{Catalog, Class, Draft, Result};
use rust_decimal::Decimal;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// `"always"`, `"never"`, or a table of rules.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Review(Rules);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rules {
    always: bool,
    amount_over: Option<Decimal>,
    tables: Vec<String>,
}

impl Review {
    pub(crate) fn check(&self, catalog: &Catalog) -> Result<()> {
        self.0
            .tables
            .iter()
            .try_for_each(|name| catalog.resolve(name).map(drop).map_err(|error| error.within("review")))
    }

    pub(crate) fn doubts(&self, agent: &str, draft: &Draft, sends_mail: bool) -> Vec<String> {
        let mut doubts = Vec::new();
        if self.0.always && (sends_mail || draft.changes().next().is_some()) {
            doubts.push(format!("The work of {agent} is always reviewed."));
        }
        if let Some((most, amount)) =
            self.0.amount_over.map(|most| (most, amount(draft))).filter(|(most, amount)| amount > most)
        {
            doubts.push(format!("The amount of {amount} is over the {most} up to which {agent} works unreviewed."));
        }
        let watched = self.0.tables.iter().filter_map(|name| draft.books.catalog.find(name));
        for table in watched.filter(|table| draft.changes_to(table).next().is_some()) {
            doubts.push(format!("Changes to {} are reviewed.", table.name));
        }
        doubts
    }
}

/// The size of everything that the draft enters, with VAT; a balanced pair of journal lines counts once.
fn amount(draft: &Draft) -> Decimal {
    let size = |record: &clerkd_books::Record| match record.table.class {
        Class::DocumentLine => record.decimal("Amount Including VAT").abs(),
        Class::Journal if record.table.has("Bal. Account No.") && !record.has("Bal. Account No.") => {
            record.decimal("Debit Amount").abs()
        }
        Class::Journal => record.decimal("Amount").abs(),
        _ => Decimal::ZERO,
    };
    draft.changes().map(|change| size(change.record())).sum::<Decimal>().normalize()
}

impl<'de> Deserialize<'de> for Review {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(WordOrRules).map(Self)
    }
}

struct WordOrRules;

impl<'de> Visitor<'de> for WordOrRules {
    type Value = Rules;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#""always", "never", or rules such as { amount_over = 1000 }"#)
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Rules, E> {
        match word {
            "always" | "never" => Ok(Rules { always: word == "always", ..Rules::default() }),
            _ => Err(E::invalid_value(serde::de::Unexpected::Str(word), &self)),
        }
    }

    fn visit_map<M: MapAccess<'de>>(self, rules: M) -> Result<Rules, M::Error> {
        Rules::deserialize(MapAccessDeserializer::new(rules))
    }
}
