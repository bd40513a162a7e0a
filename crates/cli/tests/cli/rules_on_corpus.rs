//! The invariants of the rules on real transcripts. They include a reader that follows every marker.

#![expect(clippy::print_stdout, reason = "it reports to whoever runs it")]

use std::path::PathBuf;

use governor_core::decision::Reason;
use governor_core::input::Ability::{Condense, Evict, Recall, Replace};
use governor_core::invariants::Checker;
use governor_core::text::TextCache;
use governor_core::{Decision, Fact, decide};
use governor_engine::{Access, Engine};

use crate::support::Sandbox;

#[test]
#[ignore = "needs GOVERNOR_CORPUS"]
fn every_marker_can_be_followed_and_every_condensing_is_sound() {
    let corpus = PathBuf::from(std::env::var_os("GOVERNOR_CORPUS").expect("GOVERNOR_CORPUS is not set"));
    let sandbox = Sandbox::new();
    sandbox.ok(&["import", corpus.to_str().unwrap()]);
    let engine = Engine::open(sandbox.journal(), Access::Existing).unwrap();
    let mut followed = 0;
    let mut condensings = 0;
    for session in engine.sessions().unwrap() {
        let history = engine.history(&session.id).unwrap();
        let mut checker = Checker::default();
        let mut cache = TextCache::default();
        let texts = &mut cache.over(&history);
        for turn in history.governed() {
            let mut fact = turn.fact.clone();
            if let Fact::Start(setup) = &mut fact {
                setup.can = [Replace, Evict, Recall, Condense].into();
            }
            let decisions = decide(checker.state(), turn.at, &fact, texts).unwrap();
            if let Err(violation) = checker.check(turn.at, &fact, &decisions, texts) {
                panic!("session {}, event {}: {violation}", session.id.as_str(), turn.seq);
            }
            for decision in decisions {
                match decision {
                    Decision::Replaced(cut) => {
                        followed +=
                            u32::from(matches!(cut.reason, Reason::Unchanged | Reason::AlreadyVisible));
                    }
                    Decision::Condensed(_) => condensings += 1,
                    _ => {}
                }
            }
        }
    }
    println!("{followed} results with markers, {condensings} condensings");
    assert!(followed > 0 && condensings > 0, "the transcripts are too short to test anything");
}
