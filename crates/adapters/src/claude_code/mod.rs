//! Claude Code, through the proxy or through its hooks.

mod hook;
mod install;
mod launch;
mod relay;
mod settings;
mod warning;

use crate::adapter::{Adapter, Caller, Hooks, IncomingRequest, Installer};
use crate::environment::Error;
use crate::launch::Launch;

pub(crate) struct ClaudeCode;

impl Adapter for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn program(&self) -> &'static str {
        "claude"
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch::point_at_proxy(launch)
    }

    /// The ids are those that its transcripts and its hooks give too.
    fn identify(&self, request: &IncomingRequest<'_>) -> Option<Caller> {
        let session = (request.header)("x-claude-code-session-id")?;
        let agent = (request.header)("x-claude-code-agent-id");
        let class = (request.header)("x-claude-code-request-class");
        Some(Caller {
            session: Some(agent.map_or_else(|| session.into(), |agent| format!("{session}/{agent}").into())),
            parent: agent.map(|_| session.into()),
            is_side_request: class
                .map_or(!request.has_tools, |class| !matches!(class, "main" | "subagent" | "workflow")),
            ..Caller::new(self)
        })
    }

    fn installer(&self) -> Option<&dyn Installer> {
        Some(&install::SettingsFile)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(&hook::CommandHooks)
    }
}
