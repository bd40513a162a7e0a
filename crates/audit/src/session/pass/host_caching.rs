//! What requests would have been billed with only the caching that their host asked for.

use governor_core::input::Usage;
use governor_core::{Decision, Fact, Timestamp, Tokens, cache};

use crate::session::step::Step;

/// Takes back what the rule `cache` did in a live session.
#[derive(Debug, Default)]
pub(super) struct HostCaching {
    has_rule_acted: bool,
    /// The lifetime that the host asked for with the latest request, if it asked for caching.
    asked_seconds: Option<u32>,
    last_request: Option<Timestamp>,
    /// The seconds between the latest request and the one before.
    pause: u64,
}

impl HostCaching {
    pub(super) fn follow(&mut self, step: &Step<'_>) {
        if let Fact::Request(request) = &*step.fact {
            self.has_rule_acted |=
                step.decisions.iter().any(|decision| matches!(decision, Decision::Cached { .. }));
            self.asked_seconds = request.cache_seconds;
            self.pause = self.last_request.replace(step.at).map_or(0, |last| step.at.seconds_since(last));
        }
    }

    /// The latest request's usage without the rule.
    pub(super) fn without_rule(&self, mut usage: Usage) -> Usage {
        match self.asked_seconds.map(u64::from) {
            _ if !self.has_rule_acted => return usage,
            None => {
                (usage.input, usage.cache_read, usage.cache_write) = (usage.prompt(), Tokens(0), Tokens(0))
            }
            Some(seconds) if seconds > cache::SHORTEST_LIFETIME => return usage,
            Some(seconds) if self.pause > seconds => {
                usage.cache_write += std::mem::take(&mut usage.cache_read)
            }
            Some(_) => {}
        }
        usage.cache_write_1h = Tokens(0);
        usage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_short_lifetime_has_cheaper_writes_and_does_not_outlast_a_pause() {
        let long_lived = Usage { cache_write_1h: Tokens(100), ..Usage::new(5, 10, 9_000, 100) };
        let after = |pause| {
            HostCaching { has_rule_acted: true, asked_seconds: Some(300), last_request: None, pause }
                .without_rule(long_lived)
        };
        assert_eq!([after(60), after(600)], [Usage::new(5, 10, 9_000, 100), Usage::new(5, 10, 0, 9_100)]);
    }
}
