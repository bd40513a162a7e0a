//! What an outline tells the model.

use governor_core::Caveat;
use governor_core::input::{Message, Rewind, Role, ToolResult};
use governor_core::text::TextRef;
use serde_json::json;

use crate::agent::{Agent, bash, read, result, source};
use crate::condensing::{COLD, POLICY, after_a_long_log, reference};

const RATES: &str = "import zones\n\ndef quote(parcel):\n    return parcel.grams * RATE_PER_GRAM\n";

fn edit(id: &str, old: &str, new: &str) -> ToolResult {
    result(id, "edit", json!({"path": "/app/src/rates.py", "old_string": old, "new_string": new}), "Edited.")
}

fn failed(mut result: ToolResult) -> ToolResult {
    result.is_error = true;
    result
}

#[test]
fn it_tells_what_was_done_and_where_the_work_stands() {
    let mut agent = after_a_long_log(POLICY);
    let failure = "Exit code 1\ntest_light PASSED\nFAILED test_heavy - assert 12 == 13\n1 failed, 1 passed";
    let second = edit("second", "+ 1", "+ FUEL");
    let [rates, error, passed, commit] =
        [RATES, failure, "2 passed", "[main 4be19c2] Add fuel"].map(reference);
    let changed = reference(&governor_core::canonical_json(second.input.clone()));
    agent.call(read("rates", "/app/src/rates.py", RATES));
    agent.call(edit(
        "first",
        "    return parcel.grams * RATE_PER_GRAM",
        "    return parcel.grams * RATE_PER_GRAM + 1",
    ));
    agent.call(failed(bash("fails", "pytest -q", failure)));
    agent.call(bash("passes", "pytest -q", "2 passed"));
    agent.call(bash("commit", "git commit -am 'Add fuel'", "[main 4be19c2] Add fuel"));
    agent.call(second);
    agent.next_turn("two", COLD).unwrap();
    let expected = [
        format!("- read /app/src/rates.py (changed since): quote:3 [{rates}]\n- edit …/src/rates.py ["),
        format!(
            "- FAILED: run `pytest -q`: exit 1; it worked later [{error}]\n  | FAILED test_heavy - assert 12 == 13\n"
        ),
        format!("- run `pytest -q`: passed [{passed}]\n  | 2 passed\n"),
        format!("done, 1 line [{commit}]\n  | [main 4be19c2] Add fuel\n"),
        format!(
            "- /app/src/rates.py: 2 edits\n  changed near line 4 [{changed}]\n  \
             -     return parcel.grams * RATE_PER_GRAM\n  +     return parcel.grams * RATE_PER_GRAM + FUEL\n"
        ),
        "- git commit \"Add fuel\" at request 6\n".to_owned(),
        "- `pytest -q` at request 5: passed. Edited since: rates.py.\n".to_owned(),
    ];
    let mut rest = agent.outline();
    for passage in expected {
        rest = rest.split_once(&passage).unwrap_or_else(|| panic!("no {passage} in {rest}")).1;
    }
}

#[test]
fn the_newest_view_of_a_file_that_the_prompt_names_stays_and_so_does_an_open_failure() {
    let mut agent = after_a_long_log(POLICY);
    agent.call(read("old", "two.rs", &source("old", 60)));
    agent.call(read("new", "two.rs", &source("new", 60)));
    agent.call(read("other", "other.rs", &source("other", 60)));
    agent.call(failed(bash("fails", "make check", "Exit code 2\nerror: no pears")));
    agent.say(Role::Assistant, "plan", "The fault is in two.rs.");
    agent.seconds += COLD * 60;
    agent.say(Role::User, "go", "Go ahead.");
    agent.request(None, None);
    assert_eq!(agent.visible(), ["system", "-", "for-new", "new", "for-fails", "fails", "plan", "go"]);
}

#[test]
fn a_result_that_stays_does_not_keep_the_text_of_its_neighbours() {
    let mut agent = after_a_long_log(&POLICY.replace("evict = false", ""));
    agent.model = "claude-opus-5-6";
    let results = [
        read("rules", "AGENTS.md", &source("rules", 20)),
        bash("noise", "make noise", &source("noise", 400)),
    ];
    agent.call_together(results);
    agent.next_turn("two", COLD).unwrap();
    let shown = |id: &str| {
        let items = agent.governor.state().items().iter();
        let text = items.rev().find(|item| item.id == Some(id.into())).unwrap().shown().unwrap();
        agent.governor.recall(&text.sha256.short()).unwrap()
    };
    assert_eq!(shown("rules"), source("rules", 20));
    assert!(shown("noise").starts_with("[evicted `make noise`, done, 400 lines"));
}

#[test]
fn a_hooks_message_stands_with_its_call() {
    let mut agent = after_a_long_log(POLICY);
    let mut note = Message::new(Role::System, "Run the formatter now.");
    note.item = Some("hook".into());
    note.transient = true;
    agent.send(note);
    agent.next_turn("two", COLD).unwrap();
    assert_eq!(agent.visible(), ["system", "-", "before-two", "two"]);
    assert!(agent.outline().contains("]\n  | Run the formatter now.\n"));
}

#[test]
fn it_stays_within_its_bound_and_its_listings_name_all_that_has_folded() {
    let mut agent = after_a_long_log(&POLICY.replace("minTokens", "outlineShare = 0.01, minTokens"));
    for turn in 0..30 {
        for step in 0..20 {
            let name = format!("{turn}-{step}");
            agent.call(bash(&name, &format!("./press --batch {name}"), &source(&name, 12)));
        }
        agent.next_turn(&format!("turn {turn}"), COLD).unwrap();
    }
    let outline = agent.outline();
    assert!(outline.len() < 12_000, "{}", outline.len());
    assert!((0..29).all(|turn| outline.contains(&format!("Now do turn {turn}.\n"))));
    let first = reference(&source("0-0", 12));
    let mut named = outline.split(['[', ']']).filter_map(|reference| agent.governor.recall(reference));
    assert!(!outline.contains(&first) && named.any(|listing| listing.contains(&first)));
}

#[test]
fn a_recalled_text_has_a_caveat_once_its_file_has_changed_or_its_branch_is_left() {
    let mut agent = after_a_long_log(POLICY);
    let caveat = |agent: &mut Agent| agent.governor.caveat_for(&TextRef::of(RATES));
    agent.call(read("rates", "src/rates.py", RATES));
    agent.call(failed(edit("refused", "a", "b")));
    assert_eq!(caveat(&mut agent), None);
    agent.call(edit("made", "a", "b"));
    assert_eq!(caveat(&mut agent).unwrap().to_string(), "you have changed src/rates.py since");
    agent.send(Rewind::new(Some("log".into())));
    assert_eq!(caveat(&mut agent), Some(Caveat::Rewound));
}
