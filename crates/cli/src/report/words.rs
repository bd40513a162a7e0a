//! Figures as people read them.

use chrono::DateTime;
use governor_core::{SessionId, Timestamp, Tokens};
use governor_engine::audit::{Cost, Misses};

/// `part / whole`, and zero where there is no whole.
pub(super) fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// To one decimal, without a sign on zero.
pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

pub(super) fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// With a digit more than the meter shows where that has only one or two: `4.3k`, `81k`, `5.81M`.
pub(super) fn amount(tokens: Tokens) -> String {
    match tokens.0 {
        1_000..9_950 => format!("{:.1}k", tokens.0 as f64 / 1e3),
        999_500..9_995_000 => format!("{:.2}M", tokens.0 as f64 / 1e6),
        _ => tokens.to_string(),
    }
}

/// An estimated amount.
pub(super) fn about(tokens: Tokens) -> String {
    format!("~{}", amount(tokens))
}

pub(super) fn dollars(usd: f64) -> String {
    let (sign, digits) = (if usd < 0.0 { "-" } else { "" }, if usd.abs() < 0.1 { 3 } else { 2 });
    format!("{sign}${:.digits$}", usd.abs())
}

/// The unit in which a report states costs: dollars only if every request has a price.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Currency {
    Dollars,
    Tokens,
}

impl Currency {
    pub(super) fn of(total: Cost) -> Self {
        if total.usd.is_some() { Self::Dollars } else { Self::Tokens }
    }

    pub(super) fn show(self, cost: Cost) -> String {
        match self {
            Self::Dollars => dollars(cost.usd.map_or(0.0, f64::from)),
            Self::Tokens => amount(cost.tokens),
        }
    }
}

/// The missed and the blind rate, if any reply was looked at.
pub(super) fn miss_rates(misses: &Misses) -> Option<[String; 2]> {
    let rate = |replies| format!("~{:.2}%", 100.0 * share(replies, misses.checked));
    let known = misses.checked > 0 && misses.forgotten == 0;
    known.then(|| [misses.missed, misses.blind].map(rate))
}

pub(super) fn duration(seconds: u64) -> String {
    match seconds / 60 {
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}

/// The day in UTC, unless the transcript has no times.
pub(super) fn day(at: Timestamp) -> Option<String> {
    DateTime::from_timestamp_millis(at.0).filter(|_| at.0 != 0).map(|time| time.date_naive().to_string())
}

/// The start of an id, with that of the part which names a sub-agent.
pub(super) fn short(session: &SessionId) -> String {
    let parts = session.as_str().split('/').map(|part| &part[..part.floor_char_boundary(8)]);
    parts.collect::<Vec<_>>().join("/")
}
