//! Reading transcripts: what all formats share, and the formats that belong to no host.

pub(crate) mod atif;
mod chat;
pub(crate) mod content;
pub(crate) mod format;
pub(crate) mod parts;
pub(crate) mod read;
pub(crate) mod recorder;
mod unread;

use std::io;

pub(crate) use governor_engine::Recording;

use crate::json::MAX_LINE_BYTES;

/// The largest transcript that is read: 512 MiB.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

/// What one file holds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Transcript {
    /// Its sessions, in the order in which they begin.
    pub sessions: Vec<Recording>,
    /// The lines that were skipped.
    pub warnings: Vec<Warning>,
    /// What else the user should know, such as that the file continues another.
    pub notes: Vec<String>,
    /// For a fork whose file does not repeat what it inherits, the last row that it has of its parent's file.
    pub(crate) inherits_up_to: Option<String>,
}

impl From<Vec<Recording>> for Transcript {
    fn from(sessions: Vec<Recording>) -> Self {
        Self { sessions, ..Self::default() }
    }
}

/// What a file holds, in parts. A database gives one session at a time, so it can be of any size.
pub type Transcripts = Box<dyn Iterator<Item = Result<Transcript, ReadError>>>;

/// A damaged line, which was skipped.
#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
#[display("line {line} skipped: {cause}")]
pub struct Warning {
    /// Its number, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub cause: String,
}

/// Why nothing could be read from a file.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is something else.
    #[error("not a transcript: {0}")]
    NotATranscript(String),
    /// The file is a session of a host whose format is not read.
    #[error("it is a session of {0}, whose files the governor does not read")]
    UnreadHost(&'static str),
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
