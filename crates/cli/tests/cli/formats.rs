//! What earlier releases stored. The fixtures are never edited: a new format adds its own.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, fixture, read};

/// What `replay --json` printed when the fixtures were made.
fn replays(format: u32) -> Vec<Value> {
    let lines = fs::read_to_string(fixture(&format!("format-{format}.replay.jsonl"))).unwrap();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

fn assert_opens_whole(sandbox: &Sandbox, format: u32) {
    sandbox.ok(&["verify"]);
    let replayed = sandbox.json(&["replay"]);
    assert_eq!(replayed.len(), replays(format).len());
    for (now, then) in replayed.iter().zip(replays(format)) {
        for (field, value) in then.as_object().unwrap() {
            assert_eq!(&now[field], value, "{field} of {then}");
        }
        for command in ["log", "context", "audit"] {
            sandbox.ok(&[command, then["session"].as_str().unwrap()]);
        }
    }
    sandbox.ok(&["shadow", "show", "live"]);
}

#[test]
fn a_journal_of_the_first_format_opens_replays_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("journal.db", fs::read(fixture("format-1.db")).unwrap());
    assert_opens_whole(&sandbox, 1);

    let (mut server, events) =
        (sandbox.serve(&[]), || sandbox.json(&["replay", "live"])[0]["events"].as_u64());
    let (before, mut again) = (events(), read("live", "keyed", "A result with a key."));
    again["key"] = "k".into();
    server.effects(&again);
    assert_eq!(events(), before, "a stored key is no longer recognised");
    server.effects(&read("live", "later", "A later result."));
    assert!(events() > before);
}

#[test]
fn a_bundle_of_the_first_format_opens_and_replays() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", &fixture("format-1.bundle.jsonl")]);
    assert_opens_whole(&sandbox, 1);
}
