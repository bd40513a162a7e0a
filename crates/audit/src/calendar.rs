//! Days, weeks and months in a time zone.

use chrono::{DateTime, Datelike, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use governor_core::Timestamp;
use jiff::tz::TimeZone as Tz;

/// The zone in which days begin and end.
#[derive(Debug, Clone, Default)]
pub struct TimeZone(Zone);

#[derive(Debug, Clone, Default)]
enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
    #[default]
    Local,
}

/// A zone or a date cannot be understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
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
        Self(Zone::Named(Tz::UTC))
    }

    /// The machine's zone.
    pub fn local() -> Self {
        let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
        Self(name.and_then(|name| Tz::get(&name).ok()).map_or(Zone::Local, Zone::Named))
    }

    /// The zone with this IANA name or offset, in any letter case, or `local`.
    pub fn named(name: &str) -> Result<Self, DateError> {
        let name = name.trim();
        let offset = name.parse().or_else(|_| format!("{name}:00").parse());
        let zone = Tz::get(name).map(Zone::Named).or(offset.map(Zone::Fixed)).map(Self);
        zone.or_else(|_| {
            name.eq_ignore_ascii_case("local").then(Self::local).ok_or(DateError::Zone(name.to_owned()))
        })
    }

    /// Its name, for a heading.
    pub fn name(&self) -> String {
        match &self.0 {
            Zone::Named(zone) => zone.iana_name().unwrap_or_default().to_owned(),
            Zone::Fixed(offset) => format!("UTC{offset}"),
            Zone::Local => "local time".to_owned(),
        }
    }

    /// The first and the last millisecond of a day, or twice the given RFC 3339 time.
    pub fn span_of(&self, text: &str) -> Result<(Timestamp, Timestamp), DateError> {
        let time =
            DateTime::parse_from_rfc3339(text.trim()).ok().map(|time| Timestamp(time.timestamp_millis()));
        let day = text.trim().parse::<NaiveDate>().ok().filter(|day| day.year() >= 1000);
        let of_day =
            day.and_then(|day| Some((self.start_of(day)?, Timestamp(self.start_of(day.succ_opt()?)?.0 - 1))));
        time.zip(time).or(of_day).ok_or_else(|| DateError::Date(text.to_owned()))
    }

    /// A time as `2026-01-31 12:00`.
    pub fn minute(&self, at: Timestamp) -> Option<String> {
        Some(self.wall_clock(at)?.format("%Y-%m-%d %H:%M").to_string())
    }

    /// The day in which a time falls.
    pub fn day(&self, at: Timestamp) -> Option<NaiveDate> {
        Some(self.wall_clock(at)?.date())
    }

    /// Where the clocks change at midnight, a day has no 00:00 or two. All offsets are whole quarters of an hour.
    fn start_of(&self, day: NaiveDate) -> Option<Timestamp> {
        let midnight = day.and_time(NaiveTime::MIN).and_utc().timestamp_millis();
        let mut quarters =
            (-96..=96).map(|n| Timestamp(midnight + TimeDelta::minutes(15 * n).num_milliseconds()));
        quarters.find(|at| self.day(*at) >= Some(day))
    }

    /// Events from a transcript without times are at the epoch, and belong to no day.
    fn wall_clock(&self, at: Timestamp) -> Option<NaiveDateTime> {
        let time =
            DateTime::from_timestamp_millis(at.0).filter(|time| at.0 != 0 && time.year().abs() < 10_000)?;
        Some(match &self.0 {
            Zone::Named(zone) => {
                let offset = zone.to_offset(jiff::Timestamp::from_millisecond(at.0).ok()?);
                time.naive_utc() + TimeDelta::seconds(offset.seconds().into())
            }
            Zone::Fixed(offset) => time.with_timezone(offset).naive_local(),
            Zone::Local => time.with_timezone(&Local).naive_local(),
        })
    }
}
