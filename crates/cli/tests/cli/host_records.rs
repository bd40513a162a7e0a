//! What hosts record beside a plain conversation: titles, totals, forks, sub-agents and rejected requests.

use serde_json::{Value, json};

use crate::made_up::ClaudeCode;
use crate::support::Sandbox;

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// The requests and plain input tokens in the folder `all`, which are the same whether it is counted or imported.
fn totals(sandbox: &Sandbox) -> [u64; 2] {
    let sum = |args: &[&str]| {
        let ran = sandbox.run(&[args, &["all", "--json"]].concat()).expect(0);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        let rows: Vec<Value> = ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
        ["/requests", "/usage/input"]
            .map(|at| rows.iter().map(|row| row.pointer(at).unwrap().as_u64().unwrap()).sum())
    };
    let counted = sum(&["audit", "--by", "host"]);
    assert_eq!(sum(&["audit"]), counted);
    counted
}

#[test]
fn the_hosts_title_is_used_and_can_be_forgotten_and_a_file_with_only_a_title_is_no_error() {
    let sandbox = Sandbox::new();
    let titles = |id| {
        let generated = json!({"type": "ai-title", "aiTitle": "Bake bread", "sessionId": id});
        lines(&[json!({"type": "custom-title", "customTitle": "rye loaves", "sessionId": id}), generated])
    };
    sandbox.write(
        "all/s.jsonl",
        format!("{}{}", ClaudeCode::new("s").turn("Hello.", [100, 0, 0, 1]), titles("s")),
    );
    sandbox.write("all/t.jsonl", titles("t").lines().nth(1).unwrap());
    sandbox.write("all/u.jsonl", "");
    assert_eq!(totals(&sandbox), [1, 100]);
    assert_eq!(sandbox.json(&["sessions"])[0]["title"], "rye loaves");
    sandbox.ok(&["forget", "--matching", "rye"]);
    sandbox.ok(&["import", "all"]);
    assert_eq!(sandbox.json(&["sessions"])[0]["title"], "Hello.");
}

#[test]
fn claude_codes_own_total_adds_only_what_neither_the_session_nor_its_sub_agents_list() {
    let sandbox = Sandbox::new();
    let total = json!({"type": "cost-state", "sessionId": "s", "modelUsage": {
        "claude-sonnet-4-5[1m]": {"inputTokens": 1_300_000, "outputTokens": 2},
    }});
    let before = ClaudeCode::new("s").turn("One.", [100_000, 0, 0, 1]);
    let resumed = before.clone().wait(60).turn("Two.", [50_000, 0, 0, 1]);
    sandbox.write("all/s.jsonl", format!("{before}{total}\n{}", lines(&resumed.rows[2..])));
    let agent = ClaudeCode::new("a").turn("Help.", [200_000, 0, 0, 1]).resumed_as("s");
    sandbox.write(
        "all/s/subagents/agent-a.jsonl",
        agent.with_all("isSidechain", true).with_all("agentId", "a").to_string(),
    );
    assert_eq!(totals(&sandbox), [3, 1_350_000]);
    sandbox.run(&["audit", "s"]).expect(0).says("is in the host's own total");
}

#[test]
fn a_forked_sub_agent_begins_with_its_parents_context() {
    let sandbox = Sandbox::new();
    let parent = ClaudeCode::new("s").turn("One.", [1_000, 0, 0, 1]).turn("Two.", [90_000, 0, 0, 1]);
    sandbox.write("all/s.jsonl", parent.turn("Later.", [91_000, 0, 0, 1]).to_string());
    let fork = ClaudeCode::new("a").wait(1).turn("Help.", [90_100, 0, 0, 1]).resumed_as("s");
    let pointer =
        json!({"type": "fork-context-ref", "agentId": "a", "parentSessionId": "s", "parentLastUuid": "s-3"});
    let fork = fork.with_all("isSidechain", true).with_all("agentId", "a");
    sandbox.write("all/s/subagents/agent-a.jsonl", format!("{pointer}\n{fork}"));
    assert_eq!(totals(&sandbox), [4, 272_100]);
    let context = sandbox.ok(&["context", "s/a"]);
    assert!(
        context.contains("Two.") && context.contains("Help.") && !context.contains("Later."),
        "{context}"
    );
}

