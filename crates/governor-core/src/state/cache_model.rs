//! What one model's usage figures reveal about its prompt cache.

use serde::{Deserialize, Serialize};

use super::window_usage::RequestChange;
use crate::ModelProfile;
use crate::cache::{self, SHORTEST_LIFETIME};
use crate::input::Usage;
use crate::policy::Prices;
use crate::units::{Decimal, Tokens};

const HOUR: u64 = 3_600;
/// The chance that a cache outlives its supposed lifetime. It keeps a small edit from being made on a guess.
const CHANCE_TO_OUTLIVE: Decimal = Decimal::percent(5);

/// What the provider bills for a cache write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Writes {
    #[default]
    Unbilled,
    ForMinutes,
    ForAnHour,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CacheModel {
    writes: Writes,
    /// The longest pause that the cache has survived, in seconds.
    longest_warm: u64,
    /// The shortest pause that it has not survived.
    shortest_cold: Option<u64>,
    /// How many turns have begun without a long pause, and how many of those missed the cache all the same.
    turns: u32,
    missed_turns: u32,
}

impl CacheModel {
    pub(super) fn learn(&mut self, usage: &Usage, step: Option<&RequestChange>) {
        if usage.cache_write > Tokens(0) {
            let writes =
                if usage.cache_write_1h > Tokens(0) { Writes::ForAnHour } else { Writes::ForMinutes };
            // What the pauses so far have shown holds only for the lifetime that was in force.
            if std::mem::replace(&mut self.writes, writes) != writes {
                self.longest_warm = 0;
                self.shortest_cold = None;
                return;
            }
        }
        let Some(&RequestChange { pause, cached, begins_turn, .. }) = step else { return };
        if begins_turn && pause < SHORTEST_LIFETIME {
            self.turns += 1;
            self.missed_turns += u32::from(cache::missed(usage, cached));
        }
        if cache::missed(usage, cached) {
            let cold = (pause >= SHORTEST_LIFETIME).then_some(pause);
            self.shortest_cold = self.shortest_cold.into_iter().chain(cold).min();
        } else if cache::hit(usage, cached) {
            self.longest_warm = self.longest_warm.max(pause);
        }
    }

    pub(super) fn with_lifetime(self, seconds: u32) -> Self {
        let writes =
            if u64::from(seconds) > SHORTEST_LIFETIME { Writes::ForAnHour } else { Writes::ForMinutes };
        Self { writes, ..self }
    }

    pub(super) fn write_price(&self, stated: &Prices, profile: &ModelProfile) -> Decimal {
        stated.cache_write.unwrap_or(match self.writes {
            Writes::Unbilled => Decimal::ONE,
            Writes::ForMinutes => profile.cache_write,
            Writes::ForAnHour => profile.long_cache_write,
        })
    }

    /// How long the cache is taken to live, in seconds.
    pub(super) fn lifetime(&self, stated: &Prices, profile: &ModelProfile) -> u64 {
        // A provider that bills no writes may keep its cache for minutes or for a day. Wrongly taking the cache
        // for cold costs a whole rewrite, so the guess is long.
        let usual = if self.writes == Writes::ForMinutes { SHORTEST_LIFETIME } else { HOUR };
        let known = stated.cache_seconds.or(self.listed_lifetime(profile));
        known.map_or(usual, u64::from).max(self.longest_warm.saturating_mul(2))
    }

    /// The catalogue's lifetime for the kind of write that the provider has billed.
    fn listed_lifetime(&self, profile: &ModelProfile) -> Option<u32> {
        match self.writes {
            Writes::Unbilled => {
                profile.cache_seconds.filter(|&seconds| u64::from(seconds) > SHORTEST_LIFETIME)
            }
            Writes::ForMinutes => profile.cache_seconds,
            Writes::ForAnHour => profile.long_cache_seconds,
        }
    }

    /// The chance that the cache is still there after `pause` seconds.
    pub(super) fn chance_warm(
        &self,
        pause: u64,
        begins_turn: bool,
        stated: &Prices,
        profile: &ModelProfile,
    ) -> Decimal {
        let expired_after = self.shortest_cold.filter(|&cold| self.longest_warm < cold);
        // Some providers keep a billed write for longer than minutes, and some hosts keep it alive. So a short
        // lifetime counts only if the policy states it, or the cache has been seen to expire.
        let is_long =
            self.listed_lifetime(profile).is_some_and(|seconds| u64::from(seconds) > SHORTEST_LIFETIME);
        let is_known = is_long || stated.cache_seconds.is_some() || expired_after.is_some();
        if expired_after.is_some_and(|cold| cold <= pause) {
            Decimal::default()
        } else if pause > self.lifetime(stated, profile) && (is_known || pause > HOUR) {
            CHANCE_TO_OUTLIVE
        } else if begins_turn {
            // Some providers drop the reasoning of a finished turn, and so rewrite the conversation by themselves.
            Decimal::percent(100 - 100 * self.missed_turns / (self.turns + 1))
        } else {
            Decimal::ONE
        }
    }
}
