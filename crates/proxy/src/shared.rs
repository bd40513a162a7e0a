//! What the governors of all sessions have in common.

use std::collections::HashSet;

use governor_core::SessionId;
use governor_engine::BilledRequest;
use parking_lot::Mutex;

use crate::budgeted::BudgetedSessions;
use crate::git_probe::GitProbe;
use crate::identity::Sessions;
use crate::settings::{Settings, Totals};

pub(crate) struct Shared {
    pub settings: Settings,
    pub sessions: Sessions,
    pub git: GitProbe,
    pub budgets: BudgetedSessions,
    totals: Mutex<Totals>,
    warned: Mutex<HashSet<String>>,
}

impl Shared {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            sessions: Sessions::new(&settings),
            git: GitProbe::default(),
            settings,
            budgets: BudgetedSessions::default(),
            totals: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    pub(crate) fn warn_once(&self, message: String) {
        if self.warned.lock().insert(message.clone()) {
            (self.settings.warn)(message);
        }
    }

    pub(crate) fn count_refusal(&self, reason: &str) {
        if self.serves_one_command() {
            self.totals.lock().last_refusal = Some(reason.to_owned());
        }
    }

    pub(crate) fn totals(&self) -> Totals {
        Totals { sessions: self.sessions.of_command(), ..self.totals.lock().clone() }
    }

    pub(crate) fn count_request(&self) {
        let mut totals = self.totals.lock();
        totals.requests += 1;
        totals.last_refusal = None;
    }

    pub(crate) fn note_session(&self, session: &SessionId) {
        if self.serves_one_command() {
            self.sessions.add_to_command(session);
        }
    }

    pub(crate) fn count_bill(&self, billed: BilledRequest) {
        if self.serves_one_command() {
            self.totals.lock().billed.push(billed);
        }
    }

    /// Tells the user why requests that need cache marks have none.
    pub(crate) fn explain_lack_of_marks(&self, cause: &'static str) {
        if self.serves_one_command() {
            self.totals.lock().why_uncached = Some(cause);
        } else {
            self.warn_once(format!("some requests get no cache marks, because {cause}"));
        }
    }

    fn serves_one_command(&self) -> bool {
        self.settings.folder.is_some()
    }
}
