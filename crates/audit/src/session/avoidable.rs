//! What a session cost that a change of settings or habits would have avoided.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::policy::ToolKind;
use governor_core::{SessionId, Tokens};

use super::cost::Cost;
use super::figures::Figures;
use super::kinds::BreakCause;
use super::results::{HUGE, PricedResult, Results};

/// A context is very large above this size.
const LARGE_CONTEXT: Tokens = Tokens(200_000);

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
    InstructionFile {
        hash_of_path: u64,
    },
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
    /// The model. For a call or a file, it is filled in when the report gets its labels.
    pub name: Option<String>,
    /// Its tokens, or for a file its bytes, or for a pause its seconds.
    pub size: u64,
}

/// The cases of each cause.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Avoidable(pub BTreeMap<Cause, Cases>);

impl Avoidable {
    fn add(&mut self, cause: Cause, case: Case) {
        self.cases(cause).add(Cases { count: 1, cost: case.cost, dearest: Some(case), ..Cases::default() });
    }

    fn cases(&mut self, cause: Cause) -> &mut Cases {
        self.0.entry(cause).or_default()
    }
}

impl Cases {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.cost += other.cost;
        self.remedy_cost += other.remedy_cost;
        self.dearest =
            other.dearest.into_iter().chain(self.dearest.take()).max_by_key(|case| case.cost.rank());
    }
}

impl AddAssign for Avoidable {
    fn add_assign(&mut self, other: Self) {
        for (cause, cases) in other.0 {
            self.cases(cause).add(cases);
        }
    }
}

impl Figures<'_> {
    pub(super) fn avoidable(&self, results: &Results<'_>) -> Avoidable {
        let mut found = Avoidable::default();
        self.add_caching(&mut found);
        self.add_cache_breaks(&mut found);
        self.add_large_context(&mut found);
        for file in &self.rows.instruction_files {
            let case = self.case(file.seq, results.cost_at_start(file.bytes), file.bytes);
            found.add(Cause::InstructionFile { hash_of_path: file.hash_of_path }, case);
        }
        for PricedResult { row, used, .. } in results.iter() {
            let is_read = row.kind == Some(ToolKind::Read);
            if used.size > HUGE && (is_read || row.kind == Some(ToolKind::Shell)) {
                let excess = used.cost.scaled(used.size - HUGE, used.size);
                let cause = if is_read { Cause::HugeRead } else { Cause::HugeOutput };
                found.add(cause, self.case(row.seq, excess, used.size.0));
            }
            if is_read && row.repeat.is_some_and(|repeat| repeat.is_unchanged) {
                found.add(Cause::RepeatedResult, self.case(row.seq, used.cost, used.size.0));
            }
        }
        found
    }

    fn case(&self, seq: u64, cost: Cost, size: u64) -> Case {
        Case { cost, session: self.session().clone(), seq, name: None, size }
    }

    fn add_caching(&self, found: &mut Avoidable) {
        let mut premium = Cost::default();
        for row in self.requests() {
            if let Some((uncached, cached)) = row.alternatives.caching {
                let name = Some(row.model.clone());
                found.add(Cause::CachingOff, Case { name, ..self.case(row.seq, uncached, row.size.0) });
                found.cases(Cause::CachingOff).remedy_cost += cached;
            }
            premium += row.alternatives.long_lifetime_premium;
        }
        // The long lifetime makes every write of the main agent dearer, also in the sessions that never pause.
        if !self.bill.is_sub_agent {
            found.cases(Cause::ShortLifetime).remedy_cost += premium;
        }
    }

    fn add_cache_breaks(&self, found: &mut Avoidable) {
        for (index, [last, row]) in self.rows.requests.array_windows().enumerate() {
            let Some(broken) = row.cache_break else { continue };
            if !self.counts(index + 1) {
                continue;
            }
            let case = |cost| self.case(row.seq, cost, broken.pause_seconds);
            match (broken.cause, broken.saved_by_long_lifetime) {
                (BreakCause::Pause, Some(saved)) if !self.bill.is_sub_agent => {
                    found.add(Cause::ShortLifetime, case(saved))
                }
                (BreakCause::Pause, _) => found.add(Cause::LongPause, case(broken.cost)),
                (BreakCause::ModelChange, _) => {
                    let name = Some(last.model.clone());
                    found.add(Cause::ModelSwitch(row.model.clone()), Case { name, ..case(broken.cost) });
                }
                _ => {}
            }
        }
    }

    /// The advised setting also makes the sessions compact that stay just below the very large size, so they count too.
    fn add_large_context(&self, found: &mut Avoidable) {
        let mut cost = Cost::default();
        for row in self.requests() {
            if let Some(compacted) = row.alternatives.compacting_early {
                cost += row.bill.total;
                found.cases(Cause::LargeContext).remedy_cost += compacted;
            }
        }
        match self.requests().max_by_key(|row| row.size) {
            Some(peak) if peak.size > LARGE_CONTEXT => {
                let name = Some(peak.model.clone());
                found.add(Cause::LargeContext, Case { name, ..self.case(peak.seq, cost, peak.size.0) });
            }
            _ => found.cases(Cause::LargeContext).cost += cost,
        }
    }
}
