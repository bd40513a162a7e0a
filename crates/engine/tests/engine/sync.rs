//! `sync`, and the search in hidden text.

use std::collections::BTreeSet;

use governor_core::input::{Ability, Call, Compacted, Message, Request, Role, Start, ToolResult};
use governor_core::testing::{policies, seeded, sessions};
use governor_core::{Input, ItemId, Timestamp};
use governor_engine::sync::{HistoryItem, HostHistory, ItemContent, Overlay};
use governor_engine::{Command, Effect, Engine, Forget, Query};
use proptest::prelude::*;

use crate::support::{governed, head, id};

const NOW: Timestamp = Timestamp(0);

fn name(item: &HistoryItem) -> &ItemId {
    match &item.content {
        ItemContent::Message(message) => message.item.as_ref().unwrap(),
        ItemContent::ToolResult(result) => &result.call,
        ItemContent::Summary { item, .. } => item,
    }
}

/// The inputs that a history can express: every item has a name of its own, and no effect fails.
fn expressible(inputs: Vec<(Timestamp, Input)>) -> Vec<(Timestamp, Input)> {
    let mut calls = BTreeSet::new();
    let mut kept = Vec::new();
    for (index, (at, mut input)) in inputs.into_iter().enumerate() {
        match &mut input {
            Input::ToolResult(result) if !calls.insert(result.call.clone()) => continue,
            Input::EffectsFailed(_) => continue,
            // A request with the same history as the last is taken for that one, sent again.
            Input::Request(_) if matches!(kept.last(), Some((_, Input::Request(_)))) => continue,
            Input::Compacted(compacted) => compacted.item = Some(format!("summary{index}").into()),
            _ => {}
        }
        kept.push((at, input));
    }
    kept
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn syncing_gives_the_same_context_as_sending_each_input(policies in policies(), session in sessions()) {
        let [mut direct, mut synced] = [(); 2].map(|()| governed(&policies, &[]));
        let mut every_item = Vec::new();
        let mut is_append_only = true;
        for (at, input) in expressible(session.inputs()) {
            direct.handle(&id(), at, input.clone())?;
            let mut request = None;
            match input {
                Input::Start(start) => _ = synced.handle(&id(), at, start)?,
                Input::Message(message) => every_item.push(HistoryItem::from(message)),
                Input::ToolResult(result) => every_item.push(result.into()),
                Input::Compacted(Compacted { summary: text, item, .. }) => {
                    every_item.push(ItemContent::Summary { item: item.unwrap(), text }.into());
                }
                Input::Request(made) => request = Some(made),
                _ => is_append_only = false,
            }
            let names: Vec<_> = direct.current(&id())?.held_items().map(|(name, _)| name.clone()).collect();
            let item = |wanted| every_item.iter().find(|item| name(item) == wanted).unwrap().clone();
            let mut history = HostHistory::new(names.iter().map(item));
            history.request = request;
            let edits = synced.sync(&id(), at, history.clone())?;

            let held: BTreeSet<_> = synced.current(&id())?.held_items().map(|(name, _)| name.clone()).collect();
            prop_assert_eq!(held, BTreeSet::from_iter(names));
            // A history does not say whether its end was dropped or rewound, and the rules may tell these apart.
            if is_append_only {
                prop_assert_eq!(synced.current(&id())?.hash(), direct.current(&id())?.hash());
                prop_assert_eq!(&edits, &direct.overlay(&id())?);
            }
            let before = head(&synced);
            prop_assert_eq!((synced.sync(&id(), at, history)?, head(&synced)), (edits, before));
        }
        prop_assert!(synced.replay(&id())?.is_ok());
    }
}

fn say(role: Role, item: &str) -> HistoryItem {
    let mut message = Message::new(role, format!("The text of {item}."));
    message.item = Some(item.into());
    message.into()
}

fn read(call: &str) -> HistoryItem {
    let text: String =
        (1..=40).map(|n| format!("let value_{n} = compute({n}); // a made-up line\n")).collect();
    ToolResult::new(Call::new(call, "read", serde_json::json!({"path": "a.rs"})), text).into()
}

/// A prompt, and two replies that each read the same file.
fn two_reads() -> (Engine, Vec<HistoryItem>) {
    let mut engine = Engine::in_memory().unwrap();
    engine.handle(&id(), NOW, Start::new("test", [Ability::Replace, Ability::Recall])).unwrap();
    let history = vec![
        say(Role::User, "p1"),
        say(Role::Assistant, "r1"),
        read("c1"),
        say(Role::Assistant, "r2"),
        read("c2"),
    ];
    assert_eq!(shortened(&sync(&mut engine, &history).0), ["c2"]);
    (engine, history)
}

