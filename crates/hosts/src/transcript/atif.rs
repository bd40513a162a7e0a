//! The Agent Trajectory Interchange Format: one document of steps, each a message with its calls and results.

use governor_core::SessionId;
use governor_core::input::{Call, Compacted, Message, Role, Usage};
use governor_core::policy::{ToolKind, Vocabulary};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::transcript::Recording;
use crate::transcript::content::{Content, Time, UnpairedResult, append, arguments, keyword};
use crate::transcript::format::{Fields, Format, read_documents};
use crate::transcript::recorder::{Recorder, name_after, start_with_hooks};
use governor_apis::usage::{Count, dollars, from_whole_prompt};

/// The shell of the agent that most of these trajectories come from.
pub(crate) const VOCABULARY: Vocabulary =
    Vocabulary { tools: &[(&["bash_command"], ToolKind::Shell, &["keystrokes"])], ..Vocabulary::NONE };

/// A trajectory.
pub(crate) struct Atif;

impl Format for Atif {
    fn title(&self) -> &'static str {
        "ATIF"
    }

    fn read_document(&self, top: &Fields<'_>, json: &str) -> Option<serde_json::Result<Vec<Recording>>> {
        top.schema_version.as_str()?.starts_with("ATIF").then(|| read_documents(json, read))
    }
}

#[derive(Deserialize)]
struct Trajectory {
    trajectory_id: Option<String>,
    session_id: Option<String>,
    #[serde(default)]
    agent: Agent,
    steps: Vec<Step>,
    subagent_trajectories: Option<Vec<Trajectory>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    model_name: Option<String>,
    extra: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    timestamp: Time,
    #[serde(deserialize_with = "keyword")]
    source: String,
    model_name: Option<String>,
    message: Content,
    tool_calls: Option<Vec<ToolCall>>,
    observation: Option<Observation>,
    metrics: Option<Metrics>,
    is_copied_context: Option<bool>,
}

#[derive(Deserialize)]
struct ToolCall {
    tool_call_id: String,
    function_name: String,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Observation {
    results: Vec<StepResult>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StepResult {
    source_call_id: Option<String>,
    content: Content,
    subagent_trajectory_ref: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metrics {
    prompt_tokens: Count,
    completion_tokens: Count,
    cached_tokens: Count,
    cost_usd: Option<f64>,
    extra: Value,
}

impl From<Metrics> for Usage {
    fn from(metrics: Metrics) -> Self {
        let written = ["cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens"]
            .into_iter()
            .find_map(|name| Count::deserialize(metrics.extra.get(name)?).ok())
            .unwrap_or_default();
        let mut usage = from_whole_prompt(
            metrics.prompt_tokens,
            metrics.completion_tokens,
            metrics.cached_tokens,
            written,
        );
        usage.cost = dollars(metrics.cost_usd);
        usage
    }
}

/// The trajectory's session, then those of the sub-agents embedded in it.
fn read(trajectory: Trajectory) -> Vec<Recording> {
    let own = trajectory.trajectory_id.as_ref().or(trajectory.session_id.as_ref());
    let opening = || trajectory.steps.iter().take(2).map(|step| &*step.message.text).collect::<String>();
    let id = own.map_or_else(|| name_after(&opening()), SessionId::from);
    let extra = &trajectory.agent.extra;
    // A continuation after a summary repeats the id of the file that it continues.
    let (id, parent) = match extra["continuation_index"].as_u64() {
        Some(index @ 1..) => (id.sub_agent(&format!("continuation-{index}")), Some(id)),
        _ => (id, extra["parent_session_id"].as_str().map(SessionId::from)),
    };
    let mut sessions = Vec::new();
    record(trajectory, id, parent, &mut sessions);
    sessions
}

fn record(trajectory: Trajectory, id: SessionId, parent: Option<SessionId>, sessions: &mut Vec<Recording>) {
    let mut start = start_with_hooks("atif");
    start.parent = parent;
    let started = Time(trajectory.steps.iter().find_map(|step| step.timestamp.0));
    let mut recorder = Recorder::new(id.clone(), start, started);
    for (number, mut step) in (1..).zip(trajectory.steps) {
        recorder.advance(step.timestamp);
        recorder.inheriting = step.is_copied_context.unwrap_or(false);
        step.model_name = step.model_name.or_else(|| trajectory.agent.model_name.clone());
        if step.source == "agent" { reply(&mut recorder, step, number) } else { note(&mut recorder, step) }
    }
    sessions.push(recorder.recording);

    for (number, child) in (1..).zip(trajectory.subagent_trajectories.unwrap_or_default()) {
        let name = child.trajectory_id.clone().unwrap_or_else(|| format!("subagent-{number}"));
        record(child, id.sub_agent(&name), Some(id.clone()), sessions);
    }
}

fn note(recorder: &mut Recorder, step: Step) {
    let results = step.observation.unwrap_or_default().results;
    // The host hands the context to sub-agents to summarise, and goes on from their answer.
    let is_summary =
        step.source == "system" && results.iter().any(|result| result.subagent_trajectory_ref.is_some());
    let mut text = step.message.text;
    for result in results {
        append(&mut text, result.content.text);
    }
    if is_summary {
        recorder.push(Compacted::new(text, []));
    } else {
        recorder.say(if step.source == "user" { Role::User } else { Role::System }, text);
    }
}

fn reply(recorder: &mut Recorder, step: Step, number: u64) {
    let mut reply = Message::new(Role::Assistant, step.message.text);
    reply.model = step.model_name;
    reply.usage = step.metrics.map(Usage::from);
    let calls = step.tool_calls.unwrap_or_default().into_iter();
    reply.calls = calls
        .map(|call| Call::new(call.tool_call_id, call.function_name, arguments(call.arguments)))
        .collect();

    // A result that names no call answers the one in its position, or one that the text only describes.
    let mut answers = Vec::new();
    for (position, result) in step.observation.unwrap_or_default().results.into_iter().enumerate() {
        let call = result.source_call_id.or_else(|| Some(reply.calls.get(position)?.call.to_string()));
        let call = call.unwrap_or_else(|| {
            let id = format!("step-{number}-{position}");
            reply.calls.push(Call::new(&id, "observation", Value::Null));
            id
        });
        answers.push(UnpairedResult { call, content: result.content, is_error: false });
    }
    recorder.reply(reply, None);
    for answer in answers {
        recorder.answer(answer, None);
    }
}
