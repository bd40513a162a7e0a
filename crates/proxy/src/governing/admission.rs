//! Asking whether the budgets allow a request, also while the journal cannot be written.

use std::collections::BTreeSet;

use governor_apis::Request;
use governor_core::Timestamp;
use governor_core::input::{Start, Usage};
use governor_engine::budget::{Admit, Charge};
use governor_engine::{Effect, Error, Transaction};
use governor_hosts::{Caller, LimitReading};

use super::Governor;
use super::attempt::Attempt;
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
    shared.budgets.note(transaction.session_id(), answer.is_some());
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
            // A model that only its reply will name must not be refused for lack of a price.
            has_price: request.is_none() || self.will_learn_model(read),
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
        let start = self.plain_start(read.request.as_deref().ok(), &read.caller);
        let ask = |transaction: &mut Transaction<'_>| {
            admit_without_history(transaction, &start, admission, &shared)
        };
        let mut answer = if self.journal.is_usable() { self.journal.transact(&self.id, ask) } else { None };
        if answer.is_none() && !self.journal.holds_unwritten_bills() {
            answer = self.journal.dry_run(&self.id, ask);
        }
        answer.unwrap_or_else(|| shared.budgets.may_apply_to(Some(&self.id)).then(|| UNCHECKED.to_owned()))
    }

    /// What a request of this attempt uses of a budget, for a journal that cannot be written.
    pub(super) fn charge_of(
        &mut self,
        attempt: &Attempt,
        at: Timestamp,
        model: &str,
        usage: &Usage,
    ) -> Option<Charge> {
        let shared = self.shared.clone();
        let start = self.plain_start(attempt.request.as_deref(), &attempt.caller);
        let requested = attempt.request.as_ref().map(|request| request.model.clone());
        let admission =
            Admit { model: requested.unwrap_or_default(), is_side_request: true, ..Admit::default() };
        self.journal.dry_run(&self.id, |transaction| {
            // The prices and the budget are those that the session would have had.
            admit_without_history(transaction, &start, &admission, &shared)?;
            transaction.charge_of(at, model, usage)
        })?
    }

    /// The start of a session whose history is not known yet.
    pub(super) fn plain_start(&self, request: Option<&Request>, caller: &Caller) -> Start {
        let parent = self.shared.sessions.parent_of(&self.id, caller, None);
        super::turn::start(request, caller, &self.shared.settings, parent.as_ref(), BTreeSet::new())
    }
}

fn admit_without_history(
    transaction: &mut Transaction<'_>,
    start: &Start,
    request: &Admit,
    shared: &Shared,
) -> Result<Option<String>, Error> {
    if transaction.state().started().is_none() {
        transaction.handle(start.clone())?;
    }
    transaction.follow_policy()?;
    admit(transaction, request, shared)
}
