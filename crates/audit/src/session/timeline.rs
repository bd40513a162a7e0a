//! A session request by request, and decision by decision.

use std::collections::BTreeMap;
use std::sync::Arc;

use governor_core::decision::{Reason, Rule};
use governor_core::fact::ToolResult;
use governor_core::text::{LineRange, TextRef};
use governor_core::{Decision, ItemId, Tokens};
use serde::Serialize;

use super::audit::Audit;

/// One decision about one text. Each result of an eviction has an entry of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// The event that led to it.
    pub seq: u64,
    /// The rule that acted; none if a result was kept.
    pub rule: Option<Rule>,
    /// Why, if it is about a result.
    pub reason: Option<Reason>,
    /// That result's tool.
    pub tool: Option<String>,
    /// Its call in a few words, if the text is at hand.
    pub label: Option<String>,
    /// The size of the original.
    pub before: Tokens,
    /// The size of what the model is shown.
    pub after: Tokens,
    /// The original, if it is at hand.
    pub original: Option<Arc<str>>,
    /// What the model is shown, if that differs and is at hand.
    pub shown: Option<Arc<str>>,
    /// The lines of the original that markers stand for.
    pub gaps: Vec<LineRange>,
    /// For an evicted result, the event that had brought it.
    #[serde(skip)]
    pub result_seq: Option<u64>,
}

impl Audit<'_> {
    /// Every decision but the meter's readings, in order. Texts are fetched as the iterator advances.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries_from(0)
    }

    /// The same, without those of the first `skipped` steps.
    pub(super) fn entries_from(&self, skipped: usize) -> impl Iterator<Item = Entry> {
        let mut results = BTreeMap::new();
        self.steps.iter().enumerate().flat_map(move |(index, step)| {
            results.extend(step.fact.result().map(|result| (&result.call, (step.seq, result))));
            if index < skipped || !self.shows_event(step.seq) {
                return Vec::new();
            }
            let entries = step
                .decisions
                .iter()
                .flat_map(|decision| self.describe(decision, step.fact.result(), &results));
            entries.map(|entry| Entry { seq: step.seq, ..entry }).collect::<Vec<_>>()
        })
    }

    fn describe(
        &self,
        decision: &Decision,
        new: Option<&ToolResult>,
        results: &BTreeMap<&ItemId, (u64, &ToolResult)>,
    ) -> Vec<Entry> {
        let quote = |text: Option<TextRef>| if self.shows_text { self.text(&text?) } else { None };
        let size = |text: Option<TextRef>| self.rates.tokens(text.map_or(0, |text| text.bytes));
        let entry = |result: Option<&ToolResult>, reason, shown: Option<TextRef>| {
            let original = result.map(|result| result.text);
            Entry {
                rule: decision.rule(),
                reason,
                tool: result.map(|result| result.tool.clone()),
                label: result.and_then(|result| self.label(result)),
                before: size(original),
                after: size(shown.or(original)),
                original: quote(original),
                shown: quote(shown),
                ..Entry::default()
            }
        };
        match decision {
            Decision::Kept { reason, .. } => vec![entry(new, Some(*reason), None)],
            Decision::Replaced(cut) => {
                vec![Entry { gaps: cut.gaps.clone(), ..entry(new, Some(cut.reason), Some(cut.after)) }]
            }
            Decision::Evicted(batch) => (batch.results.iter())
                .map(|old| {
                    let (result_seq, result) = results.get(&old.call).copied().unzip();
                    Entry { result_seq, ..entry(result, Some(old.reason), Some(old.after)) }
                })
                .collect(),
            Decision::Condensed(condensing) => {
                let outline = entry(None, Some(condensing.reason), Some(condensing.outline));
                vec![Entry { before: outline.after + condensing.freed, ..outline }]
            }
            Decision::Steered { note, .. }
            | Decision::BroughtBack { note, .. }
            | Decision::Hinted { note }
            | Decision::BudgetWarned { note, .. }
            | Decision::LoopNoted { note, .. } => {
                vec![entry(None, None, Some(*note))]
            }
            Decision::Cached { reason, .. } | Decision::CachingStopped { reason } => {
                vec![entry(None, Some(*reason), None)]
            }
            Decision::Refused(_) | Decision::Raised(_) => {
                let verb = if matches!(decision, Decision::Refused(_)) { "refused: " } else { "" };
                let label = Some(format!("{verb}{}", crate::describe::governor_decision(decision)));
                vec![Entry { label, ..entry(None, None, None) }]
            }
            Decision::CompactionRequested { .. } => vec![entry(None, None, None)],
            Decision::Metered { .. }
            | Decision::Rearmed { .. }
            | Decision::Accepted {}
            | Decision::Suspended(_)
            | Decision::Reinstated {}
            | Decision::Withdrawn {}
            | Decision::SizeSuspected {}
            | Decision::SizeRuledOut {}
            | Decision::Restored(_)
            | Decision::RestorationDeferred {}
            | Decision::HandedBack { .. }
            | Decision::SizeReported { .. }
            | Decision::ReasoningRemoved { .. }
            | Decision::BackedOff { .. }
            | Decision::Failed { .. } => Vec::new(),
        }
    }
}
