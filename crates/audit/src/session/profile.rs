//! Where the tokens went.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::Tokens;
use governor_core::input::Usage;
use serde::Serialize;

use super::avoidable::Avoidable;
use super::breaks::CacheBreaks;
use super::composition::Composition;
use super::cost::Bill;
use super::figures::Figures;
use super::kinds::Ending;
use super::ranking::rank;
use super::results::{Carried, Repeats, ToolUse};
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
    /// The calls that failed.
    pub failed_calls: u64,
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
        self.failed_calls += other.failed_calls;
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

impl Figures<'_> {
    /// Where the tokens went. The calls that it names have no labels yet.
    pub fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        for row in self.requests() {
            profile.requests += 1;
            profile.estimated_requests += u64::from(self.rows.about.is_estimated);
            profile.pruned_requests += u64::from(row.carrying.counted < PRUNED_BELOW);
            profile.peak = profile.peak.max(row.size);
            profile.sent += row.size;
            profile.bill += row.bill;
            profile.kinds += Composition::from(row.parts);
        }
        for activity in self.activities() {
            profile.tool_results += activity.tool_results;
            profile.compactions += activity.compactions;
        }
        for request in &self.other_requests {
            let size = request.usage.prompt();
            profile.sent += size;
            profile.bill += request.bill;
            profile.kinds.unrecorded += size;
            profile.kinds.detail.other_requests += size;
        }
        let billed = &self.bill.requests;
        profile.usage = billed.iter().fold(Usage::default(), |sum, request| sum + request.usage);
        // A request that was aborted has no usage, and is a request all the same.
        profile.requests = profile.requests.max(billed.iter().map(BilledRequest::count).sum());
        for prompt in self.rows.prompts.iter().filter(|prompt| !prompt.is_inherited) {
            let is_answered = prompt.message.is_some() && prompt.ending != Ending::Unanswered;
            profile.prompts +=
                u64::from(is_answered && !self.bill.is_sub_agent && self.counts_event(prompt.start));
            profile.failed_calls +=
                prompt.failures.iter().filter(|it| self.counts_event(it.call)).count() as u64;
        }
        profile.cache_breaks = self.cache_breaks();
        let results = self.results();
        profile.tools = results.by_tool(false);
        profile.definitions = results.by_tool(true);
        profile.largest = results.largest();
        profile.costliest = results.costliest();
        profile.repeats = results.repeats();
        profile.avoidable = self.avoidable(&results);
        profile
    }
}
