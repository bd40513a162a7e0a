//! A session's steps with the requests that it is charged with, from which every figure is worked out.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use governor_core::decision::Reason;
use governor_core::fact::{Setup, ToolResult};
use governor_core::input::Usage;
use governor_core::state::{ItemNo, Rates};
use governor_core::text::{Archive, Digest, TextRef, abridged};
use governor_core::{Decimal, Fact, ItemId, ModelProfile, SessionId, State, Timestamp, Tokens};
use serde_json::Value;

use super::step::Step;
use crate::{PriceList, SessionBill};
use governor_engine::exchange::Purpose;
use governor_engine::{BilledRequest, History};

/// The arguments that say most about a call to a tool that the policy does not know, the best first.
const TELLING_ARGUMENTS: [&str; 8] =
    ["description", "url", "query", "file_path", "filePath", "path", "command", "prompt"];
const LABEL_BYTES: usize = 56;

/// One session, ready to be measured.
pub struct Audit<'a> {
    pub(super) session: SessionId,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) archive: &'a dyn Archive,
    /// The replacements that a what-if made, which no journal holds.
    pub(super) made: BTreeMap<Digest, Arc<str>>,
    /// The state after the last step.
    pub(super) end: State,
    /// The rates of the model that served most requests, as learned from the whole session.
    pub(super) rates: Rates,
    pub(super) model: String,
    /// The calls by which a governed agent got hidden text back.
    pub(super) recalls: BTreeSet<ItemId>,
    pub(super) billing: Billing<'a>,
    pub(super) is_sub_agent: bool,
    /// The prompt size above which the host compacts.
    pub(super) compaction_limit: Tokens,
    /// The usage in `steps` is not the provider's.
    pub(super) estimated: bool,
    /// Reports may include source text, paths and commands.
    pub(super) shows_text: bool,
}

/// Which requests a session is charged with, and at what prices.
#[derive(Clone)]
pub(super) struct Billing<'a> {
    pub(super) requests: Arc<[BilledRequest]>,
    /// The requests that a filter has left out of the report. They still shape the context and the cache.
    pub(super) filtered_out: Arc<[BilledRequest]>,
    pub(super) prices: &'a PriceList,
    /// A price for cache reads in place of each model's own.
    pub(super) read_price: Option<Decimal>,
}

impl Billing<'_> {
    /// What the provider reported for them.
    pub(super) fn usage(&self) -> Usage {
        self.requests.iter().fold(Usage::default(), |sum, request| sum + request.usage)
    }
}

impl<'a> Audit<'a> {
    /// The audit of a session as it was recorded. It is charged with exactly the requests of its bill.
    pub fn new(bill: &SessionBill, history: &'a History<'_>, prices: &'a PriceList) -> Self {
        let (requests, filtered_out) = (bill.requests[..].into(), bill.filtered_out[..].into());
        let billing = Billing { requests, filtered_out, prices, read_price: None };
        Self {
            is_sub_agent: bill.is_sub_agent,
            ..Self::of_steps(bill.id.clone(), billing, Self::steps_of(history), history)
        }
    }

    fn steps_of(history: &'a History<'_>) -> Vec<Step<'a>> {
        let (mut steps, mut follows_search) = (Vec::<Step<'a>>::new(), false);
        for turn in history.turns() {
            match &turn.fact {
                governor_engine::Fact::Governor(fact) => {
                    let step = Step::new(turn.seq, turn.at, Cow::Borrowed(fact), turn.governor_decisions());
                    steps.push(Step { answers_search: std::mem::take(&mut follows_search), ..step });
                }
                governor_engine::Fact::Searched(_) => follows_search = true,
                // An exchange is recorded just after its reply.
                governor_engine::Fact::Exchange(exchange) if exchange.details.purpose == Purpose::Turn => {
                    let reply =
                        steps.iter_mut().rev().take_while(|step| !matches!(*step.fact, Fact::Request(_)));
                    reply.for_each(|step| step.measured_change = Some(exchange.details.change));
                }
                _ => {}
            }
        }
        steps
    }

    pub(super) fn of_steps(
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
                    if end.is_governed()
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
            is_sub_agent: false,
            compaction_limit: Tokens(0),
            shows_text: true,
            end,
            steps,
        };
        audit.find_requests();
        audit.mark_filtered_steps();
        audit.compaction_limit = audit.find_compaction_limit();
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

    /// That model's entry in the catalogue.
    pub fn model_profile(&self) -> ModelProfile {
        self.billing.prices.catalogue().profile(&self.model)
    }

    /// The time of the first event.
    pub fn started(&self) -> Timestamp {
        self.steps.first().map_or_else(Timestamp::default, |step| step.at)
    }

    /// The step that brought an item. Items are numbered by their facts, from 1.
    pub(super) fn step_of(&self, item: ItemNo) -> Option<&Step<'a>> {
        self.steps.get(usize::try_from(item.0).ok()?.checked_sub(1)?)
    }

    pub(super) fn is_counted(&self, item: ItemNo) -> bool {
        self.step_of(item).is_none_or(|step| step.is_counted)
    }

    pub(super) fn text(&self, text: &TextRef) -> Option<Arc<str>> {
        self.made.get(&text.sha256).cloned().or_else(|| self.archive.text(&text.sha256))
    }

    pub(super) fn arguments(&self, input: &TextRef) -> Option<Value> {
        Some(serde_json::from_str(&self.text(input)?).unwrap_or_default())
    }

    /// A result's call in a few words, unless its text is forgotten or must not be quoted.
    pub(super) fn label(&self, result: &ToolResult) -> Option<String> {
        self.label_of_call(&result.tool, &result.input)
    }

    pub(super) fn label_of_call(&self, tool: &str, input: &TextRef) -> Option<String> {
        let arguments = self.shows_text.then(|| self.arguments(input))??;
        let label = self.setup().policy.label_of(tool, &arguments);
        let telling =
            TELLING_ARGUMENTS.iter().find_map(|name| arguments[name].as_str()?.trim().lines().next());
        Some(match telling.filter(|_| label == tool) {
            Some(line) => format!("{label} {}", abridged(line, LABEL_BYTES)),
            None => label,
        })
    }
}
