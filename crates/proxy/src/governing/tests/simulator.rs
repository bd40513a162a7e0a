//! The proxy's governor on a real journal, under kills, forks, side requests and a provider that rejects.
//!
//! `PROPTEST_RNG_SEED` chooses the moves, so it reproduces a failure.

use governor_core::Timestamp;
use governor_core::input::Mode;
use governor_core::testing::seeded;
use governor_core::text::TextRef;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::agent::{Agent, BINDING, EAGER, NOT_BINDING, log};
use super::provider::{Say, Verdict};

#[derive(Debug, Clone, Copy)]
enum Move {
    Work(usize),
    NextTurn,
    /// The proxy dies after this many more requests have reached the provider.
    Kill(usize),
    /// The host goes on with a copy of the history, under a new id.
    Fork,
    /// The host asks for a recap, and drops both the question and the answer.
    SideRequest,
    /// The next requests fail whatever they hold.
    Outage(Verdict, usize),
    /// From now on, the provider rejects every request that holds this text of the governor's.
    Reject(Verdict, &'static str),
    /// The proxy restarts with the governor switched on or off.
    Switch(bool),
    /// The user keeps the result of the first call.
    Keep,
    /// The governor misses the deadline of the next request.
    Late,
}

fn moves() -> impl Strategy<Value = Move> {
    let rejections = [Verdict::Refuse("That is not valid."), Verdict::FailInStream("invalid_request_error")];
    let failures = [rejections[0], rejections[1], Verdict::FailInStream("overloaded_error")];
    prop_oneof![
        8 => (1..8_usize).prop_map(Move::Work),
        6 => Just(Move::NextTurn),
        3 => (1..4_usize).prop_map(Move::Kill),
        2 => Just(Move::Fork),
        3 => Just(Move::SideRequest),
        2 => (select(failures.to_vec()), 1..3_usize).prop_map(|(verdict, count)| Move::Outage(verdict, count)),
        1 => (select(rejections.to_vec()), select(&["into this outline", "[evicted"][..]))
            .prop_map(|(verdict, text)| Move::Reject(verdict, text)),
        1 => Just(Move::Keep),
        3 => Just(Move::Late),
        1 => any::<bool>().prop_map(Move::Switch),
    ]
}

fn make(agent: &mut Agent, next: Move) {
    match next {
        Move::Work(calls) => agent.work(calls),
        Move::NextTurn => agent.next_turn(),
        Move::Kill(after) => agent.kill_at = Some(agent.received.len() + after),
        Move::Fork => agent.session += "+",
        Move::SideRequest => {
            agent.ask(&Say::Text("That part is read."));
            let real = agent.history.clone();
            agent.history.push(json!({"role": "user", "content": "Sum that up."}));
            agent.ask(&Say::Text("Logs were read."));
            agent.history = real;
            agent.history.push(json!({"role": "user", "content": "Go on."}));
        }
        Move::Outage(verdict, mut count) => {
            let judge = std::mem::replace(&mut agent.judge, Box::new(move |_, _| verdict));
            while count > 0 && !agent.try_once(&Say::Text("This is never said.")) {
                count -= 1;
            }
            agent.judge = judge;
        }
        Move::Reject(verdict, text) => {
            let holds_it = move |body: &serde_json::Value| body.to_string().contains(text);
            agent.judge = Box::new(move |body, _| if holds_it(body) { verdict } else { Verdict::Answer });
        }
        Move::Late => agent.is_late = true,
        Move::Keep => {
            let reference = TextRef::of(&log(0)).sha256.short();
            // There may have been no such call.
            _ = agent.engine().keep(&agent.session.as_str().into(), Timestamp(0), &reference);
        }
        Move::Switch(enabled) => {
            (agent.policy, agent.mode) = (format!("{EAGER}\nenabled = {enabled}"), Mode::Govern);
            agent.restart();
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    /// `Agent::ask` fails if four tries bring no answer.
    #[test]
    fn a_session_never_stays_stuck_on_an_edit(
        model in select(&[BINDING, NOT_BINDING][..]),
        moves in prop::collection::vec(moves(), 1..16),
    ) {
        let mut agent = Agent::new(model, EAGER);
        moves.iter().for_each(|next| make(&mut agent, *next));
        agent.work(1);
        prop_assert_eq!(&agent.faults, &[""; 0], "the governor made an invalid request");

        let engine = agent.engine();
        let may_stop = moves.iter().any(|next| matches!(next, Move::Reject(..) | Move::Kill(_)));
        prop_assert!(may_stop || !agent.events().contains(&"withdrawn".into()), "an outage ended the governing");
        for session in engine.sessions()? {
            prop_assert_eq!(engine.replay(&session.id)?.verdict, governor_engine::Verdict::Same);
            prop_assert_eq!(engine.export(&session.id)?.violation()?, None);
        }
    }
}
