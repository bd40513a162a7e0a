//! Made-up sessions, and drawing values from a seed.

use governor_core::testing::MadeUpSession;
use governor_core::text::NoArchive;
use governor_core::{Fact, ModelProfile, PolicyTable};
use governor_engine::{Bundle, BundleBuilder, Error};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

/// The value with this `number`. It depends on no other, so they can be drawn on all cores.
pub(crate) fn draw<T: Strategy>(strategy: &T, seed: u64, number: u32) -> T::Value {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&seed.to_le_bytes());
    bytes[8..12].copy_from_slice(&number.to_le_bytes());
    let mut runner =
        TestRunner::new_with_rng(ProptestConfig::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &bytes));
    strategy.new_tree(&mut runner).expect("these strategies reject no value").current()
}

/// A made-up session as it is governed under these policies.
pub(crate) fn governed(session: &MadeUpSession, policies: &PolicyTable) -> Result<Bundle, Error> {
    let mut builder = BundleBuilder::new(&"generated".into(), &NoArchive);
    for (at, input) in session.inputs() {
        let (state, mut texts) = builder.state_and_texts();
        let mut fact = Fact::record(input, state, policies, &mut texts);
        fact.add_profile(state, |_| ModelProfile::default());
        builder.add(at, fact);
    }
    builder.finish()
}
