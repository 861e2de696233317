//! The product as its users meet it: the real binary, on real servers, with a scripted model.
#![allow(clippy::unwrap_used)]

mod agents;
mod batches;
mod budgets;
mod configuration;
mod demo;
mod documents;
mod eval;
mod events;
mod faults;
mod folders;
mod mail;
mod mailboxes;
mod outside;
mod queue;
mod recovery;
mod review;
mod schedules;
mod world;
