//! The older part of the context becomes one outline, when that is cheaper than carrying it on.

mod needed;
mod outline;
mod pressure;
mod room;
mod selection;
mod timeline;

use super::go_on;
use super::next_request::{EditEstimate, NextRequest};
use crate::decision::{Condensation, Decision, Reason};
use crate::input::Ability;
use crate::state::{ItemKind, NoteKind, State, ViewItem};
use crate::text::{MissingText, Texts};
use crate::units::Tokens;
use selection::{OlderPart, Selection};
use timeline::Timeline;

const ITEMS_WEIGHED_PER_REQUEST: u64 = 500;

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    Ok(Vec::from_iter(condensation(next, texts)?.map(Decision::Condensed)))
}

/// Whether a condensing would make this request smaller by enough to matter, if it were too long.
pub(super) fn can_shrink(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> bool {
    if !is_possible(next) {
        return false;
    }
    let mut selection = Selection::recent(next, Some(Reason::TooLong));
    needed::keep(next.state, &mut selection, &Timeline::of(next.state, texts), texts);
    let leaving = selection.leaving().filter(|item| !item.is_from_governor());
    let freed = next.rates.tokens(leaving.map(ViewItem::context_bytes).sum());
    freed.0 >= u64::from(next.state.setup().policy.condensing.min_tokens) / 2
}

fn is_possible(next: &NextRequest<'_>) -> bool {
    let state = next.state;
    let setup = state.setup();
    let is_allowed = setup.policy.condense && setup.can(Ability::Condense) && setup.can(Ability::Recall);
    let is_at_a_break = state.is_between_turns() || may_condense_in_turn(state);
    is_allowed && !state.condense_failed && is_at_a_break && next.takes_text()
}

/// The condensing that is due before this request, if any.
fn condensation(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Option<Condensation>, MissingText> {
    let state = next.state;
    if !is_possible(next) {
        return Ok(None);
    }
    let pressure = pressure::reason(next);
    if pressure.is_none() && (state.just_forked || !state.is_on()) {
        return Ok(None);
    }
    // Each step reads more text than the one before, and can only lower the gain.
    let old_outline = state.outline().map_or(0, ViewItem::shown_bytes);
    if !may_be_due(next, pressure, old_outline) {
        return Ok(None);
    }
    let mut selection = Selection::recent(next, pressure);
    let estimate = |selection: &Selection<'_>, outline| estimate_if_due(next, pressure, selection, outline);
    if estimate(&selection, old_outline).is_none() {
        return Ok(None);
    }
    let timeline = Timeline::of(state, texts);
    needed::keep(state, &mut selection, &timeline, texts);
    // Unless the context must shrink, it waits until the reply can leave.
    if pressure.is_none() && selection.keeps_stale_reasoning() {
        return Ok(None);
    }
    let (Some(kept), Some(_)) = (selection.kept(), estimate(&selection, old_outline)) else {
        return Ok(None);
    };
    let outline = outline::write(state, &selection, &timeline, texts)?;
    let Some(EditEstimate { reason, cost, gain, horizon, freed }) =
        estimate(&selection, outline.text.len() as u64)
    else {
        return Ok(None);
    };
    for listing in &outline.new_listings {
        texts.put(listing);
    }
    Ok(Some(Condensation {
        reason: pressure.unwrap_or(reason),
        cost,
        gain,
        horizon,
        // The stubs are a decision of their own.
        freed: freed - next.rates.tokens(selection.bytes_freed_by_stubs()),
        reasoning: carried_reasoning(next).min(freed),
        items: selection.leaving().filter(|item| !item.is_from_governor()).count() as u64,
        outline: texts.put(&outline.text),
        listings: outline.listings,
        neighbours: selection.neighbours().filter_map(|item| item.id.clone()).collect(),
        kept,
        keeps_reasoning: state.profile(next.model).needs_reasoning,
        go_on: go_on::note(state, go_on::CONDENSED, texts),
    }))
}

/// A quick look, which spares most requests the work of a [`Selection`].
fn may_be_due(next: &NextRequest<'_>, pressure: Option<Reason>, outline_bytes: u64) -> bool {
    let outline = next.rates.tokens(outline_bytes);
    let least = least_freed(next, pressure);
    if matches!(pressure, Some(Reason::TooLong | Reason::TooManyImages)) {
        return true;
    } else if next.conversation_size() - outline < least {
        return false;
    } else if next.state.is_between_turns() {
        return true;
    }
    // A context of very many tiny items takes long to weigh and grows slowly, so it is weighed less often.
    let interval = 1 + next.state.items().len() as u64 / ITEMS_WEIGHED_PER_REQUEST;
    if !next.state.requests().is_multiple_of(interval) {
        return false;
    }
    let older = OlderPart::of(next, pressure);
    let most_freed =
        (next.rates.tokens(older.bytes) + carried_reasoning(next)).min(next.conversation_size()) - outline;
    let max_loss = next.state.setup().policy.condensing.max_loss;
    let pays = || {
        next.estimate_if_it_pays(most_freed, horizon(next.state, older.requests_carried), max_loss).is_some()
    };
    most_freed >= least && (pressure.is_some() || pays())
}

/// What has been paid for carrying the old part so far is the best guess of what it would cost from here on.
fn horizon(state: &State, requests_carried: u64) -> u64 {
    let tuning = &state.setup().policy.condensing;
    let per_age = if state.is_between_turns() { tuning.horizon_per_age } else { tuning.turn_horizon_per_age };
    per_age.times(requests_carried).saturating_add(tuning.horizon.into())
}

/// The gain that is worth the risk that the model misses something. That risk is higher in the middle of its work, and
/// with a cold cache each freed token saves far more.
fn least_freed(next: &NextRequest<'_>, pressure: Option<Reason>) -> Tokens {
    let usual = u64::from(next.state.setup().policy.condensing.min_tokens);
    if pressure == Some(Reason::Threshold) {
        Tokens(usual.min(next.size.0 / 10))
    } else if next.is_cache_cold() {
        Tokens(usual / 4)
    } else if next.state.is_between_turns() {
        Tokens(usual)
    } else {
        Tokens(usual / 2 * 3)
    }
}

/// The model must have all the results of its last reply, and no program of its own may be waiting for one.
fn may_condense_in_turn(state: &State) -> bool {
    let mut conversation =
        state.items().iter().rev().filter(|item| item.kind != ItemKind::System && !item.is_from_governor());
    state.setup().can(Ability::CondenseInTurn)
        && conversation.next().is_some_and(|last| last.kind != ItemKind::Assistant && !last.for_program)
}

/// The cost and gain of showing an outline of this size in place of what leaves, if that pays or relieves the `pressure`.
fn estimate_if_due(
    next: &NextRequest<'_>,
    pressure: Option<Reason>,
    selection: &Selection<'_>,
    outline_bytes: u64,
) -> Option<EditEstimate> {
    let NextRequest { state, rates, .. } = *next;
    let tuning = &state.setup().policy.condensing;
    // A text that the user wants kept comes back at once, unless the request is too long with it.
    let is_kept_text = |item: &ViewItem| matches!(item.note, Some(NoteKind::Kept(_)));
    let gone = selection.leaving().filter(|item| pressure == Some(Reason::TooLong) || !is_kept_text(item));
    let leaving = gone.map(ViewItem::context_bytes).sum::<u64>();
    let stubbed = rates.tokens(selection.bytes_freed_by_stubs());
    let mut freed = rates.tokens(leaving) + stubbed + carried_reasoning(next) - rates.tokens(outline_bytes);
    freed = freed.min(next.conversation_size() - rates.tokens(outline_bytes));
    let is_enough = match pressure {
        Some(Reason::TooManyImages | Reason::TooLong)
            if selection.leaving().any(|item| item.images.is_some()) =>
        {
            true
        }
        Some(Reason::TooLong) => {
            freed > Tokens(0)
                && selection.leaving().any(|item| !item.is_from_governor() || is_kept_text(item))
        }
        _ => freed >= least_freed(next, pressure),
    };
    if !is_enough {
        return None;
    }
    let horizon = horizon(state, selection.requests_carried());
    match pressure {
        Some(_) => Some(next.estimate(freed, horizon)),
        None => next.estimate_if_it_pays(freed, horizon, tuning.max_loss),
    }
}

/// The reasoning in the prompt. Some providers leave out that of finished turns by themselves, so it counts only
/// as far as the prompt is larger than its text.
fn carried_reasoning(next: &NextRequest<'_>) -> Tokens {
    let state = next.state;
    if state.profile(next.model).needs_reasoning {
        return Tokens(0);
    }
    let replies =
        state.items().iter().filter(|item| item.kind == ItemKind::Assistant && !item.lost_reasoning());
    let beyond_text = next.conversation_size() - next.rates.tokens(state.view().shown_bytes());
    replies.map(|reply| reply.reasoning).sum::<Tokens>().min(beyond_text)
}
