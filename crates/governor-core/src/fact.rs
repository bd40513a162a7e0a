//! Inputs as the journal keeps them: complete with every outside answer, and free of source text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::input::{
    self, Ability, Dropped, EffectsFailed, Layout, Mode, Request, Rewind, Role, SideRequest, StopPointing,
    Usage,
};
use crate::text::{TextRef, Texts};
use crate::tools::ToolCall;
use crate::units::is_default;
use crate::{Input, ItemId, Policy, PolicyTable, RULES_VERSION, SessionId, State};

/// A recorded input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fact {
    /// See [`Input::Start`].
    Start(Box<Setup>),
    /// See [`Input::Message`].
    Message(Message),
    /// See [`Input::ToolResult`].
    ToolResult(ToolResult),
    /// See [`Input::Request`].
    Request(Request),
    /// See [`Input::Meter`].
    Meter(Request),
    /// See [`Input::Compacted`].
    Compacted(Compacted),
    /// See [`Input::Dropped`].
    Dropped(Dropped),
    /// See [`Input::Rewind`].
    Rewind(Rewind),
    /// See [`Input::EffectsFailed`].
    EffectsFailed(EffectsFailed),
    /// See [`Input::SideRequest`].
    SideRequest(SideRequest),
    /// See [`Input::StopPointing`].
    StopPointing(StopPointing),
    /// The agent asked for hidden text.
    Recall {
        /// What it was given.
        text: TextRef,
    },
}

/// Everything that a session's decisions depend on, beside its inputs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Setup {
    /// The agent program.
    pub host: String,
    /// What it is able to do.
    pub can: BTreeSet<Ability>,
    /// Whether decisions are applied.
    pub mode: Mode,
    /// The session comes from a transcript.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: bool,
    /// The session that spawned or forked it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    /// The project's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<TextRef>,
    /// The shell command that recalls text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recall_command: Option<TextRef>,
    /// The key that the policy was looked up by.
    pub phase: String,
    /// The version of the rules that decided.
    pub rules: u32,
    /// The resolved policy.
    pub policy: Policy,
}

/// A recorded [`input::Message`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct Message {
    pub role: Role,
    /// Absent if empty, as it is in most replies that call tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<TextRef>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<ItemId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub response_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fast: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_bytes: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
}

/// A recorded [`input::Call`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct Call {
    pub call: ItemId,
    pub tool: String,
    pub input: TextRef,
}

/// A recorded [`input::ToolResult`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct ToolResult {
    pub call: ItemId,
    pub tool: String,
    pub input: TextRef,
    pub text: TextRef,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: bool,
    /// What the store said about the record's summary, if it was asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub probe: Option<Probe>,
}

/// A recorded [`input::Compacted`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the input")]
pub struct Compacted {
    pub summary: TextRef,
    pub kept: Vec<ItemId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<ItemId>,
}

/// A look into Forge's store for one record's summary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// The key under `summaries`.
    pub key: String,
    /// What was found.
    pub answer: ProbeAnswer,
}

/// Whether a summary has been written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProbeAnswer {
    /// It has.
    Present,
    /// It has not.
    Absent,
    /// The store could not be read.
    Failed,
}

impl Fact {
    /// Records `input`: its texts go to `texts`, and a start looks up its policy in `policies`.
    pub fn record(input: Input, state: &State, policies: &PolicyTable, texts: &mut Texts<'_>) -> Self {
        match input {
            Input::Start(start) => {
                Self::Start(Box::new(Setup::resolve(start, state.setup(), policies, texts)))
            }
            Input::Message(input::Message {
                role,
                text,
                item,
                calls,
                model,
                usage,
                inherited,
                response_id,
                fast,
                reasoning_bytes,
                images,
            }) => {
                let text = (!text.is_empty()).then(|| texts.put(&text));
                let record =
                    |input::Call { call, tool, input }| Call { call, tool, input: texts.put_json(input) };
                let calls = calls.into_iter().map(record).collect();
                Self::Message(Message {
                    role,
                    text,
                    item,
                    calls,
                    model,
                    usage,
                    inherited,
                    response_id,
                    fast,
                    reasoning_bytes,
                    images,
                })
            }
            Input::ToolResult(input::ToolResult {
                call,
                tool,
                input,
                text,
                is_error,
                images,
                layout,
                inherited,
            }) => {
                let (input, text) = (texts.put_json(input), texts.put(&text));
                Self::ToolResult(ToolResult {
                    call,
                    tool,
                    input,
                    text,
                    is_error,
                    images,
                    layout,
                    inherited,
                    probe: None,
                })
            }
            Input::Compacted(input::Compacted { summary, kept, item }) => {
                Self::Compacted(Compacted { summary: texts.put(&summary), kept, item })
            }
            Input::Request(request) => Self::Request(request),
            Input::Meter(request) => Self::Meter(request),
            Input::Dropped(dropped) => Self::Dropped(dropped),
            Input::Rewind(rewind) => Self::Rewind(rewind),
            Input::EffectsFailed(failed) => Self::EffectsFailed(failed),
            Input::SideRequest(request) => Self::SideRequest(request),
            Input::StopPointing(stop) => Self::StopPointing(stop),
        }
    }

    /// If this is a store read that the policy might shed, records what `ask(entity, summary_key)` answers.
    pub fn probe(
        &mut self,
        state: &State,
        texts: &mut Texts<'_>,
        ask: impl FnOnce(&str, &str) -> ProbeAnswer,
    ) {
        let policy = &state.setup().policy;
        if let Self::ToolResult(result) = self
            && let Some(key) = policy.summary_key.as_ref().filter(|_| policy.enabled && !result.is_error)
            && let Ok(input) = texts.get_json(&result.input)
            && let Some(entity) = ToolCall::new(policy, &result.tool, &input).entity()
        {
            result.probe = Some(Probe { key: key.clone(), answer: ask(entity, key) });
        }
    }
}

impl Setup {
    /// What a resume leaves unsaid stays as it was `before`.
    fn resolve(start: input::Start, before: &Self, policies: &PolicyTable, texts: &mut Texts<'_>) -> Self {
        let phases = [start.phase.as_deref().unwrap_or_default(), &before.phase];
        let phase = phases.into_iter().find(|phase| !phase.is_empty()).unwrap_or("default");
        Self {
            host: start.host,
            can: start.can,
            mode: start.mode.unwrap_or(if before.imported { Mode::Govern } else { before.mode }),
            imported: false,
            parent: start.parent.or_else(|| before.parent.clone()),
            cwd: start.cwd.map(|cwd| texts.put(&cwd)).or(before.cwd),
            recall_command: start.recall_command.map(|command| texts.put(&command)).or(before.recall_command),
            phase: phase.to_owned(),
            rules: RULES_VERSION,
            policy: policies.get(phase).clone(),
        }
    }

    pub(crate) fn can(&self, ability: Ability) -> bool {
        self.can.contains(&ability)
    }
}
