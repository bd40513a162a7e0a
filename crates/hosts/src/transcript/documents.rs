//! Formats in which a session is one JSON document.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Error};

use crate::{ReadError, Recording, Transcript, atif, chat};

/// The fields that tell which program wrote a document.
#[derive(Deserialize)]
struct Shape {
    schema_version: Option<String>,
    history: Option<IgnoredAny>,
    messages: Option<IgnoredAny>,
}

/// Reads one document, or several in a row, as in a JSON Lines file of conversations.
pub(super) fn read(json: &str) -> Result<Transcript, ReadError> {
    let sessions = match json.trim_start().bytes().next() {
        None => return Err(ReadError::NotATranscript("the file is empty".into())),
        Some(b'[') => each(json, chat::list),
        Some(b'{') => objects(json),
        Some(_) => {
            return Err(ReadError::NotATranscript("it is neither JSON nor JSON Lines in UTF-8".into()));
        }
    };
    match sessions {
        Ok(sessions) if sessions.is_empty() => Err(ReadError::NotATranscript(UNKNOWN.into())),
        Ok(sessions) => Ok(Transcript { sessions, warnings: Vec::new() }),
        Err(error) if resembles_transcript(json) => Err(ReadError::Damaged(format!(
            "{} at line {} column {}",
            super::fault(&error),
            error.line(),
            error.column()
        ))),
        Err(error) if error.is_data() => Err(ReadError::NotATranscript(UNKNOWN.into())),
        Err(error) => Err(ReadError::NotATranscript(format!("invalid JSON: {error}"))),
    }
}

const UNKNOWN: &str = "it holds no session of pi, Claude Code, Codex, ATIF, SWE-agent or mini-swe-agent, and no list of messages";

fn objects(json: &str) -> Result<Vec<Recording>, Error> {
    let shape = Shape::deserialize(&mut Deserializer::from_str(json))?;
    if shape.schema_version.is_some_and(|version| version.starts_with("ATIF")) {
        each(json, atif::read)
    } else if shape.messages.is_some() || shape.history.is_some() {
        each(json, chat::document)
    } else {
        Ok(Vec::new())
    }
}

fn each<D: DeserializeOwned, S: IntoIterator<Item = Recording>>(
    json: &str,
    read: fn(D) -> S,
) -> Result<Vec<Recording>, Error> {
    let mut sessions = Vec::new();
    for document in Deserializer::from_str(json).into_iter() {
        sessions.extend(read(document?));
    }
    Ok(sessions)
}

/// Tells a cut-off transcript, which a walk through a folder must report, from a broken file of another kind.
fn resembles_transcript(json: &str) -> bool {
    let has = |text: &str| json.contains(text);
    has(r#""ATIF-"#) || has(r#""trajectory""#) || (has(r#""role""#) && has(r#""content""#))
}
