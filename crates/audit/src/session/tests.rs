//! Figures worked out by hand. The decisions are written out too, so no rule has a say in them. A token is four
//! bytes throughout, a cache read costs 0.1, a write 1.25, and output 5.

use std::borrow::Cow;

use std::collections::BTreeMap;

use std::sync::Arc;

use governor_core::decision::Rule;
use governor_core::input::{self, Ability, Call, Compacted, Message, Mode, Request, Role, Start, Usage};
use governor_core::policy::Syntax;
use governor_core::text::{Archive, Digest, NoArchive, TextCache, TextRef};
use governor_core::{Decision, Fact, Input, PolicyTable, State, Timestamp, Tokens};
use governor_engine::Rollup;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::pass::estimate::{CacheEstimate, Sizes};
use super::step::Step;
use super::*;

#[derive(Default)]
struct Script {
    steps: Vec<(Timestamp, Fact, Vec<Decision>)>,
    texts: BTreeMap<Digest, Arc<str>>,
    seconds: i64,
    prices: crate::PriceList,
    rollup: Rollup,
    bill: crate::SessionBill,
}

impl Archive for Script {
    fn text(&self, hash: &Digest) -> Option<Arc<str>> {
        self.texts.get(hash).cloned()
    }
}

/// Two runs of words that a reply can copy.
const HEAD: &str = "the van leaves the north depot at dawn";
const TAIL: &str = "and comes back with no parcels at dusk";

/// A text of this many tokens that begins with `start`.
fn text(start: &str, tokens: usize) -> String {
    start.to_owned() + &" ".repeat(tokens * 4 - start.len())
}

impl Script {
    fn new(mode: Mode, policy: &str) -> Self {
        let mut start = Start::new("test", [Ability::Replace]);
        start.mode = Some(mode);
        let mut script = Self::default();
        script.record(start.into(), &PolicyTable::parse(policy, Syntax::Toml).unwrap());
        script
    }

    fn record(&mut self, input: Input, policies: &PolicyTable) -> &mut Self {
        let mut cache = TextCache::default();
        let fact = Fact::record(input, &State::default(), policies, &mut cache.over(&NoArchive));
        self.texts.extend(cache.take_unsaved().texts);
        let at = Timestamp(self.seconds * 1000);
        self.rollup.add_governed(Some(self.steps.len() as u64 + 1), at, &fact);
        self.bill.requests.clone_from(&self.rollup.requests);
        self.bill.prices.clone_from(&self.rollup.prices);
        self.steps.push((at, fact, vec![]));
        self
    }

    fn add(&mut self, input: impl Into<Input>) -> &mut Self {
        self.record(input.into(), &PolicyTable::default())
    }

    fn decide(&mut self, decision: Value) -> &mut Self {
        self.steps.last_mut().unwrap().2.push(serde_json::from_value(decision).unwrap());
        self
    }

    fn put(&mut self, text: &str) -> TextRef {
        self.texts.insert(Digest::of(text), text.into());
        TextRef::of(text)
    }

    fn request(&mut self) -> &mut Self {
        self.add(Request::new("m"))
    }

    fn reply(&mut self, says: &str, usage: Usage) -> &mut Self {
        let mut reply = Message::new(Role::Assistant, says);
        reply.usage = Some(usage);
        self.add(reply)
    }

    /// A request that reads and writes this much, and gets an empty reply.
    fn pay(&mut self, read: u64, written: u64) -> &mut Self {
        self.request().reply("", Usage::new(0, 0, read, written))
    }

    fn read(&mut self, call: &str, path: &str, text: &str) -> &mut Self {
        self.add(input::ToolResult::new(Call::new(call, "read", json!({ "path": path })), text))
    }

    fn clamp(&mut self, call: &str, before: &str, after: &str) -> &mut Self {
        let before = self.put(before);
        let after = self.put(after);
        self.decide(json!({"replaced": {
            "call": call, "rule": "clamp", "reason": "over_budget", "before": before, "after": after,
        }}))
    }

    fn evict(&mut self, call: &str, before: &str, after: &str) -> &mut Self {
        let result =
            json!({"call": call, "reason": "idle", "before": self.put(before), "after": self.put(after)});
        self.decide(json!({"evicted": {
            "reason": "pays_back", "cost": 0, "gain": 0, "horizon": 0, "results": [result],
        }}))
    }

