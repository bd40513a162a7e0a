//! Markers do not mislead. The invariant checker follows them in generated sessions; these are the hard cases.

use std::ops::Range;

use governor_core::Input;
use governor_core::input::{Compacted, Dropped, Message, Rewind, Role, ToolResult, Usage};
use serde_json::json;

use crate::agent::{Agent, bash, read, result, source};

fn test_run(outcome: &str) -> String {
    let cases: String = (0..60).map(|n| format!("test orchard::ripens_{n} ... {outcome}\n")).collect();
    format!("{cases}test result: {outcome}\n")
}

fn numbered(text: &str) -> String {
    text.lines().zip(1..).map(|(line, n)| format!("{n}\t{line}\n")).collect()
}

fn markers(shown: &str) -> Vec<&str> {
    shown.lines().filter(|line| line.contains(" left out: ")).collect()
}

#[test]
fn tests_that_pass_fail_and_pass_do_not_read_as_unchanged() {
    for failure_is_flagged in [true, false] {
        let mut agent = Agent::new();
        let mut failure = bash("2", "cargo test", &test_run("FAILED"));
        failure.is_error = failure_is_flagged;
        agent.send(bash("1", "cargo test", &test_run("ok")));
        agent.send(failure);
        let shown = agent.sees(bash("3", "cargo test", &test_run("ok")));
        assert!(!shown.contains("unchanged") && shown.ends_with("test result: ok\n"), "{shown}");
        assert!(
            markers(&shown)
                .iter()
                .all(|marker| !failure_is_flagged && marker.contains("the second-last bash"))
        );
    }
}

#[test]
fn the_same_text_after_a_failure_is_not_unchanged() {
    let mut agent = Agent::new();
    let mut failure = bash("1", "make", &source("log", 40));
    failure.is_error = true;
    agent.send(failure);
    assert!(!agent.sees(bash("2", "make", &source("log", 40))).contains("unchanged"));
}

#[test]
fn a_file_that_was_changed_back_is_not_unchanged() {
    let mut agent = Agent::new();
    agent.send(read("1", "a.rs", &source("a", 40)));
    agent.send(read("2", "a.rs", &source("b", 40)));
    assert!(
        agent.sees(read("3", "a.rs", &source("a", 40))).contains("identical to the second-last read a.rs;")
    );
}

#[test]
fn an_exit_status_is_never_left_out() {
    let log = source("log", 400);
    let status = "Process exited with code 0";
    for text in [format!("{status}\nOutput:\n{log}"), format!("{log}\n{status}")] {
        for (policy, again) in [
            ("", text.clone()),
            ("", text.replace("line 30 of", "other")),
            ("default.toolBudgets.bash = 99", text.clone()),
        ] {
            let mut agent = Agent::under("default", policy);
            agent.send(bash("1", "make", &text));
            let shown = agent.sees(bash("2", "make", &again));
            assert!(shown.len() < text.len() / 4 && shown.lines().any(|line| line == status), "{shown}");
        }
    }
}

#[test]
fn a_file_with_carriage_returns_for_line_ends_arrives_whole() {
    let rows = |unit: &str| (0..80).map(|n| format!("{n}{unit} of the pears are ripe\r")).collect::<String>();
    assert_eq!(Agent::new().sees(bash("1", "./export", &rows(" kg"))), rows(" kg"));
    assert_eq!(Agent::new().sees(bash("1", "cat ripe.txt", &rows("%"))), rows("%"));
    assert!(Agent::new().sees(bash("1", "./ripen", &rows("%"))).starts_with("79% of the pears"));
}

#[test]
fn a_marker_tells_files_of_one_name_and_reads_of_one_file_apart() {
    let copy = numbered(&(source("a", 40) + "one more line\n"));
    for (other, name) in
        [("two/mod.rs", "the last read one/mod.rs;"), ("one/mod.rs", "the second-last read one/mod.rs;")]
    {
        let mut agent = Agent::new();
        agent.send(read("1", "one/mod.rs", &numbered(&source("a", 40))));
        agent.send(read("2", other, &numbered(&source("b", 40))));
        let shown = agent.sees(read("3", "lib.rs", &copy));
        assert!(shown.contains(&format!("same as lines 1-40 of {name}")), "{shown}");
    }
}

#[test]
fn a_short_run_stays() {
    let mut agent = Agent::new();
    let file = source(&"a".repeat(400), 40);
    agent.send(read("1", "a.rs", &numbered(&file)));
    let shown =
        agent.sees(read("2", "a.rs", &numbered(&file.replace("line 8 of", "x").replace("line 17 of", "y"))));
    assert!(shown.starts_with("1\tthe line 1 of") && shown.contains("same as lines 9-16 of"), "{shown}");
}

