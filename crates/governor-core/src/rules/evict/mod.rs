//! Old results leave in batches, when that is cheaper than carrying them on.

mod guess;
mod idle;
mod stub;

use self::guess::StubGuess;
use super::next_request::{EditEstimate, NextRequest};
use crate::decision::{Decision, Eviction};
use crate::input::Ability;
use crate::state::ViewItem;
use crate::text::{MissingText, Texts};

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    Ok(Vec::from_iter(eviction(next, texts)?.map(Decision::Evicted)))
}

/// The eviction that is due before this request, if any.
fn eviction(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Option<Eviction>, MissingText> {
    let state = next.state;
    let (setup, policy) = (state.setup(), &state.setup().policy);
    let would_lose_reasoning = state.binds_reasoning(next.model) && !policy.edit_signed_thinking;
    if !policy.evict || !setup.can(Ability::Evict) || would_lose_reasoning || state.just_forked {
        return Ok(None);
    }
    if next.conversation_size().0 < policy.evicting.min_tokens.into() {
        return Ok(None);
    }
    // Each step does more work than the one before, and nearly every request stops at the first.
    let guess = StubGuess::new(state);
    if estimate_if_it_pays(next, idle::old(state).map(|item| (item, guess.freed(item, texts)))).is_none() {
        return Ok(None);
    }
    let candidates = idle::choose(state, texts)?;
    let guessed = candidates.iter().map(|old| (old.item, guess.freed(old.item, texts)));
    if estimate_if_it_pays(next, guessed).is_none() {
        return Ok(None);
    }
    let stubs = stub::write(state, &candidates, texts)?;
    let batch = || candidates.iter().zip(&stubs);
    let freed =
        batch().map(|(old, stub)| (old.item, old.item.shown_bytes().saturating_sub(stub.len() as u64)));
    Ok(estimate_if_it_pays(next, freed).map(|EditEstimate { reason, cost, gain, horizon, .. }| {
        let results = batch().map(|(old, stub)| old.evictee(texts.put(stub))).collect();
        Eviction { reason, cost, gain, horizon, results }
    }))
}

/// The cost and gain of freeing these bytes of these items, if that pays.
fn estimate_if_it_pays<'a>(
    next: &NextRequest<'_>,
    batch: impl Iterator<Item = (&'a ViewItem, u64)>,
) -> Option<EditEstimate> {
    let (state, tuning) = (next.state, &next.state.setup().policy.evicting);
    let (bytes, byte_ages) =
        batch.fold((0, 0), |(sum, ages), (item, bytes)| (sum + bytes, ages + bytes * state.age_of(item)));
    let freed = Some(next.rates.tokens(bytes)).filter(|freed| freed.0 >= tuning.min_tokens.into())?;
    let horizon =
        tuning.horizon_per_age.times(byte_ages.checked_div(bytes)?).saturating_add(tuning.horizon.into());
    next.estimate_if_it_pays(freed, horizon, tuning.max_loss)
}
