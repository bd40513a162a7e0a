//! The walk and the order of a run, on made-up registries.

use std::collections::BTreeSet;

use governor_planner::{
    Answer, Document, Entry, Event, Failure, Fallbacks, Level, Planner, Registry, Run, Skip, Walk, Way,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const MODELS: [&str; 6] = ["a/main", "a/twin", "b/twin", "b/llama3:8b", "b/org/deep", "locked/solo"];

fn registry(models: &[&str]) -> Registry {
    let models = models.iter().filter_map(|model| model.split_once('/'));
    let models: Vec<_> = models.map(|(provider, id)| json!({"provider": provider, "id": id})).collect();
    serde_json::from_value(json!({"models": models, "configuredProviders": ["a", "b"]})).unwrap()
}

fn session() -> Planner {
    Planner::new("a", "main", Some(Level::High))
}

fn fallbacks(entries: &[&str]) -> Fallbacks {
    Fallbacks::new(&session(), &Vec::from_iter(entries.iter().map(|&entry| entry.into())), None)
}

/// Each position's key or reason, where only `b/twin` lacks credentials.
fn walk(fallbacks: Fallbacks) -> Vec<Result<String, Skip>> {
    let mut walk = Walk::new(fallbacks);
    let attempted = BTreeSet::from([session()]);
    let has_credentials = |planner: &Planner| !planner.to_string().starts_with("b/twin");
    std::iter::from_fn(|| walk.step(&registry(&MODELS), &attempted, has_credentials))
        .map(|step| step.skip.map_or_else(|| Ok(step.planner.unwrap().to_string()), Err))
        .collect()
}

#[test]
fn each_entry_resolves_as_its_form_says() {
    let cases = [
        ("a/main", Err(Skip::AlreadyAttempted)),
        ("main:high", Err(Skip::AlreadyAttempted)),
        ("a/main:low", Ok("a/main:low")),
        ("twin", Ok("a/twin:high")),
        ("llama3:8b", Ok("b/llama3:8b:high")),
        ("b/llama3:8b:xhigh", Ok("b/llama3:8b:xhigh")),
        ("b/org/deep:off", Ok("b/org/deep:off")),
        ("b/twin", Err(Skip::NoCredentials)),
        ("b/twin:high", Err(Skip::Repeated)),
        ("locked/solo", Err(Skip::ProviderNotConfigured)),
        ("b/main", Err(Skip::NotInRegistry)),
        ("", Err(Skip::NotInRegistry)),
    ];
    assert_eq!(walk(fallbacks(&cases.map(|case| case.0))), cases.map(|case| case.1.map(String::from)));
}

#[test]
fn an_entry_needs_one_provider_and_permission() {
    let mut fallbacks = fallbacks(&["twin", "a/twin:max", "a/twin:low", "b/org/deep"]);
    fallbacks.preferred_provider = None;
    fallbacks.allowed = Some(vec!["twin:low".into()]);
    let expected =
        [Err(Skip::Ambiguous), Err(Skip::NotAllowed), Ok("a/twin:low".into()), Err(Skip::NotAllowed)];
    assert_eq!(walk(fallbacks), expected);
}

#[test]
fn a_model_that_appears_later_does_not_rewind_the_walk() {
    let mut walk = Walk::new(fallbacks(&["a/twin", "b/twin"]));
    let none = BTreeSet::new();
    assert_eq!(walk.borrow(&registry(&["b/twin"]), &none, |_| true).unwrap().provider, "b");
    assert_eq!(walk.borrow(&registry(&MODELS), &none, |_| true), None);
}

fn document() -> Document {
    let text = "thinking aloud\n".repeat(40);
    Document::new(&[Entry::User("task"), Entry::Assistant(&text), Entry::User("more")], 0, None)
}

/// What the host does when next asked: its models by then, whether it has credentials, and the call's outcome.
type Move = (Vec<&'static str>, bool, Answer<'static>);

struct Host {
    run: Run,
    events: Vec<Event>,
}

impl Host {
    fn begin(entries: &[&str]) -> Self {
        let mut run = Run::new(Some(session()), fallbacks(entries), registry(&MODELS));
        let events = run.begin(&document());
        for event in events.iter() {
            run.evolve(event);
        }
        Self { run, events }
    }

    fn play(&mut self, (models, found, outcome): &Move) {
        let answer = match self.events.last() {
            Some(Event::Considered(_)) => Answer::Credentials(*found),
            Some(Event::Called { .. }) => *outcome,
            _ => return,
        };
        self.run.set_registry(registry(models));
        let events = self.run.decide(&answer, &document()).unwrap();
        for event in events.iter() {
            self.run.evolve(event);
        }
        self.events.extend(events);
    }
}

#[test]
fn too_long_halves_the_part_three_times_and_then_plans_without_a_model() {
    let mut host = Host::begin(&[]);
    (0..4).for_each(|_| host.play(&(vec![], true, Answer::Failed(Failure::TooLong))));
    let shown = host.events.iter().filter_map(|event| match event {
        Event::Called { lines, .. } => Some(*lines),
        _ => None,
    });
    assert_eq!(shown.collect::<Vec<_>>(), [43, 21, 10, 5]);
    assert!(matches!(host.events.last(), Some(Event::Planned { way: Way::Deterministic, .. })));
}

#[test]
fn an_answer_out_of_turn_is_refused() {
    let mut host = Host::begin(&[]);
    assert!(host.run.decide(&Answer::Credentials(true), &document()).is_err());
    host.play(&(vec![], true, Answer::Cancelled));
    assert!(host.run.decide(&Answer::Reply("4-9"), &document()).is_err());
}

fn entries() -> impl Strategy<Value = Vec<&'static str>> {
    let forms =
        &["a/main", "a/main:low", "twin", "a/twin", "b/twin", "b/twin:high", "llama3:8b", "solo", "nil"];
    prop::collection::vec(prop::sample::select(forms), 0..7)
}

