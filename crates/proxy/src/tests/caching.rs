//! The cache marks that the provider gets.

use serde_json::{Value, json};

use super::agent::{Agent, BINDING, EAGER};
use super::provider::{Verdict, blocks};

const KEY: (&str, &str) = ("x-api-key", "made-up");

/// The mark on the last block of the latest request.
fn last_mark(body: &Value) -> Value {
    let last = body["messages"].as_array().unwrap().last().unwrap();
    blocks(last).last().unwrap()["cache_control"].clone()
}

fn marked(lifetime: Option<&str>) -> Value {
    lifetime.map_or(json!({"type": "ephemeral"}), |ttl| json!({"type": "ephemeral", "ttl": ttl}))
}

/// An agent with a mark of its own on its system prompt.
fn marking(lifetime: Option<&str>, headers: &[(&'static str, &'static str)]) -> Agent {
    let mut agent = Agent::new(BINDING, "");
    agent.fields =
        json!({"system": [{"type": "text", "text": "Be brief.", "cache_control": marked(lifetime)}]});
    agent.headers = headers.to_vec();
    agent
}

#[test]
fn a_conversation_without_marks_is_cached_from_its_second_request_but_not_on_a_subscription() {
    let cases = [
        ("", vec![KEY], marked(None)),
        ("default.cache = false", vec![KEY], Value::Null),
        ("", vec![("authorization", "Bearer a-made-up-gateways-key")], marked(None)),
        ("", vec![("authorization", "Bearer sk-ant-oat01-made-up")], Value::Null),
    ];
    for (policy, headers, mark) in cases {
        let mut agent = Agent::new(BINDING, policy);
        agent.headers = headers;
        agent.work(1);
        assert_eq!(last_mark(&agent.body), Value::Null);
        agent.work(1);
        assert_eq!(last_mark(&agent.body), mark);
    }
}

#[test]
fn the_lifetime_follows_the_kind_of_session_and_its_pauses() {
    let host = |agent| {
        [
            KEY,
            ("x-claude-code-session-id", "c"),
            ("x-claude-code-request-class", "main"),
            ("user-agent", agent),
        ]
    };
    let short = marked(None);
    let long = marked(Some("1h"));
    let cases = [
        (host("claude-cli/2 (external, cli)").to_vec(), [&long, &long]),
        (host("claude-cli/2 (external, sdk-cli)").to_vec(), [&short, &short]),
        (vec![KEY], [&short, &long]),
    ];
    for (headers, expected) in cases {
        let mut agent = marking(None, &headers);
        agent.work(1);
        (0..25).for_each(|_| agent.next_turn());
        let before = agent.body["system"][0]["cache_control"].clone();
        agent.pause(10);
        agent.work(1);
        assert_eq!([&before, &agent.body["system"][0]["cache_control"]], expected, "{headers:?}");
        assert_eq!(last_mark(&agent.body), Value::Null);
        agent.assert_replays();
    }
}

#[test]
fn a_user_whose_sessions_had_no_pauses_begins_with_five_minutes() {
    let headers = [KEY, ("x-claude-code-session-id", "c"), ("user-agent", "claude-cli/2 (external, cli)")];
    let mut agent = marking(None, &headers);
    agent.work(2);
    agent.session = "next".into();
    agent.history = agent.history[..1].to_vec();
    agent.work(1);
    assert_eq!(agent.body["system"][0]["cache_control"], marked(None));
}

#[test]
fn the_clients_own_hour_is_left_alone() {
    let mut agent = marking(Some("1h"), &[KEY]);
    agent.work(3);
    assert_eq!((agent.count("cached"), &agent.body["system"]), (0, &agent.fields["system"]));
}

#[test]
fn a_rejected_mark_is_withdrawn_and_the_other_rules_go_on() {
    let mut agent = Agent::new(BINDING, EAGER);
    agent.headers = vec![KEY];
    let judge = |body: &Value, _| {
        if last_mark(body).is_null() { Verdict::Answer } else { Verdict::Refuse("Unknown field.") }
    };
    agent.judge = Box::new(judge);
    agent.outgrow();
    assert_eq!([agent.count("cached"), agent.count("withdrawn")], [1, 1]);
    assert!(
        agent.warnings.lock().unwrap().concat().contains("no cache marks, because the provider rejected")
    );
}
