//! Recording where a live session works, and on which git branch.

use std::path::Path;

use super::event::{Checkout, Moved, Workspace};
use super::transaction::Transaction;
use crate::git::{GitStatus, WorkTree};
use crate::{Error, Fact};

impl Transaction<'_> {
    /// Records where the agent was started.
    pub fn record_workspace(
        &mut self,
        folder: &str,
        home: &str,
        git: Option<GitStatus>,
    ) -> Result<(), Error> {
        let root =
            WorkTree::around(Path::new(folder)).map(|tree| self.texts.put(&tree.root().to_string_lossy()));
        let workspace = Workspace { root, folder: self.texts.put(folder), home: self.texts.put(home), git };
        self.add(Fact::Workspace(workspace)).map(drop)
    }

    /// Records that the model reads this note once its requests no longer go through a replay's translation of paths.
    pub fn record_move(&mut self, note: &str) -> Result<(), Error> {
        let note = self.texts.put(note);
        self.add(Fact::Moved(Moved { note })).map(drop)
    }

    /// Tells the model that the project has moved, if that is still due. The history that it gets from now on has other
    /// paths than the one that its reasoning is bound to.
    pub fn tell_of_move(&mut self) -> Result<(), Error> {
        let Some(text) = self.session.state.untold_move else { return Ok(()) };
        self.record_other_view()?;
        self.add(governor_core::Fact::Hint { text }).map(drop)
    }

    /// Records the branch of the session's folder, if a request has just been added and the branch has changed.
    pub(super) fn follow_checkout(&mut self) -> Result<(), Error> {
        let state = &self.session.state;
        let has_request = self.session.unsaved.iter().any(|event| event.kind == "request");
        let Some(folder) = state.governor().setup().cwd else { return Ok(()) };
        if !has_request {
            return Ok(());
        }
        let tree = self.texts.get(&folder).ok().and_then(|folder| WorkTree::around(Path::new(&*folder)));
        let Some(name) = tree.and_then(|tree| tree.branch()) else { return Ok(()) };
        if state.branch != Some(governor_core::text::TextRef::of(&name)) {
            let branch = self.texts.put(&name);
            self.add(Fact::Checkout(Checkout { branch }))?;
        }
        Ok(())
    }
}
