//! `install`, `uninstall` and `doctor`, in a scratch home.

use std::fs;

use serde_json::{Value, json};

use crate::support::{GOVERNOR, Ran, Sandbox};

const SETTINGS: &str = ".claude/settings.json";
const EXTENSION: &str = ".pi/agent/extensions/governor.ts";
const OWN: &str = r#"{
    "zebra": 1.50,
    "statusLine": {"type": "command", "command": "my-line"},
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "say done"}]}
        ]
    }
}
"#;

fn text(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path(name)).unwrap()
}

fn settings(sandbox: &Sandbox) -> Value {
    text(sandbox, SETTINGS).parse().unwrap()
}

#[test]
fn the_users_settings_survive_however_they_were_saved() {
    for own in [OWN.to_owned(), format!("\u{feff}{}", OWN.replace('\n', "\r\n"))] {
        let sandbox = Sandbox::new();
        sandbox.write(SETTINGS, &own);
        sandbox.run(&["install", "claude-code"]).expect(0).says("Your status line stays");
        let installed = text(&sandbox, SETTINGS);
        assert!(
            ["my-line", "say done", "PostToolUse", "recall *)"].iter().all(|part| installed.contains(part))
        );
        sandbox.run(&["install", "claude-code"]).expect(0).says("Nothing to change");
        sandbox.ok(&["uninstall", "claude-code"]);
        assert_eq!(text(&sandbox, SETTINGS), own);
    }
}

#[test]
fn uninstalling_restores_any_layout_and_keeps_a_later_edit() {
    let layouts = [
        "",
        "{}",
        "{ }\n\n",
        r#"{"a":1,"hooks":{},"permissions":{"allow":[]}}"#,
        "{\n\t\"hooks\" : { \"Stop\" : [ ] }\n}",
    ];
    for own in layouts {
        let sandbox = Sandbox::new();
        sandbox.write(SETTINGS, own);
        sandbox.ok(&["install", "claude-code"]);
        sandbox.ok(&["install", "claude-code", "--shadow"]);
        sandbox.ok(&["uninstall", "claude-code"]);
        assert_eq!(text(&sandbox, SETTINGS), own);
    }
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, OWN);
    sandbox.ok(&["install", "claude-code"]);
    sandbox.write(SETTINGS, text(&sandbox, SETTINGS).replace("1.50", "2.50"));
    sandbox.ok(&["uninstall", "claude-code"]);
    assert_eq!(text(&sandbox, SETTINGS), OWN.replace("1.50", "2.50"));
}

#[test]
fn uninstalling_takes_out_only_a_hook_whose_program_is_a_plain_path() {
    for (program, is_ours) in [
        ("/opt/governor", true),
        ("'/my tools/governor'", true),
        (r"'/it'\''s/governor'", true),
        (r#""$(command -v governor)""#, false),
        (r#""$HOME/bin/governor""#, false),
        ("'cd';governor", false),
    ] {
        let sandbox = Sandbox::new();
        let hook = serde_json::json!({"type": "command", "command": format!("{program} hook claude-code")});
        sandbox
            .write(SETTINGS, serde_json::json!({"a": 1, "hooks": {"Stop": [{"hooks": [hook]}]}}).to_string());
        sandbox.ok(&["uninstall", "claude-code"]);
        assert_eq!(text(&sandbox, SETTINGS).contains("governor"), !is_ours, "{program}");
    }
}

#[test]
fn installing_again_changes_the_mode_and_uninstalling_leaves_no_file() {
    let sandbox = Sandbox::new();
    for (host, file) in [("pi", EXTENSION), ("claude-code", SETTINGS)] {
        sandbox.run(&["install", host, "--dry-run"]).expect(0).says("Would write");
        assert!(!sandbox.path(file).exists());
        sandbox.ok(&["install", host]);
        let governing = text(&sandbox, file);
        sandbox.ok(&["install", host, "--shadow"]);
        sandbox.run(&["doctor"]).expect(0).says("observing");
        sandbox.ok(&["install", host]);
        assert_eq!(text(&sandbox, file), governing);
        sandbox.ok(&["uninstall", host, "--dry-run"]);
        sandbox.run(&["uninstall", host]).expect(0).says("Removed");
        assert!(!sandbox.path(file).exists());
    }
}

#[test]
fn a_file_that_is_not_understood_is_left_alone() {
    let cases = [
        ("claude-code", SETTINGS, "{\n\"a\": 1,\n}", "line 3"),
        ("claude-code", SETTINGS, r#"{"hooks": []}"#, "`hooks` is not an object"),
        ("pi", EXTENSION, "// mine", "did not write it"),
    ];
    for (host, file, content, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write(file, content);
        sandbox.run(&["install", host]).expect(2).says(cause).says("left as it is");
        assert_eq!(text(&sandbox, file), content);
    }
}

#[test]
fn the_hook_command_runs_from_an_awkward_path_and_survives_its_loss() {
    let sandbox = Sandbox::new();
    let program = sandbox.path("it's $here");
    Ran::of(sandbox.program("cp").arg(GOVERNOR).arg(&program)).expect(0);
    Ran::of(sandbox.program(&program).args(["install", "claude-code"])).expect(0);
    let command = settings(&sandbox)["hooks"]["SessionStart"][0]["hooks"][0]["command"].take();
    let event =
        sandbox.write("event", json!({"hook_event_name": "SessionStart", "session_id": "s"}).to_string());
    let hook = || {
        let mut shell = sandbox.program("sh");
        shell.args(["-c", command.as_str().unwrap()]).env("TMPDIR", sandbox.path(""));
        Ran::of(shell.stdin(fs::File::open(&event).unwrap())).expect(0).stdout
    };
    assert_eq!(hook(), "");
    assert_eq!(sandbox.json(&["sessions"])[0]["host"], "claude-code");

    fs::remove_file(&program).unwrap();
    assert!(hook().contains("missing or has crashed"));
    assert_eq!(hook(), "");
    sandbox.run(&["doctor"]).expect(1).says("mend: governor install claude-code");
}

#[test]
fn doctor_says_how_to_mend_each_fault() {
    let sandbox = Sandbox::new();
    sandbox.run(&["doctor"]).expect(0).says("not installed");
    assert!(!sandbox.journal().exists());
    sandbox.write("journal.db", "not a database, but long enough to have a header");
    sandbox.write(".governor/policy.toml", "[default]\nevcit = false");
    sandbox.ok(&["install", "pi"]);
    sandbox.run(&["install", "pi", "--project"]).expect(0).says("installed twice");
    let doctor = sandbox.run(&["doctor"]).expect(1);
    doctor.says("move that file away").says("line 2: default.evcit").says("governor uninstall pi --project");
}

#[test]
fn the_doctor_checks_the_journal_that_the_hooks_name() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["install", "claude-code", "--journal", "it's here.db"]);
    sandbox.run(&["doctor"]).expect(0).says("it's here.db");
    sandbox.write("it's here.db", "Something else entirely.");
    sandbox.run(&["doctor"]).expect(1).says("not a governor journal");
}