    fn audit(&self) -> Audit<'_> {
        let step = |(seq, (at, fact, decisions)): (u64, &(_, _, Vec<_>))| {
            Step::new(seq, *at, Cow::Owned(Fact::clone(fact)), decisions.clone())
        };
        let steps: Vec<_> = (1..).zip(&self.steps).map(step).collect();
        Audit::of_steps(&self.bill, &self.prices, steps, self)
    }
}

fn bills(outcome: &Outcome) -> (u64, u64) {
    (outcome.untouched.cost.tokens.0, outcome.governed.cost.tokens.0)
}

/// A prompt of 1,000 tokens, then a read of 4,000 that is cut to 1,000, and two requests that carry it.
fn clamped(last_reply: &str) -> Script {
    let mut script = Script::new(Mode::Shadow, "");
    let file = text(&[HEAD, TAIL].join(" "), 4000);
    script.pay(0, 1000).read("c", "a.rs", &file).clamp("c", &file, &text(HEAD, 1000));
    script.pay(1000, 4000).request().reply(last_reply, Usage::new(0, 10, 5000, 0));
    script
}

#[test]
fn a_cut_saves_its_write_and_every_later_read() {
    let outcome = clamped(HEAD).audit().figures().outcome();
    assert_eq!(bills(&outcome), (1250 + (100 + 5000) + (500 + 50), 1250 + (100 + 1250) + (200 + 50)));
    assert_eq!((outcome.untouched.sent, outcome.governed.sent), (Tokens(11_000), Tokens(5000)));
    assert_eq!((outcome.untouched.peak, outcome.governed.peak), (Tokens(5000), Tokens(2000)));
    assert_eq!(
        outcome.rules[&Rule::Clamp],
        Saving { results: 1, removed: Tokens(3000), unsent: Tokens(6000) }
    );
    assert_eq!(outcome.misses, Misses { checked: 3, ..Misses::default() });
}

#[test]
fn a_miss_pays_for_a_request_and_the_whole_result() {
    let outcome = clamped(TAIL).audit().figures().outcome();
    let recall = 200 + 60 * 5;
    let retry = 200 + 5000 + 50;
    assert_eq!(bills(&outcome), (6900, 1250 + 1350 + recall + retry));
    assert_eq!((outcome.recalls, outcome.misses.missed, outcome.misses.blind), (1, 1, 1));
    assert!(outcome.saved() < 0.0);
}

#[test]
fn forgotten_text_costs_only_labels_and_misses() {
    let mut script = clamped(TAIL);
    script.texts.clear();
    let profile = script.audit().figures().profile();
    let outcome = script.audit().figures().outcome();
    assert_eq!(bills(&outcome), (6900, 2850));
    assert_eq!(outcome.misses, Misses { checked: 1, forgotten: 2, ..Misses::default() });
    assert_eq!(profile.costliest[0].sent, Tokens(8000));
    assert!(script.audit().under(&Scenario::default()).is_err());
}

/// Reads of 4,000 and 2,000 tokens, of which the first is evicted to 100 before the third request.
fn evicted(mode: Mode, third: (u64, u64), fourth: u64, last_reply: &str) -> Outcome {
    let mut script = Script::new(mode, "");
    let file = text(HEAD, 4000);
    script.pay(0, 1000).read("c", "a.rs", &file).read("d", "b.rs", &text("", 2000)).pay(1000, 6000);
    script.request().evict("c", &file, &text("", 100)).reply("", Usage::new(0, 0, third.0, third.1));
    script.request().reply(last_reply, Usage::new(0, 0, fourth, 0));
    script.audit().figures().outcome()
}

#[test]
fn an_eviction_rewrites_the_conversation_once() {
    let expected = (1250 + 7600 + 700 + 700, 1250 + 7600 + (100 + 2625) + 310);
    assert_eq!(bills(&evicted(Mode::Shadow, (7000, 0), 7000, "")), expected);
    // Live, the provider reports the governed side, and the same untouched one is worked out from it.
    assert_eq!(bills(&evicted(Mode::Govern, (1000, 2100), 3100, "")), expected);
}

