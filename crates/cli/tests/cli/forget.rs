use std::fs;

use governor_store::{Access, Journal};
use serde_json::json;

use crate::made_up::ClaudeCode;
use crate::support::{
    EVICT_EAGERLY, EXAMPLE, GOVERNOR, Sandbox, pi_transcript, read, source, spawn_hook, start,
};

/// Too random to compress, so the journal holds it literally.
const SECRET: &str = "zq8Xv2Lk9wPb4Tn7Rc1Ym6Hd3Js5Gf0A";

fn on_disk(sandbox: &Sandbox, needle: &str) -> bool {
    let files = ["journal.db", "journal.db-wal"].map(|name| fs::read(sandbox.path(name)).unwrap_or_default());
    files.iter().any(|file| file.windows(needle.len()).any(|window| window == needle.as_bytes()))
}

#[test]
fn forgotten_text_is_gone_from_the_file_and_its_log_while_a_host_is_connected() {
    let sandbox = Sandbox::new();
    let shared = source("shared", 30);
    let mut server = sandbox.serve(&[]);
    for (session, call, text) in
        [("private", "a", SECRET), ("private", "b", &shared), ("public", "a", &shared)]
    {
        server.effects(&read(session, call, text));
    }
    let state = sandbox.json(&["replay", "private"]);
    let head = sandbox.json(&["verify", "private"]);
    assert!(on_disk(&sandbox, SECRET));

    sandbox.run(&["forget", "private", "--dry-run"]).expect(0).says("would forget private");
    assert!(on_disk(&sandbox, SECRET));
    sandbox.run(&["forget", "private"]).expect(0).says("erased 1 text");
    assert!(!on_disk(&sandbox, SECRET));

    sandbox.ok(&["verify"]);
    sandbox.ok(&["verify", "private", "--head", head[0]["head"].as_str().unwrap()]);
    sandbox.run(&["replay", "private"]).expect(0).says("cannot be re-decided");
    assert_eq!(sandbox.json(&["replay", "private"])[0]["stateHash"], state[0]["stateHash"]);
    assert_eq!(sandbox.json(&["replay", "public"])[0]["redecided"], true);
    sandbox.run(&["context", "private"]).expect(0).says("forgotten");
    assert!(!sandbox.ok(&["export", "private"]).contains("shared_value"));

    server.effects(&read("private", "c", "the session goes on"));
    sandbox.ok(&["verify"]);
}

#[test]
fn a_date_chooses_the_sessions_that_ended_before_it() {
    let sandbox = Sandbox::new();
    sandbox.write("old.jsonl", pi_transcript("old", &[SECRET]));
    sandbox.write("new.jsonl", pi_transcript("new", &["kept"]).replace("2026-03-01", "2026-03-02"));
    sandbox.ok(&["import", "old.jsonl", "new.jsonl"]);
    sandbox.run(&["forget"]).expect(2);
    sandbox.run(&["forget", "--before", "03/02/2026"]).expect(2).says("2026-01-31");

    assert_eq!(sandbox.json(&["forget", "--before", "2026-03-02"])[0]["sessions"], json!(["old"]));
    assert!(!on_disk(&sandbox, SECRET) && on_disk(&sandbox, "kept"));
    assert_eq!(sandbox.json(&["replay", "last"])[0]["session"], "new");
}

#[test]
fn a_dropped_session_leaves_only_a_record() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve(&[]);
    server.effects(&read("s", "a", SECRET));
    let head = sandbox.json(&["sessions"])[0]["head"].clone();
    sandbox.ok(&["forget", "s", "--drop"]);
    assert!(sandbox.json(&["sessions"]).is_empty() && !on_disk(&sandbox, SECRET));
    let record = "SELECT lower(hex(head)) FROM dropped_sessions WHERE id = 's'";
    assert_eq!(head, sandbox.sql().query_one(record, [], |row| row.get::<_, String>(0)).unwrap());

    server.effects(&read("s", "b", "a host that was connected begins anew"));
    assert_eq!(sandbox.json(&["sessions"])[0]["toolResults"], 1);
    sandbox.ok(&["replay"]);
}

