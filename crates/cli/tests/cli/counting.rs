//! Each request counts exactly once, whatever the files repeat or leave out.

use std::fs;

use serde_json::{Value, json};

use crate::made_up::{Billed, ClaudeCode, Codex, anthropic_usage, codex_usage};
use crate::support::{Sandbox, fixture};

const FIRST: Billed = [7, 0, 900, 40];
const SECOND: Billed = [5, 900, 300, 60];
const THIRD: Billed = [3, 1_200, 100, 25];
const TWO_REQUESTS: (u64, Billed) = (2, [12, 900, 1_200, 100]);
const THREE_REQUESTS: (u64, Billed) = (3, [15, 2_100, 1_300, 125]);

/// The requests and the tokens in the lines of a report.
fn total(lines: &[Value]) -> (u64, Billed) {
    let sum = |pointer| lines.iter().map(|line| line.pointer(pointer).unwrap().as_u64().unwrap()).sum();
    let tokens = ["/usage/input", "/usage/cacheRead", "/usage/cacheWrite", "/usage/output"];
    (sum("/requests"), tokens.map(sum))
}

/// Checks every report: on files that are only counted, and on those imported in either order.
#[track_caller]
fn assert_total(files: &[&dyn ToString], expected: (u64, Billed)) {
    for is_reversed in [false, true] {
        let sandbox = Sandbox::new();
        let mut names: Vec<_> = (0..files.len()).map(|number| format!("files/{number}.jsonl")).collect();
        names.iter().zip(files).for_each(|(name, file)| _ = sandbox.write(name, file.to_string()));
        if is_reversed {
            names.reverse();
            names.iter().for_each(|name| _ = sandbox.ok(&["import", name]));
        }
        let reports: [&[&str]; 4] = [
            &["audit", "files", "--by", "day"],
            &["audit", "files"],
            &["audit", "--by", "session"],
            &["sessions"],
        ];
        for report in reports {
            assert_eq!(total(&sandbox.json(report)), expected, "{report:?}, reversed: {is_reversed}");
        }
    }
}

fn two_turns() -> ClaudeCode {
    ClaudeCode::new("parent").turn("Weigh the flour.", FIRST).turn("Add the salt.", SECOND)
}

fn two_codex_turns() -> Codex {
    Codex::new("parent", 0, json!({})).turn("Weigh the flour.", FIRST).turn("Add the salt.", SECOND)
}

#[test]
fn a_forks_history_counts_once_with_or_without_its_parent() {
    let parent = two_turns();
    let marked = parent.resumed_as("fork").with_all("forkedFrom", json!({"sessionId": "parent"}));
    let mut queued = parent.resumed_as("fork").wait(10).row(json!({"type": "queue-operation"}));
    queued.rows.rotate_right(1);
    for fork in [marked, queued] {
        let fork = fork.turn("Knead.", THIRD);
        assert_total(&[&fork], THREE_REQUESTS);
        assert_total(&[&parent, &fork], THREE_REQUESTS);
    }
}

#[test]
fn a_resumed_file_and_a_side_question_repeat_no_request() {
    let parent = two_turns();
    assert_total(&[&parent, &parent.resumed_as("resumed").turn("Knead.", THIRD)], THREE_REQUESTS);

    // The copies in a side question's file have other request ids.
    let aside = parent.clone().with_all("requestId", "another").turn("By the way?", THIRD);
    let aside = aside.with_all("isSidechain", true).with_all("agentId", "aside");
    assert_total(&[&parent, &aside], THREE_REQUESTS);
}

