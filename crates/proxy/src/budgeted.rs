//! Which sessions have a budget. Their requests are refused, and not passed through, if the spending cannot be counted.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use governor_core::SessionId;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct BudgetedSessions {
    /// Some session has a budget, so one that has not been asked about may have one too.
    has_any: AtomicBool,
    known_to_have_none: Mutex<HashSet<SessionId>>,
}

impl BudgetedSessions {
    /// Notes that new sessions get a budget.
    pub(crate) fn expect_some(&self) {
        self.has_any.store(true, Ordering::Relaxed);
    }

    pub(crate) fn note(&self, session: &SessionId, has_budget: bool) {
        if has_budget {
            self.expect_some();
            self.known_to_have_none.lock().remove(session);
        } else if self.may_apply_to(Some(session)) {
            self.known_to_have_none.lock().insert(session.clone());
        }
    }

    /// Whether a budget may apply to a request of this session, or of one that is not known.
    pub(crate) fn may_apply_to(&self, session: Option<&SessionId>) -> bool {
        self.has_any.load(Ordering::Relaxed)
            && session.is_none_or(|id| !self.known_to_have_none.lock().contains(id))
    }
}
