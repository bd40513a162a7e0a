//! Project instructions: the agent always has the `AGENTS.md` files that are in force now, once.
//!
//! They reach the model as one [`Snapshot`], a user message whose `source` lists the files. [`collapse`] and
//! [`replace`] keep a history to one snapshot; [`Files`] and [`Update::between`] say what it should be.

mod history;
mod provenance;
mod tracker;

pub use history::{HistoryMessage, Placement, Snapshot, Update, collapse, replace};
pub use provenance::{InstructionPath, Provenance, ProvenanceError};
pub use tracker::{Files, MAX_FILE_CHARS};
