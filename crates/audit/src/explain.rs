//! Why one event went as it did.

use std::time::Duration;

use governor_core::decision::{Condensation, Eviction, Reason, Replacement, Rule};
use governor_core::fact::Setup;
use governor_core::input::Mode;
use governor_core::text::TextRef;
use governor_core::{SessionId, Tokens};
use governor_engine::instructions::Publication;
use governor_engine::planning::{Compaction, PlanAnswer};
use governor_engine::{AnyDecision, Body, Error, Event, Fact, Records};
use serde::Serialize;
use serde_json::{Map, Value};
use similar::TextDiff;

use crate::compaction;
use crate::labels::{bytes, count};

/// After this long a diff settles for a coarser one.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

const FORGOTTEN: &str = "(the text was forgotten)";
/// The keys of the policy that could have had a result shortened.
const SHORTENING_KEYS: &[&str] = &["enabled", "dedup", "overlap", "toolBudgets"];

/// An event with all that bears on it. This is a line of `show --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    /// The event.
    #[serde(flatten)]
    pub event: Event,
    /// Sentences, each with a label such as `rule` or `reason`.
    pub notes: Vec<(&'static str, String)>,
    /// The policy values that bear on it.
    pub policy: Map<String, Value>,
    /// Texts and diffs.
    pub texts: Vec<String>,
}

/// Explains event `seq`, after its cause if it is a decision, and before its decisions if it is an input.
pub fn explain(engine: &Records, session: &SessionId, seq: u64) -> Result<Vec<Explanation>, Error> {
    let state = engine.state_at(session, seq)?;
    let events = engine.events(session, 0).collect::<Result<Vec<_>, _>>()?;
    let cause = events.iter().find(|event| event.seq == seq).and_then(|event| event.cause);
    let belongs = |event: &&Event| event.seq == seq || event.cause == Some(seq) || Some(event.seq) == cause;

    let mut explanations = Vec::new();
    for event in events.iter().filter(belongs) {
        let mut out =
            Explanation { event: event.clone(), notes: Vec::new(), policy: Map::new(), texts: Vec::new() };
        let mut explainer = Explainer { engine, setup: state.governor().setup(), out: &mut out };
        match &event.body(session)? {
            Body::Fact(Fact::Governor(fact)) => {
                explainer.fact(fact, event.seq == seq)?;
                if let governor_core::Fact::Compacted(_) = fact {
                    out.notes.extend(compaction::losses(engine, session, event.seq)?);
                }
            }
            Body::Decision(AnyDecision::Governor(decision)) => explainer.decision(decision)?,
            Body::Fact(Fact::InstructionsRead(reading)) => {
                for file in &reading.files {
                    explainer.note("file", explainer.text(&file.path)?);
                }
            }
            Body::Fact(Fact::Searched(search)) => explainer.note("query", explainer.text(&search.query)?),
            Body::Fact(Fact::Exchange(exchange)) => {
                explainer.note("path", explainer.text(&exchange.path)?);
                if is_numbered(event, session) {
                    let number =
                        events.iter().filter(|other| other.seq <= seq && is_numbered(other, session)).count();
                    out.notes.push(("body", format!("governor request {session} {number} [--diff]")));
                }
            }
            Body::Fact(Fact::PlanAnswer(PlanAnswer { text: Some(text), .. }))
            | Body::Decision(AnyDecision::PlanSummary(Compaction { summary: text, .. }))
            | Body::Decision(AnyDecision::InstructionsPublished(Publication { text, .. })) => {
                explainer.out.texts.push(explainer.text(text)?);
            }
            Body::Decision(AnyDecision::ShadowCompiled(_)) => {
                out.notes.push(("whole", format!("governor shadow show {session} {}", event.seq)));
            }
            _ => out.texts.push(event.payload.clone()),
        }
        explanations.push(out);
    }
    Ok(explanations)
}

/// Whether an event is one of the exchanges that `governor request` counts.
fn is_numbered(event: &Event, session: &SessionId) -> bool {
    event.kind == "exchange"
        && matches!(event.body(session), Ok(Body::Fact(Fact::Exchange(exchange)))
            if exchange.details.purpose.is_numbered())
}

struct Explainer<'a> {
    engine: &'a Records,
    setup: &'a Setup,
    out: &'a mut Explanation,
}

