use std::fs;

use crate::support::{EXAMPLE, Sandbox, pi_transcript, source};

/// Session `s`: events 6 and 11 are equal results, and 12 makes the second a pointer.
fn journal() -> Sandbox {
    let sandbox = Sandbox::new();
    let file = source("a", 40);
    sandbox.write("t.jsonl", pi_transcript("s", &[&file, &file]));
    sandbox.ok(&["import", "t.jsonl"]);
    sandbox
}

#[test]
fn a_change_to_an_event_or_a_text_fails_verify_and_replay_at_its_place() {
    let flip = "CAST(substr(zstd, 1, 40) || 'x' || substr(zstd, 42) AS BLOB)";
    for (sql, place) in [
        ("UPDATE events SET payload = replace(payload, 'read', 'reed') WHERE seq = 6", "session s, event 6"),
        ("UPDATE events SET payload = payload || x'ff' WHERE seq = 3", "session s, event 3"),
        ("UPDATE events SET at = at + 1 WHERE seq = 2", "session s, event 2"),
        ("UPDATE events SET kind = 'kept' WHERE seq = 12", "session s, event 12"),
        ("UPDATE events SET cause = 2 WHERE seq = 7", "session s, event 7"),
        ("UPDATE events SET hash = zeroblob(32) WHERE seq = 12", "session s, event 12"),
        ("DELETE FROM events WHERE seq = 4", "event 4: it is missing"),
        ("DELETE FROM events WHERE seq > 10", "event 11: it is missing"),
        (&format!("UPDATE texts SET zstd = {flip} WHERE bytes > 1000"), "event 6: text"),
        ("UPDATE texts SET bytes = 1 << 40 WHERE bytes > 1000", "event 6: text"),
        ("DELETE FROM texts WHERE bytes > 1000", "event 6: text"),
    ] {
        let sandbox = journal();
        sandbox.tamper(sql);
        sandbox.run(&["verify"]).expect(1).says(place);
        sandbox.run(&["replay"]).expect(1).says(place);
        sandbox.run(&["replay", "--json"]).expect(1).says(r#""ok":false"#);
    }
}

#[test]
fn damage_to_one_session_leaves_the_others_readable() {
    let sandbox = journal();
    sandbox.ok(&["import", EXAMPLE]);
    sandbox.tamper("UPDATE events SET at = 0 WHERE session = 's' AND seq = 5");
    sandbox.run(&["replay"]).expect(1).says("ok        made-up-pi-session");
    assert_eq!(sandbox.run(&["log", "s", "--all"]).expect(1).says("event 5").stdout.lines().count(), 4);
    sandbox.ok(&["forget", "s", "--drop"]);
    sandbox.ok(&["verify"]);

    sandbox.tamper("DELETE FROM sessions");
    sandbox.run(&["verify"]).expect(1).says("no such session");
}

#[test]
fn events_cannot_be_edited_by_accident() {
    let sandbox = journal();
    for sql in ["UPDATE events SET payload = '{}'", "DELETE FROM events"] {
        assert!(sandbox.sql().execute(sql, []).unwrap_err().to_string().contains("events cannot be"));
    }
}

#[test]
fn only_a_head_kept_elsewhere_shows_a_dropped_tail() {
    let sandbox = journal();
    let hash = |seq: usize| sandbox.json(&["log", "s"])[seq - 1]["hash"].as_str().unwrap().to_owned();
    let earlier = hash(7);
    let head = hash(12);
    sandbox.ok(&["verify", "s", "--head", &head]);
    sandbox.tamper("DELETE FROM events WHERE seq > 7");
    sandbox.tamper("UPDATE sessions SET events = 7, head = (SELECT hash FROM events WHERE seq = 7)");
    sandbox.ok(&["verify", "s", "--head", &earlier]);
    sandbox.run(&["verify", "s", "--head", &head]).expect(1).says("cut or rewritten");
}

#[test]
fn a_file_that_is_no_journal_of_ours_is_refused_untouched() {
    let text = Sandbox::new();
    text.write("journal.db", "Dear diary, today I was no database.\n".repeat(40));
    let foreign = Sandbox::new();
    foreign.sql().execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE events (name)").unwrap();
    let newer = journal();
    newer.sql().pragma_update(None, "user_version", 99).unwrap();
    let cut = journal();
    cut.write("journal.db", &fs::read(cut.journal()).unwrap()[..10_000]);

    for (sandbox, code, cause) in [
        (text, 2, "not a governor journal"),
        (foreign, 2, "not a governor journal"),
        (newer, 2, "has format 99"),
        (cut, 1, "damaged or cut off"),
    ] {
        let before = fs::read(sandbox.journal()).unwrap();
        for args in [&["import", EXAMPLE][..], &["sessions"], &["verify"], &["serve"], &["forget", "last"]] {
            sandbox.run(args).expect(code).says("journal.db").says(cause);
        }
        assert!(fs::read(sandbox.journal()).unwrap() == before);
    }
}
