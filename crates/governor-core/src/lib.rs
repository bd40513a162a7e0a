//! The pure rules that keep a coding agent's context small.
//!
//! A host's [`Input`] is recorded as a [`Fact`], which holds hashes in place of text. [`decide`] turns a
//! fact into [`Decision`]s, [`State::evolve`] folds both into the state, and [`State::effects`] says what the
//! host should do. Nothing here reads a file, a clock or a random number.
//!
//! [`Governor`] runs these steps in memory. The crate `governor-engine` runs them against a journal.

#![deny(clippy::float_arithmetic)]

pub mod budget;
pub mod cache;
pub mod calls;
pub mod decision;
pub mod edit;
mod effect;
pub mod fact;
mod governor;
mod ids;
pub mod input;
pub mod instructions;
pub mod invariants;
mod json;
mod kinds;
mod lookup;
mod models;
pub mod overlay;
pub mod policy;
mod reason;
mod record;
mod rules;
pub mod state;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;
pub mod troubles;
mod units;

pub use decision::Decision;
pub use effect::Effect;
pub use fact::Fact;
pub use governor::Governor;
pub use ids::{FixedItem, ItemId, SessionId};
pub use input::Input;
pub use json::{canonical_json, is_default, json_escaped, json_spellings, present};
pub use models::ModelProfile;
pub use policy::{Policy, PolicyTable};
pub use rules::{Caveat, RULES_VERSION, Refusal, decide, decide_safely};
pub use state::State;
pub use units::{Decimal, Timestamp, Tokens};
