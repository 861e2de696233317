//! One module for each command.

pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod eval;
pub(crate) mod export;
pub(crate) mod files;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod mailboxes;
pub(crate) mod outbox;
pub(crate) mod queries;
mod replay;
pub(crate) mod run;
pub(crate) mod schedules;
pub(crate) mod serve;
pub(crate) mod sql;
mod submit_lines;
pub(crate) mod tools;
pub(crate) mod usage;
pub(crate) mod workloads;
