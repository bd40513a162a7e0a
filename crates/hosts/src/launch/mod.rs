//! The arguments and variables with which `governor run` starts a host.

pub(crate) mod aws;
pub(crate) mod cloud;
pub(crate) mod env_file;
pub(crate) mod network;
pub(crate) mod options;
mod upstream;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use governor_core::Tokens;

pub use self::cloud::{Cloud, CloudRequest};
pub use self::upstream::{Destination, Paths, Upstream};
use crate::environment::{Environment, Error};
use crate::host::Host;
use crate::program::{Program, quote};
use crate::search_path::real_program;

/// Gives the prompt size at which a host compacts, for a model with this window.
pub type CompactionPoint = Arc<dyn Fn(&str, Option<Tokens>) -> Option<Tokens> + Send + Sync>;

/// Says whether a host's login may be governed. A user can log in anew while the host runs, so this is asked before
/// each of its requests.
pub trait LoginCheck: Send + Sync {
    /// Runs before the host starts. After an error, the host starts alone.
    fn before_start(self: Arc<Self>) -> Result<(), Error> {
        Ok(())
    }

    /// Runs before a request with this credential is sent. After an error, the request is refused.
    fn before_request(&self, credential: &Credential<'_>) -> Result<(), Error>;
}

/// The key or the token in a request.
pub struct Credential<'a> {
    /// Its text.
    pub secret: &'a str,
    /// It came as a bearer token, and not as an API key.
    pub is_bearer: bool,
}

/// How one run of a host is started. `Host::launch` fills it in.
pub struct Launch<'a> {
    /// Where it runs.
    pub environment: &'a Environment,
    pub(crate) proxy: &'a str,
    /// A private folder that lasts as long as the run.
    pub scratch: &'a Path,
    /// The command that serves the recall tool; `None` if the host is to get no tool.
    pub recall_server: Option<Vec<String>>,
    /// The governor that the host can ask for a status line.
    pub program: Option<Program>,
    /// The program that the user has named.
    pub command: OsString,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// The variables to set for it.
    pub variables: Vec<(String, String)>,
    /// Its requests are answered from a recording, so it needs no login.
    pub is_replay: bool,
    /// If the requests to some provider go past the proxy, a sentence that says why.
    pub passed_over: Option<String>,
    /// Where its requests would have gone.
    pub upstreams: Vec<Upstream>,
    /// What does not work in this run, or is not governed in it. Each is a sentence.
    pub losses: Vec<String>,
    /// What else differs in this run. These are too small to mention at each start.
    pub small_losses: Vec<&'static str>,
    /// The model will have the recall tool.
    pub has_recall: bool,
    /// Where the host compacts, if the user's settings change that.
    pub compacts_at: Option<CompactionPoint>,
    /// The checks of logins, each with the name of the host whose requests it is for.
    pub login_checks: Vec<(&'static str, Arc<dyn LoginCheck>)>,
    /// What to do just before the host starts. After an error, it starts alone.
    pub(crate) beforehand: Option<Box<dyn FnOnce() -> Result<(), Error>>>,
    /// What to do when the host has ended.
    pub afterwards: Option<Box<dyn FnOnce() -> Result<(), Error>>>,
}

impl<'a> Launch<'a> {
    /// A run of `command` behind the `proxy` at this address.
    pub fn new(
        environment: &'a Environment,
        proxy: &'a str,
        scratch: &'a Path,
        command: OsString,
        arguments: Vec<OsString>,
    ) -> Self {
        Self {
            environment,
            proxy,
            scratch,
            recall_server: None,
            program: None,
            command,
            arguments,
            variables: Vec::new(),
            is_replay: false,
            passed_over: None,
            upstreams: Vec::new(),
            losses: Vec::new(),
            small_losses: Vec::new(),
            has_recall: false,
            compacts_at: None,
            login_checks: Vec::new(),
            beforehand: None,
            afterwards: None,
        }
    }

    /// A launch with no arguments that is never started. It shows what `governor run` would do.
    pub fn rehearsal(host: &dyn Host, environment: &'a Environment, scratch: &'a Path) -> Self {
        Self::new(environment, "http://127.0.0.1:0", scratch, host.profile().program.into(), Vec::new())
    }

