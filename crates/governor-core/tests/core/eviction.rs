//! When old results leave, and which.

use governor_core::Decision;
use governor_core::decision::{Eviction, Reason};
use governor_core::input::{Call, EffectsFailed, Message, Role};
use serde_json::json;

use crate::agent::{Agent, bash, read, result, source};

/// The evictions of the next `turns` requests.
fn evictions(agent: &mut Agent, turns: usize) -> Vec<Eviction> {
    let eviction = |decision| if let Decision::Evicted(batch) = decision { Some(batch) } else { None };
    (0..turns).flat_map(|_| agent.turn()).filter_map(eviction).collect()
}

fn calls(batch: &Eviction) -> Vec<&str> {
    batch.results.iter().map(|old| old.call.as_str()).collect()
}

fn with_a_long_log(policy: &str) -> Agent {
    let mut agent = Agent::under("default", policy);
    agent.turn();
    agent.send(bash("log", "cd /app && make", &(source("log", 900) + "see parse_header in lexer.rs")));
    agent
}

/// At this price, rewriting the long AGENTS.md pays only on a cold cache.
const DEAR: &str = "default.prices.gpt = { cacheWrite = 10, cacheSeconds = 300 }";

fn read_instructions(agent: &mut Agent) {
    agent.send(read("kept", "AGENTS.md", &source("rules", 400)));
}

fn pause(agent: &mut Agent, seconds: i64, survives: bool) -> Vec<Eviction> {
    agent.seconds += seconds;
    agent.cached *= u64::from(survives);
    evictions(agent, 1)
}

#[test]
fn an_idle_result_leaves_once_and_its_stub_quotes_its_last_line() {
    let mut agent = with_a_long_log("");
    assert_eq!(evictions(&mut agent, 10), []);
    let [batch] = &evictions(&mut agent, 30)[..] else { panic!("not one eviction") };
    assert!(batch.reason == Reason::PaysBack && batch.gain > batch.cost);
    let old = &batch.results[0];
    assert_eq!(
        agent.governor.recall(&old.after.sha256.short()).unwrap(),
        format!(
            "[evicted `make`, done, 901 lines, {} bytes; recall {}]\n  | see parse_header in lexer.rs",
            old.before.bytes,
            old.before.sha256.short()
        )
    );
}

#[test]
fn a_rewrite_that_does_not_pay_waits_for_a_cold_cache() {
    let warmed = || {
        let mut agent = with_a_long_log(DEAR);
        read_instructions(&mut agent);
        assert_eq!(evictions(&mut agent, 10), []);
        agent
    };
    let mut agent = warmed();
    assert_eq!(pause(&mut agent, 200, true), []);
    let batch = &pause(&mut agent, 600, false)[0];
    assert_eq!((batch.reason, calls(batch)), (Reason::CacheCold, vec!["log"]));

    let mut agent = warmed();
    agent.model = "gpt-5-mini";
    assert_eq!(evictions(&mut agent, 1)[0].reason, Reason::CacheCold);
}

#[test]
fn a_cache_that_survived_a_pause_is_trusted_for_the_next() {
    let mut agent = Agent::under("default", DEAR);
    agent.turn();
    pause(&mut agent, 3_000, true);
    agent.send(bash("log", "make", &source("log", 900)));
    read_instructions(&mut agent);
    assert_eq!(evictions(&mut agent, 10), []);
    assert_eq!(pause(&mut agent, 3_000, true), []);
}