#[test]
fn a_long_pause_is_the_cause_of_a_cache_break_even_if_a_prompt_was_retyped() {
    let sandbox = Sandbox::new();
    let session =
        ClaudeCode::new("s").turn("One.", [0, 0, 30_000, 1]).turn("Two.", [0, 30_000, 100, 1]).prompt("Thre");
    let session = session.wait(90).prompt("Three.").edit(|row| row["parentUuid"] = "s-3".into());
    sandbox.write("s.jsonl", session.reply("Yes.", [0, 0, 30_200, 1]).to_string());
    assert_eq!(sandbox.json(&["audit", "s.jsonl"])[0]["cacheBreaks"]["dearest"][0]["cause"], "pause");
}

fn pi_session(id: &str, messages: &[Value]) -> String {
    let timestamp = "2026-03-01T10:00:00Z";
    let entries =
        messages.iter().map(|message| json!({"type": "message", "timestamp": timestamp, "message": message}));
    lines(&Vec::from_iter(
        [json!({"type": "session", "id": id, "timestamp": timestamp})].into_iter().chain(entries),
    ))
}

fn pi_reply(input: u64) -> Value {
    json!({"role": "assistant", "model": "m", "content": "Yes.", "usage": {"input": input, "output": 5}})
}

#[test]
fn pis_sub_agents_in_a_results_details_count_once_and_a_rejected_request_not_at_all() {
    let rejected = json!({"role": "assistant", "content": [], "usage": {"input": 0}, "stopReason": "error"});
    let results = json!([{"messages": [pi_reply(20), pi_reply(30)]}, {"usage": {"input": 400, "cost": 0.1}}]);
    let result =
        json!({"role": "toolResult", "toolCallId": "c", "content": "Done.", "details": {"results": results}});
    let sandbox = Sandbox::new();
    sandbox.write("all/s.jsonl", pi_session("s", &[rejected, pi_reply(1_000), result]));
    assert_eq!(totals(&sandbox), [4, 1_450]);
    sandbox.write("all/own.jsonl", pi_session("own", &[pi_reply(20), pi_reply(30)]));
    assert_eq!(totals(&sandbox), [4, 1_450]);
}

#[test]
fn gemini_sessions_that_share_an_id_are_told_apart() {
    let sandbox = Sandbox::new();
    for (minute, id) in ["abcd1234-x", "abcd1234-x", "a2a-server", "a2a-server"].into_iter().enumerate() {
        let reply = json!({"id": format!("m{minute}"), "type": "gemini", "content": "Yes.", "tokens": {"input": 100}});
        let start = format!("2026-03-01T10:0{minute}:00Z");
        let session = json!({"sessionId": id, "projectHash": "0", "startTime": start, "messages": [reply]});
        sandbox.write(
            &format!("all/chats/session-2026-03-01T10-0{minute}-{}.json", &id[..8]),
            format!("{session:#}"),
        );
    }
    assert_eq!(totals(&sandbox), [4, 400]);
    let parents: Vec<_> =
        sandbox.json(&["sessions"]).into_iter().map(|session| session["parent"].clone()).collect();
    assert_eq!(parents, [Value::Null, json!("abcd1234-x"), Value::Null, Value::Null]);
}

#[test]
fn opencode_is_read_after_an_upgrade_and_from_an_export() {
    let sandbox = Sandbox::new();
    let reply = |at: u64| json!({"role": "assistant", "time": {"created": at, "completed": at}, "tokens": {"input": 100}});
    let [first, second, third, fourth] = [1, 2, 3, 4].map(|second| reply(1_780_000_000_000 + 1_000 * second));
    let export = json!({"info": {"id": "x", "title": "Knead"}, "messages": [{"info": fourth, "parts": []}]});
    sandbox.write("all/export.json", format!("{export:#}"));
    let tables = format!(
        "CREATE TABLE session (id, parent_id, directory, time_created);
         CREATE TABLE session_v2 (id, parent_id, directory, time_created);
         CREATE TABLE message (id, session_id, time_created, data);
         CREATE TABLE session_message (id, session_id, type, seq, data);
         INSERT INTO session VALUES ('old', NULL, '/w', 1);
         INSERT INTO session_v2 VALUES ('old', NULL, '/w', 1), ('new', NULL, '/w', 2);
         INSERT INTO message VALUES ('a', 'old', 1, '{first}');
         INSERT INTO session_message VALUES ('a', 'old', 'assistant', 1, '{first}'),
             ('b', 'old', 'assistant', 2, '{second}'), ('c', 'new', 'assistant', 1, '{third}');"
    );
    rusqlite::Connection::open(sandbox.path("all/opencode.db")).unwrap().execute_batch(&tables).unwrap();
    assert_eq!(totals(&sandbox), [4, 400]);
    assert_eq!(sandbox.json(&["sessions"])[0]["title"], "Knead");
}
