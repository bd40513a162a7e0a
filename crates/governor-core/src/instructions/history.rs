//! Functions that leave at most one snapshot of the instructions in a history.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Provenance, ProvenanceError};
use crate::input::Role;
use crate::json::is_default;

/// A message as a host stores it. Nothing in it is trusted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryMessage {
    /// Who wrote it.
    pub role: Role,
    /// Its text.
    pub text: String,
    /// Where it came from, or null. A snapshot has `{"type":"project-instructions","files":[…]}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Value,
    /// A compaction must keep it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retain: bool,
    /// Every other field of the stored message, such as its calls and images. They pass through unchanged.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl HistoryMessage {
    /// An ordinary message.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), source: Value::Null, retain: false, rest: Map::new() }
    }

    /// The snapshot that this message is; `None` if it is not tagged as one.
    pub fn snapshot(&self) -> Result<Option<Snapshot>, ProvenanceError> {
        match Provenance::of_source(&self.source)? {
            Some(_) if self.role != Role::User => Err(ProvenanceError::Role),
            provenance => Ok(provenance.map(|provenance| Snapshot { provenance, text: self.text.clone() })),
        }
    }
}

/// All the instructions that are in force, with valid provenance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    /// The files behind it.
    pub provenance: Provenance,
    /// What the model reads.
    pub text: String,
}

impl Snapshot {
    /// The last snapshot in `history`, and its index. Invalid provenance is refused wherever it stands.
    pub fn latest(history: &[HistoryMessage]) -> Result<Option<(usize, Self)>, ProvenanceError> {
        let mut messages = history.iter().enumerate();
        messages.try_fold(None, |latest, (index, message)| {
            Ok(message.snapshot()?.map(|new| (index, new)).or(latest))
        })
    }
}

impl From<Snapshot> for HistoryMessage {
    fn from(Snapshot { provenance, text }: Snapshot) -> Self {
        Self { role: Role::User, text, source: provenance.to_source(), retain: true, rest: Map::new() }
    }
}

/// Where a new snapshot goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Placement {
    /// At the end, as after a batch of results.
    #[default]
    Append,
    /// Ahead of the latest user message, as context for it; at the end if there is none.
    BeforeLatestUser,
}

/// What is to become of the snapshot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Update {
    /// Nothing.
    Unchanged,
    /// It goes.
    Remove,
    /// This one takes its place.
    Replace(Snapshot),
}

impl Update {
    /// What leads from the `recorded` snapshot to the `wanted` one.
    pub fn between(recorded: Option<&Snapshot>, wanted: Option<Snapshot>) -> Self {
        if recorded == wanted.as_ref() { Self::Unchanged } else { wanted.map_or(Self::Remove, Self::Replace) }
    }

    /// `history` after this update.
    pub fn apply(
        self,
        history: &[HistoryMessage],
        at: Placement,
    ) -> Result<Vec<HistoryMessage>, ProvenanceError> {
        match self {
            Self::Unchanged => Snapshot::latest(history).map(|_| history.to_vec()),
            Self::Remove => replace(history, None, at),
            Self::Replace(snapshot) => replace(history, Some(snapshot), at),
        }
    }
}

/// `history` with only its latest snapshot, which stays where it stands and is marked as retained.
pub fn collapse(history: &[HistoryMessage]) -> Result<Vec<HistoryMessage>, ProvenanceError> {
    let Some((index, _)) = Snapshot::latest(history)? else { return Ok(history.to_vec()) };
    let latest = HistoryMessage { retain: true, ..history[index].clone() };
    Ok(ordinary(&history[..index]).chain([latest]).chain(ordinary(&history[index + 1..])).collect())
}

/// `history` with `snapshot` as its only one. A snapshot that equals the latest does not move it.
pub fn replace(
    history: &[HistoryMessage],
    snapshot: Option<Snapshot>,
    placement: Placement,
) -> Result<Vec<HistoryMessage>, ProvenanceError> {
    if Snapshot::latest(history)?.map(|(_, latest)| latest) == snapshot {
        return collapse(history);
    }
    let mut replaced: Vec<_> = ordinary(history).collect();
    let index = match placement {
        Placement::Append => None,
        Placement::BeforeLatestUser => replaced.iter().rposition(|message| message.role == Role::User),
    };
    if let Some(snapshot) = snapshot {
        replaced.insert(index.unwrap_or(replaced.len()), snapshot.into());
    }
    Ok(replaced)
}

fn ordinary(history: &[HistoryMessage]) -> impl Iterator<Item = HistoryMessage> {
    history.iter().filter(|message| Provenance::of_source(&message.source) == Ok(None)).cloned()
}
