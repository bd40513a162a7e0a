use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, read, source, start};

fn with(mut input: Value, field: &str, value: impl Into<Value>) -> Value {
    input[field] = value.into();
    input
}

#[test]
fn a_bad_line_gets_an_error_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve(&[]);
    let deep = format!(r#"{{"id":6,"session":"s","type":"tool_result","input":{}"#, "[".repeat(100_000));
    let deep = format!("{deep}{}}}", "]".repeat(100_000));
    for (line, id, code, words) in [
        ("{oops", json!(null), "bad_json", "key must be a string"),
        ("[1]", json!(null), "bad_json", "one JSON object"),
        (r#"{"id":1,"session":"s"}"#, json!(1), "bad_input", "`type`"),
        (r#"{"id":"two","session":"s","type":"dance"}"#, json!("two"), "bad_input", "type: "),
        (r#"{"id":3,"type":"request","model":"m"}"#, json!(3), "bad_input", "session: "),
        (
            r#"{"id":4,"session":"s","type":"request","model":"m","contextTokens":-1}"#,
            json!(4),
            "bad_input",
            "contextTokens: ",
        ),
        (r#"{"id":5,"session":"s","type":"rewind","item":"never"}"#, json!(5), "bad_input", "item: "),
        (&deep, json!(6), "bad_input", "recursion limit"),
        (
            r#"{"id":7,"session":"s","type":"recall","ref":"0123456789ab"}"#,
            json!(7),
            "unknown_ref",
            "0123456789ab",
        ),
    ] {
        let answer = server.send(line).unwrap();
        assert_eq!(
            (&answer["id"], &answer["effects"], &answer["error"]["code"]),
            (&id, &json!([]), &json!(code))
        );
        assert!(answer["error"]["message"].as_str().unwrap().contains(words), "{answer}");
    }
    assert!(sandbox.json(&["sessions"]).is_empty());
    server.effects(&with(start("s"), "fieldFromTheFuture", true));
}

#[test]
fn a_line_as_javascript_or_windows_writes_it_is_accepted() {
    let sandbox = Sandbox::new();
    let line = read("s", "c", "cut HALF").to_string().replace("HALF", r"\ud83d");
    let answer = sandbox.serve(&[]).send(format!("\u{feff}{line}\r")).unwrap();
    assert_eq!(answer, json!({"id": null, "effects": []}));
    assert_eq!(sandbox.json(&["context", "s"])[0]["text"], "cut \u{fffd}");
}

#[test]
fn an_unknown_session_starts_with_replace_only() {
    let sandbox = Sandbox::new();
    let file = source("a", 40);
    let mut server = sandbox.serve(&[]);
    server.effects(&read("s", "first", &file));
    let pointer = server.effects(&read("s", "second", &file));
    assert!(!pointer[0]["text"].as_str().unwrap().contains("recall"));
    let full =
        json!({"session": "s", "type": "request", "model": null, "contextTokens": 99, "contextWindow": 100});
    assert_eq!(server.effects(&full), [json!({"type": "status", "text": "ctx: 0k / 0k (99%)"})]);
}

#[test]
fn a_repeated_key_gets_the_recorded_effects_and_appends_nothing() {
    let sandbox = Sandbox::new();
    let file = source("a", 40);
    let mut server = sandbox.serve(&[]);
    let [first, second] = ["first", "second"].map(|call| with(read("s", call, &file), "key", call));
    let effects = [&first, &second].map(|input| server.effects(input));
    assert_eq!((effects[0].len(), effects[1].len()), (0, 1));

    let before = sandbox.json(&["sessions"]);
    let mut restarted = sandbox.serve(&[]);
    assert_eq!([&first, &second].map(|input| restarted.effects(&with(input.clone(), "at", 5))), effects);
    assert_eq!(sandbox.json(&["sessions"]), before);
    restarted.effects(&with(first, "text", "other content"));
    assert_eq!(sandbox.json(&["sessions"])[0]["toolResults"], 3);
}

#[test]
fn recall_gives_the_exact_bytes_in_any_process() {
    let sandbox = Sandbox::new();
    let file = source("é\u{1b}[31m", 40).replace('\n', "\r\n");
    let mut server = sandbox.serve(&[]);
    server.effects(&read("s", "first", &file));
    let reference = server.effects(&read("s", "second", &file))[0]["ref"].as_str().unwrap().to_owned();
    drop(server);

    assert_eq!(sandbox.ok(&["recall", &reference.to_uppercase()]), file);
    let lines: String = file.split_inclusive('\n').skip(1).take(2).collect();
    assert_eq!(sandbox.ok(&["recall", &reference, "--lines", "2-3"]), lines);
    sandbox.run(&["recall", &reference, "--lines", "41"]).expect(2).says("only 40");
    sandbox.run(&["recall", "no-ref"]).expect(2).says("not a ref");
    let mut server = sandbox.serve(&[]);
    for (input, text) in [
        (json!({"type": "recall", "ref": reference}), &file),
        (json!({"type": "recall", "ref": reference, "session": "s", "lines": "2-3"}), &lines),
        (json!({"type": "recall", "ref": reference, "session": "other", "lines": [2, 3]}), &lines),
    ] {
        assert_eq!(server.effects(&input), [json!({"type": "recalled", "text": text})]);
    }
}

#[test]
fn inside_claude_code_recall_comes_in_pages() {
    let sandbox = Sandbox::new();
    let file = source("a", 1_000) + &"é".repeat(30_000);
    sandbox.serve(&[]).effects(&read("s", "c", &file));
    let reference =
        sandbox.json(&["state", "s"])[0]["items"][0]["text"]["sha256"].as_str().unwrap()[..12].to_owned();
    let mut command = format!("recall {reference}");
    let mut pages = Vec::new();
    loop {
        let args: Vec<_> = command.split(' ').collect();
        let page = Ran::of(sandbox.command(&args).env("CLAUDECODE", "1")).expect(0).stdout;
        assert!(page.len() < 21_000);
        let Some((text, footer)) = page.rsplit_once("[page ") else { break pages.push(page) };
        command = footer.split('`').nth(1).unwrap().rsplit_once("governor ").unwrap().1.to_owned();
        pages.push(text.replace("é\n", "é"));
    }
    assert!(pages.len() > 4);
    assert_eq!(pages.concat(), file);
}

#[test]
fn a_result_of_twenty_megabytes_is_governed() {
    let sandbox = Sandbox::new();
    let file = "x".repeat(20 << 20);
    let mut server = sandbox.serve(&["--phase", "engineer/implement"]);
    let clamped = server.effects(&read("s", "c", &file));
    assert!(clamped[0]["text"].as_str().unwrap().len() <= 16_000);
    assert!(sandbox.ok(&["recall", clamped[0]["ref"].as_str().unwrap()]) == file);

    let answer = server.send(vec![b'x'; 65 << 20]).unwrap();
    assert_eq!(answer["error"]["code"], "too_large");
    server.effects(&start("next"));
}

#[test]
fn a_summarised_record_is_shed_and_replays_without_the_store() {
    let sandbox = Sandbox::new();
    let summarised = "\u{feff}{\"summaries\": {\"implementation\": {}}}";
    sandbox.write("p/.forge/config.json", r#"{"paths": {"store": "records"}}"#);
    sandbox.write("p/records/bugs/DONE.json", summarised);
    sandbox.write("p/records/outside.json", summarised);
    sandbox.write("p/records/tasks/OPEN.json", r#"{"summaries": {"implementation": null, "plan": {}}}"#);
    sandbox.write("p/records/tasks/BROKEN.json", "{");

    let mut server = sandbox.serve(&[]);
    server.effects(&with(with(start("s"), "cwd", sandbox.path("p").to_str()), "phase", "engineer/implement"));
    for id in ["DONE", "OPEN", "BROKEN", "../outside"] {
        let record = json!({"taskId": id, "description": "word ".repeat(100)}).to_string();
        let result = with(read("s", id, &record), "tool", "forge_store");
        server.effects(&with(result, "input", json!({"command": "read", "args": ["task", id]})));
    }
    let decisions = sandbox.json(&["log", "s", "--kind", "kept,replaced"]);
    let reasons: Vec<_> = decisions.iter().map(|event| &event["payload"]["reason"]).collect();
    assert_eq!(reasons, ["summarised", "under_budget", "probe_failed", "under_budget"]);
    fs::remove_dir_all(sandbox.path("p")).unwrap();
    sandbox.ok(&["replay"]);
}

#[test]
fn a_resume_that_names_no_folder_keeps_the_projects_policy() {
    let sandbox = Sandbox::new();
    let text = source("a", 30);
    sandbox.write("project/.governor/policy.toml", "[default]\nenabled = false");
    let mut server = sandbox.serve(&[]);
    let mut first = start("s");
    first["cwd"] = "project".into();
    server.effects(&first);
    server.effects(&start("s"));
    assert_eq!(["a", "b"].map(|call| server.effects(&read("s", call, &text)).len()), [0, 0]);
}

#[test]
fn a_sub_agent_is_held_out_with_its_parent() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "[default]\nholdout = 0.5\n");
    let mut server = sandbox.serve(&["--policy", "policy.toml"]);
    for number in 0..20 {
        let mut child = start(&format!("child-{number}"));
        child["parent"] = format!("parent-{number}").into();
        server.effects(&start(&format!("parent-{number}")));
        server.effects(&child);
    }
    let modes: Vec<_> = sandbox.json(&["sessions"]).iter().map(|session| session["mode"].clone()).collect();
    assert!(modes.chunks(2).all(|family| family[0] == family[1]), "{modes:?}");
    assert!(modes.contains(&"shadow".into()) && modes.contains(&"govern".into()));
}
