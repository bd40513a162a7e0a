//! Where a policy's budgets would have stopped recorded sessions.

use std::collections::{BTreeMap, HashMap};

use governor_core::budget::{Loops, Spending, Stop};
use governor_core::{Decimal, SessionId, Timestamp};
use governor_engine::budget::start_of_day;

use crate::comparison::{BudgetStop, Comparison, SessionComparison};

impl Comparison {
    /// Follows the requests of all sessions in the order of time, since they share the day's budget. A session that is
    /// stopped spends no more.
    pub fn find_budget_stops(&mut self) {
        let policies = self.sessions.first().map_or(0, |session| session.policies.len());
        for policy in 0..policies {
            let stops = stops_under(&self.sessions, policy);
            for (session, stop) in self.sessions.iter_mut().zip(stops) {
                session.policies[policy].stopped = stop;
            }
        }
    }
}

fn stops_under(sessions: &[SessionComparison], policy: usize) -> Vec<Option<BudgetStop>> {
    let mut payments = Vec::new();
    for (index, session) in sessions.iter().enumerate() {
        payments.extend(session.policies[policy].payments.iter().map(|payment| (index, payment)));
    }
    payments.sort_by_key(|(_, payment)| payment.at);

    let holders = holders(sessions);
    let mut by_holder = HashMap::<&SessionId, Decimal>::new();
    let mut by_day = BTreeMap::<Timestamp, Decimal>::new();
    let mut requests_made = vec![0; sessions.len()];
    let mut stops: Vec<Option<BudgetStop>> = vec![None; sessions.len()];
    for (index, payment) in payments {
        let budget = &sessions[index].policies[policy].budget;
        let session_usd = by_holder.entry(holders[index]).or_default();
        let day_usd = by_day.entry(start_of_day(payment.at)).or_default();
        if stops[index].is_none() {
            let spending = Spending {
                session_usd: *session_usd,
                day_usd: *day_usd,
                lacks_price: payment.usd.is_none(),
                ..Spending::default()
            };
            let is_in_loop = payment.calls_in_loop > 0 && budget.loops == Some(Loops::Stop);
            let stop =
                budget.stop(&spending).or(is_in_loop.then_some(Stop::Loop { calls: payment.calls_in_loop }));
            stops[index] = stop.map(|stop| BudgetStop {
                request: requests_made[index] + 1,
                stop,
                later_usd: Decimal::default(),
            });
        }
        let usd = payment.usd.unwrap_or_default();
        if let Some(stop) = &mut stops[index] {
            stop.later_usd = stop.later_usd + usd;
        } else {
            *session_usd = *session_usd + usd;
            *day_usd = *day_usd + usd;
            requests_made[index] = payment.request.unwrap_or(requests_made[index]);
        }
    }
    stops
}

/// For each session, the one whose budget it uses.
fn holders(sessions: &[SessionComparison]) -> Vec<&SessionId> {
    let spawners: HashMap<_, _> =
        sessions.iter().filter_map(|it| Some((&it.session, it.spawned_by.as_ref()?))).collect();
    let holder = |own| {
        std::iter::successors(Some(own), |id| spawners.get(id).copied()).take(sessions.len() + 1).last()
    };
    sessions.iter().map(|it| holder(&it.session).unwrap_or(&it.session)).collect()
}
