//! The state of a session, and the questions that it answers. `evolve.rs` has how events change it.

mod branch;
mod cache_model;
mod caching;
mod context;
mod evolve;
mod guards;
mod history;
mod inheritance;
mod item;
mod rejections;
mod removal_detector;
mod savings;
mod token_estimator;
mod view;
mod view_item;
mod window_usage;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use crate::cache::Rates;
use crate::decision::{Listing, Reason, Rule};
use crate::edit::{CacheChoice, Edit};
use crate::fact::Setup;
use crate::input::{Ability, Mode, Rewind, Usage};
use crate::json::is_default;
pub use crate::kinds::{ItemKind, NoteKind};
use crate::text::{Digest, TextRef};
pub use crate::units::ItemNo;
use crate::{Decimal, ItemId, ModelProfile, Policy, Timestamp, Tokens};
use cache_model::CacheModel;
use caching::Caching;
use context::Context;
pub use guards::BudgetState;
use guards::LoopState;
pub use item::{Images, Item, Origin};
use rejections::Rejections;
pub(crate) use rejections::SizeTest;
use removal_detector::RemovalDetector;
use savings::SavingsEstimate;
use token_estimator::TokenEstimator;
pub use view::View;
pub use view_item::ViewItem;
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
    requests: u64,
    was_edited: bool,
    steer_fired: bool,
    compact_fired: bool,
}

