//! Reading a session's past.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use governor_core::text::{Archive, Digest};
use governor_core::{SessionId, Timestamp};
use governor_store::{Head, Journal};

use crate::session::read_turns;
use crate::{Body, Error, Event, Fact, Records, RequestEvents, SessionInfo, State, Turn};

/// A session's turns, with access to their texts.
pub struct History<'a> {
    journal: &'a Journal,
    turns: Vec<Turn>,
    /// The texts that were read last. A report reads most of them several times.
    texts: RefCell<RecentTexts>,
}

#[derive(Default)]
struct RecentTexts {
    by_hash: HashMap<Digest, Arc<str>>,
    bytes: usize,
}

impl RecentTexts {
    /// Several times the largest context.
    const CAPACITY: usize = 16 << 20;

    fn insert(&mut self, hash: Digest, text: Arc<str>) {
        if self.bytes > Self::CAPACITY {
            *self = Self::default();
        }
        self.bytes += text.len();
        self.by_hash.insert(hash, text);
    }
}

/// A turn that concerns the governor's rules.
#[derive(Debug, Clone)]
pub struct GovernedTurn<'a> {
    /// The number of the fact's event. The decisions follow it directly.
    pub seq: u64,
    /// When it happened.
    pub at: Timestamp,
    /// The fact.
    pub fact: &'a governor_core::Fact,
    /// What the rules decided.
    pub decisions: Vec<governor_core::Decision>,
}

impl History<'_> {
    /// Every turn, in order.
    pub fn turns(&self) -> &[Turn] {
        &self.turns
    }

    /// The turns that [`governor_core::State`] folds.
    pub fn governed(&self) -> impl Iterator<Item = GovernedTurn<'_>> {
        self.turns.iter().filter_map(|turn| {
            let Fact::Governor(fact) = &turn.fact else { return None };
            Some(GovernedTurn { seq: turn.seq, at: turn.at, fact, decisions: turn.governor_decisions() })
        })
    }
}

/// A text that is forgotten or damaged is absent.
impl Archive for History<'_> {
    fn text(&self, hash: &Digest) -> Option<Arc<str>> {
        if let Some(text) = self.texts.borrow().by_hash.get(hash) {
            return Some(text.clone());
        }
        let text: Arc<str> = self.journal.text(&hash.0).ok()??.into();
        self.texts.borrow_mut().insert(*hash, text.clone());
        Some(text)
    }
}

impl Records {
    /// The whole of a session, checked against its chain.
    pub fn history(&self, id: &SessionId) -> Result<History<'_>, Error> {
        self.require(id)?;
        let mut turns = Vec::new();
        read_turns(&self.journal, id, Head::genesis(id.as_str()), |_| true, |turn| turns.push(turn))?;
        Ok(History { journal: &self.journal, turns, texts: RefCell::default() })
    }

    /// The events that follow number `after`. If the chain is damaged, an error follows the sound ones.
    pub fn events(&self, id: &SessionId, after: u64) -> impl Iterator<Item = Result<Event, Error>> + use<> {
        let mut events = Vec::new();
        let mut read = || {
            let head = self.journal.head_at(id.as_str(), after)?;
            let head = head.ok_or_else(|| Error::UnknownEvent(id.clone(), after))?;
            self.journal.scan(id.as_str(), head, |row| {
                events.push(Event::from_row(row));
                Ok(())
            })
        };
        let failure = read().err();
        events.into_iter().map(Ok).chain(failure.map(Err))
    }

    /// One event. It is not checked against the chain.
    pub fn event(&self, id: &SessionId, seq: u64) -> Result<Event, Error> {
        self.journal
            .event(id.as_str(), seq, Event::from_row)?
            .ok_or_else(|| Error::UnknownEvent(id.clone(), seq))
    }

    /// Visits the events of the wanted kinds, up to the last one that `session` lists. Others are not parsed.
    pub fn visit_events(
        &self,
        session: &SessionInfo,
        is_wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(u64, Timestamp, Body),
    ) -> Result<(), Error> {
        let id = &session.id;
        self.journal.scan(id.as_str(), Head::genesis(id.as_str()), |row| {
            if row.head.seq <= session.events && is_wanted(row.event.kind) {
                visit(row.head.seq, Timestamp(row.event.at), Body::decode(id, row)?);
            }
            Ok::<_, Error>(())
        })?;
        Ok(())
    }

    /// The latest `limit` events of these kinds, the latest first. They are not checked against the chain.
    pub fn latest_events(&self, id: &SessionId, kinds: &[&str], limit: u32) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        self.journal.latest_events(id.as_str(), kinds, limit, |row| events.push(Event::from_row(row)))?;
        Ok(events)
    }

    /// For each request, the event whose decisions were the last before it was sent. Request N is the Nth of these.
    /// Where the proxy has recorded a session, each of its attempts counts, and a side request does not.
    pub fn request_events(&self, id: &SessionId) -> Result<Vec<u64>, Error> {
        let mut requests = RequestEvents::default();
        self.journal.visit_inputs(id.as_str(), |input| requests.follow(id, input))?;
        Ok(requests.finish())
    }

    /// The state just after event `seq`. This needs no text.
    pub fn state_at(&self, id: &SessionId, seq: u64) -> Result<State, Error> {
        if !(1..=self.require(id)?.events).contains(&seq) {
            return Err(Error::UnknownEvent(id.clone(), seq));
        }
        let mut state = State::default();
        let genesis = Head::genesis(id.as_str());
        read_turns(&self.journal, id, genesis, |row| row.head.seq <= seq, |turn| state.evolve(&turn))?;
        Ok(state)
    }
}
