//! The pure rules that keep a coding agent's context small.

#![deny(clippy::float_arithmetic, clippy::print_stdout, clippy::print_stderr)]

pub mod input;
pub mod instructions;
mod units;

pub use input::Input;
pub use units::{Decimal, ItemId, SessionId, Timestamp, Tokens};
