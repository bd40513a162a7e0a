//! Planner runs through `serve`, with scripted answers, and `governor plan`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use governor_core::Input;
use governor_core::input::Role;
use serde_json::{Value, json};

use crate::support::{Sandbox, Server, corpus, pi_transcript, source, start};

const FALLBACKS: [&str; 6] =
    ["ghost", "acme/main", "locked/solo", "beta/small:low", "beta/small:low", "beta/large"];

fn registry() -> Value {
    let models =
        [("acme", "main"), ("beta", "small"), ("beta", "large"), ("locked", "solo"), ("acme", "unused")];
    let models = models.map(|(provider, id)| json!({"provider": provider, "id": id}));
    json!({"models": models, "configuredProviders": ["acme", "beta"]})
}

fn planner() -> Value {
    json!({"provider": "acme", "model": "main", "level": "high"})
}

/// A live session `s` that has been through a transcript.
struct Host {
    server: Server,
    sandbox: Sandbox,
    prompts: Vec<String>,
    /// The models that it was asked to call, with the size of each prompt.
    calls: Vec<(String, usize)>,
}

impl Host {
    fn made_up(policy: &str) -> Self {
        let sandbox = Sandbox::new();
        let files: Vec<_> = "abcdefgh".chars().map(|name| source(&name.to_string(), 60)).collect();
        let files: Vec<_> = files.iter().map(String::as_str).collect();
        Self::after(&sandbox.write("t.jsonl", pi_transcript("t", &files)), policy)
    }

    fn after(transcript: &Path, policy: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox
            .write(".governor/policy.toml", format!("[default]\nfallbackModels = {FALLBACKS:?}\n{policy}"));
        let mut server = sandbox.serve(&[]);
        let mut prompts = Vec::new();
        server.effects(&start("s"));
        let transcript =
            governor_hosts::read_transcript(BufReader::new(File::open(transcript).unwrap())).unwrap();
        for (at, input) in transcript.sessions[0].steps.iter().take(150) {
            if let Input::Message(message) = input {
                prompts.extend((message.role == Role::User).then(|| message.text.clone()));
            }
            let mut line = json!(input);
            line["session"] = "s".into();
            line["at"] = json!(at);
            server.effects(&line);
        }
        Self { server, sandbox, prompts, calls: Vec::new() }
    }

    /// Gives these answers in order, and returns the run's last effect and its log.
    fn run(&mut self, answers: &[(&str, &str)]) -> (Value, String) {
        let from = (self.sandbox.json(&["sessions"])[0]["events"].as_u64().unwrap() + 1).to_string();
        let plan = json!({"session": "s", "type": "plan", "planner": planner(), "registry": registry()});
        let mut effect = self.server.effects(&plan).remove(0);
        self.calls.clear();
        for (outcome, text) in answers {
            if let Some(prompt) = effect["prompt"].as_str() {
                self.calls.push((effect["planner"]["model"].as_str().unwrap().into(), prompt.len()));
            }
            let answer = json!({"session": "s", "type": "plan_answer", "outcome": outcome, "text": text});
            effect = self.server.effects(&answer).remove(0);
        }
        (effect, self.sandbox.ok(&["log", "s", "--from", &from]))
    }

    fn called(&self) -> Vec<&str> {
        self.calls.iter().map(|(model, _)| model.as_str()).collect()
    }

    /// The summary with each marker replaced by what it recalls.
    fn restored(&mut self, planned: &Value) -> String {
        let restore = |line: &str| match line
            .strip_suffix("]\n")
            .and_then(|line| line.split_once(" left out; recall "))
        {
            Some((_, reference)) if reference.len() == 12 => {
                let recalled = self.server.effects(&json!({"type": "recall", "ref": reference}));
                recalled[0]["text"].as_str().unwrap().to_owned()
            }
            _ => line.to_owned(),
        };
        planned["summary"].as_str().unwrap().split_inclusive('\n').map(restore).collect()
    }
}

const EVERYTHING: &str = "1-999999\n";

