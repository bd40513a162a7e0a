//! Notices that a host has removed text without saying so, from a fall in the size of the prompt.

use serde::{Deserialize, Serialize};

use crate::fact::Fact;
use crate::input::Role;
use crate::units::Tokens;

/// Hosts add and remove small reminders all the time.
const TOLERANCE: Tokens = Tokens(1_000);
/// A lower bound on the bytes in a token. It limits how many tokens a known removal can account for.
const MIN_BYTES_PER_TOKEN: u64 = 2;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RemovalDetector {
    /// The tokens of the last prompt, and the bytes of text that it was known to hold.
    last: Option<(Tokens, u64)>,
    /// The reasoning that the prompt may still hold.
    reasoning: Tokens,
    /// Something has happened since the last prompt that may have removed the reasoning.
    reasoning_may_go: bool,
}

impl RemovalDetector {
    pub(super) fn record_reasoning(&mut self, tokens: Tokens) {
        self.reasoning += tokens;
    }

    pub(super) fn record_fact(&mut self, fact: &Fact) {
        match fact {
            Fact::Compacted(_) => *self = Self::default(),
            // Many providers leave out the reasoning of finished turns, and so does a condensing.
            Fact::Message(message) if message.role == Role::User => self.reasoning_may_go = true,
            Fact::Dropped(_) | Fact::Rewind(_) => self.reasoning_may_go = true,
            _ => {}
        }
    }

    /// Records a prompt that is known to hold `bytes` of text. Returns whether it is smaller than the last by
    /// more than the known changes can explain.
    pub(super) fn is_unexplained(&mut self, prompt: Tokens, bytes: u64) -> bool {
        let reasoning = if std::mem::take(&mut self.reasoning_may_go) { self.reasoning } else { Tokens(0) };
        let Some((last_prompt, last_bytes)) = self.last.replace((prompt, bytes)) else { return false };
        let fall = last_prompt - prompt;
        if fall > TOLERANCE {
            // The reasoning that accounts for this drop in the prompt's size must not be counted again.
            self.reasoning = self.reasoning - reasoning.min(fall);
        }
        fall > TOLERANCE + reasoning + Tokens(last_bytes.saturating_sub(bytes) / MIN_BYTES_PER_TOKEN)
    }
}
