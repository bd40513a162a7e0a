//! The request that is about to be made, and whether an edit of the conversation is worth the rewrite of the prompt cache that it causes.

use crate::cache::Rates;
use crate::decision::{Decision, Fill, Reason};
use crate::edit::Outline;
use crate::input::Request;
use crate::state::{HandBack, State};
use crate::units::{Decimal, Timestamp, Tokens};

/// What is known of the request that is about to be made.
pub(super) struct NextRequest<'a> {
    pub state: &'a State,
    pub at: Timestamp,
    pub request: &'a Request,
    pub model: &'a str,
    pub rates: Rates,
    /// The size of the prompt.
    pub size: Tokens,
    pub window: Option<Tokens>,
    /// The chance that the prompt cache still holds the conversation.
    warm: Decimal,
    is_condensed: bool,
}

/// The figures of a request that each decision about it can change.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub rates: Rates,
    size: Tokens,
    warm: Decimal,
    /// An earlier rule has condensed the context for this request.
    is_condensed: bool,
}

impl Forecast {
    /// The figures after a decision that has led to `state`. Before it, the edits hid `hidden_before` tokens.
    pub(super) fn after(
        self,
        decision: &Decision,
        state: &State,
        request: &Request,
        hidden_before: Tokens,
    ) -> Self {
        let mut size = self.size + hidden_before - state.hidden_tokens(&self.rates);
        let mut is_condensed = self.is_condensed;
        if let Decision::Condensed(condensation) = decision {
            // This figure allows for a host that has sent less text than it reported.
            size = self.size - condensation.freed;
            is_condensed = true;
        }
        // The cache has to be written anew after an edit of old text, so a further edit is free.
        let warm = if decision.only_adds() { self.warm } else { Decimal::default() };
        Self { rates: state.rates(&request.model), size, warm, is_condensed }
    }
}

/// What an edit is expected to cost and to save, in plain input tokens.
pub(super) struct EditEstimate {
    pub reason: Reason,
    pub cost: Tokens,
    pub gain: Tokens,
    pub horizon: u64,
    /// By how much the prompt shrinks.
    pub freed: Tokens,
}

impl<'a> NextRequest<'a> {
    pub(super) fn forecast(state: &State, at: Timestamp, request: &Request) -> Forecast {
        let rates = state.rates(&request.model);
        let size = match request.context_tokens {
            Some(actual) => state.proposed_size(actual, &rates),
            None => state.window.stable_prefix() + rates.tokens(state.view().shown_bytes()),
        };
        Forecast { rates, size, warm: state.chance_warm(at, &request.model), is_condensed: false }
    }

    pub(super) fn new(state: &'a State, at: Timestamp, request: &'a Request, forecast: Forecast) -> Self {
        let Forecast { rates, size, warm, is_condensed } = forecast;
        let window = state.setup().window(request.context_window);
        Self { state, at, request, model: &request.model, rates, size, window, warm, is_condensed }
    }

    /// The latest request, if it were sent again.
    pub(super) fn repeated(state: &'a State, at: Timestamp) -> Self {
        let request = &state.window.request;
        let forecast = Self::forecast(state, at, request);
        Self::new(state, at, request, Forecast { size: state.estimated_size(0, &forecast.rates), ..forecast })
    }

    /// What the meter shows, if the host has given a size and the window is known.
    pub(super) fn fill(&self) -> Option<Fill> {
        self.request.context_tokens?;
        Some(Fill { tokens: self.size, window: self.window? })
    }

    /// The outline that an earlier rule has made for this request.
    pub(super) fn new_outline(&self) -> Option<&'a Outline> {
        if self.is_condensed { self.state.view().outline_edit() } else { None }
    }

    /// Whether the prompt has to be written to the cache anew in any case.
    pub(super) fn is_cache_cold(&self) -> bool {
        self.warm < Decimal::percent(50)
    }

    /// Whether a note can be added to it.
    pub(super) fn takes_text(&self) -> bool {
        !self.request.continues_reply
    }

    /// The size that it must stay below: the host's or the policy's figure, or else the catalogue's.
    pub(super) fn model_window(&self) -> Option<Tokens> {
        self.window.or(self.state.profile(self.model).window)
    }

    /// Whether the host's own history would fit, as far as that is known.
    pub(super) fn fits_without_edits(&self) -> bool {
        let mut window = self.model_window();
        // The host's figure is where it compacts. That is what it is to reach, and the model takes more.
        if self.state.hand_back == HandBack::Waiting {
            window = window.max(self.state.profile(self.model).window);
        }
        window.is_none_or(|window| self.size_without_edits() < window)
    }

    /// An estimate of the size of the host's own history.
    pub(super) fn size_without_edits(&self) -> Tokens {
        self.size + self.state.hidden_tokens(&self.rates)
    }

    /// The most that any edit can free. A host may have sent less text than it reported, and then this is the limit.
    pub(super) fn conversation_size(&self) -> Tokens {
        self.size - self.state.window.overhead()
    }

    /// The cost and gain of freeing this many tokens, if that pays back within `horizon` requests and risks no more than
    /// `max_loss` of the session's bill.
    pub(super) fn estimate_if_it_pays(
        &self,
        freed: Tokens,
        horizon: u64,
        max_loss: Decimal,
    ) -> Option<EditEstimate> {
        let estimate = self.estimate(freed, horizon);
        // This request is certain to be made, so its own saving and its own price count too.
        let read = self.rates.carrying_cost(freed, 1);
        let price = self.rates.carrying_cost(self.size - freed, 1) + estimate.cost;
        let is_affordable = self.state.savings.can_afford(estimate.cost - read, price, max_loss);
        if estimate.gain > estimate.cost && is_affordable { Some(estimate) } else { None }
    }

    /// The cost of freeing this many tokens, and the gain over `horizon` requests.
    pub(super) fn estimate(&self, freed: Tokens, horizon: u64) -> EditEstimate {
        let Self { state, rates, size, warm, .. } = *self;
        let horizon = horizon.min(self.requests_until_compaction(freed));
        let gain = rates.carrying_cost(freed, horizon);

        // What has arrived since the last request has to be written in any case.
        let cached =
            state.window.last_prompt().map_or(size, |last| state.proposed_size(last, &rates).min(size));
        let cost = rates.rewrite_cost(warm * (cached - freed - state.window.stable_prefix()));

        let reason = if self.is_cache_cold() { Reason::CacheCold } else { Reason::PaysBack };
        EditEstimate { reason, cost, gain, horizon, freed }
    }

    /// A saving ends with the next compaction. At the pace so far, that is this many requests away.
    fn requests_until_compaction(&self, freed: Tokens) -> u64 {
        let Some(window) = self.window else { return u64::MAX };
        let state = self.state;
        let oldest =
            state.history().take(usize::from(state.outline().is_some())).chain(state.view().recent());
        let requests = oldest.map(|item| state.age_of(item)).max().unwrap_or(0);
        let grown = self.size + state.hidden_tokens(&self.rates) - state.window.stable_prefix();
        (window - (self.size - freed)).0 / (grown.0 / requests.max(1)).max(1)
    }
}
