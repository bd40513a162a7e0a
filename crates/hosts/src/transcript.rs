//! What reading a file gives, whatever its format.

use std::{fmt, io};

use governor_core::input::Start;
use governor_core::{Input, SessionId, Timestamp};
use governor_engine::HostTotal;

use crate::json::MAX_LINE_BYTES;

/// The largest transcript that is read: 512 MiB.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

/// What one file holds.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// Its sessions, in the order in which they begin.
    pub sessions: Vec<Recording>,
    /// The lines that were skipped.
    pub warnings: Vec<Warning>,
    /// What else the user should know, such as that the file continues another.
    pub notes: Vec<String>,
}

impl From<Vec<Recording>> for Transcript {
    fn from(sessions: Vec<Recording>) -> Self {
        Self { sessions, ..Self::default() }
    }
}

/// What a file holds, in parts. A database gives one session at a time, so it can be of any size.
pub type Transcripts = Box<dyn Iterator<Item = Result<Transcript, ReadError>>>;

/// One session, as the inputs that its host would have sent live.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recording {
    /// The host's own id, or else one made from the first record.
    pub id: SessionId,
    /// The first input. It names no mode and no phase.
    pub start: Start,
    /// When the session began; the epoch if the file does not say.
    pub started: Timestamp,
    /// The other inputs. When the file grows by whole lines, they grow only at the end.
    pub steps: Vec<Step>,
    /// The inputs of a last reply that later lines may still change. It has been paid for all the same.
    pub unfinished: Vec<Step>,
    /// Its parent spawned it as a sub-agent. A fork that the user made has a parent too, but is none.
    pub is_sub_agent: bool,
    /// The title that the host or the user gave it.
    pub title: Option<String>,
    /// The running totals that the host wrote.
    pub host_totals: Vec<HostTotal>,
    /// The row of the parent's transcript up to which it inherits a context that its own file does not repeat.
    pub(crate) inherits_up_to: Option<String>,
}

/// An input and its time.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    pub input: Input,
}

/// A damaged line, which was skipped.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// Its number, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub cause: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} skipped: {}", self.line, self.cause)
    }
}

/// Why nothing could be read from a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is something else.
    #[error("not a transcript: {0}")]
    NotATranscript(String),
    /// The file is a JSON document or a database that looks like a transcript, but cannot be read.
    #[error("the transcript is damaged: {0}")]
    Damaged(String),
    /// The file is larger than [`MAX_FILE_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    /// The file begins with a line, or is a JSON document, larger than [`MAX_LINE_BYTES`].
    #[error("no record ends within the limit of {} MiB for a line or a JSON document", MAX_LINE_BYTES >> 20)]
    RecordTooLarge,
}

impl ReadError {
    /// Whether the file is unrelated, so that a walk through a folder can pass over it.
    pub fn is_not_a_transcript(&self) -> bool {
        matches!(self, Self::NotATranscript(_))
    }
}
