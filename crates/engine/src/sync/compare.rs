//! How a host's history differs from the context that the journal has.

use foldhash::{HashMap, HashSet};
use governor_core::calls::start_of_reminders;
use governor_core::state::{ItemKind, ViewItem};
use governor_core::text::{TextRef, Texts};
use governor_core::{ItemId, State};

use super::{HistoryItem, HostHistory, ItemContent};
use crate::Error;

/// The named items that the host still holds, whether or not the model sees them.
pub(super) fn held_items(state: &State) -> impl Iterator<Item = (&ItemId, &ViewItem)> {
    state.history().filter_map(|item| Some((item.id.as_ref()?, item)))
}

/// An item of a history, reduced to what identifies it.
pub(super) struct Listed {
    pub id: ItemId,
    pub kind: ItemKind,
    pub text: TextRef,
    hosted_calls: usize,
    must_stay: bool,
}

impl Listed {
    fn of(item: &HistoryItem) -> Option<Self> {
        let (id, kind) = match &item.content {
            ItemContent::Message(message) => (message.item.as_ref()?, message.role.into()),
            ItemContent::ToolResult(result) => (&result.call, ItemKind::Result),
            ItemContent::Summary { item, .. } => (item, ItemKind::Summary),
        };
        let mut listed = Self::new(id, kind, TextRef::of(item.content.text()));
        if let ItemContent::Message(message) = &item.content {
            listed.hosted_calls = message.hosted_calls.len();
            listed.must_stay = message.must_stay || (message.images > 0 && message.image_data.is_none());
        }
        Some(listed)
    }

    fn new(id: &ItemId, kind: ItemKind, text: TextRef) -> Self {
        Self { id: id.clone(), kind, text, hosted_calls: 0, must_stay: false }
    }

    /// A host that saves what it showed sends the shortened text back, and that is still the same item.
    pub(super) fn is(&self, item: &ViewItem) -> bool {
        let has_its_text =
            item.text.unwrap_or_else(|| TextRef::of("")) == self.text || item.shown() == Some(self.text);
        // A reply may come back with more than was recorded of it. That must not get lost when it leaves.
        let holds_more = self.kind == ItemKind::Assistant
            && (self.hosted_calls > item.hosted_calls.len() || (self.must_stay && !item.must_stay));
        has_its_text && !holds_more
    }
}

/// Identifies every item of the history, with those up to `after` taken from the context.
pub(super) fn list(state: &State, sent: &HostHistory) -> Result<Vec<Listed>, Error> {
    let mut listed = Vec::new();
    if let Some(after) = &sent.after {
        let held: Vec<_> = held_items(state).collect();
        let unknown = || Error::BadInput(format!("after: the context has no item {:?}", after.as_str()));
        let end = held.iter().rposition(|(id, _)| *id == after).ok_or_else(unknown)?;
        listed.extend(
            held[..=end]
                .iter()
                .map(|&(id, item)| Listed::new(id, item.kind, item.text.unwrap_or_else(|| TextRef::of("")))),
        );
    }
    let mut names: HashSet<_> = listed.iter().map(|item| item.id.clone()).collect();
    for (index, item) in sent.history.iter().enumerate() {
        let refused = |problem| Error::BadInput(format!("history[{index}]: {problem}"));
        let item = Listed::of(item).ok_or_else(|| refused("a message needs an `item` that names it"))?;
        if !names.insert(item.id.clone()) {
            return Err(refused("an earlier item has the same name"));
        }
        listed.push(item);
    }
    Ok(listed)
}

