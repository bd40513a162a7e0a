//! The state of a session, and the questions that it answers. `evolve.rs` has how events change it.

mod cache_lifetime;
mod cache_model;
mod context;
mod edit_life;
mod evolve;
mod item;
mod removal_detector;
mod savings;
mod token_estimator;
mod visibility;
mod window_usage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use crate::cache::Rates;
use crate::decision::Rule;
use crate::fact::Setup;
use crate::input::{Mode, Usage};
use crate::json::is_default;
use crate::text::{Digest, TextRef};
pub use crate::units::ItemNo;
use crate::{Decimal, ModelProfile, Policy, Timestamp, Tokens};
use cache_lifetime::CacheLifetime;
use cache_model::CacheModel;
pub(crate) use context::Context;
use edit_life::EditLife;
pub use item::{Images, Item, ItemKind, NoteKind, Origin};
use removal_detector::RemovalDetector;
use savings::SavingsEstimate;
use token_estimator::TokenEstimator;
use window_usage::WindowUsage;

/// A session's counts so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Model requests.
    pub requests: u64,
    /// Billed requests that are no part of the conversation. `requests` leaves them out, and `usage` has them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub side_requests: u64,
    /// Tool results.
    pub tool_results: u64,
    /// What the provider reported, without what was inherited.
    pub usage: Usage,
}

/// The state of the rules when the session last went into shadow mode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BeforeShadowMode {
    until: ItemNo,
    was_edited: bool,
    steer_fired: bool,
    compact_fired: bool,
}

/// What the catalogue says about one model, and what its usage figures have revealed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct KnownModel {
    profile: Option<ModelProfile>,
    cache: CacheModel,
    tokens: TokenEstimator,
}

/// The state of one session: a fold of its events that needs no text.
///
/// Its serialised form is a cache that may change between versions, and leaves out the items that have left
/// the context. See [`State::can_evolve`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    setup: Setup,
    /// The number of the latest fact.
    now: ItemNo,
    totals: Totals,
    before_shadow_mode: BeforeShadowMode,
    pub(crate) context: Context,
    pub(crate) window: WindowUsage,
    models: BTreeMap<String, KnownModel>,
    removals: RemovalDetector,
    pub(crate) ledger: SavingsEstimate,
    pub(crate) edits: EditLife,
    pub(crate) steer_fired: bool,
    pub(crate) compact_fired: bool,
    /// The host did not apply a condensing, so none is tried until the session resumes.
    pub(crate) condense_failed: bool,
    pub(crate) recalls: Vec<Digest>,
    /// The texts that the user has asked to keep.
    kept_texts: Vec<TextRef>,
    /// The user has switched the governor off for this session.
    is_switched_off: bool,
    /// The policy that the latest start recorded, if the session has since become careful.
    policy_before_backing_off: Option<Box<Policy>>,
    pub(crate) lifetime: CacheLifetime,
}

impl State {
    /// What the latest start recorded.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The policy that the latest start recorded. That of [`State::setup`] differs once the session has backed off.
    pub fn recorded_policy(&self) -> &Policy {
        self.policy_before_backing_off.as_deref().unwrap_or(&self.setup.policy)
    }

    /// Whether the session has become careful, because the agent kept asking for what had left.
    pub fn has_backed_off(&self) -> bool {
        self.policy_before_backing_off.is_some()
    }

    /// Whether the policy is enabled, and the user has not switched the governor off for this session.
    pub fn is_on(&self) -> bool {
        self.setup.policy.enabled && !self.is_switched_off
    }

    /// Whether the user has switched the governor off for this session.
    pub fn is_switched_off(&self) -> bool {
        self.is_switched_off
    }

    /// The texts that the user has asked to keep.
    pub fn kept_texts(&self) -> &[TextRef] {
        &self.kept_texts
    }

    /// The number of the latest fact.
    pub fn latest_fact(&self) -> ItemNo {
        self.now
    }

    /// The counts so far.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// What the model sees, in order. An outline follows the system's items and the host's summary.
    ///
    /// In shadow mode this is the proposed context. The actual one is [`State::history`], with every item's
    /// original text.
    pub fn items(&self) -> &[Item] {
        self.context.items()
    }

    /// Every item that the host holds, in the host's order: also the [condensed](Item::is_condensed) ones, and
    /// neither an outline nor a steer note.
    pub fn history(&self) -> impl Iterator<Item = &Item> {
        self.context.history()
    }

    /// About the length of [`State::history`], without counting it.
    pub fn history_len(&self) -> usize {
        self.context.history_len()
    }

    /// The outline that the model sees, if the context has been condensed.
    pub fn outline(&self) -> Option<&Item> {
        self.context.outline()
    }

