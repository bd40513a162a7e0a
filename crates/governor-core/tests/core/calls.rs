//! What a call did, in the words of each host.

use std::sync::Arc;

use governor_core::calls::{ActionKind, CallLog, Reading, Status};
use governor_core::policy::Syntax;
use governor_core::{Policy, PolicyTable};
use serde_json::{Value, json};

const TOOLS: &str = r#"[default.tools]
exec = { kind = "shell", subject = ["input"] }
exec_command = { kind = "shell", subject = ["cmd"] }
write_stdin = { kind = "shell" }"#;

fn policy() -> Policy {
    PolicyTable::parse(TOOLS, Syntax::Toml).unwrap().get("default").clone()
}

fn read(tool: &str, input: Value, result: &str) -> Reading {
    Reading::of(&policy(), tool, &input, Some((result, false)))
}

fn run(command: &str, result: &str) -> Reading {
    read("bash", json!({"command": command}), result)
}

fn status(reading: &Reading) -> Status {
    reading.outcome.as_ref().unwrap().status
}

fn reason(reading: &Reading) -> Vec<&str> {
    reading.outcome.as_ref().unwrap().reason.lines_and_gaps().map(|line| line.unwrap_or("…")).collect()
}

fn paths(reading: &Reading) -> Vec<&str> {
    reading.action.paths().map(|path| path.as_str()).collect()
}

#[test]
fn a_command_counts_by_what_it_does() {
    let commands = [
        ("cd src && nl -ba a.rs | sed -n '3,9p'", ActionKind::Read, &["src/a.rs"][..]),
        ("bash -lc 'cat a.rs; head -n 5 Makefile'", ActionKind::Read, &["a.rs", "Makefile"]),
        ("rg -n 'a|b' src | head -20", ActionKind::Search, &[]),
        ("cat a.rs | python3 mend.py", ActionKind::Command, &[]),
        ("sed -i 's/a/b/' a.rs && rm old.rs", ActionKind::Command, &["a.rs", "old.rs"]),
        ("cat > new.rs <<'END'\ncat other.rs\nEND", ActionKind::Command, &["new.rs"]),
    ];
    for (command, kind, files) in commands {
        let reading = run(command, "");
        assert_eq!((reading.action.kind, &paths(&reading)[..]), (kind, files), "{command}");
    }
}

#[test]
fn checks_and_lasting_effects_are_known() {
    let check = |command| run(command, "").action.check.map(|check| check.command);
    assert_eq!(check("cd app && npm run test:unit 2>&1 | tail -5").unwrap(), "npm run test:unit");
    assert_eq!(
        ["npm install test-kit", "rg test", "cat build.log", "git status"].map(check),
        [const { None }; 4]
    );
    let effects =
        run("git -C app commit -m 'Round up' && git push origin main; git log", "").action.lasting_effects;
    assert_eq!(effects, ["git commit \"Round up\"", "git push origin main"]);
}

#[test]
fn a_script_is_read_by_the_calls_in_it() {
    let script = r#"const patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-tools.old()\n+new()\n*** End Patch";
        await tools.apply_patch(patch);
        const r = await tools.exec_command({cmd: 'pytest -k "a b"', "workdir": "/app"}); text(JSON.stringify(r))"#;
    let result =
        "Script completed\nWall time 1 seconds\nOutput:\n\n{\"exit_code\":1,\"output\":\"FAILED test_a\\n\"}";
    let reading = read("exec", json!({"input": script}), result);
    assert_eq!(reading.action.command.as_deref(), Some("pytest -k \"a b\""));
    assert_eq!((paths(&reading), &*reading.action.edits[0].hunks[0].new), (vec!["a.py"], "new()\n"));
    assert_eq!((status(&reading), reason(&reading)), (Status::Failed, vec!["FAILED test_a"]));
}

#[test]
fn finding_nothing_is_no_failure() {
    assert_eq!(status(&run("rg depot src", "Exit code 1")), Status::Succeeded);
    assert_eq!(status(&run("diff a b", "< a\n> b\n\nCommand exited with code 1")), Status::Succeeded);
    assert_eq!(status(&run("rg depot *.x", "Exit code 1\nzsh:1: no matches found: *.x")), Status::Failed);
    assert_eq!(status(&run("rg depot gone", "Exit code 2\nrg: gone: No such file")), Status::Failed);
}

#[test]
fn a_failure_behind_a_filter_is_seen_and_its_reason_has_no_passing_test() {
    let passing = "ok  \tdepot/error_pages\t0.1s\n".repeat(40);
    let output = format!("{passing}--- FAIL: TestRates\n    rates_test.go:33: got 12\n{passing}FAIL\n");
    let failed = run("go test ./... | tail -90", &output);
    assert_eq!(status(&failed), Status::Failed);
    assert_eq!(reason(&failed), ["--- FAIL: TestRates", "    rates_test.go:33: got 12", "…", "FAIL"]);
    assert_eq!(status(&run("go test ./... | tail", &passing)), Status::Succeeded);
    assert_eq!(status(&run("cat old.log", &output)), Status::Succeeded);
}

#[test]
fn a_command_ends_as_the_last_wait_for_it_does() {
    let result = |status: &str, output: &str| {
        format!("Chunk ID: 1\nWall time: 1 seconds\nProcess {status}\nOutput:\n{output}")
    };
    let mut log = CallLog::default();
    log.push(Arc::new(read(
        "exec_command",
        json!({"cmd": "make test"}),
        &result("running with session ID 7", ""),
    )));
    assert!(log.calls()[0].has_status(Status::Running));
    log.push(Arc::new(read(
        "write_stdin",
        json!({"session_id": 7}),
        &result("exited with code 2", "error: no van"),
    )));
    assert!(log.calls()[0].has_status(Status::Failed) && !log.succeeded_later(0));
    log.push(Arc::new(run("make test 2>&1", "3 passed")));
    assert!(log.succeeded_later(0));
}
