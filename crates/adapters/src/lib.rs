//! The coding agents that the governor runs in, each behind [`Adapter`].
//!
//! To add a host, write a module and list it in [`ADAPTERS`]. Nothing here knows the rules or prints.
//! This crate serves the `governor` command and the proxy, and is not a public API.

#![doc(hidden)]
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod adapter;
mod claude_code;
mod codex;
mod environment;
mod gemini_cli;
mod installation;
mod launch;
mod mcp;
mod opencode;
mod pi;
mod program;
mod proxy_marker;
mod recall;
mod sdk;
mod settings;

use std::path::Path;

pub use adapter::{Adapter, Caller, HookCall, Hooks, IncomingRequest, Installed, Installer, Plan, Wanted};
pub use environment::{Environment, Error};
pub use installation::{Installation, Site};
pub use launch::{Launch, Upstream};
pub use mcp::{McpServer, RECALL_DESCRIPTION};
pub use program::{Program, quote};
pub use proxy_marker::ProxyMarker;
pub use recall::{page, recall};

/// Every host that the governor knows.
pub const ADAPTERS: [&dyn Adapter; 5] =
    [&pi::Pi, &claude_code::ClaudeCode, &codex::Codex, &opencode::OpenCode, &gemini_cli::GeminiCli];

/// The host with this [`Adapter::name`].
pub fn adapter_named(name: &str) -> Option<&'static dyn Adapter> {
    ADAPTERS.into_iter().find(|adapter| adapter.name().eq_ignore_ascii_case(name))
}

/// The host that this program is. Any other program is taken to use a provider's SDK.
pub fn adapter_for_program(program: &Path) -> &'static dyn Adapter {
    let is_it = |adapter: &&dyn Adapter| {
        program.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(adapter.program()))
    };
    ADAPTERS.into_iter().find(is_it).unwrap_or(&sdk::Sdk)
}

/// Who sent a request to the proxy.
pub fn identify(request: &IncomingRequest<'_>) -> Caller {
    let known = ADAPTERS.into_iter().find_map(|adapter| adapter.identify(request));
    let mut caller = known.unwrap_or_else(|| Caller::new(&sdk::Sdk));
    if let Some(name) = (request.header)("x-governor-session") {
        // The host's own headers still tell its sub-agents apart.
        (caller.session, caller.parent) = match (caller.session, caller.parent) {
            (Some(own), Some(_)) => {
                let agent = own.as_str().rsplit('/').next().unwrap_or_default();
                (Some(format!("{name}/{agent}").into()), Some(name.into()))
            }
            _ => (Some(name.into()), None),
        };
    }
    caller
}
