//! Recording which git branch a live session works on.

use std::path::Path;

use super::event::Checkout;
use super::transaction::Transaction;
use crate::git::WorkTree;
use crate::{Error, Fact};

impl Transaction<'_> {
    /// Records the branch of the session's folder, if a request has just been added and the branch has changed.
    pub(super) fn follow_checkout(&mut self) -> Result<(), Error> {
        let state = &self.session.state;
        let has_request = self.session.unsaved.iter().any(|event| event.kind == "request");
        let Some(folder) = state.governor().setup().cwd.filter(|_| has_request) else { return Ok(()) };
        let tree = self.texts.get(&folder).ok().and_then(|folder| WorkTree::around(Path::new(&*folder)));
        let Some(name) = tree.and_then(|tree| tree.branch()) else { return Ok(()) };
        if state.branch != Some(governor_core::text::TextRef::of(&name)) {
            let branch = self.texts.put(&name);
            self.add(Fact::Checkout(Checkout { branch }))?;
        }
        Ok(())
    }
}
