//! Compaction runs, and the borrowing of fallback models for them.
//!
//! A [`Document`] lays out the old part of a conversation as numbered lines. A [`Run`] asks the session's model
//! which of them to delete, then the models that a [`Walk`] borrows, and at last plans without a model. The host
//! makes every call, so no credential comes here, and a run's [`Event`]s hold only names and numbers.
//!
//! ```
//! use governor_planner::{Answer, Document, Entry, Event, Fallbacks, Planner, Registry, Run};
//!
//! let chat = [Entry::User("Fix it."), Entry::Assistant("Hmm.\nDone."), Entry::User("Thanks.")];
//! let document = Document::new(&chat, 0, None);
//! let mut run = Run::new(Some(Planner::new("acme", "large", None)), Fallbacks::default(), Registry::default());
//! run.begin(&document).iter().for_each(|event| run.evolve(event));
//!
//! let events = run.decide(&Answer::Reply("4-4"), &document)?;
//! let Some(Event::Planned { deleted, .. }) = events.last() else { panic!("the reply was usable") };
//! let summary = document.summary(deleted, |_gap| "[cut]".into());
//! assert_eq!(summary.text, "[user]\nFix it.\n[assistant]\n[cut]\nDone.\n");
//! # Ok::<(), governor_planner::UnexpectedAnswer>(())
//! ```

#![deny(clippy::float_arithmetic)]

mod conversation;
mod deterministic;
mod document;
mod lines;
mod model;
mod reply;
mod run;
mod skip;
mod walk;

pub use conversation::{Entry, ToolUse};
pub use document::{Document, Summary};
pub use lines::Lines;
pub use model::{Level, Model, Planner, Registry, problem_with_entry};
pub use run::{Answer, Event, Failure, Run, UnexpectedAnswer, Way};
pub use skip::Skip;
pub use walk::{Fallbacks, Step, Walk};