    /// Makes what the host needs outside the scratch folder. After an error, the host must start alone.
    pub fn get_ready(&mut self) -> Result<(), Error> {
        self.beforehand.take().map_or(Ok(()), |prepare| prepare())
    }

    /// Leaves a provider as it is, and tells the user why.
    pub(crate) fn pass_over(&mut self, provider: &str, reason: &Error) {
        self.losses.push(format!("Requests to `{provider}` are not governed: {reason}."));
        self.passed_over.get_or_insert(format!("requests to `{provider}` would not be governed: {reason}"));
    }

    /// Has the proxy forward `name` to `destination`, and returns the base URL that the host is to use instead.
    pub(crate) fn route(
        &mut self,
        name: &str,
        destination: Destination,
        paths: Paths,
    ) -> Result<String, Error> {
        destination.network.check().map_err(|problem| Error(problem.to_string()))?;
        let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        // Two providers' ids may differ only in their punctuation.
        while self.upstreams.iter().any(|other| other.name == name) {
            name.push('_');
        }
        let url = format!("{}/{name}", self.proxy);
        self.upstreams.push(Upstream { name, destination, for_login: None, paths, cloud: None });
        Ok(url)
    }

    /// Tells a host that has these `variables` to reach the governor without any proxy that they name.
    pub(crate) fn exempt_loopback(&mut self, variables: &Environment) {
        self.variables.extend(network::loopback_exemption(variables));
    }

    /// The host's own program. The user's command may be a script around it, which must not be run for a check.
    pub(crate) fn executable_of(&self, name: &str) -> Option<PathBuf> {
        let command = Path::new(&self.command);
        if command.ends_with(name) && command != Path::new(name) {
            return Some(command.to_owned());
        }
        real_program(self.environment, name.as_ref())
    }

    pub(crate) fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.variables.push((variable.to_owned(), value.into()));
    }

    /// The program and the arguments of the recall server, if there is one. The caller must give it to the host.
    pub(crate) fn take_recall_server(&mut self) -> Option<(String, Vec<String>)> {
        let mut command = self.recall_server.take()?;
        self.has_recall = true;
        Some((command.remove(0), command))
    }

    /// Gives the agent's shell the `original` variables, which it would have without the governor, so that the
    /// programs which it starts do not use the proxy. Call this last.
    ///
    /// The host's shell sources the file that the variable `hook` names. `sign` is a variable that the host sets for its
    /// shell.
    pub(crate) fn restore_in_shell(
        &mut self,
        hook: &str,
        sign: &str,
        original: &Environment,
    ) -> Result<(), Error> {
        let restore = |name: &str| match original.variable(name) {
            Some(value) => format!("  export {name}={}\n", quote(&value)),
            None => format!("  unset {name}\n"),
        };
        let lines: String =
            self.variables.iter().map(|(name, _)| &**name).chain([hook]).map(restore).collect();
        // The host's own launcher may be a shell script, and must keep the variables.
        let mut script = format!("if [ -n \"${{{sign}:-}}\" ]; then\n{lines}fi\n");
        if let Some(own) = self.environment.variable(hook) {
            script += &format!("if [ -r {0} ]; then . {0}; fi\n", quote(&own));
        }
        let path = self.write("shell-environment.sh", &script)?;
        self.set(hook, path);
        Ok(())
    }

    /// Puts arguments before the user's own.
    pub(crate) fn prepend(&mut self, arguments: impl IntoIterator<Item = String>) {
        self.arguments.splice(..0, arguments.into_iter().map(OsString::from));
    }

    /// Writes a file that lasts as long as the run, and returns its path.
    pub(crate) fn write(&self, name: &str, content: &impl ToString) -> Result<String, Error> {
        let path = self.scratch.join(name);
        fs::write(&path, content.to_string()).map_err(|error| Error::in_file(&path, error))?;
        Ok(path.to_string_lossy().into_owned())
    }
}

/// The error for a set-up that has `what`, and is not among those that the governor is known to work in.
pub(crate) fn untested(what: impl std::fmt::Display) -> Error {
    Error(format!("the governor is not known to work with {what}"))
}
