//! Turns a host's input into the fact that the journal keeps.

use crate::ModelProfile;
use crate::calls::ToolCall;
use crate::fact::{Call, Compacted, Fact, HostedCall, Message, Probe, ProbeAnswer, Setup, ToolResult};
use crate::input::{self, Input, Mode};
use crate::policy::PolicyTable;
use crate::rules::RULES_VERSION;
use crate::state::State;
use crate::text::Texts;

impl Fact {
    /// Records `input`: its texts go to `texts`, and a start looks up its policy in `policies`.
    pub fn record(input: Input, state: &State, policies: &PolicyTable, texts: &mut Texts<'_>) -> Self {
        match input {
            Input::Start(start) => {
                Self::Start(Box::new(Setup::resolve(start, state.setup(), policies, texts)))
            }
            Input::Message(message) => Self::Message(Message {
                role: message.role,
                text: (!message.text.is_empty()).then(|| texts.put(&message.text)),
                item: message.item,
                calls: message.calls.into_iter().map(|call| Call::record(call, texts)).collect(),
                model: message.model,
                usage: message.usage,
                inherited: message.inherited,
                response_id: message.response_id,
                fast: message.fast,
                reasoning_bytes: message.reasoning_bytes,
                images: message.images,
                image_data: message.image_data.map(|data| texts.put(&data)),
                hosted_calls: message
                    .hosted_calls
                    .into_iter()
                    .map(|call| HostedCall::record(call, texts))
                    .collect(),
                must_stay: message.must_stay,
                transient: message.transient,
                needs_reasoning: message.needs_reasoning,
                paired_with: message.paired_with,
            }),
            Input::ToolResult(result) => Self::ToolResult(ToolResult {
                call: result.call,
                tool: result.tool,
                input: texts.put_json(result.input),
                text: texts.put(&result.text),
                is_error: result.is_error,
                images: result.images,
                image_data: result.image_data.map(|data| texts.put(&data)),
                for_program: result.for_program,
                reminders: (!result.reminders.is_empty())
                    .then(|| crate::text::Digest::of(result.reminders.trim())),
                layout: result.layout,
                inherited: result.inherited,
                probe: None,
            }),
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
            Input::Rejected(rejected) => Self::Rejected(rejected),
        }
    }

    /// If this is a request, records what `look_up` says of its model, unless the session has recorded that already.
    /// A later change to the catalogue then changes no replay.
    pub fn add_profile(&mut self, state: &State, look_up: impl FnOnce(&str) -> ModelProfile) {
        let Self::Request(request) = self else { return };
        let model = state.window.model_or_last(&request.model);
        let profile = request.profile.or_else(|| (!model.is_empty()).then(|| look_up(model)));
        request.profile = profile.filter(|profile| state.recorded_profile(model) != Some(*profile));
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
            && let Some(key) = policy.summary_key.as_ref()
            && policy.enabled
            && !result.is_error
            && let Ok(input) = texts.get_json(&result.input)
            && let Some(entity) = ToolCall::new(policy, &result.tool, &input).entity()
        {
            result.probe = Some(Probe { key: key.clone(), answer: ask(entity, key) });
        }
    }
}

impl Setup {
    /// A value that a resume does not give stays as it was `before`.
    fn resolve(start: input::Start, before: &Self, policies: &PolicyTable, texts: &mut Texts<'_>) -> Self {
        let phases = [start.phase.as_deref().unwrap_or_default(), &before.phase];
        let phase = phases.into_iter().find(|phase| !phase.is_empty()).unwrap_or("default");
        Self {
            host: start.host,
            can: start.can,
            mode: start.mode.unwrap_or(if before.imported || before.held_out == Some(true) {
                Mode::Govern
            } else {
                before.mode
            }),
            held_out: None,
            imported: false,
            sub_agent: if start.parent.is_some() { !start.fork } else { before.sub_agent },
            parent: start.parent.or_else(|| before.parent.clone()),
            cwd: start.cwd.map(|cwd| texts.put(&cwd)).or(before.cwd),
            recall_command: start.recall_command.map(|command| texts.put(&command)).or(before.recall_command),
            attended: start.attended.or(before.attended),
            earlier_pauses: before.earlier_pauses,
            phase: phase.to_owned(),
            rules: RULES_VERSION,
            policy: policies.get(phase).clone(),
        }
    }
}

impl HostedCall {
    fn record(input::HostedCall { tool, input, output }: input::HostedCall, texts: &mut Texts<'_>) -> Self {
        Self { tool, input: texts.put_json(input), output: output.map(|output| texts.put(&output)) }
    }
}

impl Call {
    fn record(input::Call { call, tool, input }: input::Call, texts: &mut Texts<'_>) -> Self {
        Self { call, tool, input: texts.put_json(input) }
    }
}
