//! A provider's prompt cache, which keeps every start of a prompt for five minutes after its last use.

use std::collections::HashMap;

use governor_core::text::Digest;
use serde_json::Value;

const LIFETIME_MILLISECONDS: i64 = 300_000;

/// The time at which each start was used last.
#[derive(Default)]
pub(super) struct PromptCache(HashMap<Digest, i64>);

impl PromptCache {
    /// The tokens of a request, and how many of them were cached.
    pub(super) fn bill(&mut self, now: i64, body: &Value, messages: &[Value]) -> (usize, usize) {
        let mut start = Digest::of(body["model"].to_string());
        let mut size = 0;
        let mut cached = 0;
        for part in [&body["tools"], &body["system"]].into_iter().chain(messages) {
            let text = part.to_string();
            size += text.len() / 4;
            start = Digest::of(format!("{start}{text}"));
            if self.0.insert(start, now).is_some_and(|used| now - used <= LIFETIME_MILLISECONDS) {
                cached = size;
            }
        }
        (size, cached)
    }
}
