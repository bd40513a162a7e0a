//! The callback boundary, with either side winning the race.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use governor_core::input::{Call, Message, Role, Start, ToolResult};
use governor_core::instructions::{Provenance, Snapshot, Update};
use governor_core::{SessionId, Timestamp};
use serde_json::json;

use super::{Cancellation, Cancelled, Context, Observation, Source, SourceError};
use crate::{Effect, Engine, Error};

struct Callback<F>(F);

impl<F: Fn(Option<&Observation>, &Context) -> Update + Send + Sync> Source for Callback<F> {
    fn initial_snapshot(&self, context: &Context) -> Result<Update, SourceError> {
        Ok(self.0(None, context))
    }

    fn observe(&self, observation: &Observation, context: &Context) -> Result<Update, SourceError> {
        Ok(self.0(Some(observation), context))
    }
}

fn source(f: impl Fn(Option<&Observation>, &Context) -> Update + Send + Sync + 'static) -> Arc<dyn Source> {
    Arc::new(Callback(f))
}

fn snapshot(text: &str) -> Update {
    let provenance = Provenance::of_source(&json!({"type": "project-instructions", "files": ["AGENTS.md"]}));
    Update::Replace(Snapshot { provenance: provenance.unwrap().unwrap(), text: text.into() })
}

fn started() -> (Engine, SessionId) {
    let mut engine = Engine::in_memory().unwrap();
    let id = SessionId::from("s");
    engine.handle(&id, Timestamp(0), Start::new("test", [])).unwrap();
    (engine, id)
}

fn events(engine: &Engine, id: &SessionId) -> u64 {
    engine.session(id).unwrap().unwrap().events
}

#[test]
fn each_callback_sees_the_batch_and_the_one_snapshot_that_the_last_left() {
    let (mut engine, id) = started();
    let signal = Cancellation::default();
    let appends_call = source(|observation, context| {
        let tagged: Vec<_> =
            context.messages.iter().filter_map(|message| message.snapshot().unwrap()).collect();
        match (observation.map(|seen| seen.result.call.as_str()), &tagged[..]) {
            (None, []) => snapshot("root"),
            (Some("skip"), [_]) => Update::Unchanged,
            (Some("remove"), [_]) => Update::Remove,
            (Some("last"), []) => snapshot(&format!("{} messages", context.messages.len())),
            (Some(call), [latest]) => snapshot(&format!("{} {call}", latest.text)),
            unexpected => panic!("{unexpected:?}"),
        }
    });
    engine.handle(&id, Timestamp(1), Message::new(Role::User, "Go.")).unwrap();
    let mut effects = engine.prepare_instructions(&id, Timestamp(1), appends_call.clone(), &signal).unwrap();
    let batch = ["a", "skip", "b", "remove", "last"]
        .map(|call| ToolResult::new(Call::new(call, "read", json!({})), ""));
    for result in &batch {
        engine.handle(&id, Timestamp(2), result.clone()).unwrap();
    }
    for result in batch {
        effects.extend(
            engine.observe_result(&id, Timestamp(3), (result, None), appends_call.clone(), &signal).unwrap(),
        );
    }
    let texts = effects.iter().map(|effect| match effect {
        Effect::Instructions { text, source, .. } if !source.is_null() => text,
        _ => "withdrawn",
    });
    assert_eq!(texts.collect::<Vec<_>>(), ["root", "root a", "root a b", "withdrawn", "7 messages"]);
    assert!(engine.replay(&id).unwrap().is_ok());
}

#[test]
fn an_already_cancelled_call_never_starts() {
    let signal = Cancellation::default();
    let started = Arc::new(AtomicBool::new(false));
    signal.cancel();
    let flag = started.clone();
    assert_eq!(signal.wait_for(move || flag.store(true, Ordering::SeqCst)), Err(Cancelled));
    assert!(!Arc::into_inner(started).expect("the callback is dropped").into_inner());
}

