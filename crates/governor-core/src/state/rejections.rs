//! What the provider's answers show about the edits.
//!
//! After a rejection, edits are *suspended*. If the request then succeeds they are *withdrawn*, and if not they are
//! *reinstated*. All of this follows from the journal, so a restart at any point changes nothing.

use serde::{Deserialize, Serialize};

use super::State;
use crate::decision::{Reason, Suspension};
use crate::edit::{Change, Edit, EditStatus};
use crate::input::Rejected;
use crate::units::ItemNo;

/// A server's error may pass by itself, and so many in a row can meet new edits by chance.
const OUTAGES_BY_CHANCE: u32 = 2;

/// The rejections since the provider's last reply.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rejections {
    /// How often it has called the request invalid.
    pub invalid: u32,
    /// How often it has failed without giving a reason.
    pub server_errors: u32,
    /// It has called the request too long.
    pub too_long: bool,
    pub size_test: SizeTest,
    /// The rejection at which edits were suspended, if some are.
    pub suspended_at: Option<ItemNo>,
    /// The request at which the governor went back to the host's own history, if the provider has yet to take that.
    pub restored_at: Option<ItemNo>,
}

/// Whether a smaller request has been tried, after a rejection that did not name the size as its cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SizeTest {
    #[default]
    NotTried,
    /// It began with this rejection.
    Running(ItemNo),
    /// The smaller request was rejected too.
    RuledOut,
}

impl Rejections {
    /// Whether the next request must be smaller than the last.
    pub(crate) fn demand_smaller_request(&self) -> bool {
        self.too_long || matches!(self.size_test, SizeTest::Running(_))
    }

    pub(super) fn record(&mut self, rejected: Rejected) {
        if rejected.too_long {
            // Without its edits the request was longer than it need be.
            self.too_long |= self.suspended_at.is_none();
        } else if rejected.server_error {
            self.server_errors += 1;
        } else {
            self.invalid += 1;
        }
    }
}

impl State {
    /// Whether the rules may make a new edit.
    pub fn may_edit(&self) -> bool {
        self.is_on() && self.provider_takes_edits()
    }

    pub(crate) fn provider_takes_edits(&self) -> bool {
        !self.edit_was_rejected && !self.has_suspended_edits()
    }

    /// Whether some edits are left out of the next request, to learn whether they caused a rejection.
    pub fn has_suspended_edits(&self) -> bool {
        self.rejections.suspended_at.is_some()
    }

    /// Whether the provider rejected an edit, so that no more are made.
    pub fn edit_was_rejected(&self) -> bool {
        self.edit_was_rejected
    }

    /// Whether the provider has rejected the latest request, and the rules may make a smaller one of it.
    pub fn needs_smaller_request(&self) -> bool {
        self.rejections.demand_smaller_request()
    }

    pub(super) fn suspend_edits(&mut self, suspension: Suspension) {
        let since = self.now;
        let is_suspect = |edit: &Edit| match edit.status {
            // Without that edit, the reasoning would be invalid for certain.
            EditStatus::Sent => {
                suspension.all.is_some() || !matches!(edit.change, Change::RemoveReasoning { .. })
            }
            EditStatus::Accepted => suspension.all.is_some(),
            _ => false,
        };
        self.rejections.suspended_at = Some(since);
        self.context.set_status(|edit| {
            is_suspect(edit)
                .then_some(EditStatus::Suspended { since, was_accepted: edit.status == EditStatus::Accepted })
        });
    }

    pub(super) fn reinstate_edits(&mut self) {
        let Some(suspended_at) = self.rejections.suspended_at.take() else { return };
        self.context.set_status_everywhere(|edit| match edit.status {
            EditStatus::Suspended { was_accepted: true, .. } => Some(EditStatus::Accepted),
            EditStatus::Suspended { was_accepted: false, .. } => Some(EditStatus::Sent),
            // It only made the request without the other edits valid.
            EditStatus::Sent if edit.made_at >= suspended_at => {
                Some(EditStatus::Withdrawn { seen_until: ItemNo(0) })
            }
            _ => None,
        });
    }

    /// Puts the edits back in force that were taken back for a request which has turned out too long.
    pub(super) fn cancel_restoration(&mut self) {
        let Some(restored_at) = self.rejections.restored_at.take() else { return };
        let taken_back = EditStatus::Withdrawn { seen_until: restored_at };
        self.context.set_status(|edit| (edit.status == taken_back).then_some(EditStatus::Accepted));
    }

    /// Takes back the condensing that was made to learn whether the request was too long.
    pub(super) fn end_size_test(&mut self) {
        if let SizeTest::Running(since) =
            std::mem::replace(&mut self.rejections.size_test, SizeTest::RuledOut)
        {
            self.withdraw_edits_after(since);
        }
    }

    /// Records that the provider has finished a reply to the request as it was sent.
    pub(super) fn settle_edits(&mut self) {
        let rejections = std::mem::take(&mut self.rejections);
        if rejections.suspended_at.is_some() {
            self.server_errors_passed += u32::from(rejections.invalid == 0);
            let is_suspended = |edit: &Edit| matches!(edit.status, EditStatus::Suspended { .. });
            for edit in self.context.edits().iter().filter(|edit| is_suspended(edit)) {
                // A gateway that only rejects the cache's settings can still take every other edit.
                let is_proven =
                    |coincidences: u32| rejections.invalid > 0 || self.server_errors_passed > coincidences;
                if edit.change.changes_text() {
                    self.edit_was_rejected |= is_proven(OUTAGES_BY_CHANCE);
                } else if is_proven(1) {
                    self.caching.stopped = Some(Reason::Rejected);
                }
            }
            let now = self.now;
            self.context.set_status_everywhere(|edit| is_suspended(edit).then(|| edit.status.withdrawn(now)));
            self.window.record_edit();
        } else if self.context.unanswered_edits().any(|edit| edit.change.changes_text()) {
            self.server_errors_passed = 0;
        }
        if self.is_governed() {
            self.context.accept_edits();
        }
    }
}
