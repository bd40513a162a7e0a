//! `governor test`.

use crate::made_up::ClaudeCode;
use crate::support::{EXAMPLE, Sandbox, source};

const TIGHT: &str = "[default]\ntoolBudgets.bash = 1000\n";
const HIDDEN_LINE: &str = "session = 'case.jsonl'\npolicy = 'policy.toml'\nvisible = ['order=48441']\n";

fn with_example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tests/case.jsonl", std::fs::read(EXAMPLE).unwrap());
    sandbox.write("tests/policy.toml", TIGHT);
    sandbox
}

/// A session that reads a spec, and then so many files.
fn long_session(files: u64) -> ClaudeCode {
    let spec = source("spec", 150);
    let mut session = ClaudeCode::new("long").prompt("Go.").read("docs/spec.md", &spec, [0, 0, 3_000, 20]);
    for file in 0..files {
        let name = format!("f{file}");
        session =
            session.read(&format!("{name}.rs"), &source(&name, 150), [0, 3_000 + 2_000 * file, 2_000, 20]);
    }
    session.reply("Done.", [0, 3_000 + 2_000 * files, 2_000, 20])
}

#[test]
fn a_hidden_line_fails_until_the_policy_is_mended_and_no_journal_is_made() {
    let sandbox = with_example();
    sandbox.write("tests/order.toml", HIDDEN_LINE);
    let failure = r#"request 2 lacks "order=48441": its result was shortened (clamp, over_budget"#;
    sandbox.run(&["test", "tests"]).expect(1).says(failure).says("0 passed, 1 failed");
    sandbox.write("tests/policy.toml", format!("{TIGHT}keep.tools = ['bash']"));
    sandbox.run(&["test", "tests"]).expect(0).says("1 passed, 0 failed");
    sandbox.write("tests/order.toml", format!("\u{feff}\r\n{}", HIDDEN_LINE.replace('\n', "\r\n")));
    assert_eq!(sandbox.json(&["test", "tests/order.toml"])[0]["ok"], true);
    assert!(!sandbox.journal().exists());
}

#[test]
fn the_bill_and_the_largest_prompt_are_those_under_the_policy() {
    let sandbox = Sandbox::new();
    sandbox.write("case.jsonl", long_session(60).to_string());
    let run = |policy: &str, limit: &str| {
        sandbox.write("t.toml", format!("session = 'case.jsonl'\npolicy = '{policy}'\n{limit}"));
        sandbox.run(&["test", "t.toml"])
    };
    run("off", "maxContextTokens = 100000").expect(1).says("request 50 has ~101k tokens");
    run("default", "maxContextTokens = 100000").expect(0);
    run("off", "maxUsd = 1.5").expect(1).says("which is more than $1.5");
    run("default", "maxUsd = 1.5").expect(0);
}

#[test]
fn a_wrong_file_is_an_error_with_its_line_and_the_others_still_run() {
    let sandbox = with_example();
    sandbox.write("tests/good.toml", "session = 'case.jsonl'\nmaxUsd = 9");
    for (text, words) in [
        (
            "session = 'case.jsonl'\n\nvisible = ['a', 'order=0']",
            "line 3: no request of the session has \"order=0\"",
        ),
        ("session = 'case.jsonl'\nvisibel = ['a']", "line 2: unknown field `visibel`"),
        ("session = 'case.jsonl'", "line 1: nothing is expected"),
        ("maxUsd = 1\nsession = 'none.jsonl'", "line 2: tests/none.jsonl"),
        ("generate = 5\npolicy = 'none.toml'", "line 2: tests/none.toml"),
        ("generate = 5\nphase = 'none'", "line 2: the policy has no such phase"),
        ("generate = 0", "line 1: invalid value"),
        ("generate = 5\nvisible = ['a']", "need a `session`"),
        ("session = 'case.jsonl'\nmaxUsd = nan", "line 2: `maxUsd` must be"),
        ("[test]\nsession = 'case.jsonl'", "line 1: unknown field `test`"),
        ("[[test]]\nsession = 'case.jsonl'", "line 1: unknown field `test`"),
        ("session = 'case.jsonl'\nvisible = 'a'", "expected a list"),
        ("", "a test needs `session` or `generate`"),
    ] {
        sandbox.write("tests/bad.toml", text);
        sandbox
            .run(&["test", "tests"])
            .expect(2)
            .says(words)
            .says("1 passed, 0 failed, 1 test could not be run");
    }
}

#[test]
fn a_new_test_is_masked_and_shrunk_and_fails_for_the_same_reason() {
    let sandbox = Sandbox::new();
    let key = format!("sk-ant-api03-{}AA", "Zq7x9Lm2Vb".repeat(10).split_at(93).0);
    sandbox.write("t.jsonl", long_session(3).to_string().replace("spec_value_1 ", &format!("{key} ")));
    sandbox.write(".governor/policy.toml", "[default]\ntoolBudgets.read = 300");
    let new = ["test", "--new", "tests/limit.toml", "--session", "t.jsonl", "--visible", "spec_value_77"];
    sandbox.run(&new).expect(0).says("with 3 of").says("FAILED").says("clamp");
    let case = std::fs::read_to_string(sandbox.path("tests/limit.jsonl")).unwrap();
    assert!(case.contains("spec_value_77") && !case.contains(&key) && !case.contains("f1_value"));
    sandbox.run(&new).expect(2).says("exists already");
    sandbox.write(".governor/policy.toml", "");
    sandbox.run(&["test", "tests"]).expect(0);

    let absent = ["test", "--new", "other.toml", "--session", "t.jsonl", "--visible", "nowhere"];
    sandbox.run(&absent).expect(2).says("no request of the session has");
    assert!(!sandbox.path("other.jsonl").exists());
}

#[test]
fn generated_sessions_keep_what_the_policy_keeps() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "policy.toml",
        "[default]\ntoolBudgets.read = 200\nkeep = { paths = ['docs/**'], tools = ['mcp__*'] }",
    );
    sandbox.write("t.toml", "generate = 20\nseed = 7\npolicy = 'policy.toml'");
    sandbox.run(&["test", "t.toml"]).expect(0).says("20 generated sessions");
}

#[test]
fn a_variation_finds_what_the_recorded_session_does_not_show() {
    let sandbox = Sandbox::new();
    sandbox.write("case.jsonl", long_session(14).to_string());
    let test = "session = 'case.jsonl'\npolicy = 'policy.toml'\nvisible = ['spec_value_77']\n";
    sandbox.write("policy.toml", "");
    sandbox.write("t.toml", test);
    sandbox.run(&["test", "t.toml"]).expect(0);

    sandbox.write("t.toml", format!("{test}generate = 30"));
    let first = sandbox.run(&["test", "t.toml"]).expect(1).says("in variation").says("lacks");
    assert_eq!(sandbox.run(&["test", "t.toml"]).stdout, first.stdout);
    sandbox.run(&["replay", "--strict", "t.failure.jsonl"]).expect(0);

    sandbox.write("policy.toml", "[default]\nkeep.paths = ['docs/*.md']");
    sandbox.run(&["test", "t.toml"]).expect(0).says("30 variations");
}
