//! `audit` and `whatif`. The engine's own tests work the figures out by hand.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{EXAMPLE, Sandbox, corpus, pi_transcript, read, source, start};

/// Only Dedup and a price, so that the figures move with nothing but the wording of its pointer.
const DEDUP_ONLY: &str = "[default]\noverlap = false\nevict = false\nprices.made-up.usdPerMillion = 100\n";

/// A sandbox whose `s.jsonl` reads one file twice, with another in between.
fn with_a_reread() -> Sandbox {
    let sandbox = Sandbox::new();
    let a = source("a", 60);
    let b = source("b", 40);
    sandbox.write("s.jsonl", pi_transcript("s", &[&a, &b, &a, "done"]));
    sandbox.write("dedup.toml", DEDUP_ONLY);
    sandbox
}

fn heads(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json(&["sessions"]).iter().map(|session| session["head"].clone()).collect()
}

#[track_caller]
fn assert_fits_a_screen(screen: &str, lines: usize) {
    assert!(screen.lines().count() <= lines && screen.lines().all(|line| line.width() <= 100), "{screen}");
}

#[test]
fn the_example_fits_one_screen() {
    let screen = Sandbox::new().ok(&["audit", EXAMPLE]);
    assert_fits_a_screen(&screen, 50);
    assert_snapshot!(screen);
}

#[test]
fn sessions_are_summed_and_each_is_counted_once() {
    let sandbox = with_a_reread();
    let messages =
        json!([{"role": "user", "content": "Hello there."}, {"role": "assistant", "content": "Hello."}]);
    sandbox.write("chat.json", messages.to_string());
    sandbox.ok(&["import", "s.jsonl", "--policy", "dedup.toml"]);
    assert_snapshot!(sandbox.ok(&["audit", "s", "s.jsonl", "chat.json"]));
}

#[test]
fn policies_stand_side_by_side() {
    let sandbox = with_a_reread();
    sandbox.ok(&["import", "s.jsonl"]);
    let before = heads(&sandbox);
    assert_snapshot!(sandbox.ok(&["whatif", "--policy", "off", "--policy", "dedup.toml"]));
    assert_eq!(heads(&sandbox), before);
}

#[test]
fn the_recorded_policy_decided_anew_gives_the_audits_figures() {
    let sandbox = Sandbox::new();
    let audit = &sandbox.json(&["audit", EXAMPLE])[0];
    let whatif = &sandbox.json(&["whatif", "last", "--policy", "Default"])[0];
    assert!(audit["saved"].as_f64().unwrap() > 0.1);
    assert_eq!([0, 1].map(|column| &whatif["policies"][column]["outcome"]), [&audit["outcome"]; 2]);
    assert_eq!(whatif["firstDifference"], Value::Null);
}

#[test]
fn a_host_that_can_do_nothing_saves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", EXAMPLE]);
    let whatif = &sandbox.json(&["whatif", "--policy", "default", "--policy", "off", "--can", "recall"])[0];
    assert_eq!((&whatif["policies"][0]["saved"], &whatif["firstDifference"]), (&json!(0.0), &Value::Null));
    sandbox.run(&["whatif", "--policy", "off", "--can", "fly"]).expect(2).says("`fly`").says("`evict`");
    sandbox.run(&["whatif", "--policy", "of"]).expect(2).says("of: there is no such file, and no such phase");
}

#[test]
fn another_policy_is_a_labelled_what_if() {
    let sandbox = with_a_reread();
    assert!(!sandbox.ok(&["audit", "s.jsonl", "--phase", "default"]).contains("hat-if"));
    let before = heads(&sandbox);
    sandbox
        .run(&["audit", "s.jsonl", "--phase", "off"])
        .expect(0)
        .says("what-if under policy off")
        .says("~0.0%");
    let priced = &sandbox.json(&["audit", "s", "--policy", "dedup.toml"])[0];
    // 10,000 tokens in and 40 out, at $100 and $500 a million.
    assert_eq!((&priced["whatIf"], &priced["bill"]["total"]["usd"]), (&json!(true), &json!(1.02)));
    assert_eq!(heads(&sandbox), before);
}

