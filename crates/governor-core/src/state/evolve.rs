//! How each fact and decision changes the state.

use super::HandBack;
use super::guards::LoopState;
use super::rejections::SizeTest;
use super::savings::SavingsEstimate;
use super::{BeforeShadowMode, Item, ItemKind, ItemNo, NoteKind, Origin, State};
use crate::decision::{Reason, Rule};
use crate::edit::{Change, Edit, EditStatus};
use crate::fact::{self, Setup};
use crate::input::{Ability, EffectsFailed, Layout, Mode, Rewind, Role, Usage};
use crate::policy::ToolKind;
use crate::text::{Digest, TextRef};
use crate::{Decimal, Decision, Fact, Timestamp, Tokens};

/// How many recalls are remembered, so that their text is known when it arrives as a result.
const RECENT_RECALLS: usize = 16;
/// Output beyond a reply's text is taken for reasoning from this size. Less may be framing, or a poor estimate.
const LEAST_REASONING: Tokens = Tokens(100);
/// A sum over two rounds is nearly twice the size of the context, and no estimate is that far off.
const LEAST_SUM: Decimal = Decimal::percent(140);
/// Shorter texts, such as "OK", come again by chance.
const LEAST_REFETCH_BYTES: u64 = 500;

impl State {
    /// False if `fact` is a rewind and this state came from a snapshot. Fold the session from its start then.
    pub fn can_evolve(&self, fact: &Fact) -> bool {
        !matches!(fact, Fact::Rewind(_)) || self.knows_past()
    }

    /// Folds in one fact and the decisions that it led to. This cannot fail.
    pub fn evolve(&mut self, at: Timestamp, fact: &Fact, decisions: &[Decision]) {
        self.now = self.now.next();
        self.observe(at, fact, decisions);
        if matches!(
            fact,
            Fact::Message(_)
                | Fact::ToolResult(_)
                | Fact::Request(_)
                | Fact::Compacted(_)
                | Fact::Dropped(_)
                | Fact::Rewind(_)
        ) {
            self.changed_at = self.now;
        }
        for decision in decisions {
            self.apply(decision);
        }
        self.window.record_fact(at, fact, self.actual_bytes());
        self.removals.record_fact(fact);
    }

    /// A copy to which the decisions about the next fact can be applied one by one, each for the rules that follow it.
    pub(crate) fn at_next_fact(&self) -> Self {
        Self { now: self.now.next(), ..self.clone() }
    }

    /// The state as it will be after one decision about the next fact.
    pub(crate) fn after(&self, decision: &Decision) -> Self {
        let mut after = self.at_next_fact();
        after.apply(decision);
        after
    }

    fn observe(&mut self, at: Timestamp, fact: &Fact, decisions: &[Decision]) {
        let now = self.now;
        match fact {
            Fact::Start(setup) => self.start(setup),
            Fact::Message(message) => self.add_message(at, message),
            Fact::ToolResult(result) => self.add_result(result, decisions),
            Fact::Request(request) => {
                self.totals.requests += 1;
                self.caching.record_request(at, request);
                if let Some(profile) = request.profile {
                    self.set_profile(&request.model, profile);
                }
                // A host's own figure may be an estimate, so it counts only where the provider's are lacking.
                if let Some(size) = request.context_tokens
                    && self.window.last.is_none()
                {
                    self.watch_for_silent_removal(size);
                }
            }
            Fact::Meter(_) => {}
            Fact::SideRequest(request) => {
                self.totals.side_requests += 1;
                self.totals.usage = self.totals.usage + request.usage;
                self.window.record_side_request(at, &request.usage);
            }
            Fact::StopPointing(_) => self.pointing_since = now,
            Fact::Compacted(compacted) => {
                let summary = self.item(ItemKind::Summary, Some(compacted.summary));
                self.context.compact(Item { id: compacted.item.clone(), ..summary }, &compacted.kept);
                self.too_long_to_restore = None;
            }
            Fact::Dropped(dropped) => self.context.drop(&dropped.items, now),
            Fact::Rewind(rewind) if rewind.keep_edits => {
                self.keeping_checkpoint_due(|state| state.rewind(rewind));
            }
            Fact::Rewind(rewind) => self.rewind(rewind),
            Fact::Rejected(rejected) => self.rejections.record(*rejected),
            Fact::Inherited(edits) => self.inherit(edits),
            Fact::EffectsFailed(failed) => self.record_failed_effects(failed),
            Fact::InstructionsNote { text } => {
                self.add_edit(Change::Note { kind: NoteKind::Instructions, text: *text })
            }
            Fact::TooLate { since } => self.withdraw_edits_after(*since),
            Fact::EditsErased { texts } => {
                let is_erased = |edit: &Edit| edit.change.texts().any(|text| texts.contains(&text.sha256));
                self.context.set_status(|edit| is_erased(edit).then(|| edit.status.withdrawn(now)));
                self.window.record_edit();
            }
            Fact::OtherView {} => self.context.doubt_replies_until(now),
            Fact::Keep { text } => {
                self.kept_on_other_branches.retain(|kept| kept != text);
                if !self.kept_texts.contains(text) {
                    self.kept_texts.push(*text);
                }
            }
            Fact::Hint { text } => self.add_hint(*text),
            Fact::Spending(spending) => self.budget.record(*spending, &self.setup.policy.budget),
            Fact::BudgetSet(budget) => self.budget.set(budget),
            Fact::RaiseAsked { .. } => {}
            Fact::KeepUndone { text } => self.undo_keep(*text),
            Fact::Switched { on: false } => self.is_switched_off = true,
            Fact::Switched { on: true } => {
                self.is_switched_off = false;
                self.loops.dealt_with_until = now;
                self.edit_was_rejected = false;
                self.caching.try_again();
                self.too_long_to_restore = None;
            }
            Fact::Recall { text, .. } => {
                self.recalls.insert(0, text.sha256);
                self.recalls.truncate(RECENT_RECALLS);
            }
        }
    }

