//! What the audit says should change, and how it splits a prompt.

use serde_json::{Value, json};

use crate::made_up::ClaudeCode;
use crate::support::{Sandbox, source};

fn audited(file: &ClaudeCode) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", file.to_string());
    sandbox.ok(&["import", "s.jsonl"]);
    sandbox
}

fn finding(sandbox: &Sandbox, kind: &str) -> Option<Value> {
    sandbox.json(&["audit", "s", "--findings"]).into_iter().find(|finding| finding["kind"] == kind)
}

#[track_caller]
fn assert_costs(finding: Option<Value>, usd: f64) {
    let finding = finding.expect("there is no such finding");
    assert!((finding["usd"].as_f64().unwrap() - usd).abs() < usd / 100.0, "{finding}");
}

#[test]
fn a_broken_cache_costs_the_write_less_the_read_and_names_its_cause() {
    let warm = ClaudeCode::new("s").turn("Go.", [0, 0, 100_000, 10]).turn("Go on.", [0, 100_000, 20, 10]);
    let cold = [0, 0, 100_040, 10];
    // 100,020 tokens at $3.75 a million in place of $0.30.
    let paused = audited(&warm.clone().wait(90).turn("Back again.", cold));
    assert_costs(finding(&paused, "cache_expired"), 0.345);
    assert_eq!(finding(&paused, "model_switch"), None);
    // The same at $6.25 in place of $0.50.
    let switched = audited(&warm.model("claude-opus-4-5").turn("Think harder.", cold));
    assert_costs(finding(&switched, "model_switch"), 0.575);
    assert_eq!(finding(&switched, "cache_expired"), None);
}

#[test]
fn a_pause_is_not_blamed_while_the_cache_is_still_kept() {
    let for_an_hour = json!({"ephemeral_1h_input_tokens": 100_000});
    let file = ClaudeCode::new("s").turn("Go.", [0, 10, 100_000, 10]);
    let file = file.edit(|row| row["message"]["usage"]["cache_creation"] = for_an_hour);
    for (minutes, cause) in [(20, "unknown"), (70, "pause")] {
        let sandbox = audited(&file.clone().wait(minutes).turn("Back again.", [0, 0, 100_040, 10]));
        assert_eq!(sandbox.json(&["audit", "s"])[0]["cacheBreaks"]["dearest"][0]["cause"], cause);
    }
}

#[test]
fn the_fixed_start_and_carried_reasoning_are_told_apart() {
    let sandbox = audited(
        &ClaudeCode::new("s").turn("Go.", [0, 0, 20_000, 5_000]).turn("Go on.", [0, 20_000, 7_000, 10]),
    );
    // No file is known to be behind that start, so there is nothing to advise.
    assert_eq!(finding(&sandbox, "standing_cost"), None);
    let screen = sandbox.ok(&["audit", "s"]);
    for (part, size) in [("fixed start", "~40k"), ("carried reasoning", "~5.0k"), ("attachments", "~2.0k")] {
        assert!(screen.lines().any(|line| line.starts_with(part) && line.contains(size)), "{part}: {screen}");
    }
}

#[test]
fn the_report_opens_with_the_five_dearest_findings() {
    let mut file = ClaudeCode::new("s").prompt("Go.");
    let text = source("a", 600);
    for reads in 0..4 {
        let cached = if reads == 0 { 0 } else { 10_000 * reads };
        file = file.read("/work/bakery/a.rs", &text, [0, cached, 10_000, 10]);
    }
    let file = file.reply("Read.", [0, 40_000, 10_000, 10]).wait(90).turn("Go on.", [0, 0, 50_020, 10]);
    let sandbox = audited(&file.model("claude-opus-4-5").turn("Think.", [0, 0, 50_040, 10]));
    let findings = sandbox.json(&["audit", "s", "--findings"]);
    let kinds: Vec<_> = findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect();
    for kind in ["huge_results", "repeated_results", "not_governed"] {
        assert!(kinds.contains(&kind), "{kinds:?}");
    }
    assert!(findings.is_sorted_by(|one, other| one["usd"].as_f64() >= other["usd"].as_f64()));
    let screen = sandbox.ok(&["audit", "s"]);
    let opening = screen.split("\nBill").next().unwrap();
    assert!(
        findings.iter().take(5).all(|finding| opening.contains(finding["action"].as_str().unwrap())),
        "{screen}"
    );
}

