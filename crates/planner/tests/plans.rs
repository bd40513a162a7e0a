//! What a plan keeps of made-up conversations, whatever the model says.

use governor_planner::{Answer, Document, Entry, Event, Failure, Lines, Planner, Run, ToolUse, Way};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The plan with which a run ends when its only model gives `answer`.
fn plan(document: &Document, answer: Answer) -> (Way, Vec<Lines>) {
    let mut run = Run::new(Some(Planner::new("a", "main", None)), Default::default(), Default::default());
    for event in run.begin(document).iter() {
        run.evolve(event);
    }
    match run.decide(&answer, document).unwrap_or_default().pop() {
        Some(Event::Planned { way, deleted, .. }) => (way, deleted),
        _ => (Way::Deterministic, Vec::new()),
    }
}

fn tool<'a>(
    name: &'a str,
    input: &'a str,
    output: &'a str,
    file: Option<&'a str>,
    failed: bool,
) -> Entry<'a> {
    Entry::Tool(ToolUse { tool: name, input, output, file, failed })
}

/// Lines 1-2 and 9-10 are the user's; 3 and 11 are headings.
fn chat() -> Document {
    let reply = Entry::Assistant("a\nb\r\nc\nd\né");
    let user = Entry::User("task");
    Document::new(&[user, reply, user, reply, user], 0, None)
}

#[test]
fn ranges_are_ordered_clamped_merged_and_split() {
    let deleted = |reply| plan(&chat(), Answer::Reply(reply)).1;
    assert_eq!(deleted("15-99999999999999999999999\n6-4\n5-7"), [Lines(4, 7), Lines(15, 16)]);
    assert_eq!(deleted("0-16"), [Lines(3, 8), Lines(11, 16)]);
    assert_eq!(deleted("Keep 12-16.\r\n```\r\n- 4 – 5, 7\r\n```"), [Lines(4, 5), Lines(7, 7)]);
    assert_eq!(deleted("3-5"), [Lines(4, 5)], "a heading stays with the rest of its block");
}

#[test]
fn a_cut_off_reply_counts_only_its_complete_lines() {
    assert_eq!(plan(&chat(), Answer::CutOff("4-5\n12-1")), (Way::Recovered, vec![Lines(4, 5)]));
    assert_eq!(plan(&chat(), Answer::CutOff("4-5")).0, Way::Deterministic);
}

#[test]
fn prose_and_protected_lines_alone_are_unusable() {
    for reply in ["", "I would delete 4-5.", "1-2", "17-30", "-4"] {
        assert_eq!(plan(&chat(), Answer::Reply(reply)).0, Way::Deterministic, "{reply}");
    }
}

#[test]
fn without_a_model_the_task_the_files_and_open_failures_stay() {
    let noise = "noise\n".repeat(400);
    let broken = format!("{noise}error: still broken\n");
    let entries = [
        Entry::User("the task"),
        Entry::Assistant("a thought"),
        tool("read", "{}", &noise, Some("src/a.rs"), false),
        tool("bash", "make", "error: since mended", None, true),
        tool("bash", "lint", &broken, None, true),
        tool("bash", "make", &noise, None, false),
        Entry::User("go on"),
    ];
    let summary = |target| {
        let document = Document::new(&entries, 0, Some(target));
        document.summary(&plan(&document, Answer::Failed(Failure::OutOfQuota)).1, |_| "…".into()).text
    };
    let end = "noise\n".repeat(196) + "error: still broken\n";
    assert_eq!(
        summary(0),
        format!("[user]\nthe task\n…\n[read src/a.rs]\n…\n[failed bash lint]\n…\n{end}…\n")
    );
    let roomy = summary(1400);
    assert!(
        roomy.contains("a thought\n[read src/a.rs]\n…\n") && roomy.ends_with(&noise),
        "the oldest output goes first"
    );
}

#[test]
fn a_plan_that_leaves_more_than_the_limit_is_topped_up() {
    let noise = "noise\n".repeat(1000);
    let entries = [
        Entry::User("the task"),
        Entry::Assistant("a detour\na finding"),
        tool("bash", "make", &noise, None, false),
        Entry::User("go on"),
    ];
    let summary = |limit| {
        let document = Document::new(&entries, 0, None).limited_to(limit);
        let (way, deleted) = plan(&document, Answer::Reply("4"));
        let summary = document.summary(&deleted, |_| "…".into());
        (way, document.fits(&summary), summary.text)
    };
    let start = "[user]\nthe task\n[assistant]\n…\na finding\n[bash make]\n";
    assert_eq!(summary(2000), (Way::Model, true, format!("{start}{noise}")));
    assert_eq!(summary(1000), (Way::ToppedUp, true, format!("{start}…\n")));
    assert_eq!(summary(2), (Way::ToppedUp, false, "[user]\nthe task\n…\n".into()));
}

