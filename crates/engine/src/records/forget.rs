//! Erasing what sessions saw.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use governor_core::text::{Digest, NoArchive, TextCache, visit_strings};
use governor_core::{SessionId, Timestamp, json_spellings};
use governor_store::{Strays, TextKey, texts_named_in};

use super::holdings::key_of;
use crate::import::counted::Counted;
use crate::session::OpenSession;
use crate::{AnyDecision, Body, Error, Fact, Maintenance, Records, Summary};

/// The kind of the proxy's events. Their texts are raw pieces of requests and replies, which hold the session's
/// other texts escaped or split, so that no search can tell which of them holds what.
const EXCHANGE: &str = "exchange";

/// How much of a session to erase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forget {
    /// Its text. Its events stay, and still verify and fold.
    Text,
    /// Likewise, but only to save room. If the session goes on, it stores what its host sends again.
    OldText,
    /// All of it. The table `dropped_sessions` keeps its id and head.
    Session,
}

/// What the user wants forgotten.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Sessions that lose all of their text, in this order. A text that another session holds too stays in the journal.
    pub sessions: Vec<SessionId>,
    /// Texts that every session loses, with the shortened copies that the governor made of them.
    pub texts: BTreeSet<Digest>,
}

/// What forgetting a [`Selection`] takes out of the journal.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Erasure {
    /// How many texts are deleted.
    pub texts: u64,
    /// Their size, unpacked.
    pub bytes: u64,
    /// What each session that holds one of the selected texts loses.
    pub losses: BTreeMap<SessionId, Loss>,
    /// The other sessions that keep texts of the selected ones in the journal, each with how many.
    pub still_held_by: BTreeMap<SessionId, usize>,
}

/// What one session gives up when single texts are forgotten.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Loss {
    /// The selected texts, the texts that repeat them, and the pieces of its recorded requests.
    pub texts: BTreeSet<Digest>,
    /// How many requests and replies that the proxy recorded can no longer be shown or replayed.
    pub recorded_requests: u64,
}

impl Records {
    /// What [`Maintenance::erase`] would do. This changes nothing.
    pub fn preview_erasure(&self, selection: &Selection) -> Result<Erasure, Error> {
        let Selection { sessions, texts } = selection;
        let _moment = self.journal.freeze()?;
        let mut erasure = Erasure::default();
        let holdings = self.holdings()?;
        if !texts.is_empty() {
            for id in holdings.holders(&texts.iter().map(key_of).collect()).into_keys() {
                erasure.losses.insert(id.clone(), self.loss(&id, texts)?);
            }
        }
        // Only these can end up with no holder.
        let mut doubtful = self.keys_to_check(&self.journal.strays()?, selection)?;
        let forgotten: HashSet<_> = sessions.iter().map(SessionId::as_str).collect();
        let mut their_texts: HashSet<_> =
            forgotten.iter().flat_map(|session| holdings.of(session)).copied().collect();
        let lost: BTreeMap<_, HashSet<_>> = erasure
            .losses
            .iter()
            .map(|(id, loss)| (id.as_str(), loss.texts.iter().map(key_of).collect()))
            .collect();
        doubtful.extend(their_texts.iter().chain(lost.values().flatten()));
        for command in forgotten.iter().chain(lost.keys()).flat_map(|session| self.recall_commands(session)) {
            doubtful.remove(&command);
            their_texts.remove(&command);
        }
        for (session, held) in holdings.0.iter().filter(|(session, _)| !forgotten.contains(session.as_str()))
        {
            let lost = lost.get(session.as_str());
            for key in held.iter().filter(|key| lost.is_none_or(|lost| !lost.contains(key))) {
                doubtful.remove(key);
            }
        }

        let unheld = self.journal.texts_with_keys(doubtful.iter().copied())?;
        erasure.texts = unheld.len() as u64;
        erasure.bytes = unheld.iter().map(|(_, bytes)| bytes).sum();
        let unreported = texts.iter().copied().chain([Digest::of("")]).map(|text| key_of(&text));
        doubtful.extend(unreported);
        their_texts.retain(|key| !doubtful.contains(key));
        if !their_texts.is_empty() {
            erasure.still_held_by = holdings.holders(&their_texts);
            erasure.still_held_by.retain(|id, _| !forgotten.contains(id.as_str()));
        }
        Ok(erasure)
    }

    /// The keys of the strays and of the selected texts. With nothing selected, every text is checked.
    fn keys_to_check(&self, strays: &Strays, selection: &Selection) -> Result<HashSet<TextKey>, Error> {
        let is_empty = selection.sessions.is_empty() && selection.texts.is_empty();
        Ok(match &strays.keys {
            Some(keys) if !is_empty => {
                keys.iter().copied().chain(selection.texts.iter().map(key_of)).collect()
            }
            _ => self.journal.text_keys()?.into_iter().collect(),
        })
    }

