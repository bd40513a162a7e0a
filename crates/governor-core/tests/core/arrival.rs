//! What the model sees of a new result.

use governor_core::decision::Reason;
use governor_core::fact::ProbeAnswer;
use governor_core::input::{Ability, Compacted, Dropped, EffectsFailed, Layout, Mode, Rewind, Start};
use governor_core::text::TextRef;
use governor_core::{Governor, Input, PolicyTable};
use serde_json::{Value, json};

use crate::agent::{ALL, Agent, bash, read, result, source};

fn reference(text: &str) -> String {
    TextRef::of(text).sha256.short()
}

#[test]
fn an_equal_read_is_a_pointer_and_asking_again_gives_the_text() {
    let mut agent = Agent::new();
    let file = source("a", 40);
    assert_eq!(agent.sees(read("1", "a.rs", &file)), file);
    agent.turn();
    let pointer =
        format!("[40 lines left out: unchanged since the earlier read a.rs; recall {}]", reference(&file));
    assert_eq!(agent.sees(read("2", "a.rs", &file)), pointer);
    agent.turn();
    assert_eq!(agent.keeps(read("3", "a.rs", &file)), Reason::AskedAgain);
}

#[test]
fn no_pointer_names_what_the_model_cannot_see() {
    let file = source("a", 40);
    let losses: [Input; 3] =
        [Compacted::new("summary", []).into(), Dropped::new(["1".into()]).into(), Rewind::new(None).into()];
    for loss in losses {
        let mut agent = Agent::new();
        agent.send(read("1", "a.rs", &file));
        agent.send(loss);
        assert_eq!(agent.sees(read("2", "a.rs", &file)), file);
    }
    let mut agent = Agent::under("default", "default.toolBudgets.read = 100");
    let clamped = agent.sees(read("1", "a.rs", &file));
    assert_eq!(agent.sees(read("2", "a.rs", &file)), clamped);
}

#[test]
fn a_replacement_that_was_not_applied_leaves_the_original_visible() {
    let file = source("a", 40);
    let mut ignored = EffectsFailed::default();
    ignored.calls.push("1".into());
    let mut start = Start::new("test", ALL);
    start.mode = Some(Mode::Govern);
    let mut live = Agent::under("default", "default.toolBudgets.read = 100");
    live.send(read("1", "a.rs", &file));
    live.send(ignored);
    assert!(live.sees(read("2", "a.rs", &file)).contains("unchanged"));

    let mut observed = Agent::under("default", "default.toolBudgets.read = 100");
    let mut shadow = start.clone();
    shadow.mode = Some(Mode::Shadow);
    observed.send(shadow);
    assert_eq!(observed.send(read("1", "a.rs", &file)), []);
    observed.send(start);
    assert!(observed.sees(read("2", "a.rs", &file)).contains("unchanged"));
}

#[test]
fn after_an_edit_only_the_changed_lines_are_sent() {
    let mut agent = Agent::new();
    let file = source("a", 40);
    agent.send(read("1", "src/a.rs", &file));
    let edited = file.replace("line 20 of", "edited line of");
    let id = reference(&edited);
    let lines: Vec<_> = file.lines().collect();
    let marker = |first: usize, last: usize| {
        let count = last - first + 1;
        let quotes = format!("{:?} to {:?}", lines[first - 1], lines[last - 1]);
        format!(
            "[{count} lines left out: same as in the last read src/a.rs, from {quotes}; recall {id} lines {first}-{last}]"
        )
    };
    let expected = format!("{}\n{}\n{}", marker(1, 19), edited.lines().nth(19).unwrap(), marker(21, 40));
    assert_eq!(agent.sees(read("2", "src/a.rs", &edited)), expected);
}

