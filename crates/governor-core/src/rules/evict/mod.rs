//! Old results leave in batches, when that is cheaper than carrying them on.

mod idle;
mod stub;

use self::idle::{Candidate, Wanted};
use super::next_request::{EditEstimate, NextRequest};
use crate::decision::{Decision, Eviction};
use crate::input::Ability;
use crate::state::{State, ViewItem};
use crate::text::{MissingText, Texts};

/// The usual size of a stub.
pub(super) const STUB_BYTES: u64 = 250;

pub(super) fn decide(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Vec<Decision>, MissingText> {
    Ok(Vec::from_iter(eviction(next, texts)?.map(Decision::Evicted)))
}

/// Whether results may give way to stubs, apart from what that does to the model's reasoning.
pub(super) fn is_allowed(state: &State) -> bool {
    state.may_edit() && state.setup().policy.evict && state.setup().can(Ability::Evict)
}

/// The eviction that is due before this request, if any.
fn eviction(next: &NextRequest<'_>, texts: &mut Texts<'_>) -> Result<Option<Eviction>, MissingText> {
    let state = next.state;
    let policy = &state.setup().policy;
    if !is_allowed(state) {
        return Ok(None);
    }
    // The condensing has just removed the reasoning and broken the cache, so this costs nothing.
    if let Some(outline) = next.new_outline() {
        let neighbours = idle::choose(state, Wanted::Neighbours(&outline.neighbours), texts)?;
        let freed = next.rates.tokens(neighbours.iter().map(freed_bytes).sum());
        let estimate = next.estimate(freed, policy.evicting.horizon.into());
        return Ok((!neighbours.is_empty()).then(|| batch(&neighbours, &estimate, texts)));
    }
    let would_lose_reasoning = state.binds_reasoning(next.model) && !policy.edit_signed_thinking;
    if would_lose_reasoning || state.just_forked {
        return Ok(None);
    }
    if next.conversation_size().0 < policy.evicting.min_tokens.into() {
        return Ok(None);
    }
    // Choosing takes more work than this guess, and nearly every request stops here.
    let guessed = idle::old(state).map(|item| (item, item.shown_bytes().saturating_sub(STUB_BYTES)));
    if estimate_if_it_pays(next, guessed).is_none() {
        return Ok(None);
    }
    let candidates = idle::choose(state, Wanted::Idle, texts)?;
    let estimate = estimate_if_it_pays(next, candidates.iter().map(|old| (old.item, freed_bytes(old))));
    Ok(estimate.map(|estimate| batch(&candidates, &estimate, texts)))
}

fn freed_bytes(candidate: &Candidate<'_>) -> u64 {
    candidate.item.shown_bytes().saturating_sub(candidate.stub.len() as u64)
}

fn batch(candidates: &[Candidate<'_>], estimate: &EditEstimate, texts: &mut Texts<'_>) -> Eviction {
    let EditEstimate { reason, cost, gain, horizon, .. } = *estimate;
    Eviction {
        reason,
        cost,
        gain,
        horizon,
        results: candidates.iter().map(|old| old.evictee(texts)).collect(),
    }
}

/// The cost and gain of freeing these bytes of these items, if that pays.
fn estimate_if_it_pays<'a>(
    next: &NextRequest<'_>,
    batch: impl Iterator<Item = (&'a ViewItem, u64)>,
) -> Option<EditEstimate> {
    let state = next.state;
    let tuning = &next.state.setup().policy.evicting;
    let (bytes, byte_ages) =
        batch.fold((0, 0), |(sum, ages), (item, bytes)| (sum + bytes, ages + bytes * state.age_of(item)));
    let freed = Some(next.rates.tokens(bytes)).filter(|freed| freed.0 >= tuning.min_tokens.into())?;
    let horizon =
        tuning.horizon_per_age.times(byte_ages.checked_div(bytes)?).saturating_add(tuning.horizon.into());
    next.estimate_if_it_pays(freed, horizon, tuning.max_loss)
}
