//! How much text one model's tokens hold, learned from how its prompts grow.

use serde::{Deserialize, Serialize};

use crate::units::Tokens;

/// A smaller growth of the prompt is mostly framing, and says little about text.
const MIN_SAMPLE_BYTES: u64 = 3_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TokenEstimator {
    bytes: u64,
    tokens: u64,
}

impl TokenEstimator {
    /// Learns that adding `bytes` of text made the prompt grow by `tokens`.
    pub(super) fn learn(&mut self, bytes: u64, Tokens(tokens): Tokens) {
        // Outside these bounds, something that the governor cannot see has changed the prompt.
        if bytes >= MIN_SAMPLE_BYTES && (bytes / 6..=bytes * 2 / 3).contains(&tokens) {
            self.bytes += bytes;
            self.tokens += tokens;
        }
    }

    /// The bytes in a thousand tokens. It starts from the usual size, so that one sample cannot swing it far.
    pub(super) fn bytes_per_thousand(self) -> u64 {
        (self.bytes + 1_000 * Tokens::USUAL_BYTES) * 1_000 / (self.tokens + 1_000)
    }
}
