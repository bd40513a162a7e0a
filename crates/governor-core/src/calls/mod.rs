//! What a call did: one pure reading of its arguments and its result, whichever host made it.
//!
//! The outline and the stubs build on [`Reading`]. A [`CallLog`] puts the readings of a
//! session in order, and answers what became of each.

mod action;
mod commands;
mod definitions;
pub(crate) mod diagnostics;
mod edits;
mod excerpt;
mod files;
mod log;
mod outcome;
mod programs;
mod reading;
mod script;
mod shell;
mod shown_file;
mod tool_call;
pub(crate) mod verdicts;
pub(crate) mod wrapper;

pub use action::{Action, ActionKind};
pub use commands::Check;
pub use definitions::{Definition, definitions};
pub use edits::{Certainty, EditKind, FileEdit, Hunk};
pub use excerpt::Excerpt;
pub use files::{FilePath, FileRead, Part};
pub use log::{CallLog, LoggedCall};
pub use outcome::{Outcome, Status};
pub use reading::Reading;
pub(crate) use tool_call::{ToolCall, matches_any, without_cd};
pub use wrapper::{REMINDER_TAGS, reports_failure, start_of_reminders};
