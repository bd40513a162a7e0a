//! Counting what live sessions spend. Each request is priced once, when its reply is journaled.

use chrono::{Local, NaiveTime, TimeZone};
use governor_core::budget::{Allowance, Budget, Spending};
use governor_core::input::{Seller, Usage};
use governor_core::{Decimal, Fact, SessionId, Timestamp};
use governor_models::SettingsTable;
use serde::{Deserialize, Serialize};

use crate::session::transaction::Transaction;
use crate::{Error, Records, Summary};

/// No host nests its sub-agents this deep. The limit ends a circle of links.
const MAX_LINKS: usize = 32;

/// The price of a request that has not been written to the journal yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Charge {
    pub(crate) at: Timestamp,
    /// The session whose budget it uses.
    pub(crate) holder: SessionId,
    pub(crate) usd: Decimal,
}

impl Records {
    /// The session whose budget this one uses, and the allowance which that has now.
    pub(super) fn budget_holder(
        &self,
        mut id: SessionId,
        mut summary: Summary,
        now: Timestamp,
    ) -> Result<(SessionId, Option<Allowance>), Error> {
        for _ in 0..MAX_LINKS {
            let link = if summary.sub_agent { summary.parent } else { summary.shares_budget_of };
            let Some(next) = link else {
                return Ok((id, summary.allowance.map(|allowance| allowance.on(start_of_day(now)))));
            };
            summary = self.session(&next)?.map(|session| session.summary).unwrap_or_default();
            id = next;
        }
        Ok((id, None))
    }

    pub(super) fn recorded_spending(
        &self,
        holder: &SessionId,
        budget: &Budget,
        now: Timestamp,
    ) -> Result<Spending, Error> {
        let day = if budget.day_usd.is_some() { self.journal.spent_since(start_of_day(now).0)? } else { 0 };
        Ok(Spending {
            session_usd: Decimal::from_millionths(self.journal.spent_by(holder.as_str())?),
            day_usd: Decimal::from_millionths(day),
            ..Spending::default()
        })
    }
}

impl Transaction<'_> {
    /// Counts the request that a fact reports, if it reports one.
    pub(crate) fn charge_for(&mut self, at: Timestamp, fact: &Fact) -> Result<(), Error> {
        match fact {
            Fact::Message(reply) if !reply.inherited => match &reply.usage {
                Some(usage) => self.charge(at, reply.model.as_deref().unwrap_or_default(), usage),
                None => Ok(()),
            },
            Fact::SideRequest(request) => self.charge(at, &request.model, &request.usage),
            _ => Ok(()),
        }
    }

    /// Counts a request against the budgets. A caller does this itself, with an estimate, only if the reply had no usage.
    pub fn charge(&mut self, at: Timestamp, model: &str, usage: &Usage) -> Result<(), Error> {
        let charge = self.charge_of(at, model, usage)?;
        self.session.charges.extend(charge);
        Ok(())
    }

    /// What a request uses of which budget; `None` if it has no price.
    pub fn charge_of(&self, at: Timestamp, model: &str, usage: &Usage) -> Result<Option<Charge>, Error> {
        // A gateway may answer under another name than the one that has the price.
        let usd =
            self.price(model, at, usage).or_else(|| self.price(&self.session.admitted_model, at, usage));
        usd.map(|usd| Ok(Charge { at, holder: self.budget_holder()?.0, usd })).transpose()
    }

    pub(super) fn budget_holder(&self) -> Result<(SessionId, Option<Allowance>), Error> {
        self.engine.budget_holder(self.session.id.clone(), Summary::of(&self.session.state), self.at)
    }

    /// What the journal has, with the requests of this transaction, and those that wait beside a locked journal.
    pub(super) fn spending(&self, holder: &SessionId, budget: &Budget) -> Result<Spending, Error> {
        let mut spending = self.engine.recorded_spending(holder, budget, self.at)?;
        let pending = self.engine.pending_bills()?;
        for charge in pending.iter().filter_map(|bill| bill.charge.as_ref()).chain(&self.session.charges) {
            if charge.holder == *holder {
                spending.session_usd = spending.session_usd + charge.usd;
            }
            if budget.day_usd.is_some() && charge.at >= start_of_day(self.at) {
                spending.day_usd = spending.day_usd + charge.usd;
            }
        }
        Ok(spending)
    }

    pub(super) fn has_price(&self, model: &str, seller: Option<Seller>) -> bool {
        self.price(model, self.at, &Usage { seller, ..Usage::new(1, 1, 0, 0) }).is_some()
    }

    fn price(&self, model: &str, at: Timestamp, usage: &Usage) -> Option<Decimal> {
        let prices = &self.session.state.governor().setup().policy.prices;
        let of_policy: SettingsTable = prices.iter().map(|(part, prices)| (part.clone(), *prices)).collect();
        self.engine.catalogue.model_from(model, usage.seller).bill(at, usage, of_policy.get(model))
    }
}

/// The last midnight in the local time zone.
pub fn start_of_day(now: Timestamp) -> Timestamp {
    let Some(local) = Local.timestamp_millis_opt(now.0).single() else { return now };
    // Where the clocks skip midnight, the time since then is close enough.
    let midnight =
        local.with_time(NaiveTime::MIN).earliest().unwrap_or(local - (local.time() - NaiveTime::MIN));
    Timestamp(midnight.timestamp_millis())
}