/// Gives a result the text that the context holds, if the two differ only in the reminders at their end. Claude Code puts
/// those into the results for some models and beside them for others, so a change of model rewrites all of them.
pub(super) fn overlook_moved_reminders(
    listed: &mut [Listed],
    sent: &HostHistory,
    state: &State,
    texts: &mut Texts<'_>,
) {
    if sent.after.is_some() {
        return;
    }
    fn output(result: &str) -> &str {
        result[..start_of_reminders(result)].trim_end()
    }
    // A shortened text is shown only in place of the very text that it was made of.
    let held: HashMap<_, _> =
        held_items(state).filter(|(_, item)| item.is_condensed() || item.shown() == item.text).collect();
    for (listed, item) in listed.iter_mut().zip(&sent.history) {
        if listed.kind == ItemKind::Result
            && let Some(known) = held.get(&listed.id).and_then(|held| held.text)
            && known != listed.text
            && texts.get(&known).is_ok_and(|known| output(&known) == output(item.content.text()))
        {
            listed.text = known;
        }
    }
}

/// What the context has of one item of the history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Held,
    /// It holds another text under this name.
    Changed,
    New,
}

/// The difference between a history and a context.
pub(super) struct Difference {
    /// For each item of the history.
    pub presence: Vec<Presence>,
    /// The items of the context that the history lacks, or has with another text.
    pub missing: Vec<ItemId>,
    /// The conversation's end is missing. A last reply alone does not count, because a host that sends its
    /// request again has not moved to another branch.
    pub lost_end: bool,
    /// More than half of the conversation is missing.
    pub lost_most: bool,
    /// The first reply is missing, as it is after a compaction that the host does not mark. It does not count if it
    /// only has another name, which an edit of the first prompt can cause.
    pub lost_start: bool,
}

/// A host that drops its oldest replies gives the first of the others a new name. That reply would join the context at its
/// end, and a condensing would take it for the latest. So all that follows it must join anew too.
fn first_out_of_order(history: &[Listed], presence: &[Presence], state: &State) -> Option<usize> {
    state.outline()?;
    let replies = || (0..history.len()).filter(|&index| history[index].kind == ItemKind::Assistant);
    let last_held = replies().rfind(|&index| presence[index] == Presence::Held)?;
    let held_before = held_items(state).filter(|(_, item)| item.kind == ItemKind::Assistant).count();
    let has_dropped_some = replies().take_while(|&index| index <= last_held).count() < held_before;
    replies().find(|&index| has_dropped_some && index < last_held && presence[index] == Presence::New)
}

impl Difference {
    pub(super) fn between(history: &[Listed], state: &State) -> Self {
        let held: HashMap<_, _> = held_items(state).collect();
        let mut found = HashSet::default();
        let presence = history.iter().map(|listed| match held.get(&listed.id) {
            Some(item) if listed.is(item) => {
                found.insert(&listed.id);
                Presence::Held
            }
            Some(_) => Presence::Changed,
            None => Presence::New,
        });
        let mut presence: Vec<_> = presence.collect();
        if let Some(first) = first_out_of_order(history, &presence, state) {
            for (listed, presence) in history.iter().zip(&mut presence).skip(first) {
                if found.remove(&listed.id) {
                    *presence = Presence::Changed;
                }
            }
        }

        let named: HashSet<_> = history.iter().map(|listed| &listed.id).collect();
        let is_gone = |&(id, _): &(&ItemId, &ViewItem)| !named.contains(id);
        let is_reply = |(_, item): &(&ItemId, &ViewItem)| item.kind == ItemKind::Assistant;
        let mut conversation: Vec<_> =
            held_items(state).filter(|(_, item)| item.kind != ItemKind::System).collect();
        let opens_anew = history.iter().position(|item| item.kind == ItemKind::Assistant);
        let opens_anew = opens_anew.is_some_and(|first| presence[first] == Presence::New);
        let lost_start = conversation.iter().position(is_reply).is_some_and(|first| {
            let is_renamed = opens_anew && conversation.get(first + 1).is_some_and(|next| !is_gone(next));
            is_gone(&conversation[first]) && !is_renamed
        });
        conversation.pop_if(|last| is_reply(last));
        Self {
            presence,
            missing: held_items(state).map(|(id, _)| id).filter(|id| !found.contains(id)).cloned().collect(),
            lost_end: conversation.last().is_some_and(is_gone),
            lost_most: conversation.iter().filter(|item| is_gone(item)).count() > conversation.len() / 2,
            lost_start,
        }
    }
}
