//! The arguments and variables with which `governor run` starts a host.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::environment::{Environment, Error};
use crate::program::{Program, quote};

/// A provider that the proxy forwards to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    /// The first part of the proxy's paths for it.
    pub name: String,
    /// Its base URL.
    pub url: String,
    /// A header that only a subscription login sends, and the base URL for such requests.
    pub for_login: Option<(&'static str, &'static str)>,
}

impl Upstream {
    /// The base URL of Anthropic's API.
    pub const ANTHROPIC: &str = "https://api.anthropic.com";
    /// The base URL of OpenAI's API.
    pub const OPENAI: &str = "https://api.openai.com/v1";
    pub(crate) const GEMINI: &str = "https://generativelanguage.googleapis.com";

    /// An upstream with one base URL.
    pub fn new(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self { name: name.into(), url: url.into(), for_login: None }
    }

    /// The three providers' own APIs.
    pub fn defaults() -> [Self; 3] {
        [
            Self::new("anthropic", Self::ANTHROPIC),
            Self::new("openai", Self::OPENAI),
            Self::new("gemini", Self::GEMINI),
        ]
    }
}

/// One run of a host, which its host fills in.
pub struct Launch<'a> {
    /// Where it runs.
    pub environment: &'a Environment,
    pub(crate) proxy: &'a str,
    /// A private folder that lasts as long as the run.
    pub scratch: &'a Path,
    /// The command that serves the recall tool; `None` if the host is to get no tool.
    pub recall_server: Option<Vec<String>>,
    /// The host's arguments.
    pub arguments: Vec<OsString>,
    /// The variables to set for it.
    pub variables: Vec<(String, String)>,
    /// Where its requests would have gone.
    pub upstreams: Vec<Upstream>,
    /// What the user should know before it starts.
    pub notes: Vec<String>,
    /// The model will have the recall tool.
    pub has_recall: bool,
    /// The governor that the host can ask for a status line.
    pub program: Option<Program>,
    /// The prompt size at which the host compacts, if the user's settings give it.
    pub compacts_at: Option<governor_core::Tokens>,
    /// Why the host must start without the proxy, if it must.
    pub ungoverned: Option<String>,
    /// What to do when the host has ended. It may have a message for the user.
    pub afterwards: Option<Box<dyn FnOnce() -> Option<String>>>,
}

impl<'a> Launch<'a> {
    /// A run behind the `proxy` at this address.
    pub fn new(
        environment: &'a Environment,
        proxy: &'a str,
        scratch: &'a Path,
        arguments: Vec<OsString>,
    ) -> Self {
        let (variables, upstreams, notes) = Default::default();
        let mut launch = Self {
            environment,
            proxy,
            scratch,
            recall_server: None,
            arguments,
            variables,
            upstreams,
            notes,
            has_recall: false,
            program: None,
            compacts_at: None,
            ungoverned: None,
            afterwards: None,
        };
        // A company's proxy cannot reach this machine's loopback.
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
        if proxies.iter().any(|name| environment.variable(name).is_some()) {
            for [name, other] in [["NO_PROXY", "no_proxy"], ["no_proxy", "NO_PROXY"]] {
                match environment.variable(name).or_else(|| environment.variable(other)) {
                    Some(all) if all == "*" => {}
                    Some(hosts) => launch.set(name, format!("{hosts},127.0.0.1")),
                    None => launch.set(name, "127.0.0.1"),
                }
            }
        }
        launch
    }

    /// Forwards `name` to `url`, and returns the base URL that the host is to use instead.
    pub(crate) fn route(&mut self, name: &str, url: impl Into<String>) -> String {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.upstreams.push(Upstream::new(&name, url));
        format!("{}/{name}", self.proxy)
    }

    /// Routes the base URL in `variable`, or else the `usual` one, and sets the variable to the proxy.
    pub(crate) fn route_variable(&mut self, variable: &str, name: &str, usual: &str) {
        let url = self.route(name, self.environment.variable(variable).as_deref().unwrap_or(usual));
        self.set(variable, url);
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

    /// Gives the agent's shell the variables that it would have without the governor, so that the programs which it
    /// starts do not use the proxy. Call this last.
    ///
    /// The host's shell sources the file that the variable `hook` names. `sign` is a variable that the host sets for its
    /// shell, and `configured` has the values that come from the host's files and not from the environment.
    pub(crate) fn restore_in_shell(
        &mut self,
        hook: &str,
        sign: &str,
        configured: &[(&str, Option<String>)],
    ) -> Result<(), Error> {
        let restore = |name: &str| {
            let configured =
                configured.iter().find_map(|(other, value)| value.clone().filter(|_| *other == name));
            match configured.or_else(|| self.environment.variable(name)) {
                Some(value) => format!("  export {name}={}\n", quote(&value)),
                None => format!("  unset {name}\n"),
            }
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

    /// The values that the user gave to an option with any of these names, in order.
    pub(crate) fn option_values(&self, names: &[&str]) -> Vec<String> {
        option_values(&self.arguments, names).into_iter().map(|(_, value)| value).collect()
    }

    /// Removes the uses of an option whose value is `unwanted`.
    pub(crate) fn remove_option(&mut self, names: &[&str], unwanted: impl Fn(&str) -> bool) {
        for (place, _) in
            option_values(&self.arguments, names).into_iter().rev().filter(|(_, value)| unwanted(value))
        {
            self.arguments.drain(place);
        }
    }

    /// Writes a file that lasts as long as the run, and returns its path.
    pub(crate) fn write(&self, name: &str, content: &impl ToString) -> Result<String, Error> {
        let path = self.scratch.join(name);
        fs::write(&path, content.to_string()).map_err(|error| Error::in_file(&path, error))?;
        Ok(path.to_string_lossy().into_owned())
    }
}

/// Each use of an option, as `NAME VALUE` or `NAME=VALUE`, with the arguments that it takes up.
pub(crate) fn option_values(arguments: &[OsString], names: &[&str]) -> Vec<(std::ops::Range<usize>, String)> {
    let options = arguments.iter().take_while(|argument| *argument != "--").enumerate();
    let value = |(index, argument): (usize, &OsString)| match argument.to_str()?.split_once('=') {
        Some((name, value)) if names.contains(&name) => Some((index..index + 1, value.to_owned())),
        _ if names.contains(&argument.to_str()?) => {
            Some((index..index + 2, arguments.get(index + 1)?.to_str()?.to_owned()))
        }
        _ => None,
    };
    options.filter_map(value).collect()
}
