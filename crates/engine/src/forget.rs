//! Erasing what sessions saw.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use governor_core::fact::Setup;
use governor_core::text::{Digest, NoArchive, TextCache};
use governor_core::{SessionId, Timestamp};
use governor_store::{Writer, texts_named_in};

use crate::session::Session;
use crate::{Body, Decision, Engine, Erasure, Error, Fact, Summary};

/// The kind of the proxy's events. Their texts are raw pieces of requests and replies, which hold the session's
/// other texts escaped or split, so that no search can tell which of them holds what.
const EXCHANGE: &str = "exchange";

/// How much of a session to erase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forget {
    /// Its text. Its events stay, and still verify and fold.
    Text,
    /// All of it. The table `dropped_sessions` keeps its id and head.
    Session,
}

impl Engine {
    /// Erases from the journal's file and its log, keeping any text that other sessions still hold.
    pub fn forget(&mut self, sessions: &[SessionId], what: Forget, now: Timestamp) -> Result<Erasure, Error> {
        (self.cache, self.open) = Default::default();
        let writer = self.journal.write()?;
        for id in sessions {
            self.require(id)?;
            match what {
                Forget::Session => writer.drop_session(id.as_str(), now.0)?,
                Forget::Text => self.append_erasure(&writer, id, Fact::Forgotten {}, now)?,
            }
        }
        self.erase(writer)
    }

    /// Erases these texts from every session, with the shortened copies that the governor made of them. The
    /// sessions still verify and fold, but cannot be decided again.
    pub fn forget_texts(&mut self, texts: &BTreeSet<Digest>, now: Timestamp) -> Result<Erasure, Error> {
        (self.cache, self.open) = Default::default();
        let writer = self.journal.write()?;
        for id in self.holders(texts)?.keys() {
            let texts = self.texts_to_give_up(id, texts)?.into_iter().collect();
            self.append_erasure(&writer, id, Fact::Erased { texts }, now)?;
        }
        self.erase(writer)
    }

    /// The sessions that hold any of these texts, each with how many of them.
    pub fn holders(&self, texts: &BTreeSet<Digest>) -> Result<BTreeMap<SessionId, usize>, Error> {
        let mut holders = BTreeMap::new();
        self.journal.holdings(|session, held| {
            let count = held.iter().filter(|hash| texts.contains(&Digest(**hash))).count();
            holders.extend((count > 0).then(|| (session.into(), count)));
        })?;
        Ok(holders)
    }

    /// The texts that these sessions hold, apart from the empty text and the governor's own recall commands.
    pub fn texts_of(&self, sessions: &[SessionId]) -> Result<BTreeSet<Digest>, Error> {
        let mut texts = BTreeSet::new();
        self.journal.holdings(|session, held| {
            if sessions.iter().any(|id| id.as_str() == session) {
                texts.extend(held.iter().copied().map(Digest));
            }
        })?;
        texts.remove(&Digest::of(""));
        Ok(&texts - &self.recall_commands()?)
    }

    /// The ids of the sessions that were ever dropped.
    pub fn dropped_sessions(&self) -> Result<BTreeSet<SessionId>, Error> {
        Ok(self.journal.dropped_sessions()?.into_iter().map(SessionId::from).collect())
    }

    /// Those of `texts` that a session names, and its other texts that repeat all or part of one.
    fn texts_to_give_up(&self, id: &SessionId, texts: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>, Error> {
        use governor_core::Decision::{Evicted, Replaced};
        let (mut lost, mut originals) = (BTreeSet::new(), Vec::new());
        for event in self.events(id, 0) {
            let event = event?;
            for hash in texts_named_in(&event.payload).map(Digest) {
                if texts.contains(&hash) && lost.insert(hash) {
                    originals.extend(self.journal.text(&hash.0)?.filter(|text| !text.is_empty()));
                } else if event.kind == EXCHANGE {
                    lost.insert(hash);
                }
            }
            let shortened = match event.body(id)? {
                Body::Decision(Decision::Governor(Replaced(cut))) => vec![(cut.before, cut.after)],
                Body::Decision(Decision::Governor(Evicted(batch))) => {
                    batch.results.iter().map(|old| (old.before, old.after)).collect()
                }
                // An outline or a summary quotes texts, and a recall gives back lines of one.
                Body::Decision(_) | Body::Fact(Fact::Governor(governor_core::Fact::Recall { .. })) => {
                    for hash in texts_named_in(&event.payload) {
                        let Some(made) = self.journal.text(&hash)?.filter(|text| !text.is_empty()) else {
                            continue;
                        };
                        lost.extend(
                            originals.iter().any(|text| repeats(&made, text)).then_some(Digest(hash)),
                        );
                    }
                    continue;
                }
                Body::Fact(_) => continue,
            };
            let copies = shortened.into_iter().filter(|(before, _)| texts.contains(&before.sha256));
            lost.extend(copies.map(|(_, after)| after.sha256));
        }
        Ok(lost)
    }

    fn append_erasure(
        &self,
        writer: &Writer<'_>,
        id: &SessionId,
        fact: Fact,
        now: Timestamp,
    ) -> Result<(), Error> {
        let mut session = Session::fold(&self.journal, id)?;
        session.take_turn(now, None, fact, &mut TextCache::default().over(&NoArchive))?;
        session.unsaved.iter().try_for_each(|event| writer.append(id.as_str(), event.row()))?;
        Ok(writer.amend(id.as_str(), session.head, &Summary::of(&session.state).to_json())?)
    }

    /// The commands that markers tell a model to run. They are the governor's own words, and a session that goes
    /// on after it was forgotten cannot be governed without its command.
    fn recall_commands(&self) -> Result<BTreeSet<Digest>, Error> {
        let starts = self.journal.payloads_of("start")?;
        let setups = starts.iter().filter_map(|payload| serde_json::from_str::<Setup>(payload).ok());
        Ok(setups.filter_map(|setup| Some(setup.recall_command?.sha256)).collect())
    }

    /// Deletes the texts that no session holds any more, and commits.
    pub(crate) fn erase(&self, writer: Writer<'_>) -> Result<Erasure, Error> {
        let erased = writer.sweep(self.recall_commands()?.into_iter().map(|hash| hash.0).collect())?;
        writer.commit()?;
        self.journal.scrub().map_err(Error::NotScrubbed)?;
        Ok(erased)
    }
}

/// Whether a text that the governor `made` holds all of `original`, or one of its lines.
fn repeats(made: &str, original: &str) -> bool {
    /// A shorter line, such as a closing brace, is no sign of where it came from.
    const TELLING_BYTES: usize = 16;
    let quoted: HashSet<_> =
        made.lines().map(|line| line.trim_start_matches([' ', '|']).trim_end()).collect();
    let is_quoted = |line: &str| line.len() >= TELLING_BYTES && quoted.contains(line);
    made.contains(original) || original.contains(made) || original.lines().map(str::trim).any(is_quoted)
}
