//! Listing sessions and finding one by name, without reading any event.

use governor_core::budget::Allowance;
use governor_core::input::{Mode, Usage};
use governor_core::text::Digest;
use governor_core::{SessionId, Timestamp};
use governor_store::SessionRow;
use serde::{Deserialize, Serialize};

use crate::{Error, JournalError, Records, Retried, State};

/// A session at a glance.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SessionInfo {
    /// Its id.
    pub id: SessionId,
    /// How many events it has.
    pub events: u64,
    /// The hash of its chain.
    pub head: Digest,
    /// What they add up to.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The figures of a session that are kept beside its events.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    /// The session that spawned or forked it.
    pub parent: Option<SessionId>,
    /// It ran live, and its parent spawned it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sub_agent: bool,
    /// The recorded session from whose middle it goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried: Option<Retried>,
    /// The budget that the user has given it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
    /// The session whose budget it uses, because one command has started both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shares_budget_of: Option<SessionId>,
    /// The agent program.
    pub host: String,
    /// The key of its policy.
    pub phase: String,
    /// Whether its decisions are applied.
    pub mode: Mode,
    /// It comes from a transcript.
    pub imported: bool,
    /// Its text has been erased. If it went on afterwards, it holds the later text.
    pub forgotten: bool,
    /// The time of its first input.
    pub started: Timestamp,
    /// The time of its latest.
    pub updated: Timestamp,
    /// Model requests.
    pub requests: u64,
    /// Tool results.
    pub tool_results: u64,
    /// What the provider reported.
    pub usage: Usage,
    /// Whether it has had a pause that a short-lived prompt cache does not survive. `None` if nobody attended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
}

impl Summary {
    pub(crate) fn of(state: &State) -> Self {
        let setup = state.governor().setup();
        let totals = state.governor().totals();
        Self {
            parent: setup.parent.clone(),
            sub_agent: setup.sub_agent,
            retried: state.retried.clone(),
            allowance: state.governor().budget().allowance,
            shares_budget_of: state.governor().budget().shared_with().cloned(),
            host: setup.host.clone(),
            phase: setup.phase.clone(),
            mode: setup.mode,
            imported: setup.imported,
            forgotten: state.forgotten,
            started: state.started.unwrap_or_default(),
            updated: state.updated,
            requests: totals.requests,
            tool_results: totals.tool_results,
            usage: totals.usage,
            paused: (setup.attended != Some(false) && setup.parent.is_none() && totals.requests > 1)
                .then(|| state.governor().has_paused()),
        }
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a summary has only string keys")
    }
}

impl SessionInfo {
    fn from_row(SessionRow { id, head, summary, .. }: SessionRow) -> Result<Self, Error> {
        let summary = serde_json::from_str(&summary).map_err(|_| JournalError::Malformed)?;
        Ok(Self { id: id.into(), events: head.seq, head: Digest(head.hash), summary })
    }
}

impl Records {
    /// Every session, the one that was appended to last at the end.
    pub fn sessions(&self) -> Result<Vec<SessionInfo>, Error> {
        self.journal.sessions()?.into_iter().map(SessionInfo::from_row).collect()
    }

    /// The session with exactly this id, if there is one.
    pub fn session(&self, id: &SessionId) -> Result<Option<SessionInfo>, Error> {
        self.journal.session(id.as_str())?.map(SessionInfo::from_row).transpose()
    }

    /// The session that `name` means: its id or a unique prefix. A prefix that fits a session and
    /// otherwise only ids that extend its id, as those of sub-agents do, means that session. In the name of a
    /// sub-agent, the parent's id may be a prefix too.
    pub fn find_session(&self, name: &str) -> Result<SessionInfo, Error> {
        let mut rows = match self.journal.session(name)? {
            Some(exact) => vec![exact],
            None if name.is_empty() => Vec::new(),
            None => self.journal.sessions_beginning(name)?,
        };
        if rows.is_empty()
            && let Some((parent, agent)) = name.rsplit_once('/')
            && let Ok(parent) = self.find_session(parent)
        {
            rows = self.journal.sessions_beginning(parent.id.sub_agent(agent).as_str())?;
        }
        let Some((first, others)) = rows.split_first() else {
            let dropped = self
                .journal
                .dropped_sessions()?
                .into_iter()
                .find(|id| !name.is_empty() && id.starts_with(name));
            return Err(dropped.map_or_else(|| Error::UnknownSession(name.to_owned()), Error::DroppedSession));
        };
        let descends = |row: &SessionRow| SessionId::from(&row.id).descends_from(&SessionId::from(&first.id));
        if !others.iter().all(descends) {
            let ids = rows.into_iter().map(|row| row.id.into()).collect();
            return Err(Error::AmbiguousSession { prefix: name.to_owned(), ids });
        }
        SessionInfo::from_row(rows.swap_remove(0))
    }

    /// A session, followed by its sub-agents and by the sessions that continue it under another id.
    pub fn family(&self, id: &SessionId) -> Result<Vec<SessionInfo>, Error> {
        let mut family = vec![self.require(id)?];
        family.extend(self.rollup(id)?.replaced_by.map_or(Ok(None), |corrected| self.session(&corrected))?);
        for row in self.journal.sessions_beginning(id.sub_agent("").as_str())? {
            family.push(SessionInfo::from_row(row)?);
        }
        // Some hosts give a sub-agent an id of its own, so that only its link shows where it belongs.
        let mut next = 0;
        while let Some(parent) = family.get(next).map(|session| session.id.clone()) {
            let link = format!("\"parent\":{}", serde_json::Value::from(parent.as_str()));
            for row in self.journal.sessions_mentioning(&link)? {
                let child = SessionInfo::from_row(row)?;
                let is_continuation = child.id.as_str().starts_with(parent.version("revert").as_str());
                let is_new = family.iter().all(|known| known.id != child.id);
                if is_new
                    && (is_continuation || child.summary.sub_agent || self.rollup(&child.id)?.is_sub_agent)
                {
                    family.push(child);
                }
            }
            next += 1;
        }
        Ok(family)
    }

    /// The sessions that go on from the middle of this one.
    pub fn retries_of(&self, id: &SessionId) -> Result<Vec<SessionInfo>, Error> {
        let link = format!("\"retried\":{{\"of\":{}", serde_json::Value::from(id.as_str()));
        self.journal.sessions_mentioning(&link)?.into_iter().map(SessionInfo::from_row).collect()
    }

    /// The live sessions that came from this one, directly or through others, and that `counts` accepts.
    pub(crate) fn live_descendants(
        &self,
        id: &SessionId,
        counts: impl Fn(&SessionInfo) -> bool,
    ) -> Result<Vec<SessionId>, Error> {
        let mut others = self.sessions()?;
        others.retain(|other| other.id != *id && !other.summary.imported && counts(other));
        let mut found = vec![id.clone()];
        let mut next = 0;
        while let Some(parent) = found.get(next).cloned() {
            let children = others.extract_if(.., |other| other.summary.parent.as_ref() == Some(&parent));
            found.extend(children.map(|child| child.id));
            next += 1;
        }
        Ok(found.split_off(1))
    }

    pub(crate) fn require(&self, id: &SessionId) -> Result<SessionInfo, Error> {
        self.session(id)?.ok_or_else(|| Error::UnknownSession(id.to_string()))
    }
}