#[test]
fn a_copied_request_is_listed_under_the_session_that_made_it() {
    let sandbox = Sandbox::new();
    let parent = two_turns();
    sandbox.write("a.jsonl", parent.resumed_as("later").turn("Knead.", THIRD).to_string());
    sandbox.write("b.jsonl", parent.to_string());
    let rows = sandbox.json(&["audit", "a.jsonl", "b.jsonl", "--by", "session"]);
    let requests: Vec<_> = rows.iter().map(|row| format!("{} {}", row["session"], row["requests"])).collect();
    assert_eq!(requests, [r#""parent" 2"#, r#""later" 1"#]);
}

#[test]
fn a_stored_line_of_sessions_follows_the_other_sessions() {
    let sandbox = Sandbox::new();
    let parent = two_turns();
    let listed_after = |command: &[&str]| {
        sandbox.json(command);
        let rows = sandbox.json(&["sessions"]);
        assert_eq!(rows, sandbox.json(&["sessions"]));
        Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["id"], row["requests"]))).join(", ")
    };
    sandbox.write("a.jsonl", parent.resumed_as("later").turn("Knead.", THIRD).to_string());
    sandbox.write("b.jsonl", parent.to_string());
    assert_eq!(listed_after(&["import", "a.jsonl"]), r#""later" 3"#);
    assert_eq!(listed_after(&["import", "b.jsonl"]), r#""later" 1, "parent" 2"#);
    assert_eq!(listed_after(&["forget", "parent", "--drop"]), r#""later" 3"#);
}

#[test]
fn codex_forks_and_spawned_children_repeat_no_request() {
    let parent = two_codex_turns();
    let spawned = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}});
    for meta in [json!({"forked_from_id": "parent"}), spawned] {
        for keeps_times in [true, false] {
            let child =
                Codex::new("child", 10, meta.clone()).copying(&parent, keeps_times).turn("Knead.", THIRD);
            assert_total(&[&parent, &child], THREE_REQUESTS);
            assert_total(&[&child], if keeps_times { THREE_REQUESTS } else { (1, THIRD) });
        }
    }
}

#[test]
fn copies_that_have_lost_their_time_and_their_parent_are_named() {
    let sandbox = Sandbox::new();
    let fork = Codex::new("fork", 10, json!({"forked_from_id": "parent"})).copying(&two_codex_turns(), false);
    sandbox.write("s.jsonl", fork.turn("Knead.", THIRD).to_string());
    for report in [&["audit", "s.jsonl", "--by", "day"][..], &["audit", "s.jsonl"]] {
        sandbox.run(report).expect(0).says("Not counted: 2 requests");
    }
}

#[test]
fn a_last_reply_without_a_stop_reason_counts_now_and_once_when_it_is_finished() {
    let open = two_turns().edit(|row| row["message"]["stop_reason"] = Value::Null);
    assert_total(&[&open], TWO_REQUESTS);

    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", open.to_string());
    sandbox.ok(&["audit", "s.jsonl"]);
    sandbox.write("s.jsonl", open.turn("Knead.", THIRD).to_string());
    assert_eq!(total(&sandbox.json(&["audit", "s.jsonl"])), THREE_REQUESTS);
}

#[test]
fn a_gateway_may_give_every_reply_the_same_id() {
    let mut file = two_turns().turn("Knead.", THIRD).with_all("requestId", Value::Null);
    for row in file.rows.iter_mut() {
        row["message"]["id"] = "msg_same".into();
    }
    assert_total(&[&file], THREE_REQUESTS);
    assert_total(&[&file, &file.resumed_as("resumed")], THREE_REQUESTS);
}

#[test]
fn an_advisors_iterations_are_billed_but_do_not_swell_the_context() {
    let mut iterations = [SECOND, [2_000, 0, 0, 500], THIRD].map(anthropic_usage);
    iterations[1]["type"] = "advisor_message".into();
    iterations[1]["model"] = "claude-opus-4-5".into();
    let file = ClaudeCode::new("s").turn("Weigh the flour.", FIRST).turn("Ask.", [8, 2_100, 400, 85]);
    let file = file.edit(|row| row["message"]["usage"]["iterations"] = json!(iterations));
    assert_total(&[&file], (2, [2_015, 2_100, 1_300, 625]));

    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", file.to_string());
    assert_eq!(sandbox.json(&["audit", "s.jsonl"])[0]["peak"], 1_303);
    // 2,000 tokens at $5 a million and 500 at $25.
    let advisor = &sandbox.json(&["audit", "s", "--by", "model"])[0];
    assert_eq!((&advisor["model"], &advisor["usd"]), (&json!("claude-opus-4-5"), &json!(0.0225)));
}

#[test]
fn a_codex_compaction_is_billed_though_no_token_count_reports_it() {
    let record = |id, billed| json!({"response_id": id, "usage": codex_usage(billed)});
    let file = two_codex_turns()
        .row("token_usage_record", record("resp_second", SECOND))
        .row("token_usage_record", record("resp_compaction", THIRD))
        .row("compacted", json!({"message": "", "replacement_history": []}));
    assert_total(&[&file], THREE_REQUESTS);
}

#[test]
fn codex_totals_alone_give_each_request_even_if_they_repeat_or_come_late() {
    let totals = |billed| json!({"total_token_usage": codex_usage(billed)});
    let file = (Codex::new("s", 0, json!({})).exchange("Weigh.").count(totals(FIRST)).count(totals(FIRST)))
        .exchange("Salt.")
        .count(totals(TWO_REQUESTS.1))
        .count(totals(FIRST))
        .exchange("Knead.")
        .count(totals(THREE_REQUESTS.1));
    assert_total(&[&file], THREE_REQUESTS);

    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", file.exchange("Bake.").count(totals(THIRD)).to_string());
    sandbox.run(&["audit", "s.jsonl", "--by", "day"]).expect(0).says("its token totals fall");
}

