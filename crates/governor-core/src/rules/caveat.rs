//! What a model must know about a text that it recalls, so that it does not take the past for the present.

use std::fmt;

use super::call_reader::CallReader;
use crate::calls::{CallLog, FilePath};
use crate::state::{Item, State};
use crate::text::abridge::one_line;
use crate::text::{TextRef, Texts};

const NAMES_BYTES: usize = 300;

/// Why a recalled text may mislead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caveat {
    /// It belongs to a branch that the session has left.
    Rewound,
    /// It shows these files, and the agent has changed them since.
    Changed(Vec<FilePath>),
    /// It shows these files, and a later command may have changed them.
    PerhapsChanged(Vec<FilePath>),
}

impl fmt::Display for Caveat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |paths: &[FilePath]| {
            one_line(&paths.iter().map(FilePath::as_str).collect::<Vec<_>>().join(", "), NAMES_BYTES)
        };
        match self {
            Self::Rewound => formatter.write_str("it is from a branch of the conversation that was rewound"),
            Self::Changed(paths) => write!(formatter, "you have changed {} since", names(paths)),
            Self::PerhapsChanged(paths) => {
                write!(formatter, "a later command may have changed {}", names(paths))
            }
        }
    }
}

impl Caveat {
    /// The note that comes with the text.
    pub fn note(&self) -> String {
        format!("[governor] This text is exactly as it was then, but {self}.")
    }
}

impl State {
    /// The caveat for one of this session's texts, if it needs one. For a text that the host no longer holds, the state
    /// must [know its past](State::knows_past).
    pub fn caveat_for(&self, text: &TextRef, texts: &mut Texts<'_>) -> Option<Caveat> {
        let has_text = |item: &Item| {
            item.text == Some(*text) || item.origin.as_ref().is_some_and(|call| call.input == *text)
        };
        let branch = self.items_of_branch();
        let Some(position) = branch.iter().rposition(|item| has_text(item)) else {
            return self.all_items().any(has_text).then_some(Caveat::Rewound);
        };
        let reader = CallReader::new(self);
        let reading = reader.read_result(branch[position], texts)?;
        let mut changed: Vec<_> = reading.action.paths().cloned().collect();
        if changed.is_empty() {
            return None;
        }
        let mut log = CallLog::default();
        log.push(reading);
        for later in branch[position + 1..].iter().filter_map(|item| reader.read_result(item, texts)) {
            log.push(later);
        }
        changed.sort();
        changed.dedup();
        let unsure: Vec<_> = changed
            .extract_if(.., |path| !log.is_changed_after(path, 0))
            .filter(|path| log.may_be_changed_after(path, 0))
            .collect();
        if changed.is_empty() && !unsure.is_empty() {
            return Some(Caveat::PerhapsChanged(unsure));
        }
        (!changed.is_empty()).then_some(Caveat::Changed(changed))
    }
}
