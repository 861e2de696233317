#![cfg(test)]

mod clerk;
#[path = "../../books/tests/company.rs"]
mod company;
mod dimensions;
mod documents;
mod files;
mod journals;
mod manual;
mod random_calls;
mod records;
mod sight;
