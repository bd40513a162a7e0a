//! Old results leave in batches, when that is cheaper than carrying them on.

use std::collections::BTreeSet;

use super::{meter, stub};
use crate::decision::{Evictee, Eviction, Reason};
use crate::input::{Ability, Request};
use crate::models::signs_thinking;
use crate::policy::ToolKind;
use crate::state::Item;
use crate::text::{MissingText, Texts};
use crate::tools::ToolCall;
use crate::{State, Timestamp, Tokens};

#[allow(clippy::disallowed_methods)]
pub(super) fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

/// The eviction that is due before this request, if any, and the tokens that it frees.
pub(super) fn decide(
    state: &State,
    at: Timestamp,
    request: &Request,
    size: Option<Tokens>,
    texts: &mut Texts<'_>,
) -> Result<Option<(Eviction, Tokens)>, MissingText> {
    let (setup, policy) = (state.setup(), &state.setup().policy);
    let signed = || signs_thinking(&request.model) || state.gauge.models().any(signs_thinking);
    if !policy.evict || !setup.can(Ability::Evict) || (signed() && !policy.edit_signed_thinking) {
        return Ok(None);
    }
    let rates = state.rates(&request.model);
    let size = size.unwrap_or_else(|| state.gauge.floor() + rates.tokens(state.context.shown_bytes()));
    let cold = state.gauge.is_cold(at, &request.model, &rates);
    let now = state.totals().requests;
    let keep = knob("KEEP", 8);
    let minb = knob("MINB", 400);
    let items = state.context.recent();
    let mut needed: BTreeSet<crate::state::ItemNo> = BTreeSet::new();
    let mut ids = BTreeSet::new();
    let mut paths = BTreeSet::new();
    let mut chosen: Vec<(&Item, Reason)> = Vec::new();
    let inuse = knob("INUSE", 8);
    for item in items.iter().rev() {
        let Some(origin) = &item.origin else { continue };
        let age = now - item.turn;
        let mut used = false;
        if matches!(origin.kind, ToolKind::Read | ToolKind::Edit) && item.stub.is_none() {
            let input = texts.get_json(&origin.input)?;
            if let Some(path) = ToolCall::new(policy, &origin.tool, &input).subject {
                used = origin.kind == ToolKind::Read && paths.contains(path);
                if age < inuse {
                    paths.insert(path.to_owned());
                }
            }
        }
        let limit = if item.wanted { knob("WANTED", 30) } else { keep };
        let big = item.shown_bytes() >= minb || !item.points_to().is_empty();
        if ids.insert(&item.id)
            && item.stub.is_none()
            && !item.pinned
            && age >= limit
            && big
            && !used
            && !needed.contains(&item.no)
        {
            chosen.push((item, Reason::Idle));
        } else {
            needed.extend(item.points_to());
        }
    }
    chosen.reverse();
    let freed =
        rates.tokens(chosen.iter().map(|(item, _)| item.shown_bytes().saturating_sub(100) * 88 / 100).sum());
    let _ = meter::window(setup, request.context_window);
    let horizon = (knob("H0", 12) + now * knob("H1", 0) / 100).min(knob("HMAX", 60));
    let rewritten = (size - freed - state.gauge.floor()).0;
    let _ = state.gauge.last_prompt();
    let cost = if cold {
        0
    } else {
        rates.cache_write.times(rewritten).saturating_sub(rates.cache_read.times(rewritten))
    };
    let gain = rates.cache_read.times(freed.0 * horizon);
    if freed.0 < knob(if cold { "MINC" } else { "MINF" }, if cold { 2000 } else { 5000 }) || gain <= cost {
        return Ok(None);
    }
    let stubs = stub::write(state, &chosen, texts)?;
    let freed = rates.tokens(
        chosen
            .iter()
            .zip(&stubs)
            .map(|((item, _), stub)| item.shown_bytes().saturating_sub(stub.len() as u64))
            .sum(),
    );
    let results =
        chosen.iter().zip(stubs).filter(|((i, _), s)| (s.len() as u64) < i.text.unwrap().bytes).filter_map(
            |((item, reason), stub)| {
                Some(Evictee {
                    call: item.id.clone()?,
                    reason: *reason,
                    before: item.text?,
                    after: texts.put(&stub),
                })
            },
        );
    let reason = if cold { Reason::CacheCold } else { Reason::PaysBack };
    Ok(Some((
        Eviction { reason, cost: Tokens(cost), gain: Tokens(gain), horizon, results: results.collect() },
        freed,
    )))
}
