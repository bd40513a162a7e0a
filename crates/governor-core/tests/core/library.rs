//! The governor that lives in memory.

use governor_core::decision::Reason;
use governor_core::input::Start;
use governor_core::text::{LineRange, TextRef};
use governor_core::{Governor, PolicyTable, Timestamp};
use serde_json::json;

use crate::agent::{ALL, Agent, bash, read, result, source};

#[test]
fn a_probe_that_panics_leaves_the_record_as_it_is() {
    let mut start = Start::new("test", ALL);
    start.phase = Some("engineer/plan".into());
    let governor = Governor::new(PolicyTable::default()).with_probe(|_, _| panic!("a bug in the host"));
    let record =
        result("1", "forge_store", json!({"command": "read", "entityId": "T1"}), r#"{"taskId": "T1"}"#);
    assert_eq!(Agent::start(governor, start).keeps(record), Reason::ProbeFailed);
}

#[test]
fn text_that_the_agent_recalled_arrives_whole_through_any_tool() {
    let mut agent = Agent::new();
    let file = source("a", 40);
    agent.send(read("1", "a.rs", &file));
    let reference = TextRef::of(&file).sha256.short();
    let text = agent.governor.recall_for_agent(Timestamp(9_000), &reference, Some(LineRange(1, 30))).unwrap();
    assert_eq!(text, source("a", 30));
    assert_eq!(agent.keeps(bash("2", "./fetch-hidden", &text)), Reason::Recalled);
}

#[test]
fn the_paths_of_a_call_include_the_files_that_a_command_prints() {
    let policies = governor_core::PolicyTable::default();
    let paths = |tool, input| {
        let action = governor_core::calls::Action::of(policies.get("default"), tool, &input);
        action.paths().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(paths("Read", json!({"file_path": "src/a.rs"})), "src/a.rs");
    assert_eq!(paths("bash", json!({"command": "sed -n '1,9p' src/a.rs && cat b.md"})), "src/a.rs b.md");
    assert_eq!(paths("bash", json!({"command": "rustc src/a.rs"})), "");
}
