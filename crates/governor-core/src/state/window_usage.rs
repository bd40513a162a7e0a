//! The sizes of the prompts that the provider has reported.

use serde::{Deserialize, Serialize};

use crate::cache;
use crate::fact::Fact;
use crate::input::{Request, Role, Usage};
use crate::units::{Timestamp, Tokens};

/// The latest reply that came with usage figures.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LastReply {
    pub at: Timestamp,
    pub model: String,
    pub usage: Usage,
    /// The size of the context's text with this reply, once that is known.
    bytes: Option<u64>,
}

/// How a request differs from the previous one to the same model.
pub(super) struct RequestChange {
    /// The seconds between the two.
    pub pause: u64,
    /// The tokens that the cache should have held.
    pub cached: Tokens,
    /// It began a turn, and the governor had edited nothing.
    pub begins_turn: bool,
    /// The bytes of text that were added and the tokens that the prompt grew by, unless old text changed too.
    pub growth: Option<(u64, Tokens)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WindowUsage {
    /// The latest request.
    pub(crate) request: Request,
    /// When a request that has no reply yet was made.
    requested_at: Option<Timestamp>,
    pub(super) last: Option<LastReply>,
    /// Old text has changed since the last reply, so its figures cannot be compared with the next.
    edited: bool,
    /// A compaction has replaced the conversation since the last reply.
    pub(super) compacted: bool,
    /// A prompt has arrived since the last reply.
    pub(super) prompted: bool,
    stable_prefix: Option<Tokens>,
    /// The largest prompt that the provider has answered.
    largest_prompt: Option<Tokens>,
    /// What the first prompt held beyond the text that the host reported.
    overhead: Option<Tokens>,
}

impl WindowUsage {
    /// The part of every prompt that stays cached when the conversation is edited.
    pub(crate) fn stable_prefix(&self) -> Tokens {
        self.stable_prefix.unwrap_or_default()
    }

    /// The size of the last prompt, if there has been one.
    pub(crate) fn last_prompt(&self) -> Option<Tokens> {
        self.last.as_ref().map(|last| last.usage.prompt())
    }

    /// The size of the last prompt with its reply, and the bytes of text in both.
    pub(super) fn last_size(&self) -> Option<(Tokens, u64)> {
        self.last.as_ref().and_then(|last| Some((last.usage.prompt() + last.usage.output, last.bytes?)))
    }

    pub(crate) fn largest_prompt(&self) -> Option<Tokens> {
        self.largest_prompt
    }

    /// Whether text that the model had seen has changed since the last reply.
    pub(crate) fn has_changed(&self) -> bool {
        self.edited
    }

    /// The model that gave the last reply.
    pub(super) fn last_model(&self) -> &str {
        self.last.as_ref().map_or("", |last| &last.model)
    }

    /// A request that names no model is taken to go to the same one as the last.
    pub(crate) fn model_or_last<'a>(&'a self, model: &'a str) -> &'a str {
        if model.is_empty() { self.last_model() } else { model }
    }

    /// The part of every prompt that the host does not report, such as its tool definitions.
    pub(crate) fn overhead(&self) -> Tokens {
        self.overhead.unwrap_or_default()
    }

    pub(super) fn record_overhead(&mut self, unreported: Tokens) {
        self.overhead.get_or_insert(unreported);
    }

    /// A host can keep the cache alive during a pause by sending the conversation again.
    pub(super) fn record_side_request(&mut self, at: Timestamp, usage: &Usage) {
        if let Some(last) = self.last.as_mut().filter(|last| cache::hit(usage, last.usage.prompt())) {
            last.at = last.at.max(at);
        }
    }

    /// Records a reply to a prompt that held `bytes` of text.
    pub(super) fn record_reply(
        &mut self,
        at: Timestamp,
        model: Option<&str>,
        usage: Usage,
        bytes: u64,
    ) -> Option<RequestChange> {
        // The request's name for the model comes first, because the next request will use that name too.
        let requested = Some(self.request.model.as_str()).filter(|name| !name.is_empty());
        let model = self.model_or_last(requested.or(model).unwrap_or_default()).to_owned();
        let step = self.last.as_ref().filter(|last| last.model == model).map(|last| {
            let added = bytes.saturating_sub(last.bytes.unwrap_or(bytes));
            let grown = usage.prompt() - last.usage.prompt() - last.usage.output;
            RequestChange {
                pause: self.requested_at.unwrap_or(at).seconds_since(last.at),
                cached: if self.edited { self.stable_prefix() } else { last.usage.prompt() },
                begins_turn: self.prompted && !self.edited,
                growth: (!self.edited).then_some((added, grown)),
            }
        });
        self.stable_prefix.get_or_insert(cache::stable_prefix(usage.prompt()));
        self.last = Some(LastReply { at, model, usage, bytes: None });
        self.largest_prompt = self.largest_prompt.max(Some(usage.prompt()));
        self.edited = false;
        self.compacted = false;
        self.prompted = false;
        self.requested_at = None;
        step
    }

    /// Records any fact, after which the context holds `bytes` of text.
    pub(super) fn record_fact(&mut self, at: Timestamp, fact: &Fact, bytes: u64) {
        match fact {
            Fact::Request(request) => {
                self.request.clone_from(request);
                self.requested_at = Some(at);
            }
            Fact::Message(message) => self.prompted |= message.role == Role::User,
            Fact::Compacted(_) => {
                self.edited = true;
                self.compacted = true;
            }
            Fact::Dropped(_) | Fact::Rewind(_) => self.edited = true,
            _ => {}
        }
        if let Some(last) = &mut self.last {
            last.bytes.get_or_insert(bytes);
        }
    }

    /// Records that the governor changed text which the model had seen.
    pub(super) fn record_edit(&mut self) {
        self.edited = true;
    }
}
