//! Sessions with their sub-agents. A session's view covers them all, as `status` and `show` do.

use std::collections::HashMap;

use governor_audit::{SessionBill, SessionReport};
use governor_core::SessionId;

/// The audited sessions of a page.
pub struct Families<'a> {
    sessions: Vec<(&'a SessionBill, &'a SessionReport)>,
    sub_agents: HashMap<&'a SessionId, Vec<&'a SessionReport>>,
}

impl<'a> Families<'a> {
    /// Those of the `bills` that have a report.
    pub fn new(bills: &'a [SessionBill], reports: impl Iterator<Item = &'a SessionReport>) -> Self {
        let reports: HashMap<_, _> = reports.map(|report| (&report.session, report)).collect();
        let sessions: Vec<_> =
            bills.iter().filter_map(|bill| Some((bill, *reports.get(&bill.id)?))).collect();
        let mut sub_agents = HashMap::<_, Vec<_>>::new();
        for (bill, report) in &sessions {
            if let Some(parent) = bill.spawned_by() {
                sub_agents.entry(parent).or_default().push(*report);
            }
        }
        Self { sessions, sub_agents }
    }

    /// All sessions, in the order of the bills.
    pub fn sessions(&self) -> impl Iterator<Item = (&'a SessionBill, &'a SessionReport)> {
        self.sessions.iter().copied()
    }

    /// A session, followed by its sub-agents and theirs.
    pub(crate) fn of(&self, session: &'a SessionReport) -> Vec<&'a SessionReport> {
        let mut family = vec![session];
        let mut next = 0;
        while let Some(parent) = family.get(next) {
            // A chain of parents can be a circle.
            let children = self.sub_agents.get(&parent.session).into_iter().flatten();
            family.extend(children.filter(|child| child.session != session.session));
            next += 1;
        }
        family
    }
}
