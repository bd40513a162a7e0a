//! How a command ends.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use governor_engine::{Error, JournalError};

pub(crate) type Outcome<T = Status> = Result<T, Failure>;

/// The exit status. Of several, the greatest counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Fine,
    CheckFailed,
    BadInput,
    /// That of the command which `governor run` ran.
    OfCommand(u8),
}

impl Status {
    pub(crate) fn of_check(passed: bool) -> Self {
        if passed { Self::Fine } else { Self::CheckFailed }
    }
}

/// A command that checks nothing is fine once it has ended.
impl From<()> for Status {
    fn from((): ()) -> Self {
        Self::Fine
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Fine => 0,
            Status::CheckFailed => 1,
            Status::BadInput => 2,
            Status::OfCommand(code) => code,
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Host(#[from] governor_hosts::Error),
    #[error("{1}")]
    Other(Status, String),
    /// Whoever reads the output has seen enough.
    #[error("the output is closed")]
    ClosedPipe,
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Self {
        Self::Engine(error.into())
    }
}

impl From<governor_export::Error> for Failure {
    fn from(error: governor_export::Error) -> Self {
        use governor_export::Error::{Engine, Journal, Refused, Unavailable};
        match error {
            Engine(error) => error.into(),
            Journal(error) => error.into(),
            Refused(_) | Unavailable(_) => Self::Other(Status::CheckFailed, error.to_string()),
            other => Self::input(other),
        }
    }
}

impl From<governor_trial::Error> for Failure {
    fn from(error: governor_trial::Error) -> Self {
        match error {
            governor_trial::Error::Journal(error) => Self::Engine(error),
            other => Self::input(other),
        }
    }
}

impl From<governor_import::FileError> for Failure {
    fn from(error: governor_import::FileError) -> Self {
        Self::Other(if error.is_damage { Status::CheckFailed } else { Status::BadInput }, error.to_string())
    }
}

impl Failure {
    pub(crate) fn input(message: impl Display) -> Self {
        Self::Other(Status::BadInput, message.to_string())
    }

    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::input(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn is_full_disk(&self) -> bool {
        matches!(self, Self::Engine(Error::Journal(JournalError::Full)))
    }

    pub(crate) fn of_output(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::input(format_args!("the output cannot be written: {error}")),
        }
    }

    /// Tells the user, and returns the status to exit with.
    pub(crate) fn report(&self, journal: Option<&Path>) -> Status {
        let error = match self {
            Self::ClosedPipe => return Status::Fine,
            Self::Other(status, message) => {
                tell!("error: {message}");
                return *status;
            }
            Self::Host(_) => return Self::input(self).report(journal),
            Self::Engine(error) => error,
        };
        match (error, journal) {
            (Error::Journal(_), Some(path)) => tell!("error: {}: {error}", path.display()),
            _ => tell!("error: {error}"),
        }
        if let Some(hint) = self.hint() {
            tell!("hint: {hint}");
        }
        if error.is_damage() { Status::CheckFailed } else { Status::BadInput }
    }

    /// What the user can do about it.
    pub(crate) fn hint(&self) -> Option<&'static str> {
        let Self::Engine(error) = self else { return None };
        match error {
            Error::Journal(JournalError::Missing) => {
                Some("`governor import PATH` creates it; --journal names another")
            }
            Error::Journal(JournalError::Foreign) => {
                Some("it was left as it is; --journal names another file")
            }
            Error::Journal(JournalError::Full) => Some(
                "delete other files on that disk, or move the journal and its -wal file to another disk and name it in \
             GOVERNOR_JOURNAL. `governor forget` needs free room itself",
            ),
            Error::NotScrubbed(JournalError::Full) => Some(
                "make room on that disk, as much as the journal takes if an earlier release created it; then `governor forget --before 1970-01-02` does it",
            ),
            Error::UnknownSession(_) | Error::AmbiguousSession { .. } => {
                Some("`governor sessions` lists them")
            }
            _ => None,
        }
    }
}
