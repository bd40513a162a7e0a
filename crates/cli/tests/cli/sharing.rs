//! Secrets stay out of what is made to be shared.

use std::fs;

use serde_json::json;

use crate::made_up::ClaudeCode;
use crate::support::{Sandbox, source};

/// It is put together here, so that no scanner takes this file for a leak.
fn key() -> String {
    ["ghp", "_Zq8Lm3Xv7Tb2Kd9Rw4Hn6Yc1Fj5Gp0UsAe3D"].concat()
}

/// A session that reads a key twice, and has it at the place where its title and a label are cut off.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let file = format!("TOKEN={}\n{}", key(), source("settings", 60));
    let mut session = ClaudeCode::new("s").prompt(format!("{} {}", "word ".repeat(15), key()));
    for padding in [0, 20, 40, 60] {
        let command = format!("deploy {} {}", "x".repeat(padding), key());
        session = session.call("Bash", json!({ "command": command }), &file, [5_000, 0, 0, 10]);
    }
    sandbox.write("s.jsonl", session.reply("Done.", [9_000, 0, 0, 10]).to_string());
    sandbox.ok(&["import", "s.jsonl", "--shadow-budget", "2000"]);
    sandbox
}

#[test]
fn a_page_and_a_bundle_hold_no_part_of_a_key_unless_it_is_kept() {
    let sandbox = sandbox();
    for command in [["audit", "s", "--html", "out.html"], ["export", "s", "--output", "out.jsonl"]] {
        let holds_key = || fs::read_to_string(sandbox.path(command[3])).unwrap().contains(&key()[..12]);
        sandbox.run(&command).expect(0).says("masked 1 secret;");
        assert!(!holds_key(), "{command:?}");
        assert!(
            !sandbox.run(&[&command[..], &["--keep-secrets"]].concat()).expect(0).stderr.contains("masked")
        );
        assert!(holds_key(), "{command:?}");
    }
}

#[test]
fn a_masked_bundle_verifies_and_replays_and_its_markers_recall() {
    let sandbox = sandbox();
    let colleague = Sandbox::new();
    colleague.write("bundle.jsonl", sandbox.ok(&["export", "s"]));
    colleague.ok(&["verify", "bundle.jsonl"]);
    colleague.ok(&["replay", "bundle.jsonl"]);
    colleague.ok(&["import", "bundle.jsonl"]);
    let replaced = &colleague.json(&["log", "s", "--kind", "replaced"])[0]["payload"];
    let [original, marker] =
        ["before", "after"].map(|text| &replaced[text]["sha256"].as_str().unwrap()[..12]);
    assert!(colleague.ok(&["recall", marker]).contains(original));
    assert!(colleague.ok(&["recall", original]).starts_with("TOKEN=*masked-1*"));
}

#[test]
fn an_export_with_text_says_what_it_masked() {
    let command = ["export", "--format", "parquet", "--output", "tables", "--with-text"];
    sandbox().run(&command).expect(0).says("masked 1 secret;");
}
