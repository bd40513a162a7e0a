//! What the provider's usage figures reveal: how much text a token holds, and how the prompt cache behaves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::{Mode, Usage};
use crate::policy::Prices;
use crate::{Decimal, Fact, Timestamp, Tokens};

/// A smaller growth of the prompt is mostly framing, and says little about text.
const SAMPLE_BYTES: u64 = 3_000;
/// The most that a first prompt is taken to hold of system prompt and tool schemas.
const MAX_FLOOR: Tokens = Tokens(20_000);
/// Some providers keep a cache for minutes and some for a day, and say nothing. Wrongly taking it for cold
/// costs a whole rewrite, so the guess is long.
const UNSTATED_LIFETIME: u64 = 3_600;
/// No cache expires sooner, so a miss after a shorter pause had another cause.
const SHORTEST_LIFETIME: u64 = 300;
/// The chance that a cache outlives its supposed lifetime. It keeps a small batch from acting on a guess.
const OUTLIVES: Decimal = Decimal::percent(5);

/// What one model's tokens cost, as multiples of plain input, and how much text they hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rates {
    /// A token read from the cache.
    pub cache_read: Decimal,
    /// A token that is not in the cache yet.
    pub cache_write: Decimal,
    /// A token of output.
    pub output: Decimal,
    /// The pause after which the cache is taken to be gone.
    pub cache_seconds: u64,
    bytes_per_thousand: u64,
}

