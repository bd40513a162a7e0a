//! Verifying a session, and deciding it again.

use std::sync::Arc;

use governor_core::text::{Digest, TextCache};
use governor_core::{RULES_VERSION, SessionId};

use crate::session::event::Turns;
use crate::{AnyDecision, Error, Records, State, Turn};

/// The outcome of replaying a session whose chain and texts are sound.
#[derive(Debug, Clone, PartialEq)]
pub struct Replay {
    /// How many events it has.
    pub events: u64,
    /// [`State::hash`] of the recorded events.
    pub state_hash: Digest,
    /// How today's decisions compare.
    pub verdict: Verdict,
}

impl Replay {
    /// False if today's code decides differently under the same version of the rules.
    pub fn is_ok(&self) -> bool {
        !matches!(&self.verdict, Verdict::Diverged(divergence) if !divergence.rules_changed)
    }
}

/// How today's decisions compare with the recorded ones.
#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    /// They are the same.
    Same,
    /// The session's text was erased, so it cannot be decided again.
    Forgotten,
    /// They differ.
    Diverged(Box<Divergence>),
}

/// The first decision that today's code makes differently.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    /// Where it is, or would have been.
    pub seq: u64,
    /// The input that caused it.
    pub cause: u64,
    /// What the journal has there.
    pub recorded: Option<AnyDecision>,
    /// What today's code decides.
    pub decided: Option<AnyDecision>,
    /// Another version of the rules made the recorded one.
    pub rules_changed: bool,
}

/// Checks sessions one after another, and each text only once.
pub struct Verifier<'a> {
    records: &'a Records,
    store: governor_store::Verifier<'a>,
}

impl Records {
    /// A verifier for many sessions of this journal.
    pub fn verifier(&self) -> Verifier<'_> {
        Verifier { records: self, store: governor_store::Verifier::new(&self.journal) }
    }

    /// As [`Verifier::replay`], for a single session.
    pub fn replay(&self, id: &SessionId) -> Result<Replay, Error> {
        self.verifier().replay(id)
    }
}

impl Verifier<'_> {
    /// Checks a session's chain and texts, and returns the chain's hash after each event.
    pub fn verify(&self, id: &SessionId) -> Result<Vec<Digest>, Error> {
        self.records.require(id)?;
        let mut hashes = Vec::new();
        self.store.session(id.as_str(), |row| {
            hashes.push(Digest(row.head.hash));
            Ok::<_, Error>(())
        })?;
        Ok(hashes)
    }

    /// Checks the events and texts that belong to none of the sessions that have been verified.
    pub fn verify_the_rest(&self) -> Result<(), Error> {
        Ok(self.store.leftovers()?)
    }

    /// Verifies a session, folds it, and compares each recorded decision with what today's code decides.
    pub fn replay(&self, id: &SessionId) -> Result<Replay, Error> {
        self.records.require(id)?;
        let mut turns = Turns::of(id);
        let mut cache = TextCache::default();
        let mut progress = Progress::default();
        // A text that cannot be read stays unverified, so the verifier meets it again and reports it.
        let texts = |hash: &Digest| self.store.text(&hash.0).ok()?.map(Arc::from);
        let head = self.store.session(id.as_str(), |row| {
            if let Some(finished) = turns.push(row)? {
                progress.finish(&finished);
            }
            // Deciding before the decisions are read lets the rules and the verifier share one read of a text.
            if let Some(Turn { at, fact, .. }) = &turns.current
                && row.event.cause.is_none()
                && progress.divergence.is_none()
            {
                progress.decided =
                    progress.state.decide(id, *at, fact, &mut cache.over(&texts)).unwrap_or_default();
                cache.take_unsaved();
            }
            Ok::<_, Error>(())
        })?;
        if let Some(last) = &turns.current {
            progress.finish(last);
        }
        let verdict = match progress.divergence {
            _ if progress.state.forgotten => Verdict::Forgotten,
            Some(divergence) => Verdict::Diverged(divergence.into()),
            None => Verdict::Same,
        };
        Ok(Replay { events: head.seq, state_hash: progress.state.hash(), verdict })
    }
}

#[derive(Default)]
struct Progress {
    state: State,
    /// Today's decisions about the current turn.
    decided: Vec<AnyDecision>,
    divergence: Option<Divergence>,
}

impl Progress {
    fn finish(&mut self, turn: &Turn) {
        if self.divergence.is_none() && self.decided != turn.decisions {
            let same = self.decided.iter().zip(&turn.decisions).take_while(|(new, old)| new == old).count();
            self.divergence = Some(Divergence {
                seq: turn.seq + 1 + same as u64,
                cause: turn.seq,
                recorded: turn.decisions.get(same).cloned(),
                decided: self.decided.get(same).cloned(),
                rules_changed: self.state.governor().setup().rules != RULES_VERSION,
            });
        }
        self.state.evolve(turn);
    }
}
