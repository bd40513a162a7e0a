//! What each session's requests add up to, for a list of all sessions.
//!
//! A request counts under one session only, so a session's line can change when another one does. A stored line is
//! used again unless its session has changed, or is tied to one that has.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use governor_core::text::TextRef;
use governor_core::{Decimal, SessionId};
use governor_engine::{Error, Records, SessionInfo};
use serde::{Deserialize, Serialize};

use crate::bill::SessionBill;
use crate::ledger::{Ledger, ties_of};
use crate::prices::PriceList;
use crate::total::Total;

/// The figures of one session. It holds no text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// The requests that count under it.
    pub total: Total,
    /// Their cost as the host has recorded it.
    pub host_cost: Decimal,
    /// The model that got most of them.
    pub model: Option<String>,
    /// Its folder.
    pub folder: Option<TextRef>,
    /// The texts from which its title is chosen.
    pub opening_prompts: Vec<TextRef>,
}

impl Line {
    /// The line of a session of a ledger.
    pub fn of(bill: &SessionBill, prices: &PriceList) -> Self {
        Self {
            total: Total::of(bill, &bill.requests, prices),
            host_cost: bill.requests.iter().fold(Decimal::default(), |sum, request| sum + request.usage.cost),
            model: bill.model().map(str::to_owned),
            folder: bill.folder,
            opening_prompts: bill.opening_prompts.clone(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredLine {
    /// A hash of all that the line was made from.
    source: u64,
    /// `None` if a corrected import has taken the session's place.
    line: Option<Line>,
    has_unlisted: bool,
}

/// The lines of all sessions.
pub struct Listing {
    /// A session that cannot be read, or has been replaced, has none.
    pub lines: HashMap<SessionId, Line>,
    new_rows: Vec<NewRow>,
}

struct NewRow {
    session: SessionId,
    json: String,
    ties: Vec<u64>,
}

impl Listing {
    /// Makes the lines of all `sessions` of a journal. `load` reads the bills of those that have no current line.
    pub fn of<E: From<Error>>(
        engine: &Records,
        sessions: &[SessionInfo],
        prices: &PriceList,
        mut load: impl FnMut(&[SessionInfo]) -> Result<Vec<SessionBill>, E>,
    ) -> Result<Self, E> {
        let sources = sources_of(engine, sessions, prices)?;
        let mut lines = current_lines(engine, &sources)?;
        let mut unloaded: Vec<_> = sessions.to_vec();
        let mut due: Vec<_> = unloaded.extract_if(.., |session| !lines.contains_key(&session.id)).collect();
        let stored_ties = if due.is_empty() { HashMap::default() } else { stored_ties(engine)? };
        let ties_before = |id: &SessionId| stored_ties.get(id).into_iter().flatten();

        let mut bills = Vec::new();
        let mut new_ties = HashMap::default();
        while !due.is_empty() {
            let mut affected: HashSet<u64> =
                due.iter().flat_map(|session| ties_before(&session.id)).copied().collect();
            for bill in load(&due)? {
                let ties = ties_of(&bill);
                affected.extend(&ties);
                new_ties.insert(bill.id.clone(), ties);
                bills.push(bill);
            }
            due = unloaded
                .extract_if(.., |session| ties_before(&session.id).any(|tie| affected.contains(tie)))
                .collect();
        }

        let ledger = Ledger::new(bills);
        let mut made: HashMap<_, _> =
            ledger.sessions().iter().map(|bill| (&bill.id, Line::of(bill, prices))).collect();
        let mut new_rows = Vec::new();
        for (session, ties) in new_ties {
            let line = made.remove(&session);
            let has_unlisted = line.as_ref().is_some_and(|line| line.total.has_unlisted);
            let stored = StoredLine { source: sources[&session], line, has_unlisted };
            let json = serde_json::to_string(&stored).expect("a line has only string keys");
            lines.insert(session.clone(), stored.line);
            new_rows.push(NewRow { session, json, ties });
        }
        let lines = lines.into_iter().filter_map(|(id, line)| Some((id, line?))).collect();
        Ok(Self { lines, new_rows })
    }

    /// Whether [`Listing::save`] has anything to do.
    pub fn has_new_lines(&self) -> bool {
        !self.new_rows.is_empty()
    }

    /// Stores the lines that were made anew, unless the journal's sessions are no longer these.
    pub fn save(&self, engine: &Records, sessions: &[SessionInfo]) -> Result<(), Error> {
        let writer = engine.journal().write()?;
        if engine.sessions()? != sessions {
            return Ok(());
        }
        for NewRow { session, json, ties } in &self.new_rows {
            let ties: Vec<u8> = ties.iter().flat_map(|tie| tie.to_le_bytes()).collect();
            writer.put_listing(session.as_str(), json, &ties)?;
        }
        Ok(writer.commit()?)
    }
}

/// Raise this when the same sessions give other lines, so that the stored ones are made again.
const LINE_VERSION: u32 = 1;

fn sources_of(
    engine: &Records,
    sessions: &[SessionInfo],
    prices: &PriceList,
) -> Result<HashMap<SessionId, u64>, Error> {
    // Another build may hash the ties in another way. It then hashes this in another way too.
    let settings = hash((env!("CARGO_PKG_VERSION"), LINE_VERSION, prices.fingerprint()));
    let source = |session: &SessionInfo| {
        let counted = engine.journal().counted(session.id.as_str())?;
        let summary = &session.summary;
        Ok((session.id.clone(), hash((settings, session.head, summary.updated.0, counted))))
    };
    sessions.iter().map(source).collect()
}

fn current_lines(
    engine: &Records,
    sources: &HashMap<SessionId, u64>,
) -> Result<HashMap<SessionId, Option<Line>>, Error> {
    let mut lines = HashMap::default();
    for (id, json) in engine.journal().listing()? {
        let id = SessionId::from(id);
        if let Ok(StoredLine { source, mut line, has_unlisted }) = serde_json::from_str(&json)
            && sources.get(&id) == Some(&source)
        {
            if let Some(line) = &mut line {
                line.total.has_unlisted = has_unlisted;
            }
            lines.insert(id, line);
        }
    }
    Ok(lines)
}

fn stored_ties(engine: &Records) -> Result<HashMap<SessionId, Vec<u64>>, Error> {
    let numbers = |bytes: Vec<u8>| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    Ok(engine.journal().ties()?.into_iter().map(|(id, bytes)| (id.into(), numbers(bytes))).collect())
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
