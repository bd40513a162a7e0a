//! Running an import behind a progress bar, and telling the user what came of it.

use std::path::{Path, PathBuf};

use governor_core::SessionId;
use governor_engine::{Access, Error, JournalError};
use governor_import::{Import, Imports, Purpose, counted_files};

use crate::app::App;
use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::terminal::progress_bar;

pub(crate) fn import(app: &App, import: &Import, paths: &[PathBuf]) -> Outcome<(Imports, Status)> {
    // An older journal is upgraded here, where the user can be told. The import itself reports any problem with it.
    _ = app.open(Access::Existing);
    let bar = progress_bar("reading   {bar:30} {pos}/{len} files", 0);
    let imports = import.run(app.journal_path()?, paths, |files| {
        bar.set_length(files as u64);
        bar.inc(1);
    });
    bar.finish_and_clear();

    let mut imports = imports?;
    for (path, warning) in imports.warnings.iter() {
        tell!("warning: {}: {warning}", path.display());
    }
    let mut status =
        imports.failures.drain(..).map(|error| app.report(&error.into())).max().unwrap_or_default();
    if imports.unrelated > 0 {
        tell!("note: passed over {} with no transcript", count(imports.unrelated, "JSON file"));
    }
    if imports.passed_over > 0 && !import.in_usual_folders {
        tell!("note: passed over {} of other kinds", count(imports.passed_over, "file"));
    }
    if let Some(failure) = imports.journal_failure.take().map(Failure::from) {
        if !failure.is_full_disk() || import.purpose == Purpose::Import || imports.sessions.is_empty() {
            return Err(failure);
        }
        status = status.max(app.report(&failure));
        tell!("warning: the report has only what the journal held already");
    }
    if imports.sessions.is_empty()
        && !imports.has_forgotten
        && status == Status::Fine
        && !import.in_usual_folders
    {
        return Err(bad_input!("there is no session in what was named"));
    }
    Ok((imports, status))
}

/// Imports the transcripts into the journal, if one of their sessions is `wanted`.
pub(crate) fn import_counted(app: &App, wanted: impl Fn(&SessionId) -> bool) -> Outcome<()> {
    let import_wanted = || {
        let files = counted_files(&app.journal_path()?)?.into_iter();
        let paths: Vec<_> = files
            .filter(|(_, sessions)| sessions.is_empty() || sessions.iter().any(&wanted))
            .map(|(path, _)| path)
            .collect();
        if !paths.is_empty() {
            tell!("note: importing {} that `audit --by` only counted", count(paths.len(), "file"));
            import(app, &Import { policies: governor_hosts::policies(), ..Import::default() }, &paths)?;
        }
        Ok(())
    };
    match import_wanted() {
        Err(Failure::Engine(Error::Journal(JournalError::Denied | JournalError::Full))) => {
            tell!(
                "warning: the journal cannot be written, so it has only the cost of the transcripts that were counted",
            );
            Ok(())
        }
        outcome => outcome,
    }
}

/// A transcript, and the folder of the same name in which Claude Code keeps those of its sub-agents.
pub(crate) fn with_sub_agents(transcript: &Path) -> Vec<PathBuf> {
    let folder = transcript.with_extension("").join("subagents");
    std::iter::once(transcript.to_owned()).chain(folder.is_dir().then_some(folder)).collect()
}
