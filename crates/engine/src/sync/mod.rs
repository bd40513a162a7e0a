//! Following a host's history by comparing it with the context, in place of following the host's events.

mod changes;
mod compare;
mod forgotten;
mod fork;
pub(crate) mod open_request;
mod overlay;
mod wire;

use governor_core::input::{Layout, Request, Rewind};
pub use governor_core::overlay::Overlay;
use governor_core::state::ItemKind;
use governor_core::{Input, ItemId, SessionId, Timestamp};

use self::changes::changes;
use self::compare::{Difference, Listed, Presence, held_items};
pub use self::wire::{HistoryItem, HostHistory, ItemContent};
use crate::session::transaction::Transaction;
use crate::{Command, Effect, Engine, Error};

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
    /// [`Command::Sync`] does the same, and also gives the meter and a wish to compact.
    pub fn sync(
        &mut self,
        session: &SessionId,
        at: Timestamp,
        history: HostHistory,
    ) -> Result<Overlay, Error> {
        match self.handle(session, at, Command::Sync(history))?.pop() {
            Some(Effect::Show(overlay)) => Ok(overlay),
            _ => unreachable!("the answer to `sync` ends with `show`"),
        }
    }
}

impl Transaction<'_> {
    pub(crate) fn follow_history(&mut self, mut sent: HostHistory) -> Result<Vec<Effect>, Error> {
        let request = sent.request.take();
        let state = self.session.state.governor();
        let parent = if state.history_len() == 0 { state.setup().parent.clone() } else { None };
        self.take_history(sent, parent.as_ref())?;
        let mut effects = request.map_or(Ok(Vec::new()), |request| self.announce(request))?;
        effects.push(Effect::Show(self.overlay()?));
        Ok(effects)
    }

    /// Makes the context equal to a history. If a part of that is a copy from the session `source`, its edits come along.
    pub fn take_history(&mut self, sent: HostHistory, source: Option<&SessionId>) -> Result<(), Error> {
        let mut listed = compare::list(self.session.state.governor(), &sent)?;
        compare::overlook_moved_reminders(&mut listed, &sent, self.session.state.governor(), self.texts);
        self.store_pruned_texts(&sent)?;
        self.take_forgotten_part(&sent, &listed)?;
        if let Some(rewind) = self.branch_point(&listed)? {
            self.take_input(self.at, rewind.into())?;
        }
        if let Some(source) = source {
            self.inherit(source, &sent, &listed)?;
        }
        for (time, input) in changes(sent, &listed, self.session.state.governor()) {
            self.take_input(time.unwrap_or(self.at), input)?;
        }
        self.withdraw_erased_edits()
    }

    /// Journals the first `end` items of a history. The model has seen them already, so none is shortened.
    fn take_seen_part(&mut self, sent: &HostHistory, listed: &[Listed], end: usize) -> Result<(), Error> {
        let first_sent = listed.len() - sent.history.len();
        let mut part = HostHistory::new(sent.history[..end.saturating_sub(first_sent)].iter().cloned());
        part.after.clone_from(&sent.after);
        for (time, mut input) in changes(part, &listed[..end.max(first_sent)], self.session.state.governor())
        {
            if let Input::ToolResult(result) = &mut input {
                result.layout = Layout::Fixed;
            }
            self.take_input(time.unwrap_or(self.at), input)?;
        }
        Ok(())
    }

    /// If the history is on another branch than the context, the rewind to the last item of it that the session has had.
    fn branch_point(&mut self, history: &[Listed]) -> Result<Option<Rewind>, Error> {
        let state = self.session.state.governor();
        let difference = Difference::between(history, state);
        let mut items = history.iter().zip(&difference.presence);
        let has_new_reply =
            items.any(|(item, presence)| item.kind == ItemKind::Assistant && *presence == Presence::New);
        if !(difference.lost_end || (has_new_reply && state.has_branches())) {
            return Ok(None);
        }
        self.session.load_past(&self.engine.journal)?;
        let state = self.session.state.governor();
        let conversation: Vec<_> = history.iter().filter(|item| item.kind != ItemKind::System).collect();
        let names: Vec<_> = conversation.iter().map(|item| &item.id).collect();
        let Some((shared, rewind)) = state.find_branch(&names) else {
            // Another conversation may begin with the same short reply. It must not get this one's outline.
            let has_summary = conversation.iter().any(|item| item.kind == ItemKind::Summary);
            let is_another =
                difference.lost_end && difference.lost_most && !difference.lost_start && !has_summary;
            return Ok(is_another.then(|| Rewind::new(None)));
        };
        // Some hosts keep the first prompts in front of their summary. That is a compaction, and not a rewind.
        let is_compacted = conversation[shared..].iter().any(|item| item.kind == ItemKind::Summary);
        let is_on_it = !difference.lost_end && state.history().any(|item| Some(item.no) == rewind.arrived_at);
        Ok((!is_compacted && !is_on_it).then_some(rewind))
    }

    /// Journals a request with the present history, unless it is the same as one that has had no reply.
    pub fn announce(&mut self, request: Request) -> Result<Vec<Effect>, Error> {
        if self.session.state.open_request.as_ref().is_none_or(|open| open.model != request.model) {
            self.take_input(self.at, request.into())?;
        }
        let state = &self.session.state;
        state.effects_of(state.open_request.as_ref().map_or(&[], |open| &open.signals), self.texts)
    }
}
