//! What earlier releases stored in another way than today's. No other code knows of these differences.

use std::collections::BTreeMap;

use governor_core::fact::Setup;
use governor_core::policy::Prices;
use governor_core::{Fact, Input, Timestamp};
use serde::Deserialize;

use crate::{CountedSession, Error, Maintenance};

/// Up to this version of the rules, every policy had that release's own price ratios.
const LAST_RULES_WITH_BUILT_IN_PRICES: u32 = 2;

/// The prices that the user has stated in a session's policy.
pub(crate) fn stated_prices(setup: &Setup) -> BTreeMap<String, Prices> {
    let mut prices = setup.policy.prices.clone();
    if setup.rules <= LAST_RULES_WITH_BUILT_IN_PRICES {
        prices.retain(|_, prices| prices.usd_per_million.is_some());
    }
    prices
}

/// Whether a fact from a recording is the one that was journaled, under whatever policy and release.
pub(crate) fn is_same_input(new: (Timestamp, &Fact), journaled: (Timestamp, &Fact)) -> bool {
    match (new.1, journaled.1) {
        (Fact::Start(_), Fact::Start(_)) => true,
        // The catalogue may have changed since.
        (Fact::Request(request), Fact::Request(old)) => {
            let mut same = request.clone();
            same.profile = old.profile;
            (new.0, &same) == (journaled.0, old)
        }
        // Earlier releases did not record all of these details.
        (Fact::Message(message), Fact::Message(old)) => {
            let mut plain = message.clone();
            if old.response_id.is_none() {
                plain.response_id = None;
                plain.images = old.images;
            }
            plain.fast = old.fast;
            if let Some((usage, old)) = plain.usage.as_mut().zip(old.usage) {
                usage.tier = old.tier;
                usage.regional = old.regional;
                usage.web_searches = old.web_searches;
            }
            (new.0, &plain) == (journaled.0, old)
        }
        _ => new == journaled,
    }
}

/// Whether a journaled fact is one that today's readers leave out before their `next` input. Earlier releases
/// journaled a request for a reply that the provider had rejected.
pub(crate) fn is_left_out_today(journaled: &Fact, next: Option<&Input>) -> bool {
    matches!((journaled, next), (Fact::Request(_), Some(Input::Message(reply))) if reply.usage.is_none())
}

/// The record of a file in format 2, which held the sessions that were only counted.
#[derive(Deserialize)]
struct SourceOfFormat2 {
    counted: Vec<CountedSession>,
}

impl Maintenance<'_> {
    /// Moves the sessions that format 2 counted in the records of their files to the journal's own tables.
    pub(crate) fn finish_upgrade(&self) -> Result<(), Error> {
        for (key, json) in self.journal.sources(true)? {
            let Ok(SourceOfFormat2 { counted }) = serde_json::from_str(&json) else { continue };
            let mut record: serde_json::Value = json.parse().unwrap_or_default();
            let mut sessions = record["sessions"].as_array().cloned().unwrap_or_default();
            sessions.extend(counted.iter().map(|session| session.id.as_str().into()));
            record["sessions"] = sessions.into();
            record.as_object_mut().map(|record| record.remove("counted"));
            self.count(counted)?;
            let writer = self.journal.write()?;
            writer.put_source(&key, true, &record.to_string())?;
            writer.commit()?;
        }
        Ok(())
    }
}
