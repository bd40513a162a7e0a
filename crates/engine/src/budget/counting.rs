//! Counting what live sessions spend. Each request is priced once, when its reply is journaled.

use chrono::{Local, NaiveTime, TimeZone};
use governor_core::budget::{Allowance, Budget, Spending};
use governor_core::input::{Seller, Usage};
use governor_core::{Decimal, Fact, SessionId, Timestamp};
use governor_models::SettingsTable;

use crate::session::transaction::Transaction;
use crate::{Error, Records, Summary};

/// No host nests its sub-agents this deep. The limit ends a circle of links.
const MAX_LINKS: usize = 32;

/// The price of a request that has not been written to the journal yet.
pub(crate) struct Charge {
    pub at: Timestamp,
    /// The session whose budget it uses.
    pub holder: SessionId,
    pub usd: Decimal,
}

impl Records {
    /// The session whose budget this one uses, and the allowance which that has.
    pub(super) fn budget_holder(
        &self,
        mut id: SessionId,
        mut summary: Summary,
    ) -> Result<(SessionId, Option<Allowance>), Error> {
        for _ in 0..MAX_LINKS {
            let link = if summary.sub_agent { summary.parent } else { summary.shares_budget_of };
            let Some(next) = link else { return Ok((id, summary.allowance)) };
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
        // A gateway may answer under another name than the one that has the price.
        let usd =
            self.price(model, at, usage).or_else(|| self.price(&self.session.admitted_model, at, usage));
        if let Some(usd) = usd {
            let holder = self.budget_holder()?.0;
            self.session.charges.push(Charge { at, holder, usd });
        }
        Ok(())
    }

    pub(super) fn budget_holder(&self) -> Result<(SessionId, Option<Allowance>), Error> {
        self.engine.budget_holder(self.session.id.clone(), Summary::of(&self.session.state))
    }

    /// What the journal has, with the requests of this transaction, and those that wait beside a locked journal.
    pub(super) fn spending(&self, holder: &SessionId, budget: &Budget) -> Result<Spending, Error> {
        let mut spending = self.engine.recorded_spending(holder, budget, self.at)?;
        let mut add = |at: Timestamp, is_own: bool, usd: Decimal| {
            if is_own {
                spending.session_usd = spending.session_usd + usd;
            }
            if budget.day_usd.is_some() && at >= start_of_day(self.at) {
                spending.day_usd = spending.day_usd + usd;
            }
        };
        for charge in &self.session.charges {
            add(charge.at, true, charge.usd);
        }
        for bill in self.engine.pending_bills()? {
            let payer = match self.engine.session(&bill.session)? {
                Some(session) => self.engine.budget_holder(session.id, session.summary)?.0,
                // The journal was locked before that session began, so it counts if this process may have begun it.
                None if bill.process == std::process::id() => holder.clone(),
                None => bill.session,
            };
            let usage = &bill.request.usage;
            let usd = self
                .price(&bill.request.model, bill.at, usage)
                .or_else(|| self.price(&self.session.admitted_model, bill.at, usage));
            add(bill.at, payer == *holder, usd.unwrap_or_default());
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
