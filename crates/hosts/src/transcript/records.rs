//! Formats with one JSON record on each line.

use std::borrow::Cow;
use std::io::BufRead;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::json::{self, Lines};
use crate::{ReadError, Recording, Transcript, Warning, chat};

/// A reader that takes one record at a time, and never looks ahead.
pub(crate) trait LineFormat: Default {
    /// The fields of every kind of record together, so that a line is parsed once.
    type Record<'a>: Deserialize<'a>;

    /// The values of `type` that it reads. Other records may use its field names for other things.
    const TYPES: &[&str];

    /// Takes a record, and the line that holds it.
    fn read(&mut self, record: Self::Record<'_>, line: &str);

    fn finish(self) -> Vec<Recording>;
}

pub(super) fn read<F: LineFormat>(reader: impl BufRead) -> Result<Transcript, ReadError> {
    let (mut format, mut lines, mut warnings) = (F::default(), Lines::new(reader), Vec::new());
    while let Some(line) = lines.next_line()? {
        let bytes = line.bytes.map_err(|too_long| too_long.to_string());
        if let Err(cause) = bytes.and_then(|bytes| read_line(&mut format, &json::repair(bytes))) {
            warnings.push(Warning { line: line.number, cause });
        }
    }
    Ok(Transcript { sessions: format.finish(), warnings })
}

fn read_line<F: LineFormat>(format: &mut F, line: &str) -> Result<(), String> {
    if !line.trim_start().starts_with('{') {
        return Err("it is not a JSON object".into());
    }
    // Two processes that append to one file can leave two records on a line.
    for record in serde_json::Deserializer::from_str(line).into_iter() {
        match record {
            Ok(record) => format.read(record, line),
            Err(error)
                if error.is_data() && Tag::of(line).is_some_and(|tag| !F::TYPES.contains(&&*tag.kind)) =>
            {
                break;
            }
            Err(error) => return Err(format!("{} at column {}", super::fault(&error), error.column())),
        }
    }
    Ok(())
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Format {
    Pi,
    ClaudeCode,
    Codex,
    Chat,
}

/// The fields that tell which host wrote a record.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tag<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    id: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
    message: Option<IgnoredAny>,
    payload: Option<IgnoredAny>,
    session_id: Option<IgnoredAny>,
    leaf_uuid: Option<IgnoredAny>,
    role: Option<String>,
    content: Option<IgnoredAny>,
}

impl<'a> Tag<'a> {
    pub(super) fn of(line: &'a str) -> Option<Self> {
        line.starts_with('{').then(|| serde_json::from_str(line).ok())?
    }

    pub(super) fn format(&self) -> Option<Format> {
        match &*self.kind {
            "session" if self.id.is_some() => Some(Format::Pi),
            "message" if self.message.is_some() && self.timestamp.is_some() => Some(Format::Pi),
            "session_meta" | "response_item" if self.payload.is_some() => Some(Format::Codex),
            "user" | "assistant" if self.message.is_some() => Some(Format::ClaudeCode),
            "summary" if self.leaf_uuid.is_some() => Some(Format::ClaudeCode),
            "file-history-snapshot" => Some(Format::ClaudeCode),
            "queue-operation" | "permission-mode" | "custom-title" | "last-prompt" | "attachment"
            | "progress" | "system" => self.session_id.map(|_| Format::ClaudeCode),
            _ if self.content.is_some() && self.role.as_deref().is_some_and(chat::is_role) => {
                Some(Format::Chat)
            }
            _ => None,
        }
    }
}
