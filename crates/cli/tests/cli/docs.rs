//! The docs say what the binary does.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{EVICT_EAGERLY, EXAMPLE, GOVERNOR, Ran, Sandbox};

fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

/// The fenced blocks of a page that are in this language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(in_repository(page)).unwrap();
    let opening = format!("{language}\n");
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(&opening)?.to_owned()))
        .collect()
}

/// Runs a page's commands as from the repository's root, with its TOML as `policy.toml`.
fn follow(page: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("examples/made-up-pi-session.jsonl", fs::read(EXAMPLE).unwrap());
    sandbox.write("policy.toml", blocks(page, "toml").concat());
    let path = format!("{}:/usr/bin:/bin", Path::new(GOVERNOR).parent().unwrap().display());
    let script = blocks(page, "sh").concat();
    assert!(script.contains("governor "), "{page} has no commands");
    Ran::of(sandbox.program("sh").env("PATH", path).args(["-ec", &script])).expect(0)
}

#[test]
fn a_transcript_is_shrunk_as_the_docs_show() {
    let ran = follow("docs/testing.md");
    assert_eq!(ran.stderr.matches("kept 2 of").count(), 2, "{}", ran.stderr);
    ran.says(&blocks("docs/testing.md", "text")[0]).says("\n2026-02-14T08:30:58Z order=48441");
}

#[test]
fn the_other_pages_commands_do_what_they_say() {
    for page in ["docs/planner.md", "docs/protocol.md"] {
        follow(page).says(&blocks(page, "text")[0]);
    }
    follow("docs/audit.md").says("Would save").says(&blocks("docs/audit.md", "text")[0]);
    follow("docs/instructions.md").says("Never log tokens.");
    follow("docs/policy.md").says("bash = 2500");
    follow("docs/savings.md").says("bill governed");
    follow("docs/shadow.md").says("ok ");
}

#[test]
fn the_example_queries_find_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", EVICT_EAGERLY);
    sandbox.ok(&["import", EXAMPLE, "--policy", "policy.toml"]);
    let db = sandbox.sql();
    let queries = blocks("docs/journal.md", "sql");
    assert_eq!(queries.len(), 1);
    for query in queries {
        assert!(db.prepare(&query).unwrap().exists([]).unwrap(), "{query}");
    }
    let session = &sandbox.json(&["sessions"])[0];
    let sums = "SELECT (SELECT count(*) FROM results), sum(cache_read), (SELECT sum(results) FROM evictions) FROM replies";
    let (results, cached, evicted): (u64, u64, Option<usize>) =
        db.query_one(sums, [], |row| row.try_into()).unwrap();
    assert_eq!((&session["toolResults"], &session["usage"]["cacheRead"]), (&results.into(), &cached.into()));
    let batches = sandbox.json(&["log", "last", "--rule", "evict"]);
    assert_eq!(
        evicted,
        batches
            .iter()
            .map(|batch| batch["payload"]["results"].as_array().unwrap().len())
            .reduce(|a, b| a + b)
    );
}

/// The help of a command, followed by that of the commands under it.
fn reference(sandbox: &Sandbox, command: &[&str]) -> String {
    let help = sandbox.ok(&[command, &["--help"]].concat());
    let listed = help.split_once(if command.is_empty() { "Everyday:\n" } else { "Commands:\n" });
    let listed = listed.map_or("", |(_, rest)| rest.split("Options:").next().unwrap());
    let names = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| *name != "help");
    let below: String = names.map(|name| reference(sandbox, &[command, &[name]].concat())).collect();
    let own = if command.is_empty() { &help } else { help.split("Global options:").next().unwrap() };
    let lines: Vec<_> = own.trim_end().lines().map(str::trim_end).collect();
    format!(
        "\n## {}\n\n```text\n{}\n```\n{below}",
        [&["governor"], command].concat().join(" "),
        lines.join("\n")
    )
}

#[test]
fn the_command_reference_is_current() {
    let preface = "# Commands\n\nGenerated from the code by `UPDATE_DOCS=1 cargo test -p governor-cli command_reference`.\n";
    let page = in_repository("docs/commands.md");
    let expected = preface.to_owned() + &reference(&Sandbox::new(), &[]);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&page, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(page).unwrap() == expected,
        "docs/commands.md is stale: its first lines say how to renew it"
    );
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().ok(&["completions", shell]);
        assert!(
            script.contains("whatif") && script.contains("journal") && !script.contains("aws-credentials")
        );
    }
}
