//! Why the engine refused or failed.

use governor_core::SessionId;
use governor_core::text::MissingText;

use crate::instructions::Cancelled;
use crate::{Damage, JournalError};

/// A failure of the engine. Unless it says otherwise, the failed input left nothing in the journal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The session changed while an engine for another thread was deciding about it.
    #[error("another process wrote to the session at the same time")]
    Overtaken,
    /// The journal cannot be used, or is damaged.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// Text was deleted, but the file could not be rewritten without it.
    #[error("the text is deleted, but traces stay in the file until a later `forget` can rewrite it: {0}")]
    NotScrubbed(JournalError),
    /// An input is malformed, or makes no sense in its session. The message begins with the field.
    #[error("{0}")]
    BadInput(String),
    /// The policies for a starting session could not be read.
    #[error("{0}")]
    BadPolicy(String),
    /// The wait for a callback was cancelled.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    /// A source of project instructions failed.
    #[error("the source of project instructions failed: {0}")]
    Source(#[source] crate::instructions::SourceError),
    /// No session has this id or prefix.
    #[error("the journal has no session {0:?}")]
    UnknownSession(String),
    /// The user has dropped this session.
    #[error(
        "session {0} was dropped with `forget --drop`; `governor import --restore` can read its transcript again"
    )]
    DroppedSession(String),
    /// Several sessions have this prefix.
    #[error("{prefix:?} could be any of {} sessions, such as {} or {}", .ids.len(), .ids[0], .ids[1])]
    AmbiguousSession {
        /// What was given.
        prefix: String,
        /// The two or more that it fits.
        ids: Vec<SessionId>,
    },
    /// The session has no event with this number.
    #[error("session {0} has no event {1}")]
    UnknownEvent(SessionId, u64),
    /// No text has this ref.
    #[error("the journal has no text with the ref {0}: it is mistyped, in another journal, or forgotten")]
    UnknownRef(String),
    /// A session lacks a text that the rules need.
    #[error("session {0} cannot be decided anew: some of its text is forgotten or damaged")]
    Forgotten(SessionId),
    /// An event is undamaged, but this version does not understand it.
    #[error("session {session}, event {seq}: this governor cannot read it ({cause}); a newer one may")]
    Unreadable {
        /// Its session.
        session: SessionId,
        /// Its place.
        seq: u64,
        /// The parser's error.
        cause: serde_json::Error,
    },
}

impl Error {
    /// Whether the journal's content is damaged, as opposed to the file being locked, missing or the like.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Journal(JournalError::Damaged(_) | JournalError::Malformed))
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Journal(damage.into())
    }
}

impl From<MissingText> for Error {
    fn from(MissingText(hash): MissingText) -> Self {
        Self::UnknownRef(hash.short())
    }
}

impl From<governor_shadow::Error> for Error {
    fn from(error: governor_shadow::Error) -> Self {
        Self::BadInput(error.to_string())
    }
}
