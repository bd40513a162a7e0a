//! Finds each request once among Codex's token counts, which repeat, restart and sometimes give only totals.

use std::collections::HashSet;

use governor_core::input::Usage;
use serde::Deserialize;

use governor_apis::usage::{Count, from_whole_prompt};

/// The `info` of a `token_count` event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    total_token_usage: Option<Billed>,
    last_token_usage: Option<Billed>,
    pub model_context_window: Option<Count>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(super) struct Billed {
    input_tokens: Count,
    cached_input_tokens: Count,
    cache_write_input_tokens: Count,
    output_tokens: Count,
}

impl Billed {
    /// What was added since the total was `earlier`; `None` if it has fallen.
    fn since(self, earlier: Self) -> Option<Self> {
        let added = |count: fn(Self) -> Count| count(self).0.checked_sub(count(earlier).0).map(Count);
        Some(Self {
            input_tokens: added(|billed| billed.input_tokens)?,
            cached_input_tokens: added(|billed| billed.cached_input_tokens).unwrap_or_default(),
            cache_write_input_tokens: added(|billed| billed.cache_write_input_tokens).unwrap_or_default(),
            output_tokens: added(|billed| billed.output_tokens).unwrap_or_default(),
        })
    }

    /// A count with no input follows a compaction, and is no request.
    fn usage(self) -> Option<Usage> {
        let Self { input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens } = self;
        let usage =
            from_whole_prompt(input_tokens, output_tokens, cached_input_tokens, cache_write_input_tokens);
        (input_tokens.0 > 0).then_some(usage)
    }
}

/// Newer versions write each request twice, as a `token_usage_record` and as a `token_count`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Record,
    Count,
}

#[derive(Default)]
pub(super) struct Counter {
    seen_totals: HashSet<Billed>,
    seen_responses: HashSet<String>,
    total: Billed,
    /// A total that was lower than the one before. The next shows whether it came late or counting restarted.
    fallen_total: Option<Billed>,
    /// The latest request, until the other source has reported it too.
    latest: Option<(Source, Billed)>,
    /// Some totals fell, and no usage of the last request came with them.
    pub is_uncertain: bool,
}

impl Counter {
    /// The usage of the request that a `token_count` reports, if it is a new one.
    pub(super) fn count(&mut self, counts: &Counts, has_open_reply: bool) -> Option<Usage> {
        let billed = match (counts.total_token_usage, counts.last_token_usage) {
            (Some(total), _) if !self.seen_totals.insert(total) => return None,
            (Some(total), Some(last)) => {
                self.total = total;
                last
            }
            (Some(total), None) => self.growth_to(total)?,
            // With no total to show a repeat, only a new reply makes a count new.
            (None, last) if has_open_reply => last?,
            (None, _) => return None,
        };
        self.once(Source::Count, billed)
    }

    /// The usage of the request that a `token_usage_record` reports, if it is a new one.
    pub(super) fn record(&mut self, response_id: Option<&str>, billed: Billed) -> Option<Usage> {
        let is_new = response_id.is_none_or(|id| self.seen_responses.insert(id.to_owned()));
        if is_new { self.once(Source::Record, billed) } else { None }
    }

    fn growth_to(&mut self, total: Billed) -> Option<Billed> {
        let has_restarted = self.fallen_total.take().is_some_and(|fallen| total.since(fallen).is_some());
        let growth = total.since(self.total).or(has_restarted.then_some(total));
        match growth {
            Some(_) => self.total = total,
            None => {
                self.fallen_total = Some(total);
                self.is_uncertain = true;
            }
        }
        growth
    }

    fn once(&mut self, source: Source, billed: Billed) -> Option<Usage> {
        let usage = billed.usage()?;
        let is_repeat = self.latest.take().is_some_and(|latest| latest.0 != source && latest.1 == billed);
        self.latest = (!is_repeat).then_some((source, billed));
        (!is_repeat).then_some(usage)
    }
}