#[test]
fn an_eviction_on_a_cold_cache_is_all_gain() {
    assert_eq!(bills(&evicted(Mode::Shadow, (0, 7000), 7000, "")), (8850 + 8750 + 700, 8850 + 3875 + 310));
}

#[test]
fn missing_evicted_text_is_not_blind() {
    let misses = evicted(Mode::Shadow, (7000, 0), 7000, HEAD).misses;
    assert_eq!((misses.missed, misses.blind), (1, 0));
}

#[test]
fn a_recalled_copy_leaves_with_a_later_batch() {
    let copy_at_the_end = |requests_between: usize| {
        let mut script = clamped(TAIL);
        let other = text("", 100);
        script.read("d", "b.rs", &other);
        (0..requests_between).for_each(|_| _ = script.pay(5100, 0));
        script.request().evict("d", &other, "").reply("", Usage::new(0, 0, 5100, 0));
        script.audit().figures().points().pop().unwrap().governed.governor
    };
    assert_eq!([23, 24].map(copy_at_the_end), [Tokens(4000), Tokens(0)]);
}

#[test]
fn a_live_recall_is_on_the_governed_bill_only() {
    let mut script = Script::new(Mode::Govern, "");
    let file = text("", 4000);
    script.pay(0, 1000).read("c", "a.rs", &file).clamp("c", &file, &text("", 1000));
    let call = Call::new("r", "recall", Value::Null);
    let mut asks = Message::new(Role::Assistant, "");
    asks.calls = vec![call.clone()];
    asks.usage = Some(Usage::new(0, 0, 1000, 1000));
    script.request().add(asks).add(input::ToolResult::new(call, &file));
    script.decide(json!({"kept": {"reason": "recalled", "bytes": 16_000}})).pay(2000, 4000);
    let outcome = script.audit().figures().outcome();
    assert_eq!(bills(&outcome), (1250 + (100 + 5000), 1250 + (100 + 1250) + (200 + 5000)));
    assert_eq!((outcome.recalls, outcome.misses.checked), (1, 0));
}

#[test]
fn a_replacement_that_failed_saves_nothing() {
    let mut script = Script::new(Mode::Govern, "");
    let file = text("", 4000);
    let failed = input::EffectsFailed { calls: vec!["c".into()], ..Default::default() };
    script.pay(0, 1000).read("c", "a.rs", &file).clamp("c", &file, "").add(failed).pay(1000, 4000);
    let outcome = script.audit().figures().outcome();
    assert_eq!((bills(&outcome), outcome.rules.len()), ((6350, 6350), 0));
}

#[test]
fn results_cost_their_size_times_the_requests_that_carry_them() {
    let mut script = Script::new(Mode::Shadow, "");
    script.read("a", "a.rs", &text("", 300)).pay(0, 1300).pay(1300, 0).pay(1300, 0);
    script.read("b", "a.rs", &text("", 500)).pay(1300, 500);
    script.add(Compacted::new(text("", 100), ["b".into()])).pay(1000, 600);
    let profile = script.audit().figures().profile();
    let carried = |results: &[Carried]| -> Vec<_> {
        results.iter().map(|result| (result.size.0, result.requests, result.sent.0)).collect()
    };
    assert_eq!(carried(&profile.costliest), [(300, 4, 1200), (500, 2, 1000)]);
    assert_eq!(carried(&profile.largest), [(500, 2, 1000), (300, 4, 1200)]);
    let read = profile.tools["read"];
    assert_eq!((read.results, read.size, read.sent), (2, Tokens(800), Tokens(2200)));
    let Composition { unrecorded, prompts, results, .. } = profile.kinds;
    assert_eq!(
        [unrecorded, prompts, results, profile.sent, profile.peak],
        [5000, 100, 2200, 7300, 1800].map(Tokens)
    );
    assert_eq!((profile.requests, profile.compactions, profile.repeats.reads), (5, 1, 1));
    let repeat = &profile.repeats.largest[0];
    assert_eq!((repeat.times, repeat.size), (2, Tokens(500)));
}

