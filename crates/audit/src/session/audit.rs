//! A session's steps with the requests that it is charged with, from which every figure is worked out.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use governor_core::decision::Reason;
use governor_core::fact::{Message, Setup, ToolResult};
use governor_core::input::Ability;
use governor_core::policy::Prices;
use governor_core::state::{ItemNo, Rates};
use governor_core::text::{Archive, Digest, TextRef};
use governor_core::{Decimal, Fact, ItemId, ModelProfile, PolicyTable, SessionId, State, Timestamp, Tokens};
use governor_engine::exchange::Purpose;
use governor_engine::{BilledRequest, History};
use serde_json::Value;

use super::cost::RequestPrices;
use super::figures::Figures;
use super::kinds::Obstacle;
use super::pass;
use super::pass::host_compaction::compaction_limit;
use super::rows::{About, Rows};
use super::step::{SideExchange, Step, mark_resent_results};
use crate::bill::SessionBill;
use crate::labels::call_label;
use crate::prices::PriceList;

static BUILT_IN: LazyLock<PolicyTable> = LazyLock::new(governor_hosts::policies);

/// One session, ready to be measured.
pub struct Audit<'a> {
    pub(super) bill: &'a SessionBill,
    pub(super) prices: &'a PriceList,
    /// The prices that its policy states, if it was governed live or is a what-if.
    pub(super) stated_prices: BTreeMap<String, Prices>,
    /// A price for cache reads in place of each model's own.
    pub(super) read_price: Option<Decimal>,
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
    /// The prompt size above which the host compacts.
    pub(super) compaction_limit: Tokens,
    /// The provider reported no usage, so sizes are worked out from text.
    pub(super) is_estimated: bool,
    /// It has been decided anew, and its usage is the estimate of what a live governor's session would have used
    /// without that governor.
    pub(super) is_restated: bool,
    /// It has been decided anew under a policy that was asked for.
    pub(super) is_what_if: bool,
    /// If a filter has left requests out, the event of each reply, and whether its request is in the report.
    pub(super) chosen_replies: BTreeMap<u64, bool>,
    /// Reports may include source text, paths and commands.
    pub(super) shows_text: bool,
    pub(super) rows: OnceCell<Rows>,
}

impl<'a> Audit<'a> {
    /// The audit of a session as it was recorded.
    pub fn new(bill: &'a SessionBill, history: &'a History<'_>, prices: &'a PriceList) -> Self {
        Self::of_steps(bill, prices, Self::steps_of(history), history)
    }

