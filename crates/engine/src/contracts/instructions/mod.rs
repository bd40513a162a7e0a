//! Project instructions in a session: the model always has the `AGENTS.md` files that are in force, once.
//!
//! [`Refresh`] has the engine read them from disk. A [`Source`] supplies them by other means, under a
//! [`Cancellation`]. This file does no I/O: it decides from what was recorded.

mod callbacks;
mod cancel;
mod disk;
mod notes;
mod refresh;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::BTreeMap;

use governor_core::input::Mode;
use governor_core::instructions::{Files, InstructionPath, Provenance};
use governor_core::state::{Item, ViewItem};
use governor_core::text::{Digest, TextRef, Texts};
use governor_core::{ItemId, State};
use serde::{Deserialize, Serialize};

use crate::{AnyDecision, Effect, Error, Fact, Turn};
pub use callbacks::{Context, Observation, Source, SourceError};
pub use cancel::{Cancellation, Cancelled};
pub use wire::{
    Due, FileState, Nested, Publication, Reading, Refresh, Skipped, SnapshotRef, Standing, Stored, Supplied,
    Updated,
};

const WITHDRAWAL: &str = "The earlier project instructions messages no longer apply. Any instructions in the \
                          system prompt apply as they stand there.\n";

/// The part of a session's state that concerns project instructions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tracking {
    /// The files in scope, by the hash of their path.
    files: BTreeMap<Digest, FileState>,
    /// What those add up to.
    wanted: Option<SnapshotRef>,
    /// The messages about instructions that the context has held. It alone says which the model sees now.
    messages: BTreeMap<ItemId, Standing>,
}

impl Tracking {
    fn standing(&self, item: &Item) -> Option<Standing> {
        self.messages.get(item.id.as_ref()?).copied()
    }

    pub(crate) fn is_snapshot(&self, item: &Item) -> bool {
        self.standing(item).is_some()
    }

    /// The project's own file, followed by those that have been read before.
    fn paths_in_scope(&self, texts: &mut Texts<'_>) -> Result<Vec<InstructionPath>, Error> {
        let mut paths = vec![InstructionPath::root()];
        for file in self.files.values() {
            paths.extend(InstructionPath::try_from(texts.get(&file.path)?.to_string()));
        }
        Ok(paths)
    }

    /// The last of these is in force.
    pub(crate) fn visible<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a ViewItem> {
        state.items().iter().filter(|item| self.is_snapshot(item))
    }

    /// The files' texts are gone, so they have to be read anew.
    pub(crate) fn forget(&mut self) {
        (self.files, self.wanted) = Default::default();
    }

    pub(crate) fn evolve(&mut self, turn: &Turn) {
        match &turn.fact {
            Fact::InstructionsRead(reading) => self.files.extend(reading.by_path()),
            Fact::InstructionsDue(due) => self.messages.extend(due.stored.clone()),
            _ => {}
        }
        for decision in &turn.decisions {
            match decision {
                AnyDecision::InstructionsUpdated(updated) => self.wanted = updated.snapshot,
                AnyDecision::InstructionsPublished(Publication { item, source, .. }) => {
                    self.messages
                        .insert(item.clone(), source.map_or(Standing::Withdrawal, Standing::Snapshot));
                }
                _ => {}
            }
        }
    }
}

impl Reading {
    fn by_path(&self) -> impl Iterator<Item = (Digest, FileState)> {
        self.files.iter().map(|file| (file.path.sha256, file.clone()))
    }
}

impl SnapshotRef {
    fn put(text: &str, provenance: &Provenance, texts: &mut Texts<'_>) -> Self {
        Self { text: texts.put(text), source: texts.put(&provenance.to_source().to_string()) }
    }
}

/// The snapshot that the files add up to after `reading`, if that is another one.
pub(crate) fn update(
    tracking: &Tracking,
    reading: &Reading,
    texts: &mut Texts<'_>,
) -> Result<Option<AnyDecision>, Error> {
    let mut in_scope = tracking.files.clone();
    let mut files = Files::default();
    in_scope.extend(reading.by_path());
    for FileState { path, text, given, .. } in in_scope.into_values() {
        let Ok(path) = InstructionPath::try_from(texts.get(&path)?.to_string()) else { continue };
        for (text, by_path) in [(text, &mut files.on_disk), (given, &mut files.given)] {
            if let Some(text) = text {
                by_path.insert(path.clone(), texts.get(&text)?.to_string());
            }
        }
    }
    let snapshot = files.snapshot();
    if snapshot.as_ref().map(|new| TextRef::of(&new.text)) == tracking.wanted.map(|old| old.text) {
        return Ok(None);
    }
    let snapshot = snapshot.map(|new| SnapshotRef::put(&new.text, &new.provenance, texts));
    Ok(Some(AnyDecision::InstructionsUpdated(Updated { snapshot })))
}

/// The message that the model lacks, judged from the recorded context alone.
pub(crate) fn publish(
    state: &State,
    tracking: &Tracking,
    due: &Due,
    texts: &mut Texts<'_>,
) -> Result<Option<AnyDecision>, Error> {
    let standing =
        |item: &ViewItem| due.stored.get(item.id.as_ref()?).copied().or_else(|| tracking.standing(item));
    let visible: Vec<_> = state.items().iter().filter(|item| standing(item).is_some()).collect();
    let wanted = due.supplied.unwrap_or(tracking.wanted);
    let (text, source) = wanted.map_or((TextRef::of(WITHDRAWAL), None), |new| (new.text, Some(new.source)));
    let expected = source.map_or(Standing::Withdrawal, Standing::Snapshot);
    let is_current = |latest: &&ViewItem| (latest.text, standing(latest)) == (Some(text), Some(expected));
    if visible.last().map_or(wanted.is_none(), is_current) {
        return Ok(None);
    }
    if wanted.is_none() {
        texts.put(WITHDRAWAL);
    }
    // A fork inherits names from another session.
    let taken = |item: &ItemId| tracking.messages.contains_key(item) || due.stored.contains_key(item);
    let mut names =
        (tracking.messages.len() + 1..).map(|count| ItemId::from(format!("instructions-{count}")));
    let item = names.find(|item| !taken(item)).expect("the names never end");
    let supersedes = visible.iter().filter_map(|item| item.id.clone()).collect();
    Ok(Some(AnyDecision::InstructionsPublished(Publication { item, text, source, supersedes })))
}

pub(crate) fn effects(state: &State, turn: &Turn, texts: &mut Texts<'_>) -> Result<Vec<Effect>, Error> {
    let mut effects = Vec::new();
    match &turn.fact {
        _ if state.setup().mode == Mode::Shadow => return Ok(effects),
        Fact::InstructionsRead(reading) => {
            for (path, why) in reading.files.iter().filter_map(|file| Some((file.path, file.skipped?))) {
                effects.push(Effect::Notice { text: format!("{:?} is skipped: {why}", texts.get(&path)?) });
            }
        }
        Fact::InstructionsDue(due) => {
            for standing in due.stored.values() {
                if let Standing::Refused(why) = standing {
                    let text = format!("stored project instructions are refused: {}", texts.get(why)?);
                    effects.push(Effect::Notice { text });
                }
            }
        }
        _ => {}
    }
    if let [AnyDecision::InstructionsPublished(published)] = &turn.decisions[..] {
        let Publication { item, text, source, supersedes } = published.clone();
        let source = source.map(|source| texts.get_json(&source)).transpose()?.unwrap_or_default();
        effects.push(Effect::Instructions { item, text: texts.get(&text)?.to_string(), source, supersedes });
    }
    Ok(effects)
}
