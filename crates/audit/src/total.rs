//! The sum of some requests.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use governor_core::input::Usage;
use governor_core::{Decimal, is_default};
use governor_engine::{BilledRequest, RequestKind};
use serde::{Deserialize, Serialize};

use crate::bill::SessionBill;
use crate::labels::dollars;
use crate::prices::PriceList;

/// What some requests add up to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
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
    /// Some of `usage` is only in the hosts' own totals.
    #[serde(skip)]
    pub has_unlisted: bool,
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
        for request in requests {
            total.add(request, prices.usd_in(session, request));
        }
        total
    }

    /// Whether `usd` leaves out some requests.
    pub fn is_incomplete(&self) -> bool {
        !self.unpriced.is_empty() || self.without_usage > 0
    }

    /// Its dollars. A `+` says that some of the requests have no price, or no usage.
    pub fn in_words(&self) -> String {
        match self.usd {
            Some(usd) if self.is_incomplete() => format!("{}+", dollars(usd.into())),
            Some(usd) => dollars(usd.into()),
            None if !self.unpriced.is_empty() => "no price".to_owned(),
            None if self.without_usage > 0 => "no usage".to_owned(),
            None => "-".to_owned(),
        }
    }

    pub(crate) fn add(&mut self, request: &BilledRequest, usd: Option<Decimal>) {
        self.requests += request.count();
        self.without_usage += u64::from(request.lacks_usage);
        self.usage = self.usage + request.usage;
        self.usage.cost = Decimal::default();
        self.has_unlisted |= request.kind == RequestKind::Unlisted;
        if let Some(usd) = usd
            && request.kind == RequestKind::Unlisted
        {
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
        self.has_unlisted |= other.has_unlisted;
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
