//! Claude Code, through the proxy or through its hooks.

mod advice;
mod hooks;
mod install;
mod launch;
mod names;
mod session;
mod settings;
mod transcript;

use std::path::PathBuf;

use crate::environment::{Environment, Error};
use crate::host::{Caller, Hooks, Host, IncomingRequest, Installer, Limit, Profile};
use crate::launch::Launch;

const LIMIT_HEADERS: [&str; 2] =
    ["anthropic-ratelimit-unified-5h-utilization", "anthropic-ratelimit-unified-7d-utilization"];

pub(crate) struct ClaudeCode;

impl Host for ClaudeCode {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "claude-code",
            program: "claude",
            way_to_govern: "`governor run -- claude`",
            instruction_file: "CLAUDE.md",
            // It keeps only a preview of output above 30,000 characters.
            shell_limit: Some(("CLAUDECODE", 20_000)),
            compacts_at: |_, window| if window >= 400_000 { 367_000 } else { window / 10 * 9 },
            notices: &[
                "Base directory for this skill:",
                "Caveat: The messages below",
                "[Request interrupted",
                "This session is being continued",
            ],
            command_tags: Some(["<command-name>", "<command-args>"]),
            reply_headers: &LIMIT_HEADERS,
            limits: |headers| {
                let limit = |(name, minutes): (&str, _)| {
                    Some(Limit { minutes, used: headers.get(name)?.parse().ok()? })
                };
                LIMIT_HEADERS.into_iter().zip([5 * 60, 7 * 24 * 60]).filter_map(limit).collect()
            },
            wrapping: names::WRAPPING,
            vocabulary: names::VOCABULARY,
            conventions: names::CONVENTIONS,
            transcripts: Some(&Self),
            advice: advice::ADVICE,
            ..Profile::PLAIN
        }
    }

    fn transcript_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![settings::user_folder(environment).join("projects")]
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        launch::point_at_proxy(launch)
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
