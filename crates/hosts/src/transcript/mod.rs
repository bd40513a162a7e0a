//! Recognises a transcript's format and reads it.

mod documents;
mod records;

use std::fmt;
use std::io::{self, BufRead, Read};

use governor_core::input::Start;
use governor_core::{Input, SessionId, Timestamp};
use serde_json::error::Category;

pub(crate) use self::records::LineFormat;
use self::records::{Format, Tag};
use crate::json::{self, MAX_LINE_BYTES};
use crate::{chat, claude_code, codex, pi};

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
    let (format, head) = sniff(&mut reader)?;
    let whole = head.chain(&mut reader);
    let transcript = match format {
        Some(Format::Pi) => records::read::<pi::Reader>(whole),
        Some(Format::ClaudeCode) => records::read::<claude_code::Reader>(whole),
        Some(Format::Codex) => records::read::<codex::Reader>(whole),
        Some(Format::Chat) => records::read::<chat::Reader>(whole),
        None => documents::read(&json::repair(&head)),
    };
    if reader.limit() == 0 { Err(ReadError::FileTooLarge) } else { transcript }
}

/// Reads up to the first record of a line-based format, or else to the end. Returns what it read.
fn sniff(reader: &mut impl BufRead) -> Result<(Option<Format>, Vec<u8>), ReadError> {
    let mut head = Vec::new();
    loop {
        let start = head.len();
        if reader.by_ref().take((json::LINE_ROOM - start) as u64).read_until(b'\n', &mut head)? == 0 {
            return Ok((None, head));
        }
        if head.len() == json::LINE_ROOM {
            return Err(ReadError::RecordTooLarge);
        }
        match Tag::of(&json::repair(&head[start..])).and_then(|tag| tag.format()) {
            // A document may have each of its messages on a line.
            Some(Format::Chat) if !json::trim(&head[..start]).is_empty() => {}
            Some(format) => return Ok((Some(format), head)),
            None => {}
        }
    }
}

/// What is wrong with some JSON, without the place. serde would quote a value of the wrong type, however long.
fn fault(error: &serde_json::Error) -> String {
    match error.classify() {
        Category::Eof => "the JSON is cut off".into(),
        Category::Data => "a field is missing or has the wrong type".into(),
        Category::Syntax | Category::Io => error.to_string().split(" at line ").take(1).collect(),
    }
}
