//! Has the prompt cached, and chooses between the provider's short lifetime and its long one.
//!
//! The long one makes every write dearer, and spares a whole rewrite after each pause. So it is a bet on pauses.

use super::next_request::NextRequest;
use crate::cache::SHORTEST_LIFETIME;
use crate::decision::Reason;
use crate::input::Ability;
use crate::state::ItemKind;
use crate::text::{MissingText, Texts};
use crate::{Decimal, Decision};

/// The share of its bill that a session may lose on the bet, unless a person is known to be at the keyboard.
const MAX_LOSS: Decimal = Decimal::percent(15);

/// The first write is never read. After three more like it, the program is taken to be unable to read the cache.
const MAX_LOSSES_IN_A_ROW: u32 = 4;

/// The fewest requests for which it stays given up.
const FIRST_WAIT: u64 = 30;

pub(super) fn decide(next: &NextRequest<'_>, _: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    let setup = next.state.setup();
    if !setup.policy.cache || !setup.can(Ability::Cache) {
        return Ok(Vec::new());
    }
    Ok(Vec::from_iter(match next.state.caching.stopped {
        Some(Reason::NotRead) => try_again(next),
        Some(_) => None,
        None => try_again(next).or_else(|| give_up(next)).or_else(|| choose_lifetime(next)),
    }))
}

/// A program may only have begun badly. Each try comes twice as late as the one before, so they cost less and less.
fn try_again(next: &NextRequest<'_>) -> Option<Decision> {
    let state = next.state;
    let is_due =
        state.caching.only_system && state.totals().requests >= 2 * state.caching.gave_up_at + FIRST_WAIT;
    let seconds = state.cache_seconds().unwrap_or(SHORTEST_LIFETIME as u32);
    is_due.then_some(Decision::Cached { seconds, reason: Reason::NotCached, only_system: false })
}

/// If the conversation is never read from the cache, the system prompt may still be. If that is not either, caching ends.
fn give_up(next: &NextRequest<'_>) -> Option<Decision> {
    let state = next.state;
    let adds_the_marks = next.request.cache_seconds.is_none() && state.setup().can(Ability::Restore);
    if !adds_the_marks || state.caching.losses_in_a_row < MAX_LOSSES_IN_A_ROW {
        return None;
    }
    Some(if state.caching.only_system {
        Decision::CachingStopped { reason: Reason::NotRead }
    } else {
        Decision::Cached {
            seconds: state.cache_seconds().unwrap_or(SHORTEST_LIFETIME as u32),
            reason: Reason::NotRead,
            only_system: true,
        }
    })
}

fn choose_lifetime(next: &NextRequest<'_>) -> Option<Decision> {
    let state = next.state;
    let profile = state.profile(next.model);
    let short = SHORTEST_LIFETIME as u32;
    // Where the usual lifetime is half an hour already, the longer one does not pay.
    if profile.cache_seconds != Some(short) {
        return None;
    }
    let long = profile.long_cache_seconds?;
    let in_force = state.view().cache().map(|choice| choice.seconds).max(next.request.cache_seconds);
    // A write costs more than plain input, so it waits until a reply has been followed by another request.
    let goes_on = || state.items().iter().any(|item| item.kind == ItemKind::Assistant);
    let (seconds, reason) = match reason_for_long(next) {
        _ if in_force.is_none() && !goes_on() => return None,
        Some(reason) => (long, reason),
        None if in_force.is_none() => (short, Reason::NotCached),
        None => (short, Reason::NotWorthIt),
    };
    // The host's own choice is never shortened.
    let seconds = seconds.max(next.request.cache_seconds.unwrap_or(0));
    let only_system = state.caching.only_system;
    let has_other_scope = state.view().cache().is_some_and(|choice| choice.only_system != only_system);
    if Some(seconds) != in_force || has_other_scope {
        Some(Decision::Cached { seconds, reason, only_system })
    } else {
        None
    }
}

fn reason_for_long(next: &NextRequest<'_>) -> Option<Reason> {
    let NextRequest { state, at, .. } = *next;
    let lifetime = &state.caching;
    let earlier = state.setup().earlier_pauses;
    match state.setup().attended {
        Some(false) => return None,
        Some(true) if earlier.paused * 2 >= earlier.sessions => return Some(Reason::LikelyToPause),
        _ if !lifetime.has_paused && !lifetime.is_after_pause(at) => return None,
        _ => {}
    }
    // After a pause on the short lifetime, the whole prompt is written again.
    let profile = state.profile(next.model);
    let is_cold = lifetime.is_after_pause(at) && state.cache_seconds().is_none();
    let written =
        if is_cold { next.size } else { next.size - state.window.last_prompt().unwrap_or_default() };
    let bill_without =
        state.savings.billed + profile.cache_write * written + lifetime.saved - lifetime.extra_cost;
    let loss = lifetime.extra_cost + profile.long_lifetime_premium(written) - lifetime.saved;
    // Once the bet has been given up, only another pause is a reason to take it again.
    let is_open = lifetime.is_after_pause(at) || state.cache_seconds() == profile.long_cache_seconds;
    if is_open && loss <= MAX_LOSS * bill_without { Some(Reason::Paused) } else { None }
}
