//! Mutated protocol lines and bundles. Tests are built with overflow checks, so odd numbers count too.

use governor_audit::session::{Audit, Scenario};
use governor_audit::{Ledger, PriceList};
use governor_core::Timestamp;
use governor_core::input::{Message, Role};
use governor_core::testing::{policies, seeded, sessions};
use governor_engine::{Bundle, Engine, Verdict};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::support::{forge, governed, head, id};

/// Which record, which of its values, and what takes its place.
type Mutation = (Index, Index, Value);

fn mutations(most: usize) -> impl Strategy<Value = Vec<Mutation>> {
    let odd =
        json!([null, true, -1, 0, 1, 7, 1e300, i64::MIN, i64::MAX, u64::MAX, "", "m1", "é😀\u{0}\n", [], {}]);
    vec((any::<Index>(), any::<Index>(), select(odd.as_array().unwrap().clone())), 1..most)
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

fn mutate(mut records: Vec<&mut Value>, mutations: Vec<Mutation>) {
    for (record, leaf, odd) in mutations {
        let at = record.index(records.len());
        let mut leaves = leaves(records[at]);
        if !leaves.is_empty() {
            **leaf.get_mut(&mut leaves) = odd;
        }
    }
}

/// The lines that a generated session does not have.
fn other_lines() -> impl Strategy<Value = Vec<Value>> {
    let planner = json!({"provider": "acme", "model": "main", "level": "low"});
    let registry = json!({"models": [{"provider": "acme", "id": "spare"}], "configuredProviders": ["acme"]});
    let answer = |outcome| json!({"type": "plan_answer", "outcome": outcome, "text": "2-40\n50-999"});
    let source = json!({"type": "project-instructions", "files": ["AGENTS.md"]});
    let segment = json!({"segmentId": "a", "kind": "task", "required": true, "text": "made up"});
    let plan = json!({
        "type": "plan", "planner": planner, "registry": registry, "fallbackModels": ["spare"],
        "keepRecentTokens": 100, "targetTokens": 100, "contextWindow": 9_000,
    });
    select(vec![
        vec![
            plan.clone(),
            answer("too_long"),
            answer("rate_limited"),
            answer("credentials"),
            answer("reply"),
        ],
        vec![plan, answer("cut_off")],
        vec![json!({"type": "instructions", "snapshot": {"text": "A rule.", "source": source}})],
        vec![json!({"type": "instructions", "snapshot": null, "stored": [{"item": "m1", "source": source}]})],
        vec![
            json!({"type": "shadow", "runId": "r", "adapter": "a", "nowMs": 5, "shadowBudgetTokens": 9, "segments": [segment]}),
        ],
        vec![json!({"type": "recall", "ref": "0123456789ab", "lines": [1, 2]}), json!({"type": "context"})],
        vec![json!({"type": "meter", "model": "gpt-5", "contextTokens": 5, "contextWindow": 6})],
    ])
}

fn audit(engine: &Engine) {
    let history = engine.history(&id()).unwrap();
    let ledger = Ledger::load(engine, &engine.sessions().unwrap()).unwrap();
    let prices = PriceList::default();
    let recorded = Audit::new(&ledger.sessions()[0], &history, &prices);
    for audit in recorded.under(&Scenario::default()).iter().chain([&recorded]) {
        // An aborted request has no point.
        assert!(audit.figures().points().len() as u64 <= audit.figures().profile().requests);
        audit.entries().for_each(drop);
    }
    history.manifests().for_each(|manifest| _ = manifest.rebuild());
}

#[test]
fn a_bundle_that_claims_an_impossible_size_is_refused() {
    let message = Message::new(Role::User, "Made up.").into();
    let bundle = governed(&Default::default(), &[(Timestamp(0), message)]).export(&id()).unwrap();
    let claim = |bytes: u64| forge(&bundle, |events| events[1]["payload"]["text"]["bytes"] = bytes.into());
    assert!(claim(8).is_ok() && claim(u64::MAX).is_err());
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn any_line_is_refused_whole_or_replays(
        policies in policies(), session in sessions(), others in vec((any::<Index>(), other_lines()), 0..4),
        mutations in mutations(40),
    ) {
        let timed = |(at, input)| {
            let mut line = json!(input);
            line["at"] = json!(at);
            line
        };
        let mut lines: Vec<_> = session.inputs().into_iter().map(timed).collect();
        for (at, others) in others {
            let at = 1 + at.index(lines.len());
            lines.splice(at..at, others);
        }
        mutate(lines[1..].iter_mut().collect(), mutations);

        let mut engine = Engine::in_memory()?.with_policies(policies);
        for mut line in lines {
            line["session"] = json!(id());
            let before = head(&engine);
            let answer: Value = engine.answer(&line.to_string(), Timestamp(0)).parse()?;
            prop_assert!(answer["error"].is_null() || (answer["effects"] == json!([]) && head(&engine) == before));
        }
        prop_assert_eq!(engine.replay(&id())?.verdict, Verdict::Same);
        prop_assert_eq!(engine.export(&id())?.violation()?, None);
        audit(&engine);
    }

    #[test]
    fn a_bundle_with_changed_bytes_is_refused_or_means_the_same(
        policies in policies(), session in sessions(),
        changes in vec((any::<Index>(), 0..3_usize, vec(select(&b"\\\"{}[],:u0a \n\r\0\xff"[..]), 0..3)), 1..3),
    ) {
        let bundle = governed(&policies, &session.inputs()).export(&id())?;
        let mut file = bundle.to_string().into_bytes();
        for (at, len, bytes) in changes {
            let at = at.index(file.len());
            file.splice(at..file.len().min(at + len), bytes);
        }
        match Bundle::read(&*file) {
            Ok(read) => prop_assert_eq!(read, [bundle]),
            Err(error) => prop_assert!(error.to_string().starts_with("line ")),
        }
    }

    #[test]
    fn a_forged_bundle_is_refused_or_can_be_examined(policies in policies(), session in sessions(), mutations in mutations(3)) {
        let bundle = governed(&policies, &session.inputs()).export(&id())?;
        let edit = |events: &mut Vec<Value>| mutate(events.iter_mut().map(|event| &mut event["payload"]).collect(), mutations);
        if let Ok(engine) = forge(&bundle, edit) {
            prop_assert_eq!(engine.replay(&id())?.events, bundle.events().len() as u64);
            engine.export(&id())?.violation()?;
            audit(&engine);
        }
    }
}
