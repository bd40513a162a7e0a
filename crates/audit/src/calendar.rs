//! Days, weeks and months in a time zone.

use governor_core::Timestamp;
use jiff::ToSpan;
use jiff::civil::Date;

/// The zone in which days begin and end.
#[derive(Debug, Clone)]
pub struct TimeZone(jiff::tz::TimeZone);

/// A zone or a date cannot be understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DateError {
    /// No zone has this name.
    #[error("{0:?} is no time zone: give a name such as Europe/Berlin or UTC, or an offset such as +05:30")]
    Zone(String),
    /// The text is no date.
    #[error("{0:?} is no date: write it as 2026-01-31 or 2026-01-31T12:00:00Z")]
    Date(String),
}

impl TimeZone {
    /// Coordinated Universal Time.
    pub fn utc() -> Self {
        Self(jiff::tz::TimeZone::UTC)
    }

    /// The machine's zone, or UTC if it has none.
    pub fn local() -> Self {
        jiff::tz::TimeZone::try_system().map_or_else(|_| Self::utc(), Self)
    }

    /// The zone with this IANA name or offset, in any letter case, or `local`.
    pub fn named(name: &str) -> Result<Self, DateError> {
        match name.trim() {
            local if local.eq_ignore_ascii_case("local") => Ok(Self::local()),
            name => jiff::fmt::temporal::DateTimeParser::new()
                .parse_time_zone(name)
                .map(Self)
                .map_err(|_| DateError::Zone(name.to_owned())),
        }
    }

    /// Its name, for a heading.
    pub fn name(&self) -> String {
        let offset = || self.0.to_fixed_offset().ok().map(|offset| format!("UTC{offset}"));
        self.0.iana_name().map(str::to_owned).or_else(offset).unwrap_or_else(|| "local time".to_owned())
    }

    /// The first and the last millisecond of a day, or twice the given RFC 3339 time.
    pub fn span_of(&self, text: &str) -> Result<(Timestamp, Timestamp), DateError> {
        if let Ok(time) = text.trim().parse::<jiff::Timestamp>() {
            return Ok((Timestamp(time.as_millisecond()), Timestamp(time.as_millisecond())));
        }
        let start = |day: Date| Some(day.to_zoned(self.0.clone()).ok()?.timestamp().as_millisecond());
        // The parser would also take a time without a zone, and drop it.
        let day = text.trim().parse::<Date>().ok().filter(|_| !text.contains(':'));
        let span =
            day.and_then(|day| Some((Timestamp(start(day)?), Timestamp(start(day.tomorrow().ok()?)? - 1))));
        span.ok_or_else(|| DateError::Date(text.to_owned()))
    }

    /// A time as `2026-01-31 12:00`.
    pub fn minute(&self, at: Timestamp) -> Option<String> {
        Some(self.civil(at)?.strftime("%Y-%m-%d %H:%M").to_string())
    }

    pub(crate) fn day(&self, at: Timestamp) -> Option<Date> {
        Some(self.civil(at)?.date())
    }

    /// Events from a transcript without times are at the epoch, and belong to no day.
    fn civil(&self, at: Timestamp) -> Option<jiff::civil::DateTime> {
        Some(self.0.to_datetime(jiff::Timestamp::from_millisecond(at.0).ok().filter(|_| at.0 != 0)?))
    }
}

/// The Monday on which the week of `day` begins.
pub(crate) fn monday_of(day: Date) -> Date {
    day.saturating_sub(i64::from(day.weekday().to_monday_zero_offset()).days())
}
