//! A session whose history is a copy of its parent's begins with its parent's edits.
//!
//! Without them, the copy would miss the prompt cache, could be larger than the window, and would hold reasoning that
//! is bound to another history.

use foldhash::HashMap;
use governor_core::input::{Layout, Mode, Rewind};
use governor_core::state::ItemKind;
use governor_core::text::Texts;
use governor_core::{Input, Timestamp};

use super::compare::{Listed, held_items};
use super::{HostHistory, changes};
use crate::session::OpenSession;
use crate::{Engine, Error, Fact};

impl Engine {
    /// If this is the first history of a fork, journals the part that its parent has too, and the parent's edits of it.
    pub(super) fn follow_parent(
        &self,
        sent: &HostHistory,
        listed: &[Listed],
        session: &mut OpenSession,
        at: Timestamp,
        texts: &mut Texts<'_>,
    ) -> Result<(), Error> {
        let own = session.state.governor();
        let is_copy = own.setup().mode == Mode::Govern
            && own.history().next().is_none()
            && listed.iter().any(|item| item.kind == ItemKind::Assistant);
        let Some(parent_id) = own.setup().parent.clone().filter(|_| is_copy) else { return Ok(()) };
        // A parent that cannot be read must not stop its fork.
        let Ok(parent) = OpenSession::fold(&self.journal, &parent_id) else { return Ok(()) };
        let mut parent = parent.state.governor().clone();

        let held: HashMap<_, _> = held_items(&parent).collect();
        let conversation = listed.iter().enumerate().filter(|(_, item)| item.kind != ItemKind::System);
        let shared =
            conversation.take_while(|(_, item)| held.get(&item.id).is_some_and(|held| item.is(held)));
        let Some((last, item)) = shared.last() else { return Ok(()) };
        parent.evolve(at, &governor_core::Fact::Rewind(Rewind::keeping_edits(item.id.clone())), &[]);
        let Some(edits) = parent.edits_to_inherit(parent_id) else { return Ok(()) };

        let start = HostHistory::new(sent.history[..=last].iter().cloned());
        for (time, mut input) in changes(start, &listed[..=last], own) {
            if let Input::ToolResult(result) = &mut input {
                result.layout = Layout::Fixed;
            }
            self.take_input(input, session, time.unwrap_or(at), texts)?;
        }
        let inherited = Fact::Governor(governor_core::Fact::Inherited(edits.into()));
        session.take_turn(at, None, inherited, texts).map(drop)
    }
}
