//! Where the tokens went.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::input::Usage;
use governor_core::{Fact, Tokens};
use serde::Serialize;

use super::breaks::CacheWatch;
use super::results::Ledger;
use super::view::View;
use super::{Audit, Bill, CacheBreaks, Carried, Composition, Repeats, ToolUse, rank};

/// The figures of one session as it ran, or the sum of several.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Profile {
    /// Model requests.
    pub requests: u64,
    /// The requests whose size the provider did not report.
    pub estimated_requests: u64,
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
    /// The ten results that took most of `sent`.
    pub costliest: Vec<Carried>,
    /// Files that were read again, and commands and searches that were run again.
    pub repeats: Repeats,
}

impl AddAssign for Profile {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.estimated_requests += other.estimated_requests;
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
        rank(&mut self.costliest, |result| result.sent);
        self.repeats += other.repeats;
    }
}

impl Audit<'_> {
    /// Where the tokens went.
    pub fn profile(&self) -> Profile {
        let totals = self.end.totals();
        let mut profile =
            Profile { tool_results: totals.tool_results, usage: self.reported, ..Profile::default() };
        let (mut view, mut ledger, mut cache) = (View::new(self), Ledger::default(), CacheWatch::new(self));
        for step in &self.steps {
            if let Some(paid) = &step.paid {
                let size = paid.actual.prompt();
                profile.requests += 1;
                profile.estimated_requests += u64::from(self.estimated);
                profile.peak = profile.peak.max(size);
                profile.sent += size;
                profile.bill += paid.tariff.bill(&paid.actual);
                profile.kinds += view.actual().fitted(size);
                ledger.count_request();
            }
            cache.follow(step, &view);
            profile.compactions += u64::from(matches!(*step.fact, Fact::Compacted(_)));
            for change in view.advance(step) {
                ledger.follow(&change, view.is_live());
            }
        }
        // A request that was aborted has no usage, and is a request all the same.
        profile.requests = profile.requests.max(totals.requests);
        profile.cache_breaks = cache.finish();
        ledger.finish(self, &mut profile);
        profile
    }
}
