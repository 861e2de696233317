//! The `[books]` section of the configuration.

use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BookSettings {
    /// The company's own currency, such as `EUR`. Giving it as a Currency Code is the same as giving none.
    pub local_currency: String,
    /// The No. Series to use in place of a standard one, such as `S-ORD`.
    pub series: IndexMap<String, String>,
    /// Where new general journal lines go.
    pub journal_template: String,
    pub journal_batch: String,
    /// Where new item journal lines go.
    pub item_journal_template: String,
    pub item_journal_batch: String,
}

impl Default for BookSettings {
    fn default() -> Self {
        Self {
            local_currency: String::new(),
            series: IndexMap::new(),
            journal_template: "GENERAL".into(),
            journal_batch: "DEFAULT".into(),
            item_journal_template: "ITEM".into(),
            item_journal_batch: "DEFAULT".into(),
        }
    }
}