/// What the governor does to have the host compact its own history.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum HandBack {
    #[default]
    NotDue,
    /// The host is told that its context has at least this size.
    Reporting(Tokens),
    /// The governor has stepped aside.
    Waiting,
    /// The host's history was too long already, so the governor goes on.
    Failed,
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
    /// The latest fact that has changed the history, or announced a request.
    changed_at: ItemNo,
    totals: Totals,
    before_shadow_mode: BeforeShadowMode,
    pub(crate) context: Context,
    pub(crate) window: WindowUsage,
    models: BTreeMap<String, KnownModel>,
    removals: RemovalDetector,
    pub(crate) savings: SavingsEstimate,
    pub(crate) rejections: Rejections,
    /// An edit was the cause of a rejection, so no more are made.
    edit_was_rejected: bool,
    /// How often in a row a request with new edits has failed with a server's error, and then succeeded without them.
    server_errors_passed: u32,
    /// The session is a fork that has had no reply yet. The prompt cache holds its history as the parent sent it.
    pub(crate) just_forked: bool,
    /// The governor is off, but the host's history was too long to be sent when it had this many bytes.
    pub(crate) too_long_to_restore: Option<u64>,
    pub(crate) hand_back: HandBack,
    /// No new marker may point to an item from before this fact.
    pointing_since: ItemNo,
    pub(crate) steer_fired: bool,
    pub(crate) compact_fired: bool,
    /// The host did not apply a condensing, so none is tried until the session resumes.
    pub(crate) condense_failed: bool,
    pub(crate) recalls: Vec<Digest>,
    /// The texts that the user has asked to keep.
    kept_texts: Vec<TextRef>,
    /// Those of them that belong to another branch of the history.
    kept_on_other_branches: Vec<TextRef>,
    /// The hints that the user has given.
    pub(crate) hints: Vec<TextRef>,
    /// The user has switched the governor off for this session.
    is_switched_off: bool,
    /// The policy that the latest start recorded, if the session has since become careful.
    policy_before_backing_off: Option<Box<Policy>>,
    pub(crate) caching: Caching,
    budget: BudgetState,
    pub(crate) loops: LoopState,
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

    /// Whether the policy is enabled, the user has not switched the governor off for this session, and it is not waiting
    /// for the host to compact.
    pub fn is_on(&self) -> bool {
        self.setup.policy.enabled && !self.is_switched_off && self.hand_back != HandBack::Waiting
    }

    /// Whether the user has switched the governor off for this session.
    pub fn is_switched_off(&self) -> bool {
        self.is_switched_off
    }

    /// What the user has allowed it to spend.
    pub fn budget(&self) -> &BudgetState {
        &self.budget
    }

    /// The texts that the user has asked to keep.
    pub fn kept_texts(&self) -> &[TextRef] {
        &self.kept_texts
    }

    /// Those of them that belong to the present branch of the history.
    pub(crate) fn kept_texts_of_branch(&self) -> impl Iterator<Item = &TextRef> {
        self.kept_texts.iter().filter(|text| !self.kept_on_other_branches.contains(text))
    }

    /// The number of the latest fact.
    pub fn latest_fact(&self) -> ItemNo {
        self.now
    }

    /// The counts so far.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// Whether the decisions are applied.
    pub fn is_governed(&self) -> bool {
        self.setup.mode == Mode::Govern
    }

    /// Whether the governor is off, but keeps its edits because the host's own history does not fit the window.
    pub fn is_too_long_to_restore(&self) -> bool {
        !self.is_on() && self.too_long_to_restore.is_some()
    }

    pub(crate) fn may_condense(&self) -> bool {
        // A request that is too long fails in any case, so an edit is worth a try even after one was rejected.
        let is_last_resort = self.rejections.too_long && !self.has_suspended_edits();
        (self.is_on() || self.is_too_long_to_restore()) && (self.provider_takes_edits() || is_last_resort)
    }

    /// Whether the host shows its own history again when an edit no longer applies.
    pub(crate) fn can_take_edits_back(&self) -> bool {
        self.is_governed() && (self.setup.can(Ability::Restore) || self.setup.can(Ability::RestoreCondensed))
    }

    /// Whether text can be added to the latest request.
    pub fn request_takes_text(&self) -> bool {
        !self.window.request.continues_reply
    }

    /// The history with its edits, on which the rules decide. In shadow mode those are only proposed.
    pub fn view(&self) -> &View {
        self.context.view()
    }

    /// What the model really sees. In shadow mode that is the host's own history.
    pub fn actual_view(&self) -> Cow<'_, View> {
        if self.is_governed() {
            Cow::Borrowed(self.view())
        } else {
            Cow::Owned(self.context.view_without_edits())
        }
    }

    /// The text that the model really sees of an item of [`State::view`].
    pub fn seen_text(&self, item: &ViewItem) -> Option<TextRef> {
        if self.is_governed() { item.shown() } else { item.text }
    }

    /// Whether an eviction or a condensing has really taken the text of an item of [`State::view`] from the model.
    pub fn has_left(&self, item: &ViewItem) -> bool {
        self.is_governed() && (item.is_condensed || item.stub.is_some())
    }

    /// The [items](View::items) of [`State::view`].
    pub fn items(&self) -> &[ViewItem] {
        self.view().items()
    }

    /// The [history](View::history) of [`State::view`].
    pub fn history(&self) -> impl Iterator<Item = &ViewItem> {
        self.view().history()
    }

    /// The length of [`State::history`].
    pub fn history_len(&self) -> usize {
        self.context.history().items().len()
    }

    /// The [outline](View::outline) of [`State::view`].
    pub fn outline(&self) -> Option<&ViewItem> {
        self.view().outline()
    }

    /// The listings that the outline names.
    pub(crate) fn listings(&self) -> &[Listing] {
        self.view().outline_edit().map_or(&[], |outline| &outline.listings)
    }

    /// The edits of the host's present history, in order, whatever their status.
    pub fn edits(&self) -> &[Edit] {
        self.context.edits()
    }

    /// Whether the host has ever moved to another branch of its history.
    pub fn has_branches(&self) -> bool {
        self.context.history().has_branches()
    }

    /// Whether [`State::all_items`] is complete. It is not if this state came from a snapshot.
    pub fn knows_past(&self) -> bool {
        self.context.history().knows_past()
    }

    /// Every item that the host has sent, on any branch, in no order.
    pub fn all_items(&self) -> impl Iterator<Item = &Item> {
        self.context.history().all_items().map(|item| &**item)
    }

    /// Those of [`State::all_items`] that lead to the present context, in order.
    pub(crate) fn items_of_branch(&self) -> Vec<&Item> {
        self.context.history().items_of_branch(self.now)
    }

    /// How many of the first of these prompts, replies and results the session has had on one branch, and the rewind to
    /// the last of them. Other branches count only if it [knows its past](State::knows_past).
    pub fn find_branch(&self, names: &[&ItemId]) -> Option<(usize, Rewind)> {
        let (count, last) = self.context.history().find_branch(names)?;
        Some((count, Rewind { arrived_at: Some(last), ..Rewind::keeping_edits(names[count - 1].clone()) }))
    }

    /// Whether the history is as it was at this fact, and no request has been made since.
    pub fn is_unchanged_since(&self, fact: ItemNo) -> bool {
        self.changed_at <= fact && fact <= self.now
    }

    /// The items that a new marker may point to, the latest first.
    pub(crate) fn pointer_targets(&self) -> impl Iterator<Item = &ViewItem> {
        let is_target =
            |item: &&ViewItem| item.no > self.pointing_since && !item.maybe_gone && !item.for_program;
        self.view().recent().iter().rev().filter(is_target)
    }

    /// The size of the text that the model sees, which the provider's figures describe.
    fn actual_bytes(&self) -> u64 {
        if self.is_governed() { self.view().shown_bytes() } else { self.view().full_bytes() }
    }

    /// An estimate of how much smaller the rules have made the prompt, with the reasoning that condensing removed.
    pub fn hidden_tokens(&self, rates: &Rates) -> Tokens {
        rates.tokens(self.view().hidden_bytes()) + self.view().removed_reasoning()
    }

    /// The size that the host is to take its context for, if it must compact its own history.
    pub(crate) fn size_to_report(&self) -> Option<Tokens> {
        let HandBack::Reporting(least) = self.hand_back else { return None };
        let rates = self.rates("");
        Some(least.max(self.estimated_size(0, &rates) + self.hidden_tokens(&rates)))
    }

    /// How the governor has the prompt cached, if that is for longer than the host asks.
    pub fn cache_choice(&self) -> Option<CacheChoice> {
        let applies = self.is_on() && self.setup.policy.cache && self.setup.can(Ability::Cache);
        let is_allowed = applies && self.caching.stopped.is_none();
        self.view().cache().filter(|choice| is_allowed && Some(choice.seconds) > self.caching.asked)
    }

    /// The lifetime of [`State::cache_choice`].
    pub fn cache_seconds(&self) -> Option<u32> {
        self.cache_choice().map(|choice| choice.seconds)
    }

    /// Why the governor has given up asking for the prompt to be cached, if it has.
    pub fn caching_stopped(&self) -> Option<Reason> {
        self.caching.stopped
    }

    /// Whether two of the session's requests have been further apart than a short-lived prompt cache survives.
    pub fn has_paused(&self) -> bool {
        self.caching.has_paused
    }

    /// Whether the steer note has gone out, or the compaction been requested, and not been rearmed since.
    pub fn has_fired(&self, trigger: Rule) -> bool {
        (trigger == Rule::Steer && self.steer_fired) || (trigger == Rule::Compact && self.compact_fired)
    }

    /// What tokens cost on `model`, and how much text they hold, by the policy and the usage so far.
    pub fn rates(&self, model: &str) -> Rates {
        let model = self.window.model_or_last(model);
        let learned = self.learned(model);
        let stated = self.setup.policy.prices_for(model);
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
        match self.window.last_size() {
            Some((size, bytes)) if !self.window.compacted => size + now - rates.tokens(bytes),
            _ => self.window.overhead() + now,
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

    /// How many requests the session has made.
    pub(crate) fn requests(&self) -> u64 {
        self.totals.requests
    }

    /// The size of the context on which the rules decide, given that of the actual one.
    pub(crate) fn proposed_size(&self, actual: Tokens, rates: &Rates) -> Tokens {
        match self.setup.mode {
            Mode::Govern => actual,
            Mode::Shadow => (actual - self.hidden_tokens(rates)).max(self.window.stable_prefix().min(actual)),
        }
    }
}
