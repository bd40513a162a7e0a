//! Recognising a conversation under another name: as a fork, as a resumed session that was dropped, or as the host's own
//! transcript of a live session. What the user has forgotten must not come back in any of these ways.

use std::collections::HashSet;

use governor_core::state::ItemKind;
use governor_core::text::{Digest, TextRef};
use governor_core::{ItemId, SessionId, Tokens};
use governor_store::Journal;

use crate::{BilledRequest, Error, Maintenance, Records, SessionInfo};

/// A host and the governor note the time of one request within this many milliseconds of each other.
const TIME_TOLERANCE: i64 = 120_000;

/// A shorter name is a count, which other conversations use too.
const SHORTEST_UNIQUE_NAME: usize = 8;

fn fingerprint(content: impl serde::Serialize) -> i64 {
    let Digest(hash) = Digest::of(serde_json::to_vec(&content).expect("tuples serialise"));
    i64::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
}

/// Identifies a reply in a history that a host sends again.
pub(crate) fn reply_fingerprint(id: &ItemId, text: TextRef) -> i64 {
    fingerprint((id, text))
}

/// Identifies a request in a transcript, which has other names for the items than the proxy. There is one for its own
/// period of time, and one for the next.
fn request_fingerprints(requests: &[BilledRequest]) -> impl Iterator<Item = i64> {
    let billed = requests.iter().filter(|request| request.usage.prompt() > Tokens(0));
    billed.flat_map(|request| {
        let period = request.at.0 / TIME_TOLERANCE;
        [period, period + 1].map(|period| fingerprint((request.usage.prompt(), request.usage.output, period)))
    })
}

/// Whether one of these requests was made in a live session that the user has forgotten.
pub(crate) fn has_forgotten_request(journal: &Journal, requests: &[BilledRequest]) -> Result<bool, Error> {
    let _moment = journal.freeze()?;
    for fingerprint in request_fingerprints(requests) {
        if journal.is_forgotten_reply(fingerprint)? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Records {
    /// The other records of the same conversation: the versions of its id, and its twin if the journal has it both as it
    /// ran live and from the host's transcript.
    pub fn other_records_of(&self, session: &SessionInfo) -> Result<Vec<SessionInfo>, Error> {
        let own: HashSet<_> = request_fingerprints(&self.rollup(&session.id)?.requests).collect();
        let mut found = Vec::new();
        for other in self.sessions()? {
            let is_twin = may_be_twins(session, &other)
                && request_fingerprints(&self.rollup(&other.id)?.requests).any(|it| own.contains(&it));
            if is_twin || other.id.as_str().starts_with(session.id.version("").as_str()) {
                found.push(other);
            }
        }
        Ok(found)
    }
}

impl Maintenance<'_> {
    /// Keeps the copies of a live session from storing its text again. Call it before the session is forgotten.
    pub fn block_copies(&self, id: &SessionId) -> Result<(), Error> {
        if self.require(id)?.summary.imported {
            return Ok(());
        }
        let mut fingerprints: Vec<_> = request_fingerprints(&self.rollup(id)?.requests).collect();
        for turn in self.history(id)?.governed() {
            if let governor_core::Fact::Message(message) = turn.fact
                && ItemKind::from(message.role) == ItemKind::Assistant
                && let Some(name) = &message.item
                && name.as_str().len() >= SHORTEST_UNIQUE_NAME
            {
                fingerprints.push(reply_fingerprint(name, message.text.unwrap_or_else(|| TextRef::of(""))));
            }
        }
        let writer = self.journal.write()?;
        for fingerprint in fingerprints {
            writer.add_forgotten_reply(fingerprint)?;
        }
        Ok(writer.commit()?)
    }
}

fn may_be_twins(one: &SessionInfo, other: &SessionInfo) -> bool {
    let one = &one.summary;
    let other = &other.summary;
    let overlap = one.updated.min(other.updated).0.saturating_sub(one.started.max(other.started).0);
    one.host == other.host && one.imported != other.imported && overlap > -TIME_TOLERANCE
}
