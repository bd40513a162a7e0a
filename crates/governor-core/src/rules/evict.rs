//! Old results leave in batches, when that is cheaper than carrying them on.

use super::{idle, meter, stub};
use crate::decision::{Eviction, Reason};
use crate::input::{Ability, Request};
use crate::models::signs_thinking;
use crate::state::{Item, Rates};
use crate::text::{MissingText, Texts};
use crate::{Decimal, State, Timestamp, Tokens};

/// A smaller batch is not worth the chance that the agent misses something.
const MIN_BATCH: Tokens = Tokens(2_000);
/// A rewrite must pay back within this many requests, and a share of those that the results have lain there.
const BASE_HORIZON: u64 = 12;
const HORIZON_PER_AGE: Decimal = Decimal::percent(20);
/// If the session ended now, rewrites may have cost this share of its bill more than the rules have saved.
const STAKE: Decimal = Decimal::percent(3);

/// The eviction that is due before this request, if any, and the tokens that it frees.
pub(super) fn decide(
    state: &State,
    at: Timestamp,
    request: &Request,
    size: Option<Tokens>,
    texts: &mut Texts<'_>,
) -> Result<Option<(Eviction, Tokens)>, MissingText> {
    let (setup, policy) = (state.setup(), &state.setup().policy);
    let signed = || signs_thinking(&request.model) || state.models().any(signs_thinking);
    if !policy.evict || !setup.can(Ability::Evict) || (signed() && !policy.edit_signed_thinking) {
        return Ok(None);
    }
    let rates = state.rates(&request.model);
    let outlook = Outlook {
        state,
        rates,
        size: size
            .unwrap_or_else(|| state.window.stable_prefix() + rates.tokens(state.context.shown_bytes())),
        window: meter::window(setup, request.context_window),
        warm: state.chance_warm(at, &request.model),
    };
    // Each step reads more text than the one before, and nearly every request stops at the first.
    let guess = |item: &Item| item.shown_bytes().saturating_sub(stub::likely_bytes(item));
    if outlook.appraise(idle::old(state).map(|item| (item, guess(item)))).is_none() {
        return Ok(None);
    }
    let candidates = idle::choose(state, texts)?;
    if outlook.appraise(candidates.iter().map(|old| (old.draft.item, guess(old.draft.item)))).is_none() {
        return Ok(None);
    }
    let stubs = stub::write(state, candidates.iter().map(|old| &old.draft), texts)?;
    let batch = || candidates.iter().zip(&stubs);
    let freed = batch()
        .map(|(old, stub)| (old.draft.item, old.draft.item.shown_bytes().saturating_sub(stub.len() as u64)));
    let Some((mut eviction, freed)) = outlook.appraise(freed) else { return Ok(None) };
    eviction.results.extend(batch().map(|(old, stub)| old.evictee(texts.put(stub))));
    Ok(Some((eviction, freed)))
}

/// What is known of the request that is about to be made.
struct Outlook<'a> {
    state: &'a State,
    rates: Rates,
    size: Tokens,
    window: Option<Tokens>,
    /// The chance that the prompt cache still holds the conversation.
    warm: Decimal,
}

impl Outlook<'_> {
    /// The terms of freeing these bytes of these items, if that pays, and the tokens that it frees.
    fn appraise<'a>(&self, batch: impl Iterator<Item = (&'a Item, u64)>) -> Option<(Eviction, Tokens)> {
        let Self { state, rates, size, warm, .. } = *self;
        let (bytes, byte_ages) =
            batch.fold((0, 0), |(sum, ages), (item, bytes)| (sum + bytes, ages + bytes * state.age_of(item)));
        let freed = rates.tokens(bytes);
        if freed < MIN_BATCH {
            return None;
        }
        let horizon =
            (BASE_HORIZON + HORIZON_PER_AGE.times(byte_ages / bytes)).min(self.requests_left(freed));
        let gain = rates.carrying_cost(freed, horizon);

        // What has arrived since the last request has to be written in any case.
        let cached =
            state.window.last_prompt().map_or(size, |last| state.proposed_size(last, &rates).min(size));
        let rewritten = warm.times((cached - freed - state.window.stable_prefix()).0);
        let cost = rates.rewrite_cost(Tokens(rewritten));

        let reason = if warm < Decimal::ONE { Reason::CacheCold } else { Reason::PaysBack };
        (gain > cost && state.ledger.can_afford(cost, STAKE))
            .then_some((Eviction { reason, cost, gain, horizon, results: Vec::new() }, freed))
    }

    /// A saving ends with the next compaction. At the pace so far, that is this many requests away.
    fn requests_left(&self, freed: Tokens) -> u64 {
        let Some(window) = self.window else { return u64::MAX };
        let context = &self.state.context;
        let requests = context.recent().iter().map(|item| self.state.age_of(item)).max().unwrap_or(0);
        let grown = self.size + self.rates.tokens(context.hidden_bytes()) - self.state.window.stable_prefix();
        (window - (self.size - freed)).0 / (grown.0 / requests.max(1)).max(1)
    }
}