#[test]
fn a_host_that_numbers_lines_keeps_the_true_numbers() {
    let numbered = |id, text: &str| {
        let lines: Vec<_> = text.lines().zip(1..).map(|(line, n)| format!("{n}\t{line}")).collect();
        let mut result = read(id, "a.rs", &lines.join("\n"));
        result.layout = Layout::Numbered;
        result
    };
    let mut agent = Agent::new();
    let file = source("a", 40);
    agent.send(numbered("1", &file));
    let shown =
        agent.sees(numbered("2", &file.replace("line 10 of", "first").replace("line 30 of", "second")));
    let numbers = shown.lines().map(|line| line.split_once('\t').unwrap().0.parse::<u32>().unwrap());
    assert!(numbers.eq(9..=31), "{shown}");
    assert!(shown.contains("\n10\tthe first") && shown.contains("\n30\tthe second"), "{shown}");
}

#[test]
fn terminal_codes_leave_a_command_but_not_a_file() {
    let noisy: String = (0..60).map(|n| format!("\x1b[32m{n}%\x1b[0m\rstep {n} is done\n")).collect();
    let clean: String = (0..60).map(|n| format!("step {n} is done\n")).collect();
    let note = format!(
        "\n[{} bytes of overwritten progress and terminal codes left out; recall {}]",
        noisy.len() - clean.len(),
        reference(&noisy)
    );
    assert_eq!(Agent::new().sees(bash("1", "make", &noisy)), clean + &note);
    assert_eq!(Agent::new().sees(read("1", "a.log", &noisy)), noisy);
}

#[test]
fn a_clamped_command_keeps_its_ends_and_its_failures() {
    let line = |n| format!("test handles_error_{n} ... {}\n", if n == 250 { "FAILED" } else { "ok" });
    let output: String = (1..=500).map(line).collect();
    let shown = Agent::under("engineer/plan", "").sees(bash("1", "cargo test", &output));
    assert!(shown.len() <= 4_000);
    assert!(
        shown.starts_with(&line(1)) && shown.contains(&line(250)) && shown.ends_with(&line(500)),
        "{shown}"
    );
    assert_eq!(Agent::new().sees(bash("1", "cargo test", &output)), output);
}

#[test]
fn a_clamped_read_says_where_to_go_on() {
    let input = json!({"path": "a.rs", "offset": 101});
    let shown = Agent::under("engineer/plan", "").sees(result("1", "read", input, &source("a", 900)));
    let (head, marker) = shown.rsplit_once('\n').unwrap();
    let kept = head.lines().count();
    assert_eq!(format!("{head}\n"), source("a", kept));
    assert!(marker.contains(&format!("read on with offset={};", 101 + kept)), "{marker}");
}

#[test]
fn searches_borrow_the_shells_budget_and_other_tools_have_none() {
    let is_cut = |tool| {
        let text = source("a", 900);
        Agent::under("engineer/plan", "").sees(result("1", tool, Value::Null, &text)) != text
    };
    assert_eq!(["grep", "find", "Bash", "ls", "fetch"].map(is_cut), [true, true, true, false, false]);
}

#[test]
fn errors_mutations_images_and_recalls_arrive_untouched() {
    let mut agent = Agent::under("engineer/plan", "");
    let text = source("a", 900);
    let mut error = bash("1", "make", &text);
    let mut image = read("2", "a.png", &text);
    error.is_error = true;
    image.images = 1;
    assert_eq!(agent.keeps(error), Reason::Error);
    assert_eq!(agent.keeps(image), Reason::Image);
    assert_eq!(
        agent.keeps(result("3", "forge_store", json!({"command": "update"}), &text)),
        Reason::Mutation
    );
    assert_eq!(agent.keeps(result("4", "recall", Value::Null, &text)), Reason::Recalled);
    assert_eq!(agent.keeps(bash("5", "'/my bin/governor' recall 0123ab", &text)), Reason::Recalled);
}