/// A session that reads one file again and again, and goes on after a long pause.
fn rereading(id: &str) -> ClaudeCode {
    let reread = |file: ClaudeCode, n: u64| file.read("/a.rs", &source(id, 600), [0, 10_000 * n, 10_000, 10]);
    let file = (0..4).fold(ClaudeCode::new(id).prompt("Go."), reread).reply("Read.", [0, 40_000, 10_000, 10]);
    file.wait(90).turn("Go on.", [0, 0, 50_020, 10])
}

#[test]
fn the_advice_to_govern_names_every_host_that_would_gain() {
    let sandbox = audited(&rereading("s"));
    let findings = sandbox.json(&["audit", "s", crate::support::EXAMPLE, "--findings"]);
    let advice = findings.iter().filter(|finding| finding["kind"] == "not_governed");
    let action: String = advice.map(|finding| finding["action"].as_str().unwrap()).collect();
    assert!(
        action.contains("`governor run -- claude`") && action.contains("`governor install pi`"),
        "{action}"
    );
}

#[test]
fn a_session_whose_text_was_forgotten_keeps_its_saving_and_states_no_misses() {
    let sandbox = audited(&rereading("s"));
    let before = finding(&sandbox, "not_governed").unwrap();
    sandbox.ok(&["forget", "--matching", "s_value_17 "]);
    let after = finding(&sandbox, "not_governed").unwrap();
    assert_eq!(after["usd"], before["usd"]);
    assert_eq!(after["evidence"], "Old results were sent again");
}

#[test]
fn without_text_projects_stay_apart_under_numbers() {
    let sandbox = audited(&rereading("s"));
    let rows = sandbox.json(&["audit", "s", crate::support::EXAMPLE, "--by", "project", "--no-text"]);
    let mut projects: Vec<_> = rows.iter().map(|row| row["project"].as_str().unwrap()).collect();
    projects.sort_unstable();
    assert_eq!(projects, ["project 1", "project 2"]);
    assert_eq!(sandbox.json(&["audit", "s", "--by", "host", "--host", "Claude"])[0]["host"], "claude-code");
}

#[test]
fn a_prompt_that_was_queued_is_the_users_and_a_notification_is_not() {
    let queued = |mode: &str| {
        let attachment =
            json!({"type": "queued_command", "commandMode": mode, "prompt": format!("Queued {mode}.")});
        json!({"type": "attachment", "sessionId": "s", "uuid": mode, "attachment": attachment})
    };
    let sandbox = Sandbox::new();
    let start = ClaudeCode::new("s").turn("Go.", [10, 0, 0, 10]);
    sandbox.write("s.jsonl", format!("{start}{}\n{}\n", queued("prompt"), queued("task-notification")));
    sandbox.ok(&["import", "s.jsonl"]);
    let kinds: Vec<_> =
        sandbox.json(&["search", "Queued"]).into_iter().map(|mut hit| hit["kind"].take()).collect();
    assert_eq!(kinds, ["prompt", "system"]);
}