#[test]
fn a_live_session_saved_what_a_what_if_of_its_policy_would() {
    let sandbox = Sandbox::new();
    let file = source("a", 100);
    let mut server = sandbox.serve(&[]);
    server.effects(&start("live"));
    for (call, prompt) in [("c1", 1000), ("c2", 2400), ("c3", 2450)] {
        let usage = json!({"input": prompt, "output": 10});
        server.effects(&json!({"session": "live", "type": "request", "model": "m"}));
        server.effects(
            &json!({"session": "live", "type": "message", "role": "assistant", "text": "", "usage": usage}),
        );
        server.effects(&read("live", call, &file));
    }
    drop(server);
    sandbox.run(&["audit", "live"]).expect(0).says("Saved").says("untouched is the estimate");
    let outcome = &sandbox.json(&["audit", "live"])[0]["outcome"];
    assert_eq!(outcome["governed"]["sent"], 5850);
    assert!(outcome["untouched"]["sent"].as_u64().unwrap() > 7000);

    let whatif = &sandbox.json(&["whatif", "--policy", "default", "--policy", "off"])[0]["policies"];
    assert_eq!(whatif[0]["outcome"]["governed"], outcome["governed"]);
    assert_eq!(whatif[1]["outcome"]["governed"], outcome["untouched"]);
}

#[test]
fn a_probe_that_was_never_made_is_mentioned() {
    let sandbox = Sandbox::new();
    let mut store_read = read("s", "c", "{}");
    store_read["tool"] = json!("forge_store");
    store_read["input"] = json!({"command": "read", "args": ["task", "T-1"]});
    let mut server = sandbox.serve(&[]);
    server.effects(&start("s"));
    server.effects(&store_read);
    sandbox.run(&["audit", "s", "--phase", "engineer/plan"]).expect(0).says("1 store record stayed");
}

#[test]
fn forgotten_text_leaves_an_audit_but_no_what_if() {
    let sandbox = with_a_reread();
    let before = sandbox.json(&["audit", "s.jsonl"]).remove(0);
    sandbox.ok(&["forget", "s"]);
    assert_eq!(sandbox.json(&["audit", "s"])[0]["saved"], before["saved"]);
    let screen = sandbox.run(&["audit", "s", "--html", "s.html"]).expect(0).says("Text was forgotten").stdout;
    assert!(!screen.contains("f0.rs") && !screen.contains("blind"), "{screen}");
    sandbox.run(&["whatif", "s", "--policy", "default"]).expect(2).says("session s cannot be decided anew");
}

#[test]
fn a_bad_name_does_not_stop_the_rest() {
    let sandbox = with_a_reread();
    sandbox.run(&["audit", "typo.jsonl"]).expect(2).says("typo.jsonl: there is no such file");
    assert!(!sandbox.journal().exists());
    sandbox.run(&["audit", "typo.jsonl", "s.jsonl"]).expect(2).says("Would save");
}

#[test]
fn the_page_overwrites_only_pages() {
    let sandbox = with_a_reread();
    let transcript = fs::read(sandbox.path("s.jsonl")).unwrap();
    sandbox.run(&["audit", "--html", "s.jsonl", EXAMPLE]).expect(2).says("is not overwritten");
    assert_eq!(fs::read(sandbox.path("s.jsonl")).unwrap(), transcript);
    sandbox.ok(&["audit", "s.jsonl", "--html", "s.html"]);
    sandbox.run(&["audit", "--html", "journal.db", "s.jsonl"]).expect(2).says("this is the journal");
    sandbox.ok(&["audit", EXAMPLE, "--html", "s.html"]);
    assert!(fs::read_to_string(sandbox.path("s.html")).unwrap().contains("made-up-pi-session"));
}

