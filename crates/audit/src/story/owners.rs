//! Which of the user's prompts a sub-agent has worked for: the one that was the latest when it got its own.

use std::collections::HashMap;

use governor_core::{SessionId, Timestamp};
use governor_engine::BilledRequest;

use super::prompt::Prompt;
use crate::bill::SessionBill;
use crate::session::Rows;

/// The session that has spawned each sub-agent.
struct Parents<'a>(HashMap<&'a SessionId, Option<&'a SessionId>>);

impl<'a> Parents<'a> {
    /// The session that the user has started, as far as it is known.
    fn top_agent(&self, session: &'a SessionId) -> &'a SessionId {
        let parent =
            |session: &&'a SessionId| self.0.get(session).copied()?.filter(|it| self.0.contains_key(it));
        // A chain of parents can be a circle.
        std::iter::successors(Some(session), parent).take(self.0.len() + 1).last().unwrap_or(session)
    }
}

/// The index of the last of these prompts that was written by `at`.
fn latest_at(times: impl DoubleEndedIterator<Item = Timestamp> + ExactSizeIterator, at: Timestamp) -> usize {
    times.into_iter().rposition(|written| written <= at).unwrap_or(0)
}

/// The prompts of these sessions, with those of each sub-agent added to the prompt that it has worked for. A session
/// comes as its id, the session that has spawned it, and its own prompts.
pub(crate) fn with_sub_agents<'a>(
    sessions: impl Iterator<Item = (&'a SessionId, Option<&'a SessionId>, &'a [Prompt])> + Clone,
) -> Vec<Prompt> {
    let parents = Parents(sessions.clone().map(|(id, parent, _)| (id, parent)).collect());
    let mut prompts = Vec::new();
    let mut places = HashMap::new();
    for (id, _, own) in
        sessions.clone().filter(|(id, _, own)| parents.top_agent(id) == *id && !own.is_empty())
    {
        places.insert(id, prompts.len()..prompts.len() + own.len());
        prompts.extend_from_slice(own);
    }
    for (id, _, own) in sessions.filter(|(id, ..)| !places.contains_key(id)) {
        let Some(place) = places.get(parents.top_agent(id)) else {
            prompts.extend_from_slice(own);
            continue;
        };
        let owners = &mut prompts[place.clone()];
        for prompt in own {
            owners[latest_at(owners.iter().map(|owner| owner.at), prompt.at)].add(prompt);
        }
    }
    prompts
}

/// Finds the prompt for which a request was made.
pub struct PromptOwners<'a> {
    parents: Parents<'a>,
    rows: HashMap<&'a SessionId, &'a Rows>,
}

impl<'a> PromptOwners<'a> {
    /// The prompts of these sessions.
    pub fn new(sessions: impl Iterator<Item = (&'a SessionBill, &'a Rows)> + Clone) -> Self {
        let parents = Parents(sessions.clone().map(|(bill, _)| (&bill.id, bill.spawned_by())).collect());
        Self { parents, rows: sessions.map(|(bill, rows)| (&bill.id, rows)).collect() }
    }

    /// The session and the number of the prompt.
    pub fn of(&self, session: &SessionId, request: &BilledRequest) -> Option<(&'a SessionId, usize)> {
        let (&session, rows) = self.rows.get_key_value(session)?;
        let index = rows.prompt_of(request);
        let own = rows.prompts.get(index)?;
        let top = self.parents.top_agent(session);
        let prompts = &self.rows[top].prompts;
        if top == session || prompts.is_empty() {
            return Some((session, index + 1));
        }
        Some((top, latest_at(prompts.iter().map(|prompt| prompt.at), own.at) + 1))
    }

    /// The event of a prompt's message.
    pub(crate) fn message(&self, session: &SessionId, number: usize) -> Option<u64> {
        self.rows.get(session)?.prompts.get(number.checked_sub(1)?)?.message
    }
}
