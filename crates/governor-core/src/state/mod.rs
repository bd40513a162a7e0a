//! What a session's events add up to.

mod cache_model;
mod context;
mod item;
mod ledger;
mod removal_detector;
mod token_estimator;
mod window_usage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cache;
pub use crate::cache::Rates;
use crate::decision::{Reason, Rule};
use crate::fact::{self, Setup};
use crate::input::{Ability, Mode, Role, Usage};
use crate::text::{Digest, TextRef};
pub use crate::units::ItemNo;
use crate::units::is_default;
use crate::{Decimal, Decision, Fact, Timestamp, Tokens};
use cache_model::CacheModel;
pub(crate) use context::Context;
pub use item::{Item, ItemKind, Origin};
use ledger::Ledger;
use removal_detector::RemovalDetector;
use token_estimator::TokenEstimator;
use window_usage::WindowUsage;

/// How many recalls are remembered, so that their text is known when it arrives as a result.
const RECENT_RECALLS: usize = 16;

/// A session's counts so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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

/// How things stood when the session last went into shadow mode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BeforeShadowMode {
    until: ItemNo,
    steer_fired: bool,
    compact_fired: bool,
}

/// What the usage figures have revealed about one model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Learned {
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
    models: BTreeMap<String, Learned>,
    removals: RemovalDetector,
    pub(crate) ledger: Ledger,
    pub(crate) steer_fired: bool,
    pub(crate) compact_fired: bool,
    /// The host did not apply a condensing, so none is tried until the session resumes.
    pub(crate) condense_failed: bool,
    pub(crate) recalls: Vec<Digest>,
}

