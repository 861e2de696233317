//! The models crate as its callers see it, against stand-in servers on loopback.

#![expect(clippy::unwrap_used, reason = "a failed helper should fail its test")]

mod errors;
mod faults;
mod files;
mod formats;
mod mock;
mod outside;
mod settings;
mod waiting;
