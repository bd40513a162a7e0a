use serde_json::json;

use crate::support::{Sandbox, read, source, start};

#[test]
fn a_projects_policy_is_found_from_the_sessions_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("tight/.governor/policy.toml", "\u{feff}\r\n[default]\r\ntoolBudgets = { Read = 100 }\r\n");
    sandbox.write("broken/.governor/policy.json", r#"{"default": {"steerThreshold": 90}}"#);
    let mut server = sandbox.serve(&[]);
    let mut start_in = |session: &str| {
        let mut start = start(session);
        start["cwd"] = json!(sandbox.path(session).join("src"));
        let answer = server.send(start.to_string()).unwrap();
        let next = server.send(read(session, "c", &source("a", 100)).to_string()).unwrap();
        assert_eq!(next["error"], answer["error"], "no other policy stands in for a broken one");
        (answer["error"].clone(), next["effects"].as_array().unwrap().len())
    };
    assert_eq!(start_in("tight"), (json!(null), 1));
    assert_eq!(start_in("plain"), (json!(null), 0));
    let (error, _) = start_in("broken");
    assert_eq!(error["code"], "bad_policy");
    assert!(
        error["message"].as_str().unwrap().contains("policy.json: line 1: default.steerThreshold"),
        "{error}"
    );
}

#[test]
fn what_show_prints_is_a_policy_file_that_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("shown.toml", sandbox.ok(&["policy", "show"]));
    sandbox.run(&["policy", "check", "shown.toml"]).expect(0).says("fine");
    assert_eq!(
        sandbox.json(&["policy", "show", "--policy", "shown.toml"]),
        sandbox.json(&["policy", "show"])
    );

    let implement = &sandbox.json(&["policy", "show", "--phase", "engineer/implement"])[0];
    assert_eq!(implement["toolBudgets"], json!({"forge_store": 2000, "bash": 1500, "read": 4000}));
    sandbox.run(&["policy", "show", "--phase", "engineer/implment"]).expect(0).says("there is no phase");
}

#[test]
fn a_bad_policy_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "check"]).expect(2).says("name a file");
    sandbox.write("cut.json", r#"{"default": {"#);
    sandbox.write("huge.toml", "# padding\n".repeat(200_000));
    sandbox.run(&["policy", "check", "cut.json"]).expect(2).says("cut.json: line 1");
    sandbox.run(&["policy", "check", "huge.toml"]).expect(2).says("at most 1 MiB");
    sandbox.run(&["serve", "--policy", "cut.json"]).expect(2).says("cut.json: line 1");
    assert!(!sandbox.journal().exists());
}

#[test]
fn check_names_a_model_entry_that_can_never_match_and_a_key_that_needs_quotes() {
    let sandbox = Sandbox::new();
    let check = |policy: &str| {
        sandbox.write("policy.toml", format!("[default]\n{policy}"));
        sandbox.run(&["policy", "check", "policy.toml"])
    };
    check("fallbackModels = ['acme/small:low', 'ollama/qwen3:8b', 'router/acme/large:free']").expect(0);
    for entry in ["", "acme/", "/small", "acme/small:", "two words", ":low"] {
        check(&format!("fallbackModels = ['{entry}']")).expect(2).says("default.fallbackModels");
    }
    check("allowedModels = ['acme/small:hihg']").expect(2).says("did you mean `:high`");
    check("prices.gpt-5.5 = { cacheRead = 0.2 }").expect(2).says(r#"quote it: prices."gpt-5.5""#);
    check("prices.'gpt-5.5' = { cacheRead = 0.2 }").expect(0);
}

#[test]
fn a_built_in_policy_can_be_named_in_place_of_a_file() {
    let sandbox = Sandbox::new();
    let default_of =
        |policy: &str| sandbox.json(&["policy", "show", "--policy", policy, "--phase", "default"]).remove(0);
    for name in ["careful", "lean"] {
        let mut phase = sandbox.json(&["policy", "show", "--phase", name]).remove(0);
        phase["phase"] = "default".into();
        assert_eq!(default_of(&name.to_uppercase()), phase);
        assert_ne!(default_of("default"), phase);
    }
}