#[test]
fn forgetting_or_pruning_again_finishes_a_drop_that_was_interrupted() {
    for again in [&["forget", "s", "--drop"][..], &["prune", "--keep-days", "30"]] {
        let sandbox = Sandbox::new();
        sandbox.serve(&[]).effects(&read("s", "a", SECRET));
        let journal = Journal::open(&sandbox.journal(), Access::Existing).unwrap();
        let writer = journal.write().unwrap();
        writer.drop_session("s", 0).unwrap();
        writer.commit().unwrap();
        assert!(on_disk(&sandbox, SECRET));
        sandbox.ok(again);
        assert!(!on_disk(&sandbox, SECRET), "{again:?}");
    }
}

#[test]
fn a_session_that_goes_on_is_still_governed() {
    let sandbox = Sandbox::new();
    let whole = fs::read_to_string(EXAMPLE).unwrap();
    let first_result = whole.lines().position(|line| line.contains("toolResult")).unwrap();
    sandbox.write("s.jsonl", whole.split_inclusive('\n').take(first_result + 1).collect::<String>());
    sandbox.write("policy.toml", EVICT_EAGERLY);
    sandbox.ok(&["import", "s.jsonl", "--policy", "policy.toml"]);
    sandbox.ok(&["forget", "last"]);
    sandbox.ok(&["import", EXAMPLE]);
    assert_eq!(sandbox.json(&["log", "last", "--kind", "failed"]).len(), 0);
    let batches = sandbox.json(&["log", "last", "--rule", "evict"]);
    assert!(!batches.is_empty());
    for evicted in batches.iter().flat_map(|batch| batch["payload"]["results"].as_array().unwrap()) {
        sandbox.ok(&["recall", &evicted["before"]["sha256"].as_str().unwrap()[..12]]);
    }
}

#[test]
fn whatif_on_the_whole_journal_passes_over_forgotten_sessions() {
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", pi_transcript("s", &[SECRET]));
    sandbox.ok(&["import", "s.jsonl", EXAMPLE]);
    sandbox.ok(&["forget", "s"]);
    sandbox.run(&["whatif", "--policy", "default"]).expect(0).says("passed over 1 forgotten session");
}

#[test]
fn a_shadow_session_stays_one_after_it_is_dropped() {
    let sandbox = Sandbox::new();
    let text = source("a", 30);
    let mut server = sandbox.serve(&[]);
    let mut observing = start("s");
    observing["mode"] = "shadow".into();
    server.effects(&observing);
    sandbox.ok(&["forget", "s", "--drop"]);
    assert_eq!(["a", "b"].map(|call| server.effects(&read("s", call, &text)).len()), [0, 0]);
    assert_eq!(sandbox.json(&["log", "s", "--rule", "dedup"]).len(), 1);
}

fn ref_of(text: &str) -> String {
    governor_core::text::Digest::of(text).short()
}

#[test]
fn the_sessions_that_still_hold_a_text_are_named_and_its_ref_erases_it_everywhere() {
    let sandbox = Sandbox::new();
    let reference = ref_of(SECRET);
    for session in ["one", "two", "three"] {
        sandbox.serve(&[]).effects(&read(session, "a", SECRET));
    }
    sandbox.serve(&[]).effects(&read("two", "b", "another text"));
    sandbox.run(&["forget", "one"]).expect(0).says("two still holds").says("three still holds");
    assert_eq!(sandbox.ok(&["recall", &reference]), SECRET);

    assert_eq!(sandbox.json(&["forget", &reference])[0]["erasedFrom"], json!(["three", "two"]));
    assert!(!on_disk(&sandbox, SECRET));
    assert_ne!(sandbox.run(&["recall", &reference]).code, 0);
    assert!(sandbox.ok(&["export", "two"]).contains("another text"));
    _ = ["verify", "replay"].map(|command| sandbox.ok(&[command]));
}