    pub(crate) fn apply(&mut self, decision: &Decision) {
        let now = self.now;
        match decision {
            Decision::Evicted(eviction) => self.record_rewrite(eviction.cost),
            Decision::Condensed(condensation) => self.record_rewrite(condensation.cost),
            Decision::Steered { .. } => self.steer_fired = true,
            Decision::CompactionRequested { .. } => self.compact_fired = true,
            Decision::Rearmed { rule: Rule::Steer } => self.steer_fired = false,
            Decision::SizeReported { fill } => self.hand_back = HandBack::Reporting(fill.window),
            Decision::HandedBack { .. } => self.hand_back = HandBack::Waiting,
            Decision::Rearmed { rule: Rule::HandBack } => self.hand_back = HandBack::NotDue,
            Decision::Rearmed { rule } => {
                debug_assert_eq!(*rule, Rule::Compact, "no other rule is ever rearmed");
                self.compact_fired = false;
            }
            Decision::BudgetWarned { .. } => self.budget.was_warned = true,
            Decision::Raised(allowance) => self.budget.allowance = Some(*allowance),
            Decision::LoopNoted { identity, .. } => {
                self.loops.dealt_with_until = now;
                self.loops.noted.push(*identity);
            }
            Decision::BackedOff { .. } => self.back_off(),
            Decision::Cached { only_system, .. } => {
                self.caching.record_choice(*only_system, self.totals.requests)
            }
            Decision::CachingStopped { reason } => {
                self.caching.stopped = Some(*reason);
                self.context
                    .set_status(|edit| (!edit.change.changes_text()).then(|| edit.status.withdrawn(now)));
            }
            Decision::Suspended(suspension) => self.suspend_edits(*suspension),
            Decision::Reinstated {} => self.reinstate_edits(),
            Decision::SizeSuspected {} => self.rejections.size_test = SizeTest::Running(now),
            Decision::SizeRuledOut {} => self.end_size_test(),
            Decision::Restored(_) => self.restore(),
            Decision::RestorationDeferred {} => self.defer_restoration(),
            Decision::ReasoningRemoved { .. } => self.window.record_edit(),
            // The reply itself has settled these, because its own item must follow what they change.
            Decision::Accepted {} | Decision::Withdrawn {} => {}
            Decision::Kept { .. }
            | Decision::Replaced(_)
            | Decision::BroughtBack { .. }
            | Decision::Hinted { .. }
            | Decision::Refused(_)
            | Decision::Metered { .. }
            | Decision::Failed { .. } => {}
        }
        for change in decision.changes() {
            self.add_edit(change);
        }
    }

    fn start(&mut self, setup: &Setup) {
        match (self.setup.mode, setup.mode) {
            (Mode::Govern, Mode::Shadow) => {
                self.before_shadow_mode = BeforeShadowMode {
                    was_edited: self.view().is_edited(),
                    requests: self.totals.requests,
                    steer_fired: self.steer_fired,
                    compact_fired: self.compact_fired,
                };
            }
            (Mode::Shadow, Mode::Govern) => self.leave_shadow_mode(),
            _ => {}
        }
        self.setup = setup.clone();
        self.condense_failed = false;
        if self.has_backed_off() {
            self.back_off();
        }
    }

