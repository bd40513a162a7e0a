//! The saving that the audit claims, against a twin that does the same work without the governor.

use governor_audit::session::Outcome;
use governor_audit::{Auditor, Ledger};
use governor_core::Timestamp;
use governor_core::text::Digest;
use proptest::prelude::*;
use serde_json::json;

use super::agent::{Agent, BINDING, EAGER, NOT_BINDING, log};
use super::prompt_cache::PromptCache;
use super::provider::Say;

#[derive(Debug, Clone, Copy)]
enum Move {
    /// A prompt that takes this many calls.
    Prompt(usize),
    /// The user goes back this many prompts.
    Rewind(usize),
    Fork,
    PauseMinutes(i64),
    /// The user keeps the result of this request.
    Keep(usize),
    Compact,
    ChangeModel,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let one = prop_oneof![
        6 => (1..8_usize).prop_map(Move::Prompt),
        2 => (1..4_usize).prop_map(Move::Rewind),
        1 => Just(Move::Fork),
        2 => prop_oneof![Just(2), Just(20)].prop_map(Move::PauseMinutes),
        1 => (0..12_usize).prop_map(Move::Keep),
        1 => Just(Move::Compact),
        1 => Just(Move::ChangeModel),
    ];
    prop::collection::vec(one, 4..16)
}

fn play(policy: &str, first_model: &'static str, moves: &[Move]) -> Agent {
    let mut agent = Agent::new(first_model, policy);
    agent.system = "Work with care, and be brief. ".repeat(300);
    agent.cache = Some(PromptCache::default());
    // The length of the history at each prompt.
    let mut prompts = vec![1];
    for (number, step) in [Move::Prompt(6)].iter().chain(moves).chain(&[Move::Prompt(2)]).enumerate() {
        match *step {
            Move::Prompt(calls) => {
                agent.work(calls);
                agent.next_turn();
                prompts.push(agent.history.len());
            }
            Move::Rewind(back) => {
                prompts.truncate(prompts.len().saturating_sub(back).max(1));
                agent.history.truncate(prompts[prompts.len() - 1] - 1);
                agent
                    .history
                    .push(json!({"role": "user", "content": format!("Try another way, number {number}.")}));
            }
            Move::Fork => agent.session = format!("fork-{number}"),
            Move::PauseMinutes(minutes) => agent.pause(minutes),
            Move::Keep(request) => {
                let reference = Digest::of(log(request)).short();
                // The session may not hold that text.
                _ = agent.engine().keep(&agent.session.as_str().into(), Timestamp(agent.now()), &reference);
            }
            Move::Compact => {
                agent.headers = vec![("x-governor-purpose", "compaction")];
                agent.ask(&Say::Text("The logs so far are read."));
                agent.headers.clear();
                agent.history =
                    vec![json!({"role": "user", "content": format!("Summary {number}: the logs are read.")})];
                prompts = vec![1];
            }
            Move::ChangeModel => agent.model = if agent.model == OTHER { first_model } else { OTHER },
        }
    }
    agent
}

const OTHER: &str = "claude-sonnet-4-6";

fn claimed_saving(agent: &Agent) -> f64 {
    let engine = agent.engine();
    let auditor = Auditor::default();
    let mut outcome = Outcome::default();
    for bill in Ledger::load(&engine, &engine.sessions().unwrap()).unwrap().sessions() {
        outcome += auditor.report(&auditor.rows(&engine, bill).unwrap().0, bill).outcome;
    }
    outcome.saved()
}

fn bill(agent: &Agent) -> f64 {
    let engine = agent.engine();
    let total = Ledger::load(&engine, &engine.sessions().unwrap()).unwrap().total(&Default::default());
    total.usd.unwrap().into()
}

proptest! {
    #![proptest_config(governor_core::testing::seeded(32))]

    #[test]
    fn the_claimed_saving_is_within_five_points_of_the_twins(moves in moves(), binds in any::<bool>()) {
        let model = if binds { BINDING } else { NOT_BINDING };
        let governed = play(&format!("{EAGER}\ncache = false"), model, &moves);
        let twin = play("default.enabled = false", model, &moves);
        prop_assume!(governed.received.len() == twin.received.len());
        let measured = 1.0 - bill(&governed) / bill(&twin);
        let claimed = claimed_saving(&governed);
        prop_assert!((claimed - measured).abs() <= 0.05, "claimed {claimed:.3}, measured {measured:.3}");
    }
}
