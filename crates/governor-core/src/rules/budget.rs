//! Warning of the end of a budget, refusing requests at it, and raising it.

use super::loop_guard;
use super::next_request::NextRequest;
use crate::budget::{Allowance, Gauge, LimitKind, Loops, Spending, Stop};
use crate::input::Ability;
use crate::text::{MissingText, Texts};
use crate::{Decimal, Decision, State, Timestamp};

/// The model is told when less than this share of a limit is left.
const NEAR_SHARE: Decimal = Decimal::percent(10);
/// It is told earlier if what is left pays for no more than so many requests like the last.
const NEAR_REQUESTS: u64 = 3;

const NOTE: &str = "[governor] The budget for this session is nearly spent, and it will be stopped after a few more \
    requests. Finish now if you can. If you cannot, write a checkpoint: what is done, what is left, and how to go on.";

pub(super) fn refusal(state: &State, spending: &Spending, texts: &mut Texts<'_>) -> Option<Decision> {
    let budget = &state.setup().policy.budget;
    if let Some(stop) = budget.stop(spending) {
        return Some(Decision::Refused(stop));
    }
    if budget.loops != Some(Loops::Stop) || spending.is_side_request {
        return None;
    }
    let found = loop_guard::find(state, texts)?;
    Some(Decision::Refused(Stop::Loop { calls: found.calls }))
}

/// A raise that follows a stop at the day's budget or at the subscription's share lets this session pass that limit for
/// the rest of the day.
pub(super) fn raise(state: &State, usd: Decimal, stopped_at: Option<LimitKind>, day: Timestamp) -> Decision {
    let before = state.budget().allowance.unwrap_or_default().on(day);
    Decision::Raised(Allowance {
        usd,
        beyond_day: before.beyond_day || stopped_at == Some(LimitKind::Day),
        beyond_share: before.beyond_share || stopped_at == Some(LimitKind::Share),
        day,
    })
}

pub(super) fn warn(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let state = next.state;
    let own = state.budget();
    let Some(spending) = own.spending else { return Ok(Vec::new()) };
    if own.was_warned || !state.setup().can(Ability::Steer) || !next.takes_text() {
        return Ok(Vec::new());
    }
    let budget = &state.setup().policy.budget;
    let earlier = own.earlier_spending.map(|earlier| budget.gauges(&earlier)).unwrap_or_default();
    let is_near = |gauge: &Gauge| {
        let before = earlier.iter().find(|earlier| earlier.limit == gauge.limit);
        let step = before.map_or(0, |before| (gauge.used - before.used).millionths());
        let margin = NEAR_SHARE.times(gauge.most.millionths()).max(step.saturating_mul(NEAR_REQUESTS));
        // One expensive request, such as the first, is no reason to end the work while most of the budget is left.
        gauge.left().millionths() <= margin && gauge.left() <= gauge.used
    };
    let near = budget.gauges(&spending).into_iter().find(is_near);
    Ok(Vec::from_iter(near.map(|gauge| Decision::BudgetWarned { gauge, note: texts.put(NOTE) })))
}
