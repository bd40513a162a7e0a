//! What can be wrong with a journal.

use std::io;

use rusqlite::{ErrorCode, ffi};

/// Why the journal could not be read or written. Nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no file, and none was to be created.
    #[error("the journal does not exist yet")]
    Missing,
    /// The file is something else.
    #[error("the file is not a governor journal")]
    Foreign,
    /// A later version wrote the file.
    #[error("the journal has format {found}, and this governor reads up to {known}: upgrade it")]
    Newer {
        /// The file's format.
        found: u32,
        /// The newest that this version knows.
        known: u32,
    },
    /// Another process held the lock for too long.
    #[error("the journal is locked by another process")]
    Locked,
    /// There is no room.
    #[error("the disk that holds the journal is full")]
    Full,
    /// The file or its folder cannot be opened or written.
    #[error("the journal cannot be opened or written: check the path, and the permissions of its folder")]
    Denied,
    /// SQLite finds the file malformed.
    #[error("the journal file is damaged or cut off")]
    Malformed,
    /// A hash does not hold.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// A text is larger than [`crate::MAX_TEXT_BYTES`].
    #[error("a text of {0} bytes is over the limit of {limit} MiB", limit = crate::MAX_TEXT_BYTES >> 20)]
    TooLarge(usize),
    /// Any other failure of the disk or of SQLite.
    #[error("the journal cannot be used: {0}")]
    Io(#[source] io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Io(error),
        }
    }
}

/// A place where the journal is not as it was written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// An event does not fit its chain.
    #[error("session {session}, event {seq}: {problem}")]
    Event {
        /// Its session.
        session: String,
        /// Its place in the session.
        seq: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// A text does not match its hash. Holds the text's ref.
    #[error("text {0} does not match its hash")]
    Text(String),
}

impl Damage {
    /// Damage to one event.
    pub fn at(session: &str, seq: u64, problem: impl ToString) -> Self {
        Self::Event { session: session.to_owned(), seq, problem: problem.to_string() }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error,
        };
        // SQLite reports a full disk in these ways too, and so a quota or a limit on a file's size.
        let is_out_of_room = error.sqlite_error().is_some_and(|error| {
            matches!(
                error.extended_code.get(),
                ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_SHMOPEN | ffi::SQLITE_IOERR_WRITE
            )
        });
        match (error.sqlite_error_code(), &error) {
            _ if is_out_of_room => Self::Full,
            (Some(ErrorCode::NotADatabase), _) => Self::Foreign,
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => Self::Locked,
            (Some(ErrorCode::DiskFull), _) => Self::Full,
            (Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied), _) => {
                Self::Denied
            }
            (Some(ErrorCode::DatabaseCorrupt), _)
            | (
                _,
                FromSqlConversionFailure(..)
                | IntegralValueOutOfRange(..)
                | InvalidColumnType(..)
                | Utf8Error(..),
            ) => Self::Malformed,
            _ => Self::Io(io::Error::other(error)),
        }
    }
}
