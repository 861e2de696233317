//! The `[books]` section of the configuration.

use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BookSettings {
    /// The company's own currency, such as `EUR`. Giving it as a Currency Code is the same as giving none.
    pub local_currency: String,
    /// The No. Series to use in place of a standard one, such as `S-ORD`.
    pub series: IndexMap<String, String>,
}
