//! The meter, the steer note and the compaction trigger.

use governor_core::Effect;
use governor_core::input::{EffectsFailed, Start};

use crate::agent::{ALL, Agent};

/// What fires at each of these sizes, in a window of 100 tokens.
fn fired<const N: usize>(agent: &mut Agent, sizes: [u64; N]) -> [String; N] {
    let word = |effect: &Effect| match effect {
        Effect::Steer { .. } => "S",
        Effect::Compact => "C",
        _ => "",
    };
    sizes.map(|size| agent.request(Some(size), Some(100)).iter().map(word).collect())
}

#[test]
fn the_meter_shows_the_fill_and_clears_when_it_is_unknown() {
    let status = |effects: Vec<Effect>| match &effects[..] {
        [Effect::Status { text, .. }] => text.clone(),
        others => panic!("{others:?}"),
    };
    let mut agent = Agent::new();
    assert_eq!(status(agent.request(Some(81_200), Some(200_000))).unwrap(), "ctx: 81k / 200k (41%)");
    for (tokens, window) in [(None, Some(100)), (Some(u64::MAX), None), (Some(5), Some(0))] {
        assert_eq!(status(agent.request(tokens, window)), None);
    }
    let mut agent = Agent::under("default", "default.contextWindow = 50000");
    assert_eq!(status(agent.request(Some(5_000), Some(200_000))).unwrap(), "ctx: 5k / 50k (10%)");
}

#[test]
fn each_trigger_fires_once_at_its_threshold_even_across_a_resume() {
    let mut agent = Agent::under("engineer/plan", "'engineer/plan'.compactThreshold = 0.9");
    assert_eq!(fired(&mut agent, [79, 80, 85, 90, 10, 99]), ["", "S", "", "C", "", ""]);
    agent.send(Start::new("test", ALL));
    assert_eq!(fired(&mut agent, [99]), [""]);
    assert_eq!(fired(&mut Agent::new(), [89, 90]), ["", "SC"]);
}

#[test]
fn rearm_needs_usage_well_below_the_threshold() {
    let mut agent = Agent::under("default", "default.rearm = true");
    assert_eq!(fired(&mut agent, [90, 45, 90, 44, 90]), ["SC", "", "", "", "SC"]);
}

#[test]
fn the_note_names_the_phases_summary_file_and_comes_again_if_it_was_lost() {
    let mut agent = Agent::under("qa-engineer/validate", "");
    let effects = agent.request(Some(75), Some(100));
    assert!(matches!(&effects[1], Effect::Steer { text, .. } if text.contains("in VALIDATION-SUMMARY.json")));
    let lost = EffectsFailed { steer: true, ..EffectsFailed::default() };
    agent.send(lost);
    assert_eq!(fired(&mut agent, [75]), ["S"]);
}
