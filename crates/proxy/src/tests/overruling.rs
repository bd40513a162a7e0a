//! The user keeps a text, or switches the governor off, while the session runs.

use governor_core::Timestamp;
use governor_core::text::TextRef;
use serde_json::json;

use super::agent::{Agent, BINDING, EAGER, NOT_BINDING, log};

fn keep(agent: &Agent, text: &str) -> Result<TextRef, governor_engine::Error> {
    agent.engine().keep(&"s".into(), Timestamp(0), &TextRef::of(text).sha256.short())
}

#[test]
fn a_kept_text_comes_back_at_the_end_and_outlasts_later_edits() {
    for model in [BINDING, NOT_BINDING] {
        let mut agent = Agent::new(model, EAGER);
        agent.outgrow();
        let before = agent.last().to_vec();
        let visible = log(agent.received.len() - 2);
        assert!(!agent.sees(&log(0)));
        [log(0), visible.clone()].iter().for_each(|text| _ = keep(&agent, text).unwrap());
        agent.work(1);
        assert!(agent.sees(&log(0)) && agent.last()[..before.len()] == before);
        agent.restart();
        for _ in 0..12 {
            agent.work(1);
            assert!(agent.sees(&log(0)) && agent.sees(&visible));
        }
        assert!(agent.faults.is_empty() && agent.count("brought_back") > 1);
        agent.assert_replays();
    }
}

#[test]
fn a_text_of_another_session_cannot_be_kept() {
    let mut agent = Agent::new(BINDING, EAGER);
    agent.work(2);
    agent.session = "other".into();
    agent.history = agent.history[..1].to_vec();
    agent.work(2);
    assert!(keep(&agent, &log(2)).unwrap_err().to_string().contains("has no message, call or result"));
}

#[test]
fn off_holds_for_a_session_and_its_later_forks_until_on() {
    let mut agent = Agent::new(NOT_BINDING, EAGER);
    agent.outgrow();
    agent.engine().switch(&"s".into(), Timestamp(0), false).unwrap();
    for session in ["s", "fork"] {
        agent.session = session.into();
        agent.restart();
        agent.work(3);
        assert_eq!(agent.last(), &agent.history[..agent.history.len() - 2]);
    }
    agent.engine().switch(&"fork".into(), Timestamp(0), true).unwrap();
    agent.outgrow();
    agent.assert_replays();
}

#[test]
fn the_policy_keeps_by_path_and_by_tool() {
    let mut agent = Agent::new(
        NOT_BINDING,
        &format!("{EAGER}\nkeep = {{ paths = ['docs/**/*.md'], tools = ['mcp__wiki__*'] }}"),
    );
    agent.call("read", json!({"path": "/made/up/docs/api/spec.md"}), log(7_001));
    agent.call("mcp__Wiki__page", json!({}), log(7_002));
    agent.call("read", json!({"path": "/made/up/notes.md"}), log(7_003));
    agent.work(12);
    agent.outgrow();
    assert_eq!([7_001, 7_002, 7_003].map(|number| agent.sees(&log(number))), [true, true, false]);
}
