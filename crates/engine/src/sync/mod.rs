//! Following a host's history by comparing it with the context, in place of following the host's events.

mod compare;
mod edits;
mod fork;
pub(crate) mod open_request;
mod wire;

use governor_core::input::{Compacted, Dropped, Layout, Message, Request, Rewind, Role, StopPointing};
use governor_core::state::ItemKind;
use governor_core::{Input, ItemId, State, Timestamp};

use self::compare::{Difference, Listed, Presence, held_items};
pub use self::wire::{HistoryItem, HostHistory, ItemContent};
use crate::records::copies::reply_fingerprint;
use crate::session::transaction::Transaction;
use crate::{Effect, Engine, Error};
pub use governor_core::edits::Edits;

impl crate::State {
    /// The names of the items that the host still holds, in order, each with its kind.
    pub fn held_items(&self) -> impl Iterator<Item = (&ItemId, ItemKind)> {
        held_items(self.governor()).map(|(id, item)| (id, item.kind))
    }
}

impl Engine {
    /// Journals what has changed in a host's history, and the request if there is one, as one transaction.
    /// Returns how the model's context is to differ from that history.
    ///
    /// [`Command::Sync`](crate::Command::Sync) does the same, and also gives the meter and a wish to compact.
    pub fn sync(
        &mut self,
        session: &governor_core::SessionId,
        at: Timestamp,
        history: HostHistory,
    ) -> Result<Edits, Error> {
        match self.handle(session, at, crate::Command::Sync(history))?.pop() {
            Some(Effect::Show(edits)) => Ok(edits),
            _ => unreachable!("the answer to `sync` ends with `show`"),
        }
    }
}

impl Transaction<'_> {
    pub(crate) fn follow_history(&mut self, mut sent: HostHistory) -> Result<Vec<Effect>, Error> {
        let listed = compare::list(self.session.state.governor(), &sent)?;
        let request = sent.request.take();
        self.take_forgotten_part(&sent, &listed)?;
        self.follow_parent(&sent, &listed)?;
        if let Some(rewind) = self.branch_point(&listed)? {
            self.take_input(self.at, rewind.into())?;
        }
        for (time, input) in changes(sent, &listed, self.session.state.governor()) {
            self.take_input(time.unwrap_or(self.at), input)?;
        }
        // Taking an edit back can uncover an earlier one, whose text was forgotten too.
        while let Some(failed) = edits::forgotten(self.session.state.governor(), self.texts) {
            let before = self.session.state.hash();
            self.take_input(self.at, failed.into())?;
            if self.session.state.hash() == before {
                break;
            }
        }
        let mut effects = request.map_or(Ok(Vec::new()), |request| self.open_request(request))?;
        effects.push(Effect::Show(Edits::of(self.session.state.governor(), self.texts)?));
        Ok(effects)
    }

    /// If a new session's history is a copy of a forgotten one, journals that part without its texts.
    fn take_forgotten_part(&mut self, sent: &HostHistory, listed: &[Listed]) -> Result<(), Error> {
        let first_sent = listed.len() - sent.history.len();
        // A long history comes in several parts.
        let goes_on = sent.after.is_some() && self.session.state.forgotten;
        if !goes_on && self.session.state.governor().history().next().is_some() {
            return Ok(());
        }
        let mut end = None;
        for (index, item) in listed.iter().enumerate().skip(first_sent) {
            let is_forgotten = match item.kind {
                ItemKind::Assistant => {
                    self.engine.journal.is_forgotten_reply(reply_fingerprint(&item.id, item.text))?
                }
                ItemKind::Result => end == Some(index),
                _ => false,
            };
            if is_forgotten {
                end = Some(index + 1);
            }
        }
        let Some(end) = end else { return Ok(()) };
        let mut part = HostHistory::new(sent.history[..end - first_sent].iter().cloned());
        part.after.clone_from(&sent.after);
        for (time, mut input) in changes(part, &listed[..end], self.session.state.governor()) {
            if let Input::ToolResult(result) = &mut input {
                result.layout = Layout::Fixed;
            }
            self.take_input(time.unwrap_or(self.at), input)?;
        }
        self.texts.discard_unsaved();
        self.add(crate::Fact::Forgotten {}).map(drop)
    }

    /// If the history has left the context's branch, the rewind to the last item that both have ever shared.
    fn branch_point(&mut self, history: &[Listed]) -> Result<Option<Rewind>, Error> {
        let difference = Difference::between(history, self.session.state.governor());
        if !difference.lost_end {
            return Ok(None);
        }
        let rewind_to = |item: &Listed| Rewind::keeping_edits(item.id.clone());
        self.session
            .prepare_for(&governor_core::Fact::Rewind(Rewind::new(None)).into(), &self.engine.journal)?;
        let conversation: Vec<_> = history.iter().filter(|item| item.kind != ItemKind::System).collect();
        // The rules refuse a rewind to an item that the session never had.
        let shared = conversation.partition_point(|item| {
            let fact = governor_core::Fact::Rewind(rewind_to(item));
            governor_core::decide(self.session.state.governor(), self.at, &fact, self.texts).is_ok()
        });
        // Some hosts keep the first prompts in front of their summary. That is a compaction, and not a rewind.
        let is_compacted = conversation[shared..].iter().any(|item| item.kind == ItemKind::Summary);
        Ok(conversation[..shared].last().filter(|_| !is_compacted).map(|item| rewind_to(item)))
    }

    fn open_request(&mut self, request: Request) -> Result<Vec<Effect>, Error> {
        if self.session.state.open_request.as_ref().is_none_or(|open| open.model != request.model) {
            self.take_input(self.at, request.into())?;
        }
        let state = &self.session.state;
        state.effects_of(state.open_request.as_ref().map_or(&[], |open| &open.signals), self.texts)
    }
}

/// The inputs that make the context equal to the history, each with its time if the host gave one.
fn changes(sent: HostHistory, listed: &[Listed], state: &State) -> Vec<(Option<Timestamp>, Input)> {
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
                    (result.layout, is_out_of_order) = (Layout::Fixed, true);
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
