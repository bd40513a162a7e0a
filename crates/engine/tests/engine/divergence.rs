//! Sessions that today's code would decide otherwise.

use governor_core::input::{Ability, Call, Start, ToolResult};
use governor_core::{Decision as RuleDecision, Input, PolicyTable, RULES_VERSION, Timestamp};
use governor_engine::{AnyDecision, Bundle, Divergence, Error, Verdict};
use serde_json::{Value, json};

use crate::support::{forge, governed, id};

/// Three files are read, and then the second again: events 8 and 9 are that result and its pointer.
fn bundle() -> Bundle {
    let read = |call: &str, name: &str| {
        let text = format!("a line of the file {name}\n").repeat(50);
        ToolResult::new(Call::new(call, "read", json!({"path": name})), text).into()
    };
    let start = Input::from(Start::new("test", [Ability::Replace]));
    let inputs = [start, read("1", "a"), read("2", "b"), read("3", "c"), read("4", "b")];
    governed(&PolicyTable::default(), &inputs.map(|input| (Timestamp(0), input))).export(&id()).unwrap()
}

fn divergence(edit: impl FnOnce(&mut Vec<Value>)) -> Divergence {
    match forge(&bundle(), edit).unwrap().replay(&id()).unwrap().verdict {
        Verdict::Diverged(divergence) => *divergence,
        verdict => panic!("{verdict:?}"),
    }
}

#[test]
fn replay_names_the_first_decision_that_differs_with_both_values() {
    let found = divergence(|events| events[7]["payload"]["isError"] = true.into());
    assert_eq!((found.seq, found.cause, found.rules_changed), (9, 8, false));
    assert!(matches!(found.recorded, Some(AnyDecision::Governor(RuleDecision::Replaced(_)))));
    assert!(matches!(found.decided, Some(AnyDecision::Governor(RuleDecision::Kept { .. }))));

    let lacking = divergence(|events| _ = events.pop());
    assert_eq!((lacking.seq, lacking.recorded), (9, None));
}

#[test]
fn a_divergence_under_other_rules_says_so() {
    let found = divergence(|events| {
        events[0]["payload"]["rules"] = (RULES_VERSION - 1).into();
        events[2]["payload"]["reason"] = "under_budget".into();
    });
    assert_eq!((found.seq, found.rules_changed), (3, true));
}

#[test]
fn a_recorded_decision_that_breaks_an_invariant_is_found() {
    assert_eq!(bundle().violation().unwrap(), None);
    let forged = forge(&bundle(), |events| events[7]["payload"]["isError"] = true.into()).unwrap();
    let violation = forged.export(&id()).unwrap().violation().unwrap().unwrap();
    assert_eq!(violation.to_string(), "input 5: a new error was changed");
}

#[test]
fn shrinking_keeps_only_the_inputs_that_the_failure_needs() {
    let has_pointer =
        |bundle: &Bundle| Ok::<_, Error>(bundle.events().iter().any(|event| event.kind == "replaced"));
    let case = bundle().shrink(has_pointer).unwrap().unwrap();
    let kinds: Vec<_> = case.events().iter().map(|event| event.kind.as_str()).collect();
    assert_eq!(kinds, ["start", "tool_result", "kept", "tool_result", "replaced"]);
    assert_eq!(Bundle::read(case.to_string().as_bytes()).unwrap(), [case]);
    assert_eq!(bundle().shrink(|_| Ok::<_, Error>(false)).unwrap(), None);
}