#[test]
fn a_second_compaction_keeps_what_the_first_protected() {
    let first = chat().summary(&[Lines(4, 5)], |_| "…".into());
    let again = |protected| {
        let entries =
            [Entry::Summary { text: &first.text, protected }, Entry::Note("x"), Entry::User("next")];
        let document = Document::new(&entries, 0, None);
        document.summary(&plan(&document, Answer::Reply("1-99")).1, |_| "…".into()).text
    };
    assert_eq!(again(Some(&first.protected)), "[earlier summary]\n[user]\ntask\n…\n[user]\ntask\n…\n");
    assert!(again(None).contains(&first.text));
}

/// A user's message, a reply, whether a note follows, and results with whether each failed.
type Turn = (Option<String>, String, bool, Vec<(String, bool)>);

fn turns() -> impl Strategy<Value = Vec<Turn>> {
    let text = || "[ab é\r\n]{0,90}";
    let results = prop::collection::vec((text(), any::<bool>()), 0..3);
    prop::collection::vec((prop::option::of("USER[a\r\né]{0,9}"), text(), any::<bool>(), results), 1..6)
}

fn entries(turns: &[Turn]) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for (user, reply, note, results) in turns {
        entries.extend(user.as_deref().map(Entry::User));
        entries.push(Entry::Assistant(reply));
        entries.extend(note.then_some(Entry::Note("note")));
        entries.extend(results.iter().map(|(text, failed)| tool("bash", "ls", text, None, *failed)));
    }
    entries
}

/// A sound reply with bytes overwritten, inserted and removed.
fn mutated_replies() -> impl Strategy<Value = String> {
    let ranges = prop::collection::vec((0..60usize, 0..60usize), 0..6);
    let pieces =
        &["", "-", "–", ",", "\n", "\r", "`", "- ", "0", "9", "99999999999999999999", "\0", "٣", "+"];
    let piece = prop_oneof![
        prop::sample::select(pieces).prop_map(Vec::from),
        any::<u8>().prop_map(|byte| vec![byte])
    ];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..3usize, piece), 0..6);
    (ranges, edits).prop_map(|(ranges, edits)| {
        let mut reply: Vec<_> = ranges.iter().flat_map(|(a, b)| format!("{a}-{b}\n").into_bytes()).collect();
        for (at, removed, piece) in edits {
            let at = at.index(reply.len() + 1);
            reply.splice(at..(at + removed).min(reply.len()), piece);
        }
        String::from_utf8_lossy(&reply).into()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_reply_keeps_protected_lines_and_loses_no_byte(
        turns in turns(), reply in mutated_replies(), cut_off: bool, limit in 0..400u64
    ) {
        let entries = entries(&turns);
        let document = Document::new(&entries, 0, None).limited_to(limit);
        let (_, deleted) = plan(&document, if cut_off { Answer::CutOff(&reply) } else { Answer::Reply(&reply) });
        prop_assert!(deleted.is_sorted_by(|a, b| a.1 + 1 < b.0));

        let mut gaps = Vec::new();
        let summary = document.summary(&deleted, |gap| {
            gaps.push(gap.to_owned());
            "GAP".into()
        });
        let restored = gaps.iter().fold(summary.text.clone(), |text, gap| text.replacen("GAP\n", gap, 1));
        prop_assert_eq!(restored, document.text());

        let mut rest = summary.text.as_str();
        for entry in &entries[..document.tail_start()] {
            if let Entry::User(text) = entry {
                rest = rest.split_once(&format!("[user]\n{text}")).expect("the user's message stays whole").1;
            }
        }
    }

    #[test]
    fn the_tail_parts_no_call_from_its_result(turns in turns(), keep in 0..200u64) {
        let entries = entries(&turns);
        let tail = &entries[Document::new(&entries, keep, None).tail_start()..];
        let first = tail.iter().find(|entry| matches!(entry, Entry::Assistant(_) | Entry::Tool(_)));
        prop_assert!(matches!(first, Some(Entry::Assistant(_))));
    }
}
