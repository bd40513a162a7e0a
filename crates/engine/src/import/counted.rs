//! What a transcript shows of a session beyond its events. It is kept for good, because hosts delete old transcripts.

use std::collections::HashSet;

use governor_core::input::Usage;
use governor_core::text::{Archive, TextRef};
use governor_core::{SessionId, Timestamp, Tokens};
use governor_store::{Journal, Writer};
use serde::{Deserialize, Serialize};

use crate::session::archive::Stored;
use crate::{BilledRequest, Damage, Error};

/// A host's own running total for one model. It covers the session and its sub-agents, and includes requests that
/// the transcript does not list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostTotal {
    /// The model.
    pub model: String,
    /// All usage so far.
    pub usage: Usage,
    /// The time of the session's last activity before the total was written.
    pub at: Timestamp,
    /// The time of its next activity. The total covers no request from then on.
    pub until: Option<Timestamp>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Counted {
    /// The requests that no event records.
    pub requests: Vec<BilledRequest>,
    pub host_totals: Vec<HostTotal>,
    /// The title that the host or the user gave the session.
    pub title: Option<TextRef>,
    /// The git branches that the transcript names, each with the time from which it does.
    pub branches: Vec<(Timestamp, TextRef)>,
    pub is_sub_agent: bool,
    /// The session that holds a corrected import of the same transcript.
    pub replaced_by: Option<SessionId>,
}

impl Counted {
    pub(crate) fn load(journal: &Journal, id: &SessionId) -> Result<Self, Error> {
        let Some(json) = journal.counted(id.as_str())? else { return Ok(Self::default()) };
        let damage =
            |error| Damage::at(id.as_str(), 1, format!("its row in `counted` cannot be read: {error}"));
        Ok(serde_json::from_str(&json).map_err(damage)?)
    }

    pub(crate) fn save(&self, writer: &Writer<'_>, id: &SessionId) -> Result<(), Error> {
        let json = serde_json::to_string(self).expect("the record has only string keys");
        Ok(writer.put_counted(id.as_str(), &json)?)
    }

    /// Adds requests in place of any earlier copies of them. An earlier one without a prompt was still under way.
    pub(crate) fn add(&mut self, requests: Vec<BilledRequest>) {
        self.requests.retain(|request| request.usage.prompt() > Tokens(0));
        self.remove_copies_of(&requests);
        self.requests.extend(requests);
    }

    /// Takes what the latest reading of the transcript says about the whole session.
    pub(crate) fn describe(&mut self, is_sub_agent: bool, host_totals: &[HostTotal]) {
        self.is_sub_agent = is_sub_agent;
        if !host_totals.is_empty() {
            self.host_totals = host_totals.to_vec();
        }
    }

    /// Stores the names of the branches, but for those that the user has erased.
    pub(crate) fn set_branches(
        &mut self,
        journal: &Journal,
        writer: &Writer<'_>,
        branches: &[(Timestamp, String)],
    ) -> Result<(), Error> {
        self.branches.clear();
        for (since, name) in branches.iter().filter(|(_, name)| !Stored::new(journal).blocks(name)) {
            let reference = TextRef::of(name);
            writer.put_text(&reference.sha256.0, &journal.pack(name)?)?;
            self.branches.push((*since, reference));
        }
        Ok(())
    }

    pub(crate) fn remove_copies_of(&mut self, others: &[BilledRequest]) {
        if !self.requests.is_empty() {
            let others: HashSet<_> = others.iter().map(identity).collect();
            self.requests.retain(|request| !others.contains(&identity(request)));
        }
    }
}

/// What the copies of a request in one session have in common.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Response(&'a str),
    TimeAndTokens(i64, u64, u64),
}

fn identity(BilledRequest { response_id, at, usage, .. }: &BilledRequest) -> Identity<'_> {
    response_id
        .as_deref()
        .map_or(Identity::TimeAndTokens(at.0, usage.prompt().0, usage.output.0), Identity::Response)
}
