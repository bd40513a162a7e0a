//! Reading the shadow manifests that a journal holds.

use governor_shadow::{Delta, Error as ShadowError, Manifest, Segment};

use crate::{AnyDecision, History};

/// A manifest in a journal, which holds only its difference from the one before.
#[derive(Debug)]
pub struct StoredManifest<'a> {
    /// The number of its event.
    pub seq: u64,
    /// The number of the request or prompt that caused it.
    pub cause: u64,
    delta: &'a Delta,
    previous: Vec<Segment>,
}

impl StoredManifest<'_> {
    /// The whole manifest, checked against the recorded hash.
    pub fn rebuild(&self) -> Result<Manifest, ShadowError> {
        self.delta.rebuild(&self.previous)
    }
}

impl History<'_> {
    /// The session's shadow manifests, in order. They need no text.
    pub fn manifests(&self) -> impl Iterator<Item = StoredManifest<'_>> {
        let deltas = self.turns().iter().flat_map(|turn| {
            turn.decisions.iter().zip(turn.seq + 1..).filter_map(|(decision, seq)| match decision {
                AnyDecision::ShadowCompiled(delta) => Some((seq, turn.seq, &**delta)),
                _ => None,
            })
        });
        deltas.scan(Vec::new(), |segments, (seq, cause, delta)| {
            let current = delta.segments(segments);
            let previous = std::mem::replace(segments, current);
            Some(StoredManifest { seq, cause, delta, previous })
        })
    }
}
