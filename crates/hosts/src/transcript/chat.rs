//! Lists of OpenAI or Anthropic messages, and the SWE-agent and mini-swe-agent trajectories built on them.

use governor_core::input::{Call, Message, Role};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::transcript::content::{Content, Time, UnpairedResult, arguments, keyword, normal_role};
use crate::transcript::format::{Fields, Format, LineReader, ReadLines, read_documents, read_lines};
use crate::transcript::recorder::{Recorder, name_after, start_with_hooks};
use crate::transcript::{Recording, Transcript};
use governor_apis::usage::ApiUsage;

/// Messages in an array, in an object, or one on each line.
pub(crate) struct Chat;

impl Format for Chat {
    fn title(&self) -> &'static str {
        "SWE-agent or mini-swe-agent"
    }

    /// A later line does not count, because a document may have each of its messages on a line.
    fn line_reader(&self, record: &Fields<'_>, is_first: bool) -> Option<ReadLines> {
        let is_message = record.content.is_some() && record.role.as_deref().is_some_and(is_role);
        if is_first && is_message { Some(read_lines::<Reader>) } else { None }
    }

    fn read_document(&self, top: &Fields<'_>, json: &str) -> Option<serde_json::Result<Vec<Recording>>> {
        if json.trim_start().starts_with('[') {
            return Some(read_documents(json, list));
        }
        (top.messages.is_some() || top.history.is_some()).then(|| read_documents(json, document))
    }
}

/// The body of an API request, or a trajectory.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    model: Option<String>,
    system: Content,
    messages: Vec<ChatMessage>,
    trajectory_format: Option<String>,
    history: Vec<ChatMessage>,
    trajectory: Vec<Observed>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Observed {
    observation: Content,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatMessage {
    #[serde(deserialize_with = "keyword")]
    role: String,
    content: Content,
    timestamp: Time,
    model: Option<String>,
    usage: Option<ApiUsage>,
    tool_calls: Option<Vec<ToolCall>>,
    function_call: Option<Function>,
    tool_call_id: Option<String>,
    tool_call_ids: Option<Vec<String>>,
    name: Option<String>,
    action: Option<String>,
    is_demo: Option<bool>,
    extra: Option<Extra>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: Option<String>,
    #[serde(alias = "custom")]
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default, alias = "input")]
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    timestamp: Time,
    response: Response,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    created: Time,
    model: Option<String>,
    usage: Option<ApiUsage>,
}

impl ChatMessage {
    fn time(&self) -> Time {
        let extra = self.extra.as_ref().and_then(|extra| extra.timestamp.0.or(extra.response.created.0));
        Time(self.timestamp.0.or(extra))
    }

    /// Whether it is the same in every session of an agent.
    fn is_preamble(&self) -> bool {
        matches!(&*self.role, "system" | "developer") || self.is_demo == Some(true)
    }
}

fn is_role(role: &str) -> bool {
    matches!(&*normal_role(role), "system" | "developer" | "user" | "assistant" | "tool" | "function")
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Plain,
    SweAgent,
    MiniSweAgent,
}

/// A file with a message on each line.
#[derive(Default)]
struct Reader(Vec<ChatMessage>);

impl LineReader for Reader {
    type Record<'a> = ChatMessage;

    const TYPES: &[&str] = &["", "message"];

    fn read(&mut self, turn: ChatMessage, _: &str) {
        self.0.push(turn);
    }

    fn finish(self) -> Transcript {
        Vec::from_iter(list(self.0)).into()
    }
}

fn list(messages: Vec<ChatMessage>) -> Option<Recording> {
    document(Document { messages, ..Document::default() })
}

fn document(mut document: Document) -> Option<Recording> {
    let (dialect, host, turns) = if !document.history.is_empty() {
        (Dialect::SweAgent, "swe-agent", document.history)
    } else if document.trajectory_format.is_some_and(|format| format.starts_with("mini-swe-agent")) {
        (Dialect::MiniSweAgent, "mini-swe-agent", document.messages)
    } else {
        (Dialect::Plain, "messages", document.messages)
    };

    // The first record alone is usually a system prompt that many sessions share, so the task joins it.
    let task = turns.iter().position(|turn| is_role(&turn.role) && !turn.is_preamble())?;
    let texts = turns[..=task].iter().map(|turn| &*turn.content.text);
    let opening: String = [host, &document.system.text].into_iter().chain(texts).collect();
    let started = Time(turns.iter().find_map(|turn| turn.time().0));
    let recorder = Recorder::new(name_after(&opening), start_with_hooks(host), started);

    let mut session =
        ChatSession { recorder, dialect, model: document.model, unnamed_calls: 0, awaited: None };
    session.recorder.say(Role::System, document.system.text);
    for turn in turns {
        session.read(turn);
    }
    // SWE-agent's history can end before the result of the last action.
    if let (Some(call), Some(last)) = (session.awaited.take(), document.trajectory.pop()) {
        session.answer(call, last.observation, None);
    }
    Some(session.recorder.recording)
}