impl Rates {
    /// The estimated tokens in this much text.
    pub fn tokens(&self, bytes: u64) -> Tokens {
        Tokens(bytes.saturating_mul(1000) / self.bytes_per_thousand)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Observed {
    sample_bytes: u64,
    sample_tokens: u64,
    writes: bool,
    writes_for_an_hour: bool,
    /// The longest pause that the cache has survived, in seconds.
    longest_warm: u64,
    /// The shortest that it has not.
    shortest_cold: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    at: Timestamp,
    model: String,
    usage: Usage,
    /// The size of the context's text with this reply, once that is known.
    bytes: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Gauge {
    models: BTreeMap<String, Observed>,
    /// The model of the latest request.
    model: String,
    /// When a request that has no reply yet was made.
    requested: Option<Timestamp>,
    last: Option<Reply>,
    /// Old text has changed since the last reply, so its figures cannot be compared with the next.
    edited: bool,
    /// A compaction has replaced the conversation since the last reply.
    compacted: bool,
    floor: Option<Tokens>,
}

impl Gauge {
    /// The part of every prompt that precedes the conversation, and stays cached when that is edited.
    pub(crate) fn floor(&self) -> Tokens {
        self.floor.unwrap_or_default()
    }

    /// The models that have replied.
    pub(crate) fn models(&self) -> impl Iterator<Item = &str> {
        self.models.keys().map(String::as_str)
    }

    /// The size of the last prompt, if there has been one.
    pub(crate) fn last_prompt(&self) -> Option<Tokens> {
        self.last.as_ref().map(|last| last.usage.prompt())
    }

    /// The model that gave the last reply.
    pub(super) fn last_model(&self) -> &str {
        self.last.as_ref().map_or("", |last| &last.model)
    }

    /// The chance that a request to `model` at this time finds the conversation in the cache.
    pub(crate) fn chance_warm(&self, at: Timestamp, model: &str, rates: &Rates) -> Decimal {
        let Some(last) = &self.last else { return Decimal::ONE };
        let pause = at.seconds_since(last.at);
        let seen_to_expire = self.models.get(model).is_some_and(|seen| {
            seen.shortest_cold.is_some_and(|cold| seen.longest_warm < cold && cold <= pause)
        });
        if self.compacted || last.model != model || seen_to_expire {
            Decimal::default()
        } else if pause > rates.cache_seconds {
            OUTLIVES
        } else {
            Decimal::ONE
        }
    }

    pub(super) fn rates(&self, model: &str, stated: Prices) -> Rates {
        let seen = self.models.get(model).cloned().unwrap_or_default();
        let (write, lifetime) = match (seen.writes, seen.writes_for_an_hour) {
            (_, true) => (200, 3_600),
            (true, _) => (125, SHORTEST_LIFETIME),
            _ => (100, UNSTATED_LIFETIME),
        };
        // One imagined sample of four bytes a token steadies the first real ones.
        let (bytes, tokens) = (seen.sample_bytes + 4_000, seen.sample_tokens + 1_000);
        Rates {
            cache_read: stated.cache_read.unwrap_or(Decimal::percent(10)),
            cache_write: stated.cache_write.unwrap_or(Decimal::percent(write)),
            output: stated.output.unwrap_or(Decimal::percent(500)),
            cache_seconds: stated
                .cache_seconds
                .map_or(lifetime, u64::from)
                .max(seen.longest_warm.saturating_mul(2)),
            bytes_per_thousand: bytes * 1000 / tokens,
        }
    }

    /// Learns from a reply to a prompt that held `bytes` of conversation.
    pub(super) fn learn(&mut self, at: Timestamp, model: Option<&str>, usage: Usage, bytes: u64) {
        if usage.prompt() == Tokens(0) {
            return;
        }
        // The request's name for the model comes first: it is the one that the next request will use.
        let model = Some(self.model.as_str())
            .filter(|name| !name.is_empty())
            .or(model)
            .unwrap_or_default()
            .to_owned();
        let seen = self.models.entry(model.clone()).or_default();
        seen.writes |= usage.cache_write > Tokens(0);
        if usage.cache_write > Tokens(0) {
            seen.writes_for_an_hour = usage.cache_write_1h > Tokens(0);
        }
        if let Some(last) = self.last.as_ref().filter(|last| last.model == model) {
            let pause = self.requested.unwrap_or(at).seconds_since(last.at);
            // An edit leaves only the floor to show whether the cache was still there.
            let floor = self.floor.unwrap_or_default();
            let cached = if self.edited { floor } else { last.usage.prompt() };
            if usage.cache_read.0 <= cached.0 / 2 {
                let cold = (pause >= SHORTEST_LIFETIME).then_some(pause);
                seen.shortest_cold = seen.shortest_cold.into_iter().chain(cold).min();
            } else if usage.cache_read.0 >= cached.0 - cached.0 / 10 {
                seen.longest_warm = seen.longest_warm.max(pause);
            }
            let added = bytes.saturating_sub(last.bytes.unwrap_or(bytes));
            let growth = (usage.prompt() - last.usage.prompt() - last.usage.output).0;
            // Outside these bounds, something that the governor cannot see has changed the prompt.
            if !self.edited && added >= SAMPLE_BYTES && (added / 6..=added * 2 / 3).contains(&growth) {
                seen.sample_bytes += added;
                seen.sample_tokens += growth;
            }
        }
        self.floor.get_or_insert(usage.prompt().min(MAX_FLOOR));
        self.last = Some(Reply { at, model, usage, bytes: None });
        (self.edited, self.compacted, self.requested) = (false, false, None);
    }

    /// Takes note of any fact, after which the context holds `bytes` of text.
    pub(super) fn weigh(&mut self, at: Timestamp, fact: &Fact, bytes: u64) {
        match fact {
            Fact::Request(request) => (self.model, self.requested) = (request.model.clone(), Some(at)),
            Fact::Compacted(_) => (self.edited, self.compacted) = (true, true),
            Fact::Dropped(_) | Fact::Rewind(_) => self.edited = true,
            _ => {}
        }
        if let Some(last) = &mut self.last {
            last.bytes.get_or_insert(bytes);
        }
    }

    pub(super) fn note_eviction(&mut self, mode: Mode) {
        self.edited |= mode == Mode::Govern;
    }
}
