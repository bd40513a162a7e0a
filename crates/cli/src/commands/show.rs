//! `governor show`.

use std::time::Duration;

use governor_core::decision::{Eviction, Reason, Replacement, Rule};
use governor_core::fact::Setup;
use governor_core::input::Mode;
use governor_core::text::TextRef;
use governor_engine::instructions::Publication;
use governor_engine::planning::{Compaction, PlanAnswer};
use governor_engine::{Access, Body, Decision, Engine, Error, Event, Fact};
use serde::Serialize;
use serde_json::{Map, Value};
use similar::TextDiff;

use super::log;
use crate::app::App;
use crate::failure::{Outcome, Status};
use crate::format::bytes;
use crate::terminal::{Out, inline};

/// After this long a diff settles for a coarser one.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

const FORGOTTEN: &str = "(the text was forgotten)";

/// Explain one event: its rule, its reason, the policy behind it, and a diff
///
/// An input is shown with the decisions that it caused.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An id, a unique prefix, or `last`
    session: String,
    /// The event's number, from `governor log`
    seq: u64,
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(skip)]
    headline: String,
    /// Labelled sentences.
    notes: Vec<(&'static str, String)>,
    /// The policy values that bear on it.
    policy: Map<String, Value>,
    /// Texts and diffs.
    texts: Vec<String>,
}

impl Args {
    pub(crate) fn run(self, app: &App, out: &mut Out) -> Outcome {
        let engine = app.open(Access::ReadOnly)?;
        let id = engine.find_session(&self.session)?.id;
        let state = engine.state_at(&id, self.seq)?;
        let events = engine.events(&id, 0).collect::<Result<Vec<_>, _>>()?;
        let chosen = events
            .iter()
            .find(|event| event.seq == self.seq)
            .ok_or(Error::UnknownEvent(id.clone(), self.seq))?;
        let belongs = |event: &&Event| {
            event.seq == self.seq || event.cause == Some(self.seq) || Some(event.seq) == chosen.cause
        };

        for event in events.iter().filter(belongs) {
            let body = event.body(&id)?;
            let (headline, policy) = (log::line(event, &body), Map::new());
            let mut explained = Explained { event, headline, notes: Vec::new(), policy, texts: Vec::new() };
            let mut explainer =
                Explainer { engine: &engine, setup: state.governor().setup(), out: &mut explained };
            match &body {
                Body::Fact(Fact::Governor(fact)) => explainer.fact(fact, event.seq == self.seq)?,
                Body::Decision(Decision::Governor(decision)) => explainer.decision(decision)?,
                Body::Fact(Fact::InstructionsRead(reading)) => {
                    for file in &reading.files {
                        explainer.out.notes.push(("file", explainer.text(&file.path)?));
                    }
                }
                Body::Fact(Fact::PlanAnswer(PlanAnswer { text: Some(text), .. }))
                | Body::Decision(Decision::PlanSummary(Compaction { summary: text, .. }))
                | Body::Decision(Decision::InstructionsPublished(Publication { text, .. })) => {
                    explainer.out.texts.push(explainer.text(text)?);
                }
                Body::Decision(Decision::ShadowCompiled(_)) => {
                    explained.notes.push(("whole", format!("governor shadow show {id} {}", event.seq)));
                }
                _ => explained.texts.push(event.payload.clone()),
            }
            if !app.json {
                explained.print(out)?;
            } else if event.seq >= self.seq {
                out.json(&explained)?;
            }
        }
        Ok(Status::Fine)
    }
}

impl Explained<'_> {
    fn print(&self, out: &mut Out) -> Outcome<()> {
        out.line(&self.headline)?;
        let policy = self.policy.iter().map(|(key, value)| ("policy", format!("{key} = {value}")));
        for (label, note) in self.notes.iter().cloned().chain(policy) {
            out.line(format_args!("       {label:<8}{}", inline(&note)))?;
        }
        self.texts.iter().try_for_each(|text| out.line(format_args!("\n{}", text.trim_end())))
    }
}

