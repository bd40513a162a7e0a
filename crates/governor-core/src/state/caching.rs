//! How the governor's choices for the prompt cache have worked out.

use serde::{Deserialize, Serialize};

use crate::ModelProfile;
use crate::cache::{Rates, SHORTEST_LIFETIME};
use crate::decision::Reason;
use crate::input::{Request, Usage};
use crate::units::{Timestamp, Tokens};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Caching {
    /// Why the governor no longer asks for any caching, if it has given up.
    pub stopped: Option<Reason>,
    /// It has given up on caching the conversation. A rewind takes the cache's edit back, but does not change this.
    pub only_system: bool,
    /// The number of the request at which it did that.
    pub gave_up_at: u64,
    /// Two requests have been further apart than the shortest lifetime.
    pub has_paused: bool,
    last_request: Option<Timestamp>,
    /// The latest request came after such a pause.
    follows_pause: bool,
    /// What writes have cost beyond the short lifetime's price, in plain input tokens.
    pub extra_cost: Tokens,
    /// What it would have cost to write again what was still cached after a pause.
    pub saved: Tokens,
    /// The lifetime that the host asked for with its latest request.
    pub asked: Option<u32>,
    /// How many requests in a row would have been cheaper with no caching at all.
    pub losses_in_a_row: u32,
}

impl Caching {
    /// Whether a request at this time comes after a pause that the shortest lifetime does not survive.
    pub(crate) fn is_after_pause(&self, at: Timestamp) -> bool {
        self.last_request.is_some_and(|last| at.seconds_since(last) > SHORTEST_LIFETIME)
    }

    /// Records that the governor has chosen what to cache, at the request with this number.
    pub(super) fn record_choice(&mut self, only_system: bool, request: u64) {
        if only_system != self.only_system {
            self.try_again();
            self.only_system = only_system;
            self.gave_up_at = request;
        }
    }

    pub(super) fn try_again(&mut self) {
        self.stopped = None;
        self.only_system = false;
        self.losses_in_a_row = 0;
    }

    pub(super) fn record_request(&mut self, at: Timestamp, request: &Request) {
        self.follows_pause = self.is_after_pause(at);
        self.has_paused |= self.follows_pause;
        self.last_request = Some(at);
        self.asked = request.cache_seconds;
    }

    pub(super) fn record_reply(&mut self, usage: &Usage, profile: &ModelProfile, rates: &Rates) {
        self.extra_cost += profile.long_lifetime_premium(usage.cache_write_1h);
        if std::mem::take(&mut self.follows_pause) {
            self.saved += profile.cache_write * usage.cache_read - rates.cache_read * usage.cache_read;
        }
        let surcharge = rates.cache_write * usage.cache_write - usage.cache_write;
        let discount = usage.cache_read - rates.cache_read * usage.cache_read;
        self.losses_in_a_row = if surcharge > discount { self.losses_in_a_row + 1 } else { 0 };
    }
}
