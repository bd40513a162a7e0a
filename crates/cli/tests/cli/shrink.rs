//! `shrink`, beyond the walk that `docs/testing.md` takes.

use crate::support::{Sandbox, pi_transcript, source};

fn exported() -> Sandbox {
    let sandbox = Sandbox::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| source(name, 30));
    sandbox.write("t.jsonl", pi_transcript("t", &[&a, &b, &c, &a]));
    sandbox.ok(&["import", "t.jsonl"]);
    sandbox.ok(&["export", "t", "--output", "my bundle.jsonl"]);
    sandbox
}

#[test]
fn the_minimal_case_is_a_new_session_that_replays_and_still_fails() {
    let sandbox = exported();
    let policies = ["--policy", "default", "--policy", "off"];
    let shrink = [&["shrink", "my bundle.jsonl", "--output", "case.jsonl"][..], &policies].concat();
    sandbox.run(&shrink).expect(0).says("kept 3 of 14 inputs");
    sandbox.ok(&["replay", "case.jsonl"]);
    sandbox.run(&[&["whatif", "case.jsonl", "--check"][..], &policies].concat()).expect(1).says("dedup");
    sandbox.run(&["import", "case.jsonl"]).expect(0).says("t~shrunk  imported, 5 events");
}

#[test]
fn a_check_that_does_not_fail_or_cannot_run_is_refused() {
    let sandbox = exported();
    let shrink = |flags: &[&str]| sandbox.run(&[&["shrink", "my bundle.jsonl"], flags].concat()).expect(2);
    shrink(&[]).says("every invariant holds");
    shrink(&["--check", "test -s"]).says("the command succeeds on it");
    shrink(&["--check", "no-such-program"]).says("not found");
    shrink(&["--policy", "off"]).says("name two policies");
}

#[test]
fn a_bad_clamp_does_not_shrink_to_a_harmless_dedup() {
    let sandbox = Sandbox::new();
    let small = source("a", 30);
    let large = source("b", 400);
    sandbox.write("policy.toml", "[default]\ntoolBudgets = { read = 1000 }\n");
    let policies = ["--policy", "policy.toml", "--policy", "off"];
    for (id, texts, names_event) in
        [("t", [&*large, &small, &small], false), ("u", [&small, &small, &large], true)]
    {
        sandbox.write("t.jsonl", pi_transcript(id, &texts));
        sandbox.ok(&["import", "t.jsonl", "--policy", "policy.toml"]);
        sandbox.ok(&["export", id, "--output", "whole.jsonl"]);
        let clamp = sandbox.json(&["log", id, "--rule", "clamp"])[0]["seq"].to_string();
        let event: &[_] = if names_event { &["--event", &clamp] } else { &[] };
        sandbox.ok(&[&["shrink", "whole.jsonl", "--output", "case.jsonl"], event, &policies].concat());
        let check = sandbox.run(&[&["whatif", "case.jsonl", "--check"][..], &policies].concat()).expect(1);
        assert!(!check.says("clamp").stdout.contains("dedup"));
    }
}
