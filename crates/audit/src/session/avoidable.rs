//! What a session cost that a change of settings or habits would have avoided.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::input::Role;
use governor_core::{Fact, SessionId, Tokens, cache};
use governor_hosts::profile_of;

use super::audit::Audit;
use super::cost::Cost;
use super::host_compaction::CompactingHost;
use super::requests::reply;
use super::step::{PaidRequest, Step};

/// A context is very large above this size.
const LARGE_CONTEXT: Tokens = Tokens(200_000);
/// The size at which a report advises compacting a very large context.
pub(crate) const ADVISED_COMPACTION: Tokens = Tokens(167_000);
/// A smaller instruction file has little to lose.
const LARGE_FILE_BYTES: usize = 8_000;
/// Providers do not cache a shorter prompt.
const MIN_CACHED: Tokens = Tokens(4_096);

/// Something that costs money and can be changed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    CachingOff,
    /// Pauses that the long lifetime of the cache would have bridged.
    ShortLifetime,
    /// Other pauses in which the cache expired.
    LongPause,
    /// Switches to this model.
    ModelSwitch(String),
    LargeContext,
    InstructionFile(String),
    /// The part of commands' output beyond the size of a huge result.
    HugeOutput,
    /// The same for files that were read.
    HugeRead,
    RepeatedResult,
}

/// All cases of one [`Cause`].
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Cases {
    pub count: u64,
    pub cost: Cost,
    /// What the change would cost in its place.
    pub remedy_cost: Cost,
    pub dearest: Option<Case>,
}

/// One case of a [`Cause`].
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Case {
    pub cost: Cost,
    pub session: SessionId,
    pub seq: u64,
    /// The call or the model, if that may be shown.
    pub name: Option<String>,
    /// Its tokens, or for a file its bytes, or for a pause its seconds.
    pub size: u64,
}

/// The cases of each cause.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Avoidable(pub BTreeMap<Cause, Cases>);

impl Avoidable {
    pub(super) fn add(&mut self, cause: Cause, case: Case) {
        *self += Self(
            [(cause, Cases { count: 1, cost: case.cost, dearest: Some(case), ..Cases::default() })].into(),
        );
    }

    fn charge_remedy(&mut self, cause: Cause, cost: Cost) {
        self.0.entry(cause).or_default().remedy_cost += cost;
    }
}

impl AddAssign for Avoidable {
    fn add_assign(&mut self, other: Self) {
        for (cause, cases) in other.0 {
            let sum = self.0.entry(cause).or_default();
            sum.count += cases.count;
            sum.cost += cases.cost;
            sum.remedy_cost += cases.remedy_cost;
            sum.dearest =
                cases.dearest.into_iter().chain(sum.dearest.take()).max_by_key(|case| case.cost.rank());
        }
    }
}

impl<'a> Audit<'a> {
    pub(super) fn case(&self, seq: u64, cost: Cost, name: Option<String>, size: u64) -> Case {
        Case { cost, session: self.session.clone(), seq, name, size }
    }

    /// Finds the causes that concern whole requests. Those of results and cache breaks are found with them.
    pub(super) fn find_avoidable(&self, found: &mut Avoidable) {
        if !self.estimated {
            self.find_caching_off(found);
            self.charge_long_lifetime(found);
            self.find_large_context(found);
        }
        self.find_instruction_files(found);
    }

    fn counted_requests(&self) -> impl Iterator<Item = (&Step<'a>, &PaidRequest)> {
        self.steps.iter().filter(|step| step.is_counted).filter_map(|step| Some((step, step.paid.as_ref()?)))
    }

    fn find_caching_off(&self, found: &mut Avoidable) {
        let usage = self.billing.usage();
        if usage.cache_read + usage.cache_write > Tokens(0) {
            return;
        }
        for ((before, last), (step, paid)) in self.counted_requests().zip(self.counted_requests().skip(1)) {
            let (ratios, size) = (paid.prices.ratios(), paid.actual.prompt());
            let repeated = last.actual.prompt().min(size);
            let is_alive = step.at.seconds_since(before.at) < cache::SHORTEST_LIFETIME;
            if ratios.cache_seconds.is_some() && repeated >= MIN_CACHED {
                let read = if is_alive { repeated } else { Tokens(0) };
                let cached = ratios.cache_read * read + ratios.cache_write * (size - read);
                found.add(
                    Cause::CachingOff,
                    self.case(step.seq, paid.prices.priced(size), Some(paid.model.clone()), size.0),
                );
                found.charge_remedy(Cause::CachingOff, paid.prices.priced(cached));
            }
        }
    }

    /// The long lifetime makes every write dearer, also in the sessions that never pause.
    fn charge_long_lifetime(&self, found: &mut Avoidable) {
        for (_, paid) in self.counted_requests().filter(|_| !self.is_sub_agent) {
            found.charge_remedy(
                Cause::ShortLifetime,
                paid.prices.long_lifetime_premium(paid.actual.cache_write - paid.actual.cache_write_1h),
            );
        }
    }

    fn find_large_context(&self, found: &mut Avoidable) {
        let largest = self.counted_requests().max_by_key(|(_, paid)| paid.actual.prompt());
        let Some((peak_step, peak)) = largest.filter(|(_, paid)| paid.actual.prompt() > LARGE_CONTEXT) else {
            return;
        };
        let (mut host, mut cost) = (CompactingHost::new(ADVISED_COMPACTION), Cost::default());
        for (step, paid) in self.counted_requests() {
            let (summary, usage) = host.request(paid.actual);
            cost += paid.prices.cost(&paid.actual);
            for usage in summary.into_iter().chain([usage]) {
                found.charge_remedy(Cause::LargeContext, self.cost_as(step, paid, usage));
            }
        }
        found.add(
            Cause::LargeContext,
            self.case(peak_step.seq, cost, Some(peak.model.clone()), peak.actual.prompt().0),
        );
    }

    fn find_instruction_files(&self, found: &mut Avoidable) {
        let host = profile_of(&self.setup().host);
        for step in self.steps.iter().take_while(|step| reply(&step.fact).is_none()) {
            let Fact::Message(message) = &*step.fact else { continue };
            let text = message
                .text
                .filter(|text| message.role != Role::Assistant && text.bytes >= LARGE_FILE_BYTES as u64);
            let Some(text) = text.and_then(|text| self.text(&text)) else { continue };
            for (path, bytes) in (host.advice.instruction_files)(&text)
                .into_iter()
                .filter(|(_, bytes)| *bytes >= LARGE_FILE_BYTES)
            {
                let size = self.rates.tokens(bytes as u64);
                let costs =
                    self.counted_requests().map(|(_, paid)| paid.prices.cost_of_start(&paid.actual, size));
                let case = self.case(
                    step.seq,
                    costs.fold(Cost::default(), |sum, cost| sum + cost),
                    None,
                    bytes as u64,
                );
                found.add(
                    Cause::InstructionFile(if self.shows_text {
                        path
                    } else {
                        host.instruction_file.to_owned()
                    }),
                    case,
                );
            }
        }
    }
}
