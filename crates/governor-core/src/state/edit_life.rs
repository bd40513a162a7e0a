//! Which edits the provider has accepted, and which are left out to find the cause of a rejection.
//!
//! An edit is *sent* with the request for which it was decided. A finished reply *accepts* it. After a rejection it is
//! *suspended*: if the request then succeeds, the edit is *withdrawn*, and if not, it is *reinstated*. All of this
//! follows from the journal, so a restart at any point changes nothing.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Item, ItemKind, NoteKind, State};
use crate::decision::{Restoration, Suspension};
use crate::fact::InheritedEdits;
use crate::ids::SessionId;
use crate::input::{Ability, Mode};
use crate::text::TextRef;
use crate::units::ItemNo;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EditLife {
    /// The provider has accepted the edits up to this fact.
    pub accepted_until: ItemNo,
    /// No edit is newer than this fact. It spares each reply of a long history a look at all the items before it.
    pub none_after: ItemNo,
    pub suspension: Option<Suspension>,
    /// How often the provider has rejected a request since its last reply, other than for its size.
    pub rejections: u32,
    /// Since its last reply, the provider has said that a request is too long.
    pub too_long: bool,
    /// An edit was the cause of a rejection, so no more are made.
    pub stopped: bool,
    /// The model has replied in shadow mode, where it saw none of the earlier edits.
    pub ran_unedited: bool,
    /// The session is a fork that has had no reply yet. The prompt cache holds its history as the parent sent it.
    pub just_forked: bool,
}

impl State {
    /// Whether the rules may make a new edit.
    pub fn may_edit(&self) -> bool {
        self.is_on() && !self.edits.stopped && self.edits.suspension.is_none()
    }

    /// Whether some edits are left out of the next request, to learn whether they caused a rejection.
    pub fn has_suspended_edits(&self) -> bool {
        self.edits.suspension.is_some()
    }

    /// Whether the provider rejected an edit, so that no more are made.
    pub fn edit_was_rejected(&self) -> bool {
        self.edits.stopped
    }

    /// Whether the governor has changed anything in the request after the fact `since`.
    pub(crate) fn is_edited_since(&self, since: ItemNo) -> bool {
        (since < self.edits.none_after && self.context.is_edited_since(since))
            || (self.cache_seconds().is_some() && self.lifetime.changed_since(since))
    }

    /// The state whose context the next request has. It lacks the edits that are suspended.
    pub fn as_sent(&self) -> Cow<'_, Self> {
        let Some(suspension) = self.edits.suspension else { return Cow::Borrowed(self) };
        let mut sent = self.clone();
        sent.withdraw(suspension);
        Cow::Owned(sent)
    }

    /// The edits for a fork of this session, which is named `id`, to take over. `None` if there are none.
    pub fn edits_to_inherit(&self, id: SessionId) -> Option<InheritedEdits> {
        let edits = self.as_sent().context.edits_to_inherit(id);
        let has_any = self.context.is_edited_since(ItemNo(0)) || !edits.without_reasoning.is_empty();
        (has_any && self.is_governed()).then_some(edits)
    }

    /// Records that the provider has finished a reply to the request as it was sent.
    pub(super) fn accept_edits(&mut self) {
        let suspension = self.edits.suspension;
        // A gateway that only rejects the cache's settings can still take every other edit.
        let since =
            suspension.map(|suspension| suspension.all.map_or(self.edits.accepted_until, |_| ItemNo(0)));
        let changed_text = since.is_some_and(|since| self.context.is_edited_since(since));
        self.lifetime.refused |= since.is_some_and(|since| self.lifetime.changed_since(since));
        suspension.into_iter().for_each(|suspension| self.withdraw(suspension));
        let is_shadow = self.setup.mode == Mode::Shadow;
        self.edits = EditLife {
            accepted_until: self.now,
            stopped: self.edits.stopped || changed_text,
            ran_unedited: is_shadow && self.before_shadow_mode.was_edited,
            ..EditLife::default()
        };
    }

    fn withdraw(&mut self, suspension: Suspension) {
        match suspension.all {
            Some(restoration) => {
                self.lifetime.undo_since(ItemNo(0));
                if self.context.is_edited_since(ItemNo(0)) {
                    self.restore(restoration);
                }
            }
            None => {
                self.context.undo_edits_since(self.edits.accepted_until);
                self.lifetime.undo_since(self.edits.accepted_until);
            }
        }
    }

    pub(super) fn restore(&mut self, Restoration { drops_reasoning, go_on, .. }: Restoration) {
        self.context.restore(drops_reasoning, self.setup.can(Ability::RestoreCondensed));
        self.add_note(NoteKind::GoOn, go_on);
        self.window.record_edit();
        self.edits.ran_unedited = false;
    }

    pub(super) fn add_note(&mut self, kind: NoteKind, text: Option<TextRef>) {
        if text.is_some() {
            self.context.push(Item { note: Some(kind), ..self.item(ItemKind::Note, text) });
        }
    }
}
