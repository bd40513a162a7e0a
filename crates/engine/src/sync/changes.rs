//! Turning the difference between a history and a context into inputs.

use governor_core::input::{Compacted, Dropped, Layout, Message, Role, StopPointing};
use governor_core::state::ItemKind;
use governor_core::{Input, State, Timestamp};

use super::compare::{Difference, Listed, Presence};
use super::wire::{HistoryItem, HostHistory, ItemContent};

/// The inputs that make the context equal to the history, each with its time if the host gave one.
pub(super) fn changes(
    sent: HostHistory,
    listed: &[Listed],
    state: &State,
) -> Vec<(Option<Timestamp>, Input)> {
    let Difference { mut presence, missing, lost_start, .. } = Difference::between(listed, state);
    let first_sent = listed.len() - sent.history.len();
    let is_held = |index: &usize| presence[*index] == Presence::Held;
    let conversation = || (0..listed.len()).filter(|&index| listed[index].kind != ItemKind::System);
    let last_held = conversation().rfind(is_held);

    // A host that does not mark its summary shows a compaction by a new first prompt.
    let opening = conversation().next().filter(|&index| lost_start && listed[index].kind == ItemKind::User);
    let summary = conversation().rfind(|&index| listed[index].kind == ItemKind::Summary).or(opening);
    let summary = summary.filter(|index| !is_held(index) && *index >= first_sent);

    let mut inputs = Vec::new();
    if let Some(index) = summary {
        let kept = (0..listed.len()).filter(is_held).map(|index| listed[index].id.clone());
        let HistoryItem { at, content } = &sent.history[index - first_sent];

        inputs.push((*at, Compacted::new(content.text(), kept).named(listed[index].id.clone()).into()));
        presence[index] = Presence::Held;
    } else if !missing.is_empty() {
        inputs.push((None, Dropped::new(missing).into()));
    }

    let mut is_out_of_order = false;
    for (HistoryItem { at, content }, index) in sent.history.into_iter().zip(first_sent..) {
        // The model has seen an item that stands before one which the context holds.
        let was_seen = last_held.is_some_and(|last| index < last);
        if !was_seen && std::mem::take(&mut is_out_of_order) {
            inputs.push((None, StopPointing::default().into()));
        }
        let input = match (presence[index], content) {
            (Presence::Held, _) => continue,
            (presence, ItemContent::Message(mut message)) => {
                message.inherited |= presence == Presence::Changed && message.usage.is_some();
                message.into()
            }
            (_, ItemContent::ToolResult(mut result)) => {
                if was_seen {
                    // The context adds this item at its end, out of order, so a marker's "earlier result" could mean the wrong one.
                    result.layout = Layout::Fixed;
                    is_out_of_order = true;
                }
                result.into()
            }
            (_, ItemContent::Summary { item, text }) => Message::new(Role::User, text).named(item).into(),
        };
        inputs.push((at, input));
    }
    inputs.extend(is_out_of_order.then(|| (None, StopPointing::default().into())));
    inputs
}