/// Enough moves for the longest run: seven models, each with one question and four calls.
fn moves() -> impl Strategy<Value = Vec<Move>> {
    let failures = &[Failure::RateLimited, Failure::OutOfQuota, Failure::TooLong, Failure::ProviderError];
    let outcome = prop_oneof![
        12 => prop::sample::select(failures).prop_map(Answer::Failed),
        3 => prop::sample::select(&[Answer::Reply("no"), Answer::CutOff("4-"), Answer::Reply("4-5"), Answer::Cancelled]),
    ];
    prop::collection::vec((prop::sample::subsequence(&MODELS, 0..=6), any::<bool>(), outcome), 35)
}

fn played(entries: &[&str], moves: &[Move]) -> Host {
    let mut host = Host::begin(entries);
    for next in moves.iter() {
        host.play(next);
    }
    host
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_run_ends(entries in entries(), moves in moves()) {
        let host = played(&entries, &moves);
        let ended = matches!(host.events.last(), Some(Event::Planned { .. } | Event::Cancelled));
        prop_assert!(ended && !host.run.is_waiting());
    }

    #[test]
    fn configured_order_holds_while_the_registry_changes(entries in entries(), moves in moves()) {
        let inspected = played(&entries, &moves).events.into_iter().filter_map(|event| match event {
            Event::Considered(step) if step.skip != Some(Skip::NoCredentials) => Some(step.entry),
            _ => None,
        });
        let inspected: Vec<_> = inspected.collect();
        prop_assert_eq!(&inspected, &entries[..inspected.len()]);
    }

    #[test]
    fn no_key_is_tried_or_asked_about_twice(entries in entries(), moves in moves()) {
        let (mut tried, mut asked) = (BTreeSet::new(), BTreeSet::from([session().to_string()]));
        for event in played(&entries, &moves).events {
            match event {
                Event::Called { planner, lines: 43, .. } => prop_assert!(tried.insert(planner.to_string())),
                Event::Considered(step) => prop_assert!(step.candidate().is_none_or(|key| asked.insert(key.to_string()))),
                _ => {}
            }
        }
    }

    #[test]
    fn two_runs_at_once_share_nothing(entries in entries(), first in moves(), second in moves()) {
        let (mut one, mut other) = (Host::begin(&entries), Host::begin(&entries));
        for (first, second) in first.iter().zip(&second) {
            one.play(first);
            other.play(second);
        }
        prop_assert_eq!(one.events, played(&entries, &first).events);
        prop_assert_eq!(other.events, played(&entries, &second).events);
    }
}
