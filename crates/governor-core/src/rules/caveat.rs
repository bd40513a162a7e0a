//! What a model must know about a text that it recalls, so that it does not take the past for the present.

use std::fmt;

use super::call_reader::CallReader;
use crate::calls::{FilePath, Status};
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
}

impl fmt::Display for Caveat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rewound => formatter.write_str("it is from a branch of the conversation that was rewound"),
            Self::Changed(paths) => {
                let names = paths.iter().map(FilePath::as_str).collect::<Vec<_>>().join(", ");
                write!(formatter, "you have changed {} since", one_line(&names, NAMES_BYTES))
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
        let mut unchanged: Vec<_> = reading.action.paths().collect();
        unchanged.sort();
        unchanged.dedup();
        let mut changed = Vec::new();
        for item in &branch[position + 1..] {
            if unchanged.is_empty() {
                break;
            }
            let Some(later) = reader.read_result(item, texts) else { continue };
            if later.outcome.as_ref().is_some_and(|outcome| outcome.status != Status::Failed)
                || later.action.check.is_some()
            {
                let is_edited =
                    |path: &mut &FilePath| later.action.edits.iter().any(|edit| edit.path.is_same_file(path));
                changed.extend(unchanged.extract_if(.., is_edited).cloned());
            }
        }
        (!changed.is_empty()).then_some(Caveat::Changed(changed))
    }
}