fn ends_rightly_in_each_case(mut host: Host) {
    let (success, _) = host.run(&[("reply", EVERYTHING)]);
    assert_eq!((&success["way"], host.called()), (&json!("model"), vec!["main"]));
    assert!(success["summary"].as_str().unwrap().contains(&format!("[user]\n{}", host.prompts[0])));
    let whole = host.restored(&success);

    let (borrowed, log) =
        host.run(&[("rate_limited", ""), ("no_credentials", ""), ("credentials", ""), ("reply", EVERYTHING)]);
    assert_eq!((&borrowed, host.called()), (&success, vec!["main", "large"]));
    for line in [
        "acme/main:high failed: rate limited",
        "1. ghost: skipped, not in the registry",
        "2. acme/main: skipped, already attempted",
        "3. locked/solo: skipped, its provider has no credentials configured",
        "4. beta/small:low: skipped, no credentials",
        "5. beta/small:low: skipped, repeats an earlier entry",
        "planned by beta/large:high (model)",
    ] {
        assert!(log.contains(line), "no {line:?} in\n{log}");
    }

    let (recovered, _) = host.run(&[("cut_off", "1-999999\n12-")]);
    assert_eq!((&recovered["way"], &recovered["summary"]), (&json!("recovered"), &success["summary"]));

    let (after_nonsense, log) =
        host.run(&[("reply", "I would keep 3-9."), ("credentials", ""), ("reply", EVERYTHING)]);
    assert_eq!((&after_nonsense, host.called()), (&success, vec!["main", "small"]));
    assert!(log.contains("acme/main:high failed: unusable reply"));

    let (half, _) = host.run(&[("too_long", ""), ("reply", EVERYTHING)]);
    assert_eq!(host.called(), ["main", "main"]);
    assert!(host.calls[1].1 < host.calls[0].1);
    assert!(half["summary"].as_str().unwrap().len() > success["summary"].as_str().unwrap().len());

    let failures = [
        ("out_of_quota", ""),
        ("credentials", ""),
        ("provider_error", "key sk-SECRET"),
        ("no_credentials", ""),
    ];
    let (alone, log) = host.run(&failures);
    assert_eq!(alone["way"], "deterministic");
    assert!(
        log.contains("planned by no model") && alone["summary"].as_str().unwrap().len() < whole.len() / 2
    );
    assert!(!host.sandbox.ok(&["export", "s"]).contains("sk-SECRET"));
    assert_eq!(host.restored(&alone), whole, "kept lines are byte for byte, and every gap can be recalled");

    let before = host.sandbox.json(&["replay"])[0]["stateHash"].clone();
    assert_eq!(host.run(&[("cancelled", "")]).0, json!({"type": "not_planned", "cancelled": true}));
    assert_eq!(host.sandbox.json(&["replay"])[0]["stateHash"], before);
}

#[test]
fn a_run_over_a_made_up_conversation_ends_rightly_in_each_case() {
    ends_rightly_in_each_case(Host::made_up(""));
}

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn a_run_over_a_real_conversation_ends_rightly_in_each_case() {
    ends_rightly_in_each_case(Host::after(&corpus().join("pi/215f90ff.jsonl"), "evict = false"));
}

#[test]
fn a_policy_can_do_without_models_or_forbid_some() {
    assert_eq!(Host::made_up("planWithoutModel = true").run(&[]).0["way"], "deterministic");
    let (next, log) = Host::made_up("allowedModels = ['large']").run(&[("rate_limited", "")]);
    assert_eq!(next["planner"]["model"], "large");
    assert!(log.contains("4. beta/small:low: skipped, not allowed"));
}

#[test]
fn a_run_outlives_its_process_and_keeps_what_arrives_meanwhile() {
    let mut host = Host::made_up("");
    host.run(&[]);
    host.server = host.sandbox.serve(&[]);
    host.server
        .effects(&json!({"session": "s", "type": "message", "role": "user", "text": "And?", "item": "late"}));
    let answer = json!({"session": "s", "type": "plan_answer", "outcome": "reply", "text": EVERYTHING});
    let planned = host.server.effects(&answer).remove(0);
    assert_eq!(planned["firstKept"], "e11");
    assert_eq!(planned["kept"], json!(["e11", "call-5", "e13", "call-6", "e15", "call-7", "late"]));
    host.sandbox.ok(&["replay"]);
}

#[test]
fn a_second_compaction_protects_only_what_the_first_did() {
    let mut host = Host::made_up("");
    let (first, _) = host.run(&[("reply", "5-9")]);
    host.server.effects(
        &json!({"session": "s", "type": "compacted", "summary": first["summary"], "kept": first["kept"]}),
    );
    host.server
        .effects(&json!({"session": "s", "type": "message", "role": "user", "text": source("next", 400)}));
    let (second, _) = host.run(&[("reply", EVERYTHING)]);
    let second = second["summary"].as_str().unwrap();
    assert!(second.contains("Look at the files.") && !second.contains("compute_"), "{second}");
}

#[test]
fn an_answer_that_nobody_asked_for_names_its_field_and_appends_nothing() {
    let mut host = Host::made_up("");
    let refused = |host: &mut Host, outcome: &str| {
        let before = host.sandbox.json(&["sessions"]);
        let answer = json!({"session": "s", "type": "plan_answer", "outcome": outcome});
        let message = host.server.send(answer.to_string()).unwrap()["error"]["message"].take();
        assert_eq!(host.sandbox.json(&["sessions"]), before);
        message
    };
    assert_eq!(refused(&mut host, "reply"), "outcome: no run is waiting for an answer");
    host.run(&[]);
    assert_eq!(refused(&mut host, "credentials"), "outcome: the run is waiting for a model's reply");
    assert!(refused(&mut host, "banana").as_str().unwrap().starts_with("outcome: unknown variant"));
}

#[test]
fn plan_explains_each_position() {
    let sandbox = Sandbox::new();
    let mut file = json!({"planner": planner(), "fallbackModels": FALLBACKS, "registry": registry()});
    sandbox.write("walk.json", file.to_string());
    insta::assert_snapshot!(sandbox.ok(&["plan", "walk.json"]));

    file["noCredentials"] = json!(["beta"]);
    sandbox.write("walk.json", file.to_string());
    assert_eq!(sandbox.json(&["plan", "walk.json"])[5]["skip"], "no_credentials");

    file["planner"]["level"] = "huge".into();
    sandbox.write("walk.json", format!("{file:#}"));
    sandbox
        .run(&["plan", "walk.json"])
        .expect(2)
        .says("walk.json: planner.level: unknown variant")
        .says("at line");
}