    /// What was decided in shadow mode never reached the model, and neither did the edits from before it.
    fn leave_shadow_mode(&mut self) {
        let before = self.before_shadow_mode;
        let now = self.now;
        self.context.set_status_everywhere(|edit| {
            (edit.status == EditStatus::Proposed).then(|| edit.status.withdrawn(now))
        });
        if before.was_edited && self.totals.requests > before.requests {
            self.context.doubt_replies_until(now);
        }
        self.steer_fired = before.steer_fired;
        self.compact_fired = before.compact_fired;
        self.savings = SavingsEstimate::default();
    }

    fn add_edit(&mut self, change: Change) {
        let status = if self.is_governed() { EditStatus::Sent } else { EditStatus::Proposed };
        self.context.add_edit(Edit { made_at: self.now, change, status });
    }

    pub(super) fn withdraw_edits_after(&mut self, fact: ItemNo) {
        let now = self.now;
        self.keeping_checkpoint_due(|state| {
            state
                .context
                .set_status_everywhere(|edit| (edit.made_at > fact).then(|| edit.status.withdrawn(now)));
        });
    }

    /// Makes a change. If that takes the request for a checkpoint away before the model has acted on it, it is due again.
    fn keeping_checkpoint_due(&mut self, change: impl FnOnce(&mut Self)) {
        let had_note = self.view().has_note(NoteKind::Checkpoint);
        change(self);
        if had_note && !self.view().has_note(NoteKind::Checkpoint) {
            self.steer_fired = false;
        }
    }

    fn restore(&mut self) {
        let now = self.now;
        let host_stores_results = self.setup.can(Ability::RestoreCondensed);
        self.context.set_status(|edit| match edit.change {
            Change::Cache(_) | Change::Note { kind: NoteKind::Hint, .. } => None,
            Change::Shorten(_) | Change::Evict(_) if host_stores_results => None,
            _ => Some(edit.status.withdrawn(now)),
        });
        self.rejections.restored_at = Some(now);
        self.too_long_to_restore = None;
        self.window.record_edit();
    }

    fn defer_restoration(&mut self) {
        self.cancel_restoration();
        if self.hand_back == HandBack::Waiting {
            self.hand_back = HandBack::Failed;
        } else {
            self.too_long_to_restore = Some(self.view().full_bytes());
        }
    }

    fn rewind(&mut self, rewind: &Rewind) {
        self.context.rewind(rewind, self.now);
        let is_elsewhere = |text: &TextRef| {
            let has_text = |item: &Item| item.text == Some(*text);
            self.all_items().any(has_text) && !self.items_of_branch().into_iter().any(has_text)
        };
        self.kept_on_other_branches = self.kept_texts.iter().copied().filter(is_elsewhere).collect();
    }

    pub(super) fn add_hint(&mut self, text: TextRef) {
        if !self.hints.contains(&text) {
            self.hints.push(text);
        }
    }

    fn undo_keep(&mut self, text: Digest) {
        let now = self.now;
        self.kept_texts.retain(|kept| kept.sha256 != text);
        let brought_it_back =
            |edit: &Edit| matches!(edit.change, Change::Note { kind, .. } if kind == NoteKind::Kept(text));
        self.context.set_status_everywhere(|edit| brought_it_back(edit).then(|| edit.status.withdrawn(now)));
    }

    fn record_failed_effects(&mut self, failed: &EffectsFailed) {
        for call in &failed.calls {
            self.context.mark_not_applied(|change| match change {
                Change::Shorten(shortening) => shortening.call == *call,
                Change::Evict(evictee) => evictee.call == *call,
                _ => false,
            });
        }
        if failed.steer && self.view().has_note(NoteKind::Checkpoint) {
            self.context
                .mark_not_applied(|change| matches!(change, Change::Note { kind: NoteKind::Checkpoint, .. }));
            self.steer_fired = false;
        }
        if failed.condense && !self.condense_failed && self.outline().is_some() {
            self.context.mark_not_applied(|change| matches!(change, Change::Condense(_)));
        }
        self.condense_failed |= failed.condense;
    }

