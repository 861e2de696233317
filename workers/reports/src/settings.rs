//! The `[company]` and `[reports.NAME]` sections of the configuration.

use std::path::PathBuf;

use clerkd_books::Parameter;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Company {
    pub name: String,
    /// The lines under the name on a PDF.
    pub address: Vec<String>,
    /// The month in which the fiscal year starts; January if there is none.
    pub fiscal_year_starts: Option<u32>,
    pub paper: Paper,
    /// A PDF then has 1.234,50 in place of 1,234.50.
    pub decimal_comma: bool,
    /// Font files that are tried for each character, before the bundled font.
    pub fonts: Vec<PathBuf>,
    pub bold_fonts: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Paper {
    #[default]
    A4,
    Letter,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportSettings {
    pub title: Option<String>,
    #[serde(default)]
    pub description: String,
    pub sql: String,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    /// The columns to add up in a last row.
    #[serde(default)]
    pub totals: Vec<String>,
}