#[test]
fn a_leaked_secret_is_erased_from_every_kind_of_text_and_does_not_come_back() {
    let sandbox = Sandbox::new();
    let small = [100, 0, 0, 10];
    let leaky = (ClaudeCode::new("leaky").prompt(format!("Use {SECRET}.")))
        .call("Bash", json!({"command": format!("echo {SECRET}")}), &format!("{SECRET}\n"), small)
        .reply(&format!("It is {SECRET}."), small)
        .compact(&format!("The key is {SECRET}."))
        .turn("An innocent prompt.", small);
    sandbox.write("files/leaky.jsonl", leaky.to_string());
    sandbox.write("files/counted.jsonl", pi_transcript("counted", &[SECRET]));
    sandbox.ok(&["import", "files/leaky.jsonl"]);
    let bill = sandbox.json(&["audit", "files", "--by", "day"]);

    sandbox
        .run(&["forget", "--matching", SECRET, "--dry-run"])
        .expect(0)
        .says("would erase 5 texts of leaky");
    assert_eq!(sandbox.json(&["search", SECRET]).len(), 6);
    sandbox.run(&["forget", "--matching", SECRET]).expect(0).says("erased 6 texts");
    sandbox.ok(&["audit", "files"]);
    assert!(sandbox.json(&["search", SECRET]).is_empty() && !on_disk(&sandbox, SECRET));
    assert_eq!(sandbox.json(&["search", "innocent"]).len(), 1);
    assert_eq!(sandbox.json(&["audit", "files", "--by", "day"]), bill);
    _ = ["verify", "replay"].map(|command| sandbox.ok(&[command]));
}

#[test]
fn a_dropped_session_stays_away_until_it_is_restored() {
    let sandbox = Sandbox::new();
    sandbox.write("files/s.jsonl", pi_transcript("s", &[SECRET]));
    sandbox.ok(&["audit", "files"]);
    sandbox.ok(&["forget", "s", "--drop"]);
    for again in [&["audit", "files"][..], &["import", "files"]] {
        sandbox.run(again).expect(0).says("stays forgotten");
    }
    sandbox.ok(&["audit", "files", "--by", "day"]);
    assert!(sandbox.json(&["sessions"]).is_empty() && !on_disk(&sandbox, SECRET));
    sandbox.ok(&["import", "files", "--restore"]);
    assert_eq!(sandbox.json(&["audit", "files"])[0]["toolResults"], 1);
}

#[test]
fn a_forgotten_session_can_be_resumed_without_its_folder() {
    let sandbox = Sandbox::new();
    let mut first = start("s");
    let text = source("a", 60);
    first["cwd"] = "/work/bakery".into();
    first["recallCommand"] = "governor recall".into();
    sandbox.serve(&[]).effects(&first);
    sandbox.ok(&["forget", "s"]);
    let mut server = sandbox.serve(&[]);
    server.effects(&start("s"));
    assert_eq!(["a", "b"].map(|call| server.effects(&read("s", call, &text)).len()), [0, 1]);
    _ = ["verify", "replay", "export"].map(|command| sandbox.ok(&[command, "s"]));
}

#[test]
fn claude_code_is_still_governed_after_its_session_was_forgotten() {
    let sandbox = Sandbox::new();
    let text = source("a", 60);
    let hook =
        |call| spawn_hook(sandbox.program(GOVERNOR), "s", call, &text).wait_with_output().unwrap().stdout;
    hook("before");
    sandbox.ok(&["forget", "s"]);
    assert!(String::from_utf8(hook("after")).unwrap().contains("left out"));
    assert_eq!(sandbox.ok(&["recall", &ref_of(&text)]), text);
    sandbox.ok(&["verify"]);
}
