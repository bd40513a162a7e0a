//! Project instructions for a host that knows nothing of them, as one behind the proxy. They reach the model as a note.

use std::collections::BTreeSet;

use governor_core::calls::Action;
use governor_core::input::Ability;
use governor_core::state::{ItemKind, NoteKind};
use governor_core::text::without_bom;
use governor_core::text::{TextRef, Texts};

use super::disk::Project;
use super::refresh::change;
use super::{Reading, WITHDRAWAL};
use crate::session::transaction::Transaction;
use crate::{Effect, Error, Fact, State};

impl Transaction<'_> {
    /// Reads the `AGENTS.md` files in scope, and adds a note if the model lacks what they say now. `shown` has the texts
    /// of the host's own request. Call it after [`Transaction::announce`].
    ///
    /// A program that is no coding agent may talk to anybody, so it gets the files only if its policy asks for that.
    pub fn note_instructions(&mut self, shown: &[&str], is_coding_agent: bool) -> Result<Vec<Effect>, Error> {
        let state = self.session.state.governor();
        let setup = state.setup();
        let applies = setup.policy.project_instructions.unwrap_or(is_coding_agent)
            && state.is_governed()
            && state.may_edit()
            && setup.can.contains(&Ability::Steer);
        if !applies {
            return Ok(Vec::new());
        }
        // The user may have erased the folder's name.
        let folder = setup.cwd.and_then(|folder| self.texts.get(&folder).ok());
        let Some(folder) = folder else { return Ok(Vec::new()) };

        let mut effects = Vec::new();
        let reading = read(&self.session.state, &Project::new(&folder), shown, self.texts)?;
        if !reading.files.is_empty() {
            effects = self.answer(self.at, None, Fact::InstructionsRead(reading))?;
        }
        if self.session.state.governor().request_takes_text()
            && let Some(text) = missing_note(&self.session.state, self.texts)
        {
            self.add(governor_core::Fact::InstructionsNote { text })?;
        }
        Ok(effects)
    }
}

/// The files that have changed, or that the latest results have brought into scope.
fn read(state: &State, project: &Project, shown: &[&str], texts: &mut Texts<'_>) -> Result<Reading, Error> {
    let mut in_scope = BTreeSet::from_iter(state.instructions.paths_in_scope(texts)?);
    let latest = state.governor().items().iter().rev().take_while(|item| item.kind != ItemKind::Assistant);
    for call in latest.filter_map(|item| item.origin.as_ref()).filter(|call| !call.is_error) {
        let input = texts.get_json(&call.input).unwrap_or_default();
        let action = Action::of(&state.governor().setup().policy, &call.tool, &input);
        in_scope.extend(action.paths().flat_map(|path| project.governing(path.as_str())));
    }
    let mut files = Vec::new();
    for path in in_scope {
        let recorded = state.instructions.files.get(&TextRef::of(path.as_str()).sha256);
        let now = project.read(&path).ok().flatten();
        let mut given = recorded.and_then(|file| texts.get(&file.given?).ok()).map(|text| text.to_string());
        // Only a change is looked for in the request, so that a note which has gone out is not taken back.
        if now.as_deref().map(TextRef::of) != recorded.and_then(|file| file.text) {
            let before = recorded.and_then(|file| texts.get(&file.text?).ok()).unwrap_or_default();
            given = now.filter(|now| shown.iter().any(|text| is_copy(text, now, &before))).or(given);
        }
        files.extend(change(state, project, &path, given.as_ref(), texts));
    }
    Ok(Reading { call: None, parent: None, files })
}

/// Whether `text` has every line of a file as it is `now`, and none that it only had `before`. Hosts put their own
/// words around a file, and numbers before its lines.
fn is_copy(text: &str, now: &str, before: &str) -> bool {
    let lines = |file| without_bom(file).lines().map(str::trim);
    lines(now).all(|line| text.contains(line))
        && lines(before).all(|line| now.contains(line) || !text.contains(line))
}

/// The note that the model lacks. A condensing takes the last one away, and so makes it due again.
fn missing_note(state: &State, texts: &mut Texts<'_>) -> Option<TextRef> {
    let latest = state.governor().items().iter().rfind(|item| item.note == Some(NoteKind::Instructions));
    let wanted = state.instructions.wanted.map(|snapshot| snapshot.text);
    let wanted = wanted.or_else(|| latest.map(|_| TextRef::of(WITHDRAWAL)))?;
    (latest.and_then(|note| note.text) != Some(wanted))
        .then(|| if state.instructions.wanted.is_some() { wanted } else { texts.put(WITHDRAWAL) })
}