#[test]
fn names_in_any_script_keep_the_columns_and_escapes_stay_inert() {
    let sandbox = Sandbox::new();
    let transcript = pi_transcript("s", &["one", "two"]);
    let tool = format!("\"{}\\u001b[2J\"", "読".repeat(60));
    sandbox.write("s.jsonl", transcript.replace("\"read\"", &tool));
    let screen = sandbox.ok(&["audit", "s.jsonl"]);
    assert_fits_a_screen(&screen, 45);
    assert!(screen.contains("読読") && !screen.contains('\x1b'));
}

#[test]
fn with_nothing_named_the_last_30_days_of_the_usual_folders_are_audited() {
    let sandbox = Sandbox::new();
    sandbox.run(&["audit"]).expect(2).says("no sessions in their usual folders");
    let session = |id, billed| crate::made_up::ClaudeCode::new(id).turn("Go.", billed);
    sandbox.write(
        ".claude/projects/p/old.jsonl",
        session("old", [900, 0, 0, 9]).with_all("timestamp", "2020-01-01T10:00:00Z").to_string(),
    );
    sandbox.run(&["audit"]).expect(0).says("no request in the last 30 days");
    let today = session("new", [800, 0, 0, 8]).with_all("timestamp", chrono::Utc::now().to_rfc3339());
    sandbox.write(".claude/projects/p/new.jsonl", today.to_string());
    sandbox.run(&["audit"]).expect(0).says("Session new");
    sandbox.run(&["audit", "--html", "all.html"]).expect(0).says("2 sessions");
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn real_sessions_add_up() {
    let corpus = corpus();
    let sandbox = Sandbox::new();
    let folders = ["pi", "atif", "swe-agent"].map(|host| corpus.join(host).display().to_string());
    let audit = [&["audit"][..], &folders.each_ref().map(String::as_str)].concat();
    assert_fits_a_screen(&sandbox.ok(&audit), 52);
    for (findings, session) in sandbox.json(&audit).iter().zip(sandbox.json(&["sessions"])) {
        for figure in ["requests", "toolResults", "usage"] {
            assert_eq!(findings[figure], session[figure], "{figure} of {}", session["id"]);
        }
        let kinds = findings["kinds"].as_object().unwrap().values().filter_map(Value::as_u64);
        assert_eq!(kinds.sum::<u64>(), findings["sent"]);
        assert_eq!(findings["outcome"]["untouched"]["cost"], findings["bill"]["total"]);
    }
}

#[test]
fn proposals_are_never_called_saved() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", EXAMPLE]);
    sandbox.serve(&[]).effects(&start("made-up-pi-session"));
    let screen = sandbox.ok(&["audit", "last"]);
    assert!(screen.contains("\nWould save") && !screen.contains("\nSaved"), "{screen}");
}

#[test]
fn the_audit_of_a_file_does_not_depend_on_how_it_was_imported() {
    let sandbox = with_a_reread();
    let fresh = with_a_reread();
    sandbox.ok(&["import", "s.jsonl", "--policy", "dedup.toml", "--phase", "off"]);
    let outcome = |sandbox: &Sandbox| sandbox.json(&["audit", "s.jsonl"])[0]["outcome"].take();
    assert_eq!(outcome(&sandbox), outcome(&fresh));
    sandbox.run(&["audit", "s"]).expect(0).says("policy off (changed)");
}

#[test]
fn a_session_is_audited_with_its_sub_agents() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve(&[]);
    let mut child = start("s/agent");
    child["parent"] = "s".into();
    _ = [start("s"), start("s2"), child].map(|start| server.effects(&start));
    for name in ["s", "last"] {
        let audited: Vec<_> =
            sandbox.json(&["audit", name]).iter().map(|line| line["session"].clone()).collect();
        assert_eq!(audited, ["s", "s/agent"]);
    }
}

#[test]
fn what_a_session_did_before_the_governor_came_is_counted_once() {
    let sandbox = with_a_reread();
    sandbox.serve(&[]).effects(&start("s"));
    let requests = || -> Vec<_> {
        let lines = sandbox.json(&["audit", "s.jsonl"]);
        lines.iter().map(|line| format!("{} {}", line["session"], line["requests"])).collect()
    };
    assert_eq!([requests(), requests()], [[r#""s~earlier" 4"#, r#""s" 0"#]; 2]);
}
