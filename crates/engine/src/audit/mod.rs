//! Where a session's context and money went, and what a policy made of them. Nothing here writes.
//!
//! An [`Audit`] gives the [`Profile`] of the session as it ran and the [`Outcome`] of its decisions. Under a
//! [`Scenario`] it becomes the audit of the same inputs decided anew. `docs/audit.md` explains the method.

mod breaks;
mod cost;
mod outcome;
mod profile;
mod requests;
mod results;
mod savings;
mod sight;
#[cfg(test)]
mod tests;
mod timeline;
mod twin;
mod view;
mod whatif;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use governor_core::decision::{Eviction, Reason};
use governor_core::fact::{Setup, ToolResult};
use governor_core::input::{Mode, Usage};
use governor_core::state::{ItemNo, Rates};
use governor_core::text::{Archive, Digest, TextRef};
use governor_core::{Decision, Fact, ItemId, SessionId, State, Timestamp, Tokens};
use serde_json::Value;

use crate::History;
pub use breaks::{BreakCause, CacheBreak, CacheBreaks};
pub use cost::{Bill, Cost};
pub use outcome::{Misses, Outcome, Side};
pub use profile::Profile;
use requests::Paid;
pub use results::{Carried, Repeat, Repeats, ToolUse};
pub use savings::Saving;
pub use timeline::{Entry, Mark, Point};
pub use view::Composition;
pub use whatif::{Difference, Scenario, first_difference};

/// How many items a ranking keeps.
const RANKED: usize = 10;

/// One session, ready to be measured.
pub struct Audit<'a> {
    session: SessionId,
    steps: Vec<Step<'a>>,
    archive: &'a dyn Archive,
    /// The replacements that a what-if made, which no journal holds.
    made: BTreeMap<Digest, Arc<str>>,
    /// The state after the last step.
    end: State,
    /// Those of the model that served most requests, as calibrated by the whole session.
    rates: Rates,
    model: String,
    /// The calls by which a governed agent got hidden text back.
    recalls: BTreeSet<ItemId>,
    reported: Usage,
    /// The usage in `steps` is not the provider's.
    estimated: bool,
    quotes: bool,
}

/// A fact with its decisions.
struct Step<'a> {
    seq: u64,
    at: Timestamp,
    fact: Cow<'a, Fact>,
    decisions: Vec<Decision>,
    /// The request that this fact accounts for. It was made before the fact took effect.
    paid: Option<Paid>,
    /// For a request, its stated size had nothing been governed.
    untouched_size: Option<Tokens>,
}

impl<'a> Step<'a> {
    fn new(seq: u64, at: Timestamp, fact: Cow<'a, Fact>, decisions: Vec<Decision>) -> Self {
        Self { seq, at, fact, decisions, paid: None, untouched_size: None }
    }

    fn result(&self) -> Option<&ToolResult> {
        match &*self.fact {
            Fact::ToolResult(result) => Some(result),
            _ => None,
        }
    }

    fn eviction(&self) -> Option<&Eviction> {
        self.decisions.iter().find_map(|decision| match decision {
            Decision::Evicted(eviction) => Some(eviction),
            _ => None,
        })
    }

    fn kept_for(&self, why: Reason) -> bool {
        self.decisions
            .iter()
            .any(|decision| matches!(decision, Decision::Kept { reason, .. } if *reason == why))
    }
}

impl<'a> Audit<'a> {
    /// The audit of a session as it was recorded.
    pub fn new(session: SessionId, history: &'a History<'_>) -> Self {
        let steps = history
            .governed()
            .map(|turn| Step::new(turn.seq, turn.at, Cow::Borrowed(turn.fact), turn.decisions));
        Self::of_steps(session, steps.collect(), history)
    }

    fn of_steps(session: SessionId, steps: Vec<Step<'a>>, archive: &'a dyn Archive) -> Self {
        let (mut end, mut recalls) = (State::default(), BTreeSet::new());
        let mut requests_by_model = BTreeMap::<&str, u64>::new();
        for step in &steps {
            end.evolve(step.at, &step.fact, &step.decisions);
            match &*step.fact {
                Fact::Request(request) => *requests_by_model.entry(&request.model).or_default() += 1,
                Fact::Message(reply) => {
                    reply.model.iter().for_each(|model| _ = requests_by_model.entry(model).or_default());
                }
                Fact::ToolResult(result)
                    if end.setup().mode == Mode::Govern
                        && (step.kept_for(Reason::Recalled) || step.kept_for(Reason::AskedAgain)) =>
                {
                    recalls.insert(result.call.clone());
                }
                _ => {}
            }
        }
        let model = requests_by_model.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default().0;
        let reported = end.totals().usage;
        let mut audit = Self {
            session,
            archive,
            made: BTreeMap::new(),
            rates: end.rates(model),
            model: model.to_owned(),
            recalls,
            reported,
            estimated: reported.prompt() == Tokens(0),
            quotes: true,
            end,
            steps,
        };
        audit.find_requests();
        audit
    }

    /// Leaves source text, paths and commands out of everything that this audit reports.
    pub fn without_text(self) -> Self {
        Self { quotes: false, ..self }
    }

    /// The session's id.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// What the decisions were made under.
    pub fn setup(&self) -> &Setup {
        self.end.setup()
    }

    /// The model that served most requests; empty if none was named.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The time of the first event.
    pub fn started(&self) -> Timestamp {
        self.steps.first().map_or_else(Timestamp::default, |step| step.at)
    }

    /// The step that brought an item. Items are numbered by their facts, from 1.
    fn step_of(&self, item: ItemNo) -> Option<&Step<'a>> {
        self.steps.get(usize::try_from(item.0).ok()?.checked_sub(1)?)
    }

    fn text(&self, text: &TextRef) -> Option<Arc<str>> {
        self.made.get(&text.sha256).cloned().or_else(|| self.archive.text(&text.sha256))
    }

    fn arguments(&self, input: &TextRef) -> Option<Value> {
        Some(serde_json::from_str(&self.text(input)?).unwrap_or_default())
    }

    /// A result's call in a few words, unless its text is forgotten or must not be quoted.
    fn label(&self, result: &ToolResult) -> Option<String> {
        let arguments = self.quotes.then(|| self.arguments(&result.input))??;
        Some(self.setup().policy.label_of(&result.tool, &arguments))
    }
}

/// Keeps the greatest few, greatest first, and equals in their order.
fn rank<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    items.sort_by_key(|item| std::cmp::Reverse(key(item)));
    items.truncate(RANKED);
}
