//! Which files a snapshot claims to come from. The tag alone does not make a stored message trusted.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TAG: &str = "project-instructions";
const FILE_NAME: &str = "AGENTS.md";
const MAX_PATH_CHARS: usize = 1024;
pub(super) const MAX_FILES: usize = 256;

/// Why a message that is tagged as project instructions is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProvenanceError {
    /// It is not a user message.
    #[error("role: project instructions must be a user message")]
    Role,
    /// `files` is not a list of the right length.
    #[error("source.files: must be a list of 1 to {MAX_FILES} paths")]
    Files,
    /// One of the files is not valid.
    #[error("source.files[{index}]: {problem}")]
    File {
        /// Its index.
        index: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
}

/// The path of an `AGENTS.md`, relative to the project's root and inside it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "String")]
pub struct InstructionPath(String);

impl InstructionPath {
    /// The file at the project's root.
    pub fn root() -> Self {
        Self(FILE_NAME.into())
    }

    /// The files that could govern a file in these nested `folders`, from the root down.
    pub fn down_to<'a>(folders: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let mut prefix = String::new();
        let nested = folders.into_iter().map_while(|folder| {
            prefix = format!("{prefix}{folder}/");
            Self::try_from(format!("{prefix}{FILE_NAME}")).ok()
        });
        [Self::root()].into_iter().chain(nested).collect()
    }

    /// The path, with forward slashes.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn depth(&self) -> usize {
        self.0.matches('/').count()
    }
}

impl TryFrom<String> for InstructionPath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, &'static str> {
        if path.chars().count() > MAX_PATH_CHARS {
            Err("is longer than 1,024 characters")
        } else if path.contains(['\\', '\0']) {
            Err("has a backslash or a NUL")
        } else if matches!(path.as_bytes(), [b'/', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', ..]) {
            Err("is not relative to the project")
        } else if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            Err("has an empty, `.` or `..` part")
        } else if path.rsplit('/').next() != Some(FILE_NAME) {
            Err("does not name an AGENTS.md")
        } else {
            Ok(Self(path))
        }
    }
}

/// The files behind a snapshot: 1 to 256 distinct paths.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provenance(pub(super) Vec<InstructionPath>);

impl Provenance {
    /// The provenance in a message's `source`; `None` if that is not tagged as project instructions.
    pub fn of_source(source: &Value) -> Result<Option<Self>, ProvenanceError> {
        if source["type"] != TAG {
            return Ok(None);
        }
        let files = source["files"].as_array().filter(|files| (1..=MAX_FILES).contains(&files.len()));
        let mut seen = BTreeSet::new();
        let paths = files.ok_or(ProvenanceError::Files)?.iter().enumerate().map(|(index, file)| {
            let path = file.as_str().ok_or("is not a string").and_then(|path| path.to_owned().try_into());
            let path =
                path.and_then(|path| if seen.insert(file.as_str()) { Ok(path) } else { Err("is repeated") });
            path.map_err(|problem| ProvenanceError::File { index, problem })
        });
        Ok(Some(Self(paths.collect::<Result<_, _>>()?)))
    }

    /// The `source` of a message with this provenance.
    pub fn to_source(&self) -> Value {
        // This is hashed, so the keys are in the one order that every build of `serde_json` keeps.
        json!({"files": self.0, "type": TAG})
    }

    /// The files, in the snapshot's order.
    pub fn files(&self) -> &[InstructionPath] {
        &self.0
    }
}
