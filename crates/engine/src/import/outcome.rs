//! What became of a recorded session.

use governor_core::{SessionId, Timestamp};

/// What became of one recorded session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Imported {
    /// The session that holds it: its own id, or that with `~2`, `~3`… if the id holds something else.
    pub session: SessionId,
    /// How it related to what the journal had.
    pub outcome: ImportOutcome,
    /// How many events were appended.
    pub appended: u64,
    /// The session was recorded under another policy than the engine's, and keeps it.
    pub other_policy: bool,
    /// If it was governed live, the time of its earliest input. The journal lacks what the recording has before that.
    pub live_since: Option<Timestamp>,
    /// Why some inputs were left out.
    pub refusals: Vec<String>,
    /// How many inputs the session has after the recording's last one, as when a transcript has become shorter.
    pub inputs_beyond: u64,
    /// A bundle was left out, because its sender has forgotten text that this journal holds.
    pub would_erase: bool,
}

impl Imported {
    pub(crate) fn new(session: &SessionId, outcome: ImportOutcome, appended: u64) -> Self {
        Self { session: session.clone(), outcome, appended, ..Self::default() }
    }
}

/// How a recording relates to what the journal had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportOutcome {
    /// It is a new session.
    #[default]
    New,
    /// It has grown, and the rest was appended.
    Grown,
    /// The journal has all of it.
    Unchanged,
    /// The session was governed live, so its transcript is not counted again.
    Live,
    /// The user had the session forgotten, and importing it would bring its text back.
    Forgotten,
}

impl ImportOutcome {
    pub(crate) fn of(had: u64, appended: u64) -> Self {
        match (had, appended) {
            (0, _) => Self::New,
            (_, 0) => Self::Unchanged,
            _ => Self::Grown,
        }
    }
}
