//! Which sessions hold which texts.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use governor_core::SessionId;
use governor_core::fact::Setup;
use governor_core::text::Digest;
use governor_store::TextKey;

use crate::{Error, Maintenance, Records};

pub(super) fn key_of(text: &Digest) -> TextKey {
    TextKey::from(&text.0)
}

/// The texts that each session holds. A text can be there more than once.
pub(super) struct Holdings(pub HashMap<String, Vec<TextKey>>);

impl Holdings {
    pub(super) fn of(&self, session: &str) -> &[TextKey] {
        self.0.get(session).map_or(&[], Vec::as_slice)
    }

    /// The sessions that hold any of these texts, each with how many of them.
    pub(super) fn holders(&self, keys: &HashSet<TextKey>) -> BTreeMap<SessionId, usize> {
        let mut holders = BTreeMap::new();
        for (session, held) in &self.0 {
            let mut shared: Vec<_> = held.iter().copied().filter(|key| keys.contains(key)).collect();
            shared.sort();
            shared.dedup();
            if !shared.is_empty() {
                holders.insert(session.as_str().into(), shared.len());
            }
        }
        holders
    }
}

impl Records {
    /// The sessions that hold any of these texts, each with how many of them.
    pub fn holders(&self, texts: &BTreeSet<Digest>) -> Result<BTreeMap<SessionId, usize>, Error> {
        Ok(self.holdings()?.holders(&texts.iter().map(key_of).collect()))
    }

    pub(super) fn holdings(&self) -> Result<Holdings, Error> {
        let _moment = self.journal.freeze()?;
        let mut holdings = HashMap::<String, Vec<TextKey>>::default();
        let mut add = |session: &str, held: &[TextKey]| {
            holdings.entry(session.to_owned()).or_default().extend_from_slice(held);
        };
        let unindexed = self.journal.sessions_without_holdings()?;
        self.journal.visit_indexed_holdings(|session, held| {
            if !unindexed.contains(session) {
                add(session, held);
            }
        })?;
        for session in &unindexed {
            add(session, &self.read_holdings(session)?.1);
        }
        self.journal.visit_counted_holdings(add)?;
        Ok(Holdings(holdings))
    }

    fn read_holdings(&self, session: &str) -> Result<(u64, Vec<TextKey>), Error> {
        let (events, mut keys) = self.journal.read_holdings(session)?;
        keys.extend(self.recall_commands(session));
        Ok((events, keys))
    }

    /// The commands that a session's markers tell the model to run. They are the governor's own words, and it holds
    /// them for good, because it cannot go on without them after it was forgotten.
    pub(super) fn recall_commands(&self, session: &str) -> Vec<TextKey> {
        let mut commands = Vec::new();
        // A damaged session must not block an erasure.
        _ = self.journal.latest_events(session, &["start"], u32::MAX, |row| {
            let setup = serde_json::from_str::<Setup>(row.event.payload).ok();
            commands.extend(setup.and_then(|setup| setup.recall_command).map(|text| key_of(&text.sha256)));
        });
        commands
    }
}

impl Maintenance<'_> {
    /// Indexes the sessions that are from an earlier release, or that have given up texts.
    pub fn index_holdings(&self) -> Result<(), Error> {
        let mut pace = self.journal.pace()?;
        for session in self.journal.sessions_without_holdings()? {
            let (events, keys) = self.read_holdings(&session)?;
            let writer = self.journal.write()?;
            writer.put_holdings(&session, events, &keys)?;
            writer.commit()?;
            pace.give_way()?;
        }
        Ok(())
    }
}
