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
    let check = |command| run(command, "").action.check.map(|check| check.commands.concat());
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
fn nothing_counts_as_passed_unless_the_result_shows_that() {
    let has_passed = |command, result| {
        let outcome = run(command, result).outcome.unwrap();
        outcome.status == Status::Succeeded && outcome.is_proven
    };
    assert!(has_passed("make test", "Exit code: 0\nWall time: 1 seconds\nOutput:\n"));
    assert!(has_passed("pytest | tail", "error: a log line of a test\n3 passed"));
    let others = [
        ("make test", ""),
        ("make test", "make: *** [test] Error 1"),
        ("mvn test | tail", "[INFO] BUILD FAILURE"),
        ("make test", "aborted by user after 3s"),
        ("make test", "Command did not complete and was moved to the background (ID: b1)."),
        ("make test", "3 passed\n<shell_metadata>\nshell tool terminated command\n</shell_metadata>"),
        ("npm test && grep -c a b", "Exit code 1\n3 passed"),
        (
            "make test",
            "Exit code: 2\nWall time: 1 seconds\nOutput:\n{\"exit_code\":0,\"output\":\"3 passed\"}",
        ),
    ];
    for (command, result) in others {
        assert!(!has_passed(command, result), "{command}: {result}");
    }
    assert_eq!(status(&run("git push 2>&1 | tail -2", " ! [rejected] main -> main")), Status::Failed);
}

#[test]
fn an_edit_counts_only_if_it_was_certainly_made() {
    let made_and_doubtful = |reading: Reading| {
        let mut log = CallLog::default();
        log.push(Arc::new(reading));
        (log.calls()[0].edits().count(), log.calls()[0].doubtful_edits().count())
    };
    let patch = json!({"input": "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch"});
    assert_eq!(
        made_and_doubtful(read("apply_patch", patch, "apply_patch verification failed: no a")),
        (0, 0)
    );
    assert_eq!(made_and_doubtful(run("cat > a.py <<END\nb\nEND\npytest", "Exit code 1\n1 failed")), (1, 0));
    assert_eq!(made_and_doubtful(run("test -f x && rm a.py; echo ok", "ok")), (0, 1));
    assert_eq!(made_and_doubtful(run("sed -i s/a/b/ a.py && ./go", "Exit code 1")), (0, 1));
    let refused =
        Reading::of(&policy(), "bash", &json!({"command": "rm a.py && pytest"}), Some(("No.", true)));
    assert_eq!(made_and_doubtful(refused), (0, 0));
}

#[test]
fn the_same_check_in_another_folder_is_another_check() {
    let mut log = CallLog::default();
    log.push(Arc::new(run("cd api && npm test", "Exit code 1\n1 failed")));
    log.push(Arc::new(run("cd web && npm test", "3 passed")));
    assert!(!log.succeeded_later(0));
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
