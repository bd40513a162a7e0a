//! What a search finds.

use governor_core::state::ItemKind;
use governor_core::{SessionId, Timestamp};
use serde::Serialize;

/// A message, call or result that holds the text. This is a line of `search --json`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    /// Its session.
    pub session: SessionId,
    /// Its event.
    pub seq: u64,
    /// Its time.
    pub at: Timestamp,
    /// What it is.
    pub kind: HitKind,
    /// The tool of a call or a result.
    pub tool: Option<String>,
    /// The ref by which `governor recall` prints the whole text.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The first line that matches, from 1.
    pub line: u64,
    /// That line, around the match.
    pub snippet: String,
    /// The model could still see the match at the end of the session, or in the request that was asked about.
    pub visible: bool,
    /// If not, what took it away.
    pub removed_by: Option<Removal>,
    /// The requests in which the model saw it, as ranges of the first and the last, counted from 1.
    pub visible_in: Vec<[usize; 2]>,
    /// How many requests after its arrival were made without it, even if it came back later.
    pub absent_requests: usize,
    /// Every event that took it away.
    pub removals: Vec<Removal>,
    /// For each event that took it away or brought it back, the input that led to it, and whether it was visible then.
    #[serde(skip)]
    pub(super) changes: Vec<(u64, bool)>,
}

impl Hit {
    /// Works out in which of the `requests` it was visible. They are given by their events. With a request `asked`
    /// about, it is described as it was then.
    pub(super) fn place_among(&mut self, requests: &[u64], asked: Option<u64>) {
        let made_before = |seq: u64| requests.partition_point(|request| *request < seq);
        let spans = [(self.seq, true)].into_iter().chain(self.changes.iter().copied());
        let ends = self.changes.iter().map(|(seq, _)| *seq).chain([u64::MAX]);
        for ((start, is_visible), end) in spans.zip(ends) {
            let first = made_before(start) + 1;
            let last = made_before(end);
            match self.visible_in.last_mut() {
                _ if first > last => {}
                _ if !is_visible => self.absent_requests += last + 1 - first,
                Some([_, end]) if *end + 1 == first => *end = last,
                _ => self.visible_in.push([first, last]),
            }
        }
        let changes =
            &self.changes[..self.changes.partition_point(|(seq, _)| asked.is_none_or(|asked| *seq <= asked))];
        self.visible =
            changes.last().map_or(asked.is_none_or(|asked| self.seq <= asked), |(_, visible)| *visible);
        let removals = changes.iter().filter(|(_, visible)| !visible).count();
        self.removed_by = if self.visible { None } else { self.removals[..removals].last().cloned() };
    }
}

/// What a [`Hit`] is in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HitKind {
    /// A message from the user.
    #[default]
    Prompt,
    /// The text of a reply.
    Reply,
    /// The arguments of a call.
    Call,
    /// A tool's result.
    Result,
    /// A message from the host.
    System,
    /// The summary of a compaction.
    Summary,
}

impl HitKind {
    /// `None` for the governor's own items.
    pub(crate) fn of(kind: ItemKind) -> Option<Self> {
        match kind {
            ItemKind::Note | ItemKind::Outline => None,
            ItemKind::System => Some(Self::System),
            ItemKind::Summary => Some(Self::Summary),
            ItemKind::User => Some(Self::Prompt),
            ItemKind::Assistant => Some(Self::Reply),
            ItemKind::Result => Some(Self::Result),
        }
    }
}

/// The event after which the model no longer saw a match.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Removal {
    /// Its number.
    pub seq: u64,
    /// Its kind, such as `compacted` or `evicted`.
    pub kind: String,
}
