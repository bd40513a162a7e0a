//! Every speed target, as ratios from one run: `cargo bench -p governor-cli [-- GROUP…]`.
//!
//! It needs `jq`, `node`, `rg` and `ccusage`. `GOVERNOR_CORPUS` names a folder of real transcripts; without it, they are made up.
//! `GOVERNOR_BIN` names another build to measure.

#![expect(clippy::print_stdout, reason = "it reports to whoever runs it")]

#[path = "../shared/commands.rs"]
mod commands;
mod export;
mod made_up;
mod measure;
mod team;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use governor_core::text::Digest;
use serde_json::json;

use made_up::Shape;
use measure::{Bench, fastest, fastest_of_both, median, peak_megabytes, report, run};

type Group = fn(&Bench);

const GROUPS: [(&str, Group); 10] = [
    ("corpus", corpus),
    ("hook", hook),
    ("scale", scale),
    ("lines", lines),
    ("million", million),
    ("erase", erase),
    ("team", team::team),
    ("real", team::real),
    ("search", team::search),
    ("export", export::million_events),
];

fn main() {
    let chosen: Vec<_> = env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    println!("| Work | Measured | Against | Ratio | Target |\n|---|---|---|---|---|");
    for (_, group) in
        GROUPS.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|arg| arg == name))
    {
        group(&Bench::new());
    }
}

fn corpus(bench: &Bench) {
    let made_up = || bench.transcripts("corpus", 40, Shape::USUAL);
    let folder = env::var_os("GOVERNOR_CORPUS").map_or_else(made_up, PathBuf::from);
    let files: Vec<_> = walkdir::WalkDir::new(&folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| {
            path.extension().is_some_and(|extension| {
                ["jsonl", "json", "traj"].map(Path::new).contains(&Path::new(extension))
            })
        })
        .collect();
    let jq = || run(bench.peer("jq", "-c .").args(&files));
    report("`import`, against `jq -c .`", fastest_of_both(|| bench.import_afresh("a", &folder), jq), 0.3);
    report(
        "`replay`, against `jq -c .`",
        fastest_of_both(|| run(&mut bench.governor("a", "replay")), jq),
        0.18,
    );
    let verify = || run(&mut bench.governor("a", "verify"));
    report(
        "`verify`, against a bare scan with SHA-256",
        fastest_of_both(verify, || bare_scan(&bench.path("a"))),
        2.0,
    );

    run(&mut bench.governor("a", "search a-text-that-builds-the-index"));
    let megabytes = |path: &PathBuf| fs::metadata(path).unwrap().len() as f64 / 1e6;
    let journal = megabytes(&bench.path("a"));
    let transcripts = files.iter().map(megabytes).sum::<f64>();
    measure::row("the journal with its index, against the transcripts", "MB", (journal, transcripts), 0.55);
}

fn bare_scan(journal: &Path) -> Duration {
    measure::time(|| {
        let db = rusqlite::Connection::open(journal).unwrap();
        let mut unpacker = zstd::bulk::Decompressor::new().unwrap();
        let mut select =
            db.prepare("SELECT payload, NULL FROM events UNION ALL SELECT zstd, bytes FROM texts").unwrap();
        let mut rows = select.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            let data = row.get_ref(0).unwrap().as_bytes().unwrap();
            std::hint::black_box(match row.get(1).unwrap() {
                Some(bytes) => Digest::of(unpacker.decompress(data, bytes).unwrap()),
                None => Digest::of(data),
            });
        }
    })
}

