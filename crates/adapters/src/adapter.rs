//! What a host has to say about itself.

use std::io::Read;
use std::path::PathBuf;

use governor_core::input::Mode;
use governor_core::{SessionId, Timestamp};
use governor_engine::Engine;
use serde_json::Value;

use crate::environment::{Environment, Error};
use crate::launch::Launch;
use crate::program::Program;

/// One coding agent.
pub trait Adapter: Sync {
    /// Its name in commands and in the journal.
    fn name(&self) -> &'static str;

    /// The name of its executable.
    fn program(&self) -> &'static str {
        self.name()
    }

    /// Points it at the proxy for one run, and gives it the recall tool, without editing any of its files.
    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error>;

    /// Who sent this request, if it was this host.
    fn identify(&self, _request: &IncomingRequest<'_>) -> Option<Caller> {
        None
    }

    /// How `governor install` connects it, if it can.
    fn installer(&self) -> Option<&dyn Installer> {
        None
    }

    /// How `governor hook` answers it, if it has hooks.
    fn hooks(&self) -> Option<&dyn Hooks> {
        None
    }
}

/// What an adapter may know of a request to the proxy.
pub struct IncomingRequest<'a> {
    /// Looks up a header by its lower-case name. An empty one counts as absent.
    pub header: &'a dyn Fn(&str) -> Option<&'a str>,
    /// The request offers the model at least one tool.
    pub has_tools: bool,
}

impl IncomingRequest<'_> {
    pub(crate) fn is_from(&self, user_agent: &str) -> bool {
        (self.header)("user-agent").is_some_and(|agent| agent.starts_with(user_agent))
    }
}

/// Who sent a request to the proxy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    /// The host's name.
    pub host: &'static str,
    /// The session, if the request names one.
    pub session: Option<SessionId>,
    /// The session that spawned it.
    pub parent: Option<SessionId>,
    /// The host made the request for itself, as for a title or a summary.
    pub is_side_request: bool,
    /// The model finds some of its tools by searching, so the request may not list the recall tool.
    pub defers_tools: bool,
}

impl Caller {
    pub(crate) fn new(adapter: &dyn Adapter) -> Self {
        Self {
            host: adapter.name(),
            session: None,
            parent: None,
            is_side_request: false,
            defers_tools: false,
        }
    }
}

/// Edits the one file that makes a host run the governor. Errors are causes, without the file's name.
pub trait Installer {
    /// The file, for the user or for the project in the current folder.
    fn path(&self, environment: &Environment, for_project: bool) -> PathBuf;

    /// How the governor is installed in a file with this text, if it is.
    fn installed(&self, file: &str) -> Result<Option<Installed>, String>;

    /// What the file should become.
    fn install(&self, file: &str, wanted: &Wanted<'_>) -> Result<Plan, String>;

    /// The file without the governor; `None` if nothing would be left of it.
    fn uninstall(&self, file: &str) -> Result<Option<String>, String>;

    /// Whether the file holds the user's own settings too.
    fn shares_file(&self) -> bool;
}

/// How the governor is installed in a host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installed {
    /// Whether it governs or only observes.
    pub mode: Mode,
    /// The journal that the host is told to use, if it is told.
    pub journal: Option<PathBuf>,
}

/// What an installation should do.
#[derive(Debug, Clone, Copy)]
pub struct Wanted<'a> {
    /// Where the host runs.
    pub environment: &'a Environment,
    /// It is only for the project in the current folder.
    pub for_project: bool,
    /// The governor that the host is to run.
    pub program: &'a Program,
    /// Whether it governs or only observes.
    pub mode: Mode,
}

/// What a host's file should become.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// Its text; `None` if there should be no file.
    pub after: Option<String>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// Why the host would not run the governor even then.
    pub obstacles: Vec<String>,
}

/// Answers a host's hooks.
pub trait Hooks {
    /// Handles one event, and gives the answer to `print` if there is one. It never fails the host.
    fn answer(&self, call: HookCall, print: &mut dyn FnMut(&Value));

    /// The text for the host's status line, if there is any yet.
    fn status_line(&self, call: HookCall) -> Result<Option<String>, Error>;
}

/// One call of a hook.
pub struct HookCall {
    /// The event, as the host wrote it.
    pub input: Box<dyn Read + Send>,
    /// Where the host runs.
    pub environment: Environment,
    /// This governor.
    pub program: Program,
    /// Whether it governs or only observes.
    pub mode: Mode,
    /// The journal's path, if there is a place for one.
    pub journal: Option<PathBuf>,
    /// Opens the journal, or says why it cannot.
    pub open: Box<dyn FnOnce() -> Result<Engine, String> + Send>,
    /// Reads the clock.
    pub now: fn() -> Timestamp,
}