struct ChatSession {
    recorder: Recorder,
    dialect: Dialect,
    model: Option<String>,
    unnamed_calls: u64,
    /// The last reply's call, if the file gave it no id: the next message answers it.
    awaited: Option<String>,
}

impl ChatSession {
    fn read(&mut self, mut turn: ChatMessage) {
        self.recorder.advance(turn.time());
        self.recorder.inheriting = turn.is_demo == Some(true);
        let awaited = self.awaited.take();
        match (&*turn.role, awaited) {
            ("system" | "developer", _) => self.recorder.say(Role::System, turn.content.text),
            ("assistant", _) => self.reply(turn),
            ("tool" | "function", awaited) => {
                let call = turn.tool_call_id.or_else(|| turn.tool_call_ids?.into_iter().next()).or(awaited);
                self.answer(call.unwrap_or_default(), turn.content, turn.name.as_deref());
            }
            ("user", Some(call)) if self.is_observation(&turn.content.text) => {
                self.answer(call, turn.content, None)
            }
            ("user", _) => {
                for answer in turn.content.results.drain(..) {
                    self.recorder.answer(answer, None);
                }
                self.recorder.say(Role::User, turn.content);
            }
            _ => {}
        }
    }

    fn is_observation(&self, text: &str) -> bool {
        match self.dialect {
            Dialect::Plain => false,
            Dialect::SweAgent => true,
            Dialect::MiniSweAgent => return_code(text).is_some(),
        }
    }

    fn answer(&mut self, call: String, content: Content, tool: Option<&str>) {
        let is_error = self.dialect == Dialect::MiniSweAgent
            && return_code(&content.text).is_some_and(|code| code != "0");
        self.recorder.answer(UnpairedResult { call, content, is_error }, tool);
    }

    fn reply(&mut self, turn: ChatMessage) {
        let response = turn.extra.unwrap_or_default().response;
        let mut reply = Message::new(Role::Assistant, turn.content.text);
        reply.model = turn.model.or(response.model).or_else(|| self.model.clone());
        if let Some(usage) = turn.usage.or(response.usage) {
            let own = usage.last_own_iteration();
            reply.usage = Some(usage.of_reply(own));
            let others = usage.other_iterations(own, None, reply.model.as_deref().unwrap_or_default());
            for other in others {
                self.recorder.push(other);
            }
        }
        reply.calls = turn.content.calls;

        let legacy = turn.function_call.map(|function| ToolCall { id: None, function });
        for ToolCall { id, function } in turn.tool_calls.into_iter().flatten().chain(legacy) {
            let id = id.unwrap_or_else(|| self.name_call());
            reply.calls.push(Call::new(id, function.name, arguments(function.arguments)));
        }
        let command = match self.dialect {
            Dialect::Plain => None,
            Dialect::SweAgent => turn.action.as_deref(),
            Dialect::MiniSweAgent => fenced_command(&reply.text),
        };
        if let Some(command) = command
            && reply.calls.is_empty()
        {
            reply.calls.push(Call::new(self.name_call(), "bash", json!({ "command": command.trim() })));
        }
        self.recorder.reply(reply, None);
    }

    fn name_call(&mut self) -> String {
        self.unnamed_calls += 1;
        self.awaited.insert(format!("call-{}", self.unnamed_calls)).clone()
    }
}

fn return_code(observation: &str) -> Option<&str> {
    Some(observation.strip_prefix("<returncode>")?.split_once("</returncode>")?.0)
}

fn fenced_command(reply: &str) -> Option<&str> {
    let (_, rest) = ["```bash", "```mswea_bash_command"].iter().find_map(|fence| reply.split_once(fence))?;
    Some(rest.split_once("\n```")?.0)
}