struct Explainer<'a, 'e> {
    engine: &'a Engine,
    setup: &'a Setup,
    out: &'a mut Explained<'e>,
}

impl Explainer<'_, '_> {
    fn fact(&mut self, fact: &governor_core::Fact, with_text: bool) -> Outcome<()> {
        use governor_core::Fact::*;
        let (calls, text) = match fact {
            ToolResult(result) => (vec![(&result.tool, &result.input)], Some(result.text)),
            Message(message) => {
                (message.calls.iter().map(|call| (&call.tool, &call.input)).collect(), message.text)
            }
            Compacted(compacted) => (Vec::new(), Some(compacted.summary)),
            Recall { text } => (Vec::new(), Some(*text)),
            Start(_) => {
                self.policy_values(|_| true);
                Default::default()
            }
            _ => Default::default(),
        };
        for (tool, input) in calls {
            self.out.notes.push(("call", format!("{tool} {}", self.text(input)?)));
        }
        if let Some(text) = text.filter(|_| with_text) {
            self.out.texts.push(self.text(&text)?);
        }
        Ok(())
    }

    fn decision(&mut self, decision: &governor_core::Decision) -> Outcome<()> {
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
                let sums =
                    format!("{} plain input tokens now, to save {} over {horizon} requests", cost.0, gain.0);
                self.out.notes.push(("cost", sums));
                for old in results {
                    let (size, reference) = (bytes(old.before.bytes), old.before.sha256.short());
                    let stub = self.text(&old.after)?;
                    self.out
                        .texts
                        .push(format!("- {} ({}): {size}, ref {reference}\n+ {stub}", old.call, old.reason));
                }
            }
            Steered { note, .. } => self.out.texts.push(self.text(note)?),
            _ => {}
        }
        if self.setup.mode == Mode::Shadow && !matches!(decision, Kept { .. }) {
            self.out.notes.push(("mode", "shadow: only proposed, so the model saw no change".to_owned()));
        }
        self.out.notes.push(("phase", self.setup.phase.clone()));
        self.policy_values(|key| settings_of(decision.rule()).contains(&key));
        Ok(())
    }

    fn reason(&mut self, reason: Reason) {
        self.out.notes.push(("reason", format!("{reason}: {}", reason.explanation())));
    }

    fn policy_values(&mut self, wanted: impl Fn(&str) -> bool) {
        if let Ok(Value::Object(values)) = serde_json::to_value(&self.setup.policy) {
            self.out.policy.extend(values.into_iter().filter(|(key, _)| wanted(key)));
        }
    }

    fn diff(&mut self, before: &TextRef, after: &TextRef) -> Outcome<()> {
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

    fn text(&self, reference: &TextRef) -> Outcome<String> {
        Ok(self.engine.text(reference)?.unwrap_or_else(|| FORGOTTEN.to_owned()))
    }
}

/// The policy keys that a rule reads; without a rule, those that could have shortened a result.
fn settings_of(rule: Option<Rule>) -> &'static [&'static str] {
    match rule {
        Some(Rule::Shed) => &["summaryKey", "summaryFile"],
        Some(Rule::Dedup) => &["dedup"],
        Some(Rule::Trim) => &["residentFields"],
        Some(Rule::Overlap) => &["overlap"],
        Some(Rule::Clamp) => &["toolBudgets"],
        Some(Rule::Evict) => &["evict", "editSignedThinking", "prices"],
        Some(Rule::Steer) => &["steerThreshold", "contextWindow", "rearm", "summaryFile"],
        Some(Rule::Compact) => &["compactThreshold", "steerThreshold", "contextWindow", "rearm"],
        Some(_) => &["contextWindow"],
        None => &["enabled", "dedup", "overlap", "toolBudgets"],
    }
}
