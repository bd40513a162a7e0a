//! Regression tests that need no provider and no Rust: a TOML file names a session, a policy and what must hold.
//!
//! Nothing here reads a file. This crate serves `governor test`, and is not a public API.

mod file;
mod generated;
mod run;
mod variations;
mod visibility;

pub use file::{BadTest, TestFile};
pub use run::{Error, Outcome, Test};