#[test]
fn a_marker_names_only_the_way_back_that_the_host_has() {
    let file = source("a", 40);
    let way_back = |can: &[Ability], command: Option<&str>| {
        let mut start = Start::new("test", can.to_vec());
        start.recall_command = command.map(str::to_owned);
        let mut agent = Agent::start(Governor::new(PolicyTable::default()), start);
        agent.send(read("1", "a.rs", &file));
        agent.sees(read("2", "a.rs", &file)).split_once("; ").unwrap().1.replace(&reference(&file), "REF")
    };
    assert_eq!(way_back(&ALL, None), "recall REF]");
    assert_eq!(way_back(&ALL, Some("governor recall")), "`governor recall REF`]");
    assert_eq!(way_back(&[Ability::Replace], None), "ref REF]");
}

fn record(id: &str) -> String {
    format!(r#"{{"taskId": "{id}", "status": {{ "at": 1.50 }}, "notes": "{}"}}"#, "long ".repeat(2_000))
}

fn store_read(id: &str, text: &str) -> governor_core::input::ToolResult {
    result(id, "forge_store", json!({"command": "read", "args": ["task", id]}), text)
}

#[test]
fn a_record_keeps_its_resident_fields_byte_for_byte() {
    let text = record("T1");
    let trimmed = format!(
        r#"{{"status":{{ "at": 1.50 }},"taskId":"T1","_leftOut":"notes; recall {}"}}"#,
        reference(&text)
    );
    assert_eq!(Agent::under("engineer/plan", "").sees(store_read("T1", &text)), trimmed);
    assert_eq!(Agent::new().sees(store_read("T1", &text)), text);
    assert_eq!(Agent::under("engineer/plan", "").sees(store_read("T1", "[1, 2]")), "[1, 2]");
}

#[test]
fn a_record_is_shed_only_if_the_probe_finds_its_summary() {
    let probe = |entity: &str, key: &str| match (entity, key) {
        ("T0", "plan") => ProbeAnswer::Present,
        ("T1", _) => ProbeAnswer::Failed,
        _ => ProbeAnswer::Absent,
    };
    let mut start = Start::new("test", ALL);
    start.phase = Some("engineer/plan".into());
    let mut agent = Agent::start(Governor::new(PolicyTable::default()).with_probe(probe), start);
    let shed = agent.sees(store_read("T0", &record("T0")));
    assert!(shed.contains("T0 is checkpointed in summaries.plan (PLAN-SUMMARY.json)"), "{shed}");
    assert_eq!(agent.keeps(store_read("T1", r#"{"taskId": "T1"}"#)), Reason::ProbeFailed);
    assert!(agent.sees(store_read("T2", &record("T2"))).contains(r#""taskId":"T2""#));
}

#[test]
fn git_output_arrives_whole_in_a_commit_phase() {
    let mut agent = Agent::under("engineer/commit", "");
    let diff = source("diff", 900);
    for id in ["1", "2"] {
        assert_eq!(agent.sees(bash(id, "git diff", &diff)), diff);
    }
}

#[test]
fn a_marker_is_one_line_whatever_it_names() {
    let mut agent = Agent::new();
    let file = source("a", 40);
    agent.sees(result("1", "odd\ntool", Value::Null, &file));
    let pointer = agent.sees(read("2", "a.rs", &file));
    assert!(pointer.contains("identical to the last odd tool;"), "{pointer}");
}

#[test]
fn a_clamp_keeps_the_unusual_lines_whatever_their_words() {
    let usual = |numbers: std::ops::Range<u32>| -> String {
        numbers.map(|n| format!("built made.up/garden/bed{n} in 0.{n}s\n")).collect()
    };
    let unusual = "made.up/garden/a wants made.up/garden/b\nand that goes round in a circle\n";
    let output = [&usual(0..150), unusual, &usual(150..300)].concat();
    let mut agent = Agent::under("default", "default.toolBudgets = { bash = 200, dig = 200 }");
    for new in [bash("a", "build", &output), result("b", "dig", json!({}), &output.replace("bed", "row"))] {
        let shown = agent.sees(new);
        assert!(shown.len() <= 800 && shown.contains(unusual), "{shown}");
    }
}
