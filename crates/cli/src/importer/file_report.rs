//! What came of reading one file.

use std::fmt::Display;
use std::path::Path;

use governor_core::SessionId;
use governor_engine::{CountedSession, Error, ImportOutcome, Imported, JournalError, SourceRow};

use crate::failure::{Failure, Outcome, Status};
use crate::format::count;
use crate::source_cache::SourceRecord;

/// The first few warnings about a file say what is wrong with it. More would only hide that.
pub(super) const WARNINGS_SHOWN: usize = 20;

pub(super) struct FileReport<'a> {
    pub(super) path: &'a Path,
    pub(super) record: SourceRecord,
    /// What to remember of it, if that has changed.
    pub(super) row: Option<SourceRow>,
    /// The warnings that the user has been given before.
    pub(super) told: Vec<String>,
    /// The sessions that the file had when it was last read.
    pub(super) earlier_sessions: Vec<SessionId>,
    pub(super) counted: Vec<CountedSession>,
    pub(super) outcomes: Vec<Imported>,
    /// One of its sessions was left out, because the user had it forgotten.
    pub(super) has_forgotten: bool,
    pub(super) failures: Vec<Failure>,
    /// A failure of the journal, which ends the import.
    pub(super) fatal: Option<Failure>,
}

impl<'a> FileReport<'a> {
    pub(super) fn of(path: &'a Path) -> Self {
        let (record, row, told, earlier_sessions, counted, outcomes, has_forgotten, failures, fatal) =
            Default::default();
        Self { path, record, row, told, earlier_sessions, counted, outcomes, has_forgotten, failures, fatal }
    }

    /// Fails if the fault is the journal's, and not the file's.
    pub(super) fn add(&mut self, outcome: Result<Imported, Error>) -> Outcome<()> {
        match outcome {
            Ok(imported) => {
                self.warn_of_skipped(&imported.refusals);
                if imported.inputs_beyond > 0 {
                    self.record.warnings.push(format!(
                        "it is shorter than when it was imported: session {} has {} more, and reports include them",
                        imported.session,
                        count(imported.inputs_beyond, "input"),
                    ));
                }
                if imported.would_erase {
                    self.record.warnings.push(format!(
                        "its sender has forgotten text of session {0} that this journal holds, so it is left out; to \
                         take it, first run `governor forget --drop {0}`",
                        imported.session
                    ));
                }
                match imported.outcome {
                    ImportOutcome::Forgotten => self.warn_of_forgotten(&imported.session),
                    _ => self.record.sessions.push(imported.session.clone()),
                }
                self.outcomes.push(imported);
            }
            Err(Error::Journal(JournalError::Damaged(damage))) => {
                self.failures
                    .push(Failure::Other(Status::CheckFailed, format!("{}: {damage}", self.path.display())));
            }
            Err(
                error @ (Error::Journal(JournalError::TooLarge(_))
                | Error::BadInput(_)
                | Error::Unreadable { .. }),
            ) => {
                self.failures.push(Failure::in_file(self.path, error));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    pub(super) fn warn_of_forgotten(&mut self, session: &SessionId) {
        self.has_forgotten = true;
        self.record
            .warnings
            .push(format!("session {session} stays forgotten; `governor import --restore` brings it back"));
    }

    pub(super) fn warn_of_skipped(&mut self, warnings: &[impl Display]) {
        let total = (warnings.len() > 1).then(|| format!("{} skipped in all", warnings.len()));
        self.record
            .warnings
            .extend(warnings.iter().take(WARNINGS_SHOWN).map(ToString::to_string).chain(total));
    }
}
