//! Real transcripts. Run these tests with `GOVERNOR_CORPUS` set and `-- --ignored`.

use std::collections::BTreeMap;
use std::fs;

use governor_core::Decision;
use governor_core::text::Digest;
use governor_engine::{Access, Engine};

use crate::support::{Sandbox, corpus};

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn every_file_imports_with_its_listed_results_and_replays() {
    let corpus = corpus();
    let sandbox = Sandbox::new();
    let imported = sandbox.json(&["import", corpus.to_str().unwrap()]);
    let sessions = sandbox.json(&["sessions"]);
    let mut counted = BTreeMap::<_, u64>::new();
    for line in &imported {
        let session = sessions.iter().find(|session| session["id"] == line["session"]).unwrap();
        *counted.entry(line["path"].as_str().unwrap().to_owned()).or_default() +=
            session["toolResults"].as_u64().unwrap();
    }
    let sources = fs::read_to_string(corpus.join("SOURCES.tsv")).unwrap();
    let listed = sources.lines().skip(1).map(|row| {
        let cells: Vec<_> = row.split('\t').collect();
        (corpus.join(cells[0]).to_str().unwrap().to_owned(), cells[1].parse().unwrap())
    });
    assert_eq!(counted, listed.collect());
    assert_eq!(sandbox.json(&["replay"]).len(), sessions.len());

    let size = |path: &str| fs::metadata(path).unwrap().len();
    assert!(2 * size(sandbox.journal().to_str().unwrap()) <= counted.keys().map(|path| size(path)).sum());
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn pi_sessions_import_alike_twice_and_every_marker_leads_back() {
    let corpus = corpus();
    for phase in ["default", "engineer/implement"] {
        let [first, second] = [Sandbox::new(), Sandbox::new()].map(|sandbox| {
            sandbox.ok(&["import", corpus.join("pi").to_str().unwrap(), "--phase", phase]);
            sandbox
        });
        assert_eq!(first.json(&["sessions"]), second.json(&["sessions"]));
        assert_eq!(first.json(&["replay"]), second.json(&["replay"]));

        let engine = Engine::open(first.journal(), Access::Existing).unwrap();
        let mut markers = 0;
        for session in engine.sessions().unwrap() {
            for decision in engine.history(&session.id).unwrap().governed().flat_map(|turn| turn.decisions) {
                let changes = match decision {
                    Decision::Replaced(cut) => vec![(cut.before, cut.after)],
                    Decision::Evicted(batch) => {
                        batch.results.iter().map(|old| (old.before, old.after)).collect()
                    }
                    _ => continue,
                };
                for (before, after) in changes {
                    let reference = before.sha256.short();
                    assert!(engine.text(&after).unwrap().unwrap().contains(&reference));
                    assert_eq!(Digest::of(engine.recall(&reference, None).unwrap()), before.sha256);
                    markers += 1;
                }
            }
        }
        assert!(markers > 20);
    }
}

/// The figures are those of `ccusage daily --offline`, version 20.0.24. `docs/audit.md` explains where dollars differ.
#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn tokens_and_dollars_agree_with_ccusage() {
    let total = |host: &str| {
        Sandbox::new().json(&["audit", corpus().join(host).to_str().unwrap(), "--by", "host"]).remove(0)
    };
    let [claude_code, codex] = ["claude-code", "codex"].map(total);
    let tokens = |row: &serde_json::Value| {
        ["input", "output", "cacheRead", "cacheWrite"].map(|kind| row["usage"][kind].as_u64().unwrap())
    };
    assert_eq!(tokens(&claude_code), [31_387, 1_024_258, 293_656_141, 5_973_957]);
    assert_eq!(tokens(&codex), [7_268_982, 572_024, 135_589_504, 0]);
    assert!((claude_code["usd"].as_f64().unwrap() - 201.9487).abs() < 0.001);
}