    fn add_result(&mut self, result: &fact::ToolResult, decisions: &[Decision]) {
        self.totals.tool_results += 1;
        let kind = self.setup.policy.kind_of(&result.tool);
        let mut item = Item {
            id: Some(result.call.clone()),
            origin: Some(Origin {
                tool: result.tool.clone(),
                kind,
                input: result.input,
                is_error: result.is_error,
            }),
            inherited: result.inherited,
            for_program: result.for_program,
            reminders: result.reminders,
            ..self
                .item(ItemKind::Result, Some(result.text))
                .with_attachments(result.images, result.image_data)
        };
        // A result with a fixed layout is an old one that the host has sent anew.
        let is_new = result.layout != Layout::Fixed;
        if is_new && result.text.bytes >= LEAST_REFETCH_BYTES && self.view().hidden_bytes() > 0 {
            item.times_removed = self.view().times_removed(&item);
        }
        if item.times_removed > 0 || kind == ToolKind::Recall || self.recalls.contains(&result.text.sha256) {
            let rates = self.rates("");
            let prompt = self.window.last_prompt().unwrap_or_default();
            self.savings.record_refetch(
                rates.tokens(result.text.bytes),
                prompt,
                self.totals.requests,
                &rates,
            );
            item.was_refetched = true;
        }
        item.was_refetched |=
            matches!(decisions, [Decision::Kept { reason: Reason::Recalled | Reason::AskedAgain, .. }]);
        self.context.add_item(item);
    }

    fn add_message(&mut self, at: Timestamp, message: &fact::Message) {
        if message.role == Role::Assistant {
            self.settle_edits();
            self.just_forked = false;
        }
        if message.role == Role::User {
            self.loops = LoopState { dealt_with_until: self.now, noted: Vec::new() };
        }
        if let Some(usage) = message.usage.filter(|usage| !message.inherited && *usage != Usage::default()) {
            self.record_usage(at, message, usage);
        }
        let mut item =
            self.item(message.role.into(), message.text).with_attachments(message.images, message.image_data);
        item.id.clone_from(&message.item);
        item.call_bytes = message.calls.iter().map(|call| call.input.bytes).sum();
        item.hosted_calls.clone_from(&message.hosted_calls);
        item.paired_with.clone_from(&message.paired_with);
        item.must_stay |= message.must_stay;
        item.needs_reasoning = message.needs_reasoning;
        item.transient = message.transient && item.id.is_some();
        if message.role == Role::Assistant {
            let rates = self.rates("");
            // The usage gives the better estimate, because most providers send only a summary of the reasoning.
            item.reasoning = match message.usage {
                Some(usage) => usage.output - rates.tokens(item.text_bytes() + item.call_bytes),
                None => rates.tokens(message.reasoning_bytes),
            };
            item.has_reasoning = message.reasoning_bytes > 0 || item.reasoning > LEAST_REASONING;
            self.removals.record_reasoning(item.reasoning);
        }
        if self.setup.can(Ability::Condense) {
            item.calls.clone_from(&message.calls);
        }
        self.context.add_item(item);
    }

    fn record_usage(&mut self, at: Timestamp, reply: &fact::Message, usage: Usage) {
        self.totals.usage = self.totals.usage + usage;
        if usage.prompt() > Tokens(0) {
            match self.size_if_usage_is_a_sum(reply, usage) {
                // Such figures teach nothing about the cache or about the size of a token.
                Some(size) => {
                    let estimate = Usage { input: size, output: usage.output, ..Usage::default() };
                    self.window.record_reply(at, reply.model.as_deref(), estimate, self.actual_bytes());
                    self.window.record_edit();
                }
                None => self.learn(at, reply.model.as_deref(), usage),
            }
        }
        let rates = self.rates(self.window.last_model());
        self.caching.record_reply(&usage, &self.profile(""), &rates);
        self.savings.record_reply(usage, self.hidden_tokens(&rates), &rates);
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

    /// A provider that runs calls itself reads the prompt again after each, and may report the sum. If it seems to have
    /// done that, this is the estimated size of the context.
    fn size_if_usage_is_a_sum(&self, reply: &fact::Message, usage: Usage) -> Option<Tokens> {
        if usage.web_searches == 0 && !reply.hosted_calls.iter().any(fact::HostedCall::has_arguments) {
            return None;
        }
        let returned: u64 =
            reply.hosted_calls.iter().filter_map(|call| call.output).map(|text| text.bytes).sum();
        let size = self.estimated_size(returned, &self.rates(""));
        (usage.prompt() > LEAST_SUM * size).then_some(size)
    }

    fn watch_for_silent_removal(&mut self, prompt: Tokens) {
        if self.removals.is_unexplained(prompt, self.actual_bytes()) {
            self.pointing_since = self.now;
        }
    }

    fn back_off(&mut self) {
        let careful = self.setup.policy.made_careful();
        self.policy_before_backing_off = Some(std::mem::replace(&mut self.setup.policy, careful).into());
    }

    fn record_rewrite(&mut self, cost: Tokens) {
        if self.is_governed() {
            self.window.record_edit();
        }
        self.savings.record_rewrite(cost);
    }

    fn item(&self, kind: ItemKind, text: Option<TextRef>) -> Item {
        Item::new(self.now, self.totals.requests, kind, text)
    }
}
