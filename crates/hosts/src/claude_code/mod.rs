//! Claude Code: its transcripts, and what its hooks can do with a result.

mod row;
mod thread;
mod transcript;

use governor_core::SessionId;
use governor_core::input::{Layout, Start, ToolResult};

pub(crate) use self::transcript::Reader;
use crate::recorder::start_with_hooks;

/// The id and start of a session, or of one of its sub-agents. Hooks and transcripts agree on them.
fn identify(session: &str, agent: Option<&str>, cwd: Option<&str>) -> (SessionId, Start) {
    let mut start = start_with_hooks("claude-code");
    start.cwd = cwd.map(str::to_owned);
    start.parent = agent.map(|_| session.into());
    (agent.map_or_else(|| session.into(), |agent| format!("{session}/{agent}").into()), start)
}

/// How a hook can rewrite a result.
fn layout(result: &ToolResult) -> Layout {
    match &*result.tool {
        _ if result.is_error => Layout::Fixed,
        "Read" => Layout::Numbered,
        "Bash" | "Grep" | "Glob" | "Agent" | "Task" => Layout::Free,
        tool if tool.starts_with("mcp__") => Layout::Free,
        _ => Layout::Fixed,
    }
}
