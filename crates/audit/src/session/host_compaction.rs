//! The compactions that a host would have made in a context that was never sent.
//!
//! Without the governor, a long session does not grow for ever: its host summarises it when the window fills. An
//! estimate that left this out would overstate the saving.

use governor_core::input::Usage;
use governor_core::{Fact, Tokens, cache};

use super::audit::Audit;
use super::estimate::scale;

/// The usual size of a host's summary.
const SUMMARY: Tokens = Tokens(2_000);

/// A compaction of a smaller context was the user's own choice, and says nothing of where the host compacts.
const SMALLEST_LIMIT: Tokens = Tokens(80_000);

/// Follows a context that only grows, and gives the requests of a host that compacts it at a limit.
#[derive(Debug, Default)]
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

    /// The request that this host makes in place of `usage`, and before it the request for a summary if it compacts.
    pub(super) fn request(&mut self, mut usage: Usage) -> (Option<Usage>, Usage) {
        let size = usage.prompt();
        let prefix = *self.prefix.get_or_insert(cache::stable_prefix(size));
        // If the context shrinks, it loses its oldest part, which has been summarised already.
        self.summarised = self.summarised - (self.last - size);
        self.last = size;
        let read = (usage.cache_read - self.summarised).max(usage.cache_read.min(prefix));
        usage = resized(usage, size - self.summarised, read);
        if usage.prompt() <= self.limit {
            return (None, usage);
        }
        let kept = (prefix + SUMMARY).min(size);
        self.summarised = size - kept;
        let mut summary = usage;
        (summary.output, summary.web_searches) = (SUMMARY, 0);
        (Some(summary), resized(usage, kept, prefix))
    }
}

/// The same request with another size and cached part. The rest is billed in the same proportions as before.
fn resized(mut usage: Usage, size: Tokens, read: Tokens) -> Usage {
    let (uncached, before) = (size - read, usage.input + usage.cache_write);
    usage.cache_read = read.min(size);
    usage.cache_write = scale(usage.cache_write, uncached, before);
    usage.cache_write_1h = scale(usage.cache_write_1h, uncached, before);
    usage.input = uncached - usage.cache_write;
    usage
}

impl Audit<'_> {
    /// The prompt size above which this session's host compacts. It is never below a prompt that was really sent.
    pub(super) fn find_compaction_limit(&self) -> Tokens {
        let (mut stated, mut last, mut peak, mut compacted_at) = (None, Tokens(0), Tokens(0), Tokens(0));
        for step in &self.steps {
            last = step.paid.as_ref().map_or(last, |paid| paid.actual.prompt());
            peak = peak.max(last);
            match &*step.fact {
                Fact::Request(request) => {
                    stated = request.context_window.filter(|size| size.0 > 0).or(stated)
                }
                Fact::Compacted(_) => compacted_at = compacted_at.max(last),
                _ => {}
            }
        }
        if compacted_at == peak && peak >= SMALLEST_LIMIT {
            return peak;
        }

        let window = self.model_profile().window;
        let usual = || governor_hosts::profile_of(&self.setup().host).compaction_point(&self.model, window);
        let limit = self.setup().window(stated).unwrap_or_else(usual);
        // A host that waits for the provider's error gets it before the window is full, since the reply needs room too.
        let usable = window.map_or(limit, |Tokens(window)| Tokens(window / 10 * 9));
        limit.min(usable).max(peak)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_context_is_summarised_and_then_grows_again() {
        let mut host = CompactingHost::new(Tokens(102_000));
        let mut request = |read, written| host.request(Usage::new(0, 10, read, written));
        assert_eq!(request(0, 5_000), (None, Usage::new(0, 10, 0, 5_000)));
        assert_eq!(request(5_000, 96_000), (None, Usage::new(0, 10, 5_000, 96_000)));
        let summary = Usage::new(0, 2_000, 101_000, 3_000);
        assert_eq!(request(101_000, 3_000), (Some(summary), Usage::new(0, 10, 5_000, 2_000)));
        assert_eq!(request(104_000, 1_000), (None, Usage::new(0, 10, 7_000, 1_000)));
    }
}