    fn steps_of(history: &'a History<'_>) -> Vec<Step<'a>> {
        let mut steps = Vec::<Step<'a>>::new();
        let mut follows_search = false;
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
                    for step in reply {
                        step.measured_change = Some(exchange.details.change);
                    }
                }
                governor_engine::Fact::Exchange(exchange) if exchange.details.purpose == Purpose::Side => {
                    if let Some(step) =
                        steps.last_mut().filter(|step| matches!(*step.fact, Fact::SideRequest(_)))
                    {
                        let sent = SideExchange { is_edited: exchange.is_edited(), sizes: exchange.sizes };
                        step.side_exchange.get_or_insert(sent);
                    }
                }
                _ => {}
            }
        }
        steps
    }

    pub(super) fn of_steps(
        bill: &'a SessionBill,
        prices: &'a PriceList,
        mut steps: Vec<Step<'a>>,
        archive: &'a dyn Archive,
    ) -> Self {
        mark_resent_results(&mut steps);
        let mut end = State::default();
        let mut recalls = BTreeSet::new();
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
        let has_usage = bill.all_requests().any(|request| request.usage.prompt() > Tokens(0));
        let mut audit = Self {
            bill,
            prices,
            stated_prices: bill.prices.clone(),
            read_price: None,
            archive,
            made: BTreeMap::new(),
            rates: end.rates(model),
            model: model.to_owned(),
            recalls,
            compaction_limit: Tokens(0),
            is_estimated: !has_usage,
            is_restated: false,
            is_what_if: false,
            chosen_replies: chosen_replies(bill),
            shows_text: true,
            rows: OnceCell::new(),
            end,
            steps,
        };
        audit.compaction_limit = compaction_limit(&audit);
        audit
    }

    /// The rows of its one pass.
    pub fn rows(&self) -> &Rows {
        self.rows.get_or_init(|| pass::run(self))
    }

    pub(crate) fn into_rows(mut self) -> Rows {
        self.rows.take().unwrap_or_else(|| pass::run(&self))
    }

    /// The figures of the requests in its bill.
    pub fn figures(&self) -> Figures<'_> {
        Figures::with_read_price(self.rows(), self.bill, self.prices, self.read_price)
    }

    /// Leaves source text, paths and commands out of everything that this audit reports.
    pub fn without_text(self) -> Self {
        Self { shows_text: false, ..self }
    }

    /// The session's id.
    pub fn session(&self) -> &SessionId {
        &self.bill.id
    }

    pub(crate) fn spawned_by(&self) -> Option<&SessionId> {
        self.bill.spawned_by()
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
        self.prices.catalogue().profile(&self.model)
    }

    /// The time of the first event.
    pub fn started(&self) -> Timestamp {
        self.steps.first().map_or_else(Timestamp::default, |step| step.at)
    }

    /// The step that brought an item. Items are numbered by their facts, from 1.
    pub(super) fn step_of(&self, item: ItemNo) -> Option<&Step<'a>> {
        self.steps.get(usize::try_from(item.0).ok()?.checked_sub(1)?)
    }

    /// Whether an event is in the time and of the model that a filter has chosen. It goes with the next reply.
    pub(super) fn shows_event(&self, seq: u64) -> bool {
        let next = self.chosen_replies.range(seq..).next().or(self.chosen_replies.last_key_value());
        next.is_none_or(|(_, is_chosen)| *is_chosen)
    }

    pub(super) fn prices_of(&self, request: &BilledRequest) -> RequestPrices {
        RequestPrices::new(self.prices, &self.stated_prices, request).with_read_price(self.read_price)
    }

    /// The reply at step `index`, and the further messages of a reply that its own results interrupted.
    pub(super) fn reply_parts(&self, index: usize) -> impl Iterator<Item = &Message> {
        let goes_on = |step: &&Step<'_>| match step.reply() {
            Some(part) => !self.is_estimated && part.usage.is_none_or(|usage| usage.prompt() == Tokens(0)),
            None => !matches!(*step.fact, Fact::Request(_)),
        };
        let first = self.steps[index].reply();
        let rest = first.into_iter().flat_map(move |_| self.steps[index + 1..].iter().take_while(goes_on));
        first.into_iter().chain(rest.filter_map(Step::reply))
    }

    /// Whether the reply at step `index` does nothing but ask for hidden text.
    pub(super) fn only_recalls(&self, index: usize) -> bool {
        let mut calls = self.reply_parts(index).flat_map(|part| &part.calls).peekable();
        calls.peek().is_some() && calls.all(|call| self.recalls.contains(&call.call))
    }

    /// What the host of an imported session could do under `governor run`; `None` if the session ran live.
    pub fn abilities_under_run(&self) -> Option<BTreeSet<Ability>> {
        let setup = self.setup();
        setup.imported.then(|| &setup.can | &Ability::OF_PROXY.into())
    }

    pub(super) fn about(&self) -> About {
        const SAMPLE_BYTES: u64 = 1 << 30;
        let setup = self.setup();
        About {
            model: self.model.clone(),
            started: self.started(),
            phase: setup.phase.clone(),
            has_own_policy: setup.policy != *BUILT_IN.get(&setup.phase),
            mode: setup.mode,
            is_imported: setup.imported,
            was_ever_live: false,
            is_estimated: self.is_estimated || self.is_restated,
            is_what_if: self.is_what_if,
            lacks_run_estimate: self.abilities_under_run().is_some_and(|can| can != setup.can),
            obstacle: self.obstacle(),
            tokens_per_byte: self.rates.tokens(SAMPLE_BYTES).0 as f64 / SAMPLE_BYTES as f64,
        }
    }

    fn obstacle(&self) -> Obstacle {
        let setup = self.setup();
        let mut replies =
            self.steps.iter().filter_map(Step::reply).filter(|reply| !reply.inherited).peekable();
        if !setup.policy.enabled {
            Obstacle::PolicyIsOff
        } else if self.end.is_switched_off() {
            Obstacle::SwitchedOff
        } else if replies.peek().is_none() {
            Obstacle::NoReply
        } else if !self.steps.iter().any(|step| step.fact.result().is_some()) {
            Obstacle::NoToolCalls
        } else if !setup.can.contains(&Ability::Recall) {
            Obstacle::NoRecallTool
        } else {
            Obstacle::NothingPaid
        }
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
        Some(call_label(&self.setup().policy, tool, &arguments))
    }
}

fn chosen_replies(bill: &SessionBill) -> BTreeMap<u64, bool> {
    if bill.filtered_out.is_empty() {
        return BTreeMap::new();
    }
    let chosen = bill.requests.iter().map(|request| (request, true));
    let all = chosen.chain(bill.filtered_out.iter().map(|request| (request, false)));
    all.filter(|(request, _)| request.is_reply())
        .filter_map(|(request, is_chosen)| Some((request.seq?, is_chosen)))
        .collect()
}