    /// The ids of the sessions that were ever dropped.
    pub fn dropped_sessions(&self) -> Result<BTreeSet<SessionId>, Error> {
        Ok(self.journal.dropped_sessions()?.into_iter().map(SessionId::from).collect())
    }

    /// Those of `texts` that a session names, and its other texts that repeat all or part of one.
    fn loss(&self, id: &SessionId, texts: &BTreeSet<Digest>) -> Result<Loss, Error> {
        use governor_core::Decision::{BroughtBack, Evicted, Replaced};
        let mut lost = BTreeSet::new();
        let mut originals = Vec::new();
        let mut recorded_requests = 0;
        for event in self.events(id, 0) {
            let event = event?;
            recorded_requests += u64::from(event.kind == EXCHANGE);
            for hash in texts_named_in(&event.payload).map(Digest) {
                if texts.contains(&hash) && lost.insert(hash) {
                    originals.extend(self.journal.text(&hash.0)?.filter(|text| !text.is_empty()));
                } else if event.kind == EXCHANGE {
                    lost.insert(hash);
                }
            }
            let shortened = match event.body(id)? {
                Body::Decision(AnyDecision::Governor(Replaced(cut))) => vec![(cut.before, cut.after)],
                Body::Decision(AnyDecision::Governor(Evicted(batch))) => {
                    batch.results.iter().map(|old| (old.before, old.after)).collect()
                }
                Body::Fact(Fact::Governor(governor_core::Fact::Recall { text, .. })) => {
                    // A recall of another text may share a line with this one, and is still no copy of it.
                    let recalled = self.journal.text(&text.sha256.0)?.filter(|text| !text.is_empty());
                    if recalled
                        .is_some_and(|recalled| originals.iter().any(|text| holds_or_names(&recalled, text)))
                    {
                        lost.insert(text.sha256);
                    }
                    continue;
                }
                // An outline, a note or a summary quotes texts.
                Body::Decision(decision) => {
                    let mut made: BTreeSet<_> = texts_named_in(&event.payload).map(Digest).collect();
                    if let AnyDecision::Governor(BroughtBack { text, .. }) = decision {
                        made.remove(&text.sha256);
                    }
                    for hash in made {
                        let made = self.journal.text(&hash.0)?.filter(|text| !text.is_empty());
                        if made.is_some_and(|made| originals.iter().any(|text| repeats(&made, text))) {
                            lost.insert(hash);
                        }
                    }
                    continue;
                }
                Body::Fact(_) => continue,
            };
            let copies = shortened.into_iter().filter(|(before, _)| texts.contains(&before.sha256));
            lost.extend(copies.map(|(_, after)| after.sha256));
        }
        // A title is made from the session's texts, and may quote any of them.
        lost.extend(Counted::load(&self.journal, id)?.title.map(|title| title.sha256));
        Ok(Loss { texts: lost, recorded_requests })
    }
}

