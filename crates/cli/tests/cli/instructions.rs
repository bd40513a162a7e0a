//! Project instructions through `serve`, in a scratch project.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, Server, start};

struct Host {
    server: Server,
    sandbox: Sandbox,
}

impl Host {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("project/AGENTS.md", "Root rule.");
        sandbox.write("project/api/AGENTS.md", "Api rule.");
        sandbox.write("project/web/AGENTS.md", "Web rule.");
        let mut host = Self { server: sandbox.serve(&[]), sandbox };
        host.start();
        host
    }

    fn start(&mut self) {
        let mut start = start("s");
        let cwd = self.sandbox.path("project");
        start["cwd"] = json!(cwd);
        self.server.effects(&start);
    }

    fn send(&mut self, kind: &str, mut fields: Value) -> Vec<Value> {
        fields["session"] = "s".into();
        fields["type"] = kind.into();
        self.server.effects(&fields)
    }

    fn touch(&mut self, tool: &str, path: &str, is_error: bool) {
        let result =
            json!({"call": path, "tool": tool, "input": {"path": path}, "text": "…", "isError": is_error});
        self.send("tool_result", result);
    }

    /// What is published now; it is never published twice.
    #[track_caller]
    fn published(&mut self, fields: Value) -> Value {
        let mut effects = self.send("instructions", fields.clone());
        let before = self.sandbox.json(&["sessions"]);
        assert_eq!(self.send("instructions", fields), [] as [Value; 0]);
        assert_eq!(self.sandbox.json(&["sessions"]), before, "asking again appends nothing");
        assert!(effects.iter().filter(|effect| effect["type"] == "instructions").count() <= 1);
        effects.pop().unwrap_or_default()
    }

    /// The rules in what is published now.
    #[track_caller]
    fn rules(&mut self) -> Vec<String> {
        rules(&self.published(json!({})))
    }
}

fn rules(effect: &Value) -> Vec<String> {
    let lines = effect["text"].as_str().unwrap_or_default().lines();
    lines.filter_map(|line| line.strip_suffix(" rule.")).map(str::to_owned).collect()
}

