//! What a host has to say about itself.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor_apis::Conventions;
use governor_core::input::Ability;
use governor_core::input::Mode;
use governor_core::policy::Vocabulary;
use governor_core::{SessionId, Timestamp, Tokens};
use governor_engine::Engine;
use serde_json::Value;

use crate::advice::Remedy;
use crate::environment::{Environment, Error};
use crate::launch::{Launch, LoginCheck};
use crate::program::Program;
use crate::transcript::format::Format;
use crate::wrapping::Wrapping;

/// One coding agent.
pub trait Host: Sync {
    /// The fixed facts about it.
    fn profile(&self) -> &'static Profile;

    /// Its name in commands and in the journal.
    fn name(&self) -> &'static str {
        self.profile().name
    }

    /// The files and folders in which it keeps its sessions. They need not exist.
    fn transcript_paths(&self, _environment: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Works out how to point it at the proxy for one run, and how to give it the recall tool. It writes only to the
    /// launch's scratch folder. An error says why this set-up is not known to work, and the host then starts alone.
    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error>;

    /// Fails if it would not follow this base URL variable safely when another program starts it, because its own files
    /// choose an address or a company's proxy.
    fn check_indirect_start(&self, _environment: &Environment, _url_variable: &str) -> Result<(), Error> {
        Ok(())
    }

    /// The check that its logins must pass, if some cannot be governed. `program` is its executable, if that is known.
    fn login_check(
        &self,
        _environment: &Environment,
        _program: Option<&Path>,
    ) -> Option<Arc<dyn LoginCheck>> {
        None
    }

    /// Who sent this request, if it was this host. The caller need not have its `host` filled in.
    fn identify(&self, _request: &IncomingRequest<'_>) -> Option<Caller> {
        None
    }

    /// How its user makes a change, as a sentence that can be carried out as it stands. `None` if it has no way, or
    /// the change has been made already.
    fn advise(&self, _remedy: Remedy<'_>, _environment: &Environment) -> Option<String> {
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

/// Has the logins of `host` checked during this launch, if it has such a check. It runs with these `variables`.
pub(crate) fn check_logins(host: &dyn Host, launch: &mut Launch<'_>, variables: &Environment) {
    let executable = launch.executable_of(host.profile().program);
    if let Some(check) = host.login_check(variables, executable.as_deref()) {
        launch.login_checks.push((host.name(), check));
    }
}

/// The fixed facts about a host, which other crates ask for in place of naming it.
pub struct Profile {
    /// Its name in commands and in the journal.
    pub name: &'static str,
    /// The name of its executable.
    pub program: &'static str,
    /// `governor run` can start it behind the proxy.
    pub uses_proxy: bool,
    /// The file from which it takes a project's instructions.
    pub instruction_file: &'static str,
    /// The instruction files that a message quotes, each with its path and its size in bytes.
    pub quoted_instructions: fn(&str) -> Vec<(String, usize)>,
    /// How it behaves under a wrapper.
    pub wrapping: Wrapping,
    /// The summaries of its compactions cannot be read.
    pub encrypts_summaries: bool,
    /// The variable that it sets in its shell, if it cuts long output there, and the most bytes that pass whole.
    pub shell_limit: Option<(&'static str, usize)>,
    /// Its own variable for a key, without which it may refuse to start.
    pub key_variable: Option<&'static str>,
    /// The variable in which it tells its shell the session's id.
    pub session_variable: Option<&'static str>,
    /// If it has none, a variable that shows a shell to be its own.
    pub shell_variable: Option<&'static str>,
    /// The header by which a reply tells it not to add its own estimate of old reasoning to the reported usage.
    pub reasoning_header: Option<&'static str>,
    /// If it cannot go on from a history that has outgrown the window, when it can be left to compact before that.
    pub hand_back: &'static [Ability],
    /// Regular expressions for its text that differs between two runs of the same job, which a replay passes over. A group
    /// holds a name that the model may use later, such as the id of a process.
    pub varying_text: &'static [&'static str],
    /// The status of a refusal that it shows to the user at once, without trying again.
    pub refusal_status: u16,
    /// The headers of a reply that it acts on, or that report the limits of its subscription.
    pub reply_headers: &'static [&'static str],
    /// Reads the limits of its subscription from those headers.
    pub limits: fn(&BTreeMap<String, String>) -> Vec<Limit>,
    /// The window that it uses for a model unless its request asks for more, if that is smaller than the model's own.
    pub usual_window: fn(&str) -> Option<Tokens>,
    /// The prompt size at which it compacts by default, given a model and that model's window.
    pub(crate) compacts_at: fn(&str, u64) -> u64,
    /// How the notices begin that its transcripts record as the user's messages.
    pub(crate) notices: &'static [&'static str],
    /// The tags in which it records the name of a slash command, and its arguments.
    pub(crate) command_tags: Option<[&'static str; 2]>,
    /// The tag that ends the output of a slash command that it has run itself.
    pub(crate) end_of_command_output: Option<&'static str>,
    /// What it calls its tools and files.
    pub(crate) vocabulary: Vocabulary,
    /// The wording that it puts into requests.
    pub(crate) conventions: Conventions,
    /// The reader of its transcripts.
    pub(crate) transcripts: Option<&'static dyn Format>,
}

/// How much of a subscription's allowance for one period is used.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Limit {
    /// The length of the period.
    pub minutes: u64,
    /// The share, from 0 to 1.
    pub used: f64,
    /// When the period ends, in seconds since 1970, if the provider says so.
    #[serde(skip)]
    pub resets_at: Option<i64>,
}

