//! One session's requests.

use std::collections::BTreeMap;

use governor_core::input::Mode;
use governor_core::policy::Prices;
use governor_core::text::{Digest, TextRef};
use governor_core::{SessionId, Timestamp, Tokens};
use governor_engine::{BilledRequest, Error, HostTotal, Records, RequestKind, SessionInfo};

/// One session's requests, with what reports group them by.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SessionBill {
    /// Its id.
    pub id: SessionId,
    /// The agent program.
    pub host: String,
    /// The session that spawned or forked it.
    pub parent: Option<SessionId>,
    /// The project's folder, unless that is unknown or forgotten.
    pub project: Option<String>,
    /// The text that has its own folder.
    pub(crate) folder: Option<TextRef>,
    /// In a ledger, the session's own folder if that is a worktree of the project.
    pub(crate) worktree: Option<String>,
    /// The time of its first input.
    pub started: Timestamp,
    /// The time of its latest.
    pub updated: Timestamp,
    /// In a ledger, only the requests that are counted under this session.
    pub requests: Vec<BilledRequest>,
    /// In a ledger, the copies that cannot be counted, because their own time is lost and no session holds
    /// the originals.
    pub uncounted: Vec<BilledRequest>,
    /// The requests that a filter has taken out of `requests`.
    pub(crate) filtered_out: Vec<BilledRequest>,
    /// The requests that a ledger counts under another session.
    pub(crate) copies: Vec<BilledRequest>,
    /// If it ran live, the key of its policy, or `holdout` or `shadow` if it was only observed.
    pub group: Option<String>,
    /// If its policy has a holdout, whether it fell into that.
    pub(crate) held_out: Option<bool>,
    /// The user has switched the governor off for it.
    pub is_switched_off: bool,
    /// Its parent spawned it.
    pub is_sub_agent: bool,
    /// The session that holds a corrected import of the same transcript.
    pub replaced_by: Option<SessionId>,
    pub(crate) is_live: bool,
    /// How many events it has, and the hash of the last one.
    pub(crate) events: u64,
    pub(crate) head: Digest,
    /// Each git branch that it has worked on, with the time from which it did.
    pub(crate) branches: Vec<(Timestamp, String)>,
    pub(crate) host_totals: Vec<HostTotal>,
    pub(crate) prices: BTreeMap<String, Prices>,
    /// The texts from which its title is chosen.
    pub opening_prompts: Vec<TextRef>,
}

impl SessionBill {
    /// The requests of a session in the journal.
    pub fn load(
        engine: &Records,
        SessionInfo { id, summary, events, head }: &SessionInfo,
    ) -> Result<Self, Error> {
        let rollup = engine.rollup(id)?;
        let project = rollup.cwd.map_or(Ok(None), |cwd| engine.text(&cwd))?;
        let mut branches = Vec::new();
        for (since, name) in &rollup.branches {
            branches.extend(engine.text(name)?.map(|name| (*since, name)));
        }
        let has_parents_id = |parent: &SessionId| id.as_str().starts_with(&format!("{parent}/"));
        let group = match summary.mode {
            _ if rollup.held_out == Some(true) => "holdout",
            Mode::Shadow => "shadow",
            Mode::Govern if rollup.is_off => "off",
            Mode::Govern => &summary.phase,
        };
        Ok(Self {
            id: id.clone(),
            host: summary.host.clone(),
            parent: summary.parent.clone(),
            project,
            folder: rollup.cwd,
            worktree: None,
            started: summary.started,
            updated: summary.updated,
            requests: rollup.requests,
            group: (!summary.imported).then(|| group.to_owned()),
            is_switched_off: rollup.is_switched_off,
            held_out: rollup.held_out,
            uncounted: Vec::new(),
            filtered_out: Vec::new(),
            is_sub_agent: rollup.is_sub_agent
                || summary.sub_agent
                || summary.parent.as_ref().is_some_and(has_parents_id),
            replaced_by: rollup.replaced_by,
            events: *events,
            head: *head,
            branches,
            copies: Vec::new(),
            is_live: !summary.imported,
            host_totals: rollup.host_totals,
            prices: rollup.prices,
            opening_prompts: rollup.opening_prompts,
        })
    }

    /// The model that got most of its requests.
    pub fn model(&self) -> Option<&str> {
        let mut counts = BTreeMap::<&str, u64>::new();
        self.requests
            .iter()
            .for_each(|request| *counts.entry(&request.model).or_default() += request.count());
        counts
            .into_iter()
            .filter(|(model, _)| !model.is_empty())
            .max_by_key(|&(_, count)| count)
            .map(|(model, _)| model)
    }

    /// The git branch on which a request was made, if that is known.
    pub fn branch_of(&self, request: &BilledRequest) -> Option<&str> {
        let latest = self.branches.iter().rfind(|(since, _)| *since <= request.at);
        latest.or(self.branches.first()).map(|(_, name)| name.as_str())
    }

    /// Its parent, if it is a sub-agent.
    pub fn spawned_by(&self) -> Option<&SessionId> {
        if self.is_sub_agent { self.parent.as_ref() } else { None }
    }

    /// The requests that it holds, and that the report does not count under it.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = &BilledRequest> {
        self.filtered_out.iter().chain(&self.copies)
    }

    /// All requests that it holds.
    pub(crate) fn all_requests(&self) -> impl Iterator<Item = &BilledRequest> {
        self.requests.iter().chain(self.left_out())
    }

    /// Whether the provider has reported any use of a prompt cache.
    pub(crate) fn uses_cache(&self) -> bool {
        self.all_requests().any(|request| request.usage.cache_read + request.usage.cache_write > Tokens(0))
    }

    /// Whether a copy can stand in for its original. One that was made live, or that lost both its id and its
    /// time, cannot.
    pub(crate) fn can_count(&self, request: &BilledRequest) -> bool {
        request.kind != RequestKind::Inherited
            || (!self.is_live && (request.response_id.is_some() || request.at < self.started))
    }
}
