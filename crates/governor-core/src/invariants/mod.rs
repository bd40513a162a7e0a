//! What must hold of every decision, under any policy. `docs/architecture.md` lists the invariants.

mod condensing;
mod must_stay;
mod nothing_lost;
mod reader;
mod violation;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use crate::calls::ToolCall;
use crate::decision::{Evictee, Eviction, Reason, Replacement, Rule};
use crate::fact::ToolResult;
use crate::input::{Ability, Request};
use crate::policy::ToolKind;
use crate::state::{ItemKind, ItemNo, ViewItem};
use crate::text::lines::split;
use crate::text::sketch::strings_of;
use crate::text::{MissingText, TextRef, Texts};
use crate::{Decision, Fact, State, Timestamp};
use reader::Reader;
use violation::{Broken, require};

/// A decision that breaks an invariant.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("input {input}: {broken}")]
pub struct Violation {
    input: u64,
    broken: String,
}

impl Violation {
    /// What was broken, without the place.
    pub fn broken(&self) -> &str {
        &self.broken
    }
}

/// Follows one session, and checks each decision against the context in which it was made.
#[derive(Debug, Default)]
pub struct Checker {
    state: State,
    inputs: u64,
}

impl Checker {
    /// The state after the turns so far.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Checks the decisions about the session's next fact, and folds both in.
    pub fn check(
        &mut self,
        at: Timestamp,
        fact: &Fact,
        decisions: &[Decision],
        texts: &mut Texts<'_>,
    ) -> Result<(), Violation> {
        if let Fact::Request(Request { model, profile: Some(profile), .. }) = fact {
            self.state = self.state.with_profile(model, *profile);
        }
        let outcome = DecisionCheck { state: &self.state }.all(fact, decisions, texts);
        self.state.evolve(at, fact, decisions);
        let outcome = outcome.and_then(|()| {
            let has_changed = !fact.only_adds() || !decisions.iter().all(Decision::only_adds);
            if has_changed { nothing_lost::check(self.state.view(), texts) } else { Ok(()) }
        });
        self.inputs += 1;
        outcome.map_err(|Broken(broken)| Violation { input: self.inputs, broken })
    }
}

/// Checks decisions against the state in which they were made.
struct DecisionCheck<'a> {
    state: &'a State,
}

