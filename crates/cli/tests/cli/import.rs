use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{EXAMPLE, Ran, Sandbox, pi_transcript, source, start};

/// The sessions that a fresh journal has after importing `content`.
fn imported(content: impl AsRef<[u8]>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("сессия 1.jsonl", content);
    sandbox.ok(&["import", "сессия 1.jsonl"]);
    sandbox.json(&["sessions"])
}

#[test]
fn a_file_that_grows_ends_as_if_imported_whole() {
    let whole = fs::read_to_string(EXAMPLE).unwrap();
    let sandbox = Sandbox::new();
    for end in (0..whole.len()).step_by(whole.len() / 7).skip(1).chain([whole.len()]) {
        sandbox.write("live.jsonl", &whole.as_bytes()[..end]);
        sandbox.ok(&["import", "live.jsonl"]);
    }
    assert_eq!(sandbox.json(&["sessions"]), imported(&whole));

    sandbox.write("older copy.jsonl", &whole.as_bytes()[..whole.len() / 2]);
    let again = sandbox.json(&["import", "live.jsonl", "older copy.jsonl"]);
    assert!(again.iter().all(|line| line["outcome"] == "unchanged" && line["appended"] == 0), "{again:?}");
}

#[test]
fn a_file_whose_past_changed_becomes_a_linked_session() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", pi_transcript("s", &["one", "two"]));
    sandbox.write("b.jsonl", pi_transcript("s", &["one", "2"]));
    sandbox.run(&["import", "a.jsonl", "b.jsonl"]).expect(0).says("becomes s~2");
    sandbox.ok(&["import", "b.jsonl", "a.jsonl"]);
    let links: Vec<_> =
        sandbox.json(&["sessions"]).iter().map(|s| format!("{} {}", s["id"], s["parent"])).collect();
    assert_eq!(links, [r#""s" null"#, r#""s~2" "s""#]);
}

#[test]
fn files_enter_the_journal_in_their_order_however_long_each_takes() {
    let sandbox = Sandbox::new();
    let long = source("long", 5_000);
    sandbox.write("all/0.jsonl", pi_transcript("slow", &[&long, &long, &long]));
    sandbox.write("all/1.jsonl", pi_transcript("slow", &["another past"]));
    sandbox.write("all/2.jsonl", pi_transcript("quick", &["one"]));
    sandbox.ok(&["import", "all"]);
    let sessions = sandbox.json(&["sessions"]);
    let listed: Vec<_> = sessions.iter().map(|s| format!("{} {}", s["id"], s["toolResults"])).collect();
    assert_eq!(listed, [r#""slow" 3"#, r#""slow~2" 1"#, r#""quick" 1"#]);
}

#[test]
fn how_a_file_was_saved_changes_no_hash() {
    let clean = fs::read_to_string(EXAMPLE).unwrap();
    let expected = imported(&clean);
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("\n{}", clean.replace('\n', "\n \n")),
        clean.trim_end().to_owned(),
        format!("{clean}{{\"type\":\"message\",\"id\":\"cut o"),
    ] {
        assert_eq!(imported(saved), expected);
    }
}

#[test]
fn locale_and_time_zone_change_no_hash() {
    let replayed = |locale, zone| {
        let sandbox = Sandbox::new();
        let run =
            |args| Ran::of(sandbox.command(args).env("LC_ALL", locale).env("TZ", zone)).expect(0).stdout;
        [&["import", EXAMPLE][..], &["sessions", "--json"], &["replay", "--json"], &["log", "last"]].map(run)
    };
    assert_eq!(replayed("C", "UTC"), replayed("tr_TR.UTF-8", "Asia/Kathmandu"));
}

#[test]
fn a_damaged_line_is_a_warning_with_its_number() {
    let sandbox = Sandbox::new();
    let transcript = pi_transcript("s", &["one", "two"]);
    sandbox.write("t.jsonl", transcript.replacen('\n', "\n{not json\n{\"type\":\"novelty\"}\n", 1));
    sandbox.run(&["import", "t.jsonl"]).expect(0).says("t.jsonl: line 2 skipped");
    assert_eq!(sandbox.json(&["sessions"]), imported(transcript));
}

#[test]
fn bad_input_names_its_cause_and_creates_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "Dear diary\n");
    sandbox.write("empty/readme.md", "");
    sandbox.write("bad.toml", "[default]\nsteerTreshold = 0.5\n");
    sandbox.run(&["import", "notes.txt"]).expect(2).says("notes.txt: not a transcript");
    sandbox.run(&["import", "absent.jsonl"]).expect(2).says("absent.jsonl: No such file");
    sandbox.run(&["import", "empty"]).expect(2).says("no session");
    sandbox
        .run(&["import", EXAMPLE, "--policy", "bad.toml"])
        .expect(2)
        .says("bad.toml: line 2")
        .says("steerTreshold");
    assert!(!sandbox.journal().exists());
}

#[test]
fn one_bad_file_does_not_stop_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("old/a.jsonl", "garbage\n");
    sandbox.write("old/deep/b.JSONL", pi_transcript("s", &["one"]));
    sandbox.write("old/settings.json", r#"{"theme": "dark"}"#);
    sandbox
        .run(&["import", "old"])
        .expect(2)
        .says("a.jsonl: not a transcript")
        .says("passed over 1 JSON file");
    assert_eq!(sandbox.json(&["sessions"])[0]["toolResults"], 1);
}

#[test]
fn a_session_that_was_governed_live_is_not_counted_again() {
    let sandbox = Sandbox::new();
    let mut from_the_outset = start("s");
    from_the_outset["at"] = 1_772_359_200_000_i64.into();
    sandbox.serve(&[]).effects(&from_the_outset);
    sandbox.write("t.jsonl", pi_transcript("s", &["one"]));
    assert_eq!(sandbox.json(&["import", "t.jsonl"])[0]["outcome"], "live");
    assert_eq!(sandbox.json(&["sessions"])[0]["events"], 1);
}

#[test]
fn a_session_keeps_the_policy_that_it_was_imported_with() {
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", pi_transcript("s", &[&source("long", 600)]));
    sandbox.ok(&["import", "t.jsonl", "--phase", "engineer/implement"]);
    assert_eq!(sandbox.json(&["log", "s", "--rule", "clamp"]).len(), 1);
    sandbox.run(&["import", "t.jsonl"]).expect(0).says("keeps the policy").says("nothing new");
}

#[test]
fn the_default_journal_is_private_and_in_the_data_folder() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.command(&["import", EXAMPLE]).env_remove("GOVERNOR_JOURNAL")).expect(0);
    let journal = fs::metadata(sandbox.path(".local/share/governor/journal.db")).unwrap();
    assert_eq!(journal.permissions().mode() & 0o777, 0o600);
}
