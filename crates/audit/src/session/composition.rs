//! What a prompt consists of.

use derive_more::AddAssign;
use governor_core::Tokens;
use serde::{Deserialize, Serialize};

use super::cost::scale;

/// Tokens by what they are. The sum is the size of the prompt; the parts are estimated from their text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
pub struct Composition {
    /// What no event records: the system prompt, tool schemas, reasoning and images.
    pub unrecorded: Tokens,
    /// Prompts, the host's own messages, and summaries.
    pub prompts: Tokens,
    /// The model's replies and calls.
    pub replies: Tokens,
    /// Tool results.
    pub results: Tokens,
    /// Outlines, steer notes and recalled text.
    pub governor: Tokens,
    /// What is known of the parts of `unrecorded` and `prompts`.
    #[serde(skip)]
    pub detail: Detail,
}

/// Parts of a [`Composition`]'s figures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, AddAssign)]
pub struct Detail {
    /// Of `unrecorded`: what the first prompt held beside its recorded text. That is the system prompt, the tool
    /// definitions and the instruction files, where the host does not record them.
    pub fixed_start: Tokens,
    /// Of `unrecorded`: the reasoning of earlier replies, taken as their output less their text and calls.
    pub reasoning: Tokens,
    /// Of `unrecorded`: the prompts of requests that are no part of the conversation.
    pub other_requests: Tokens,
    /// Of `prompts`: the system prompt and the instructions that precede the first prompt.
    pub instructions: Tokens,
    /// Of `prompts`: the tool definitions, which only the proxy records.
    pub tool_definitions: Tokens,
}

impl Composition {
    /// The size of the whole prompt.
    pub fn total(&self) -> Tokens {
        self.unrecorded + self.prompts + self.replies + self.results + self.governor
    }

    /// The rest of `unrecorded`: images, attachments, and the host's wording around messages.
    pub fn attachments(&self) -> Tokens {
        self.unrecorded - self.detail.fixed_start - self.detail.reasoning - self.detail.other_requests
    }

    /// What every request begins with, whatever the conversation holds.
    pub fn standing(&self) -> Tokens {
        self.detail.fixed_start + self.detail.instructions + self.detail.tool_definitions
    }

    /// The size of the recorded text.
    pub(super) fn text(&self) -> Tokens {
        self.prompts + self.replies + self.results + self.governor
    }

    /// The recorded text, with each part scaled by `part / whole`.
    pub(super) fn scaled(mut self, part: Tokens, whole: Tokens) -> Self {
        let Self { prompts, replies, results, governor, detail, .. } = &mut self;
        for size in
            [prompts, replies, results, governor, &mut detail.instructions, &mut detail.tool_definitions]
        {
            *size = scale(*size, part, whole);
        }
        self
    }

    /// These parts as those of a prompt of `size`: text beyond it is scaled away, and the rest is unrecorded.
    pub(super) fn fitted(self, size: Tokens) -> Self {
        let mut fitted = if self.text() > size { self.scaled(size, self.text()) } else { self };
        fitted.unrecorded = size - fitted.text();
        fitted.detail.fixed_start = self.detail.fixed_start.min(fitted.unrecorded);
        fitted.detail.reasoning = self.detail.reasoning.min(fitted.unrecorded - fitted.detail.fixed_start);
        fitted
    }
}
