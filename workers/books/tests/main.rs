#![cfg(test)]

mod commits;
mod company;
mod date_formulas;
mod declarations;
mod documents;
mod drafts;
mod numbers;