    /// An estimate of how much smaller the rules have made the prompt, with the reasoning that condensing removed.
    pub fn hidden_tokens(&self, rates: &Rates) -> Tokens {
        rates.tokens(self.context.hidden_bytes())
            + self.outline().map_or(Tokens(0), |outline| outline.reasoning)
    }

    /// Whether the steer note has gone out, or the compaction been requested, and not been rearmed since.
    pub fn has_fired(&self, trigger: Rule) -> bool {
        (trigger == Rule::Steer && self.steer_fired) || (trigger == Rule::Compact && self.compact_fired)
    }

    /// What tokens cost on `model`, and how much text they hold, by the policy and the usage so far.
    pub fn rates(&self, model: &str) -> Rates {
        let model = self.window.model_or_last(model);
        let (learned, stated) = (self.learned(model), self.setup.policy.prices_for(model));
        let profile = learned.profile.unwrap_or_default();
        Rates {
            cache_read: stated.cache_read.unwrap_or(profile.cache_read),
            cache_write: self.cache_model(model).write_price(&stated, &profile),
            output: stated.output.unwrap_or(profile.output),
            cache_seconds: self.cache_model(model).lifetime(&stated, &profile),
            bytes_per_thousand: learned.tokens.bytes_per_thousand(),
        }
    }

    /// The chance that a request to `model` at this time finds the conversation in the cache.
    pub(crate) fn chance_warm(&self, at: Timestamp, model: &str) -> Decimal {
        let model = self.window.model_or_last(model);
        match &self.window.last {
            None => Decimal::ONE,
            Some(last) if self.window.compacted || !(last.model == model || last.model.is_empty()) => {
                Decimal::default()
            }
            Some(last) => {
                let stated = self.setup.policy.prices_for(model);
                self.learned(&last.model).cache.chance_warm(
                    at.seconds_since(last.at),
                    self.window.prompted,
                    &stated,
                    &self.profile(model),
                )
            }
        }
    }

    /// What the session has recorded of `model`, or else the safe guess.
    pub fn profile(&self, model: &str) -> ModelProfile {
        self.recorded_profile(model).unwrap_or_default()
    }

    pub(crate) fn recorded_profile(&self, model: &str) -> Option<ModelProfile> {
        self.learned(self.window.model_or_last(model)).profile
    }

    /// Whether `model`, or a model that this session has used before, binds its reasoning to the history.
    pub(crate) fn binds_reasoning(&self, model: &str) -> bool {
        let mut used = self.models.values().filter_map(|known| known.profile);
        self.profile(model).binds_reasoning || used.any(|profile| profile.binds_reasoning)
    }

    /// This state, knowing `profile` for `model`.
    pub(crate) fn with_profile(&self, model: &str, profile: ModelProfile) -> Self {
        let mut state = self.clone();
        state.set_profile(model, profile);
        state
    }

    fn set_profile(&mut self, model: &str, profile: ModelProfile) {
        self.models.entry(self.window.model_or_last(model).to_owned()).or_default().profile = Some(profile);
    }

    /// The size of the next prompt, if `added` bytes of text join the context first. It is the last size that the
    /// provider reported, with an estimate for the text that has come or gone since.
    pub fn estimated_size(&self, added: u64, rates: &Rates) -> Tokens {
        let now = rates.tokens(self.actual_bytes() + added);
        match self.window.last_size().filter(|_| !self.window.compacted) {
            Some((size, bytes)) => size + now - rates.tokens(bytes),
            None => self.window.overhead() + now,
        }
    }

    /// What is known of a model's cache, with the lifetime that the governor has chosen for the next write.
    fn cache_model(&self, model: &str) -> CacheModel {
        let learned = self.learned(model).cache;
        self.cache_seconds().map_or(learned, |seconds| learned.with_lifetime(seconds))
    }

    fn learned(&self, model: &str) -> KnownModel {
        self.models.get(model).copied().unwrap_or_default()
    }

    /// Whether the last reply made no call, and a new prompt has followed it.
    pub(crate) fn is_between_turns(&self) -> bool {
        let mut prompted = false;
        for item in self.items().iter().rev() {
            match item.kind {
                ItemKind::User => prompted = true,
                ItemKind::Assistant => return prompted && item.call_bytes == 0,
                ItemKind::Result => return false,
                _ => {}
            }
        }
        false
    }

    /// How many requests have carried `item`.
    pub(crate) fn age_of(&self, item: &Item) -> u64 {
        self.totals.requests - item.turn
    }

    /// The size of the context on which the rules decide, given that of the actual one.
    pub(crate) fn proposed_size(&self, actual: Tokens, rates: &Rates) -> Tokens {
        match self.setup.mode {
            Mode::Govern => actual,
            Mode::Shadow => (actual - self.hidden_tokens(rates)).max(self.window.stable_prefix().min(actual)),
        }
    }
}
