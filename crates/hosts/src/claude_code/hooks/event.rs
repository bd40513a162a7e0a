//! What a hook reads on stdin and prints on stdout.

use std::path::PathBuf;

use governor_core::input::{Call, Layout, Start, ToolResult};
use governor_core::{SessionId, Tokens};
use serde::Deserialize;
use serde_json::{Value, json};

use super::output::Output;
use crate::claude_code::session::identify;
use crate::transcript::content::Content;

/// One call of a hook.
#[derive(Debug, Clone)]
pub(crate) struct Hook {
    /// The agent that it concerns: the main one or a sub-agent.
    pub session: SessionId,
    /// The input that starts that session.
    pub start: Start,
    /// That agent's transcript, which can lag behind the hooks.
    pub transcript: Option<PathBuf>,
    /// The model, if this event names it.
    pub model: Option<String>,
    /// The model's whole window, if this event gives it.
    pub window: Option<Tokens>,
    /// What happened.
    pub event: HookEvent,
    /// The answer so far.
    pub answer: HookAnswer,
}

/// What a hook is called for.
#[derive(Debug, Clone)]
pub(crate) enum HookEvent {
    /// A session begins or resumes.
    Started,
    /// A session goes on after a compaction or a clear, without its earlier results.
    Restarted,
    /// A sub-agent is about to make its first request.
    Spawned,
    /// The user sent this prompt, and a request follows.
    Prompted(String),
    /// A tool succeeded, and its result can be replaced.
    Succeeded(ToolResult, Output),
    /// A tool failed. The host does not let a hook replace the message.
    Failed(ToolResult),
    /// These are all the results of a reply, as the request that follows will show them.
    Answered(Vec<ToolResult>),
    /// The context is now this summary.
    Compacted(String),
    /// The agent has made its last reply, for now.
    Stopped,
    /// The session is over.
    Ended,
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    session_id: String,
    agent_id: Option<String>,
    agent_type: Option<String>,
    transcript_path: Option<PathBuf>,
    agent_transcript_path: Option<PathBuf>,
    cwd: Option<String>,
    #[serde(default)]
    model: Value,
    #[serde(default)]
    context_window: Value,
    source: Option<String>,
    prompt: Option<String>,
    compact_summary: Option<String>,
    error: Option<String>,
    tool_calls: Option<Vec<Tool>>,
    #[serde(flatten)]
    tool: Tool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    tool_use_id: String,
    tool_name: String,
    tool_input: Value,
    tool_response: Value,
}

impl Tool {
    fn result(self, text: String, layout: Layout) -> ToolResult {
        ToolResult {
            layout,
            ..ToolResult::new(Call::new(self.tool_use_id, self.tool_name, self.tool_input), text)
        }
    }

    fn rendered(mut self) -> ToolResult {
        let content = Content::deserialize(self.tool_response.take()).unwrap_or_default();
        let is_error = content.text.starts_with("<tool_use_error>");
        ToolResult { images: content.images, is_error, ..self.result(content.text, Layout::Fixed) }
    }
}

impl Hook {
    /// Reads a payload. It is `None` if there is nothing to do.
    pub(crate) fn parse(json: &str) -> Result<Option<Self>, serde_json::Error> {
        let mut payload: Payload = serde_json::from_str(json)?;
        let Some(event) = payload.take_event() else { return Ok(None) };
        let agent = payload.agent_id.as_deref();
        let (session, start) = identify(&payload.session_id, agent, payload.cwd.as_deref());
        let own_file = |parent: PathBuf| match agent {
            Some(agent) => parent.with_extension("").join(format!("subagents/agent-{agent}.jsonl")),
            None => parent,
        };
        Ok(Some(Self {
            session,
            start,
            transcript: payload.agent_transcript_path.or(payload.transcript_path.map(own_file)),
            model: payload.model.as_str().map(str::to_owned),
            window: payload.context_window["context_window_size"].as_u64().map(Tokens),
            event,
            answer: HookAnswer { event: payload.hook_event_name, ..HookAnswer::default() },
        }))
    }
}

impl Payload {
    fn take_event(&mut self) -> Option<HookEvent> {
        let mut tool = std::mem::take(&mut self.tool);
        Some(match &*self.hook_event_name {
            "SessionStart" if matches!(self.source.as_deref(), Some("compact" | "clear")) => {
                HookEvent::Restarted
            }
            "SessionStart" => HookEvent::Started,
            "SubagentStart" => HookEvent::Spawned,
            "UserPromptSubmit" => HookEvent::Prompted(self.prompt.take()?),
            // The text of any other result is known only once the host has rendered it, with its batch.
            "PostToolUse" => {
                let (text, output) = Output::read(&tool.tool_name, tool.tool_response.take())?;
                HookEvent::Succeeded(tool.result(text, output.layout()), output)
            }
            "PostToolUseFailure" => HookEvent::Failed(ToolResult {
                is_error: true,
                ..tool.result(self.error.take()?, Layout::Fixed)
            }),
            "PostToolBatch" => {
                HookEvent::Answered(self.tool_calls.take()?.into_iter().map(Tool::rendered).collect())
            }
            "PostCompact" => HookEvent::Compacted(self.compact_summary.take().unwrap_or_default()),
            // The host's own helpers, such as the one that summarises, stop without having started.
            "SubagentStop" if self.agent_type.as_deref() == Some("") => return None,
            "Stop" | "SubagentStop" => HookEvent::Stopped,
            "SessionEnd" => HookEvent::Ended,
            _ => return None,
        })
    }
}

/// What a hook tells the host.
#[derive(Debug, Clone, Default)]
pub(crate) struct HookAnswer {
    event: String,
    /// The result to show instead, from [`Output::replace`].
    pub output: Option<Value>,
    /// The notes for the model.
    pub notes: Vec<String>,
    /// A message for the user alone.
    pub warning: Option<String>,
}

impl HookAnswer {
    /// What to print, if anything.
    pub(crate) fn into_json(self) -> Option<Value> {
        let notes = (!self.notes.is_empty()).then(|| self.notes.join("\n\n").into());
        let specific = [("updatedToolOutput", self.output), ("additionalContext", notes)];
        let mut answer = Value::Null;
        for (field, value) in specific.into_iter().filter_map(|(field, value)| Some((field, value?))) {
            answer["hookSpecificOutput"]["hookEventName"] = json!(self.event);
            answer["hookSpecificOutput"][field] = value;
        }
        if let Some(warning) = self.warning {
            answer["systemMessage"] = warning.into();
        }
        (!answer.is_null()).then_some(answer)
    }
}
