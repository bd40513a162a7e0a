//! Reads the instruction files from disk, and journals each change that it finds.

use std::collections::{BTreeMap, BTreeSet};

use governor_core::ItemId;
use governor_core::input::{Message, Role};
use governor_core::instructions::{InstructionPath, Provenance};
use governor_core::policy::ToolKind;
use governor_core::text::{TextRef, Texts};
use serde_json::Value;

use super::disk::Project;
use super::{Due, FileState, Reading, Refresh, SnapshotRef, Standing, Supplied, publish};
use crate::session::transaction::Transaction;
use crate::{AnyDecision, Effect, Error, Fact, State};

/// Files to read, with the call that touched their folder and that call's parent.
type FilesToRead = (Option<ItemId>, Option<ItemId>, Vec<InstructionPath>);

impl Transaction<'_> {
    /// Appends nothing if nothing has changed.
    pub(crate) fn refresh_instructions(
        &mut self,
        key: Option<String>,
        refresh: &Refresh,
    ) -> Result<Vec<Effect>, Error> {
        let governor = self.session.state.governor();
        let mut effects = Vec::new();
        if !governor.is_on() || governor.setup().policy.project_instructions == Some(false) {
            return Ok(effects);
        }
        let supplied =
            refresh.snapshot.as_ref().map(|own| own.as_ref().map(validated).transpose()).transpose()?;
        if supplied.is_none() {
            for reading in readings(&self.session.state, refresh, self.texts)? {
                effects.extend(self.answer(self.at, None, Fact::InstructionsRead(reading))?);
            }
        }
        let Self { session, texts, at, .. } = self;
        let governor = session.state.governor();
        let tracking = &session.state.instructions;
        if !governor.is_governed() {
            return Ok(effects);
        }

        let supplied = supplied.map(|own| own.map(|(text, files)| SnapshotRef::put(text, &files, texts)));
        let due = Due { stored: newly_stored(&session.state, refresh, texts), supplied };
        if !due.stored.is_empty() || supplied.is_some() || publish(governor, tracking, &due, texts)?.is_some()
        {
            let turn = session.take_turn(*at, key, Fact::InstructionsDue(due), texts)?;
            effects.extend(session.state.effects(&turn, texts)?);
            // It joins the context like any other message, so that the rules and the reports see it.
            if let [AnyDecision::InstructionsPublished(published)] = &turn.decisions[..] {
                let message =
                    Message::new(Role::System, &*texts.get(&published.text)?).named(published.item.clone());
                self.take_input(self.at, message.into())?;
            }
        }
        Ok(effects)
    }
}

fn validated(Supplied { text, source }: &Supplied) -> Result<(&str, Provenance), Error> {
    let refused = |problem: String| Error::BadInput(format!("snapshot.{problem}"));
    match Provenance::of_source(source).map_err(|error| refused(error.to_string()))? {
        None => Err(refused("source.type: must be \"project-instructions\"".into())),
        Some(_) if text.is_empty() => Err(refused("text: is empty".into())),
        Some(provenance) => Ok((text, provenance)),
    }
}

fn newly_stored(state: &State, refresh: &Refresh, texts: &mut Texts<'_>) -> BTreeMap<ItemId, Standing> {
    let mut news = BTreeMap::new();
    for stored in &refresh.stored {
        let (standing, text): (fn(TextRef) -> Standing, _) = match Provenance::of_source(&stored.source) {
            Ok(Some(provenance)) => (Standing::Snapshot, Some(provenance.to_source().to_string())),
            Ok(None) => (|_| Standing::Withdrawal, None),
            Err(problem) => (Standing::Refused, Some(problem.to_string())),
        };
        let standing = standing(TextRef::of(text.as_deref().unwrap_or_default()));
        if state.instructions.messages.get(&stored.item) != Some(&standing) {
            text.map(|text| texts.put(&text));
            news.insert(stored.item.clone(), standing);
        }
    }
    news
}

/// What differs from the record: first among the files already in scope, then for each result in order.
fn readings(state: &State, refresh: &Refresh, texts: &mut Texts<'_>) -> Result<Vec<Reading>, Error> {
    let no_root = || Error::BadInput("cwd: the session's start gave none, so it has no project".into());
    let project = Project::new(&texts.get(&state.governor().setup().cwd.ok_or_else(no_root)?)?);
    let given: BTreeMap<_, _> = refresh
        .given
        .iter()
        .filter_map(|(file, text)| Some((project.instruction_path(file)?, text)))
        .collect();

    let mut in_scope = state.instructions.paths_in_scope(texts)?;
    in_scope.splice(1..1, given.keys().cloned());
    let stored = refresh.stored.iter().filter_map(|stored| Provenance::of_source(&stored.source).ok()?);
    in_scope.extend(stored.flat_map(|provenance| provenance.files().to_vec()));

    let mut seen = BTreeSet::new();
    let mut readings = Vec::new();
    for (call, parent, paths) in
        [(None, None, in_scope)].into_iter().chain(touched(state, refresh, &project, texts))
    {
        let unseen = paths.into_iter().filter(|path| seen.insert(path.clone()));
        let files: Vec<_> = unseen
            .filter_map(|path| change(state, &project, &path, given.get(&path).copied(), texts))
            .collect();
        if !files.is_empty() {
            readings.push(Reading { call, parent, files });
        }
    }
    Ok(readings)
}

/// Going through the whole context needs no cursor, and notices a file that appears in a folder touched earlier.
fn touched(state: &State, refresh: &Refresh, project: &Project, texts: &mut Texts<'_>) -> Vec<FilesToRead> {
    let policy = &state.governor().setup().policy;
    let takes_path = |tool: &str| matches!(policy.kind_of(tool), ToolKind::Read | ToolKind::Edit);
    let paths = |tool: &str, input: &Value| Some(project.governing(policy.subject_of(tool, input)?));

    let results = state.governor().items().iter().filter_map(|item| {
        let origin = item.origin.as_ref().filter(|origin| !origin.is_error && takes_path(&origin.tool))?;
        Some((item.id.clone(), None, paths(&origin.tool, &texts.get_json(&origin.input).ok()?)?))
    });
    let nested = refresh.nested.iter().filter(|nested| takes_path(&nested.tool)).filter_map(|nested| {
        Some((Some(nested.call.clone()), Some(nested.parent.clone()), paths(&nested.tool, &nested.input)?))
    });
    results.chain(nested).collect()
}

/// The state of a file, if that is not what was recorded.
pub(super) fn change(
    state: &State,
    project: &Project,
    path: &InstructionPath,
    given: Option<&String>,
    texts: &mut Texts<'_>,
) -> Option<FileState> {
    let (text, given, skipped) = match project.read(path) {
        Ok(text) => (text, given, None),
        // The host's copy stands: the file is not known to have changed.
        Err(skipped) => (None, None, Some(skipped)),
    };
    let file = |name: &mut dyn FnMut(&str) -> TextRef| FileState {
        path: name(path.as_str()),
        text: text.as_deref().map(&mut *name),
        given: given.map(|text| name(text)),
        skipped,
    };
    let now = file(&mut TextRef::of);
    let absent = FileState { path: now.path, text: None, given: None, skipped: None };
    let recorded = state.instructions.files.get(&now.path.sha256).unwrap_or(&absent);
    (now != *recorded).then(|| file(&mut |text| texts.put(text)))
}
