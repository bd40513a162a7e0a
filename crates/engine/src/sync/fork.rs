//! A session whose history is a copy of its parent's begins with its parent's edits.
//!
//! Without them, the copy would miss the prompt cache, could be larger than the window, and would hold reasoning that
//! is bound to another history.

use foldhash::HashMap;
use governor_core::Input;
use governor_core::input::{Layout, Rewind};
use governor_core::state::ItemKind;

use super::compare::{Listed, held_items};
use super::{HostHistory, changes};
use crate::Error;
use crate::session::OpenSession;
use crate::session::transaction::Transaction;

impl Transaction<'_> {
    /// If this is the first history of a fork, journals the part that its parent has too, and the parent's edits of it.
    pub(super) fn follow_parent(&mut self, sent: &HostHistory, listed: &[Listed]) -> Result<(), Error> {
        let own = self.session.state.governor();
        let is_copy = own.is_governed()
            && own.history().next().is_none()
            && listed.iter().any(|item| item.kind == ItemKind::Assistant);
        let Some(parent_id) = own.setup().parent.clone().filter(|_| is_copy) else { return Ok(()) };
        // A parent that cannot be read must not stop its fork.
        let Ok(parent) = OpenSession::fold(&self.engine.journal, &parent_id) else { return Ok(()) };
        let mut parent = parent.state.governor().clone();

        let held: HashMap<_, _> = held_items(&parent).collect();
        let conversation = listed.iter().enumerate().filter(|(_, item)| item.kind != ItemKind::System);
        let shared =
            conversation.take_while(|(_, item)| held.get(&item.id).is_some_and(|held| item.is(held)));
        let Some((last, item)) = shared.last() else { return Ok(()) };
        parent.evolve(self.at, &governor_core::Fact::Rewind(Rewind::keeping_edits(item.id.clone())), &[]);
        let Some(edits) = parent.edits_to_inherit(parent_id) else { return Ok(()) };

        let start = HostHistory::new(sent.history[..=last].iter().cloned());
        for (time, mut input) in changes(start, &listed[..=last], own) {
            if let Input::ToolResult(result) = &mut input {
                result.layout = Layout::Fixed;
            }
            self.take_input(time.unwrap_or(self.at), input)?;
        }
        self.add(governor_core::Fact::Inherited(edits.into())).map(drop)
    }
}
