//! Asking whether the budgets allow a request, also while the journal cannot be written.

use std::collections::BTreeSet;

use governor_engine::budget::Admit;
use governor_engine::{Effect, Error, Transaction};
use governor_hosts::LimitReading;

use super::Governor;
use crate::intake::ReadRequest;
use crate::shared::Shared;

/// Why a request is refused if nobody can tell whether a budget allows it.
pub(crate) const UNCHECKED: &str = "The governor refused this request, because a budget is set and the spending cannot be \
    counted. `governor doctor` may say why. Try again when the journal can be read and written.";

/// Asks the engine, and returns the reason if the request is refused.
pub(super) fn admit(
    transaction: &mut Transaction<'_>,
    request: &Admit,
    shared: &Shared,
) -> Result<Option<String>, Error> {
    let answer = transaction.admit(request)?;
    if answer.is_some() {
        shared.note_budget();
    }
    Ok(match answer {
        Some(Effect::Refuse { text }) => Some(text),
        _ => None,
    })
}

impl Governor {
    /// What the engine is asked about a request; `None` for one that costs nothing, as a count of tokens.
    pub(super) fn admission(&mut self, read: &ReadRequest, is_side_request: bool) -> Option<Admit> {
        if !read.incoming.is_billed() {
            return None;
        }
        if !std::mem::replace(&mut self.has_read_limits, true) {
            let sessions = [Some(&self.id), read.caller.parent.as_ref()];
            let mut recorded = sessions
                .into_iter()
                .flatten()
                .filter_map(|id| LimitReading::latest(&self.journal.engine, id).ok()?);
            self.limits = self.limits.take().or(recorded.next());
        }
        let request = read.request.as_ref().ok();
        Some(Admit {
            model: request.map(|request| request.model.clone()).unwrap_or_default(),
            // The model of a body that was not understood is priced when its reply names it.
            has_price: request.is_none(),
            limit_used: self
                .limits
                .as_ref()
                .and_then(|reading| reading.fullest((self.shared.settings.now)())),
            is_side_request,
            seller: read.incoming.seller,
        })
    }

    /// The reason to refuse a request whose history is not journaled: a side request, or any while the journal is locked.
    pub(super) fn refusal_without_history(
        &mut self,
        read: &ReadRequest,
        admission: &Admit,
    ) -> Option<String> {
        let shared = self.shared.clone();
        let parent = shared.sessions.parent_of(&self.id, &read.caller, None);
        let start = super::turn::start(
            read.request.as_deref().ok(),
            &read.caller,
            &shared.settings,
            parent.as_ref(),
            BTreeSet::new(),
        );
        let ask = |transaction: &mut Transaction<'_>| {
            if transaction.state().started().is_none() {
                transaction.handle(start.clone())?;
            }
            transaction.follow_policy()?;
            admit(transaction, admission, &shared)
        };
        let journaled = if self.journal.is_usable() { self.journal.transact(&self.id, ask) } else { None };
        match journaled.or_else(|| self.journal.rehearse(&self.id, ask)) {
            Some(refusal) => refusal,
            None => shared.has_budget().then(|| UNCHECKED.to_owned()),
        }
    }
}
