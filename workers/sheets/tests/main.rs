//! Reading, importing and writing files.
#![allow(clippy::unwrap_used)]

mod importing;
mod reading;
mod worksheet;
