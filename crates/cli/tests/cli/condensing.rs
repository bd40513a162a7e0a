//! How the reports and the debugging commands show a condensing.

use serde_json::{Value, json};

use crate::support::{EXAMPLE, Sandbox, Server, read, source, start};

const QUOTED: &str = "const zq8Xv2Lk9wPb4Tn7 = only_here_token;";

const CONDENSE_EAGERLY: &str = "[default]\nevict = false\n\
    condensing = { keepTokens = 200, keepFileTokens = 0, minTokens = 500, horizon = 1000, maxLoss = 1000 }\n";

fn first_file() -> String {
    format!("{QUOTED}\n{}", "nothing of note\n".repeat(400))
}

/// A prompt, a call to read `path`, its result, and a closing reply.
fn turn(server: &mut Server, call: &str, path: &str, text: &str) {
    let request = json!({"session": "s", "type": "request", "model": "m"});
    let input = json!({"path": path});
    let say = |role: &str, text: &str| json!({"session": "s", "type": "message", "item": format!("{call} {text}"), "role": role, "text": text});
    let mut calling = say("assistant", "");
    let mut result = read("s", call, text);
    calling["calls"] = json!([{"call": call, "tool": "read", "input": input}]);
    result["input"] = input;
    for input in [&say("user", &format!("Read {path}.")), &request, &calling, &result, &request] {
        server.effects(input);
    }
    server.effects(&say("assistant", "Done."));
}

/// A live session whose first turn has been condensed.
fn condensed() -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    let mut begin = start("s");
    sandbox.write("policy.toml", CONDENSE_EAGERLY);
    let mut server = sandbox.serve(&["--policy", "policy.toml"]);
    begin["can"] = json!(["replace", "condense", "recall"]);
    server.effects(&begin);
    turn(&mut server, "a", "a.rs", &first_file());
    turn(&mut server, "b", "b.rs", &source("b", 100));
    turn(&mut server, "c", "c.rs", &source("c", 100));
    (sandbox, server)
}

#[test]
fn show_explains_it_and_context_has_the_outline_from_then_on() {
    let (sandbox, _server) = condensed();
    let seq = sandbox.json(&["log", "s", "--rule", "condense"])[0]["seq"].as_u64().unwrap();
    let shown = sandbox.run(&["show", "s", &seq.to_string()]).expect(0);
    shown.says("rule    condense:").says("policy  condensing =").says("an outline of").says("Read a.rs.");

    let context = |at: u64| sandbox.ok(&["context", "s", "--at", &at.to_string()]);
    let before = context(seq - 3);
    let after = context(seq);
    assert!(before.contains(&first_file()) && !before.contains("was condensed"), "{before}");
    assert!(after.contains("was condensed") && !after.contains(&first_file()), "{after}");
    let hit = &sandbox.json(&["search", "nothing of note"])[0];
    assert_eq!(hit["removedBy"], json!({"seq": seq, "kind": "condensed"}));
}

#[test]
fn whatif_compares_the_named_policies_and_takes_another_read_price() {
    let (sandbox, _server) = condensed();
    let policies = sandbox.json(&["whatif", "s"])[0]["policies"].take();
    assert_eq!([0, 1, 2].map(|column| policies[column]["policy"].clone()), ["default", "careful", "lean"]);
    let whatif = |flags: &[&str]| {
        let args = [&["whatif", "s", "--policy", "off", "--policy", "policy.toml"], flags].concat();
        sandbox.json(&args)[0]["policies"][1]["outcome"].take()
    };
    assert!(whatif(&[])["rules"]["condense"]["unsent"].as_u64() > Some(0));
    assert_eq!(whatif(&["--can", "replace"])["rules"]["condense"], Value::Null);
    let bill = |price| whatif(&["--read-price", price])["untouched"]["cost"]["tokens"].as_u64().unwrap();
    assert!(bill("0.025") < bill("0.1"));
}

#[test]
fn another_read_price_also_changes_a_bill_that_the_host_recorded() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", EXAMPLE]);
    let usd = |price: &str| {
        let mut whatif = sandbox.json(&["whatif", "--read-price", price]).remove(0);
        whatif["policies"][0]["outcome"]["untouched"]["cost"]["usd"].take().as_f64().unwrap()
    };
    assert!(usd("0.025") < usd("0.1") * 0.95);
}

#[test]
fn the_audit_counts_what_the_agent_really_asked_for_again() {
    let (sandbox, mut server) = condensed();
    let reference = governor_core::text::Digest::of(first_file()).short();
    for (call, input) in [("r", json!({"ref": reference})), ("q", json!({"query": "only_here"}))] {
        let mut result = read("s", call, QUOTED);
        result["tool"] = "recall".into();
        result["input"] = input;
        server.effects(&result);
    }
    turn(&mut server, "again", "a.rs", &first_file());
    let observed = &sandbox.json(&["audit", "s"])[0]["observed"];
    assert_eq!(observed, &json!({"recalls": 1, "searches": 1, "repeatedCalls": 1}));
}

#[test]
fn erasing_a_text_takes_along_the_outline_that_quotes_it() {
    let (sandbox, mut server) = condensed();
    let small = format!("{QUOTED}\nThe outline has room for all of this.");
    turn(&mut server, "small", "small.rs", &small);
    for name in ["x", "y", "z"] {
        turn(&mut server, name, &format!("{name}.rs"), &source(name, 100));
    }
    assert!(sandbox.ok(&["context", "s"]).contains(&format!("| {QUOTED}")));
    sandbox.ok(&["forget", &governor_core::text::Digest::of(small).short()]);
    turn(&mut server, "d", "d.rs", &source("d", 100));
    assert!(!sandbox.ok(&["export", "s"]).contains(&format!("| {QUOTED}")));
    sandbox.ok(&["verify"]);
}
