//! `hook claude-code`, without the host. `integrations/claude-code` tests it with the real one.

use std::fs::File;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{GOVERNOR, Ran, Sandbox, source};

fn hook(sandbox: &Sandbox, flags: &[&str], stdin: &str) -> String {
    let event = File::open(sandbox.write("event", stdin)).unwrap();
    let mut command = sandbox.command(&[&["hook", "claude-code"], flags].concat());
    // Off the PATH, a marker would hold the binary's path, and its size would depend on the checkout.
    command.env("PATH", Path::new(GOVERNOR).parent().unwrap());
    Ran::of(command.env("TMPDIR", sandbox.path("")).stdin(event)).expect(0).stdout
}

fn output_of(call: &str, agent: Option<&str>) -> Value {
    json!({
        "hook_event_name": "PostToolUse", "session_id": "s", "agent_id": agent, "tool_use_id": call,
        "tool_name": "Bash", "tool_input": {"command": format!("cat {call}")},
        "tool_response": {"stdout": source("a", 80), "stderr": "", "interrupted": false},
    })
}

/// The output that takes the place of this command's, if any does.
fn replaced(sandbox: &Sandbox, call: &str, agent: Option<&str>) -> Option<String> {
    let answer: Value = hook(sandbox, &[], &output_of(call, agent).to_string()).parse().ok()?;
    Some(answer["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap().to_owned())
}

#[test]
fn a_pointer_stays_within_its_agent_and_ends_with_a_clear() {
    let sandbox = Sandbox::new();
    assert_eq!(replaced(&sandbox, "first", None), None);
    assert_eq!(replaced(&sandbox, "first", None), None, "a hook that is registered twice");
    assert_eq!(replaced(&sandbox, "child", Some("a1")), None);
    assert!(replaced(&sandbox, "second", None).unwrap().contains("identical to the last Bash `cat first`"));
    hook(&sandbox, &[], r#"{"hook_event_name": "SessionStart", "session_id": "s", "source": "clear"}"#);
    assert_eq!(replaced(&sandbox, "third", None), None);
    sandbox.ok(&["replay"]);
}

#[test]
fn the_status_line_measures_against_where_the_host_compacts() {
    let sandbox = Sandbox::new();
    let window =
        json!({"context_window_size": 200_000, "current_usage": {"cache_read_input_tokens": 83_500}});
    let line = || {
        hook(&sandbox, &["--status-line"], &json!({"session_id": "s", "context_window": window}).to_string())
    };
    assert_eq!(line(), "ctx: 84k / 167k (50%)\n");
    _ = ["first", "second"].map(|call| replaced(&sandbox, call, None));
    assert_eq!(line(), "ctx: 84k / 167k (50%) · ~972 hidden\n");
}

#[test]
fn the_window_follows_the_settings_and_the_environment_within_the_hosts_bounds() {
    let sandbox = Sandbox::new();
    let window = json!({"context_window_size": 1_000_000, "current_usage": {"input_tokens": 50_000}});
    let event = sandbox.write("event", json!({"model": {"id": "m"}, "context_window": window}).to_string());
    let meter = |variable: &str| {
        let mut command = sandbox.command(&["hook", "claude-code", "--status-line"]);
        command.env("CLAUDE_CODE_AUTO_COMPACT_WINDOW", variable).stdin(File::open(&event).unwrap());
        Ran::of(&mut command).expect(0).stdout
    };
    assert_eq!(meter(""), "ctx: 50k / 367k (14%)\n");
    sandbox.write(".claude/settings.json", r#"{"autoCompactWindow": 533000}"#);
    assert_eq!(meter(""), "ctx: 50k / 500k (10%)\n");
    sandbox
        .write(".claude/settings.local.json", r#"{"modelSettings": {"m": {"autoCompactWindow": 233000}}}"#);
    assert_eq!(meter(""), "ctx: 50k / 200k (25%)\n");
    assert_eq!(meter("500"), "ctx: 50k / 67k (75%)\n");
}

#[test]
#[cfg(target_os = "linux")]
fn the_window_follows_the_flag_of_the_hosts_process() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", r#"{"autoCompactWindow": 533000}"#);
    let window = json!({"context_window_size": 1_000_000, "current_usage": {"input_tokens": 50_000}});
    let event = sandbox.write("event", json!({"context_window": window}).to_string());
    // The shell stands for the host. It has the flag among its arguments, and runs the hook.
    let script = r#"CLAUDE_PID=$$ "$0" hook claude-code --status-line <"$1"; exit"#;
    let mut host = sandbox.program("sh");
    host.args(["-c", script, crate::support::GOVERNOR]).arg(event).args(["--autocompact", "133k"]);
    assert_eq!(Ran::of(&mut host).expect(0).stdout, "ctx: 50k / 100k (50%)\n");
}

#[test]
fn nonsense_is_a_warning_and_an_unknown_event_is_nothing() {
    let sandbox = Sandbox::new();
    assert!(hook(&sandbox, &[], "{").contains(r#"{"systemMessage":"governor: the event cannot be read"#));
    assert_eq!(hook(&sandbox, &[], r#"{"hook_event_name": "Future", "session_id": "s"}"#), "");
    assert!(!sandbox.journal().exists());
}

#[test]
fn no_pointer_crosses_a_prompt_that_may_have_rewound_the_session() {
    let is_pointer = |prompt_row: Option<Value>| {
        let sandbox = Sandbox::new();
        let transcript = sandbox.write("s.jsonl", "");
        let send = |mut event: Value| {
            event["session_id"] = json!("s");
            event["transcript_path"] = json!(transcript);
            hook(&sandbox, &[], &event.to_string())
        };
        assert_eq!(replaced(&sandbox, "first", None), None);
        send(json!({"hook_event_name": "UserPromptSubmit", "prompt": "Again."}));
        sandbox.write("s.jsonl", prompt_row.map(|row| format!("{row}\n")).unwrap_or_default());
        send(output_of("second", None)).contains("identical to the last")
    };
    assert!(is_pointer(Some(json!({"type": "user", "uuid": "p", "message": {"content": "Again."}}))));
    assert!(!is_pointer(None), "the transcript has not shown where the prompt was sent from");
}
