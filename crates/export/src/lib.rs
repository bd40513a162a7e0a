//! Sends a journal to the tools that a team already runs: Parquet files for a warehouse, and OTLP traces.
//!
//! `docs/export.md` describes both. This crate serves the `governor` command, and is not a public API.

#![doc(hidden)]

mod activity;
mod error;
mod options;
pub mod otlp;
pub mod parquet;
mod snapshot;

pub use error::Error;
pub use options::{Label, Options};
