//! `search`, `log --grep`, and what `show` says of a compaction.

use serde_json::{Value, json};

use crate::made_up::{Billed, ClaudeCode, Codex};
use crate::support::{Sandbox, read, source, start};

const SMALL: Billed = [100, 0, 0, 10];

/// A session that mentions the oven in every kind of text, and compacts in the middle.
fn compacted() -> Sandbox {
    let sandbox = Sandbox::new();
    let rules = json!({"type": "nested_memory", "content": {"content": "Never commit the recipes."}});
    let file = (ClaudeCode::new("s")
        .prompt("Heat the oven.")
        .row(json!({"type": "attachment", "attachment": rules})))
    .read("/work/bakery/oven.txt", "first\nthe oven is \"hot\"\n", SMALL)
    .reply("The oven is on.", SMALL)
    .turn("Set a timer.", SMALL)
    .compact("The user said: Set a timer.")
    .turn("Clean the oven.", SMALL);
    sandbox.write("s.jsonl", file.to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    sandbox
}

fn compaction_of(sandbox: &Sandbox, session: &str) -> Value {
    sandbox.json(&["log", session, "--kind", "compacted"])[0]["seq"].take()
}

#[test]
fn a_hit_says_whether_the_model_could_still_see_it() {
    let sandbox = compacted();
    let hits = sandbox.json(&["search", "oven"]);
    let field = |name: &str| -> Vec<_> { hits.iter().map(|hit| hit[name].clone()).collect() };
    assert_eq!(field("kind"), ["prompt", "call", "result", "reply", "prompt"]);
    assert_eq!(field("visible"), [false, false, false, false, true]);
    assert_eq!(hits[2]["removedBy"], json!({"seq": compaction_of(&sandbox, "s"), "kind": "compacted"}));
    for hit in &hits {
        let shown = sandbox.ok(&["show", hit["session"].as_str().unwrap(), &hit["seq"].to_string()]);
        assert!(shown.contains("oven"), "{shown}");
    }
    insta::assert_snapshot!(sandbox.ok(&["search", "oven", "--timezone", "UTC"]));
}

#[test]
fn the_text_is_literal_and_the_filters_apply() {
    let sandbox = compacted();
    let hits = |args: &[&str]| sandbox.json(&[&["search"], args].concat()).len();
    assert_eq!(
        [hits(&["is \"hot\""]), hits(&["o.en"]), hits(&["OVEN"]), hits(&["OVEN", "-i"])],
        [1, 0, 0, 5]
    );
    assert_eq!([hits(&["oven", "--project", "bakery"]), hits(&["oven", "--project", "mill"])], [5, 0]);
    assert_eq!([hits(&["oven", "--since", "2026-05-05"]), hits(&["oven", "--host", "codex"])], [0, 0]);
    sandbox.run(&["search", ""]).expect(2).says("empty");
}

#[test]
fn a_line_that_a_rule_cut_is_removed_by_that_decision() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "[default]\ntoolBudgets = { read = 200 }\n");
    let mut server = sandbox.serve(&["--policy", "policy.toml"]);
    _ = [start("s"), read("s", "c", &source("a", 400))].map(|input| server.effects(&input));
    assert_eq!(sandbox.json(&["search", "a_value_1 "])[0]["visible"], true);
    assert_eq!(
        sandbox.json(&["search", "a_value_200 "])[0]["removedBy"],
        json!({"seq": 3, "kind": "replaced"})
    );
}

#[test]
fn transcripts_that_were_only_counted_are_searched_too() {
    let sandbox = crate::costs::three_sessions();
    sandbox.ok(&["audit", "--by", "day"]);
    assert_eq!(sandbox.json(&["search", "Grind"])[0]["session"], "grain");
}

#[test]
fn grep_finds_prompts_replies_calls_and_summaries() {
    let sandbox = compacted();
    let kinds = |text| -> Vec<_> {
        sandbox.json(&["log", "s", "--grep", text]).iter().map(|event| event["kind"].clone()).collect()
    };
    for text in ["Heat the", "oven is on", "oven.txt"] {
        assert_eq!(kinds(text), ["message"], "{text}");
    }
    assert_eq!(kinds("The user said")[0], "compacted");
}

#[test]
fn a_compaction_says_what_it_lost() {
    let sandbox = compacted();
    insta::assert_snapshot!(sandbox.ok(&["show", "s", &compaction_of(&sandbox, "s").to_string()]));
}

#[test]
fn an_encrypted_summary_is_called_so() {
    let sandbox = Sandbox::new();
    let kept = json!({"type": "message", "role": "user", "content": "Sift it."});
    let history = json!([kept, {"type": "compaction", "encrypted_content": "AAAA"}]);
    let file = (Codex::new("s", 0, json!({})).turn("Grind the grain.", SMALL).turn("Sift it.", SMALL))
        .row("compacted", json!({"message": "", "replacement_history": history}));
    sandbox.write("s.jsonl", file.to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    let shown = sandbox.run(&["show", "s", &compaction_of(&sandbox, "s").to_string()]).expect(0);
    assert!(!shown.says("is encrypted").says("Grind the grain.").stdout.contains("Sift it."));
}
