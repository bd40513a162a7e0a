//! Where the tokens went.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::input::{Role, Usage};
use governor_core::{Fact, Tokens};
use serde::Serialize;

use super::audit::Audit;
use super::avoidable::Avoidable;
use super::breaks::{CacheBreaks, CacheWatch};
use super::composition::Composition;
use super::cost::Bill;
use super::ranking::rank;
use super::results::{Carried, Repeats, ResultAccounts, ToolUse};
use super::step::{PaidRequest, Step};
use super::tracker::ContextTracker;
use governor_engine::BilledRequest;

/// The figures of one session as it ran, or the sum of several.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// Model requests.
    pub requests: u64,
    /// The requests whose size the provider did not report.
    pub estimated_requests: u64,
    /// The prompts that the user wrote and the agent answered.
    pub prompts: u64,
    /// Tool results.
    pub tool_results: u64,
    /// Compactions by the host.
    pub compactions: u64,
    /// What the provider reported, and nothing else.
    pub usage: Usage,
    /// The largest prompt.
    pub peak: Tokens,
    /// All prompts together.
    pub sent: Tokens,
    /// The price of the requests.
    pub bill: Bill,
    /// `sent`, by kind.
    pub kinds: Composition,
    /// Results, by tool.
    pub tools: BTreeMap<String, ToolUse>,
    /// The requests that found much less in the cache than the one before had sent.
    pub cache_breaks: CacheBreaks,
    /// The ten largest results.
    pub largest: Vec<Carried>,
    /// The ten results that cost most to carry.
    pub costliest: Vec<Carried>,
    /// Files that were read again, and commands and searches that were run again.
    pub repeats: Repeats,
    /// Tool definitions by name, where the proxy recorded them. `results` counts the definitions.
    #[serde(skip)]
    pub definitions: BTreeMap<String, ToolUse>,
    /// What a change would have avoided.
    #[serde(skip)]
    pub(crate) avoidable: Avoidable,
    /// The requests whose recorded text is much more than the provider counted.
    #[serde(skip)]
    pub pruned_requests: u64,
}

/// Estimates of a text's size can be a fifth too high. A larger excess means that something pruned the prompt.
const PRUNED_BELOW: f64 = 0.75;

impl AddAssign for Profile {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.estimated_requests += other.estimated_requests;
        self.prompts += other.prompts;
        self.tool_results += other.tool_results;
        self.compactions += other.compactions;
        self.usage = self.usage + other.usage;
        self.peak = self.peak.max(other.peak);
        self.sent += other.sent;
        self.bill += other.bill;
        self.kinds += other.kinds;
        for (tool, used) in other.tools {
            *self.tools.entry(tool).or_default() += used;
        }
        self.cache_breaks += other.cache_breaks;
        self.largest.extend(other.largest);
        rank(&mut self.largest, |result| result.size);
        self.costliest.extend(other.costliest);
        rank(&mut self.costliest, |result| (result.cost.known_usd, result.sent));
        self.repeats += other.repeats;
        for (tool, defined) in other.definitions {
            *self.definitions.entry(tool).or_default() += defined;
        }
        self.avoidable += other.avoidable;
        self.pruned_requests += other.pruned_requests;
    }
}

impl Audit<'_> {
    /// Where the tokens went.
    pub fn profile(&self) -> Profile {
        let mut profile = Profile { usage: self.billing.usage(), ..Profile::default() };
        let (mut context, mut accounts) = (ContextTracker::new(self), ResultAccounts::default());
        let (mut cache, mut turns) = (CacheWatch::new(self), Turns::default());
        for step in &self.steps {
            if let Some(PaidRequest { prices, actual, .. }) = step.paid.as_ref().filter(|_| step.is_counted) {
                let (size, bill) = (actual.prompt(), prices.bill(actual));
                let measured = context.measure(Some(size));
                let parts =
                    if context.is_live() { measured.governed } else { measured.untouched }.fitted(size);
                let standing_cost = prices.cost_of_start(actual, parts.standing());
                let conversation_cost = prices.priced(bill.cached + bill.uncached - standing_cost.tokens);
                accounts.count_request(
                    measured.counted,
                    (standing_cost, parts.standing()),
                    (conversation_cost, size - parts.standing()),
                );
                profile.requests += 1;
                profile.estimated_requests += u64::from(self.estimated);
                profile.pruned_requests += u64::from(measured.counted < PRUNED_BELOW);
                profile.peak = profile.peak.max(size);
                profile.sent += size;
                profile.bill += bill;
                profile.kinds += parts;
            }
            cache.follow(step, &context, &mut profile.avoidable);
            profile.prompts += u64::from(turns.begins_at(step) && step.is_counted && !self.is_sub_agent);
            profile.tool_results += u64::from(step.is_counted && step.fact.result().is_some());
            profile.compactions += u64::from(step.is_counted && matches!(*step.fact, Fact::Compacted(_)));
            for change in context.advance(step) {
                accounts.follow(&change, context.is_live());
            }
        }
        for (usage, prices) in self.other_requests() {
            profile.sent += usage.prompt();
            profile.bill += prices.bill(&usage);
            profile.kinds.unrecorded += usage.prompt();
            profile.kinds.detail.other_requests += usage.prompt();
        }
        // A request that was aborted has no usage, and is a request all the same.
        profile.requests = profile.requests.max(self.billing.requests.iter().map(BilledRequest::count).sum());
        profile.cache_breaks = cache.finish();
        self.find_avoidable(&mut profile.avoidable);
        accounts.finish(self, &mut profile);
        profile
    }
}

/// Finds the first reply to each prompt. A host adds user messages of its own, but those come with a prompt or
/// between a call and the next reply.
#[derive(Default)]
struct Turns {
    is_in_tool_loop: bool,
    is_prompted: bool,
}

impl Turns {
    fn begins_at(&mut self, step: &Step<'_>) -> bool {
        let Fact::Message(message) = &*step.fact else { return false };
        self.is_prompted |= message.role == Role::User && !self.is_in_tool_loop;
        if message.role != Role::Assistant {
            return false;
        }
        self.is_in_tool_loop = !message.calls.is_empty();
        std::mem::take(&mut self.is_prompted) && !message.inherited
    }
}
