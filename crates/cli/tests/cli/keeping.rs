//! Nothing leaves the journal unless its user asks: not through an import, a deleted transcript or a full disk.

use std::fs;

use serde_json::{Value, json};

use crate::made_up::ClaudeCode;
use crate::support::{GOVERNOR, Ran, Sandbox, pi_transcript, source};

fn totals(sandbox: &Sandbox) -> Value {
    let line = sandbox.json(&["audit", "--by", "host"]).remove(0);
    json!([line["requests"], line["usage"]["input"]])
}

#[test]
fn a_counted_transcript_stays_counted_without_its_file_and_the_caches() {
    let sandbox = Sandbox::new();
    let name = ".claude/projects/bakery/s.jsonl";
    let session = ClaudeCode::new("s").turn("One.", [100, 0, 0, 1]).turn("Two.", [200, 0, 0, 1]);
    let file = sandbox.write(name, session.to_string());
    assert_eq!(totals(&sandbox), json!([2, 300]));
    fs::remove_file(&file).unwrap();
    sandbox.sql().execute_batch("DELETE FROM sources; DELETE FROM rollups").unwrap();
    assert_eq!(totals(&sandbox), json!([2, 300]));
    assert_eq!(sandbox.json(&["sessions"])[0]["requests"], 2);
    assert_eq!(sandbox.json(&["audit", "s"])[0]["usage"]["input"], 300);

    sandbox.write(name, session.turn("Three.", [400, 0, 0, 1]).to_string());
    assert_eq!(sandbox.json(&["import", name])[0]["outcome"], "new");
    assert_eq!(totals(&sandbox), json!([3, 700]));
    sandbox.ok(&["replay"]);
}

#[test]
fn an_unfinished_reply_stays_counted_and_damage_to_its_record_is_reported() {
    let sandbox = Sandbox::new();
    let session = ClaudeCode::new("s")
        .turn("One.", [100, 0, 0, 1])
        .edit(|row| row["message"]["stop_reason"] = Value::Null);
    sandbox.write("s.jsonl", session.to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    sandbox.tamper("UPDATE rollups SET rollup = 'junk'");
    assert_eq!(totals(&sandbox), json!([1, 100]));
    sandbox.tamper("UPDATE counted SET record = 'junk'");
    sandbox.run(&["audit", "--by", "host"]).expect(1).says("`counted` cannot be read");
}

#[test]
fn importing_a_bundle_whose_sender_forgot_its_text_erases_nothing() {
    let sender = Sandbox::new();
    let receiver = Sandbox::new();
    sender.write("s.jsonl", pi_transcript("s", &["the oven is at 230 degrees"]));
    sender.ok(&["import", "s.jsonl"]);
    receiver.write("first.jsonl", sender.ok(&["export", "s"]));
    sender.ok(&["forget", "s"]);
    receiver.write("second.jsonl", sender.ok(&["export", "s"]));
    receiver.ok(&["import", "first.jsonl"]);
    receiver.run(&["import", "second.jsonl"]).expect(0).says("so it is left out");
    receiver.ok(&["forget", "--before", "2000-01-01"]);
    receiver.run(&["search", "oven"]).expect(0).says("230 degrees");
}

#[test]
fn a_dry_run_names_all_that_the_real_run_erases() {
    for chosen in [&["--matching", "a_value_7 "][..], &["s"], &["s", "--drop"]] {
        let sandbox = Sandbox::new();
        let file = source("a", 80);
        sandbox.write("s.jsonl", pi_transcript("s", &[&file, &file, "other"]));
        sandbox.ok(&["import", "s.jsonl"]);
        let stored =
            || sandbox.sql().query_one("SELECT count(*) FROM texts", [], |row| row.get::<_, u64>(0)).unwrap();
        let before = stored();
        let mut dry = sandbox.json(&[&["forget", "--dry-run"], chosen].concat());
        assert_eq!(stored(), before);
        dry[0]["dryRun"] = false.into();
        assert_eq!(dry, sandbox.json(&[&["forget"], chosen].concat()));
        assert!(dry[0]["texts"] == before - stored() && before - stored() > 1, "{dry:?}");
    }
}

#[test]
fn a_warning_about_a_file_is_given_once() {
    let sandbox = Sandbox::new();
    let damaged =
        |texts| pi_transcript("s", texts).replacen('\n', "\n{\"type\":\"message\",\"id\":\"\\q\"}\n", 1);
    sandbox.write("all/s.jsonl", damaged(&["one"]));
    sandbox.write("all/t.jsonl", pi_transcript("t", &["two"]));
    sandbox.run(&["audit", "all"]).expect(0).says("line 2 skipped");
    sandbox.write("all/s.jsonl", damaged(&["one", "more"]));
    assert_eq!(sandbox.run(&["audit", "all"]).expect(0).stderr, "");
    sandbox.ok(&["forget", "--drop", "t"]);
    sandbox.run(&["audit", "all"]).expect(0).says("stays forgotten");
    assert_eq!(sandbox.run(&["audit", "all"]).expect(0).stderr, "");
    sandbox.run(&["audit", "t"]).expect(2).says("session t was dropped");
}

#[test]
fn on_a_full_disk_reports_read_and_the_agent_runs_and_writers_name_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("all/s.jsonl", pi_transcript("s", &["one"]));
    sandbox.ok(&["audit", "all"]);
    // With this limit no file can grow, just as on a full disk.
    let full = |args: &[&str]| {
        Ran::of(
            sandbox
                .program("sh")
                .args(["-c", r#"trap "" XFSZ; ulimit -f 0; exec "$@""#, "sh", GOVERNOR])
                .args(args),
        )
    };
    for args in
        [&["audit", "s"][..], &["audit", "--by", "day"], &["sessions"], &["search", "one"], &["verify"]]
    {
        assert_ne!(full(args).expect(0).stdout, "", "{args:?}");
    }
    full(&["forget", "s"]).expect(2).says("disk that holds the journal is full").says("another disk");
    full(&["run", "--", "echo", "it ran"]).expect(0).says("it ran").says("is full");
    sandbox.write("all/t.jsonl", pi_transcript("t", &["two"]));
    full(&["audit", "all", "--by", "session"]).expect(2).says("is full").says("total");
}
