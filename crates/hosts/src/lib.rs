//! All that is particular to one coding agent: its transcripts, its hooks, how it is launched, its headers and its tools.
//!
//! To add a host, write a folder that implements [`Host`], and list it in [`HOSTS`]. No other crate names a host.
//! Nothing here knows the rules or prints.

pub mod advice;
mod amp;
mod claude_code;
mod cline;
mod codex;
mod copilot_cli;
mod environment;
mod gemini_cli;
mod host;
mod installation;
pub mod json;
mod kilo;
mod launch;
mod limits;
mod mcp;
mod opencode;
mod pi;
mod program;
mod proxy_marker;
mod qwen_code;
mod recall;
mod sdk;
mod search_path;
mod settings;
mod transcript;
mod wrappers;
mod wrapping;

use std::path::{Path, PathBuf};

use governor_apis::Reader;
use governor_core::{PolicyTable, SessionId};

pub use environment::{Environment, Error};
pub use host::{
    Caller, HookCall, Hooks, Host, IncomingRequest, Installed, Installer, Limit, Login, Plan, Profile, Wanted,
};
pub use installation::{FileChange, Installation, Site};
pub use launch::{
    Cloud, CloudRequest, CompactionPoint, Credential, Destination, Launch, LoginCheck, Paths, Upstream,
};
pub use limits::LimitReading;
pub use mcp::{McpServer, RECALL_DESCRIPTION};
pub use program::{Program, quote};
pub use proxy_marker::ProxyMarker;
pub use recall::{Recalled, note_on_recall, page, recall};
pub use search_path::real_program;
pub use transcript::read::{is_companion_file, is_transcript_name, read_file, read_transcript};
pub use transcript::{MAX_FILE_BYTES, ReadError, Transcript, Transcripts, Warning};
pub use wrappers::Wrappers;
pub use wrapping::Wrapping;

/// Every host that the governor knows.
pub const HOSTS: [&dyn Host; 5] =
    [&pi::Pi, &claude_code::ClaudeCode, &codex::Codex, &opencode::OpenCode, &gemini_cli::GeminiCli];

/// The hosts whose files are read, and which are not governed as such.
const READ_HOSTS: [&Profile; 5] =
    [&copilot_cli::PROFILE, &kilo::PROFILE, &qwen_code::PROFILE, &cline::PROFILE, &amp::PROFILE];

/// The host with this name.
pub fn host_named(name: &str) -> Option<&'static dyn Host> {
    HOSTS.into_iter().find(|host| host.name().eq_ignore_ascii_case(name))
}

/// The host that this program is. Any other program is taken to use a provider's SDK.
pub fn host_for_program(program: &Path) -> &'static dyn Host {
    let name = program.file_stem().unwrap_or_default();
    HOSTS.into_iter().find(|host| name.eq_ignore_ascii_case(host.profile().program)).unwrap_or(&sdk::Sdk)
}

/// The profiles of all hosts. Those that are only read come first, because their files resemble those of the others.
pub fn profiles() -> impl Iterator<Item = &'static Profile> {
    READ_HOSTS.into_iter().chain(HOSTS.map(Host::profile))
}

/// The profile of the host that a session names. One that is not known has no particulars.
pub fn profile_of(name: &str) -> &'static Profile {
    profiles().chain([sdk::Sdk.profile()]).find(|profile| profile.name == name).unwrap_or(&Profile::PLAIN)
}

/// How the user of the host that a session names makes a change. See [`Host::advise`].
pub fn advise(name: &str, remedy: advice::Remedy<'_>, environment: &Environment) -> Option<String> {
    HOSTS
        .into_iter()
        .chain([&sdk::Sdk as &dyn Host])
        .find(|host| host.name() == name)?
        .advise(remedy, environment)
}

/// The built-in policies, which know the tools and files of every host. A session's host is not always known, and
/// agents borrow each other's names.
pub fn policies() -> PolicyTable {
    PolicyTable::knowing(profiles().map(|host| host.vocabulary).chain([transcript::atif::VOCABULARY]))
}

/// A reader of requests that knows the wording of every host.
pub fn request_reader() -> Reader {
    Reader::new(profiles().map(|host| host.conventions).collect())
}

