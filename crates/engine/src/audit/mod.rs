//! Where a session's context and money went, and what a policy made of them. Nothing here writes.
//!
//! An [`Audit`] gives the [`Profile`] of the session as it ran and the [`Outcome`] of its decisions. Under a
//! [`Scenario`] it becomes the audit of the same inputs decided anew. `docs/audit.md` explains the method.

mod breaks;
mod composition;
mod cost;
mod estimate;
mod observed;
mod outcome;
mod profile;
mod requests;
mod results;
mod savings;
#[cfg(test)]
mod tests;
mod timeline;
mod tracker;
mod visible_facts;
mod whatif;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use governor_core::decision::{Condensation, Reason};
use governor_core::fact::{Setup, ToolResult};
use governor_core::input::{Mode, Usage};
use governor_core::state::{ItemNo, Rates};
use governor_core::text::{Archive, Digest, TextRef};
use governor_core::{Decimal, Decision, Fact, ItemId, SessionId, State, Timestamp, Tokens};
use serde_json::Value;

use crate::exchange::{PrefixChange, Purpose};
use crate::{BilledRequest, History, RequestKind, Rollup};
pub use breaks::{BreakCause, CacheBreak, CacheBreaks};
pub use composition::{Composition, Detail};
pub use cost::{Bill, Cost};
#[doc(hidden)]
pub use cost::{PriceSource, Quote};
pub use observed::Observed;
pub use outcome::{Misses, Outcome, Side};
pub use profile::Profile;
use requests::PaidRequest;
pub use results::{Carried, Repeat, Repeats, ToolUse};
pub use savings::Saving;
pub use timeline::{Entry, Mark, Point};
pub use whatif::{Difference, Scenario, difference_at, first_difference};

/// The arguments that say most about a call to a tool that the policy does not know, the best first.
const TELLING_ARGUMENTS: [&str; 8] =
    ["description", "url", "query", "file_path", "filePath", "path", "command", "prompt"];
const LABEL_BYTES: usize = 56;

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
    /// The rates of the model that served most requests, as learned from the whole session.
    rates: Rates,
    model: String,
    /// The calls by which a governed agent got hidden text back.
    recalls: BTreeSet<ItemId>,
    billing: Billing<'a>,
    /// The usage in `steps` is not the provider's.
    estimated: bool,
    /// Reports may include source text, paths and commands.
    shows_text: bool,
}

/// Which requests a session is charged with, and at what prices.
#[derive(Clone)]
struct Billing<'a> {
    requests: Arc<[BilledRequest]>,
    prices: Option<&'a dyn PriceSource>,
    /// A price for cache reads in place of each model's own.
    read_price: Option<Decimal>,
}

impl Billing<'_> {
    /// The requests that a session made by itself, at the prices that it records.
    fn of_steps(steps: &[Step<'_>]) -> Self {
        let mut rollup = Rollup::default();
        steps.iter().for_each(|step| rollup.add_governed(Some(step.seq), step.at, &step.fact));
        rollup.requests.retain(|request| request.kind != RequestKind::Inherited);
        Self { requests: rollup.requests.into(), prices: None, read_price: None }
    }

    /// What the provider reported for them.
    fn usage(&self) -> Usage {
        self.requests.iter().fold(Usage::default(), |sum, request| sum + request.usage)
    }
}

/// A fact with its decisions.
struct Step<'a> {
    seq: u64,
    at: Timestamp,
    fact: Cow<'a, Fact>,
    decisions: Vec<Decision>,
    /// The request that this fact accounts for. It was made before the fact took effect.
    paid: Option<PaidRequest>,
    /// For a reply that came through the proxy, how the host had changed the start of its request, if it had.
    measured_change: Option<Option<PrefixChange>>,
    /// For a recall, it is the answer to a search.
    answers_search: bool,
    /// For a request, its stated size had nothing been governed.
    untouched_size: Option<Tokens>,
}

