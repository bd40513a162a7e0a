//! Recognises a transcript's format and reads it.

mod records;

use std::fmt;
use std::io::{self, BufRead};

use governor_core::input::Start;
use governor_core::{Input, SessionId, Timestamp};

pub(crate) use self::records::LineFormat;
use self::records::{Kind, Tag};
use crate::json::{self, MAX_LINE_BYTES};
use crate::pi;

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
}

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
    /// The file is one JSON document that looks like a transcript, but does not parse.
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

/// Reads a transcript in any known format. The result depends on nothing but the bytes.
pub fn read_transcript(reader: impl BufRead) -> Result<Transcript, ReadError> {
    let mut reader = reader.take(MAX_FILE_BYTES + 1);
    let transcript = match sniff(&mut reader)? {
        (Some(Kind::Pi), head) => records::read::<pi::Reader>(io::Read::chain(&*head, &mut reader)),
        _ => Err(ReadError::NotATranscript("no line is a record of a pi session".into())),
    };
    if reader.limit() == 0 { Err(ReadError::FileTooLarge) } else { transcript }
}

/// Reads up to the first line that belongs to a line-based format, or else to the end. Returns what it read.
fn sniff(reader: &mut impl BufRead) -> Result<(Option<Kind>, Vec<u8>), ReadError> {
    let mut head = Vec::new();
    loop {
        let start = head.len();
        let room = MAX_LINE_BYTES + "\r\n".len() - start;
        if io::Read::take(&mut *reader, room as u64).read_until(b'\n', &mut head)? == 0 {
            return if room == 0 { Err(ReadError::RecordTooLarge) } else { Ok((None, head)) };
        }
        if let Some(kind) = Tag::of(&json::repair(&head[start..])).and_then(|tag| tag.format()) {
            return Ok((Some(kind), head));
        }
    }
}
