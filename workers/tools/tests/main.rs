#![cfg(test)]

mod clerk;
#[path = "../../books/tests/company.rs"]
mod company;
mod dimensions;
mod documents;
mod files;
mod financial_reports;
mod journals;
mod ledgers;
mod lookup;
mod manual;
mod random_calls;
mod records;
mod report_files;
mod reports;
mod sight;
mod table_tools;