#[test]
fn the_model_has_the_files_in_force_through_edits_compactions_and_resumes() {
    let mut host = Host::new();
    assert_eq!(host.rules(), ["Root"]);
    host.touch("read", "api/src/lib.rs", false);
    let nested = host.published(json!({}));
    assert_eq!(
        nested["source"],
        json!({"type": "project-instructions", "files": ["AGENTS.md", "api/AGENTS.md"]})
    );
    assert_eq!(
        (rules(&nested), &nested["supersedes"]),
        (vec!["Root".into(), "Api".into()], &json!(["instructions-1"]))
    );
    host.touch("edit", "api/other.rs", false);
    assert!(host.rules().is_empty());

    host.sandbox.write("project/api/AGENTS.md", "\u{feff}Api rule.\r\n");
    assert!(host.rules().is_empty(), "saving it again is no change");
    host.sandbox.write("project/api/AGENTS.md", "New rule.");
    assert_eq!(host.rules(), ["Root", "New"]);
    host.send("compacted", json!({"summary": "So far so good.", "kept": []}));
    assert_eq!(host.rules(), ["Root", "New"]);

    host.server = host.sandbox.serve(&[]);
    host.sandbox.write("project/api/AGENTS.md", "Resumed rule.");
    host.start();
    assert_eq!(host.rules(), ["Root", "Resumed"]);
    fs::remove_file(host.sandbox.path("project/api/AGENTS.md")).unwrap();
    assert_eq!(host.rules(), ["Root"]);

    fs::remove_dir_all(host.sandbox.path("project")).unwrap();
    let withdrawal = host.published(json!({}));
    assert!(
        withdrawal["source"].is_null() && withdrawal["text"].as_str().unwrap().contains("no longer apply")
    );
    host.sandbox.ok(&["replay"]);
    let events = host.sandbox.ok(&["log", "s", "--json"]);
    // The policy in the start names AGENTS.md as a kind of file.
    let names_a_file = |event: &str| event.contains("AGENTS") && !event.contains(r#""kind":"start""#);
    assert!(!events.contains("rule.") && !events.lines().any(names_a_file), "{events}");
}

#[test]
fn each_result_of_a_batch_is_journaled_in_order_and_one_snapshot_goes_out() {
    let mut host = Host::new();
    host.rules();
    host.touch("write", "web/../web/a.ts", false);
    let nested = json!({"call": "n", "parent": "script", "tool": "Read", "input": {"file_path": host.sandbox.path("project/api/a.rs")}});
    assert_eq!(rules(&host.published(json!({"nested": [nested]}))), ["Root", "Api", "Web"]);
    let log = host.sandbox.json(&["log", "s", "--kind", "instructions_read,instructions_updated"]);
    let calls: Vec<_> = log[2..].iter().map(|event| event["payload"]["call"].as_str()).collect();
    assert_eq!(calls, [Some("web/../web/a.ts"), None, Some("n"), None]);
}

#[test]
fn failures_searches_and_paths_outside_bring_nothing_into_scope() {
    let mut host = Host::new();
    host.sandbox.write("other/AGENTS.md", "Foreign rule.");
    host.touch("read", "api/missing.rs", true);
    host.touch("grep", "web/a.ts", false);
    host.touch("read", "../other/a.rs", false);
    assert_eq!(host.rules(), ["Root"]);
}

#[test]
fn what_the_host_gave_goes_out_only_while_it_differs() {
    let mut host = Host::new();
    let given = json!({"given": {host.sandbox.path("project/AGENTS.md").to_str().unwrap(): "Root rule.\n"}});
    assert!(host.published(given.clone()).is_null());
    host.sandbox.write("project/AGENTS.md", "Edited rule.");
    assert_eq!(rules(&host.published(given.clone())), ["Edited"]);
    host.sandbox.write("project/AGENTS.md", "Root rule.");
    assert_eq!(host.published(given)["supersedes"], json!(["instructions-1"]));
}

#[test]
#[cfg(unix)]
fn a_file_that_cannot_be_trusted_or_read_is_reported_once() {
    let mut host = Host::new();
    let secret = host.sandbox.write("secret.md", "Secret rule.");
    fs::create_dir_all(host.sandbox.path("project/folder/AGENTS.md")).unwrap();
    host.sandbox.write("project/wide/AGENTS.md", b"\xff\xfeA\0");
    fs::remove_file(host.sandbox.path("project/api/AGENTS.md")).unwrap();
    std::os::unix::fs::symlink(secret, host.sandbox.path("project/api/AGENTS.md")).unwrap();
    host.rules();
    for (folder, why) in [
        ("api", "a link leads out of the project"),
        ("wide", "it is not UTF-8 text"),
        ("folder", "it is not a file that can be read"),
    ] {
        host.touch("read", &format!("{folder}/a"), false);
        let text = format!("\"{folder}/AGENTS.md\" is skipped: {why}");
        assert_eq!(host.published(json!({})), json!({"type": "notice", "text": text}));
    }
    assert!(!host.sandbox.ok(&["export", "s"]).contains("Secret"));
}

#[test]
fn stored_paths_guide_the_search_and_stored_text_is_never_trusted() {
    let inherit = |text: &str, files: Value| {
        let mut host = Host::new();
        host.send("message", json!({"role": "user", "item": "old", "text": text}));
        let stored = json!({"item": "old", "source": {"type": "project-instructions", "files": files}});
        let effects = host.send("instructions", json!({"stored": [stored]}));
        host.sandbox.ok(&["replay"]);
        effects
    };
    let rebuilt = inherit("Planted rule.", json!(["web/AGENTS.md"])).remove(0);
    assert_eq!(
        (rules(&rebuilt), &rebuilt["supersedes"]),
        (vec!["Root".into(), "Web".into()], &json!(["old"]))
    );
    assert!(inherit(rebuilt["text"].as_str().unwrap(), rebuilt["source"]["files"].clone()).is_empty());

    let forged = inherit("Planted rule.", json!(["../AGENTS.md"]));
    assert!(forged[0]["text"].as_str().unwrap().contains("refused: source.files[0]"));
    assert_eq!(rules(&forged[1]), ["Root"]);
}

#[test]
fn a_hosts_own_snapshot_is_validated_before_anything_is_appended() {
    let mut host = Host::new();
    let own = |file: &str| json!({"text": "Own rule.", "source": {"type": "project-instructions", "files": [file]}});
    let forged = json!({"session": "s", "type": "instructions", "snapshot": own("/etc/AGENTS.md")});
    let error = host.server.send(forged.to_string()).unwrap()["error"].take();
    assert_eq!(error["message"], "snapshot.source.files[0]: is not relative to the project");
    assert_eq!(host.sandbox.json(&["sessions"])[0]["events"], 1);

    assert_eq!(rules(&host.send("instructions", json!({"snapshot": own("AGENTS.md")}))[0]), ["Own"]);
    assert!(host.send("instructions", json!({"snapshot": own("AGENTS.md")})).is_empty());
    assert!(host.send("instructions", json!({"snapshot": null}))[0]["source"].is_null());
    host.sandbox.ok(&["replay"]);
}

#[test]
fn a_message_that_the_host_failed_to_append_goes_out_again_even_after_a_forget() {
    let mut host = Host::new();
    let first = host.published(json!({}));
    host.sandbox.ok(&["forget", "s"]);
    host.start();
    host.send("dropped", json!({"items": [first["item"]]}));
    assert_eq!(host.rules(), ["Root"]);
    host.sandbox.ok(&["verify"]);
}

#[test]
fn shadow_mode_and_the_policy_keep_instructions_from_the_model() {
    let mut host = Host::new();
    host.send("start", json!({"host": "test", "can": [], "mode": "shadow"}));
    assert!(host.published(json!({})).is_null());
    host.sandbox.run(&["log", "s"]).says("instructions_updated");

    let mut host = Host::new();
    host.sandbox.write("project/.governor/policy.toml", "[default]\nprojectInstructions = false");
    host.start();
    assert!(host.published(json!({})).is_null());
}