#[test]
fn a_cache_break_has_a_cause_and_a_price() {
    let mut script = Script::new(Mode::Shadow, "");
    script.pay(0, 10_000).pay(9000, 1000);
    script.seconds += 600;
    script.pay(2000, 8000).pay(6000, 4000);
    let breaks = script.audit().figures().profile().cache_breaks;
    let found: Vec<_> =
        breaks.dearest.iter().map(|it| (it.cause, it.rewritten.0, it.cost.tokens.0)).collect();
    assert_eq!(found, [(BreakCause::Pause, 8000, 10_000 - 800), (BreakCause::Unknown, 4000, 5000 - 400)]);
    assert_eq!((breaks.count, breaks.cost.tokens), (2, Tokens(13_800)));
}

#[test]
fn dollars_come_from_the_transcript_before_the_policy() {
    let bill = |policy: &str, cost: f64| {
        let mut usage = Usage::new(100, 20, 1000, 800);
        usage.cache_write_1h = Tokens(400);
        usage.cost = cost.try_into().unwrap();
        let total = Script::new(Mode::Shadow, policy)
            .request()
            .reply("", usage)
            .audit()
            .figures()
            .profile()
            .bill
            .total;
        assert_eq!(total.tokens, Tokens(100 + 20 * 5 + 100 + 500 + 400 * 2));
        total.usd.map(f64::from)
    };
    let priced = "[default.prices.m]\nusdPerMillion = 5";
    assert_eq!([bill("", 0.0), bill(priced, 0.0), bill(priced, 0.25)], [None, Some(0.008), Some(0.25)]);
}

#[test]
fn an_interrupted_reply_is_one_request() {
    let mut script = Script::new(Mode::Shadow, "");
    script
        .request()
        .reply("", Usage::new(100, 10, 0, 0))
        .read("c", "a.rs", "")
        .reply("", Usage::new(0, 30, 0, 0));
    let profile = script.audit().figures().profile();
    assert_eq!((profile.requests, profile.bill.total.tokens), (1, Tokens(100 + 40 * 5)));
}

#[test]
fn without_usage_sizes_come_from_the_text() {
    let mut script = Script::new(Mode::Shadow, "");
    script.add(Message::new(Role::User, text("", 100))).request().reply(&text("", 10), Usage::default());
    script.read("c", "a.rs", &text("", 50)).request().reply("", Usage::default());
    let profile = script.audit().figures().profile();
    assert_eq!((profile.estimated_requests, profile.sent), (2, Tokens(100 + 160)));
    assert_eq!(profile.bill.total.tokens, Tokens((100 + 50) + (10 + 60)));
}

#[test]
fn only_the_counted_share_of_a_pruned_prompt_is_saved() {
    let mut script = Script::new(Mode::Shadow, "");
    let file = text("", 8000);
    // Another extension has halved the result, so the provider counts 4,000 tokens of it.
    script.pay(0, 1000).read("c", "a.rs", &file).clamp("c", &file, &text("", 2000)).pay(1000, 4000);
    let profile = script.audit().figures().profile();
    let outcome = script.audit().figures().outcome();
    assert_eq!((profile.tools["read"].sent, profile.kinds.results), (Tokens(4000), Tokens(4000)));
    assert_eq!((profile.pruned_requests, outcome.rules[&Rule::Clamp].unsent), (1, Tokens(3000)));
    assert_eq!(outcome.governed.sent, Tokens(1000 + 2000));
}

#[test]
fn what_no_event_records_is_split_into_the_start_reasoning_and_the_rest() {
    let mut script = Script::new(Mode::Shadow, "");
    script.add(Message::new(Role::System, text("", 200))).add(Message::new(Role::User, text("", 100)));
    script.request().reply(&text("", 50), Usage::new(0, 450, 0, 1300)).pay(1300, 450 + 70);
    let Profile { kinds, .. } = script.audit().figures().profile();
    let parts =
        [kinds.detail.fixed_start, kinds.detail.instructions, kinds.detail.reasoning, kinds.attachments()];
    assert_eq!(parts, [2 * 1000, 2 * 200, 400, 70].map(Tokens));
}