/// Whether a host wrote this message in the user's name, to add context or to summarise.
pub fn is_written_by_host(message: &str) -> bool {
    let mut openings = profiles()
        .flat_map(|host| [host.conventions.added_text, host.conventions.summary, host.notices])
        .flatten();
    openings.any(|opening| message.trim_start().starts_with(opening))
}

/// What follows the output of the commands that a host has run itself, if a message has any.
pub fn after_command_output(message: &str) -> Option<&str> {
    profiles().find_map(|host| Some(message.rsplit_once(host.end_of_command_output?)?.1))
}

/// The command that a host has recorded as this prompt, if it is one, and its arguments.
pub fn command_in(prompt: &str) -> Option<(&str, &str)> {
    let inside = |tag: &str| prompt.split_once(tag)?.1.split("</").next();
    profiles()
        .filter_map(|host| host.command_tags)
        .find_map(|[name, arguments]| Some((inside(name)?, inside(arguments).unwrap_or_default())))
}

/// The files and folders that hold any host's sessions.
pub fn transcript_paths(environment: &Environment) -> Vec<PathBuf> {
    let mut paths: Vec<_> = HOSTS.into_iter().flat_map(|host| host.transcript_paths(environment)).collect();
    for format in READ_HOSTS.into_iter().filter_map(|host| host.transcripts) {
        paths.extend(format.usual_paths(environment));
    }
    paths.retain(|path| path.exists());
    paths
}

/// The sessions of the agents in whose shell this process runs. There are several if one agent has started another.
pub fn surrounding_sessions(environment: &Environment, journal: &Path) -> Vec<SessionId> {
    let named = profiles().filter_map(|host| environment.variable(host.session_variable?));
    named.map(SessionId::from).chain(ProxyMarker::session_of_run(environment, journal)).collect()
}

/// Whether this process runs in the shell of an agent that does not name its session there.
pub fn is_in_agent_shell(environment: &Environment) -> bool {
    profiles().filter_map(|host| host.shell_variable).any(|name| environment.is_on(name))
}

/// Who sent a request to the proxy.
pub fn identify(request: &IncomingRequest<'_>) -> Caller {
    let known =
        HOSTS.into_iter().find_map(|host| Some(Caller { host: host.name(), ..host.identify(request)? }));
    let mut caller = known.unwrap_or_else(|| Caller { host: sdk::Sdk.name(), ..Caller::default() });
    if let Some(name) = (request.header)("x-governor-session") {
        // The host's own headers still tell its sub-agents apart.
        (caller.session, caller.parent) = match (caller.session, caller.parent) {
            (Some(own), Some(_)) => {
                let agent = own.as_str().rsplit('/').next().unwrap_or_default();
                (Some(SessionId::from(name).sub_agent(agent)), Some(name.into()))
            }
            _ => (Some(name.into()), None),
        };
    }
    if caller.parent.is_some() {
        caller.attended = Some(false);
    }
    if (request.header)("x-governor-purpose")
        .is_some_and(|purpose| purpose.eq_ignore_ascii_case("compaction"))
    {
        caller.is_side_request = true;
        caller.is_compaction = Some(true);
    }
    caller.login = login_of(request);
    let has_large_window =
        (request.header)("anthropic-beta").is_some_and(|betas| betas.contains(LARGE_WINDOW_BETA));
    caller.window = has_large_window.then_some(LARGE_WINDOW);
    caller
}

/// Anthropic's older SDKs send a key in `x-api-key`. The newer ones send it as a bearer token, as a subscription's
/// login is sent too.
fn login_of(request: &IncomingRequest<'_>) -> Login {
    let Some(authorization) = (request.header)("authorization") else {
        return if (request.header)("x-api-key").is_some() { Login::ApiKey } else { Login::Other };
    };
    let has_oauth_beta = (request.header)("anthropic-beta").is_some_and(|betas| betas.contains("oauth"));
    if authorization.contains("sk-ant-oat") || has_oauth_beta {
        Login::Subscription
    } else if authorization.contains("sk-ant-api")
        || request.is_from("Anthropic/")
        || request.is_from("AsyncAnthropic/")
    {
        Login::ApiKey
    } else {
        Login::Other
    }
}

/// The start of the name of Anthropic's beta with which a request gets [`LARGE_WINDOW`].
pub const LARGE_WINDOW_BETA: &str = "context-1m";
/// The window of such a request.
pub const LARGE_WINDOW: governor_core::Tokens = governor_core::Tokens(1_000_000);
