//! What the rules believe about prices and the prompt cache.

use governor_core::Decision;
use governor_core::decision::Reason;
use governor_core::input::{SideRequest, Usage};

use crate::agent::{Agent, bash, read, source};

/// A session whose log would leave only on a cold cache.
fn waiting(model: &'static str, policy: &str) -> Agent {
    let mut agent = Agent::under("default", &format!("default.prices.''.cacheWrite = 20\n{policy}"));
    agent.model = model;
    agent.turn();
    agent.send(read("rules", "AGENTS.md", &source("rules", 900)));
    add_a_log(&mut agent);
    agent
}

fn add_a_log(agent: &mut Agent) {
    let name = format!("log{}", agent.seconds);
    agent.send(bash(&name, &name, &source(&name, 9_000)));
    (0..10).for_each(|_| assert!(!is_cold_after(agent, 0)));
}

fn is_cold_after(agent: &mut Agent, minutes: i64) -> bool {
    agent.seconds += minutes * 60;
    agent
        .turn()
        .iter()
        .any(|decision| matches!(decision, Decision::Evicted(batch) if batch.reason == Reason::CacheCold))
}

#[test]
fn each_model_has_its_own_read_price() {
    let price = |model| {
        let mut agent = Agent::new();
        agent.model = model;
        agent.turn();
        agent.governor.state().rates(model).cache_read.to_string()
    };
    let models = [
        "claude-opus-4-7",
        "claude-opus-5-5",
        "anthropic/Claude-Sonnet-5.5",
        "gpt-6.1-sol",
        "claude-fable-5-1",
        "o3-mini",
    ];
    assert_eq!(models.map(price), ["0.1", "0.05", "0.05", "0.05", "0.025", "0.5"]);
}

#[test]
fn a_billed_write_does_not_prove_a_short_lifetime() {
    assert!(!is_cold_after(&mut waiting("gpt-5.6-sol", ""), 20));
    assert!(is_cold_after(&mut waiting("gpt-5.6-sol", ""), 40));
    assert!(!is_cold_after(&mut waiting("claude-opus-4-7", ""), 20));
    assert!(is_cold_after(&mut waiting("claude-opus-4-7", ""), 90));
}

#[test]
fn a_cache_that_has_expired_once_is_taken_to_expire_again() {
    let mut agent = waiting("claude-opus-4-7", "");
    agent.cached = 0;
    assert!(!is_cold_after(&mut agent, 20));
    assert!(is_cold_after(&mut agent, 10));
}

#[test]
fn a_request_that_keeps_the_cache_alive_counts() {
    let mut agent = waiting("claude-opus-4-7", "default.prices.claude.cacheSeconds = 300");
    agent.seconds += 240;
    agent.send(SideRequest::new(agent.model, Usage::new(0, 1, agent.cached, 0)));
    assert!(!is_cold_after(&mut agent, 4));
    assert!(is_cold_after(&mut agent, 9));
}

#[test]
fn a_request_that_names_no_model_goes_to_the_last() {
    let mut agent = waiting("gpt-5", "");
    for model in ["", "", "gpt-5", ""] {
        agent.model = model;
        assert!(!is_cold_after(&mut agent, 0));
    }
}
