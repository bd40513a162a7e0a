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
}

#[test]
fn a_journal_of_the_first_format_opens_replays_and_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("journal.db", fs::read(fixture("format-1.db")).unwrap());
    assert_opens_whole(&sandbox, 1);
    sandbox.ok(&["shadow", "show", "live"]);

    let mut server = sandbox.serve(&[]);
    let events = || sandbox.json(&["replay", "live"])[0]["events"].as_u64();
    let before = events();
    let mut again = read("live", "keyed", "A result with a key.");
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
    sandbox.ok(&["shadow", "show", "live"]);
}

#[test]
fn a_journal_and_a_bundle_of_the_second_format_open_and_replay() {
    let journal = Sandbox::new();
    let bundle = Sandbox::new();
    journal.write("journal.db", fs::read(fixture("format-2.db")).unwrap());
    bundle.ok(&["import", &fixture("format-2.bundle.jsonl")]);
    for sandbox in [&journal, &bundle] {
        assert_opens_whole(sandbox, 2);
        assert!(sandbox.ok(&["request", "proxied", "1", "--original"]).contains("Read a.rs."));
        assert_eq!(sandbox.json(&["search", "a_value_17 "])[0]["removedBy"]["kind"], "condensed");
    }
    let replayed = journal.json(&["replay"]);
    assert_eq!(
        replayed.iter().filter(|line| line["rulesChanged"] == true && line["damage"].is_null()).count(),
        2
    );
    journal.run(&["replay", "--strict"]).expect(1).says("rules changed");
    // Only the journal's roll-up holds the last request of this transcript, whose reply was unfinished.
    assert_eq!(journal.json(&["audit", "unfinished"])[0]["requests"], 2);
}

#[test]
fn journals_and_bundles_of_the_later_formats_open_and_replay() {
    (3..=4).for_each(assert_later_format_opens);
}

fn assert_later_format_opens(format: u32) {
    let journal = Sandbox::new();
    let bundle = Sandbox::new();
    journal.write("journal.db", fs::read(fixture(&format!("format-{format}.db"))).unwrap());
    bundle.ok(&["import", &fixture(&format!("format-{format}.bundle.jsonl"))]);
    for sandbox in [&journal, &bundle] {
        assert_opens_whole(sandbox, format);
        assert!(sandbox.ok(&["request", "proxied", "1", "--original"]).contains("Read it twice."));
        assert_eq!(sandbox.json(&["search", "a_value_17 "])[0]["removedBy"]["kind"], "condensed");
    }
    // Only the table `counted` holds the last request of this transcript, whose reply was unfinished.
    assert_eq!(journal.json(&["audit", "unfinished"])[0]["requests"], 2);
}

#[test]
fn forgetting_in_a_journal_of_an_earlier_format_keeps_the_other_sessions_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("journal.db", fs::read(fixture("format-2.db")).unwrap());
    sandbox.ok(&["forget", "proxied"]);
    sandbox.ok(&["verify"]);
    assert_eq!(sandbox.json(&["search", "a_value_17 "]).len(), 0);
    assert!(!sandbox.json(&["search", "w_value_17 "]).is_empty());
    assert_eq!(sandbox.sql().pragma_query_value(None, "auto_vacuum", |row| row.get(0)), Ok(2));
}
