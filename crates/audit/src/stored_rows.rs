//! Keeping a session's rows in the journal, so that a report reads no event twice.

use governor_core::text::Digest;
use governor_core::{Policy, RULES_VERSION, SessionId};
use governor_engine::{Error, Records};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::bill::SessionBill;
use crate::prices::PriceList;
use crate::session::Rows;

/// Raise this when the pass gives other rows for the same events, so that every session is audited again.
const PASS_VERSION: u32 = 2;

/// A session's rows, with all that they depend on.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredRows {
    /// A hash of the versions of the code, and of the prices.
    pub settings: u64,
    /// The number of events that they cover, and the hash of the last one.
    pub events: u64,
    pub head: [u8; 32],
    pub recorded: Recorded,
    /// The key and the hash of the policy under which the session was decided anew, if it was.
    pub what_if: Option<(String, u64)>,
    pub rows: Rows,
}

/// What decides whether a session is audited under another policy than its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recorded {
    pub phase: String,
    pub hash_of_policy: u64,
    pub is_imported: bool,
    pub lacks_text: bool,
}

/// Rows that have been worked out, and that the journal does not have yet.
pub struct NewRows {
    session: SessionId,
    packed: Vec<u8>,
}

impl StoredRows {
    /// The rows that the journal has, if they were made by this code and with these prices.
    pub(crate) fn load(
        engine: &Records,
        bill: &SessionBill,
        prices: &PriceList,
    ) -> Result<Option<Self>, Error> {
        let Some(packed) = engine.journal().audit_rows(bill.id.as_str())? else { return Ok(None) };
        let stored = postcard::from_bytes::<Self>(&packed).ok();
        Ok(stored.filter(|stored| stored.settings == hash_of_settings(bill, prices)))
    }

    pub(crate) fn covers(&self, bill: &SessionBill) -> bool {
        Digest(self.head) == bill.head
    }

    pub(crate) fn pack(&self, session: &SessionId) -> NewRows {
        NewRows {
            session: session.clone(),
            packed: postcard::to_stdvec(self).expect("rows have only plain values"),
        }
    }
}

impl NewRows {
    /// Stores these in one transaction.
    pub fn save(engine: &Records, all: &[Self]) -> Result<(), Error> {
        if all.is_empty() {
            return Ok(());
        }
        let writer = engine.journal().write()?;
        for Self { session, packed } in all {
            writer.put_audit_rows(session.as_str(), packed)?;
        }
        Ok(writer.commit()?)
    }
}

pub(crate) fn hash_of_settings(bill: &SessionBill, prices: &PriceList) -> u64 {
    let versions = (env!("CARGO_PKG_VERSION"), PASS_VERSION, RULES_VERSION);
    xxh3_64(format!("{versions:?} {} {}", prices.fingerprint(), bill.is_sub_agent).as_bytes())
}

pub(crate) fn hash_of_policy(policy: &Policy) -> u64 {
    xxh3_64(&serde_json::to_vec(policy).expect("a policy has only string keys"))
}
