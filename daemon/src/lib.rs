//! clerkd: unattended back-office work by AI agents.
//!
//! A program that wants tools of its own calls [`main`] with them, and is then a whole clerkd.

mod backoff;
mod broker;
mod cli;
mod commands;
mod config;
mod exit;
mod foreground;
mod health;
mod intake;
mod logging;
mod loopback;
mod mail;
mod node;
mod outbox;
mod project;
mod show;

pub use clerkd_books::{Draft, Error, Fault, Record, Result, Value, refuse};
pub use clerkd_tools::{Definition, Reach, Scalar, Tool, TypedTool, Work, erased, parse_arguments};
pub use cli::main;
pub use rust_decimal::Decimal;
