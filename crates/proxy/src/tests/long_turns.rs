//! Turns that outgrow the window, on a model that binds its reasoning.

use serde_json::{Value, json};

use super::agent::{Agent, BINDING, EAGER, log};
use super::provider::{Say, Verdict};

/// No edit ever pays.
const RELUCTANT: &str = "[default]\ncondensing = { horizon = 0, horizonPerAge = 0, turnHorizonPerAge = 0 }\n";

fn with_window(policy: &str, window: usize) -> Agent {
    let mut agent = Agent::new(BINDING, policy);
    let is_too_long = move |body: &Value| body["messages"].to_string().len() / 4 > window;
    agent.judge =
        Box::new(
            move |body, _| {
                if is_too_long(body) { Verdict::Refuse("prompt is too long") } else { Verdict::Answer }
            },
        );
    agent
}

#[test]
fn at_the_threshold_a_turn_is_condensed_whether_or_not_that_pays() {
    let mut agent = with_window(&format!("{RELUCTANT}contextWindow = 20000"), 20_000);
    for step in 0..100_usize {
        agent.work(1);
        assert!((step.saturating_sub(10)..step).all(|earlier| agent.sees(&log(earlier))), "step {step}");
    }
    assert_eq!((agent.received.len(), &agent.faults[..]), (100, &[][..]));
    assert!(agent.count("condensed") > 2 && agent.sees("go on from the results above"));
    agent.assert_replays();
}

#[test]
fn a_request_that_is_too_long_is_condensed_and_sent_once_more() {
    let mut agent = with_window(RELUCTANT, 12_000);
    for _ in 0..60 {
        assert_eq!(agent.ask(&Say::Call { tool: "bash", input: json!({}) }), 1);
        agent.history.pop();
        agent.work(1);
    }
    assert!(agent.count("rejected") > 1 && agent.faults.is_empty());
    assert_eq!(agent.count("condensed"), agent.count("rejected"));
}

#[test]
fn a_host_that_could_not_be_resumed_alone_is_told_the_size_of_its_own_history() {
    for (policy, hands_back) in [("", true), ("default.handBack = false", false)] {
        let mut agent = Agent::new("gpt-5.5", policy);
        agent.headers = vec![("x-codex-turn-metadata", "{}"), ("thread-id", "s")];
        for step in 0..70 {
            agent.call(
                "bash",
                json!({"command": format!("show {step}")}),
                (0..7).map(|part| log(step * 7 + part)).collect::<String>(),
            );
        }
        assert!(agent.count("condensed") + agent.count("evicted") > 0);
        assert!(agent.is_edited());
        assert_eq!(agent.count("size_reported"), usize::from(hands_back));

        agent.history = vec![json!({"role": "user", "content": "A summary of the work so far."})];
        agent.work(1);
        assert_eq!(agent.count("rearmed"), usize::from(hands_back));
        agent.assert_replays();
    }
}

#[test]
fn the_file_that_is_being_edited_stays_whole() {
    let mut agent =
        Agent::new(BINDING, &EAGER.replace("keepTokens = 300,", "keepTokens = 300, turnKeepFileTokens = 0,"));
    agent.call("read", json!({"path": "edited.rs"}), log(7_001));
    agent.call("read", json!({"path": "other.rs"}), log(7_002));
    for round in 0..8 {
        agent.call("edit", json!({"path": "edited.rs", "round": round}), "Edited.");
        agent.work(2);
    }
    assert!(agent.sees(&log(7_001)) && !agent.sees(&log(7_002)));
}

#[test]
fn an_agent_that_reads_again_whatever_leaves_does_not_loop() {
    let mut agent = Agent::new(BINDING, EAGER);
    let mut reads = 0;
    for _ in 0..70 {
        agent.work(1);
        if !agent.sees(&log(7_000)) {
            agent.call("bash", json!({"command": "show-spec"}), log(7_000));
            reads += 1;
        }
    }
    assert_eq!(reads, 3);
}

#[test]
fn a_session_that_pays_more_for_repeats_than_it_saves_becomes_careful() {
    let mut agent = Agent::new(BINDING, EAGER);
    for round in 0..30 {
        agent.call("bash", json!({"command": format!("show {}", round % 8)}), log(round % 8));
    }
    assert_eq!(agent.count("backed_off"), 1);
    assert!(!agent.events().iter().skip_while(|kind| *kind != "backed_off").any(|kind| kind == "condensed"));
    agent.assert_replays();
}