/// The answer, and the kinds of the inputs that were journaled.
fn sync(engine: &mut Engine, history: &[HistoryItem]) -> (Overlay, Vec<String>) {
    let before = engine.find_session("s").unwrap().events;
    let edits = engine.sync(&id(), NOW, HostHistory::new(history.to_vec())).unwrap();
    let inputs = engine.events(&id(), before).map(Result::unwrap).filter(|event| event.cause.is_none());
    (edits, inputs.map(|event| event.kind).collect())
}

fn shortened(edits: &Overlay) -> Vec<&str> {
    edits.replaced.iter().map(|result| result.call.as_str()).collect()
}

#[test]
fn a_shorter_history_is_a_rewind_and_so_is_the_way_back_to_the_first_branch() {
    let (mut engine, first) = two_reads();
    let second = [&first[..2], &[read("c1"), say(Role::User, "p2")]].concat();
    assert_eq!(sync(&mut engine, &second).1, ["rewind", "message"]);
    let (edits, kinds) = sync(&mut engine, &first);
    assert_eq!((shortened(&edits), kinds), (vec!["c2"], vec!["rewind".to_owned()]));
}

#[test]
fn a_missing_item_is_dropped_and_a_new_first_prompt_is_a_compaction() {
    let (mut engine, mut history) = two_reads();
    history.remove(2);
    assert_eq!(sync(&mut engine, &history).1, ["dropped"]);
    history.splice(..2, [say(Role::User, "summary")]);
    let (edits, kinds) = sync(&mut engine, &history);
    assert_eq!((shortened(&edits), kinds), (vec!["c2"], vec!["compacted".to_owned()]));
}

#[test]
fn a_host_may_send_only_what_follows_an_item_that_the_context_has() {
    let (mut engine, _) = two_reads();
    let mut rest = HostHistory::new([say(Role::Assistant, "r3"), read("c3")]);
    rest.after = Some("c9".into());
    rest.request = Some(Request::new("m"));
    assert!(engine.sync(&id(), NOW, rest.clone()).unwrap_err().to_string().starts_with("after: "));
    rest.after = Some("c2".into());
    engine.sync(&id(), NOW, rest).unwrap();
    assert_eq!(engine.current(&id()).unwrap().held_items().count(), 7);
}

#[test]
fn a_bad_item_journals_nothing_of_its_history() {
    let (mut engine, mut history) = two_reads();
    history.extend([say(Role::User, "p2"), read("c1")]);
    let before = head(&engine);
    let error = engine.sync(&id(), NOW, HostHistory::new(history)).unwrap_err();
    assert_eq!(
        (error.to_string(), head(&engine)),
        ("history[6]: an earlier item has the same name".into(), before)
    );
}

#[test]
fn a_shortened_text_that_was_forgotten_gives_way_to_the_hosts_own() {
    let (mut engine, history) = two_reads();
    engine.maintenance().forget(&[id()], Forget::Text, NOW).unwrap();
    assert_eq!(sync(&mut engine, &history), (Overlay::default(), vec!["edits_erased".to_owned()]));
}

#[test]
fn a_query_finds_only_text_that_has_left() {
    let (mut engine, _) = two_reads();
    let search = |engine: &mut Engine| match &engine
        .handle(&id(), NOW, Command::Search(Query { query: "COMPUTE(7) value".into() }))
        .unwrap()[..]
    {
        [Effect::Governor(governor_core::Effect::Recalled { text, .. })] => text.clone(),
        other => panic!("{other:?}"),
    };
    assert!(search(&mut engine).starts_with("No line"));
    sync(&mut engine, &[say(Role::User, "summary")]);
    let found = search(&mut engine);
    assert!(
        found
            .ends_with(", the result of read a.rs:\n  line 7: let value_7 = compute(7); // a made-up line\n"),
        "{found}"
    );
    assert!(engine.recall(&found[4..16], Some("7".parse().unwrap())).unwrap().contains("value_7"));
}

#[test]
fn switching_reaches_the_sub_agents_of_sub_agents_and_no_other_session() {
    let mut engine = Engine::in_memory().unwrap();
    let sessions = [("main", None), ("child", Some("main")), ("grandchild", Some("child")), ("other", None)];
    for (name, parent) in sessions {
        let start = Start { parent: parent.map(Into::into), ..Start::new("agent", []) };
        engine.handle(&name.into(), NOW, start).unwrap();
    }
    for on in [false, true] {
        engine.switch(&"main".into(), NOW, on).unwrap();
        let are_on = sessions.map(|(name, _)| engine.current(&name.into()).unwrap().governor().is_on());
        assert_eq!(are_on, [on, on, on, true]);
    }
}

#[test]
fn a_result_stays_the_same_when_its_reminder_moves() {
    let (mut engine, mut history) = two_reads();
    let first = history.iter_mut().find_map(|item| match &mut item.content {
        ItemContent::ToolResult(result) => Some(result),
        _ => None,
    });
    first.unwrap().text += "\n\n<system-reminder>A hook says hello.</system-reminder>";
    assert_eq!(sync(&mut engine, &history).1, [""; 0]);
}
