//! Claude Code, through the proxy or through its hooks.

mod advice;
mod clouds;
mod hooks;
mod install;
mod launch;
mod organisation;
mod profile;
mod session;
mod settings;
mod setup;
mod transcript;
mod valid_settings;
mod window;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::advice::Remedy;
use crate::environment::{Environment, Error};
use crate::host::{Caller, Hooks, Host, IncomingRequest, Installer, Profile};
use crate::launch::{Launch, LoginCheck};

pub(crate) struct ClaudeCode;

impl Host for ClaudeCode {
    fn profile(&self) -> &'static Profile {
        &profile::PROFILE
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![settings::user_folder(environment).join("projects")]
    }

    fn advise(&self, remedy: Remedy<'_>, environment: &Environment) -> Option<String> {
        advice::advise(remedy, environment)
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch::point_at_proxy(launch)
    }

    fn check_indirect_start(&self, environment: &Environment, url_variable: &str) -> Result<(), Error> {
        if url_variable == setup::BASE_URL { setup::check_network_settings(environment) } else { Ok(()) }
    }

    fn login_check(&self, environment: &Environment, program: Option<&Path>) -> Option<Arc<dyn LoginCheck>> {
        if setup::gateway(environment).is_some() {
            return None;
        }
        Some(Arc::new(organisation::RulesCheck::new(environment, program)))
    }

    /// The ids are those that its transcripts and its hooks give too.
    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        let session = (request.header)("x-claude-code-session-id")?;
        let agent = (request.header)("x-claude-code-agent-id");
        let class = (request.header)("x-claude-code-request-class");
        let (session, start) = session::identify(session, agent, None);
        Some(Caller {
            session: Some(session),
            parent: start.parent,
            is_side_request: class
                .map_or(!request.has_tools, |class| !matches!(class, "main" | "subagent" | "workflow")),
            is_compaction: class.map(|class| class == "compaction"),
            // Its user agent ends in how it was started, as in `(external, cli)`.
            attended: (request.header)("user-agent").and_then(|agent| {
                match agent.split([',', ')']).nth(1)?.trim() {
                    "cli" | "claude-vscode" => Some(true),
                    "sdk-cli" => Some(false),
                    _ => None,
                }
            }),
            ..Caller::default()
        })
    }

    fn installer(&self) -> Option<&dyn Installer> {
        Some(self)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}
