//! How each fact and decision changes the state.

use super::savings::SavingsEstimate;
use super::{BeforeShadowMode, Item, ItemKind, ItemNo, NoteKind, Origin, State};
use crate::decision::{Reason, Rule};
use crate::input::{Ability, Mode, Rewind, Role, Usage};
use crate::policy::ToolKind;
use crate::text::TextRef;
use crate::{Decision, Fact, Timestamp, Tokens, fact};

/// How many recalls are remembered, so that their text is known when it arrives as a result.
const RECENT_RECALLS: usize = 16;

/// Output beyond a reply's text is taken for reasoning from this size. Less may be framing, or a poor estimate.
const LEAST_REASONING: Tokens = Tokens(100);

const LEAST_REFETCH_BYTES: u64 = 500;

impl State {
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
        if matches!(fact, Fact::Inherited(_) | Fact::Rewind(_)) {
            self.edits.none_after = self.now;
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
                            was_edited: self.context.is_edited_since(ItemNo(0)),
                            steer_fired: self.steer_fired,
                            compact_fired: self.compact_fired,
                        };
                    }
                    (Mode::Shadow, Mode::Govern) => self.forget_proposals(),
                    _ => {}
                }
                (self.setup, self.condense_failed) = ((**setup).clone(), false);
                if self.has_backed_off() {
                    self.back_off();
                }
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
                self.add_result(Item {
                    id: Some(result.call.clone()),
                    origin: Some(origin),
                    inherited: result.inherited,
                    for_program: result.for_program,
                    ..item.with_attachments(result.images, result.image_data)
                });
            }
            Fact::Request(request) => {
                self.totals.requests += 1;
                self.lifetime.record_request(at, request);
                if let Some(profile) = request.profile {
                    self.set_profile(&request.model, profile);
                }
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
            Fact::Rewind(rewind) => self.rewind(rewind),
            Fact::Rejected(rejected) => {
                self.edits.too_long |= rejected.too_long && !self.has_suspended_edits();
                self.edits.rejections += u32::from(!rejected.too_long);
            }
            Fact::Inherited(edits) => {
                self.context.inherit(edits, self.now, self.totals.requests);
                (self.edits.accepted_until, self.edits.just_forked) = (self.now, true);
                self.steer_fired = self.has_checkpoint_note();
            }
            Fact::EffectsFailed(failed) => {
                failed.calls.iter().for_each(|call| self.context.undo_replacement(call));
                if failed.steer && self.context.undo_note() {
                    self.steer_fired = false;
                }
                if failed.condense && !std::mem::replace(&mut self.condense_failed, true) {
                    self.context.undo_condensing();
                }
            }
            Fact::InstructionsNote { text } => self.add_note(NoteKind::Instructions, Some(*text)),
            Fact::TooLate { since } => {
                let had_note = self.has_checkpoint_note();
                self.context.undo_edits_since(*since);
                self.lifetime.undo_since(*since);
                self.steer_fired &= !had_note || self.has_checkpoint_note();
            }
            Fact::Keep { text } if self.kept_texts.contains(text) => {}
            Fact::Keep { text } => self.kept_texts.push(*text),
            Fact::Switched { on } => {
                self.is_switched_off = !on;
                self.edits.stopped &= !on;
            }
            Fact::Recall { text } => {
                self.recalls.insert(0, text.sha256);
                self.recalls.truncate(RECENT_RECALLS);
            }
        }
    }

    fn add_result(&mut self, mut result: Item) {
        // Short texts, such as "OK", come again by chance.
        if result.shown_bytes() >= LEAST_REFETCH_BYTES && self.context.hidden_bytes() > 0 {
            result.times_left = self.context.times_left(&result);
        }
        let is_recall = result.origin.as_ref().is_some_and(|origin| origin.kind == ToolKind::Recall)
            || result.text.is_some_and(|text| self.recalls.contains(&text.sha256));
        if result.times_left > 0 || is_recall {
            let rates = self.rates("");
            let prompt = self.window.last_prompt().unwrap_or_default();
            self.ledger.record_refetch(
                rates.tokens(result.shown_bytes()),
                prompt,
                self.totals.requests,
                &rates,
            );
            result.wanted = true;
        }
        self.context.push(result);
    }

    fn back_off(&mut self) {
        let careful = self.setup.policy.made_careful();
        self.policy_before_backing_off = Some(std::mem::replace(&mut self.setup.policy, careful).into());
    }

    fn rewind(&mut self, rewind: &Rewind) {
        let had_note = self.has_checkpoint_note();
        self.context.rewind(rewind, self.now);
        // A note that went with a request which the host has dropped is still due.
        self.steer_fired &= !(rewind.keep_edits && had_note) || self.has_checkpoint_note();
    }

    fn has_checkpoint_note(&self) -> bool {
        self.items().iter().any(|item| item.note == Some(NoteKind::Checkpoint))
    }

    /// What was decided in shadow mode never reached the model.
    fn forget_proposals(&mut self) {
        let BeforeShadowMode { until, steer_fired, compact_fired, .. } = self.before_shadow_mode;
        self.context.undo_edits_since(until);
        (self.steer_fired, self.compact_fired, self.ledger) =
            (steer_fired, compact_fired, SavingsEstimate::default());
    }

    fn add_message(&mut self, at: Timestamp, message: &fact::Message) {
        if message.role == Role::Assistant {
            self.accept_edits();
        }
        if let Some(usage) = message.usage.filter(|usage| !message.inherited && *usage != Usage::default()) {
            self.totals.usage = self.totals.usage + usage;
            if usage.prompt() > Tokens(0) {
                self.learn(at, message.model.as_deref(), usage);
            }
            let rates = self.rates(self.window.last_model());
            self.lifetime.record_reply(&usage, &self.profile(""), &rates);
            self.ledger.record_reply(usage, self.hidden_tokens(&rates), &rates);
        }
        let kind = ItemKind::from(message.role);
        let call_bytes = message.calls.iter().map(|call| call.input.bytes).sum();
        let mut item = self.item(kind, message.text).with_attachments(message.images, message.image_data);
        (item.id, item.call_bytes) = (message.item.clone(), call_bytes);
        if kind == ItemKind::Assistant {
            let rates = self.rates("");
            // The usage gives the better estimate, because most providers send only a summary of the reasoning.
            item.reasoning = match message.usage {
                Some(usage) => usage.output - rates.tokens(item.context_bytes()),
                None => rates.tokens(message.reasoning_bytes),
            };
            item.has_reasoning = message.reasoning_bytes > 0 || item.reasoning > LEAST_REASONING;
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
        if !matches!(decision, Decision::Kept { .. } | Decision::Accepted {}) {
            self.edits.none_after = self.now;
        }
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
                self.context.condense(outline, condensation);
                self.add_note(NoteKind::GoOn, condensation.go_on);
                self.record_rewrite(condensation.cost);
            }
            Decision::Steered { note, .. } => {
                self.steer_fired = true;
                self.add_note(NoteKind::Checkpoint, Some(*note));
            }
            Decision::CompactionRequested { .. } => self.compact_fired = true,
            Decision::Rearmed { rule: Rule::Steer } => self.steer_fired = false,
            Decision::Rearmed { .. } => self.compact_fired = false,
            Decision::BroughtBack { text, note } => self.add_note(NoteKind::Kept(text.sha256), Some(*note)),
            Decision::BackedOff { .. } => self.back_off(),
            Decision::Cached { seconds, .. } => self.lifetime.choose(*seconds, self.now),
            Decision::Suspended(suspension) => self.edits.suspension = Some(*suspension),
            Decision::Reinstated {} => self.edits.suspension = None,
            Decision::Restored(restoration) => self.restore(*restoration),
            // The reply itself has settled these, because its own item must follow what they change.
            Decision::Accepted {} | Decision::Withdrawn {} => {}
            Decision::Kept { .. } | Decision::Metered { .. } | Decision::Failed { .. } => {}
        }
    }

    fn record_rewrite(&mut self, cost: Tokens) {
        if self.is_governed() {
            self.window.record_edit();
        }
        self.ledger.record_rewrite(cost);
    }

    pub(super) fn item(&self, kind: ItemKind, text: Option<TextRef>) -> Item {
        Item::new(self.now, self.totals.requests, kind, text)
    }
}
