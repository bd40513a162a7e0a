//! A team's worth of sessions, beside ccusage and ripgrep.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::{Value, json};

use crate::made_up::output;
use crate::measure::{Bench, fastest_of_both, peak_megabytes, report, row, run};

const SESSIONS: u64 = 5_000;
const REQUESTS: u64 = 40;
const RESULT_BYTES: usize = 2_500;

/// A Claude Code transcript. As in real ones, a reply has two rows, and a result has a copy for the interface.
fn transcript(session: u64) -> String {
    let mut text = String::new();
    let mut rows = 0_u64;
    let mut push = |kind: &str, message: Value, more: Value| {
        let time =
            chrono::DateTime::from_timestamp(1_772_000_000 + (session * 5_000 + rows * 4) as i64, 0).unwrap();
        let mut row = json!({
            "type": kind, "message": message, "sessionId": format!("session-{session}"), "isSidechain": false,
            "uuid": format!("{session}-{rows}"), "parentUuid": rows.checked_sub(1).map(|row| format!("{session}-{row}")),
            "timestamp": time.format("%Y-%m-%dT%H:%M:%S.000Z").to_string(),
            "cwd": format!("/work/project-{}", session % 30), "version": "2.1.200",
        });
        row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        writeln!(text, "{row}").unwrap();
        rows += 1;
    };
    push("user", json!({"role": "user", "content": format!("Mend ticket-{session}.")}), json!({}));
    for n in 0..REQUESTS {
        let id = format!("{session}_{n}");
        let growth = RESULT_BYTES as u64 / 3;
        let usage = json!({
            "input_tokens": 3, "output_tokens": 90,
            "cache_read_input_tokens": 15_000 + n * growth, "cache_creation_input_tokens": growth,
        });
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("cat f{id}.rs")}});
        for block in [json!({"type": "text", "text": format!("Next is f{id}.rs.")}), call] {
            let reply = json!({
                "id": format!("msg_{id}"), "role": "assistant", "model": "claude-sonnet-4-5",
                "content": [block], "stop_reason": "tool_use", "usage": usage,
            });
            push("assistant", reply, json!({"requestId": format!("req_{id}")}));
        }
        let result = output(session << 16 | n, RESULT_BYTES);
        let content = json!([{"type": "tool_result", "tool_use_id": id, "content": result}]);
        push(
            "user",
            json!({"role": "user", "content": content}),
            json!({"toolUseResult": {"stdout": result}}),
        );
    }
    text
}

fn write_transcripts(bench: &Bench) {
    for session in 0..SESSIONS {
        let folder = bench.path(&format!(".claude/projects/project-{}", session % 30));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("session-{session}.jsonl")), transcript(session)).unwrap();
    }
}

/// Times the audit of the transcripts in the usual folders, against ccusage on the same files.
fn audit_against_ccusage(bench: &Bench) {
    let ccusage = || run(&mut bench.peer("ccusage", "daily --offline --json"));
    for (name, command, first_target, next_target) in [
        ("audit", "audit --since 2020-01-01", 10.0, 1.0),
        ("audit --by day", "audit --by day --json", 3.0, 0.2),
    ] {
        let next = || run(&mut bench.governor("a", command));
        let first = || {
            bench.remove("a");
            next()
        };
        report(
            &format!("the first `{name}`, against ccusage"),
            fastest_of_both(first, ccusage),
            first_target,
        );
        report("the next", fastest_of_both(next, ccusage), next_target);
    }
}

/// Puts real transcripts where their hosts keep them. `GOVERNOR_CORPUS` has a folder for each host.
pub(crate) fn real(bench: &Bench) {
    let Some(corpus) = env::var_os("GOVERNOR_CORPUS").map(PathBuf::from) else { return };
    for (host, usual) in
        [("claude-code", ".claude/projects/p"), ("codex", ".codex/sessions"), ("pi", ".pi/agent/sessions/p")]
    {
        let from = corpus.join(host);
        let files = walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.file_type().is_file()) {
            let to = bench.path(usual).join(file.path().strip_prefix(&from).unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::copy(file.path(), to).unwrap();
        }
    }
    audit_against_ccusage(bench);
}

pub(crate) fn team(bench: &Bench) {
    write_transcripts(bench);
    audit_against_ccusage(bench);
    let ccusage = || bench.peer("ccusage", "daily --offline --json");
    let by_day = || run(&mut bench.governor("a", "audit --by day --json"));

    let theirs: Value = serde_json::from_slice(&ccusage().output().unwrap().stdout).unwrap();
    let ours: Value = bench.output("a", "audit --by host --json").parse().unwrap();
    assert_eq!(ours["usage"]["cacheRead"], theirs["totals"]["cacheReadTokens"], "the two did different work");

    bench.remove("a");
    for command in ["audit --by day", "audit .claude --html audit.html", "search ticket-700."] {
        let peak = peak_megabytes(&mut bench.governor("a", command));
        row(&format!("peak memory of `{command}`"), "MB", (peak, 300.0), 1.0);
    }
    let page = fs::metadata(bench.path("audit.html")).unwrap().len() as f64 / 1e6;
    row("the size of that page", "MB", (page, 20.0), 1.0);
    report("`audit --by day` once all is imported", fastest_of_both(by_day, || run(&mut ccusage())), 0.2);
}

pub(crate) fn search(bench: &Bench) {
    write_transcripts(bench);
    run(&mut bench.governor("a", "import .claude"));
    run(&mut bench.governor("a", "search a-text-that-builds-the-index"));
    for (reach, text, target) in
        [("one session", "ticket-700.", 1.0), ("a hundred", "ticket-13", 2.0), ("all", "ticket-", 2.0)]
    {
        let search = || run(&mut bench.governor("a", &format!("search {text}")));
        let rg = || run(&mut bench.peer("rg", &format!("--fixed-strings {text} .claude")));
        report(&format!("`search` with hits in {reach}, against `rg`"), fastest_of_both(search, rg), target);
    }
    let megabytes = |path| {
        let files = walkdir::WalkDir::new(bench.path(path)).into_iter();
        files.map(|file| file.unwrap().metadata().unwrap().len() as f64 / 1e6).sum()
    };
    row(
        "the journal with its index, against the transcripts",
        "MB",
        (megabytes("a"), megabytes(".claude")),
        0.55,
    );
}
