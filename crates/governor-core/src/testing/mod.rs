//! Property tests for your own policy. This needs the feature `testing`.
//!
//! `docs/policy.md` has an example.

mod globs;
mod moves;
mod script;
mod texts;

use std::num::NonZeroU32;

pub use proptest;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use proptest::{collection, option};

use crate::fact::ProbeAnswer;
use crate::invariants::{Checker, Violation};
use crate::policy::{Condensing, Threshold};
use crate::text::{NoArchive, TextCache};
use crate::{Decimal, Decision, Fact, Input, ModelProfile, Policy, PolicyTable, Timestamp, decide};

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/policy.md")]
struct PolicyPage;

/// A made-up session. Its `Debug` form is the agent's moves, which is what proptest shrinks.
#[derive(Debug, Clone)]
pub struct MadeUpSession {
    host: moves::Host,
    moves: Vec<moves::Move>,
}

impl MadeUpSession {
    /// What the host sends, beginning with the start.
    pub fn inputs(&self) -> Vec<(Timestamp, Input)> {
        script::play(&self.host, &self.moves)
    }
}

/// Sessions with reads, edits, commands, failures, images, store records, pauses, compactions and branches.
pub fn sessions() -> impl Strategy<Value = MadeUpSession> {
    (moves::hosts(), collection::vec(moves::moves(), 0..32))
        .prop_map(|(host, moves)| MadeUpSession { host, moves })
}

/// Longer sessions of a host under `governor run`. They read files and call tools that the `keep` of this policy names.
pub fn sessions_for(policy: &Policy) -> impl Strategy<Value = MadeUpSession> + use<> {
    let hosts =
        moves::proxied_hosts(globs::examples(&policy.keep.paths), globs::examples(&policy.keep.tools));
    (hosts, collection::vec(moves::moves_behind_proxy(), 0..96))
        .prop_map(|(host, moves)| MadeUpSession { host, moves })
}

/// A built-in policy with some of its values changed, for every phase.
pub fn policies() -> impl Strategy<Value = PolicyTable> {
    let built_in: Vec<_> = PolicyTable::default().iter().map(|(_, policy)| policy.clone()).collect();
    let budgets =
        collection::btree_map(select(&["bash", "read", "forge_store", "fetch"][..]), 1..2_000_u32, 0..3);
    let flips = proptest::array::uniform6(proptest::bool::weighted(0.15));
    let policy = prop_oneof![Just(built_in[0].clone()), select(built_in)];
    let keep = option::weighted(0.7, 0..3_000_u32);
    (policy, budgets, flips, option::of(1..=100_u32), keep).prop_map(
        |(mut policy, budgets, flips, steer, keep)| {
            // These sessions are too short for the built-in numbers to evict much, or ever to condense.
            if let Some(keep_tokens) = keep {
                let min_tokens = 200;
                let horizon = 100;
                let max_loss = Decimal::ONE;
                policy.evicting.min_age = 2;
                policy.condensing = Condensing {
                    keep_tokens,
                    turn_keep_tokens: keep_tokens,
                    turn_keep_steps: 2,
                    min_tokens,
                    horizon,
                    max_loss,
                    ..policy.condensing
                };
            }
            let budget = |(tool, tokens): (&str, u32)| Some((tool.to_owned(), NonZeroU32::new(tokens)?));
            policy.tool_budgets.extend(budgets.into_iter().filter_map(budget));
            policy.dedup ^= flips[0];
            policy.overlap ^= flips[1];
            policy.evict ^= flips[2];
            policy.rearm ^= flips[3];
            policy.edit_signed_thinking ^= flips[4];
            if flips[5] {
                policy.keep.paths.push("*_3.rs".to_owned());
            }
            let share =
                steer.and_then(|percent| Threshold::try_from(f64::from(Decimal::percent(percent))).ok());
            policy.steer_threshold = share.unwrap_or(policy.steer_threshold);
            policy.into()
        },
    )
}

/// Governs `session` and checks every invariant. Returns the decisions, for assertions of your own.
///
/// Of the store's records, `T0` has its summary, `T1` cannot be probed, and `T2` has none.
pub fn check(policies: &PolicyTable, session: &MadeUpSession) -> Result<Vec<Decision>, Violation> {
    let mut checker = Checker::default();
    let mut cache = TextCache::default();
    let mut all = Vec::new();
    let texts = &mut cache.over(&NoArchive);
    for (at, input) in session.inputs() {
        let mut fact = Fact::record(input, checker.state(), policies, texts);
        fact.add_profile(checker.state(), |_| ModelProfile::default());
        fact.probe(checker.state(), texts, |entity, _| match entity {
            "T0" => ProbeAnswer::Present,
            "T1" => ProbeAnswer::Failed,
            _ => ProbeAnswer::Absent,
        });
        if let Ok(decisions) = decide(checker.state(), at, &fact, texts) {
            checker.check(at, &fact, &decisions, texts)?;
            all.extend(decisions);
        }
    }
    Ok(all)
}

/// The same `cases` on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more, or for others.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
