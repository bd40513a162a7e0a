//! Histories whose texts have been erased. What the user had forgotten stays erased, and what was pruned is stored again.

use governor_core::input::Compacted;
use governor_core::state::ItemKind;

use super::compare::Listed;
use super::wire::{HostHistory, ItemContent};
use crate::Error;
use crate::records::copies::reply_fingerprint;
use crate::session::event::StoredAgain;
use crate::session::transaction::Transaction;

impl Transaction<'_> {
    /// If a new session's history is a copy of a forgotten one, journals that part without its texts.
    pub(super) fn take_forgotten_part(&mut self, sent: &HostHistory, listed: &[Listed]) -> Result<(), Error> {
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
        self.take_seen_part(sent, listed, end)?;
        self.texts.discard_unsaved();
        self.add(crate::Fact::Forgotten { pruned: false }).map(drop)
    }

    /// Stores the texts of a pruned session that goes on. Otherwise they would leave the context with no way back.
    pub(super) fn store_pruned_texts(&mut self, sent: &HostHistory) -> Result<(), Error> {
        if !self.session.state.awaits_its_texts() || sent.after.is_some() {
            return Ok(());
        }
        let mut texts = Vec::new();
        for item in &sent.history {
            let input = match item.content.clone() {
                ItemContent::Message(message) => message.into(),
                ItemContent::ToolResult(result) => result.into(),
                ItemContent::Summary { text, .. } => Compacted::new(text, []).into(),
            };
            texts.extend(self.record(input)?.item_texts());
        }
        self.add(crate::Fact::StoredAgain(StoredAgain { texts })).map(drop)
    }
}
