//! What holds of any session under any policy.

use std::collections::{BTreeMap, BTreeSet};

use governor_core::decision::Rule;
use governor_core::input::Mode;
use governor_core::state::ItemKind;
use governor_core::testing::{check, policies, seeded, sessions};
use governor_core::{Decision, Governor, Input, ItemId, PolicyTable};
use proptest::prelude::*;

#[test]
fn every_invariant_holds_and_every_rule_is_reached() {
    let reached = std::cell::RefCell::new(BTreeSet::new());
    proptest!(seeded(300), |(policies in policies(), session in sessions())| {
        reached.borrow_mut().extend(check(&policies, &session)?.iter().filter_map(Decision::rule));
    });
    use Rule::{BackOff, Clamp, Compact, Condense, Dedup, Evict, Meter, Overlap, Shed, Steer, Trim};
    assert_eq!(
        reached.take(),
        [Shed, Dedup, Trim, Overlap, Clamp, Evict, Meter, Steer, Compact, Condense, BackOff].into()
    );
}

/// The plainest account of a context: a list, with a copy of it after each item.
#[derive(Default)]
struct Naive {
    items: Vec<ItemId>,
    after: BTreeMap<ItemId, Vec<ItemId>>,
}

impl Naive {
    fn follow(&mut self, input: &Input) {
        let mut push = |id: &ItemId| {
            self.items.push(id.clone());
            self.after.insert(id.clone(), self.items.clone());
        };
        match input {
            Input::Message(message) => message.item.iter().for_each(push),
            Input::ToolResult(result) => push(&result.call),
            Input::Compacted(compacted) => {
                let mut unmet: BTreeSet<_> = compacted.kept.iter().collect();
                self.items = self.items.drain(..).rev().filter(|id| unmet.remove(id)).collect();
                self.items.reverse();
            }
            Input::Dropped(dropped) => {
                let latest = self.items.iter().rposition(|id| dropped.items.contains(id));
                latest.map(|at| self.items.remove(at));
            }
            Input::Rewind(rewind) => self.items = self.after[rewind.item.as_ref().unwrap()].clone(),
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_context_has_the_hosts_items_and_only_results_are_ever_changed(policies in policies(), session in sessions()) {
        let (mut governor, mut naive) = (Governor::new(policies), Naive::default());
        for (at, input) in session.inputs() {
            naive.follow(&input);
            governor.handle(at, input);
            let items: Vec<_> = governor.state().history().collect();
            prop_assert_eq!(items.iter().filter_map(|item| item.id.clone()).collect::<Vec<_>>(), &naive.items[..]);
            prop_assert!(items.iter().all(|item| item.kind == ItemKind::Result || item.shown() == item.text));
        }
    }

    #[test]
    fn the_no_op_governor_and_shadow_mode_have_no_effect(session in sessions()) {
        let (mut no_op, mut shadow) = (Governor::no_op(), Governor::new(PolicyTable::default()));
        for (at, mut input) in session.inputs() {
            prop_assert_eq!(no_op.handle(at, input.clone()), []);
            if let Input::Start(start) = &mut input {
                start.mode = Some(Mode::Shadow);
            }
            prop_assert_eq!(shadow.handle(at, input), []);
        }
    }
}
