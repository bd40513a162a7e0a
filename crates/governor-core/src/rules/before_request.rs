//! Running the rules that act before a request.

use std::borrow::Cow;

use super::next_request::NextRequest;
use super::table::{Acts, RULES};
use crate::decision::{Decision, Reason};
use crate::input::Request;
use crate::state::State;
use crate::text::Texts;
use crate::units::Timestamp;

/// What a host has announced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    Request,
    Meter,
}

pub(super) fn decide(
    before: &State,
    at: Timestamp,
    request: &Request,
    occasion: Occasion,
    texts: &mut Texts<'_>,
) -> Vec<Decision> {
    // Most requests lead to no edit, so the state is copied only when one does.
    let mut state = Cow::Borrowed(before);
    let mut forecast = NextRequest::forecast(before, at, request);
    let mut decisions = Vec::new();
    for row in &RULES {
        let decide = match row.acts {
            Acts::BeforeRequest(may_act, decide) if occasion == Occasion::Request && may_act(&state) => {
                decide
            }
            Acts::OnMeter(may_act, decide) if may_act(&state) => decide,
            _ => continue,
        };
        let decided = decide(&NextRequest::new(&state, at, request, forecast), texts);
        for decision in decided.unwrap_or_else(|_| vec![Decision::Failed { reason: Reason::TextMissing }]) {
            // No rule depends on what the meter and its triggers decide.
            if matches!(row.acts, Acts::BeforeRequest(..)) {
                let hidden_before = state.hidden_tokens(&forecast.rates);
                if let Cow::Borrowed(before) = state {
                    state = Cow::Owned(before.at_next_fact());
                }
                state.to_mut().apply(&decision);
                forecast = forecast.after(&decision, &state, request, hidden_before);
            }
            decisions.push(decision);
        }
    }
    decisions
}
