//! The loop that live use, import and shrinking share: decide about a fact, update the state, and append the events.

pub(crate) mod archive;
mod checkout;
mod commands;
pub(crate) mod event;
mod forge;
mod holdout;
pub(crate) mod journal_file;
pub(crate) mod live;
mod overrule;
pub(crate) mod policies;
pub(crate) mod state;
pub(crate) mod transaction;

use governor_core::text::{Texts, Unsaved};
use governor_core::{SessionId, Timestamp};
use governor_store::{Hash, Head, Journal, Packed, Row, Writer};

use crate::budget::Charge;
use crate::exchange::LastBodies;
use crate::records::listing::Summary;
use crate::session::event::Turns;
use crate::{Error, Event, Fact, State, Turn};

/// A snapshot of the state is saved after this many events, so that a new process has few events to read.
const SNAPSHOT_EVERY: u64 = 32;

/// Begins each snapshot, so that one from another version is ignored: it may mean something else by the same fields.
/// Raise the number whenever the state's fields change.
const SNAPSHOT_TAG: &str = concat!(env!("CARGO_PKG_VERSION"), " state 5\n");

/// A session in memory, which may be behind the journal or ahead of it.
pub(crate) struct OpenSession {
    pub id: SessionId,
    pub state: State,
    /// The last event that `state` includes.
    pub head: Head,
    /// The latest events, which have not been written to the journal yet.
    pub unsaved: Vec<Event>,
    pub last_bodies: Option<LastBodies>,
    /// The prices of the requests among those events.
    pub charges: Vec<Charge>,
    /// The model of the latest request that the host has asked to make.
    pub admitted_model: String,
    snapshot_seq: u64,
}

impl OpenSession {
    pub(crate) fn empty(id: &SessionId) -> Self {
        let head = Head::genesis(id.as_str());
        Self {
            id: id.clone(),
            state: State::default(),
            head,
            unsaved: Vec::new(),
            last_bodies: None,
            charges: Vec::new(),
            admitted_model: String::new(),
            snapshot_seq: 0,
        }
    }

    /// The session as its snapshot has it, or an empty one if there is no usable snapshot.
    pub(crate) fn from_snapshot(journal: &Journal, id: &SessionId) -> Result<Self, Error> {
        let restore = |(head, text): (Head, String)| {
            let state = serde_json::from_str(text.strip_prefix(SNAPSHOT_TAG)?).ok()?;
            Some(Self { state, head, snapshot_seq: head.seq, ..Self::empty(id) })
        };
        Ok(journal.snapshot(id.as_str())?.and_then(restore).unwrap_or_else(|| Self::empty(id)))
    }

    /// The session after all of its events, computed without a snapshot.
    pub(crate) fn fold(journal: &Journal, id: &SessionId) -> Result<Self, Error> {
        let mut session = Self::empty(id);
        session.head = read_turns(journal, id, session.head, |_| true, |turn| session.state.evolve(&turn))?;
        Ok(session)
    }

    /// Folds the session again from its start, if it came from a snapshot. Only then does it know its other branches.
    pub(crate) fn load_past(&mut self, journal: &Journal) -> Result<(), Error> {
        if self.state.governor().knows_past() {
            return Ok(());
        }
        let mut state = Self::fold(journal, &self.id)?.state;
        let mut turns = Turns::of(&self.id);
        for event in &self.unsaved {
            if let Some(turn) = &turns.push(event.row())? {
                state.evolve(turn);
            }
        }
        if let Some(turn) = &turns.current {
            state.evolve(turn);
        }
        self.state = state;
        Ok(())
    }

