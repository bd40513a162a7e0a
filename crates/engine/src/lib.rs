//! The one loop that live use, import and replay share.
//!
//! An [`Engine`] records each input as a fact, lets the pure reducers decide, appends both to the journal in
//! one transaction, and only then answers with effects.
//!
//! ```
//! use governor_core::input::{Ability, Call, Start, ToolResult};
//! use governor_core::{SessionId, Timestamp};
//! use governor_engine::Engine;
//!
//! let mut engine = Engine::in_memory()?;
//! let session = SessionId::from("s1");
//! engine.handle(&session, Timestamp(0), Start::new("my-agent", [Ability::Replace]))?;
//!
//! let file = "fn main() {}\n".repeat(100);
//! let read = |id| ToolResult::new(Call::new(id, "read", serde_json::json!({"path": "main.rs"})), &file);
//! assert_eq!(engine.handle(&session, Timestamp(1), read("first"))?.len(), 0);
//! assert_eq!(engine.handle(&session, Timestamp(2), read("second"))?.len(), 1);
//! assert!(engine.replay(&session)?.is_ok());
//! # Ok::<(), governor_engine::Error>(())
//! ```

pub mod budget;
mod clock;
mod contracts;
mod error;
pub mod git;
mod import;
mod maintenance;
mod old_formats;
mod protocol;
mod recall;
mod records;
mod session;
pub mod sync;

use std::num::NonZeroUsize;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use governor_core::input::Start;
use governor_core::text::TextCache;
use governor_core::{PolicyTable, SessionId};
use governor_models::Catalogue;
use governor_store::Journal;
pub use governor_store::{
    Access, Damage, Error as JournalError, InputRow, Probe, Share, beside, texts_named_in,
};
use lru::LruCache;

pub use clock::now;
pub use contracts::shadow::stored::StoredManifest;
pub use contracts::{instructions, planning};
pub use error::Error;
pub use import::counted::HostTotal;
pub use import::{CountedSession, ImportOutcome, Imported, Recording};
pub use maintenance::Maintenance;
pub use protocol::effect::{Effect, Held};
pub use protocol::{Command, Recall, protocol_schema};
pub use recall::search::Query;
pub use records::Records;
pub use records::builder::BundleBuilder;
pub use records::bundle::{Bundle, BundleError};
pub use records::exchange;
pub use records::forget::{Erasure, Forget, Loss, Selection};
pub use records::history::{GovernedTurn, History};
pub use records::listing::{SessionInfo, Summary};
pub use records::masking::Masking;
pub use records::pending::PendingBill;
pub use records::replay::{Divergence, Replay, Verdict, Verifier};
pub use records::request_events::RequestEvents;
pub use records::retention::{Pruning, Retention};
pub use records::rollup::{BilledRequest, RequestKind, Rollup};
pub use session::event::{
    AnyDecision, Body, Checkout, Event, Fact, Moved, Retried, Searched, StoredAgain, Turn, Workspace,
};
use session::journal_file::JournalFile;
use session::policies::Policies;
pub use session::state::State;
pub use session::transaction::Transaction;

/// How many sessions stay in memory between their inputs.
const OPEN_SESSIONS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// The sessions that this process is governing in a journal.
///
/// The journal is read through [`Records`], whose methods an engine has too, and kept in order through
/// [`Engine::maintenance`]. Any number of engines, in any number of processes, may share a journal and even a session.
pub struct Engine {
    records: Records,
    /// `None` for a journal in memory.
    file: Option<JournalFile>,
    policies: Policies,
    phase: Option<String>,
    budgets: budget::Budgets,
    write_queue: session::transaction::WriteQueue,
    decides_unlocked: bool,
    cache: TextCache,
    open: LruCache<SessionId, session::OpenSession>,
    /// How hosts asked their sessions to start, even where that failed.
    starts: LruCache<SessionId, Start>,
}

impl Deref for Engine {
    type Target = Records;

    fn deref(&self) -> &Records {
        &self.records
    }
}

impl Engine {
    /// Opens the journal at `path`, with the built-in policies.
    pub fn open(path: impl AsRef<Path>, access: Access) -> Result<Self, Error> {
        Self::open_with_progress(path, access, || ())
    }

    /// Likewise. If the journal has to be upgraded, `progress` is called first, and its answer is dropped afterwards.
    pub fn open_with_progress<P>(
        path: impl AsRef<Path>,
        access: Access,
        progress: impl FnOnce() -> P,
    ) -> Result<Self, Error> {
        let mut is_upgraded = false;
        let journal = Journal::open_with_progress(path.as_ref(), access, || {
            is_upgraded = true;
            progress()
        })?;
        let mut engine = Self::over_file((journal, JournalFile::at(path.as_ref(), access)));
        if is_upgraded {
            engine.maintenance().finish_upgrade()?;
        }
        if matches!(access, Access::Create | Access::Existing) {
            // If the journal is still locked or full, the bills go on waiting.
            _ = engine.take_pending_bills();
        }
        Ok(engine)
    }

    /// An engine whose journal lasts as long as it does.
    pub fn in_memory() -> Result<Self, Error> {
        Ok(Self::over(Journal::in_memory()?))
    }

    fn over_file((journal, file): (Journal, JournalFile)) -> Self {
        Self { file: Some(file), ..Self::over(journal) }
    }

    fn over(journal: Journal) -> Self {
        Self {
            records: Records { journal, catalogue: Catalogue::default() },
            file: None,
            policies: Policies::default(),
            phase: None,
            budgets: budget::Budgets::default(),
            write_queue: Arc::default(),
            decides_unlocked: false,
            cache: TextCache::default(),
            open: LruCache::new(OPEN_SESSIONS),
            starts: LruCache::new(OPEN_SESSIONS),
        }
    }

    /// Gives these policies to the sessions that start or resume from now on.
    #[must_use]
    pub fn with_policies(self, policies: PolicyTable) -> Self {
        self.with_policy_lookup(move |_| Ok(policies.clone()))
    }

    /// Asks `lookup` at each start, with the session's folder if it is live and has one.
    #[must_use]
    pub fn with_policy_lookup(
        mut self,
        lookup: impl Fn(Option<&Path>) -> Result<PolicyTable, String> + Send + Sync + 'static,
    ) -> Self {
        self.policies.lookup = Arc::new(lookup);
        self
    }

    /// Asks the lookup before each request too, so that a change of policy reaches a session that is running.
    #[must_use]
    pub fn following_policy_changes(mut self) -> Self {
        self.policies.follows_changes = true;
        self
    }

    /// Lets a session start even if its policy cannot be read. It then gets the last one that could, or else is only
    /// recorded until the policy is mended.
    #[must_use]
    pub fn starting_despite_bad_policy(mut self) -> Self {
        self.policies.start_despite_errors();
        self
    }

    /// Looks models up in this catalogue, in place of the built-in one.
    #[must_use]
    pub fn with_catalogue(mut self, catalogue: Catalogue) -> Self {
        self.records.catalogue = catalogue;
        self
    }

    /// The phase of a session whose start names none.
    #[must_use]
    pub fn with_phase(self, phase: Option<String>) -> Self {
        Self { phase, ..self }
    }
}
