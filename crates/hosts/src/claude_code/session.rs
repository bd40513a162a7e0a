//! What hooks and transcripts must agree on: a session's id, and which results can be rewritten.

use governor_core::SessionId;
use governor_core::input::{Layout, Start, ToolResult};

use crate::transcript::recorder::start_with_hooks;

/// The id and start of a session, or of one of its sub-agents.
pub(super) fn identify(session: &str, agent: Option<&str>, cwd: Option<&str>) -> (SessionId, Start) {
    let mut start = start_with_hooks("claude-code");
    start.cwd = cwd.map(str::to_owned);
    start.parent = agent.map(|_| session.into());
    (agent.map_or_else(|| session.into(), |agent| SessionId::from(session).sub_agent(agent)), start)
}

/// How a hook can rewrite a result.
pub(super) fn layout(result: &ToolResult) -> Layout {
    match &*result.tool {
        _ if result.is_error => Layout::Fixed,
        "Bash" if result.text.starts_with("<persisted-output>") => Layout::Fixed,
        "Read" => Layout::Numbered,
        "Bash" | "Grep" | "Glob" | "Agent" | "Task" => Layout::Free,
        tool if tool.starts_with("mcp__") => Layout::Free,
        _ => Layout::Fixed,
    }
}
