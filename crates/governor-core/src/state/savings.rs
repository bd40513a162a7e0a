//! A running estimate of what the rules have saved, which bounds what rewrites of the cache may risk.

use serde::{Deserialize, Serialize};

use crate::cache::Rates;
use crate::input::Usage;
use crate::{Decimal, Tokens};

/// All in plain input tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SavingsEstimate {
    pub billed: Tokens,
    pub saved: Tokens,
    spent: Tokens,
    /// The next prompt misses the cache only because of an eviction or a condensing.
    rewriting: bool,
    /// What it has cost to get text back that had left.
    pub refetched: Tokens,
    /// How many replies have asked for such text, and the number of the latest one's request.
    pub refetches: u32,
    last_refetch: u64,
}

impl SavingsEstimate {
    /// Whether, after `cost`, rewrites have taken no more than what was saved and this share of the bill,
    /// with the price of the `next_request`.
    /// Until a bill has been reported, there is nothing to measure against.
    pub(crate) fn can_afford(&self, cost: Tokens, next_request: Tokens, max_loss: Decimal) -> bool {
        cost == Tokens(0)
            || self.billed == Tokens(0)
            || self.spent + cost <= self.saved + max_loss * (self.billed + next_request)
    }

    /// Records a reply to a prompt that the rules had made smaller by `hidden`.
    pub(super) fn record_reply(&mut self, usage: Usage, hidden: Tokens, rates: &Rates) {
        let prompt =
            usage.input + rates.cache_read * usage.cache_read + rates.cache_write * usage.cache_write;
        self.billed += prompt + rates.output * usage.output;
        // What is hidden would have cost as much per token as the rest of the prompt.
        self.saved += match (prompt.0.saturating_mul(hidden.0).checked_div(usage.prompt().0), self.rewriting)
        {
            (None, _) => return,
            (Some(_), true) => rates.cache_read * hidden,
            (Some(saved), false) => Tokens(saved),
        };
        self.rewriting = false;
    }

    /// Records that the reply to this `request`, whose size was `prompt`, asked for `text` that had left.
    pub(super) fn record_refetch(&mut self, text: Tokens, prompt: Tokens, request: u64, rates: &Rates) {
        self.refetched += rates.cache_write * text;
        if std::mem::replace(&mut self.last_refetch, request) != request {
            self.refetched += rates.carrying_cost(prompt, 1);
            self.refetches += 1;
        }
    }

    pub(super) fn record_rewrite(&mut self, cost: Tokens) {
        self.spent += cost;
        self.rewriting |= cost > Tokens(0);
    }
}
