//! What must hold of a condensing.

use std::collections::{BTreeMap, BTreeSet};

use super::violation::{Broken, require};
use crate::decision::Condensation;
use crate::input::Ability;
use crate::state::{ItemKind, State, ViewItem};
use crate::text::Texts;

/// Compares the context `before` a condensing with the one `after` it.
pub(super) fn check(
    before: &State,
    condensation: &Condensation,
    after: &State,
    texts: &mut Texts<'_>,
) -> Result<(), Broken> {
    if !before.is_between_turns() {
        require(before.setup().can(Ability::CondenseInTurn), "the context was condensed inside a turn")?;
        let last_reply = before.items().iter().rfind(|item| item.kind == ItemKind::Assistant);
        let stays = |reply: &ViewItem| after.items().iter().any(|item| item.no == reply.no);
        require(last_reply.is_none_or(stays), "the latest step of a turn was condensed")?;
    }
    let outline = texts.get(&condensation.outline)?;
    let visible: BTreeSet<_> = after.items().iter().map(|item| item.no).collect();
    let has_left = |item: &&ViewItem| !item.is_from_governor() && !visible.contains(&item.no);
    for item in before.items().iter().filter(has_left) {
        require(!item.is_lasting_system_text(), "a message of the system was condensed")?;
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
    let mut rest = &*outline;
    let mut callers = BTreeMap::new();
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
        if let Some(message) = item.text
            && item.kind == ItemKind::User
        {
            let Some((_, later)) = rest.split_once(&*texts.get(&message)?) else {
                return require(false, "the outline lacks a prompt, or has it out of order");
            };
            rest = later;
        }
    }
    Ok(())
}
