//! A session told prompt by prompt.

use serde_json::{Value, json};

use crate::made_up::{Billed, ClaudeCode, Codex};
use crate::support::{Ran, Sandbox};

/// With Sonnet 4.5 it costs 4.5 cents.
const REQUEST: Billed = [10_000, 0, 0, 1_000];

/// A cheap prompt, and a dear one in which the same command fails three times.
fn troubled() -> ClaudeCode {
    let edit = json!({"file_path": "/work/bakery/oven.rs", "old_string": "180", "new_string": "200"});
    let mut session =
        ClaudeCode::new("s").turn("What does the oven do?", REQUEST).with_all("gitBranch", "main");
    session = session.wait(1).prompt("Make it hotter.").edit(|row| row["gitBranch"] = "hot".into());
    session = session.call("Edit", edit, "The file has been updated.", REQUEST);
    for _ in 0..3 {
        session = session.fail("make bake", "error: the oven has no door", REQUEST);
    }
    session.reply("I cannot build it.", REQUEST)
}

fn imported() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", troubled().to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    sandbox
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn the_story_names_the_dearest_prompt_and_its_trouble_first() {
    let sandbox = imported();
    insta::assert_snapshot!(sandbox.ok(&["show", "s"]));
    assert_eq!(sandbox.ok(&["show", "s.jsonl"]), sandbox.ok(&["show", "s"]));
    sandbox.run(&["audit", "s"]).expect(0).says("Make it hotter.").says("make bake");
}

#[test]
fn each_prompt_has_a_line_of_json() {
    let sandbox = imported();
    let prompts = sandbox.json(&["show", "s"]);
    assert_eq!(column(&prompts, "prompt"), json!([1, 2]));
    assert_eq!(column(&prompts, "requests"), json!([1, 5]));
    assert_eq!(column(&prompts, "usd"), json!([0.045, 0.225]));
    assert_eq!(column(&prompts, "failedCalls"), json!([0, 3]));
    let trouble = &prompts[1]["troubles"][0];
    assert_eq!((&trouble["kind"], &trouble["usd"]), (&json!("repeated_failure"), &json!(0.135)));
    for event in trouble["events"].as_array().unwrap() {
        sandbox.run(&["show", "s", &event.to_string()]).expect(0).says("the oven has no door");
    }
}

#[test]
fn the_bill_is_grouped_by_prompt_and_by_branch() {
    let sandbox = imported();
    let mut by_prompt = sandbox.json(&["audit", "--by", "prompt"]);
    by_prompt.sort_by_key(|row| row["requests"].as_u64());
    assert_eq!(column(&by_prompt, "usd"), json!([0.045, 0.225]));
    let mut by_branch = sandbox.json(&["audit", "--by", "branch"]);
    by_branch.sort_by_key(|row| row["requests"].as_u64());
    assert_eq!(column(&by_branch, "branch"), json!(["main", "hot"]));
    assert_eq!(column(&by_branch, "usd"), json!([0.045, 0.225]));
}

#[test]
fn a_forgotten_session_keeps_its_figures_and_loses_its_words() {
    let sandbox = imported();
    sandbox.ok(&["audit", "s"]);
    sandbox.ok(&["forget", "s"]);
    let told = sandbox.ok(&["show", "s"]) + &sandbox.ok(&["audit", "s"]) + &sandbox.ok(&["log", "s"]);
    assert!(!told.contains("oven") && !told.contains("hotter") && !told.contains("make bake"), "{told}");
    assert_eq!(column(&sandbox.json(&["show", "s"]), "usd"), json!([0.045, 0.225]));
}

#[test]
fn the_result_of_a_review_is_no_request() {
    let sandbox = Sandbox::new();
    let review = "<user_action>\n<action>review</action>\n</user_action>";
    sandbox.write(
        "r.jsonl",
        Codex::new("r", 0, json!({}))
            .turn("Bake.", REQUEST)
            .exchange(review)
            .turn("More.", REQUEST)
            .to_string(),
    );
    assert_eq!(sandbox.json(&["audit", "r.jsonl", "--by", "session"])[0]["requests"], 2);
}

#[test]
fn the_list_of_sessions_fits_the_terminal() {
    let sandbox = Sandbox::new();
    let session =
        ClaudeCode::new("0f8fad5b-d9cb-469f-a165-70867728950e").turn(&"Bake a loaf. ".repeat(30), REQUEST);
    sandbox.write("s.jsonl", session.to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    let listing =
        Ran::of(sandbox.command(&["sessions"]).env("COLUMNS", "80")).expect(0).says("Bake a").stdout;
    assert!(listing.lines().all(|line| line.chars().count() <= 80), "{listing}");
}

#[test]
fn the_prompts_that_codex_repeats_after_a_compaction_are_no_new_prompts() {
    let said =
        |text| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    let item = "response_item";
    let answer = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Ground."}]});
    let session = Codex::new("s", 0, json!({}))
        .turn("Buy the grain for the mill.", REQUEST)
        .row(item, said("Grind all of the grain."))
        .row(item, json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"}))
        .row(item, json!({"type": "function_call_output", "call_id": "c", "output": "flour"}))
        .row("compacted", json!({"message": "", "replacement_history": [said("Buy the grain for the mill."), said("Grind all of the grain.")]}))
        .row(item, answer)
        .row("event_msg", json!({"type": "task_started"}));
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", session.to_string());
    let prompts = sandbox.json(&["show", "s.jsonl"]);
    assert_eq!(column(&prompts, "text"), json!(["Buy the grain for the mill.", "Grind all of the grain."]));
    assert_eq!(prompts[1]["troubles"][0]["kind"], "compaction_mid_task");
}

#[test]
fn forgetting_invents_no_trouble() {
    let mut session = ClaudeCode::new("s").prompt("Bake.");
    for step in ["knead", "rise", "bake"] {
        session = session.fail(&format!("make {step}"), &format!("error: cannot {step}"), REQUEST);
    }
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", session.reply("It fails.", REQUEST).to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    sandbox.ok(&["forget", "s"]);
    sandbox.run(&["show", "s"]).expect(0).says("3 failed calls · 0 troubles").says("Text was forgotten");
}