impl<'a> Step<'a> {
    fn new(seq: u64, at: Timestamp, fact: Cow<'a, Fact>, decisions: Vec<Decision>) -> Self {
        Self {
            seq,
            at,
            fact,
            decisions,
            paid: None,
            measured_change: None,
            answers_search: false,
            untouched_size: None,
        }
    }

    fn result(&self) -> Option<&ToolResult> {
        match &*self.fact {
            Fact::ToolResult(result) => Some(result),
            _ => None,
        }
    }

    fn condensing(&self) -> Option<&Condensation> {
        self.decisions.iter().find_map(|decision| match decision {
            Decision::Condensed(condensing) => Some(condensing),
            _ => None,
        })
    }

    /// If the governor changed text here that the model had already seen, the reason why it did so now.
    fn edit_reason(&self) -> Option<Reason> {
        self.decisions.iter().find_map(|decision| match decision {
            Decision::Condensed(condensing) => Some(condensing.reason),
            Decision::Evicted(eviction) => Some(eviction.reason),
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
        let steps = Self::steps_of(history);
        Self::of_steps(session, Billing::of_steps(&steps), steps, history)
    }

    /// The same, but the session is charged with exactly these requests, at these prices.
    #[doc(hidden)]
    pub fn charged(
        session: SessionId,
        history: &'a History<'_>,
        requests: &[BilledRequest],
        prices: &'a dyn PriceSource,
    ) -> Self {
        let billing = Billing { requests: requests.into(), prices: Some(prices), read_price: None };
        Self::of_steps(session, billing, Self::steps_of(history), history)
    }

    fn steps_of(history: &'a History<'_>) -> Vec<Step<'a>> {
        let (mut steps, mut follows_search) = (Vec::<Step<'a>>::new(), false);
        for turn in history.turns() {
            match &turn.fact {
                crate::Fact::Governor(fact) => {
                    let step = Step::new(turn.seq, turn.at, Cow::Borrowed(fact), turn.governor_decisions());
                    steps.push(Step { answers_search: std::mem::take(&mut follows_search), ..step });
                }
                crate::Fact::Searched(_) => follows_search = true,
                // An exchange is recorded just after its reply.
                crate::Fact::Exchange(exchange) if exchange.details.purpose == Purpose::Turn => {
                    let reply =
                        steps.iter_mut().rev().take_while(|step| !matches!(*step.fact, Fact::Request(_)));
                    reply.for_each(|step| step.measured_change = Some(exchange.details.change));
                }
                _ => {}
            }
        }
        steps
    }

    fn of_steps(
        session: SessionId,
        billing: Billing<'a>,
        steps: Vec<Step<'a>>,
        archive: &'a dyn Archive,
    ) -> Self {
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
        let has_usage = |step: &Step<'_>| matches!(&*step.fact, Fact::Message(reply) if reply.usage.is_some_and(|usage| usage.prompt() > Tokens(0)));
        let mut audit = Self {
            session,
            archive,
            made: BTreeMap::new(),
            rates: end.rates(model),
            model: model.to_owned(),
            recalls,
            estimated: !steps.iter().any(has_usage) && billing.usage().prompt() == Tokens(0),
            billing,
            shows_text: true,
            end,
            steps,
        };
        audit.find_requests();
        audit
    }

    /// Leaves source text, paths and commands out of everything that this audit reports.
    pub fn without_text(self) -> Self {
        Self { shows_text: false, ..self }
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
        let arguments = self.shows_text.then(|| self.arguments(&result.input))??;
        let label = self.setup().policy.label_of(&result.tool, &arguments);
        let telling =
            TELLING_ARGUMENTS.iter().find_map(|name| arguments[name].as_str()?.trim().lines().next());
        Some(match telling.filter(|_| label == result.tool) {
            Some(line) if line.len() > LABEL_BYTES => {
                format!("{label} {}…", &line[..line.floor_char_boundary(LABEL_BYTES)])
            }
            Some(line) => format!("{label} {line}"),
            None => label,
        })
    }
}

/// Keeps the items with the greatest keys, the greatest first. Equal ones stay in their order.
fn rank<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    items.sort_by_key(|item| std::cmp::Reverse(key(item)));
    items.truncate(RANKED);
}
