//! One trouble.

use serde::{Deserialize, Serialize};

/// Something that went wrong, and the events that show it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    /// What sort of trouble it is.
    pub kind: TroubleKind,
    /// Its events, in order. For a call, that is the event of its result.
    pub events: Vec<u64>,
}

/// What sort of trouble a [`Trouble`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TroubleKind {
    /// Calls failed in the same way three times or more, and no file was changed in between.
    RepeatedFailure,
    /// The same calls gave the same results three times or more in a row.
    Cycle,
    /// A change to a file was made, taken back and made again.
    BackAndForth,
    /// The agent said that it was done while a check was still failing. The events are that check and the reply.
    FailingCheck,
    /// The host compacted the context while the agent was at work.
    CompactionMidTask,
}