#[test]
fn no_gap_in_search_output_spans_two_files() {
    let hits = |file: &str, count| {
        source(file, count)
            .lines()
            .zip(1..)
            .map(|(line, n)| format!("{file}:{n}:{line}\n"))
            .collect::<String>()
    };
    let output = hits("a.rs", 30) + &hits("b.rs", 3) + &hits("c.rs", 30);
    let grep = |id, pattern: &str, text: &str| result(id, "grep", json!({"pattern": pattern}), text);
    let mut agent = Agent::new();
    agent.send(grep("1", "says", &output));
    let shown = agent.sees(grep("2", "nothing", &(output + "d.rs:1:nothing\n")));
    let files: Vec<_> = shown.lines().map(|line| &line[..4]).collect();
    assert_eq!(files, ["a.rs", "b.rs", "b.rs", "b.rs", "c.rs", "d.rs"], "{shown}");
}

#[test]
fn only_whole_hunks_and_whole_files_of_a_diff_go() {
    let header = |file: &str| format!("diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n");
    let hunk = |name: &str| format!("@@ {name} @@\n{}", source(name, 20).replace("the line", "+the line"));
    let hunks = |names: Range<usize>| names.map(|n| hunk(&format!("h{n}"))).collect::<String>();
    let diff = header("a.rs") + &hunks(0..2) + &header("b.rs") + &hunks(2..5);
    let mut agent = Agent::new();
    agent.send(bash("1", "git diff", &diff));
    let shown = agent.sees(bash("2", "git diff", &diff.replace("line 10 of h3", "edited")));
    let layout: Vec<_> = shown
        .lines()
        .filter(|line| !line.starts_with("+the"))
        .map(|line| line.split(" left").next().unwrap())
        .collect();
    let expected = [
        "[45 lines",
        "diff --git a/b.rs b/b.rs",
        "--- a/b.rs",
        "+++ b/b.rs",
        "[21 lines",
        "@@ h3 @@",
        "[21 lines",
    ];
    assert_eq!(layout, expected);
    assert!(shown.contains(&hunk("h3").replace("line 10 of h3", "edited")));
}

#[test]
fn a_repeated_id_that_the_host_names_leaves_no_pointer_to_either_result() {
    let a = source("a", 40);
    let id = || "same".into();
    let losses: [Input; 3] =
        [Dropped::new([id()]).into(), Compacted::new("", [id()]).into(), Rewind::new(Some(id())).into()];
    for (loss, texts) in losses.into_iter().zip([[&a, "b"], ["b", &a], ["b", &a]]) {
        let mut agent = Agent::new();
        texts.into_iter().for_each(|text| _ = agent.send(read("same", "a.rs", text)));
        agent.send(loss);
        assert_eq!(agent.sees(read("new", "a.rs", &a)), a);
    }
}

#[test]
fn an_unexplained_fall_of_the_prompt_ends_all_pointing() {
    let still_points = |reasoning: u64, new_prompt: bool, fall: u64| {
        let mut agent = Agent::new();
        let file = source("a", 40);
        let reply = |prompt, output| {
            let mut reply = Message::new(Role::Assistant, "");
            reply.usage = Some(Usage::new(prompt, output, 0, 0));
            reply
        };
        agent.send(read("1", "a.rs", &file));
        agent.send(reply(70_000, reasoning));
        new_prompt.then(|| agent.send(Message::new(Role::User, "Go on.")));
        agent.send(reply(70_000 - fall, 10));
        agent.sees(read("2", "a.rs", &file)) != file
    };
    assert!(still_points(0, false, 300) && still_points(30_000, true, 29_000));
    assert!(!still_points(0, true, 29_000) && !still_points(30_000, false, 29_000));

    let mut agent = Agent::new();
    let file = source("a", 40);
    agent.send(read("1", "a.rs", &file));
    [70_000, 40_000].into_iter().for_each(|size| _ = agent.request(Some(size), None));
    assert_eq!(agent.sees(read("2", "a.rs", &file)), file);
}

#[test]
fn a_clamp_keeps_what_failed_and_why() {
    let reports = [
        "# orchard/press\npress/press.go:14:2: undefined: juice\nFAIL\torchard/press [build failed]",
        "--- FAIL: TestRipen (0.00s)\n    ripen_test.go:9: got 3, want 4",
        "error[E0308]: mismatched types\n --> src/press.rs:4:9\n  |\n4 |     juice\n  |     ^^^^^ expected `u32`",
        "thread 'ripens' panicked at src/lib.rs:3:5:\nthe pear is green",
        "Traceback (most recent call last):\n  File \"press.py\", line 3\n    juice()\nNameError: juice",
        "E   got 3 pears\nE   want 4",
        "● press › makes juice\n    Expected: 4\n    Received: 3",
    ];
    let passes = |from: usize| {
        (from..from + 90).map(|n| format!("ok  \torchard/tree{n}\t0.01s\n")).collect::<String>()
    };
    for report in reports {
        let output: ToolResult = bash("1", "make check", &format!("{}{report}\n{}", passes(0), passes(90)));
        let shown = Agent::under("default", "default.toolBudgets.bash = 300").sees(output);
        assert!(
            shown.len() <= 1_200 && shown.contains(report.trim_start_matches("# orchard/press\n")),
            "{shown}"
        );
    }
}