impl DecisionCheck<'_> {
    fn all(&self, fact: &Fact, decisions: &[Decision], texts: &mut Texts<'_>) -> Result<(), Broken> {
        let Some((decision, later)) = decisions.split_first() else { return Ok(()) };
        self.one(fact, decision, texts)?;
        if matches!(
            decision,
            Decision::Restored(_)
                | Decision::RestorationDeferred {}
                | Decision::HandedBack { .. }
                | Decision::SizeReported { .. }
                | Decision::Rearmed { rule: Rule::HandBack }
                | Decision::BackedOff { .. }
        ) {
            return DecisionCheck { state: &self.state.after(decision) }.all(fact, later, texts);
        }
        if !matches!(decision, Decision::Condensed(_) | Decision::Evicted(_)) {
            return self.all(fact, later, texts);
        }
        let edited = DecisionCheck { state: &self.state.after(decision) };
        must_stay::check(self.state, edited.state, texts)?;
        let before = self.destinations(texts);
        // If the host has removed a marker's source, that marker leads to the right place only by chance.
        let has_its_sources = |no: ItemNo| {
            self.visible(no).is_some_and(|item| item.relies_on().all(|source| self.visible(source).is_some()))
        };
        let is_unchanged =
            |(no, now): (ItemNo, _)| before[&no].is_none() || before[&no] == now || !has_its_sources(no);
        require(
            edited.destinations(texts).into_iter().all(is_unchanged),
            "an edit made a marker lead elsewhere",
        )?;
        edited.all(fact, later, texts)
    }

    /// Where the markers of each visible result lead.
    fn destinations(&self, texts: &mut Texts<'_>) -> BTreeMap<ItemNo, Option<Vec<Vec<String>>>> {
        let items = self.state.items();
        let policy = &self.state.setup().policy;
        let mut follow = |index: usize| {
            let shown = texts.get(&items[index].shown()?).ok()?;
            let original = items[index].text?;
            Reader { policy, earlier: &items[..index] }.follow(&shown, &original.sha256.short(), texts)
        };
        let with_markers =
            (0..items.len()).filter(|&index| items[index].refers_back() && items[index].stub.is_none());
        with_markers.map(|index| (items[index].no, follow(index))).collect()
    }

    fn one(&self, fact: &Fact, decision: &Decision, texts: &mut Texts<'_>) -> Result<(), Broken> {
        match (decision, fact) {
            (Decision::Failed { .. }, _) => require(false, "a rule failed"),
            (Decision::Replaced(cut), Fact::ToolResult(result)) => self.replacement(result, cut, texts),
            (Decision::Evicted(batch), Fact::Request(request)) => self.eviction(&request.model, batch, texts),
            (Decision::Condensed(condensation), Fact::Request(request)) => {
                let setup = self.state.setup();
                require(self.state.may_condense(), "the context was condensed while the governor was off")?;
                require(
                    setup.can(Ability::Condense) && setup.can(Ability::Recall),
                    "the host cannot condense or recall",
                )?;
                require(!request.continues_reply, "the context was condensed while a reply went on")?;
                condensing::check(self.state, condensation, &self.state.after(decision), texts)
            }
            (Decision::Replaced(_) | Decision::Evicted(_) | Decision::Condensed(_), _) => {
                require(false, "text changed at the wrong time")
            }
            (
                Decision::Steered { .. }
                | Decision::BroughtBack { .. }
                | Decision::Hinted { .. }
                | Decision::BudgetWarned { .. }
                | Decision::LoopNoted { .. },
                Fact::Request(request),
            ) if request.continues_reply => require(false, "a note was added while a reply went on"),
            (Decision::Steered { .. }, _) => self.trigger(Rule::Steer, Ability::Steer),
            (Decision::CompactionRequested { .. }, _) => self.trigger(Rule::Compact, Ability::Compact),
            _ => Ok(()),
        }
    }

    fn allowed(&self, ability: Ability) -> Result<(), Broken> {
        require(self.state.may_edit(), "an edit was made while the governor was off")?;
        require(self.state.setup().can(ability), "the host was asked for what it cannot do")
    }

    fn trigger(&self, rule: Rule, ability: Ability) -> Result<(), Broken> {
        self.allowed(ability)?;
        require(!self.state.has_fired(rule), "a trigger fired twice")
    }

    fn replacement(
        &self,
        result: &ToolResult,
        cut: &Replacement,
        texts: &mut Texts<'_>,
    ) -> Result<(), Broken> {
        self.allowed(Ability::Replace)?;
        require((&cut.call, cut.before) == (&result.call, result.text), "another result was replaced")?;
        let arguments = texts.get_json(&result.input)?;
        let call = ToolCall::new(&self.state.setup().policy, &result.tool, &arguments);
        require(!result.is_error, "a new error was changed")?;
        require(
            !must_stay::is_kept_by_policy(&self.state.setup().policy, &call),
            "what the user wants kept was changed",
        )?;
        require(result.images == 0, "an image was changed")?;
        require(!result.for_program, "a program's input was changed")?;
        require(call.kind != ToolKind::Question, "the user's answer was changed")?;
        require(!call.is_mutation(), "the confirmation of a mutation was changed")?;
        require(call.kind != ToolKind::Recall, "recalled text was shortened")?;
        check_recallable(&cut.before, &cut.after, texts)?;

        let original = texts.get(&cut.before)?;
        let shown = texts.get(&cut.after)?;
        if cut.rule == Rule::Trim {
            return require(wording::keeps_fields(&original, &shown), "a kept field was reworded");
        }
        let kept = wording::Kept::new(&original, &shown, cut);
        require(kept.is_verbatim(), "a kept line was reworded, or one went without a marker")?;
        match cut.reason {
            Reason::Unchanged => {
                let is_equal = |no: &ItemNo| self.visible(*no).and_then(ViewItem::shown) == Some(cut.before);
                require(cut.sources.iter().any(is_equal), "a pointer's target is not equal and visible")?;
            }
            Reason::AlreadyVisible => {
                let places = self.places(&cut.sources, texts)?;
                require(kept.gaps_are_in(&places), "a marker stands for lines that are not visible")?;
            }
            _ => return Ok(()),
        }
        let markers = self.state.setup().policy.markers;
        let reader = Reader { policy: &self.state.setup().policy, earlier: self.state.items() };
        let Some(found) = reader.follow(&shown, &cut.before.sha256.short(), texts) else {
            return require(false, "a marker cannot be followed to exactly one place");
        };
        if cut.reason == Reason::Unchanged {
            let whole: Vec<_> = split(&original).map(|line| line.body().to_owned()).collect();
            return require(found == [whole], "a pointer leads to other text");
        }
        require(kept.gaps_are(&found), "a marker leads to other lines")?;
        require(found.iter().all(|lines| lines.len() >= markers.min_lines as usize), "a gap is too short")
    }

    fn visible(&self, no: ItemNo) -> Option<&ViewItem> {
        self.state.items().iter().rfind(|item| item.no == no && !item.is_from_governor())
    }

    /// The texts that a marker may point into: its sources, and the arguments of any call.
    fn places(&self, sources: &[ItemNo], texts: &mut Texts<'_>) -> Result<Vec<String>, MissingText> {
        let mut places = Vec::new();
        for text in sources.iter().filter_map(|no| self.visible(*no)?.shown()) {
            places.push(texts.get(&text)?.to_string());
        }
        for origin in self.state.view().recent().iter().filter_map(|item| item.origin.as_ref()) {
            places.extend(strings_of(&texts.get(&origin.input)?));
        }
        Ok(places)
    }

    fn eviction(&self, model: &str, batch: &Eviction, texts: &mut Texts<'_>) -> Result<(), Broken> {
        self.allowed(Ability::Evict)?;
        let may_edit =
            !self.state.profile(model).binds_reasoning || self.state.setup().policy.edit_signed_thinking;
        let replies = self.state.items().iter().filter(|item| item.kind == ItemKind::Assistant);
        let may_edit = may_edit || replies.clone().all(ViewItem::lost_reasoning);
        require(may_edit, "history was edited under bound reasoning")?;
        let mut leaving = BTreeSet::new();
        for Evictee { call, before, after, .. } in &batch.results {
            let answers = |item: &&ViewItem| item.kind == ItemKind::Result && item.id.as_ref() == Some(call);
            let item = self.state.items().iter().rfind(answers).filter(|item| item.text == Some(*before));
            let Some(item) = item else {
                return require(false, "what was evicted is no result in the context");
            };
            require(!item.is_pinned() && item.images.is_none(), "an image was evicted")?;
            let min_age = self.state.setup().policy.evicting.min_age.max(1);
            let is_neighbour =
                self.state.view().outline_edit().is_some_and(|outline| outline.neighbours.contains(call));
            require(
                is_neighbour || self.state.age_of(item) >= min_age.into(),
                "a result was evicted too young",
            )?;
            check_recallable(before, after, texts)?;
            leaving.insert(item.no);
        }
        let staying = self.state.items().iter().filter(|item| !leaving.contains(&item.no));
        let dangles = staying.flat_map(ViewItem::points_to).any(|target| leaving.contains(target));
        require(!dangles, "a pointer's target was evicted without it")
    }
}

fn check_recallable(before: &TextRef, after: &TextRef, texts: &mut Texts<'_>) -> Result<(), Broken> {
    require(after.bytes < before.bytes, "a replacement is not smaller")?;
    require(texts.get(after)?.contains(&before.sha256.short()), "a replacement has no ref")?;
    require(TextRef::of(&texts.get(before)?) == *before, "a ref does not recall the original")
}
