//! The files that calls name.

use std::fmt;

use crate::text::{LineRange, holds};

/// A path as a call gave it, with the folder in which the call ran if that is known.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePath(String);

impl FilePath {
    pub(super) fn new(folder: Option<&str>, path: &str) -> Self {
        let path = path.strip_prefix("./").unwrap_or(path);
        match folder {
            Some(folder) if !is_absolute(path) && folder != "." => {
                Self(format!("{}/{path}", folder.trim_end_matches(SEPARATORS)))
            }
            _ => Self(path.to_owned()),
        }
    }

    /// The path.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The file's name, without its folders.
    pub fn name(&self) -> &str {
        let separator = self.0.bytes().rposition(|byte| SEPARATORS.contains(&byte.into()));
        &self.0[separator.map_or(0, |at| at + 1)..]
    }

    /// Whether both can mean one file. A call may give a path in full, or from a folder that is not known.
    pub fn is_same_file(&self, other: &Self) -> bool {
        let mut parts = self.0.rsplit(SEPARATORS).zip(other.0.rsplit(SEPARATORS));
        self.name() == other.name() && parts.all(|(own, other)| own == other)
    }

    /// The file's name with its own folder, after an ellipsis if there are more.
    pub fn short(&self) -> String {
        match self.0.rmatch_indices(SEPARATORS).nth(1) {
            Some((at, _)) if at > 1 => format!("…{}", &self.0[at..]),
            _ => self.0.clone(),
        }
    }

    /// Whether `text` has the file's name as a word.
    pub fn is_named_in(&self, text: &str) -> bool {
        let name = self.name();
        let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let stands_alone = |at: usize| {
            !text[..at].ends_with(is_part_of_name) && !text[at + name.len()..].starts_with(is_part_of_name)
        };
        !name.is_empty() && holds(text, name) && text.match_indices(name).any(|(at, _)| stands_alone(at))
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

const SEPARATORS: [char; 2] = ['/', '\\'];

fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\', '~', '$']) || path.get(1..2) == Some(":")
}

/// A file that a call shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileRead {
    /// The file.
    pub path: FilePath,
    /// The lines that it asks for. The file may have fewer.
    pub part: Part,
}

/// Which lines of a file a call asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All of them.
    Whole,
    /// These.
    Lines(LineRange),
    /// Some that cannot be told by their numbers, as with `tail`.
    Unknown,
}

impl FileRead {
    /// Whether it shows all the lines that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let has_the_lines = match (self.part, other.part) {
            (Part::Whole, _) => true,
            (Part::Lines(own), Part::Lines(other)) => own.0 <= other.0 && own.1 >= other.1,
            _ => false,
        };
        has_the_lines && self.path.is_same_file(&other.path)
    }
}