/// Early and late calls take turns, so that a change in the machine's load falls on both.
fn hook(bench: &Bench) {
    let call = |journal: &str, n: usize| {
        let send = |event: serde_json::Value| {
            measure::feed(&mut bench.governor(journal, "hook claude-code"), &event.to_string())
        };
        if n.is_multiple_of(150) {
            let source = if n == 0 { "startup" } else { "compact" };
            send(json!({"hook_event_name": "SessionStart", "session_id": "s", "cwd": "/", "source": source}));
        }
        let stdout = made_up::output(n as u64, 10_000);
        send(json!({
            "hook_event_name": "PostToolUse", "session_id": "s", "cwd": "/", "tool_use_id": format!("c{n}"),
            "tool_name": "Bash", "tool_input": {"command": format!("make step{n}")},
            "tool_response": {"stdout": stdout, "stderr": "", "interrupted": false, "isImage": false},
        }))
    };
    let all: Vec<_> = (0..1_990).map(|n| call("late", n)).collect();
    (0..10).for_each(|n| _ = call("early", n));
    let node = || run(&mut bench.peer("node", "-e 0"));
    let rounds: Vec<_> = (0..21).map(|n| [call("early", 10 + n), call("late", 1_990 + n), node()]).collect();
    let [early, late, node] = [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column])));
    let results = bench.output("late", "sessions --json");
    assert!(results.contains(r#""toolResults":2011"#), "the hook did not journal every result: {results}");
    report("a hook on 10 KB, median of 2,000, against `node -e 0`", (median(all), node), 0.1);
    report("the 2,000th hook, against the 20th", (late, early), 1.2);
}

fn scale(bench: &Bench) {
    let compare = |work: &str, [small, large]: [(usize, Shape); 2]| {
        let [small, large] = [("small", small), ("large", large)]
            .map(|(name, (count, shape))| bench.transcripts(name, count, shape));
        let imports = fastest_of_both(
            || bench.import_afresh("large.db", &large),
            || bench.import_afresh("small.db", &small),
        );
        report(&format!("`import` of {work}"), imports, 12.0);
        let replay = |journal| run(&mut bench.governor(journal, "replay"));
        report("`replay` of that", fastest_of_both(|| replay("large.db"), || replay("small.db")), 12.0);
        let peaks = ["import large", "replay", "audit last"]
            .map(|command| peak_megabytes(&mut bench.governor("peak.db", command)));
        let peak = peaks.into_iter().fold(0.0, f64::max);
        measure::row("peak memory of `import`, `replay` and `audit` on that", "MB", (peak, 300.0), 1.0);
        bench.remove("peak.db");
    };
    compare("ten times the sessions", [(10, Shape::USUAL), (100, Shape::USUAL)]);
    let long = |results, compact_every| (1, Shape { results, compact_every, ..Shape::USUAL });
    compare("a session ten times as long", [long(1_000, 150), long(10_000, 150)]);
    compare("the same, never compacted", [long(1_000, usize::MAX), long(10_000, usize::MAX)]);
}

/// The result comes twice, the second time with a change, so that every rule has work.
fn lines(bench: &Bench) {
    let govern = |text: String| {
        let result = |call: &str, text: &str| json!({"session": "s", "type": "tool_result", "call": call, "tool": "bash", "input": {"command": call}, "text": text});
        let input = format!("{}\n{}\n", result("a", &text), result("b", &format!("{text}changed")));
        fastest(|| {
            bench.remove("a");
            measure::feed(&mut bench.governor("a", "serve --phase engineer/implement"), &input)
        })
    };
    report(
        "one line of 20 MB, against 2 MB",
        [20, 2].map(|size| govern("word_1 err ".repeat(size * 100_000))).into(),
        12.0,
    );
    let equal_lines = [1_000_000, 100_000].map(|count| govern("an equal short line\n".repeat(count)));
    report("a million equal lines, against 100,000", equal_lines.into(), 12.0);
}

fn million(bench: &Bench) {
    let tiny = |results| Shape { results, result_bytes: 40, ..Shape::USUAL };
    bench.import_afresh("million", &bench.transcripts("many", 200, tiny(1_000)));
    bench.import_afresh("same list", &bench.transcripts("few", 200, tiny(1)));
    bench.import_afresh("same session", &bench.transcripts("one", 1, tiny(1_000)));
    for (command, small) in [("sessions", "same list"), ("audit session-0", "same session")] {
        let times = fastest_of_both(
            || run(&mut bench.governor("million", command)),
            || run(&mut bench.governor(small, command)),
        );
        let name = command.split(' ').next().unwrap();
        report(&format!("`{name}` among a million events, against only what it shows"), times, 2.0);
    }
    let first = |journal| {
        rusqlite::Connection::open(bench.path(journal)).unwrap().execute("DELETE FROM listing", []).unwrap();
        run(&mut bench.governor(journal, "sessions"))
    };
    report(
        "the very first `sessions` there",
        fastest_of_both(|| first("million"), || first("same list")),
        2.0,
    );
}

/// Each run gets a fresh copy of its journal, so it is always the first erasure there.
fn erase(bench: &Bench) {
    for (journal, sessions) in [("small", 50), ("large", 500)] {
        bench.import_afresh(journal, &bench.transcripts("transcripts", sessions, Shape::USUAL));
    }
    let on_copy = |journal: &str, command: &str| {
        fs::copy(bench.path(journal), bench.path("copy")).unwrap();
        // Otherwise the command would wait for the disk to take the copy.
        fs::File::open(bench.path("copy")).unwrap().sync_all().unwrap();
        run(bench.governor("copy", command).stderr(Stdio::null()))
    };
    for (work, command, target) in [
        ("`forget` of one session in a journal ten times as large", "forget session-7", 2.0),
        ("`prune` of ten times the sessions", "prune --keep-days 1", 12.0),
    ] {
        report(work, fastest_of_both(|| on_copy("large", command), || on_copy("small", command)), target);
    }
}
