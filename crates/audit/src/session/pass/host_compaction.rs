//! The compactions that a host would have made in a context that was never sent.
//!
//! Without the governor, a long session does not grow for ever: its host summarises it when the window fills. An
//! estimate that left this out would overstate the saving.

use governor_core::input::Usage;
use governor_core::{Fact, Tokens, cache};

use crate::session::audit::Audit;
use crate::session::cost::scale;

/// The usual size of a host's summary.
const SUMMARY: Tokens = Tokens(2_000);

/// A compaction of a smaller context was the user's own choice, and says nothing of where the host compacts.
const SMALLEST_LIMIT: Tokens = Tokens(80_000);

/// Follows a context that only grows, and gives the requests of a host that compacts it at a limit.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CompactingHost {
    limit: Tokens,
    /// The start of every prompt, which a compaction keeps.
    prefix: Option<Tokens>,
    /// How much smaller the compactions so far have made the context.
    summarised: Tokens,
    /// The size of the last prompt before that is taken off.
    last: Tokens,
}

impl CompactingHost {
    pub(super) fn new(limit: Tokens) -> Self {
        Self { limit, ..Self::default() }
    }

    /// The host has really compacted, or has gone back to its start.
    pub(super) fn start_again(&mut self) {
        self.summarised = Tokens(0);
        self.last = Tokens(0);
    }

    /// What is left of a context of this size.
    pub(super) fn compacted(&self, size: Tokens) -> Tokens {
        size - self.summarised
    }

    /// The request that this host makes in place of `usage`, and before it the request for a summary if it compacts.
    /// A prompt of the size `accepted` has really been sent, so the limit cannot be lower.
    pub(super) fn request(&mut self, mut usage: Usage, accepted: Tokens) -> (Option<Usage>, Usage) {
        let size = usage.prompt();
        self.limit = self.limit.max(accepted);
        let is_first = self.prefix.is_none();
        let prefix = *self.prefix.get_or_insert(cache::stable_prefix(size));
        let kept = (prefix + SUMMARY).min(size);
        if is_first && size > self.limit && self.limit > kept {
            // It goes on from another session, which has paid for the compactions so far.
            self.summarised = size - kept - Tokens((size - kept).0 % (self.limit - kept).0);
        }
        // If the context shrinks, it loses its oldest part, which has been summarised already.
        self.summarised = self.summarised - (self.last - size);
        self.last = size;
        let read = (usage.cache_read - self.summarised).max(usage.cache_read.min(prefix));
        usage = resized(usage, size - self.summarised, read);
        if usage.prompt() <= self.limit {
            return (None, usage);
        }
        self.summarised = size - kept;
        let mut summary = usage;
        summary.output = SUMMARY;
        summary.web_searches = 0;
        (Some(summary), resized(usage, kept, prefix))
    }
}

/// The same request with another size and cached part. The rest is billed in the same proportions as before.
fn resized(mut usage: Usage, size: Tokens, read: Tokens) -> Usage {
    let uncached = size - read;
    let before = usage.input + usage.cache_write;
    usage.cache_read = read.min(size);
    usage.cache_write = scale(usage.cache_write, uncached, before);
    usage.cache_write_1h = scale(usage.cache_write_1h, uncached, before);
    usage.input = uncached - usage.cache_write;
    usage
}

/// The prompt size above which a session's host compacts. It is never below a prompt that was really sent.
pub(in crate::session) fn compaction_limit(audit: &Audit<'_>) -> Tokens {
    let setup = audit.setup();
    let mut stated = None;
    let mut last = Tokens(0);
    let mut peak = Tokens(0);
    let mut compacted_at = Tokens(0);
    for step in &audit.steps {
        let size = step.reply().and_then(|reply| reply.usage).map(|usage| usage.prompt());
        last = size.filter(|size| size.0 > 0).unwrap_or(last);
        peak = peak.max(last);
        match &*step.fact {
            Fact::Request(request) => stated = request.context_window.filter(|size| size.0 > 0).or(stated),
            Fact::Compacted(_) => compacted_at = compacted_at.max(last),
            _ => {}
        }
    }
    if compacted_at == peak && peak >= SMALLEST_LIMIT {
        return peak;
    }

    let window = audit.model_profile().window;
    let usual = || governor_hosts::profile_of(&setup.host).compaction_point(&audit.model, window);
    let limit = setup.window(stated).unwrap_or_else(usual);
    // A host that waits for the provider's error gets it before the window is full, since the reply needs room too.
    let usable = window.map_or(limit, |Tokens(window)| Tokens(window / 10 * 9));
    limit.min(usable).max(peak)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_context_is_summarised_and_then_grows_again() {
        let mut host = CompactingHost::new(Tokens(102_000));
        let mut request = |read, written| host.request(Usage::new(0, 10, read, written), Tokens(0));
        assert_eq!(request(0, 5_000), (None, Usage::new(0, 10, 0, 5_000)));
        assert_eq!(request(5_000, 96_000), (None, Usage::new(0, 10, 5_000, 96_000)));
        let summary = Usage::new(0, 2_000, 101_000, 3_000);
        assert_eq!(request(101_000, 3_000), (Some(summary), Usage::new(0, 10, 5_000, 2_000)));
        assert_eq!(request(104_000, 1_000), (None, Usage::new(0, 10, 7_000, 1_000)));
    }
}
