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

impl Records {
    /// The sessions that hold any of these texts, each with how many of them.
    pub fn holders(&self, texts: &BTreeSet<Digest>) -> Result<BTreeMap<SessionId, usize>, Error> {
        self.holders_of_keys(&texts.iter().map(key_of).collect())
    }

    pub(super) fn holders_of_keys(
        &self,
        keys: &HashSet<TextKey>,
    ) -> Result<BTreeMap<SessionId, usize>, Error> {
        let mut holders = HashMap::<String, HashSet<TextKey>>::default();
        self.visit_holdings(|session, held| {
            for key in held.iter().filter(|key| keys.contains(key)) {
                holders.entry(session.to_owned()).or_default().insert(*key);
            }
        })?;
        Ok(holders.into_iter().map(|(session, held)| (session.into(), held.len())).collect())
    }

    /// Visits each session with the texts that it holds, in one call or in several.
    pub(super) fn visit_holdings(&self, mut visit: impl FnMut(&str, &[TextKey])) -> Result<(), Error> {
        let _moment = self.journal.freeze()?;
        let unindexed = self.journal.sessions_without_holdings()?;
        self.journal.visit_indexed_holdings(|session, held| {
            if !unindexed.contains(session) {
                visit(session, held);
            }
        })?;
        for session in &unindexed {
            visit(session, &self.read_holdings(session)?.1);
        }
        Ok(self.journal.visit_counted_holdings(visit)?)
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
