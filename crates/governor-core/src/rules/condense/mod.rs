//! Between turns, the older part of the context becomes one outline, when that is cheaper than carrying it on.

mod outline;
mod selection;

use super::next_request::{EditEstimate, NextRequest};
use crate::decision::Condensation;
use crate::input::Ability;
use crate::state::{Item, ItemKind};
use crate::text::{MissingText, Texts};
use crate::units::Tokens;
use selection::Selection;

/// The condensing that is due before this request, if any.
pub(super) fn decide(
    next: &NextRequest<'_>,
    texts: &mut Texts<'_>,
) -> Result<Option<Condensation>, MissingText> {
    let (state, setup) = (next.state, next.state.setup());
    let allowed = setup.policy.condense && setup.can(Ability::Condense) && setup.can(Ability::Recall);
    if !allowed || state.condense_failed || !state.is_between_turns() {
        return Ok(None);
    }
    // Each step reads more text than the one before, and can only lower the gain.
    let old_outline = state.outline().map_or(0, Item::shown_bytes);
    if (next.conversation_size() - next.rates.tokens(old_outline)).0
        < setup.policy.condensing.min_tokens.into()
    {
        return Ok(None);
    }
    let mut selection = Selection::recent(state, &next.rates);
    if estimate_if_it_pays(next, &selection, old_outline).is_none() {
        return Ok(None);
    }
    selection.keep_what_is_needed(&next.rates, texts);
    let (Some(kept), Some(_)) = (selection.kept(), estimate_if_it_pays(next, &selection, old_outline)) else {
        return Ok(None);
    };
    let outline = outline::write(state, &selection, &next.rates, texts)?;
    Ok(estimate_if_it_pays(next, &selection, outline.len() as u64).map(
        |EditEstimate { reason, cost, gain, horizon, freed }| {
            let items = selection.leaving().filter(|item| !item.is_from_governor()).count() as u64;
            let reasoning = carried_reasoning(next).min(freed);
            Condensation {
                reason,
                cost,
                gain,
                horizon,
                freed,
                reasoning,
                items,
                outline: texts.put(&outline),
                kept,
            }
        },
    ))
}

/// The cost and gain of showing an outline of this size in place of what leaves, if that pays.
fn estimate_if_it_pays(
    next: &NextRequest<'_>,
    selection: &Selection<'_>,
    outline_bytes: u64,
) -> Option<EditEstimate> {
    let NextRequest { state, rates, .. } = *next;
    let tuning = &state.setup().policy.condensing;
    let leaving: u64 = selection.leaving().map(Item::context_bytes).sum();
    let mut freed = rates.tokens(leaving) + carried_reasoning(next) - rates.tokens(outline_bytes);
    freed = freed.min(next.conversation_size() - rates.tokens(outline_bytes));
    if freed.0 < tuning.min_tokens.into() {
        return None;
    }
    // What has been paid for carrying the old part so far is the best guess of what it would cost from here on.
    let horizon =
        tuning.horizon_per_age.times(selection.requests_carried()?).saturating_add(tuning.horizon.into());
    next.estimate_if_it_pays(freed, horizon, tuning.max_loss)
}

/// The reasoning in the prompt. Some providers leave out that of finished turns by themselves, so it counts only
/// as far as the prompt is larger than its text.
fn carried_reasoning(next: &NextRequest<'_>) -> Tokens {
    let state = next.state;
    let replies =
        state.items().iter().filter(|item| item.kind == ItemKind::Assistant && !item.lost_reasoning());
    let beyond_text = next.conversation_size() - next.rates.tokens(state.context.shown_bytes());
    replies.map(|reply| reply.reasoning).sum::<Tokens>().min(beyond_text)
}
