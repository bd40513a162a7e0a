//! The checkpoint note, borrowed models and live instructions, for a host that knows nothing of them.

use std::fs;

use serde_json::{Value, json};

use super::agent::{Agent, BINDING, EAGER, NOT_BINDING, log};
use super::provider::{Say, Verdict};

fn times(agent: &Agent, text: &str) -> usize {
    agent.body.to_string().matches(text).count()
}

#[test]
fn the_note_goes_out_once_at_its_share_of_the_catalogues_window() {
    let mut agent =
        Agent::new(NOT_BINDING, "default = { steerThreshold = 0.02, evict = false, condense = false }");
    agent.work(5);
    assert_eq!(times(&agent, "Write a checkpoint"), 0);
    agent.work(10);
    assert_eq!((times(&agent, "Write a checkpoint"), times(&agent, "/ 200k")), (1, 1));
    assert!(agent.received.array_windows().all(|[before, later]| later.starts_with(before)));
}

#[test]
fn a_compaction_that_is_rate_limited_walks_the_fallback_models() {
    let fallbacks = "default.fallbackModels = ['openai/gpt-5.5', 'claude-opus-5-6', 'busy', 'anthropic/spare:low', 'unused']";
    for (policy, is_answered) in [(fallbacks, true), ("", false)] {
        let mut agent = Agent::new(BINDING, policy);
        agent.work(2);
        agent.next_turn();
        agent.headers = vec![("x-governor-purpose", "compaction")];
        agent.judge =
            Box::new(|body, _| if body["model"] == "spare" { Verdict::Answer } else { Verdict::RateLimit });
        assert_eq!(agent.try_once(&Say::Text("A summary.")), is_answered);
        assert_eq!(agent.body["output_config"]["effort"] == "low", is_answered);

        let events =
            agent.engine().events(&"s".into(), 0).flatten().filter(|event| event.kind == "plan_step");
        let step = |json: Value| {
            [&json["skip"], &json["failure"], &json["step"]]
                .iter()
                .find_map(|it| it.as_str().map(str::to_owned))
        };
        let steps: Vec<_> = events.filter_map(|event| step(event.payload.parse().unwrap())).collect();
        let expected = "rate_limited provider_not_configured already_attempted considered called rate_limited considered called";
        assert_eq!(steps.join(" "), if is_answered { expected } else { "" });
        agent.assert_replays();
    }
}

fn in_project(policy: &str) -> (Agent, tempfile::TempDir) {
    in_project_with(&format!(
        "[default]\nprojectInstructions = true\n{}",
        policy.trim_start_matches("[default]")
    ))
}

fn in_project_with(policy: &str) -> (Agent, tempfile::TempDir) {
    let mut agent = Agent::new(BINDING, policy);
    let project = tempfile::tempdir().unwrap();
    fs::create_dir(project.path().join("api")).unwrap();
    fs::write(project.path().join("AGENTS.md"), "Use tabs.\nWeigh in grams.\n").unwrap();
    fs::write(project.path().join("api/AGENTS.md"), "Never log tokens.\n").unwrap();
    agent.system = format!("Working directory: {}\n\nUse tabs.\nWeigh in grams.", project.path().display());
    (agent, project)
}

#[test]
fn an_edited_file_and_a_nested_one_reach_the_model_once() {
    let (mut agent, project) = in_project("");
    agent.work(2);
    assert_eq!(times(&agent, "Project instructions"), 0);
    // Every line that is left is in the system prompt too.
    fs::write(project.path().join("AGENTS.md"), "\u{feff}Use tabs.\r\n").unwrap();
    agent.work(2);
    assert_eq!(times(&agent, "Project instructions"), 1);
    agent.call("bash", json!({"command": "cat api/auth.py"}), log(7_000));
    agent.restart();
    agent.work(2);
    assert_eq!((times(&agent, "Project instructions"), times(&agent, "Never log tokens.")), (2, 1));
    assert!(agent.received.array_windows().all(|[before, later]| later.starts_with(before)));
    agent.assert_replays();
}

#[test]
fn a_program_that_is_no_coding_agent_gets_no_file_unasked() {
    let (mut agent, _project) = in_project_with("");
    agent.call("read", json!({"path": "api/auth.py"}), log(7_000));
    agent.work(2);
    assert_eq!(times(&agent, "Never log tokens."), 0);
}

#[test]
fn a_file_that_the_host_has_given_is_not_given_again() {
    let (mut agent, _project) = in_project("");
    let result = log(7_000) + "\n\n<system-reminder>\nNever log tokens.\n</system-reminder>";
    agent.call("read", json!({"path": "api/auth.py"}), result);
    agent.work(2);
    assert_eq!(times(&agent, "Never log tokens."), 1);
}

#[test]
fn instructions_outlast_a_condensing() {
    let (mut agent, _project) = in_project(EAGER);
    agent.call("read", json!({"path": "api/auth.py"}), log(7_000));
    for _ in 0..14 {
        agent.work(1);
        assert_eq!(times(&agent, "Never log tokens."), 1);
    }
    assert!(agent.count("condensed") > 0 && agent.faults.is_empty());
}