/// A reply with 500 tokens of reasoning and a read of 4,000, which give way to an outline of 100.
fn condensed(mode: Mode, third: (u64, u64), last_reply: &str) -> Script {
    let mut script = Script::new(mode, "");
    script.request().reply("", Usage::new(0, 500, 0, 1000)).read("c", "a.rs", &text(HEAD, 4000));
    let outline = script.pay(1000, 4500).put(&text("", 100));
    script.request().decide(json!({"condensed": {
        "reason": "pays_back", "cost": 0, "gain": 0, "horizon": 0, "freed": 4400, "reasoning": 500, "items": 3,
        "outline": outline, "kept": [],
    }}));
    script.reply(last_reply, Usage::new(0, 0, third.0, third.1));
    script
}

#[test]
fn a_condensing_saves_text_and_reasoning_less_its_outline() {
    let before = (1250 + 2500) + (100 + 5625);
    let outcome = condensed(Mode::Shadow, (5500, 0), "").audit().figures().outcome();
    assert_eq!(bills(&outcome), (before + 550, before + 100 + 125));
    assert_eq!((outcome.condensings, outcome.rules[&Rule::Condense].unsent), (1, Tokens(4400)));
    assert_eq!(bills(&condensed(Mode::Govern, (1000, 100), "").audit().figures().outcome()), bills(&outcome));
    assert_eq!(condensed(Mode::Shadow, (5500, 0), HEAD).audit().figures().outcome().misses.missed, 1);
}

#[test]
fn a_live_session_shows_its_recalls_searches_and_repeated_calls() {
    let mut script = condensed(Mode::Govern, (1000, 100), "");
    for (id, input) in [("r", json!({"ref": "0123456789ab"})), ("q", json!({"query": "name"}))] {
        script.add(input::ToolResult::new(Call::new(id, "recall", input), "text"));
    }
    // Only the first of these follows a result that had left.
    script.read("d", "a.rs", "new").read("e", "a.rs", "newer").read("f", "b.rs", "other");
    assert_eq!(
        script.audit().figures().observed(),
        Some(Observed { recalls: 1, searches: 1, repeated_calls: 1 })
    );
    assert_eq!(condensed(Mode::Shadow, (5500, 0), "").audit().figures().observed(), None);
}

proptest! {
    #![proptest_config(governor_core::testing::seeded(256))]

    /// Each round reads a file of some size, keeps some of it, and is billed for any prompt at all.
    #[test]
    fn shares_add_up_and_the_governed_context_holds_what_was_kept(
        rounds in prop::collection::vec((100..3000usize, 0..100usize, 1..9000u64), 1..8),
    ) {
        let mut script = Script::new(Mode::Shadow, "");
        script.pay(0, 1000);
        for (n, (size, kept, prompt)) in rounds.iter().enumerate() {
            let (call, file) = (n.to_string(), text("", *size));
            script.read(&call, &call, &file).clamp(&call, &file, &text("", *kept));
            // After an edit by the host, the growth of the prompt teaches nothing, so a token stays four bytes.
            script.add(input::Dropped::new([])).pay(0, 1000 + prompt);
        }
        let (profile, points) = (script.audit().figures().profile(), script.audit().figures().points());
        prop_assert_eq!(profile.kinds.text() + profile.kinds.unrecorded, profile.sent);
        prop_assert!(profile.tools["read"].sent.0.abs_diff(profile.kinds.results.0) <= 2 * rounds.len() as u64);
        let (mut size, mut kept) = (0, 0);
        for (point, round) in points[1..].iter().zip(&rounds) {
            (size, kept) = (size + round.0 as u64, kept + round.1 as u64);
            prop_assert_eq!(point.governed.results.0, kept * size.min(round.2) / size);
            prop_assert!(point.governed.unrecorded >= Tokens(1000));
        }
    }

    #[test]
    fn an_estimated_context_that_does_not_differ_has_the_known_usage(
        requests in prop::collection::vec(prop::array::uniform5(0..60_000u64), 1..20),
    ) {
        let mut estimate = CacheEstimate::default();
        let mut last = Sizes::default();
        for [input, output, read, written, for_an_hour] in requests {
            let mut known = Usage::new(input, output, read, written);
            known.cache_write_1h = Tokens(for_an_hour.min(written));
            estimate.observe(&known);
            prop_assert_eq!(estimate.usage(known.prompt(), estimate.cached_alike(&known, last), &known), known);
            last = Sizes { known: known.prompt(), other: known.prompt() };
        }
    }
}