#[test]
fn results_and_sessions_are_ranked_by_dollars_and_not_by_tokens() {
    let sandbox = Sandbox::new();
    for (model, lines) in [("claude-haiku-4-5", 200), ("claude-opus-4-1", 100)] {
        let file = ClaudeCode::new(&model[7..11]).model(model).prompt("Go.");
        let file = file.call("Agent", json!({"description": model}), &source("a", lines), [100, 0, 0, 10]);
        sandbox.write(
            &format!("files/{model}.jsonl"),
            file.reply("Done.", [20 * lines as u64, 0, 0, 10]).to_string(),
        );
    }
    let screen = sandbox.ok(&["audit", "files"]);
    let first_row = |table: &str| screen.split(table).nth(1).unwrap().lines().nth(1).unwrap();
    assert!(first_row("Dearest sessions").starts_with("opus"), "{screen}");
    assert!(first_row("Costliest results").starts_with("Agent claude-opus-4-1"), "{screen}");
}

/// Something else pruned these prompts: the provider counted only a part of what the transcript holds.
#[test]
fn only_text_that_the_provider_counted_is_shared_out_and_saved() {
    for counted in [50, 200, 800, 3_000] {
        let mut file = ClaudeCode::new("s").prompt("Go.");
        for reads in 0..12 {
            let text = source(&format!("f{}", reads % 3), 200);
            file = file.call(
                "Bash",
                json!({"command": format!("cat f{}.rs", reads % 3)}),
                &text,
                [9_000 + counted * reads, 0, 0, 10],
            );
        }
        let sandbox = audited(&file);
        let audit = &sandbox.json(&["audit", "s"])[0];
        let figure = |pointer: &str| audit.pointer(pointer).unwrap().as_u64().unwrap();
        let kinds = audit["kinds"].as_object().unwrap().values().filter_map(Value::as_u64);
        assert_eq!(kinds.sum::<u64>(), figure("/sent"));
        assert!(
            figure("/tools/Bash/sent").abs_diff(figure("/kinds/results")) <= figure("/sent") / 100,
            "{audit}"
        );

        // The fixed start is in every request, and the first read of each file stays.
        let conversation = figure("/sent") - 12 * 9_000;
        assert!(figure("/outcome/governed/sent") >= 12 * 9_000 + conversation / 4, "{audit}");
        assert!(figure("/outcome/governed/sent") < figure("/sent"), "{audit}");
        if counted < 1_000 {
            sandbox.run(&["audit", "s"]).says("the provider counted less than the transcript holds");
        }
    }
}

/// A context of 100,000 tokens, which is written again after each pause of 20 minutes.
fn pausing(file: ClaudeCode, pauses: u64) -> ClaudeCode {
    let file = file.turn("Go.", [0, 0, 100_000, 10]).turn("Go on.", [0, 100_000, 0, 11]);
    (0..pauses).fold(file, |file, n| file.wait(20).turn("Back.", [0, 0, 100_000, 12 + n]))
}

