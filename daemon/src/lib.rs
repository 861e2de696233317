//! clerkd: unattended back-office work by AI agents.
//!
//! A program that wants tools of its own calls [`main`] with them, and is then a whole clerkd.

mod backoff;
mod cli;
mod commands;
mod config;
mod exit;
mod foreground;
mod health;
mod intake;
mod logging;
mod mail;
mod node;
mod project;
mod show;

pub use cli::main;
