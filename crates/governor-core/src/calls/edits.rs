//! The changes that a call makes to files.

use serde_json::Value;

use super::files::FilePath;

/// A call's change to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    /// The file.
    pub path: FilePath,
    /// What happens to it.
    pub kind: EditKind,
    /// The changed places, as far as the call shows them. A file that is written has one, with all of its text.
    pub hunks: Vec<Hunk>,
    /// When it can be taken as made.
    pub certainty: Certainty,
}

/// What shows that an edit has been made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Certainty {
    /// That its call has run, even if a later part of that has failed.
    OnceRun,
    /// That its call has succeeded.
    OnSuccess,
    /// Nothing, because it depends on a status that the result does not show.
    Unknown,
}

/// What happens to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EditKind {
    /// All of its text is given, whether or not it existed.
    Write,
    /// Parts of it change.
    Change,
    /// It is removed, or moved away.
    Delete,
}

/// Some text of a file, before and after a change. Both may have unchanged lines.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the type's comment says it")]
pub struct Hunk {
    pub old: String,
    pub new: String,
}

const OLD_TEXT: [&str; 5] = ["old_string", "old_text", "oldText", "oldString", "old_str"];
const NEW_TEXT: [&str; 6] = ["new_string", "new_text", "newText", "newString", "new_str", "new_source"];
const WHOLE_TEXT: [&str; 2] = ["content", "file_text"];

impl FileEdit {
    /// A change whose lines the call does not show.
    pub(super) fn unseen(path: FilePath, kind: EditKind) -> Self {
        Self { path, kind, hunks: Vec::new(), certainty: Certainty::OnSuccess }
    }

    /// A change that only adds `text`.
    pub(super) fn adding(path: FilePath, kind: EditKind, text: &str) -> Self {
        Self { hunks: vec![Hunk { old: String::new(), new: text.to_owned() }], ..Self::unseen(path, kind) }
    }

    /// Reads the arguments of a tool that edits or writes the file at `path`.
    pub(super) fn from_arguments(path: FilePath, input: &Value) -> Self {
        if let Some(text) = first_string(input, &WHOLE_TEXT) {
            return Self::adding(path, EditKind::Write, text);
        }
        let listed = input["edits"].as_array().into_iter().flatten();
        let hunks = std::iter::once(input).chain(listed).filter_map(|edit| {
            let old = first_string(edit, &OLD_TEXT).unwrap_or_default();
            Some(Hunk { old: old.to_owned(), new: first_string(edit, &NEW_TEXT)?.to_owned() })
        });
        Self { hunks: hunks.collect(), ..Self::unseen(path, EditKind::Change) }
    }

    /// Reads a patch in the format of `apply_patch`.
    pub(super) fn from_patch(folder: Option<&str>, patch: &str) -> Vec<Self> {
        let mut edits = Vec::<Self>::new();
        for line in patch.lines() {
            let file_after = |opening: &str| Some(FilePath::new(folder, line.strip_prefix(opening)?.trim()));
            if let Some(path) = file_after("*** Add File: ") {
                edits.push(Self::unseen(path, EditKind::Write));
            } else if let Some(path) = file_after("*** Update File: ") {
                edits.push(Self::unseen(path, EditKind::Change));
            } else if let Some(path) = file_after("*** Delete File: ") {
                edits.push(Self::unseen(path, EditKind::Delete));
            } else if let Some(edit) = edits.last_mut() {
                if let Some(path) = file_after("*** Move to: ") {
                    edit.kind = EditKind::Delete;
                    edits.push(Self::unseen(path, EditKind::Change));
                } else if !line.starts_with("*** ") {
                    edit.add_patch_line(line);
                }
            }
        }
        for edit in &mut edits {
            edit.hunks.retain(|hunk| hunk.old != hunk.new);
        }
        edits
    }

    fn add_patch_line(&mut self, line: &str) {
        if line.starts_with("@@") || self.hunks.is_empty() {
            self.hunks.push(Hunk::default());
        }
        let Some(hunk) = self.hunks.last_mut() else { return };
        let (sign, text) = line.split_at_checked(1).unwrap_or((" ", ""));
        if matches!(sign, " " | "-") {
            hunk.old.extend([text, "\n"]);
        }
        if matches!(sign, " " | "+") {
            hunk.new.extend([text, "\n"]);
        }
    }
}

pub(super) fn first_string<'a>(input: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| input[name].as_str())
}
