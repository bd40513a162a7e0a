//! What the parts of an outline have in common: which calls it tells of, and which long passages it has room for.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::calls::{FilePath, LoggedCall};
use crate::rules::condense::selection::Selection;
use crate::rules::condense::timeline::{Call, Timeline};
use crate::rules::latest_words::LatestWords;
use crate::state::{ItemNo, State};
use crate::text::abridge::{end_of, one_line};
use crate::text::{TextRef, Texts};

/// Differences in age below this say nothing.
const LEAST_AGE: u64 = 5;
const PATH_BYTES: usize = 200;

/// A text that an outline shows only if it has the room.
#[derive(Debug, Clone, Copy)]
pub(super) struct Passage {
    pub name: PassageName,
    /// The latest call that has written or changed it.
    pub call: usize,
    pub bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PassageName {
    /// The command or the other arguments of this call.
    Arguments(usize),
    /// All that this call has returned.
    Output(usize),
    /// One changed place of a file, both by their index.
    Hunk { file: usize, hunk: usize },
    /// All of a file that the agent has written. It makes that file's hunks needless.
    WholeFile(usize),
}

pub(super) struct Scope<'a> {
    pub state: &'a State,
    pub selection: &'a Selection<'a>,
    pub timeline: &'a Timeline<'a>,
    /// The outline tells of the items up to this one. The model sees all later ones.
    pub last_item: ItemNo,
    words: LatestWords,
    passages: BTreeSet<PassageName>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(
        state: &'a State,
        selection: &'a Selection<'a>,
        timeline: &'a Timeline<'a>,
        texts: &mut Texts<'_>,
    ) -> Self {
        Self {
            state,
            selection,
            timeline,
            last_item: selection.last_item_gone(),
            words: LatestWords::of(state, texts),
            passages: BTreeSet::new(),
        }
    }

    /// The calls that the outline tells of, the oldest first.
    pub(super) fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &Call<'a>, &LoggedCall)> {
        self.timeline.logged_calls().filter(|(_, call, _)| self.covers(call))
    }

    pub(super) fn covers(&self, call: &Call<'_>) -> bool {
        call.made_in.no <= self.last_item
    }

    /// The newer and the smaller a passage is, the sooner it gets the room. No single one takes more than
    /// half of it. Returns the room that they have taken.
    pub(super) fn give_room_to(&mut self, mut passages: Vec<Passage>, room: u64) -> u64 {
        let mut used = 0;
        // In recorded sessions, the chance that a text is used again falls with its age, and hardly grows with its size.
        let lateness = |passage: &Passage| {
            let age = self.state.age_of(self.timeline.calls[passage.call].made_in) + LEAST_AGE;
            match passage.name {
                PassageName::Hunk { .. } | PassageName::WholeFile(_) => age,
                PassageName::Arguments(_) | PassageName::Output(_) => age * passage.bytes.isqrt() as u64,
            }
        };
        passages.sort_by_key(|passage| (lateness(passage), Reverse(passage.name)));
        for Passage { name, bytes, .. } in passages {
            let is_needless =
                matches!(name, PassageName::Hunk { file, .. } if self.shows(PassageName::WholeFile(file)));
            let bytes = bytes as u64;
            if bytes <= room / 2 && used + bytes <= room && !is_needless {
                used += bytes;
                self.passages.insert(name);
            }
        }
        used
    }

    pub(super) fn shows(&self, passage: PassageName) -> bool {
        self.passages.contains(&passage)
    }

    /// Whether the agent has changed this file, or the latest words name it.
    pub(super) fn is_worked_on(&self, path: &FilePath) -> bool {
        self.timeline.log.changes_to(path).next().is_some() || self.words.mention(path)
    }
}

pub(super) fn full_path(path: &FilePath) -> String {
    one_line(&end_of(path.as_str(), PATH_BYTES), usize::MAX)
}

/// A ref as the outline shows it.
pub(super) fn bracketed(text: &TextRef) -> String {
    format!("[{}]", text.sha256.short())
}