impl Profile {
    /// What holds for a host about which nothing is known.
    pub(crate) const PLAIN: Self = Self {
        name: "",
        program: "",
        uses_proxy: true,
        instruction_file: "AGENTS.md",
        quoted_instructions: |_| Vec::new(),
        wrapping: Wrapping::NONE,
        encrypts_summaries: false,
        shell_limit: None,
        key_variable: None,
        session_variable: None,
        shell_variable: None,
        reasoning_header: None,
        hand_back: &[],
        varying_text: &[],
        refusal_status: 402,
        usual_window: |_| None,
        reply_headers: &[],
        limits: |_| Vec::new(),
        compacts_at: |_, window| window / 10 * 9,
        notices: &[],
        command_tags: None,
        end_of_command_output: None,
        vocabulary: Vocabulary::NONE,
        conventions: Conventions::NONE,
        transcripts: None,
    };

    /// The prompt size at which it compacts by default, given its model's window if that is known.
    pub fn compaction_point(&self, model: &str, window: Option<Tokens>) -> Tokens {
        /// The window of most models.
        const USUAL_WINDOW: Tokens = Tokens(200_000);
        Tokens((self.compacts_at)(model, window.unwrap_or(USUAL_WINDOW).0))
    }
}

/// What a host may know of a request to the proxy.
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
#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
    /// Whether a side request asks for a summary of the history, if the host says what it is for.
    pub is_compaction: Option<bool>,
    /// Whether a person is at the keyboard, if the request shows that.
    pub attended: Option<bool>,
    /// How it pays.
    pub login: Login,
    /// The window that the request asks for, in place of its model's usual one.
    pub window: Option<Tokens>,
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

    /// The text for the host's status line, if there is any yet. `of_proxied` gives it for a session behind the proxy.
    fn status_line(
        &self,
        call: HookCall,
        of_proxied: &dyn Fn(&SessionId) -> Option<String>,
    ) -> Result<Option<String>, Error>;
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

/// The kind of credential in a request to Anthropic's API.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Login {
    /// A key that is billed by the token.
    ApiKey,
    /// A subscription, whose terms cover only what its own client asks for.
    Subscription,
    /// A gateway's key, or none.
    #[default]
    Other,
}
