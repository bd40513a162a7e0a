//! A made-up agent in front of a governor.

use governor_core::decision::Reason;
use governor_core::input::{Ability, Call, Message, Request, Role, Start, ToolResult, Usage};
use governor_core::policy::Syntax;
use governor_core::{Decision, Effect, Governor, Input, PolicyTable, Timestamp, Tokens};
use serde_json::{Value, json};

pub(crate) const ALL: [Ability; 6] =
    [Ability::Replace, Ability::Evict, Ability::Steer, Ability::Compact, Ability::Recall, Ability::Condense];

/// A file of distinct lines, which shares none with a file of another name.
pub(crate) fn source(name: &str, lines: usize) -> String {
    (1..=lines).map(|n| format!("the line {n} of {name} says nothing that is worth keeping\n")).collect()
}

pub(crate) fn result(id: &str, tool: &str, input: Value, text: &str) -> ToolResult {
    ToolResult::new(Call::new(id, tool, input), text)
}

pub(crate) fn read(id: &str, path: &str, text: &str) -> ToolResult {
    result(id, "read", json!({"path": path}), text)
}

pub(crate) fn bash(id: &str, command: &str, text: &str) -> ToolResult {
    result(id, "bash", json!({"command": command}), text)
}

pub(crate) struct Agent {
    pub governor: Governor,
    pub model: &'static str,
    pub seconds: i64,
    /// The size of the last prompt, which the next one finds in the cache.
    pub cached: u64,
}

impl Agent {
    /// On a host that can do everything, under a policy file in TOML.
    pub(crate) fn under(phase: &str, policy: &str) -> Self {
        let mut start = Start::new("test", ALL);
        start.phase = Some(phase.to_owned());
        Self::start(Governor::new(PolicyTable::parse(policy, Syntax::Toml).unwrap()), start)
    }

    pub(crate) fn new() -> Self {
        Self::under("default", "")
    }

    pub(crate) fn start(governor: Governor, start: Start) -> Self {
        let governor = governor.with_models(|model| governor_models::Catalogue::default().profile(model));
        let mut agent = Self { governor, model: "gpt-5", seconds: 0, cached: 0 };
        agent.send(start);
        agent
    }

    pub(crate) fn send(&mut self, input: impl Into<Input>) -> Vec<Effect> {
        self.seconds += 1;
        self.governor.handle(Timestamp(self.seconds * 1_000), input)
    }

    /// What the model sees of a new result.
    pub(crate) fn sees(&mut self, result: ToolResult) -> String {
        let original = result.text.clone();
        match &self.send(result)[..] {
            [] => original,
            [Effect::Replace { text, reference, .. }] => {
                assert_eq!(self.governor.recall(reference), Some(&*original));
                text.clone()
            }
            other => panic!("{other:?}"),
        }
    }

    /// Why a new result stays as it is.
    #[track_caller]
    pub(crate) fn keeps(&mut self, result: ToolResult) -> Reason {
        assert_eq!(self.send(result), []);
        let [Decision::Kept { reason, .. }] = self.governor.decisions() else { panic!("it was not kept") };
        *reason
    }

    pub(crate) fn request(&mut self, tokens: Option<u64>, window: Option<u64>) -> Vec<Effect> {
        let mut request = Request::new(self.model);
        request.context_tokens = tokens.map(Tokens);
        request.context_window = window.map(Tokens);
        self.send(request)
    }

    /// A request and its reply, billed at four bytes a token. Returns the request's decisions.
    pub(crate) fn turn(&mut self) -> Vec<Decision> {
        self.turn_with(Message::new(Role::Assistant, ""))
    }

    pub(crate) fn turn_with(&mut self, mut reply: Message) -> Vec<Decision> {
        let size = |agent: &Self| {
            1_000 + agent.governor.state().items().iter().map(|item| item.shown_bytes()).sum::<u64>() / 4
        };
        self.request(Some(size(self)), Some(1_000_000));
        let decisions = self.governor.decisions().to_vec();
        let size = size(self);
        let cached = if size < self.cached { 1_000 } else { self.cached };
        reply.usage = Some(Usage::new(0, 50, cached, size - cached));
        self.cached = size;
        self.send(reply);
        decisions
    }
}
