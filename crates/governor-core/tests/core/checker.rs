//! The invariant checker finds what it is there to find.

use governor_core::decision::{Replacement, Rule};
use governor_core::input::{Dropped, Start};
use governor_core::invariants::Checker;
use governor_core::text::{NoArchive, TextCache, Texts};
use governor_core::{Decision, Fact, Input, PolicyTable, State, Timestamp, decide};

use crate::agent::{ALL, read, source};

/// The complaint about a second read's replacement, once `spoil` has changed that or `between` the context.
fn complaint(
    second: &str,
    between: Option<Input>,
    spoil: impl Fn(&mut Replacement, &mut Texts<'_>),
) -> Option<String> {
    let mut checker = Checker::default();
    let mut cache = TextCache::default();
    let texts = &mut cache.over(&NoArchive);
    let at = Timestamp(0);
    let turn = |state: &State, input: Input, texts: &mut Texts<'_>| {
        let fact = Fact::record(input, state, &PolicyTable::default(), texts);
        (decide(state, at, &fact, texts).unwrap(), fact)
    };
    let take = |checker: &mut Checker, input, texts: &mut Texts<'_>| {
        let (decisions, fact) = turn(checker.state(), input, texts);
        checker.check(at, &fact, &decisions, texts).unwrap();
    };
    take(&mut checker, Start::new("test", ALL).into(), texts);
    take(&mut checker, read("1", "a.rs", &source("a", 40)).into(), texts);
    let (mut decisions, fact) = turn(checker.state(), read("2", "a.rs", second).into(), texts);
    if let Some(input) = between {
        take(&mut checker, input, texts);
    }
    let [Decision::Replaced(cut)] = &mut decisions[..] else { panic!("{decisions:?}") };
    spoil(cut, texts);
    Some(checker.check(at, &fact, &decisions, texts).err()?.to_string())
}

#[test]
fn a_lying_marker_is_found() {
    let same = source("a", 40);
    let edited = source("a", 40) + "a new line\n";
    let gone = || Some(Dropped::new(["1".into()]).into());
    assert_eq!(complaint(&same, None, |_, _| {}), None);
    assert_eq!(
        complaint(&same, gone(), |_, _| {}).unwrap(),
        "input 4: a pointer's target is not equal and visible"
    );
    assert!(complaint(&edited, gone(), |_, _| {}).unwrap().contains("lines that are not visible"));
}

#[test]
fn a_spoilt_replacement_is_found() {
    let edited = source("a", 40) + "a new line\n";
    let rewrite = |from: &str, to: &str| {
        complaint(&edited, None, |cut, texts| {
            assert_eq!(cut.rule, Rule::Overlap);
            let shown =
                texts.get(&cut.after).unwrap().replace(&cut.before.sha256.short(), "REF").replace(from, to);
            cut.after = texts.put(&shown.replace("REF", &cut.before.sha256.short()));
        })
    };
    assert_eq!(rewrite("", ""), None);
    assert!(rewrite("a new line", "a fresh line").unwrap().contains("reworded"));
    assert!(rewrite("a new line\n", "").unwrap().contains("without a marker"));
    assert!(rewrite("REF", "").unwrap().contains("no ref"));
    assert!(rewrite("a new line", &edited).unwrap().contains("not smaller"));
}
