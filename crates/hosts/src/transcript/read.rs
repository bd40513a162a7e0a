//! Recognises a transcript's format and reads it.

use std::io::{BufRead, BufReader, Read};
use std::iter;
use std::path::Path;

use serde::Deserialize;

use super::{atif, chat, unread};
use crate::transcript::format::{Fields, Format, ReadLines, problem};
use crate::transcript::{MAX_FILE_BYTES, ReadError, Transcript, Transcripts};
use crate::{json, profiles};

/// Every format. The first that recognises a file reads it, so those of no host come last.
fn formats() -> impl Iterator<Item = &'static dyn Format> {
    profiles().filter_map(|profile| profile.transcripts).chain([&atif::Atif as &dyn Format, &chat::Chat])
}

/// How a file that is compressed with zstd begins. Codex compresses its older rollouts.
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// The files in a folder that are read. Each may also end in `.zst`.
const EXTENSIONS: [&str; 4] = ["jsonl", "ndjson", "json", "traj"];

/// Whether a file that was found in a folder is worth reading, by its name in any letter case.
pub fn is_transcript_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let extension = name.trim_end_matches(".zst").rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|extension| EXTENSIONS.contains(&extension))
        || formats().any(|format| format.has_file_name(&name))
}

/// Whether a file is one that a host keeps among its transcripts, with the same extension, and that is none.
pub fn is_companion_file(path: &Path) -> bool {
    formats().any(|format| format.is_companion(path))
}

/// Reads the file at `path`, which `file` has open. Beyond [`read_transcript`], it reads a host's database, and
/// finds the project or the parent of a session where only the file's place shows them.
pub fn read_file(path: &Path, mut file: impl BufRead) -> Result<Transcripts, ReadError> {
    if file.fill_buf()?.starts_with(SQLITE_MAGIC) {
        let sessions = formats().find_map(|format| format.read_database(path).transpose());
        let unknown = || ReadError::NotATranscript("it is a database of no known host".into());
        return sessions.ok_or_else(unknown)?.map_err(|error| ReadError::Damaged(error.to_string()));
    } else if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(ReadError::FileTooLarge);
    }
    let mut transcript = read_transcript(file)?;
    for format in formats() {
        format.locate(path, &mut transcript);
    }
    Ok(Box::new(iter::once(Ok(transcript))))
}

/// Reads a transcript in any known format, plain or compressed with zstd. The result depends on nothing but
/// the bytes.
pub fn read_transcript(mut reader: impl BufRead) -> Result<Transcript, ReadError> {
    if reader.fill_buf()?.starts_with(ZSTD_MAGIC) {
        read_plain(&mut BufReader::new(zstd::Decoder::with_buffer(reader)?))
    } else {
        read_plain(&mut reader)
    }
}

fn read_plain(reader: &mut dyn BufRead) -> Result<Transcript, ReadError> {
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
            let refusal = if is_first { unread::refusal(&record) } else { None };
            refusal.or_else(|| formats().find_map(|format| format.line_reader(&record, is_first)))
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
        formats().find_map(|format| format.read_document(&top, json)).unwrap_or(Ok(Vec::new()))
    });
    match sessions {
        Ok(sessions) if !sessions.is_empty() => Ok(sessions.into()),
        Err(error) if resembles_transcript(json) => {
            let line = error.line();
            let column = error.column();
            Err(ReadError::Damaged(format!("{} at line {line} column {column}", problem(&error))))
        }
        Err(error) if !error.is_data() => unrelated(&format!("invalid JSON: {error}")),
        _ => {
            let titles: Vec<_> = formats().map(|format| format.title()).collect();
            unrelated(&format!("it holds no session of {}, and no list of messages", titles.join(", ")))
        }
    }
}

/// Tells a cut-off transcript, which a walk through a folder must report, from a broken file of another kind.
fn resembles_transcript(json: &str) -> bool {
    let has = |text: &str| json.contains(text);
    has(r#""ATIF-"#)
        || has(r#""trajectory""#)
        || has(r#""projectHash""#)
        || (has(r#""role""#) && has(r#""content""#))
}
