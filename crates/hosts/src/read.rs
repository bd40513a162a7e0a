//! Recognises a transcript's format and reads it.

use std::io::{BufRead, Read};

use serde::Deserialize;

use crate::format::{Fields, Format, ReadLines, problem};
use crate::transcript::{MAX_FILE_BYTES, ReadError, Transcript};
use crate::{atif, chat, claude_code, codex, json, pi};

/// Every format. The first that recognises a file reads it, so the least specific comes last.
const FORMATS: &[&dyn Format] = &[&pi::Pi, &claude_code::ClaudeCode, &codex::Codex, &atif::Atif, &chat::Chat];

/// Reads a transcript in any known format. The result depends on nothing but the bytes.
pub fn read_transcript(reader: impl BufRead) -> Result<Transcript, ReadError> {
    let mut reader = reader.take(MAX_FILE_BYTES + 1);
    let transcript = match find_line_reader(&mut reader)? {
        (Some(read), head) => read(&mut head.chain(&mut reader)),
        (None, whole) => read_document(&json::repair(&whole)),
    };
    if reader.limit() == 0 { Err(ReadError::FileTooLarge) } else { transcript }
}

/// Reads up to the first record of a line-based format, or else to the end. Also returns what it read.
fn find_line_reader(reader: &mut impl BufRead) -> Result<(Option<ReadLines>, Vec<u8>), ReadError> {
    let mut head = Vec::new();
    loop {
        let start = head.len();
        if reader.by_ref().take((json::LINE_ROOM - start) as u64).read_until(b'\n', &mut head)? == 0 {
            return Ok((None, head));
        }
        if head.len() == json::LINE_ROOM {
            return Err(ReadError::RecordTooLarge);
        }
        let found = Fields::of_line(&json::repair(&head[start..])).and_then(|record| {
            let is_first = json::trim(&head[..start]).is_empty();
            FORMATS.iter().find_map(|format| format.line_reader(&record, is_first))
        });
        if found.is_some() {
            return Ok((found, head));
        }
    }
}

fn read_document(json: &str) -> Result<Transcript, ReadError> {
    let unrelated = |why: &str| Err(ReadError::NotATranscript(why.to_owned()));
    let top = match json.trim_start().bytes().next() {
        None => return unrelated("the file is empty"),
        Some(b'[') => Ok(Fields::default()),
        Some(b'{') => Fields::deserialize(&mut serde_json::Deserializer::from_str(json)),
        Some(_) => return unrelated("it is neither JSON nor JSON Lines in UTF-8"),
    };
    let sessions = top.and_then(|top| {
        FORMATS.iter().find_map(|format| format.read_document(&top, json)).unwrap_or(Ok(Vec::new()))
    });
    match sessions {
        Ok(sessions) if !sessions.is_empty() => Ok(Transcript { sessions, warnings: Vec::new() }),
        Err(error) if resembles_transcript(json) => {
            let (line, column) = (error.line(), error.column());
            Err(ReadError::Damaged(format!("{} at line {line} column {column}", problem(&error))))
        }
        Err(error) if !error.is_data() => unrelated(&format!("invalid JSON: {error}")),
        _ => {
            let titles: Vec<_> = FORMATS.iter().map(|format| format.title()).collect();
            unrelated(&format!("it holds no session of {}, and no list of messages", titles.join(", ")))
        }
    }
}

/// Tells a cut-off transcript, which a walk through a folder must report, from a broken file of another kind.
fn resembles_transcript(json: &str) -> bool {
    let has = |text: &str| json.contains(text);
    has(r#""ATIF-"#) || has(r#""trajectory""#) || (has(r#""role""#) && has(r#""content""#))
}