impl Maintenance<'_> {
    /// Keeps every text that holds `phrase` out of the journal from now on. Call it before the erasure, so that no
    /// session can store the phrase in between. A phrase under `shortest_part` bytes is likely to be in other texts by
    /// chance, so it is blocked only as a whole text.
    pub fn block(&self, phrase: &str, shortest_part: usize) -> Result<(), Error> {
        let writer = self.journal.write()?;
        for spelling in json_spellings(phrase).into_iter().filter(|spelling| !spelling.is_empty()) {
            writer.block_phrase(spelling.as_bytes(), phrase.trim().len() < shortest_part)?;
        }
        Ok(writer.commit()?)
    }

    /// Undoes every [`Maintenance::block`] and [`Maintenance::block_copies`].
    pub fn unblock_all(&self) -> Result<(), Error> {
        let writer = self.journal.write()?;
        writer.unblock_all()?;
        Ok(writer.commit()?)
    }

    /// Erases sessions from the journal's file and its log, keeping any text that other sessions still hold.
    pub fn forget(&mut self, sessions: &[SessionId], what: Forget, now: Timestamp) -> Result<Erasure, Error> {
        self.erase(&Selection { sessions: sessions.to_vec(), texts: BTreeSet::new() }, what, now)
    }

    /// Erases exactly what [`Records::preview_erasure`] names. The sessions that stay still verify and fold, but those
    /// that lost text cannot be decided again.
    pub fn erase(&mut self, selection: &Selection, what: Forget, now: Timestamp) -> Result<Erasure, Error> {
        // A damaged session must stop the erasure before anything has changed.
        for id in &selection.sessions {
            self.require(id)?;
            if what != Forget::Session {
                OpenSession::fold(&self.journal, id)?;
            }
        }
        self.erase_sound(selection, what, now)
    }

    /// As [`Maintenance::erase`], for sessions that are known not to be damaged.
    pub(super) fn erase_sound(
        &mut self,
        selection: &Selection,
        what: Forget,
        now: Timestamp,
    ) -> Result<Erasure, Error> {
        self.engine.cache = Default::default();
        self.engine.open.clear();
        let erasure = self.preview_erasure(selection)?;
        // One short transaction for each session lets live sessions write in between. The texts are deleted last, so
        // after a kill no session names a text that is gone, and the next erasure deletes what none holds.
        let mut pace = self.journal.pace()?;
        for (id, loss) in &erasure.losses {
            self.append_erasure(id, &Fact::Erased { texts: loss.texts.iter().copied().collect() }, now)?;
            pace.give_way()?;
        }
        for id in &selection.sessions {
            match what {
                Forget::Text => self.append_erasure(id, &Fact::Forgotten { pruned: false }, now)?,
                Forget::OldText => self.append_erasure(id, &Fact::Forgotten { pruned: true }, now)?,
                Forget::Session => {
                    let writer = self.journal.write()?;
                    writer.drop_session(id.as_str(), now.0)?;
                    writer.commit()?;
                }
            }
            pace.give_way()?;
        }
        self.clear_away(selection)?;
        Ok(erasure)
    }

    /// Finishes an erasure that was interrupted, if there was one: no text is then left that no session holds.
    pub fn finish_erasure(&mut self) -> Result<(), Error> {
        self.clear_away(&Selection::default())
    }

    fn clear_away(&mut self, selection: &Selection) -> Result<(), Error> {
        self.index_holdings()?;
        while !self.delete_strays(selection)? {}
        self.engine.records.journal.scrub().map_err(Error::NotScrubbed)
    }

    /// Deletes the strays that no session holds. It returns false if it has to begin again.
    fn delete_strays(&self, selection: &Selection) -> Result<bool, Error> {
        let moment = self.journal.freeze()?;
        let since = self.journal.watermark()?;
        let strays = self.journal.strays()?;
        let mut unheld = self.keys_to_check(&strays, selection)?;
        for key in self.holdings()?.0.values().flatten() {
            unheld.remove(key);
        }
        let texts: Vec<_> = self.journal.texts_with_keys(unheld)?.into_iter().map(|(hash, _)| hash).collect();
        drop(moment);
        if !self.journal.sweep(&texts, since)? {
            return Ok(false);
        }
        let writer = self.journal.write()?;
        writer.remove_strays(&strays)?;
        writer.commit()?;
        Ok(true)
    }

    fn append_erasure(&self, id: &SessionId, fact: &Fact, now: Timestamp) -> Result<(), Error> {
        // Folding takes long, so it is done again under the lock only if the session has gone on meanwhile.
        let mut session = OpenSession::fold(&self.journal, id)?;
        let writer = self.journal.write()?;
        if self.journal.head(id.as_str())? != session.head {
            session = OpenSession::fold(&self.journal, id)?;
        }
        let mut counted = Counted { title: None, ..Counted::load(&self.journal, id)? };
        counted
            .branches
            .retain(|(_, name)| matches!(fact, Fact::Erased { texts } if !texts.contains(&name.sha256)));
        counted.save(&writer, id)?;
        session.take_turn(now, None, fact.clone(), &mut TextCache::default().over(&NoArchive))?;
        session.unsaved.iter().try_for_each(|event| writer.append(id.as_str(), event.row()))?;
        writer.amend(id.as_str(), session.head, &Summary::of(&session.state).to_json())?;
        Ok(writer.commit()?)
    }
}

/// Whether a text that the governor `made` holds all of `original` or one of its lines, or sums it up under its ref.
fn repeats(made: &str, original: &str) -> bool {
    /// A shorter line, such as a closing brace, is no sign of where it came from.
    const TELLING_BYTES: usize = 16;
    let bare = |line: &str| line.trim_start_matches([' ', '\t', '|', '+', '-']).trim_end().to_owned();
    let quoted: HashSet<_> = made.lines().map(bare).collect();
    let has_a_line_of =
        |text: &str| text.lines().map(bare).any(|line| line.len() >= TELLING_BYTES && quoted.contains(&line));
    // The lines of a call's arguments are quoted as they are, and not as JSON spells them.
    let mut has_an_argument = false;
    visit_strings("", &original.parse().unwrap_or_default(), &mut |_, text| {
        has_an_argument |= has_a_line_of(text)
    });
    holds_or_names(made, original) || has_a_line_of(original) || has_an_argument
}

/// Whether one text is a part of the other, or `made` has the ref of `original`.
fn holds_or_names(made: &str, original: &str) -> bool {
    made.contains(original) || original.contains(made) || made.contains(&Digest::of(original).short())
}