impl Explainer<'_> {
    fn fact(&mut self, fact: &governor_core::Fact, with_text: bool) -> Result<(), Error> {
        let answered = fact.result().map(|result| (&result.tool, &result.input));
        for (tool, input) in fact.calls().iter().map(|call| (&call.tool, &call.input)).chain(answered) {
            self.note("call", format!("{tool} {}", self.text(input)?));
        }
        for call in fact.hosted_calls() {
            let output =
                call.output.map(|output| format!(", ref {}", output.sha256.short())).unwrap_or_default();
            self.note("hosted call", format!("{} {}{output}", call.tool, self.text(&call.input)?));
        }
        self.policy_values(|_| matches!(fact, governor_core::Fact::Start(_)));
        let recalled = if let governor_core::Fact::Recall { text, .. } = fact { Some(*text) } else { None };
        if let Some(text) = fact.text().map(|(_, text)| text).or(recalled)
            && with_text
        {
            self.out.texts.push(self.text(&text)?);
        }
        Ok(())
    }

    fn decision(&mut self, decision: &governor_core::Decision) -> Result<(), Error> {
        use governor_core::Decision::*;
        self.out
            .notes
            .extend(decision.rule().map(|rule| ("rule", format!("{rule}: {}", rule.explanation()))));
        match decision {
            Kept { reason, .. } => self.reason(*reason),
            Replaced(Replacement { reason, before, after, .. }) => {
                self.reason(*reason);
                self.diff(before, after)?;
            }
            Evicted(Eviction { reason, cost, gain, horizon, results, .. }) => {
                self.reason(*reason);
                self.cost(*cost, *gain, *horizon);
                for old in results {
                    let size = bytes(old.before.bytes);
                    let reference = old.before.sha256.short();
                    let stub = self.text(&old.after)?;
                    self.out
                        .texts
                        .push(format!("- {} ({}): {size}, ref {reference}\n+ {stub}", old.call, old.reason));
                }
            }
            Condensed(condensing) => {
                self.reason(condensing.reason);
                self.cost(condensing.cost, condensing.gain, condensing.horizon);
                let Condensation { freed, reasoning, items, outline, kept, .. } = condensing;
                let size = bytes(outline.bytes);
                let left = count(*items, "item");
                let stayed = count(kept.len(), "item");
                self.note(
                    "change",
                    format!("an outline of {size} stands for {left}, and {stayed} stay as they are"),
                );
                self.note("freed", format!("about {freed} tokens, of which {reasoning} are reasoning"));
                self.out.texts.push(self.text(outline)?);
            }
            Steered { note, .. }
            | BroughtBack { note, .. }
            | Hinted { note }
            | BudgetWarned { note, .. }
            | LoopNoted { note, .. } => self.out.texts.push(self.text(note)?),
            Cached { reason, .. } | CachingStopped { reason } | Failed { reason } => self.reason(*reason),
            Restored(restoration) => self.reason(restoration.reason),
            Metered { .. }
            | CompactionRequested { .. }
            | Rearmed { .. }
            | Accepted {}
            | Suspended(_)
            | Reinstated {}
            | Withdrawn {}
            | SizeSuspected {}
            | SizeRuledOut {}
            | RestorationDeferred {}
            | HandedBack { .. }
            | SizeReported { .. }
            | ReasoningRemoved { .. }
            | Refused(_)
            | Raised(_)
            | BackedOff { .. } => {}
        }
        if self.setup.mode == Mode::Shadow && !matches!(decision, Kept { .. } | Refused(_) | Raised(_)) {
            self.note("mode", "shadow mode: only proposed, so the model saw no change".to_owned());
        }
        self.note("phase", self.setup.phase.clone());
        let keys = decision.rule().map_or(SHORTENING_KEYS, Rule::policy_keys);
        self.policy_values(|key| keys.contains(&key));
        Ok(())
    }

    fn note(&mut self, label: &'static str, sentence: String) {
        self.out.notes.push((label, sentence));
    }

    fn cost(&mut self, Tokens(cost): Tokens, Tokens(gain): Tokens, horizon: u64) {
        self.note("cost", format!("{cost} plain input tokens now, to save {gain} over {horizon} requests"));
    }

    fn reason(&mut self, reason: Reason) {
        self.note("reason", format!("{reason}: {}", reason.explanation()));
    }

    fn policy_values(&mut self, wanted: impl Fn(&str) -> bool) {
        if let Ok(Value::Object(values)) = serde_json::to_value(&self.setup.policy) {
            self.out.policy.extend(values.into_iter().filter(|(key, _)| wanted(key)));
        }
    }

    fn diff(&mut self, before: &TextRef, after: &TextRef) -> Result<(), Error> {
        let Some((original, shown)) = self.engine.text(before)?.zip(self.engine.text(after)?) else {
            self.out.texts.push(FORGOTTEN.to_owned());
            return Ok(());
        };
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&original, &shown);
        let header = format!("original, ref {}", before.sha256.short());
        self.out
            .texts
            .push(diff.unified_diff().missing_newline_hint(false).header(&header, "shown").to_string());
        Ok(())
    }

    fn text(&self, reference: &TextRef) -> Result<String, Error> {
        Ok(self.engine.text(reference)?.unwrap_or_else(|| FORGOTTEN.to_owned()))
    }
}