#[test]
fn a_file_in_use_and_recalled_text_stay_while_a_superseded_read_goes() {
    let mut agent =
        with_a_long_log(&format!("{DEAR}\ndefault.evicting = {{ fileAge = 6, recalledAge = 24 }}"));
    agent.send(read("stale", "used.rs", &source("old", 100)));
    agent.send(read("used", "used.rs", &source("new", 100)));
    agent.send(read("idle", "idle.rs", &source("idle", 100)));
    agent.send(result("wanted", "recall", json!({"ref": "0123456789ab"}), &source("wanted", 100)));
    read_instructions(&mut agent);
    assert_eq!(evictions(&mut agent, 10), []);
    agent.send(result("edit", "edit", json!({"path": "src/used.rs"}), "Done."));
    let batch = &pause(&mut agent, 600, false)[0];
    assert_eq!(calls(batch), ["log", "stale", "idle"]);
    assert_eq!(batch.results[1].reason, Reason::Superseded);
}

#[test]
fn a_pointers_target_stays_until_both_can_leave() {
    let mut agent = with_a_long_log(DEAR);
    let file = source("a", 400);
    agent.send(bash("target", "make a", &file));
    read_instructions(&mut agent);
    assert_eq!(evictions(&mut agent, 10), []);
    assert!(agent.sees(bash("pointer", "make a", &file)).contains("unchanged"));
    assert_eq!(calls(&pause(&mut agent, 600, false)[0]), ["log"]);
    assert_eq!(evictions(&mut agent, 9), []);
    assert_eq!(calls(&pause(&mut agent, 600, false)[0]), ["target", "pointer"]);
    assert_eq!(agent.sees(bash("anew", "make a", &file)), file);
}

#[test]
fn nothing_is_evicted_from_a_prompt_that_is_too_small_to_hold_it() {
    for (prompt, evicts) in [(1_500, false), (15_000, true)] {
        let mut agent = with_a_long_log("");
        assert_eq!(evictions(&mut agent, 10), []);
        agent.seconds += 36_000;
        agent.request(Some(prompt), None);
        assert_eq!(matches!(agent.governor.decisions()[0], Decision::Evicted(_)), evicts);
    }
}

#[test]
fn signed_thinking_forbids_eviction_unless_the_policy_opts_in() {
    for (policy, batches) in [("", 0), ("default.editSignedThinking = true", 1)] {
        let mut agent = with_a_long_log(policy);
        agent.model = "claude-haiku-5-5";
        assert_eq!(evictions(&mut agent, 30).len(), batches);
    }
}

#[test]
fn an_eviction_that_the_host_did_not_apply_is_not_tried_again() {
    let mut agent = with_a_long_log("");
    assert_eq!(evictions(&mut agent, 30).len(), 1);
    let mut failed = EffectsFailed::default();
    failed.calls.push("log".into());
    agent.send(failed);
    assert!(agent.governor.state().items().iter().all(|item| item.shortened_by().is_none()));
    assert_eq!(evictions(&mut agent, 30), []);
}

#[test]
fn nothing_is_evicted_unless_the_model_is_known_to_allow_edits() {
    for (model, allows_edits) in [("gpt-5.5", true), ("gpt-6.2-sol", false), ("a-model-of-next-year", false)]
    {
        let mut agent = Agent::new();
        agent.model = model;
        agent.send(bash("log", "make", &source("log", 900)));
        assert_eq!(evictions(&mut agent, 30).len(), usize::from(allows_edits), "{model}");
    }
}

#[test]
fn skills_and_the_latest_list_stay_and_a_report_stays_for_its_turn() {
    let mut agent = Agent::new();
    for (id, tool) in [("skill", "Skill"), ("old", "TodoWrite"), ("new", "TodoWrite"), ("report", "Agent")] {
        agent.send(result(id, tool, json!({"name": id}), &source(id, 900)));
    }
    let mut working = Message::new(Role::Assistant, "");
    working.calls.push(Call::new("next", "bash", json!({})));
    (0..10).for_each(|_| _ = agent.turn_with(working.clone()));
    assert_eq!(calls(&pause(&mut agent, 36_000, false)[0]), ["old"]);
    assert_eq!(calls(&pause(&mut agent, 36_000, false)[0]), ["report"]);
    assert_eq!(pause(&mut agent, 36_000, false), []);
}
