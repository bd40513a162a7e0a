//! "Did it see that at request 3?", and the line of `status`.

use serde_json::{Value, json};

use crate::made_up::ClaudeCode;
use crate::support::{EVICT_EAGERLY, Sandbox, read, source, start};

/// A live session of eight requests, each after a read of another file. Old results are evicted.
fn evicting() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", EVICT_EAGERLY);
    let mut server = sandbox.serve(&["--policy", "policy.toml"]);
    server.effects(&start("s"));
    for (n, name) in (1..).zip(["a", "b", "c", "d", "e", "f", "g", "h"]) {
        let mut result = read("s", name, &source(name, 100));
        result["input"]["path"] = name.into();
        let model = "claude-sonnet-4-5";
        let usage = json!({"input": 2_000 * n, "output": 10, "cacheRead": 0, "cacheWrite": 0});
        server.effects(&result);
        server.effects(&json!({"session": "s", "type": "request", "model": model, "contextTokens": 2_000 * n, "contextWindow": 100_000}));
        server.effects(&json!({"session": "s", "type": "message", "role": "assistant", "text": "On.", "model": model, "usage": usage}));
    }
    sandbox
}

#[test]
fn search_context_and_request_agree_on_what_each_request_held() {
    let sandbox = evicting();
    let text = "compute_b(50)";
    let hit = sandbox.json(&["search", text]).remove(0);
    let last_seen = hit["visibleIn"][0][1].as_u64().unwrap();
    assert!(hit["visibleIn"] == json!([[2, last_seen]]) && last_seen < 8, "{hit}");
    assert_eq!(hit["removedBy"]["kind"], "evicted");
    sandbox.run(&["search", text]).says(&format!("visible in requests 2-{last_seen}, evicted at event"));

    for (number, request) in (1..).zip(sandbox.json(&["request", "s"])) {
        let was_seen = (2..=last_seen).contains(&number);
        let number = number.to_string();
        let context = sandbox.ok(&["context", "s", "--request", &number]);
        assert_eq!(context.contains(text), was_seen, "request {number}");
        assert_eq!(context, sandbox.ok(&["context", "s", "--at", &request["event"].to_string()]));
        assert_eq!(sandbox.json(&["search", text, "--request", &number])[0]["visible"], was_seen);
    }
    sandbox.run(&["context", "s", "--request", "9"]).expect(2).says("has only 8 requests");
}

#[test]
fn the_log_hides_routine_lines_unless_they_are_asked_for() {
    let sandbox = evicting();
    let has_routine = |flags: &[&str]| sandbox.ok(&[&["log", "s"], flags].concat()).contains("kept");
    assert_eq!(
        [&[][..], &["--all"], &["--json"], &["--kind", "kept"]].map(has_routine),
        [false, true, true, true]
    );
}

#[test]
fn the_status_has_the_audits_figures_with_or_without_its_cache() {
    let sandbox = evicting();
    let status = sandbox.json(&["status"]).remove(0);
    let audit = sandbox.json(&["audit", "s"]).remove(0);
    assert_eq!(status["saved"], audit["saved"]);
    assert_eq!(status["usd"], sandbox.json(&["sessions"])[0]["usd"]);
    assert_eq!(sandbox.json(&["status"])[0], status);
    let line = sandbox.ok(&["status", "s"]);
    assert!(
        line.starts_with("context 16k / 100k (16%) · $0.2") && line.contains("· last edit: evicted "),
        "{line}"
    );
    assert_eq!(line.lines().count(), 1);
}

#[test]
fn the_status_of_the_last_session_includes_its_sub_agents() {
    let sandbox = Sandbox::new();
    let session = ClaudeCode::new("s").turn("One.", [1_000, 0, 0, 1]);
    let agent = ClaudeCode::new("a").turn("Help.", [2_000, 0, 0, 1]).resumed_as("s");
    sandbox.write("all/1.jsonl", session.to_string());
    sandbox.write("all/2.jsonl", agent.with_all("isSidechain", true).with_all("agentId", "a").to_string());
    sandbox.ok(&["import", "all"]);
    let status = sandbox.json(&["status"]).remove(0);
    assert_eq!(
        ["session", "requests", "tokens"].map(|field| status[field].clone()),
        [Value::from("s"), 2.into(), 1_000.into()]
    );
}
