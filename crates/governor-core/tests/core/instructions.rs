//! Snapshots of project instructions, on made-up histories.

use governor_core::input::Role;
use governor_core::instructions::{
    Files, HistoryMessage, InstructionPath, Placement, Provenance, Snapshot, Update, collapse, replace,
};
use proptest::prelude::*;
use serde_json::{Value, json};

fn tagged(role: Role, text: &str, files: Value) -> HistoryMessage {
    let mut message = HistoryMessage::new(role, text);
    message.source = json!({"type": "project-instructions", "files": files});
    message
}

fn stored(text: &str) -> HistoryMessage {
    tagged(Role::User, text, json!(["AGENTS.md", "é dir/AGENTS.md"]))
}

fn snapshot(text: &str) -> Option<Snapshot> {
    stored(text).snapshot().unwrap()
}

fn texts(history: &[HistoryMessage]) -> Vec<&str> {
    history.iter().map(|message| message.text.as_str()).collect()
}

#[test]
fn a_snapshot_goes_where_its_placement_says_unless_it_is_already_there() {
    let history =
        [stored("old"), HistoryMessage::new(Role::User, "ask"), HistoryMessage::new(Role::Assistant, "say")];
    let placed = |history, text, placement| replace(history, snapshot(text), placement).unwrap();
    assert_eq!(texts(&placed(&history, "new", Placement::Append)), ["ask", "say", "new"]);
    assert_eq!(texts(&placed(&history, "new", Placement::BeforeLatestUser)), ["new", "ask", "say"]);
    assert_eq!(texts(&placed(&history[2..], "new", Placement::BeforeLatestUser)), ["say", "new"]);
    assert_eq!(texts(&placed(&history, "old", Placement::Append)), ["old", "ask", "say"]);
    assert_eq!(texts(&Update::Remove.apply(&history, Placement::Append).unwrap()), ["ask", "say"]);
    assert_eq!(Update::Unchanged.apply(&history, Placement::Append).unwrap(), history);
}

#[test]
fn provenance_may_reach_its_limits() {
    let longest = format!("{}/AGENTS.md", "é".repeat(1014));
    let files: Vec<_> = (1..256).map(|n| format!("{n}/AGENTS.md")).chain([longest]).collect();
    let provenance = Provenance::of_source(&stored("").source).unwrap().unwrap();
    assert_eq!(provenance.to_source(), stored("").source);
    assert!(tagged(Role::User, "", json!(files)).snapshot().unwrap().is_some());
}

#[test]
fn scope_runs_from_the_root_down() {
    assert_eq!(
        json!(InstructionPath::down_to(["a", "b", "..", "c"])),
        json!(["AGENTS.md", "a/AGENTS.md", "a/b/AGENTS.md"])
    );
}

fn wanted(on_disk: Value, given: Value) -> Option<Snapshot> {
    serde_json::from_value::<Files>(json!({"onDisk": on_disk, "given": given})).unwrap().snapshot()
}

#[test]
fn what_the_host_gave_is_sent_only_once_it_differs() {
    let given = json!({"AGENTS.md": "one\ntwo\n"});
    assert_eq!(wanted(json!({"AGENTS.md": "\u{feff}one\r\ntwo\r\n\r\n"}), given.clone()), None);
    let edited = wanted(json!({"AGENTS.md": "three", "A/AGENTS.md": "deep"}), given.clone()).unwrap();
    assert!(edited.text.ends_with("\n## AGENTS.md\n\nthree\n\n## A/AGENTS.md\n\ndeep\n"));
    assert!(wanted(json!({}), given).unwrap().text.contains("no longer applies"));
}

#[test]
fn limits_are_kept_and_stated() {
    let files =
        |count: usize, chars| (0..count).map(|n| (format!("{n}/AGENTS.md"), "é".repeat(chars))).collect();
    let text = |files| wanted(files, json!({})).unwrap().text;
    assert!(!text(files(1, 32_000)).contains("[Cut"));
    assert!(text(files(1, 32_001)).contains("[Cut after 32000 characters. Read 0/AGENTS.md"));
    assert_eq!(text(files(9, 31_000)).matches('é').count(), 256_000);
    assert!(text(files(259, 1)).ends_with("[3 more AGENTS.md files are left out.]\n"));
}

fn histories() -> impl Strategy<Value = Vec<HistoryMessage>> {
    let role = prop::sample::select(&[Role::User, Role::Assistant, Role::System]);
    let message = prop_oneof![
        "[ab]".prop_map(|text| stored(&text)),
        (role, "[ab]").prop_map(|(role, text)| HistoryMessage::new(role, text)),
    ];
    prop::collection::vec(message, 0..8)
}

fn forgeries() -> Vec<HistoryMessage> {
    let too_long = format!("{}/AGENTS.md", "a".repeat(1015));
    let paths = [
        "",
        "/AGENTS.md",
        "../AGENTS.md",
        "a/./AGENTS.md",
        "a//AGENTS.md",
        "a\\b/AGENTS.md",
        "C:/AGENTS.md",
        "c:x/AGENTS.md",
        "a\0/AGENTS.md",
        "README.md",
        "xAGENTS.md",
        "agents.md",
        "AGENTS.md/",
        &too_long,
    ];
    let too_many = (0..257).map(|n| format!("{n}/AGENTS.md")).collect();
    let lists =
        [json!(null), json!([]), json!("AGENTS.md"), json!([1]), json!(["AGENTS.md", "AGENTS.md"]), too_many];
    let files = paths.map(|path| json!([path])).into_iter().chain(lists);
    files
        .map(|files| tagged(Role::User, "", files))
        .chain([tagged(Role::Assistant, "", json!(["AGENTS.md"]))])
        .collect()
}

fn split(history: &[HistoryMessage]) -> (Vec<&HistoryMessage>, Vec<&HistoryMessage>) {
    history.iter().partition(|message| !message.source.is_null())
}

proptest! {
    #![proptest_config(governor_core::testing::seeded(64))]

    #[test]
    fn collapse_keeps_the_latest_in_place_and_is_idempotent(history in histories()) {
        let last = history.iter().rposition(|message| !message.source.is_null());
        let mut expected = history.clone();
        last.inspect(|&last| expected[last].retain = true);
        expected.retain(|message| message.retain || message.source.is_null());
        prop_assert_eq!(&collapse(&history).unwrap(), &expected);
        prop_assert_eq!(collapse(&expected).unwrap(), expected);
    }

    #[test]
    fn replace_leaves_at_most_one_snapshot(history in histories(), new in prop::option::of("[ab]"), append: bool) {
        let placement = if append { Placement::Append } else { Placement::BeforeLatestUser };
        let replaced = replace(&history, new.as_deref().and_then(snapshot), placement).unwrap();
        let (snapshots, others) = split(&replaced);
        prop_assert_eq!(Vec::from_iter(snapshots.iter().map(|message| &message.text)), Vec::from_iter(&new));
        prop_assert_eq!(others, split(&history).1);
    }

    #[test]
    fn forged_provenance_is_refused_wherever_it_stands(history in histories(), at: prop::sample::Index) {
        for forgery in forgeries() {
            let mut history = history.clone();
            history.insert(at.index(history.len() + 1), forgery);
            prop_assert!(collapse(&history).is_err() && replace(&history, None, Placement::Append).is_err(), "{history:?}");
        }
    }
}
