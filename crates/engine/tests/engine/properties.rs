//! What holds of the journal for any session under any policy.

use std::num::NonZeroU32;

use governor_core::state::ItemKind;
use governor_core::testing::{MadeUpSession, check, policies, seeded, sessions};
use governor_core::{Decision, Input, PolicyTable, Timestamp};
use governor_engine::{Access, Bundle, Engine, Verdict};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{governed, head, id};

fn import(engine: &mut Engine, inputs: &[(Timestamp, Input)]) {
    let [(at, Input::Start(start)), steps @ ..] = inputs else { panic!("a session begins with its start") };
    let recording = governor_engine::Recording {
        steps: steps.to_vec(),
        ..governor_engine::Recording::new(id(), *at, start.clone())
    };
    assert_eq!(engine.maintenance().import(&recording, false, &|| {}).unwrap().session, id());
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn replay_equals_live_also_through_a_bundle(mut policies in policies(), session in sessions(), budget in 0..2_u32) {
        policies.update_all(|policy| policy.shadow_budget_tokens = NonZeroU32::new(budget * 5_000));
        let mut engine = governed(&policies, &session.inputs());
        let replay = engine.replay(&id())?;
        prop_assert_eq!(&replay.verdict, &Verdict::Same);
        prop_assert_eq!(replay.state_hash, engine.current(&id())?.hash());

        let mut other = Engine::in_memory()?;
        other.maintenance().import_bundle(&Bundle::read(engine.export(&id())?.to_string().as_bytes())?[0])?;
        prop_assert_eq!((other.replay(&id())?, head(&other)), (replay, head(&engine)));
    }

    #[test]
    fn a_restart_at_every_input_changes_no_decision_and_no_state(policies in policies(), session in sessions()) {
        let (folder, inputs) = (tempfile::tempdir()?, session.inputs());
        let open = || Engine::open(folder.path().join("journal.db"), Access::Brief);
        for (at, input) in &inputs {
            open()?.with_policies(policies.clone()).handle(&id(), *at, input.clone())?;
        }
        let mut restarted = open()?;
        prop_assert_eq!(head(&restarted), head(&governed(&policies, &inputs)));
        let full_fold = restarted.state_at(&id(), restarted.find_session(id().as_str())?.events)?;
        prop_assert_eq!(restarted.current(&id())?, &full_fold, "a snapshot and its tail");
    }

    #[test]
    fn no_event_holds_source_text(mut policies in policies(), session in sessions()) {
        policies.update_all(|policy| policy.shadow_budget_tokens = NonZeroU32::new(5_000));
        let bundle = governed(&policies, &session.inputs()).export(&id())?;
        prop_assert!(bundle.to_string().contains("made_up"));
        prop_assert!(bundle.events().iter().all(|event| !event.payload.contains("made_up")));
    }

    #[test]
    fn an_import_in_two_parts_equals_one(policies in policies(), session in sessions(), cut: Index) {
        let inputs = session.inputs();
        let [mut whole, mut parts] = [(); 2].map(|()| Engine::in_memory().unwrap().with_policies(policies.clone()));
        import(&mut whole, &inputs);
        for end in [1 + cut.index(inputs.len()), inputs.len(), inputs.len()] {
            import(&mut parts, &inputs[..end]);
        }
        prop_assert_eq!(head(&parts), head(&whole));
    }
}

fn sessions_that_condense() -> impl Strategy<Value = (PolicyTable, MadeUpSession)> {
    (policies(), sessions()).prop_filter("it is never condensed", |(policies, session)| {
        check(policies, session).unwrap().iter().any(|decision| matches!(decision, Decision::Condensed(_)))
    })
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn a_session_condenses_alike_on_replay_and_after_a_restart((policies, session) in sessions_that_condense()) {
        let (folder, inputs) = (tempfile::tempdir()?, session.inputs());
        let open = || Engine::open(folder.path().join("journal.db"), Access::Brief);
        let mut running = Engine::in_memory()?.with_policies(policies.clone());
        for (at, input) in inputs {
            let restarted = open()?.with_policies(policies.clone()).handle(&id(), at, input.clone())?;
            prop_assert_eq!(restarted, running.handle(&id(), at, input)?);
        }
        prop_assert_eq!(head(&open()?), head(&running));
        prop_assert_eq!(open()?.replay(&id())?.verdict, Verdict::Same);
    }

    #[test]
    fn every_prompt_stays_word_for_word_and_every_result_can_be_recalled((policies, session) in sessions_that_condense()) {
        let mut engine = Engine::in_memory()?.with_policies(policies);
        for (at, input) in session.inputs() {
            engine.handle(&id(), at, input)?;
            let state = engine.current(&id())?.governor().clone();
            let Some(outline) = state.outline().and_then(|outline| outline.text) else { continue };
            let outline = engine.text(&outline)?.unwrap();
            let named: String = outline.split(['[', ']']).filter_map(|reference| engine.recall(reference, None).ok()).collect();
            for item in state.history().filter(|item| item.is_condensed()) {
                let Some(text) = item.text.filter(|text| text.bytes > 0) else { continue };
                let (original, reference) = (engine.text(&text)?.unwrap(), text.sha256.short());
                prop_assert!(named.contains(&reference));
                prop_assert!(item.kind != ItemKind::User || outline.contains(&original));
                prop_assert_eq!(engine.recall(&reference, None)?, original);
            }
        }
    }
}
