//! What must hold of a condensing.

use std::collections::{BTreeMap, BTreeSet};

use super::violation::{Broken, require};
use crate::decision::{Condensation, Reason};
use crate::input::Ability;
use crate::state::{ItemKind, State, ViewItem};
use crate::text::Texts;
use crate::tools::ToolCall;

/// Compares the context `before` a condensing with the one `after` it.
pub(super) fn check(
    before: &State,
    condensation: &Condensation,
    after: &State,
    texts: &mut Texts<'_>,
) -> Result<(), Broken> {
    if !before.is_between_turns() {
        require(before.setup().can(Ability::CondenseInTurn), "the context was condensed inside a turn")?;
        let replies =
            |state: &State| state.items().iter().filter(|item| item.kind == ItemKind::Assistant).count();
        let steps = replies(before).min(before.setup().policy.condensing.turn_keep_steps as usize);
        let is_by_choice = matches!(condensation.reason, Reason::PaysBack | Reason::CacheCold);
        require(!is_by_choice || replies(after) >= steps, "one of the latest steps of a turn was condensed")?;
    }
    let outline = texts.get(&condensation.outline)?;
    let visible: BTreeSet<_> = after.items().iter().map(|item| item.no).collect();
    let has_left = |item: &&ViewItem| !item.is_from_governor() && !visible.contains(&item.no);
    for item in before.items().iter().filter(has_left) {
        require(item.kind != ItemKind::System, "a message of the system was condensed")?;
        require(!item.is_pinned(), "something that cannot be recalled was condensed")?;
    }
    let is_visible_before = |name: &_| before.items().iter().any(|item| item.id.as_ref() == Some(name));
    for item in after.history() {
        for name in item.paired_with.iter().filter(|name| is_visible_before(name)) {
            let is_parted = |other: &ViewItem| {
                other.id.as_ref() == Some(name) && other.is_condensed() != item.is_condensed()
            };
            require(!after.history().any(is_parted), "two paired items were parted")?;
        }
    }
    let (mut rest, mut callers) = (&*outline, BTreeMap::new());
    for item in after.history() {
        callers.extend(item.calls.iter().map(|call| (&call.call, item)));
        if let Some(caller) = item.origin.as_ref().and_then(|_| callers.get(item.id.as_ref()?)) {
            let was_paired =
                before.items().iter().filter(|old| [caller.no, item.no].contains(&old.no)).count() == 2;
            require(
                !was_paired || caller.is_condensed() == item.is_condensed(),
                "a call and its result were parted",
            )?;
        }
        if !item.is_condensed() {
            continue;
        }
        let hosted = item.hosted_calls.iter().map(|call| (&call.tool, &call.input));
        let calls = item.calls.iter().map(|call| (&call.tool, &call.input)).chain(hosted);
        let without_caller =
            item.origin.iter().filter(|_| item.id.as_ref().is_none_or(|id| !callers.contains_key(id)));
        for (tool, input) in calls.chain(without_caller.map(|origin| (&origin.tool, &origin.input))) {
            let arguments = texts.get_json(input)?;
            let call = ToolCall::new(&after.setup().policy, tool, &arguments);
            require(outline.contains(&call.long_label()), "the outline lacks a call")?;
        }
        if let Some(message) = item.text.filter(|_| item.kind != ItemKind::Result) {
            let Some((_, later)) = rest.split_once(&*texts.get(&message)?) else {
                return require(false, "the outline lacks a message, or has it out of order");
            };
            rest = later;
        }
    }
    Ok(())
}
