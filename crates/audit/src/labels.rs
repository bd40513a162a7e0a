//! Figures in the words that findings, explanations and reports share.

#![expect(missing_docs, reason = "the names say it all")]

use crate::session::{Cost, Misses};
use crate::statistics::Difference;
use governor_core::{Decimal, SessionId, Tokens};

/// `1 event`, `2 events`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// `512 B`, `10.2 KB`, `3.1 MB`.
pub fn bytes(size: u64) -> String {
    match size {
        0..1_000 => format!("{size} B"),
        1_000..999_950 => format!("{:.1} KB", size as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", size as f64 / 1e6),
        _ => format!("{:.1} GB", size as f64 / 1e9),
    }
}

/// `part / whole`, and zero where there is no whole.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// To one decimal, without a sign on zero.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).round() / 10.0 + 0.0)
}

pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// To two or three digits: `4.3k`, `81k`, `5.81M`.
pub fn amount(tokens: Tokens) -> String {
    match tokens.0 {
        1_000..9_950 => format!("{:.1}k", tokens.0 as f64 / 1e3),
        999_500..9_995_000 => format!("{:.2}M", tokens.0 as f64 / 1e6),
        _ => tokens.to_string(),
    }
}

/// An estimated amount.
pub fn about(tokens: Tokens) -> String {
    format!("~{}", amount(tokens))
}

/// To the cent, or with the digits that a smaller amount needs.
pub fn dollars(usd: f64) -> String {
    let digits = if usd == 0.0 { 2 } else { 2 + usize::from(usd < 0.1) + usize::from(usd < 0.001) };
    format!("${usd:.digits$}")
}

/// The unit in which a report states costs: dollars, unless no request has a price.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Currency {
    Dollars,
    Tokens,
}

impl Currency {
    pub fn of(total: Cost) -> Self {
        if total.usd.is_some() || total.known_usd > Decimal::default() { Self::Dollars } else { Self::Tokens }
    }

    /// The cost as a number in this unit.
    pub fn value(self, cost: Cost) -> f64 {
        match self {
            Self::Dollars => cost.known_usd.into(),
            Self::Tokens => cost.tokens.0 as f64,
        }
    }

    /// A cost in this unit. One that has no price is never shown as zero dollars.
    pub fn show(self, cost: Cost) -> String {
        match self {
            Self::Dollars if Self::of(cost) == Self::Tokens && cost.tokens > Tokens(0) => {
                "no price".to_owned()
            }
            Self::Dollars => dollars(cost.known_usd.into()),
            Self::Tokens => amount(cost.tokens),
        }
    }
}

/// The missed and the blind rate, if any reply was looked at.
pub fn miss_rates(misses: &Misses) -> Option<[String; 2]> {
    let rate = |replies| format!("~{:.2}%", 100.0 * share(replies, misses.checked));
    let known = misses.checked > 0 && misses.forgotten == 0;
    known.then(|| [misses.missed, misses.blind].map(rate))
}

/// A difference with its interval, in hundredths that are called `unit`, and what it shows.
pub fn describe_change(difference: Option<Difference>, unit: &str) -> String {
    let Some(Difference { change, interval, is_clear }) = difference else {
        return "cannot be compared".to_owned();
    };
    let signed = |share: f64| format!("{:+.1}{unit}", (share * 1000.0).round() / 10.0 + 0.0);
    let verdict = match is_clear {
        true if change < 0.0 => "lower",
        true => "higher",
        false => "no clear difference",
    };
    match interval {
        Some((low, high)) => format!("{} ({} to {}): {verdict}", signed(change), signed(low), signed(high)),
        None => format!("{}: too few to tell", signed(change)),
    }
}

pub fn duration(seconds: u64) -> String {
    match seconds / 60 {
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} h", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}

/// The first characters of a session's id, and of its sub-agent's name if it has one.
pub fn short(session: &SessionId) -> String {
    // Some hosts' ids begin with their time, so eight characters would not tell them apart.
    let parts = session.as_str().split('/').map(|part| {
        let length = if part.get(14..15) == Some("7") || part.starts_with("ses_") { 13 } else { 8 };
        &part[..part.floor_char_boundary(length)]
    });
    parts.collect::<Vec<_>>().join("/")
}

/// The start of a text, on one line.
pub fn excerpt(text: &str, chars: usize) -> String {
    let mut spaced =
        text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let start: String = spaced.by_ref().take(chars).collect();
    if spaced.next().is_some() { start + "…" } else { start }
}

/// The last part of a project's path, on any system.
pub fn folder_name(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty())
}
