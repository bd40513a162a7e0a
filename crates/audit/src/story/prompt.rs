//! One prompt with its cost and its troubles.

use std::collections::BTreeSet;

use governor_core::troubles::{Trouble, TroubleKind};
use governor_core::{Decimal, SessionId, Timestamp, Tokens};
use serde::Serialize;

use crate::prices::PriceList;
use crate::session::rows::PromptRow;
use crate::session::{Ending, Figures};
use crate::total::Total;

/// One prompt, and what the agent and its sub-agents did for it. This is a line of `show SESSION --json`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    /// Its session.
    pub session: SessionId,
    /// Its number in that session, from 1.
    pub prompt: usize,
    /// The event of the user's message, or of the first reply if there is none.
    pub event: u64,
    /// When it was written.
    pub at: Timestamp,
    /// The time from then to the last reply or result.
    pub seconds: u64,
    /// Its opening words.
    pub text: Option<String>,
    /// Its requests and their cost.
    #[serde(flatten)]
    pub total: Total,
    /// How many calls were made.
    pub calls: u64,
    /// How many of them failed.
    pub failed_calls: usize,
    /// Those calls.
    pub failures: Vec<FailedCall>,
    /// The files that were changed.
    pub files: Vec<String>,
    /// What went wrong, in the order of time.
    pub troubles: Vec<PricedTrouble>,
    /// How it ended.
    pub ending: Ending,
    /// The opening words of the last reply.
    pub reply: Option<String>,
    /// The event of that reply.
    pub reply_event: Option<u64>,
    /// The sub-agents that worked on it.
    pub sub_agents: Vec<SessionId>,
    /// The session and the event of each call that changed files.
    #[serde(skip)]
    pub(super) edits: Vec<(SessionId, u64)>,
    /// For each of `files`, the session and the event of its last change.
    #[serde(skip)]
    pub last_edits: Vec<(SessionId, u64)>,
    #[serde(skip)]
    pub(super) has_message: bool,
}

/// A call that failed.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedCall {
    /// Its session, which may be a sub-agent.
    pub session: SessionId,
    /// The event of the result that shows the failure.
    pub event: u64,
    /// The call in a few words.
    pub call: Option<String>,
    /// Why it failed.
    pub reason: Option<String>,
    /// A later call with the same aim succeeded.
    pub succeeded_later: bool,
    #[serde(skip)]
    pub(super) call_event: u64,
}

/// A trouble with its cost, which is that of the requests that carried its events to the model.
#[derive(Debug, Clone, Serialize)]
pub struct PricedTrouble {
    /// What sort of trouble it is.
    pub kind: TroubleKind,
    /// Its session, which may be a sub-agent.
    pub session: SessionId,
    /// Its events.
    pub events: Vec<u64>,
    /// The time of the first.
    pub at: Timestamp,
    /// How many requests it took.
    pub requests: u64,
    /// Their price; `None` if they have none.
    pub usd: Option<Decimal>,
    /// Their size.
    pub tokens: Tokens,
    /// What happened, in one sentence.
    pub description: String,
}

impl Prompt {
    /// The prompts of one session, without its sub-agents and without any words.
    pub(crate) fn all_of(figures: &Figures<'_>, prices: &PriceList) -> Vec<Self> {
        let Figures { rows, bill, .. } = figures;
        let mut totals = vec![Total::default(); rows.prompts.len()];
        for request in &bill.requests {
            if let Some(total) = totals.get_mut(rows.prompt_of(request)) {
                total.add(request, prices.usd_in(bill, request));
            }
        }
        let mut prompts = Vec::new();
        for (index, (row, total)) in rows.prompts.iter().zip(totals).enumerate() {
            if total != Total::default() || (!row.is_inherited && figures.counts_event(row.start)) {
                prompts.push(Self::of(figures, index + 1, row, total));
            }
        }
        prompts
    }

    /// The key by which prompts are ranked: dollars first, and tokens among those that have no price.
    pub fn rank(&self) -> (Option<Decimal>, Tokens) {
        (self.total.usd, self.total.usage.prompt())
    }

    fn of(figures: &Figures<'_>, number: usize, row: &PromptRow, total: Total) -> Self {
        let session = figures.session();
        let mut failures = Vec::new();
        for failure in row.failures.iter().filter(|failure| figures.counts_event(failure.call)) {
            failures.push(FailedCall {
                session: session.clone(),
                event: failure.end,
                call: None,
                reason: None,
                succeeded_later: failure.succeeded_later,
                call_event: failure.call,
            });
        }
        Self {
            session: session.clone(),
            prompt: number,
            event: row.message.unwrap_or(row.start),
            at: row.at,
            seconds: row.ended.seconds_since(row.at),
            text: None,
            total,
            calls: row.calls,
            failed_calls: failures.len(),
            failures,
            files: Vec::new(),
            troubles: row.troubles.iter().filter_map(|trouble| PricedTrouble::of(figures, trouble)).collect(),
            ending: row.ending,
            reply: None,
            reply_event: row.last_reply,
            sub_agents: Vec::new(),
            edits: row.edits.iter().map(|&seq| (session.clone(), seq)).collect(),
            last_edits: Vec::new(),
            has_message: row.message.is_some(),
        }
    }

    /// Adds what a sub-agent did for it.
    pub(super) fn add(&mut self, other: &Self) {
        self.total += &other.total;
        self.calls += other.calls;
        self.failed_calls += other.failed_calls;
        self.failures.extend_from_slice(&other.failures);
        self.edits.extend_from_slice(&other.edits);
        self.troubles.extend_from_slice(&other.troubles);
        self.troubles.sort_by_key(|trouble| trouble.at);
        if !self.sub_agents.contains(&other.session) {
            self.sub_agents.push(other.session.clone());
        }
    }
}

impl PricedTrouble {
    /// `None` if it is outside the report.
    fn of(figures: &Figures<'_>, Trouble { kind, events }: &Trouble) -> Option<Self> {
        if !events.iter().any(|&event| figures.counts_event(event)) {
            return None;
        }
        let rows = &figures.rows.requests;
        let indices: BTreeSet<_> = events.iter().map(|&event| figures.rows.request_after(event)).collect();
        let mut trouble = Self {
            kind: *kind,
            session: figures.session().clone(),
            events: events.clone(),
            at: indices
                .first()
                .and_then(|&index| rows.get(index).or(rows.last()))
                .map(|row| row.at)
                .unwrap_or_default(),
            requests: 0,
            usd: None,
            tokens: Tokens(0),
            description: String::new(),
        };
        for row in
            indices.into_iter().filter(|&index| figures.counts(index)).filter_map(|index| rows.get(index))
        {
            trouble.requests += 1;
            trouble.tokens += row.size;
            if let Some(usd) = row.bill.total.usd {
                trouble.usd = Some(trouble.usd.unwrap_or_default() + usd);
            }
        }
        Some(trouble)
    }
}
