use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::{EXAMPLE, Sandbox, pi_transcript, read, source, start};

/// A live session with a pointer, an overlap marker, a steer and a compaction.
fn session() -> Sandbox {
    let sandbox = Sandbox::new();
    let file = source("a", 24);
    let input = |mut input: serde_json::Value| {
        input["session"] = "demo".into();
        input["at"] = 1_780_000_002_000_i64.into();
        input
    };
    let request = |tokens| {
        input(json!({"type": "request", "model": "m", "contextTokens": tokens, "contextWindow": 200_000}))
    };
    let calls = json!([{"call": "c1", "tool": "read", "input": {"path": "src/lib.rs"}}]);
    let usage = json!({"input": 81_000, "output": 20, "cacheRead": 0, "cacheWrite": 0});
    let mut copy = read("demo", "c3", &file.replace("(24)", "(25)"));
    copy["input"]["path"] = "src/copy.rs".into();
    let mut server = sandbox.serve(&[]);
    for input in [
        start("demo"),
        input(json!({"type": "message", "role": "user", "text": "Fix the limit."})),
        request(81_000),
        input(json!({"type": "message", "role": "assistant", "text": "", "calls": calls, "usage": usage})),
        read("demo", "c1", &file),
        read("demo", "c2", &file),
        copy,
        request(190_000),
        input(json!({"type": "compacted", "summary": "The limit is 25 now.", "kept": []})),
    ] {
        server.effects(&input);
    }
    sandbox
}

fn transcript_of(sandbox: &Sandbox, commands: &[&str]) -> String {
    let run = |command: &&str| {
        format!("$ governor {command}\n{}", sandbox.ok(&command.split(' ').collect::<Vec<_>>()))
    };
    commands.iter().map(run).collect::<Vec<_>>().join("\n")
}

#[test]
fn listings_read_well() {
    insta::assert_snapshot!(transcript_of(
        &session(),
        &[
            "sessions --timezone UTC",
            "log demo",
            "log de --rule Dedup,steer",
            "log last --grep (25)",
            "log demo --tool read --from 8 --to 9"
        ]
    ));
}

#[test]
fn decisions_are_explained() {
    insta::assert_snapshot!(transcript_of(&session(), &["show demo 7", "show demo 11", "show demo 14"]));
}

#[test]
fn state_and_context_are_those_of_the_chosen_event() {
    insta::assert_snapshot!(transcript_of(
        &session(),
        &["state demo --at 15", "context demo --at 10", "context demo"]
    ));
}

#[test]
fn an_imported_context_is_the_original_unless_the_proposed_one_is_asked_for() {
    let sandbox = Sandbox::new();
    let file = source("a", 40);
    sandbox.write("t.jsonl", pi_transcript("s", &[&file, &file]));
    sandbox.ok(&["import", "t.jsonl"]);
    assert_eq!(sandbox.json(&["context", "s"])[4]["text"], file);
    assert_eq!(sandbox.json(&["context", "s", "--proposed"])[4]["shortenedBy"], "dedup");
    assert_eq!(sandbox.json(&["state", "s"])[0]["stateHash"], sandbox.json(&["replay"])[0]["stateHash"]);
}

#[test]
fn a_name_that_fits_no_session_or_several_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run(&["log", "last"]).expect(2).says("does not exist yet");
    let mut server = sandbox.serve(&[]);
    for session in ["abc", "abc/agent", "abd", "100%"] {
        server.effects(&start(session));
    }
    sandbox.run(&["log", "ab"]).expect(2).says("any of 3 sessions");
    sandbox.run(&["log", "%"]).expect(2).says("no session");
    sandbox.run(&["show", "abc", "2"]).expect(2).says("no event 2");
    sandbox.run(&["context", "abc", "--at", "0"]).expect(2).says("no event 0");
    assert_eq!(sandbox.json(&["state", "abc/"])[0]["session"], "abc/agent");
}

#[test]
fn recorded_escape_codes_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let evil = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}";
    let mut server = sandbox.serve(&[]);
    let file = source(evil, 40);
    for (call, tool) in [("a", evil), (evil, "read"), ("c", "read")] {
        let mut result = read(evil, call, &file);
        result["tool"] = tool.into();
        result["input"] = json!({"path": evil});
        server.effects(&result);
    }
    for command in [
        "sessions",
        "log last",
        "show last 2",
        "show last 6",
        "state last",
        "context last",
        "replay",
        "verify",
    ] {
        for json in ["", " --json"] {
            let output = sandbox.ok(&format!("{command}{json}").split(' ').collect::<Vec<_>>());
            assert!(
                !output.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']),
                "{command}{json}: {output:?}"
            );
        }
    }
}

#[test]
fn follow_prints_what_another_process_appends() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve(&[]);
    server.effects(&start("s"));
    let mut log = sandbox.command(&["log", "s", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(log.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("start"));
    server.effects(&read("s", "c", "text"));
    assert!(lines.next().unwrap().unwrap().contains("tool_result"));
    log.kill().unwrap();
    log.wait().unwrap();
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", EXAMPLE]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = sandbox.command(&["context", "last"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
