//! Requests, tokens and dollars by day, project, model and the like.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

use chrono::{NaiveDate, Weekday};
use governor_core::input::Usage;
use governor_core::{Decimal, is_default};
use governor_engine::{BilledRequest, RequestKind};
use serde::{Serialize, Serializer};

use crate::calendar::TimeZone;
use crate::ledger::{Ledger, SessionBill};
use crate::prices::PriceList;

/// Something by which requests can be grouped.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum GroupBy {
    /// As `2026-01-31`.
    Day,
    /// As the day of its Monday.
    Week,
    /// As `2026-01`.
    Month,
    /// The project's folder.
    Project,
    /// The model.
    Model,
    /// The agent program.
    Host,
    /// The session's id.
    Session,
    /// The key of the policy under which it ran live, or `holdout` or `shadow`.
    Policy,
}

impl GroupBy {
    /// Whether it is a period of time.
    pub fn is_period(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

/// What some requests add up to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Total {
    /// How many there are.
    pub requests: u64,
    /// What the provider reported. Its `cost` is left at zero.
    pub usage: Usage,
    /// The price of those that have one; `None` if none has.
    pub usd: Option<Decimal>,
    /// The models that have no price, each with its number of requests.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unpriced: BTreeMap<String, u64>,
    /// The part of `usd` that only the hosts' own totals show.
    #[serde(rename = "unlistedUsd", skip_serializing_if = "Option::is_none")]
    pub unlisted_usd: Option<Decimal>,
    /// The requests that got a reply without usage, whose cost is unknown.
    #[serde(rename = "withoutUsage", skip_serializing_if = "is_default")]
    pub without_usage: u64,
}

impl Total {
    /// The sum of these requests of a session.
    pub fn of<'a>(
        session: &SessionBill,
        requests: impl IntoIterator<Item = &'a BilledRequest>,
        prices: &PriceList,
    ) -> Self {
        let mut total = Self::default();
        requests.into_iter().for_each(|request| total.add(request, prices.usd_in(session, request)));
        total
    }

    fn add(&mut self, request: &BilledRequest, usd: Option<Decimal>) {
        self.requests += request.count();
        self.without_usage += u64::from(request.lacks_usage);
        self.usage = self.usage + request.usage;
        self.usage.cost = Decimal::default();
        if let Some(usd) = usd.filter(|_| request.kind == RequestKind::Unlisted) {
            self.unlisted_usd = Some(self.unlisted_usd.unwrap_or_default() + usd);
        }
        match usd {
            Some(usd) => self.usd = Some(self.usd.unwrap_or_default() + usd),
            None if request.usage == Usage::default() => {}
            None => *self.unpriced.entry(request.model.clone()).or_default() += 1,
        }
    }
}

impl AddAssign<&Self> for Total {
    fn add_assign(&mut self, other: &Self) {
        self.requests += other.requests;
        self.without_usage += other.without_usage;
        self.usage = self.usage + other.usage;
        self.usd = self.usd.into_iter().chain(other.usd).reduce(|one, other| one + other);
        self.unlisted_usd =
            self.unlisted_usd.into_iter().chain(other.unlisted_usd).reduce(|one, other| one + other);
        for (model, requests) in &other.unpriced {
            *self.unpriced.entry(model.clone()).or_default() += requests;
        }
    }
}

/// The requests that have the same keys. This is a line of `audit --by … --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Group {
    /// The keys, in the order that was asked for. One that is unknown is `None`.
    #[serde(flatten, serialize_with = "as_map")]
    pub keys: Vec<(GroupBy, Option<String>)>,
    /// Their sum.
    #[serde(flatten)]
    pub total: Total,
}

impl Group {
    /// One of its keys.
    pub fn key(&self, wanted: GroupBy) -> Option<&str> {
        self.keys.iter().find(|(by, _)| *by == wanted)?.1.as_deref()
    }
}

fn as_map<S: Serializer>(keys: &[(GroupBy, Option<String>)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(keys.iter().map(|(by, key)| (by.to_string(), key)))
}

impl Ledger {
    /// The requests in groups, which add up to their total. Periods come in order, and within one the dearest
    /// group comes first.
    pub fn group(&self, by: &[GroupBy], prices: &PriceList, zone: &TimeZone) -> Vec<Group> {
        let mut totals = BTreeMap::<_, Total>::new();
        for session in self.sessions() {
            // Within a session, only the day and the model can differ.
            let mut parts = BTreeMap::<_, Total>::new();
            for request in &session.requests {
                parts
                    .entry((zone.day(request.at), &*request.model))
                    .or_default()
                    .add(request, prices.usd_in(session, request));
            }
            for ((day, model), part) in parts {
                let keys: Vec<_> = by.iter().map(|&by| (by, key_of(by, session, day, model))).collect();
                *totals.entry(keys).or_default() += &part;
            }
        }
        let mut groups: Vec<_> = totals.into_iter().map(|(keys, total)| Group { keys, total }).collect();
        groups.sort_by_cached_key(|Group { keys, total }| {
            let periods: Vec<_> =
                keys.iter().filter(|(by, _)| by.is_period()).map(|(_, key)| key.clone()).collect();
            (periods, Reverse((total.usd, total.usage.prompt())))
        });
        groups
    }
}

fn key_of(by: GroupBy, session: &SessionBill, day: Option<NaiveDate>, model: &str) -> Option<String> {
    match by {
        GroupBy::Day => Some(day?.to_string()),
        GroupBy::Week => Some(day?.week(Weekday::Mon).first_day().to_string()),
        GroupBy::Month => Some(day?.format("%Y-%m").to_string()),
        GroupBy::Project => session.project.clone(),
        GroupBy::Model => (!model.is_empty()).then(|| model.to_owned()),
        GroupBy::Host => Some(session.host.clone()),
        GroupBy::Policy => session.group.clone(),
        GroupBy::Session => Some(session.id.to_string()),
    }
}
