//! Builds one session's steps, with what all formats have in common.

use std::collections::HashMap;

use governor_core::input::{Ability, Call, Message, Request, Role, Start, ToolResult};
use governor_core::{Input, ItemId, SessionId, Timestamp, Tokens};
use serde_json::Value;
use uuid::Uuid;

use crate::transcript::Recording;
use crate::transcript::content::{Content, Time, UnpairedResult};

/// The start of a session with the abilities of Claude Code's hooks: it can shorten new results and add notes,
/// and the model recalls text through its shell.
pub(crate) fn start_with_hooks(host: &str) -> Start {
    let can = [Ability::Replace, Ability::Steer, Ability::Recall];
    Start { recall_command: Some("governor recall".into()), ..Start::new(host, can) }
}

/// An id for a session whose host gave it none.
pub(crate) fn name_after(first_record: &str) -> SessionId {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, first_record.as_bytes()).to_string().into()
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub recording: Recording,
    /// Calls that have no result yet.
    unanswered: HashMap<ItemId, Call>,
    /// The time of the next step.
    pub now: Timestamp,
    /// The next steps were copied from the parent session.
    pub inheriting: bool,
}

impl Recorder {
    pub(crate) fn new(id: SessionId, start: Start, started: Time) -> Self {
        let started = started.0.unwrap_or_default();
        let recording = Recording { id, started, start, ..Recording::default() };
        Self { recording, now: started, ..Self::default() }
    }

    /// Gives the session a title, in place of any earlier one.
    pub(crate) fn set_title(&mut self, title: Option<String>) {
        self.recording.title = title.filter(|title| !title.trim().is_empty()).or(self.recording.title.take());
    }

    /// Notes the git branch on which the next steps are made.
    pub(crate) fn set_branch(&mut self, branch: Option<&str>) {
        let branches = &mut self.recording.branches;
        if let Some(name) = branch.filter(|name| !name.is_empty())
            && branches.last().is_none_or(|(_, last)| last != name)
        {
            branches.push((self.now, name.to_owned()));
        }
    }

    /// Sets the time of the next steps. A record without one happens at the time of the last.
    pub(crate) fn advance(&mut self, time: Time) {
        self.now = time.0.unwrap_or(self.now);
    }

    pub(crate) fn push(&mut self, input: impl Into<Input>) {
        self.recording.steps.push((self.now, input.into()));
    }

    /// Adds a message without calls or usage, unless it is empty.
    pub(crate) fn say(&mut self, role: Role, content: impl Into<Content>) {
        let message = content.into().into_message(role);
        if !message.text.is_empty() {
            self.message(message);
        }
    }

    pub(crate) fn message(&mut self, mut message: Message) {
        self.unanswered.extend(message.calls.iter().map(|call| (call.call.clone(), call.clone())));
        message.inherited = self.inheriting;
        self.push(message);
    }

    /// Adds a reply and, unless the parent session made it, the request that it answers.
    pub(crate) fn reply(&mut self, mut reply: Message, window: Option<Tokens>) {
        // Hosts write zeros for a request that failed or was aborted.
        reply.usage.take_if(|usage| usage.prompt() + usage.output == Tokens(0));
        if !self.inheriting {
            let mut request = Request::new(reply.model.as_deref().unwrap_or("unknown"));
            request.context_tokens = reply.usage.map(|usage| usage.prompt()).filter(|size| size.0 > 0);
            request.context_window = window;
            self.push(request);
        }
        self.message(reply);
    }

    /// Adds a reply that ended with an error. If it has neither usage nor content, the provider rejected the request,
    /// which then does not count.
    pub(crate) fn failed_reply(&mut self, mut reply: Message) {
        reply.usage.take_if(|usage| usage.prompt() + usage.output == Tokens(0));
        let was_rejected = reply.usage.is_none() && reply.text.is_empty() && reply.calls.is_empty();
        if was_rejected { self.message(reply) } else { self.reply(reply, None) }
    }

    pub(crate) fn awaits(&self, call: &ItemId) -> bool {
        self.unanswered.contains_key(call)
    }

    /// Joins an answer to the latest call with its id. `tool` stands in if that call was lost.
    pub(crate) fn pair(&mut self, answer: UnpairedResult, tool: Option<&str>) -> ToolResult {
        let id = ItemId::from(answer.call);
        let call = self.unanswered.remove(&id);
        let call = call.unwrap_or_else(|| Call::new(id, tool.unwrap_or("unknown"), Value::Null));
        let is_error = answer.is_error;
        let images = answer.content.images;
        let inherited = self.inheriting;
        ToolResult { is_error, images, inherited, ..ToolResult::new(call, answer.content.text) }
    }

    pub(crate) fn answer(&mut self, answer: UnpairedResult, tool: Option<&str>) {
        let result = self.pair(answer, tool);
        self.push(result);
    }
}
