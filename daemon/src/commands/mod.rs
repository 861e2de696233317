//! One module for each command.

pub(crate) mod check;
pub(crate) mod export;
pub(crate) mod files;
pub(crate) mod import;
pub(crate) mod mail;
pub(crate) mod queries;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod sql;
pub(crate) mod tools;
pub(crate) mod usage;
pub(crate) mod workloads;