#[test]
fn counts_that_are_not_integers_are_read_or_named() {
    let with_output = |count: Value| two_turns().edit(|row| row["message"]["usage"]["output_tokens"] = count);
    assert_total(&[&with_output(json!(60.0))], TWO_REQUESTS);
    assert_total(&[&with_output(json!("60"))], TWO_REQUESTS);

    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", with_output(json!(-60)).to_string());
    sandbox.run(&["audit", "s.jsonl", "--by", "day"]).expect(0).says("s.jsonl: line 4 skipped");
}

#[test]
fn compressed_rollouts_are_read_and_other_files_are_counted() {
    let sandbox = Sandbox::new();
    let packed = zstd::encode_all(two_codex_turns().to_string().as_bytes(), 3).unwrap();
    sandbox.write("files/rollout.jsonl.zst", &packed);
    sandbox.write("files/rollout.jsonl.gz", "not read");
    sandbox.run(&["audit", "files"]).expect(0).says("passed over 1 file");
    assert_eq!(total(&sandbox.json(&["audit", "files", "--by", "day"])), TWO_REQUESTS);

    sandbox.write("cut.jsonl.zst", &packed[..packed.len() / 2]);
    sandbox.run(&["audit", "cut.jsonl.zst"]).expect(2).says("cut.jsonl.zst");
}

#[test]
fn cache_writes_are_read_in_each_of_openais_spellings() {
    let details = json!({"cached_tokens": 900, "cache_write_tokens": 300});
    for usage in [
        json!({"prompt_tokens": 1_205, "completion_tokens": 60, "prompt_tokens_details": details}),
        json!({"input_tokens": 1_205, "output_tokens": 60, "input_tokens_details": details}),
    ] {
        let reply = json!({"role": "assistant", "content": "Done.", "usage": usage});
        assert_total(&[&json!([{"role": "user", "content": "Salt."}, reply])], (1, SECOND));
    }
    assert_total(&[&Codex::new("s", 0, json!({})).turn("Salt.", SECOND)], (1, SECOND));
}

#[test]
fn a_transcript_that_has_become_shorter_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("s.jsonl", two_turns().turn("Knead.", THIRD).to_string());
    sandbox.ok(&["audit", "s.jsonl"]);
    sandbox.write("s.jsonl", two_turns().to_string());
    sandbox
        .run(&["audit", "s.jsonl", "--by", "day"])
        .expect(0)
        .says("s.jsonl: it is shorter than when it was imported");
}

#[test]
fn a_codex_session_is_audited_with_its_reverted_thread_and_its_sub_agents() {
    let base = json!({"history_base": {"thread_id": "parent", "end_ordinal_exclusive": 5}});
    let spawned = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}});
    for other in [Codex::new("parent", 10, base), Codex::new("child", 10, spawned)] {
        let sandbox = Sandbox::new();
        let other = other.turn("Knead.", THIRD);
        sandbox.write("files/a.jsonl", two_codex_turns().to_string());
        sandbox.write("files/b.jsonl", other.to_string());
        let warnings = sandbox.run(&["audit", "files", "--by", "day"]).expect(0).stderr;
        let is_reverted = other.rows[0]["payload"]["id"] == "parent";
        assert_eq!(warnings.contains("its earlier context is in rollout parent"), is_reverted, "{warnings}");
        assert_eq!(total(&sandbox.json(&["audit", "parent"])), THREE_REQUESTS);
    }
}

#[test]
fn auditing_again_corrects_what_the_first_release_miscounted() {
    let old = Sandbox::new();
    let fresh = Sandbox::new();
    let files = fixture("miscounted");
    old.write("journal.db", fs::read(fixture("format-1.miscounted.db")).unwrap());
    let right = total(&fresh.json(&["audit", &files]));
    assert_eq!(right, (19, [2_102, 13_500, 9_000, 1_350]));
    assert_ne!(total(&old.json(&["sessions"])), right);

    let reports: [&[&str]; 4] =
        [&["audit", &files, "--by", "day"], &["audit", &files], &["audit", "--by", "day"], &["sessions"]];
    for report in reports {
        assert_eq!(total(&old.json(report)), right, "{report:?}");
    }
    old.ok(&["verify"]);
}
