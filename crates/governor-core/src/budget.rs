//! Limits on spending, and why a request is refused.

use serde::{Deserialize, Serialize};

use crate::ids::SessionId;
use crate::json::is_default;
use crate::policy::Threshold;
use crate::units::{Decimal, Timestamp};

/// The part of a policy that stops runaway spending. No limit is set by default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Budget {
    /// The most US dollars for a session, with its sub-agents and side requests.
    #[serde(skip_serializing_if = "is_default")]
    pub session_usd: Option<Decimal>,
    /// The most for all live sessions of the journal in one local day.
    #[serde(skip_serializing_if = "is_default")]
    pub day_usd: Option<Decimal>,
    /// The most that may be used of a subscription's 5-hour or weekly limit.
    #[serde(skip_serializing_if = "is_default")]
    pub limit_share: Option<Threshold>,
    /// What happens when an agent goes in circles. If it is not set, known coding agents get a note.
    #[serde(skip_serializing_if = "is_default")]
    pub loops: Option<Loops>,
}

/// What happens when an agent goes in circles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loops {
    /// It is told what it has repeated.
    Note,
    /// Its next request is refused.
    Stop,
    /// Nothing.
    Off,
}

/// The budget that the user has given one session, in place of the policy's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    /// The most that it may spend in all.
    pub usd: Decimal,
    /// It may go on although the day's budget is spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub beyond_day: bool,
    /// It may go on although the share of the subscription's limit is used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub beyond_share: bool,
    /// The start of the day on which those two hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub day: Timestamp,
}

/// The `--max-usd` with which a session was started or resumed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandBudget {
    /// The most that may be spent.
    pub usd: Decimal,
    /// The command's first session, if this is a later one. They share that session's budget.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_with: Option<SessionId>,
}

/// What is known of the spending just before a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spending {
    /// What the session has spent, with all that share its budget.
    pub session_usd: Decimal,
    /// What all sessions have spent today.
    #[serde(skip_serializing_if = "is_default")]
    pub day_usd: Decimal,
    /// How much is used of the subscription's fullest limit.
    #[serde(skip_serializing_if = "is_default")]
    pub limit_used: Option<Decimal>,
    /// The allowance of the session that holds the budget.
    #[serde(skip_serializing_if = "is_default")]
    pub allowance: Option<Allowance>,
    /// The request's model has no price.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_price: bool,
    /// The host makes the request for itself.
    #[serde(skip_serializing_if = "is_default")]
    pub is_side_request: bool,
}

/// A limit that is in force, and how much of it is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gauge {
    /// Which limit it is.
    pub limit: LimitKind,
    /// How much is used, in dollars or as a share.
    pub used: Decimal,
    /// How much may be used.
    pub most: Decimal,
}

/// The kinds of limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    /// The session's budget.
    Session,
    /// The day's.
    Day,
    /// The share of a subscription's limit.
    Share,
}

/// Why a request is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Stop {
    /// A limit is reached.
    Spent(Gauge),
    /// The model has no price, so a budget in dollars could not be kept.
    NoPrice,
    /// The agent is going in circles.
    Loop {
        /// How many of its calls are part of the loop.
        calls: usize,
    },
}

impl Allowance {
    /// What is left of it on the day that starts at this time.
    #[must_use]
    pub fn on(self, day: Timestamp) -> Self {
        if self.day == day { self } else { Self { usd: self.usd, ..Self::default() } }
    }
}

impl Gauge {
    /// What is left.
    pub fn left(&self) -> Decimal {
        self.most - self.used
    }
}

impl Budget {
    /// Whether it limits spending.
    pub fn has_limit(&self) -> bool {
        self.session_usd.is_some() || self.day_usd.is_some() || self.limit_share.is_some()
    }

    /// The limits that are in force.
    pub fn gauges(&self, spending: &Spending) -> Vec<Gauge> {
        let mut gauges = Vec::new();
        if let Some(most) = spending.allowance.map(|allowance| allowance.usd).or(self.session_usd) {
            gauges.push(Gauge { limit: LimitKind::Session, used: spending.session_usd, most });
        }
        let allowance = spending.allowance.unwrap_or_default();
        if let Some(most) = self.day_usd
            && !allowance.beyond_day
        {
            gauges.push(Gauge { limit: LimitKind::Day, used: spending.day_usd, most });
        }
        if let Some((most, used)) = self.limit_share.zip(spending.limit_used)
            && !allowance.beyond_share
        {
            gauges.push(Gauge { limit: LimitKind::Share, used, most: most.into() });
        }
        gauges
    }

    /// The budget in dollars that has the least left.
    pub fn tightest(&self, spending: &Spending) -> Option<Gauge> {
        self.gauges(spending)
            .into_iter()
            .filter(|gauge| gauge.limit != LimitKind::Share)
            .min_by_key(Gauge::left)
    }

    /// This budget, with the limits of `other` where it has none.
    #[must_use]
    pub fn or_limits_of(self, other: Self) -> Self {
        Self {
            session_usd: self.session_usd.or(other.session_usd),
            day_usd: self.day_usd.or(other.day_usd),
            limit_share: self.limit_share.or(other.limit_share),
            loops: self.loops,
        }
    }

    /// Why no further request may be made, if that is so.
    pub fn stop(&self, spending: &Spending) -> Option<Stop> {
        // The session's own limit comes last, because the raise that lifts another one lifts it too.
        if let Some(full) = self.gauges(spending).into_iter().rfind(|gauge| gauge.used >= gauge.most) {
            return Some(Stop::Spent(full));
        }
        if spending.lacks_price && self.tightest(spending).is_some() { Some(Stop::NoPrice) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_may_pass_the_days_budget_only_on_the_day_of_its_raise() {
        let budget = Budget { day_usd: Some(Decimal::percent(100)), ..Budget::default() };
        let raised = Allowance {
            usd: Decimal::percent(900),
            beyond_day: true,
            beyond_share: false,
            day: Timestamp(1),
        };
        let is_stopped = |day| {
            let allowance = Some(raised.on(Timestamp(day)));
            budget
                .stop(&Spending { allowance, day_usd: Decimal::percent(200), ..Spending::default() })
                .is_some()
        };
        assert_eq!([is_stopped(1), is_stopped(2)], [false, true]);
    }
}