impl State {
    /// What the latest start recorded.
    pub fn setup(&self) -> &Setup {
        &self.setup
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
        Rates {
            cache_read: stated.cache_read.unwrap_or(cache::READ_PRICE),
            cache_write: learned.cache.write_price(&stated),
            output: stated.output.unwrap_or(cache::OUTPUT_PRICE),
            cache_seconds: learned.cache.lifetime(&stated),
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
                )
            }
        }
    }

    /// The models that have replied.
    pub(crate) fn models(&self) -> impl Iterator<Item = &str> {
        self.models.keys().map(String::as_str)
    }

    fn learned(&self, model: &str) -> Learned {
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

    /// False if `fact` is a rewind and this state came from a snapshot. Fold the session from its start then.
    pub fn can_evolve(&self, fact: &Fact) -> bool {
        !matches!(fact, Fact::Rewind(_)) || self.context.knows_past()
    }

    /// Folds in one fact and the decisions that it led to. This cannot fail.
    pub fn evolve(&mut self, at: Timestamp, fact: &Fact, decisions: &[Decision]) {
        self.now = self.now.next();
        self.observe(at, fact);
        for decision in decisions {
            self.apply(decision);
        }
        self.window.record_fact(at, fact, self.actual_bytes());
        self.removals.record_fact(fact);
    }

    fn observe(&mut self, at: Timestamp, fact: &Fact) {
        match fact {
            Fact::Start(setup) => {
                match (self.setup.mode, setup.mode) {
                    (Mode::Govern, Mode::Shadow) => {
                        self.before_shadow_mode = BeforeShadowMode {
                            until: self.now,
                            steer_fired: self.steer_fired,
                            compact_fired: self.compact_fired,
                        };
                    }
                    (Mode::Shadow, Mode::Govern) => self.forget_proposals(),
                    _ => {}
                }
                (self.setup, self.condense_failed) = ((**setup).clone(), false);
            }
            Fact::Message(message) => self.add_message(at, message),
            Fact::ToolResult(result) => {
                self.totals.tool_results += 1;
                let kind = self.setup.policy.kind_of(&result.tool);
                let origin = Origin {
                    tool: result.tool.clone(),
                    kind,
                    input: result.input,
                    is_error: result.is_error,
                };
                let item = self.item(ItemKind::Result, Some(result.text));
                let pinned = result.images > 0;
                self.context.push(Item {
                    id: Some(result.call.clone()),
                    origin: Some(origin),
                    pinned,
                    inherited: result.inherited,
                    ..item
                });
            }
            Fact::Request(request) => {
                self.totals.requests += 1;
                // A host's own figure may be an estimate, so it counts only where the provider's are lacking.
                if let Some(size) = request.context_tokens.filter(|_| self.window.last.is_none()) {
                    self.watch_for_silent_removal(size);
                }
            }
            Fact::Meter(_) => {}
            Fact::SideRequest(request) => {
                self.totals.side_requests += 1;
                self.totals.usage = self.totals.usage + request.usage;
                self.window.record_side_request(at, &request.usage);
            }
            Fact::StopPointing(_) => self.context.stop_pointing(self.now),
            Fact::Compacted(compacted) => {
                let summary = self.item(ItemKind::Summary, Some(compacted.summary));
                self.context.compact(Item { id: compacted.item.clone(), ..summary }, &compacted.kept);
            }
            Fact::Dropped(dropped) => self.context.drop(&dropped.items, self.now),
            Fact::Rewind(rewind) => self.context.rewind(rewind.item.as_ref(), self.now),
            Fact::EffectsFailed(failed) => {
                failed.calls.iter().for_each(|call| self.context.undo_replacement(call));
                if failed.steer && self.context.undo_note() {
                    self.steer_fired = false;
                }
                if failed.condense && !std::mem::replace(&mut self.condense_failed, true) {
                    self.context.undo_condensing();
                }
            }
            Fact::Recall { text } => {
                self.recalls.insert(0, text.sha256);
                self.recalls.truncate(RECENT_RECALLS);
            }
        }
    }

    /// What was decided in shadow mode never reached the model.
    fn forget_proposals(&mut self) {
        let BeforeShadowMode { until, steer_fired, compact_fired } = self.before_shadow_mode;
        self.context.forget_proposals(until);
        (self.steer_fired, self.compact_fired, self.ledger) = (steer_fired, compact_fired, Ledger::default());
    }

    fn add_message(&mut self, at: Timestamp, message: &fact::Message) {
        if let Some(usage) = message.usage.filter(|usage| !message.inherited && *usage != Usage::default()) {
            self.totals.usage = self.totals.usage + usage;
            if usage.prompt() > Tokens(0) {
                self.learn(at, message.model.as_deref(), usage);
            }
            let rates = self.rates(self.window.last_model());
            self.ledger.record_reply(usage, self.hidden_tokens(&rates), &rates);
        }
        let kind = match message.role {
            Role::User => ItemKind::User,
            Role::Assistant => ItemKind::Assistant,
            Role::System => ItemKind::System,
        };
        let call_bytes = message.calls.iter().map(|call| call.input.bytes).sum();
        let mut item = self.item(kind, message.text);
        (item.id, item.call_bytes, item.pinned) = (message.item.clone(), call_bytes, message.images > 0);
        if kind == ItemKind::Assistant {
            let rates = self.rates("");
            // The usage is the better witness, because most providers send only a summary of the reasoning.
            item.reasoning = match message.usage {
                Some(usage) => usage.output - rates.tokens(item.context_bytes()),
                None => rates.tokens(message.reasoning_bytes),
            };
            self.removals.record_reasoning(item.reasoning);
        }
        if self.setup.can(Ability::Condense) {
            item.calls = message.calls.clone();
        }
        self.context.push(item);
    }

    fn watch_for_silent_removal(&mut self, prompt: Tokens) {
        if self.removals.is_unexplained(prompt, self.actual_bytes()) {
            self.context.stop_pointing(self.now);
        }
    }

    fn learn(&mut self, at: Timestamp, model: Option<&str>, usage: Usage) {
        self.watch_for_silent_removal(usage.prompt());
        let text = self.rates("").tokens(self.actual_bytes());
        self.window.record_overhead(usage.prompt() - text);
        let step = self.window.record_reply(at, model, usage, self.actual_bytes());
        let learned = self.models.entry(self.window.last_model().to_owned()).or_default();
        learned.cache.learn(&usage, step.as_ref());
        if let Some((bytes, tokens)) = step.and_then(|step| step.growth) {
            learned.tokens.learn(bytes, tokens);
        }
    }

    /// The state as it will be after one decision about the next fact, for the decisions that follow that one.
    pub(crate) fn after(&self, decision: &Decision) -> Self {
        let mut after = Self { now: self.now.next(), ..self.clone() };
        after.apply(decision);
        after
    }

    fn apply(&mut self, decision: &Decision) {
        match decision {
            Decision::Kept { reason: Reason::Recalled | Reason::AskedAgain, .. } => {
                self.context.mark_last_wanted()
            }
            Decision::Replaced(replacement) => self.context.cut_last(replacement),
            Decision::Evicted(eviction) => {
                self.context.evict(&eviction.results, self.now);
                self.record_rewrite(eviction.cost);
            }
            Decision::Condensed(condensation) => {
                let mut outline = self.item(ItemKind::Outline, Some(condensation.outline));
                outline.reasoning =
                    condensation.reasoning + self.outline().map_or(Tokens(0), |old| old.reasoning);
                self.context.condense(outline, &condensation.kept);
                self.record_rewrite(condensation.cost);
            }
            Decision::Steered { note, .. } => {
                self.steer_fired = true;
                self.context.push(self.item(ItemKind::Note, Some(*note)));
            }
            Decision::CompactionRequested { .. } => self.compact_fired = true,
            Decision::Rearmed { rule: Rule::Steer } => self.steer_fired = false,
            Decision::Rearmed { .. } => self.compact_fired = false,
            Decision::Kept { .. } | Decision::Metered { .. } | Decision::Failed { .. } => {}
        }
    }

    fn record_rewrite(&mut self, cost: Tokens) {
        if self.setup.mode == Mode::Govern {
            self.window.record_edit();
        }
        self.ledger.record_rewrite(cost);
    }

    fn item(&self, kind: ItemKind, text: Option<TextRef>) -> Item {
        Item::new(self.now, self.totals.requests, kind, text)
    }

    /// The text that the provider's figures describe.
    fn actual_bytes(&self) -> u64 {
        match self.setup.mode {
            Mode::Govern => self.context.shown_bytes(),
            Mode::Shadow => self.context.shown_bytes() + self.context.hidden_bytes(),
        }
    }
}
