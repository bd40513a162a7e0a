//! The lifetime that the governor has chosen for the prompt cache, and how that choice has worked out.

use serde::{Deserialize, Serialize};

use super::State;
use crate::ModelProfile;
use crate::cache::{Rates, SHORTEST_LIFETIME};
use crate::input::{Request, Usage};
use crate::units::{ItemNo, Timestamp, Tokens};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CacheLifetime {
    /// The lifetime in seconds, and the request for which it was chosen.
    pub chosen: Option<(u32, ItemNo)>,
    /// The one before, which applies again if the provider rejects the change.
    earlier: Option<(u32, ItemNo)>,
    /// The provider rejected a change, so no more are made.
    pub refused: bool,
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
}

impl CacheLifetime {
    /// Whether a request at this time comes after a pause that the shortest lifetime does not survive.
    pub(crate) fn is_after_pause(&self, at: Timestamp) -> bool {
        self.last_request.is_some_and(|last| at.seconds_since(last) > SHORTEST_LIFETIME)
    }

    pub(super) fn record_request(&mut self, at: Timestamp, request: &Request) {
        self.follows_pause = self.is_after_pause(at);
        self.has_paused |= self.follows_pause;
        (self.last_request, self.asked) = (Some(at), request.cache_seconds);
    }

    pub(super) fn record_reply(&mut self, usage: &Usage, profile: &ModelProfile, rates: &Rates) {
        self.extra_cost += profile.long_lifetime_premium(usage.cache_write_1h);
        if std::mem::take(&mut self.follows_pause) {
            self.saved += profile.cache_write * usage.cache_read - rates.cache_read * usage.cache_read;
        }
    }

    pub(super) fn choose(&mut self, seconds: u32, now: ItemNo) {
        self.earlier = self.chosen.replace((seconds, now));
    }

    pub(crate) fn changed_since(&self, since: ItemNo) -> bool {
        self.chosen.is_some_and(|(_, at)| at > since)
    }

    pub(super) fn undo_since(&mut self, since: ItemNo) {
        if self.changed_since(since) {
            self.chosen = self.earlier.take().filter(|(_, at)| *at <= since);
        }
    }
}

impl State {
    /// For how many seconds the governor has the prompt cached, if that is longer than the host asks for.
    pub fn cache_seconds(&self) -> Option<u32> {
        let applies = self.is_on() && self.setup.policy.cache && self.setup.can(crate::input::Ability::Cache);
        self.lifetime
            .chosen
            .map(|(seconds, _)| seconds)
            .filter(|seconds| applies && Some(*seconds) > self.lifetime.asked)
    }

    /// Whether two of the session's requests have been further apart than a short-lived prompt cache survives.
    pub fn has_paused(&self) -> bool {
        self.lifetime.has_paused
    }
}
