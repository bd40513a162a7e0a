//! Counting the requests of recorded sessions without importing them, which is many times quicker.
//!
//! Such a session has only its `start` event. Its requests are in the table `counted`, so they stay in every report
//! even if the transcript is deleted before anything imports it.

use governor_core::input::Start;
use governor_core::text::{NoArchive, TextCache};
use governor_core::{SessionId, Timestamp};
use serde::Deserialize;

use super::recording::record;
use crate::import::counted::Counted;
use crate::session::{OpenSession, pack};
use crate::{BilledRequest, Error, HostTotal, Maintenance, Recording, Rollup, SessionInfo};

/// A recorded session without its texts.
#[derive(Debug, Clone, Deserialize)]
pub struct CountedSession {
    /// Its id.
    pub id: SessionId,
    parent: Option<SessionId>,
    host: String,
    project: Option<String>,
    started: Timestamp,
    updated: Timestamp,
    requests: Vec<BilledRequest>,
    is_sub_agent: bool,
    #[serde(default)]
    host_totals: Vec<HostTotal>,
    #[serde(default)]
    branches: Vec<(Timestamp, String)>,
}

impl From<Recording> for CountedSession {
    fn from(recorded: Recording) -> Self {
        Self {
            requests: recorded.requests(),
            updated: recorded
                .unfinished
                .last()
                .or(recorded.steps.last())
                .map_or(recorded.started, |(at, _)| *at),
            id: recorded.id,
            parent: recorded.start.parent,
            host: recorded.start.host,
            project: recorded.start.cwd,
            started: recorded.started,
            is_sub_agent: recorded.is_sub_agent,
            host_totals: recorded.host_totals,
            branches: recorded.branches,
        }
    }
}

impl SessionInfo {
    /// Whether its requests were counted, but its transcript has not been imported.
    pub fn is_only_counted(&self) -> bool {
        self.events == 1 && self.summary.imported
    }
}

impl Maintenance<'_> {
    /// Stores the requests of these sessions in one transaction. Sessions that were dropped are left out.
    pub fn count(&self, sessions: Vec<CountedSession>) -> Result<(), Error> {
        let policies = self.engine.policies.read(None).map_err(Error::BadPolicy)?;
        let dropped = self.dropped_sessions()?;
        let writer = self.journal.write()?;
        for new in sessions.into_iter().filter(|session| !dropped.contains(&session.id)) {
            if self.journal.head(new.id.as_str())?.seq == 0 {
                let mut session = OpenSession::empty(&new.id);
                let mut cache = TextCache::default();
                let mut start = Start::new(new.host, []);
                start.cwd = new.project;
                start.parent = new.parent;
                let texts = &mut cache.over(&NoArchive);
                let mut rollup = Rollup::default();
                let fact = record(&start.into(), &session.state, &policies, texts);
                let turn = session.take_turn(new.started, None, fact, texts)?;
                rollup.add(turn.seq, turn.at, &turn.fact);
                session.state.updated = new.updated;
                session.save(&writer, &pack(&self.journal, &cache.take_unsaved())?)?;
                rollup.save(&writer, &new.id, session.head)?;
            }
            let mut counted = Counted::load(&self.journal, &new.id)?;
            counted.add(new.requests);
            counted.describe(new.is_sub_agent, &new.host_totals);
            counted.set_branches(&self.journal, &writer, &new.branches)?;
            counted.save(&writer, &new.id)?;
        }
        Ok(writer.commit()?)
    }
}
