//! What a reader of one transcript format must provide.

use std::borrow::Cow;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::error::Category;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error};

use crate::environment::Environment;
use crate::json::{self, Lines};
use crate::transcript::{ReadError, Recording, Transcript, Transcripts, Warning};

/// One kind of transcript. A format overrides the methods for the ways in which it is stored.
pub(crate) trait Format: Sync {
    /// The host that writes it, as the message about an unknown file lists it.
    fn title(&self) -> &'static str;

    /// If `record` shows that the file has one record of this format on each line, the function that reads it.
    /// Records are offered from the top of the file until one format accepts.
    fn line_reader(&self, _record: &Fields<'_>, _is_first: bool) -> Option<ReadLines> {
        None
    }

    /// The sessions in `json`, if it is a document of this format. `top` has the fields of its outer object.
    fn read_document(&self, _top: &Fields<'_>, _json: &str) -> Option<Result<Vec<Recording>, Error>> {
        None
    }

    /// The sessions in the SQLite database at `path`, if it has this format's tables.
    fn read_database(&self, _path: &Path) -> rusqlite::Result<Option<Transcripts>> {
        Ok(None)
    }

    /// Whether a file with this name is one of its own, though it has none of the usual extensions.
    fn has_file_name(&self, _name: &str) -> bool {
        false
    }

    /// Whether its host keeps this file among its transcripts, though it is none.
    fn is_companion(&self, _path: &Path) -> bool {
        false
    }

    /// Where its files are kept, if its host is one that the governor only reads.
    fn usual_paths(&self, _environment: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Adds what only the place of the file shows, if the transcript is of this format.
    fn locate(&self, _path: &Path, _transcript: &mut Transcript) {}
}

/// Reads a whole file of lines. [`read_lines`] makes one from a [`LineReader`].
pub(crate) type ReadLines = fn(&mut dyn BufRead) -> Result<Transcript, ReadError>;

/// The top-level fields by which formats recognise their records and documents.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Fields<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub id: Option<IgnoredAny>,
    pub timestamp: Option<IgnoredAny>,
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
    pub payload: Option<IgnoredAny>,
    pub session_id: Option<IgnoredAny>,
    pub project_hash: Option<IgnoredAny>,
    pub leaf_uuid: Option<IgnoredAny>,
    pub role: Option<String>,
    pub content: Option<IgnoredAny>,
    #[serde(rename = "schema_version")]
    pub schema_version: serde_json::Value,
    pub history: Option<IgnoredAny>,
    pub messages: Option<IgnoredAny>,
    pub info: serde_json::Value,
    pub system_payload: Option<IgnoredAny>,
    #[serde(rename = "updated_at")]
    pub updated_at: Option<IgnoredAny>,
    #[serde(rename = "source_message_count")]
    pub source_message_count: Option<IgnoredAny>,
    #[serde(rename = "v")]
    pub revision: Option<IgnoredAny>,
}

impl<'a> Fields<'a> {
    pub(crate) fn of_line(line: &'a str) -> Option<Self> {
        line.starts_with('{').then(|| serde_json::from_str(line).ok())?
    }
}

/// A reader that takes one record at a time, and never looks ahead.
pub(crate) trait LineReader: Default {
    /// The fields of every kind of record together, so that a line is parsed once.
    type Record<'a>: Deserialize<'a>;

    /// The values of `type` that it reads. Other records may use its field names for other things.
    const TYPES: &[&str];

    /// Whether a record that does not parse is one that it reads, and so deserves a warning.
    fn reads(kind: &str, _line: &str) -> bool {
        Self::TYPES.contains(&kind)
    }

    /// Takes a record, and the line that holds it.
    fn read(&mut self, record: Self::Record<'_>, line: &str);

    fn finish(self) -> Transcript;
}

pub(crate) fn read_lines<R: LineReader>(file: &mut dyn BufRead) -> Result<Transcript, ReadError> {
    let mut reader = R::default();
    let mut lines = Lines::new(file);
    let mut warnings = Vec::new();
    while let Some(line) = lines.next_line()? {
        let bytes = line.bytes.map_err(|too_long| too_long.to_string());
        if let Err(cause) = bytes.and_then(|bytes| read_line(&mut reader, &json::repair(bytes))) {
            warnings.push(Warning { line: line.number, cause });
        }
    }
    Ok(Transcript { warnings, ..reader.finish() })
}

fn read_line<R: LineReader>(reader: &mut R, line: &str) -> Result<(), String> {
    if !line.trim_start().starts_with('{') {
        return Err("it is not a JSON object".into());
    }
    let is_of_other_type = || Fields::of_line(line).is_some_and(|record| !R::reads(&record.kind, line));
    // Two processes that append to one file can leave two records on a line.
    for record in Deserializer::from_str(line).into_iter() {
        match record {
            Ok(record) => reader.read(record, line),
            Err(error) if error.is_data() && is_of_other_type() => break,
            Err(error) => return Err(format!("{} at column {}", problem(&error), error.column())),
        }
    }
    Ok(())
}

/// Reads one document, or several in a row, as in a JSON Lines file of conversations.
pub(crate) fn read_documents<D: DeserializeOwned, S: IntoIterator<Item = Recording>>(
    json: &str,
    read: fn(D) -> S,
) -> Result<Vec<Recording>, Error> {
    let mut sessions = Vec::new();
    for document in Deserializer::from_str(json).into_iter() {
        sessions.extend(read(document?));
    }
    Ok(sessions)
}

/// What is wrong with some JSON, without the place. serde would quote a value of the wrong type, however long.
pub(crate) fn problem(error: &Error) -> String {
    match error.classify() {
        Category::Eof => "the JSON is cut off".into(),
        Category::Data => "a field is missing or has the wrong type".into(),
        Category::Syntax | Category::Io => error.to_string().split(" at line ").take(1).collect(),
    }
}
