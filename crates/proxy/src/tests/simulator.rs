//! The proxy's scheduler on a real journal, with everything that hosts, users, providers and disks can do to a session.
//!
//! `PROPTEST_RNG_SEED` chooses the moves, so it reproduces a failure.

use std::fs;
use std::sync::atomic::Ordering;

use governor_core::Timestamp;
use governor_core::testing::seeded;
use governor_core::text::TextRef;
use governor_engine::{Forget, Retention};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::agent::{Agent, BINDING, EAGER, NOT_BINDING, log};
use super::provider::{STALE_REASONING, Say, Verdict, blocks};
use super::proxy::TestProxy;

/// Long after every request of a simulation.
const MUCH_LATER: Timestamp = Timestamp(400 * 86_400_000);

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
    /// The proxy restarts with a policy that has the governor on or off.
    Enable(bool),
    /// The user runs `governor on` or `governor off`.
    Switch(bool),
    /// The user keeps the result of the first call.
    Keep,
    UndoKeep,
    /// The user has the session's texts erased.
    Forget,
    Prune,
    /// The user goes back so many prompts, and types another.
    Rewind(usize),
    /// The user changes to the other terminal, which has the same session open under a proxy of its own.
    OtherTerminal,
    /// The policy file gets a typo, or is mended.
    WrongPolicy(bool),
    /// The journal is deleted.
    LoseJournal,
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
        1 => Just(Move::UndoKeep),
        3 => Just(Move::Late),
        1 => any::<bool>().prop_map(Move::Enable),
        2 => any::<bool>().prop_map(Move::Switch),
        1 => Just(Move::Forget),
        1 => Just(Move::Prune),
        2 => (1..4_usize).prop_map(Move::Rewind),
        3 => Just(Move::OtherTerminal),
        1 => any::<bool>().prop_map(Move::WrongPolicy),
        1 => Just(Move::LoseJournal),
    ]
}

/// The terminal that is not in use.
struct Terminal {
    session: String,
    history: Vec<Value>,
    proxy: Option<TestProxy>,
}

/// A user's command fails if there is no such session or text, and then it changes nothing.
fn make(agent: &mut Agent, other: &mut Option<Terminal>, next: Move) {
    let session = agent.session.as_str().into();
    let first_result = TextRef::of(&log(0)).sha256.short();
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
        Move::Keep => _ = agent.engine().keep(&session, Timestamp(0), &first_result),
        Move::UndoKeep => _ = agent.engine().undo_keep(&session, Timestamp(0), &first_result),
        Move::Switch(on) => _ = agent.engine().switch(&session, Timestamp(0), on),
        Move::Enable(enabled) => {
            agent.policy = format!("{EAGER}\nenabled = {enabled}");
            agent.restart();
        }
        Move::Forget => {
            let mut engine = agent.engine();
            _ = engine.maintenance().block_copies(&session);
            _ = engine.maintenance().forget(&[session], Forget::Text, Timestamp(0));
        }
        Move::Prune => {
            let mut engine = agent.engine();
            let plan =
                engine.plan_pruning(Retention { keep_days: Some(1), max_bytes: None }, MUCH_LATER).unwrap();
            engine.maintenance().prune(&plan, MUCH_LATER).unwrap();
        }
        Move::Rewind(prompts) => {
            let is_prompt = |index: &usize| agent.history[*index]["content"].is_string();
            let prompt = (0..agent.history.len()).rev().filter(is_prompt).take(prompts).last().unwrap();
            agent.history.truncate(prompt);
            agent
                .history
                .push(json!({"role": "user", "content": format!("Try way {}.", agent.received.len())}));
        }
        Move::OtherTerminal => {
            let new =
                || Terminal { session: agent.session.clone(), history: agent.history.clone(), proxy: None };
            let other = other.get_or_insert_with(new);
            std::mem::swap(&mut agent.session, &mut other.session);
            std::mem::swap(&mut agent.history, &mut other.history);
            std::mem::swap(&mut agent.proxy, &mut other.proxy);
            if agent.proxy.is_none() {
                agent.restart();
            }
        }
        Move::WrongPolicy(is_wrong) => agent.is_policy_wrong.store(is_wrong, Ordering::Relaxed),
        Move::LoseJournal => {
            for name in ["journal.db", "journal.db-wal", "journal.db-shm"] {
                _ = fs::remove_file(agent.folder.path().join(name));
            }
        }
    }
}

/// The results in the host's history that the model has neither got with the latest request, nor can recall.
fn lost_results(agent: &Agent) -> Vec<String> {
    let engine = agent.engine();
    let results = agent.history[..agent.history.len() - 2].iter().flat_map(blocks);
    let texts = results.filter_map(|block| block["content"].as_str().map(str::to_owned));
    let can_be_recalled = |text: &str| engine.recall(&TextRef::of(text).sha256.short(), None).is_ok();
    texts.filter(|text| !agent.sees(text) && !can_be_recalled(text)).collect()
}

/// Whether a request may have gone without the edits that its reasoning is bound to. It is then rejected, and sent again.
fn may_miss_edits(moves: &[Move]) -> bool {
    let has = |test: fn(&Move) -> bool| moves.iter().any(test);
    let has_fork = has(|next| matches!(next, Move::Fork));
    let has_branch = has_fork || has(|next| matches!(next, Move::Rewind(_) | Move::OtherTerminal));
    // A late request goes with the edits of its proxy's last one, which may have been on another branch.
    let is_late_on_a_branch = has_branch && has(|next| matches!(next, Move::Late));
    // A fork is found by its results. They may have been erased, and a kept text can be there before the first.
    let is_unknown_fork = has_fork && has(|next| matches!(next, Move::Forget | Move::Prune | Move::Keep));
    is_late_on_a_branch || is_unknown_fork || has(|next| matches!(next, Move::LoseJournal))
}

proptest! {
    #![proptest_config(seeded(32))]

    /// `Agent::ask` fails if four tries bring no answer.
    #[test]
    fn a_session_goes_on_and_loses_nothing(
        model in select(&[BINDING, NOT_BINDING][..]),
        moves in prop::collection::vec(moves(), 1..20),
    ) {
        let has = |test: fn(&Move) -> bool| moves.iter().any(test);
        let mut agent = Agent::new(model, EAGER);
        let mut other = None;
        for next in &moves {
            make(&mut agent, &mut other, *next);
        }
        agent.is_late = false;
        agent.work(1);
        let lost = lost_results(&agent);
        prop_assert!(lost.is_empty() || has(|next| matches!(next, Move::Forget)), "lost: {:?}", lost);

        agent.faults.retain(|fault| !(*fault == STALE_REASONING && may_miss_edits(&moves)));
        prop_assert_eq!(&agent.faults, &[""; 0], "the governor made an invalid request");

        let may_stop = has(|next| matches!(next, Move::Reject(..) | Move::Kill(_) | Move::Enable(false)));
        if !may_stop {
            make(&mut agent, &mut other, Move::Switch(true));
            make(&mut agent, &mut other, Move::WrongPolicy(false));
            agent.work(6);
            agent.next_turn();
            agent.work(2);
            prop_assert!(agent.is_edited(), "the session is no longer governed: {:?}", agent.events());
        }
        let engine = agent.engine();
        for session in engine.sessions()?.into_iter().filter(|session| !session.summary.forgotten) {
            prop_assert_eq!(engine.replay(&session.id)?.verdict, governor_engine::Verdict::Same);
            prop_assert_eq!(engine.export(&session.id)?.violation()?, None);
        }
    }
}