#[test]
fn the_long_lifetime_is_advised_net_of_its_dearer_writes() {
    let found = finding(&audited(&pausing(ClaudeCode::new("s"), 2)), "short_cache_lifetime");
    assert!(found.as_ref().unwrap()["action"].as_str().unwrap().contains(r#""promptCacheTtl": "1h""#));
    // Two rewrites at $3.75 a million become reads at $0.30, and the first write costs $2.25 more.
    assert_costs(found, 2.0 * 0.345 - 0.225);
}

#[test]
fn caching_that_is_off_and_a_very_large_context_are_named() {
    let uncached = (0..3).fold(ClaudeCode::new("s"), |file, n| file.turn("Go.", [100_000, 0, 0, 10 + n]));
    let sandbox = audited(&uncached);
    assert_eq!(finding(&sandbox, "caching_off"), None, "no setting has turned it off");
    sandbox.write(".claude/settings.json", r#"{"env": {"DISABLE_PROMPT_CACHING": "1"}}"#);
    assert_costs(finding(&sandbox, "caching_off"), 2.0 * 0.27);

    let growing = |file: ClaudeCode, n: u64| file.turn("Go.", [0, 10_000 * n, 10_000, 10]);
    let large = audited(&(0..40).fold(ClaudeCode::new("s").model("claude-opus-5-6"), growing));
    assert!(
        finding(&large, "large_context").unwrap()["action"].as_str().unwrap().contains("autoCompactWindow")
    );
}

#[test]
fn only_a_large_instruction_file_is_named_with_its_size() {
    let with_file = |lines| {
        let file = format!(
            "<system-reminder>\nContents of /work/CLAUDE.md (project instructions):\n\n{}</system-reminder>",
            "Be kind.\n".repeat(lines)
        );
        finding(&audited(&ClaudeCode::new("s").prompt(file).turn("Go.", [0, 0, 20_000, 10])), "standing_cost")
    };
    assert_eq!(with_file(1), None);
    assert_eq!(with_file(2_000).unwrap()["evidence"], "Every request carries /work/CLAUDE.md (18.0 KB)");
}

#[test]
fn a_comparison_gives_both_periods_and_the_findings_that_went() {
    let later = pausing(pausing(ClaudeCode::new("s"), 2).compact("So far.").wait(10 * 24 * 60), 0);
    let sandbox = audited(&later);
    let change = &sandbox.json(&["audit", "s", "--compare", "2026-05-10"])[0];
    assert_eq!([&change["before"]["prompts"], &change["after"]["prompts"]], [4, 2]);
    assert!(change["before"]["usdPerPrompt"].as_f64() > change["after"]["usdPerPrompt"].as_f64());
    assert!(
        change["went"].as_array().unwrap().iter().any(|finding| finding["kind"] == "short_cache_lifetime")
    );
    sandbox
        .run(&["audit", "s", "--compare", "2026-05-10"])
        .expect(0)
        .says("cost per prompt")
        .says("Findings that went");
    sandbox.run(&["audit", "s", "--compare", "2020-01-01"]).expect(2).says("no request before 2020-01-01");
    let monthly = &sandbox.json(&["audit", "s", "--findings"])[0];
    assert!((monthly["usdPerMonth"].as_f64().unwrap() / monthly["usd"].as_f64().unwrap() - 3.0).abs() < 0.02);
}

#[test]
fn a_title_is_the_first_prompt_that_says_something() {
    let title = |prompts: &[&str]| {
        let file = prompts.iter().fold(ClaudeCode::new("s"), |file, prompt| file.turn(prompt, [10, 0, 0, 1]));
        audited(&file).json(&["sessions"])[0]["title"].take()
    };
    assert_eq!(title(&["yes", "Base directory for this skill: /x", "Bake the bread."]), "Bake the bread.");
    assert_eq!(title(&["<skill name=\"bake\">Knead.</skill>\n\nBake the bread."]), "Bake the bread.");
    assert_eq!(
        title(&["<command-name>/bake</command-name><command-args>two rye loaves</command-args>"]),
        "/bake two rye loaves"
    );
    assert_eq!(title(&["yes"]), "yes");
}

#[test]
fn advice_fits_the_settings_that_are_there() {
    let sandbox = audited(&pausing(rereading("s"), 4));
    let action = |kind| finding(&sandbox, kind).map(|finding| finding["action"].as_str().unwrap().to_owned());
    sandbox.write(".claude/settings.json", r#"{"promptCacheTtl": "5m"}"#);
    assert_eq!(
        action("short_cache_lifetime").unwrap(),
        r#"Change `"promptCacheTtl"` to `"1h"` in ~/.claude/settings.json"#
    );
    assert!(action("not_governed").is_some() && action("repeated_results").is_some());

    let settings = json!({"promptCacheTtl": "1h", "env": {"CLAUDE_CODE_USE_SOMETHING_NEW": "1"}});
    sandbox.write(".claude/settings.json", settings.to_string());
    sandbox.write("CLAUDE.md", "Do not read a file again unless it has changed.\n");
    assert_eq!(["short_cache_lifetime", "not_governed", "repeated_results"].map(action), [None, None, None]);
}