    /// Folds in what other processes have appended. Returns whether the session's text was erased meanwhile.
    pub(crate) fn catch_up(&mut self, journal: &Journal) -> Result<bool, Error> {
        // The session may even have been dropped and begun anew.
        let mut foldable = journal.head_at(self.id.as_str(), self.head.seq)? == Some(self.head);
        let mut erased = !foldable;
        if foldable {
            let fold = |turn: Turn| {
                erased |= turn.fact.is_erasure();
                foldable &= self.state.can_evolve(&turn.fact);
                self.state.evolve(&turn);
            };
            self.head = read_turns(journal, &self.id, self.head, |_| true, fold)?;
        }
        if !foldable {
            *self = Self::fold(journal, &self.id)?;
        }
        if erased {
            self.last_bodies = None;
        }
        Ok(erased)
    }

    /// Decides about `fact`, updates the state, and adds the events to `unsaved`. A refusal changes nothing.
    pub(crate) fn take_turn(
        &mut self,
        at: Timestamp,
        key: Option<String>,
        fact: Fact,
        texts: &mut Texts<'_>,
    ) -> Result<Turn, Error> {
        let decisions = self.state.decide(&self.id, at, &fact, texts)?;
        let turn = Turn { seq: self.head.seq + 1, at, fact, decisions };
        self.state.evolve(&turn);
        self.chain(Event::after(self.head, at, None, key, &turn.fact));
        for decision in &turn.decisions {
            self.chain(Event::after(self.head, at, Some(turn.seq), None, decision));
        }
        // The events name texts that the user has erased before. They were not stored, and the session must say so.
        let blocked = texts.take_blocked();
        if !blocked.is_empty() {
            self.take_turn(at, None, Fact::Erased { texts: blocked }, texts)?;
        }
        Ok(turn)
    }

    fn chain(&mut self, event: Event) {
        self.head = event.row().head;
        self.unsaved.push(event);
    }

    /// The number of the last event that the journal had when this session last read or wrote it.
    pub(crate) fn saved_seq(&self) -> u64 {
        self.head.seq - self.unsaved.len() as u64
    }

    /// Writes the new events, and the texts that they name. If the commit fails, discard this session.
    pub(crate) fn save(&mut self, writer: &Writer<'_>, texts: &[(Hash, Packed)]) -> Result<(), Error> {
        for (hash, text) in texts {
            writer.put_text(hash, text)?;
        }
        for event in self.unsaved.drain(..) {
            writer.append(self.id.as_str(), event.row())?;
        }
        for Charge { at, holder, usd } in self.charges.drain(..) {
            writer.add_spending(at.0, self.id.as_str(), holder.as_str(), usd.millionths())?;
        }
        Ok(writer.advance(self.id.as_str(), self.head, &Summary::of(&self.state).to_json())?)
    }

    /// The snapshot to store with the new events, if one is due.
    pub(crate) fn snapshot_if_due(&mut self) -> Option<String> {
        // A snapshot costs as much as its history is long, so a long one gets them less often.
        let interval = SNAPSHOT_EVERY.max(self.state.governor().history_len() as u64 / 4);
        (self.head.seq >= self.snapshot_seq + interval).then(|| {
            self.snapshot_seq = self.head.seq;
            SNAPSHOT_TAG.to_owned()
                + &serde_json::to_string(&self.state).expect("a state has only string keys")
        })
    }
}

/// Compresses new texts for [`OpenSession::save`].
pub(crate) fn pack(journal: &Journal, unsaved: &Unsaved) -> Result<Vec<(Hash, Packed)>, Error> {
    unsaved.texts.iter().map(|(hash, text)| Ok((hash.0, journal.pack(text)?))).collect()
}

/// Visits the turns that follow `after`, made of the rows that are `wanted`. Returns the end of the chain.
pub(crate) fn read_turns(
    journal: &Journal,
    id: &SessionId,
    after: Head,
    wanted: impl Fn(&Row<'_>) -> bool,
    mut visit: impl FnMut(Turn),
) -> Result<Head, Error> {
    let mut turns = Turns::of(id);
    let head = journal.scan(id.as_str(), after, |row| {
        if wanted(&row) {
            turns.push(row)?.into_iter().for_each(&mut visit);
        }
        Ok::<_, Error>(())
    })?;
    turns.current.into_iter().for_each(visit);
    Ok(head)
}