#[test]
fn a_callback_that_ignores_the_signal_cannot_hold_the_caller_or_publish_later() {
    let (mut engine, id) = started();
    let signal = Cancellation::default();
    let release = Arc::new(Barrier::new(2));
    let held = release.clone();
    let stubborn = source(move |_, context| {
        context.signal.cancel();
        held.wait();
        snapshot("late")
    });
    let outcome = engine.prepare_instructions(&id, Timestamp(1), stubborn, &signal);
    assert!(matches!(outcome, Err(Error::Cancelled(_))));
    release.wait();
    assert_eq!(events(&engine, &id), 1);
}

#[test]
fn a_cancellation_between_result_and_publication_wins() {
    let signal = Cancellation::default();
    assert_eq!(signal.wait_for(|| 7), Ok(7));
    signal.cancel();
    assert_eq!(signal.postpone().err(), Some(Cancelled));
}

#[test]
fn cancelling_does_not_wait_for_a_locked_journal() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Engine::open(folder.path().join("journal.db"), crate::Access::Create).unwrap();
    let mut engine = open();
    let other = open();
    let id = SessionId::from("s");
    let signal = Cancellation::default();
    engine.handle(&id, Timestamp(0), Start::new("test", [])).unwrap();
    let lock = other.journal.write().unwrap();
    let (answered, has_answered) = mpsc::channel();
    let prompt = source(move |_, _| {
        answered.send(()).unwrap();
        snapshot("text")
    });
    let outcome = thread::scope(|scope| {
        let publisher = scope.spawn(|| engine.prepare_instructions(&id, Timestamp(1), prompt, &signal));
        has_answered.recv().unwrap();
        // The outcome must be the same without this pause, which only lets the publisher reach the lock.
        thread::sleep(Duration::from_millis(50));
        signal.cancel();
        drop(lock);
        publisher.join().unwrap()
    });
    assert!(matches!(outcome, Err(Error::Cancelled(_))), "{outcome:?}");
    assert_eq!(events(&engine, &id), 1);
}

#[test]
fn a_callback_that_fails_publishes_nothing_and_its_error_reaches_the_caller() {
    struct Offline;
    impl Source for Offline {
        fn observe(&self, _: &Observation, _: &Context) -> Result<Update, SourceError> {
            Err("the wiki is offline".into())
        }
    }
    let (mut engine, id) = started();
    let signal = Cancellation::default();
    assert_eq!(engine.prepare_instructions(&id, Timestamp(1), Arc::new(Offline), &signal).unwrap(), []);
    let result = ToolResult::new(Call::new("a", "read", json!({})), "");
    let outcome = engine.observe_result(&id, Timestamp(1), (result, None), Arc::new(Offline), &signal);
    assert!(matches!(outcome, Err(Error::Source(cause)) if cause.to_string() == "the wiki is offline"));
    assert_eq!(events(&engine, &id), 1);
}

#[test]
fn nothing_is_published_after_cancellation_whichever_wins_the_race() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Engine::open(folder.path().join("journal.db"), crate::Access::Create).unwrap();
    let mut engine = open();
    let mut witness = open();
    for round in 0..100 {
        let id = SessionId::from(format!("s{round}"));
        let signal = Cancellation::default();
        engine.handle(&id, Timestamp(0), Start::new("test", [])).unwrap();
        let (outcome, at_cancellation) = thread::scope(|scope| {
            let witness = &mut witness;
            let id = &id;
            let signal = &signal;
            let canceller = scope.spawn(move || {
                (0..round * round).for_each(|_| std::hint::spin_loop());
                signal.cancel();
                events(witness, id)
            });
            let outcome =
                engine.prepare_instructions(id, Timestamp(1), source(|_, _| snapshot("text")), signal);
            (outcome, canceller.join().unwrap())
        });
        assert_eq!(events(&engine, &id), at_cancellation);
        assert_eq!(outcome.is_ok(), at_cancellation > 1);
    }
}

#[test]
#[should_panic = "the callback's own"]
fn a_panic_in_a_callback_reaches_the_caller() {
    let _: Result<(), _> = Cancellation::default().wait_for(|| panic!("the callback's own"));
}
