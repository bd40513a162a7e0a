//! Shadow manifests: from a file, from a live session and from an import.

use std::fs;

use governor_core::text::Digest;
use serde_json::{Value, json};

use crate::support::{EXAMPLE, Sandbox, corpus, read, source, start};

fn prompt() -> Value {
    let segment = |id, kind, required, text: &str| json!({"segmentId": id, "kind": kind, "required": required, "text": text});
    json!({
        "runId": "run-1", "adapter": "made-up", "nowMs": 1_700_000_000_000_i64, "shadowBudgetTokens": 20,
        "segments": [
            segment("task", "task", true, "SECRET task"),
            segment("log", "tool", false, &"SECRET ".repeat(40)),
            segment("hint", "other", false, "SECRET"),
        ],
    })
}

fn compile(sandbox: &Sandbox) -> Value {
    sandbox.write("prompt.json", prompt().to_string());
    sandbox.json(&["shadow", "compile", "prompt.json"]).remove(0)
}

#[test]
fn a_compiled_manifest_is_journaled_without_its_text_and_comes_back_whole() {
    let sandbox = Sandbox::new();
    let compiled = compile(&sandbox);
    assert_eq!(compiled["manifest"]["capturedAt"], "2023-11-14T22:13:20.000Z");
    assert_eq!(compiled["receipt"]["proposedEstimatedTokens"], 5);
    assert_eq!(sandbox.json(&["shadow", "show", "run-1", "3"]), [compiled]);
    sandbox
        .run(&["shadow", "show", "last", "2"])
        .expect(0)
        .says("would keep 5 of 75 tokens, in 2 of 3 segments");
    sandbox.run(&["shadow", "show", "last", "1"]).expect(2).says("event 1 has no manifest");
    assert!(!sandbox.ok(&["export", "run-1"]).contains("SECRET"));
    sandbox.ok(&["replay"]);
}

#[test]
fn the_protocol_gives_the_same_documents_as_the_command() {
    let sandbox = Sandbox::new();
    let mut input = prompt();
    let mut expected = compile(&sandbox);
    input["type"] = "shadow".into();
    input["session"] = "s".into();
    expected["type"] = "manifest".into();
    assert_eq!(sandbox.serve(&[]).effects(&input), [expected]);
    sandbox.ok(&["replay", "s"]);
}

#[test]
fn verify_takes_a_file_as_editors_save_it_and_names_a_changed_field() {
    let sandbox = Sandbox::new();
    let mut compiled = compile(&sandbox);
    sandbox.write(
        "saved.json",
        format!("\u{feff}{compiled:#}\n\n{}\n", compiled["manifest"]).replace('\n', "\r\n"),
    );
    assert_eq!(sandbox.json(&["shadow", "verify", "saved.json"]).len(), 2);

    compiled["manifest"]["decisions"][1]["proposedDecision"] = "included".into();
    sandbox.write("edited.json", compiled.to_string());
    sandbox.run(&["shadow", "verify", "edited.json"]).expect(1).says("decisions[1].proposedDecision");
    sandbox.write("empty.json", "");
    sandbox.run(&["shadow", "verify", "empty.json"]).expect(2).says("no manifest");
}

#[test]
fn a_bad_prompt_names_its_field_and_appends_nothing() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve(&[]);
    for (pointer, value, field) in [
        ("/segments/2/segmentId", json!("task"), "segments[2].segmentId"),
        ("/segments/0/segmentId", json!(""), "segments[0].segmentId"),
        ("/segments/1/kind", json!("banana"), "segments[1].kind"),
        ("/shadowBudgetTokens", json!(-1), "shadowBudgetTokens"),
        ("/shadowBudgetTokens", json!(1_u64 << 60), "shadowBudgetTokens"),
    ] {
        let mut bad = prompt();
        *bad.pointer_mut(pointer).unwrap() = value;
        bad["type"] = "shadow".into();
        bad["session"] = "s".into();
        assert!(
            server.send(bad.to_string()).unwrap()["error"]["message"].as_str().unwrap().starts_with(field)
        );
        sandbox.write("bad.json", bad.to_string());
        sandbox.run(&["shadow", "compile", "bad.json"]).expect(2).says(field);
    }
    assert_eq!(sandbox.json(&["sessions"]), [] as [Value; 0]);
}

#[test]
fn a_live_manifest_describes_what_the_model_gets_and_changes_no_effect() {
    let file = source("a", 100);
    let run = |policy: &str, mode: &str| {
        let sandbox = Sandbox::new();
        sandbox.write(".governor/policy.toml", policy);
        let mut server = sandbox.serve(&[]);
        let mut start = start("s");
        start["mode"] = mode.into();
        let request = json!({"session": "s", "type": "request", "model": "m", "contextWindow": 9000});
        let inputs = [start, read("s", "c1", &file), read("s", "c2", &file), request];
        let effects: Vec<_> = inputs.iter().flat_map(|input| server.effects(input)).collect();
        (sandbox, effects)
    };
    let last_result = |sandbox: &Sandbox| {
        sandbox.ok(&["replay"]);
        let manifest = sandbox.json(&["shadow", "show", "s"]).remove(0)["manifest"].take();
        assert_eq!(
            (&manifest["modelWindowTokens"], &manifest["modelWindowEvidence"]),
            (&json!(9000), &json!("observed"))
        );
        manifest["decisions"][3]["contentHash"].clone()
    };
    let budget = "[default]\nshadowBudgetTokens = 10";
    let (governed, effects) = run(budget, "govern");
    assert_eq!(effects, run("", "govern").1);
    assert_eq!(last_result(&governed), json!(Digest::of(effects[0]["text"].as_str().unwrap())));
    assert_eq!(last_result(&run(budget, "shadow").0), json!(Digest::of(&file)));
}

/// Imports with a budget, checks every manifest, and returns the journal's size with and without them.
fn import_with_manifests(transcript: &str) -> (u64, u64) {
    let with = Sandbox::new();
    let without = Sandbox::new();
    with.ok(&["import", "--shadow-budget", "50000", transcript]);
    without.ok(&["import", transcript]);
    with.write("all.jsonl", with.ok(&["shadow", "show", "last", "--json"]));
    assert_eq!(with.json(&["shadow", "verify", "all.jsonl"]).len(), with.json(&["sessions"])[0]["requests"]);
    with.ok(&["replay"]);
    let size = |sandbox: &Sandbox| {
        sandbox.sql().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        fs::metadata(sandbox.journal()).unwrap().len()
    };
    (size(&with), size(&without))
}

#[test]
fn an_import_has_a_manifest_for_every_request_in_at_most_twice_the_space() {
    let (with, without) = import_with_manifests(EXAMPLE);
    assert!(with <= 2 * without, "{with} bytes with manifests, {without} without");
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn so_has_the_import_of_a_real_session() {
    let (with, without) = import_with_manifests(corpus().join("pi/215f90ff.jsonl").to_str().unwrap());
    assert!(with <= 2 * without, "{with} bytes with manifests, {without} without");
}
