//! Keeping budgets: counting what each request costs, and asking the rules whether the next one may be made.

mod counting;
mod wording;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use governor_core::budget::{Allowance, Budget, CommandBudget, Gauge, Loops, Spending, Stop};
use governor_core::input::Seller;
use governor_core::{Decimal, Decision, Fact, SessionId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::counting::Charge;
pub use self::counting::start_of_day;
pub use self::wording::{describe_left, dollars};
use crate::session::transaction::Transaction;
use crate::{AnyDecision, Body, Effect, Engine, Error};

/// Asks whether a request may be made. It is sent after the results that the request will hold, and before `request`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Admit {
    /// The model that it would go to.
    pub model: String,
    /// The host reports that model's cost itself, so the governor needs no price for it.
    pub has_price: bool,
    /// On a subscription, how much of its fullest limit is used, from 0 to 1.
    pub limit_used: Option<Decimal>,
    /// The host would make the request for itself, as for a summary.
    pub is_side_request: bool,
    /// Whose prices apply, if they are not those of the model's maker.
    #[serde(skip)]
    pub seller: Option<Seller>,
}

/// What a process adds to the budgets of the policy.
#[derive(Debug, Clone, Default)]
pub struct BudgetOptions {
    /// The budget of each session, unless the user has raised that since.
    pub max_usd: Option<Decimal>,
    /// All sessions of the process share that one budget.
    pub is_shared: bool,
    /// What a refusal appends to `governor on`, so that it finds the journal.
    pub journal_option: String,
}

/// The options, and what the engines of one process have in common.
#[derive(Clone, Default)]
pub(crate) struct Budgets {
    options: BudgetOptions,
    first_session: Arc<OnceLock<SessionId>>,
}

impl Engine {
    /// Keeps this budget too.
    #[must_use]
    pub fn with_budget(self, options: BudgetOptions) -> Self {
        Self { budgets: Budgets { options, first_session: Arc::default() }, ..self }
    }

    /// Whether a new session in this folder would have a budget. It needs no journal.
    pub fn gives_budget(&self, folder: Option<&Path>) -> bool {
        let phase = self.phase.as_deref().unwrap_or("default");
        self.budgets.options.max_usd.is_some()
            || self.policies.read(folder).is_ok_and(|policies| policies.get(phase).budget.has_limit())
    }

    /// Lets a session spend this much in all, with those that share its budget. It returns what they have spent.
    pub fn raise_budget(&mut self, id: &SessionId, at: Timestamp, usd: Decimal) -> Result<Decimal, Error> {
        let mut after = None;
        for member in self.family(id)? {
            let latest = self.latest_events(&member.id, &["refused", "request"], 1)?.pop();
            if let Some(Body::Decision(AnyDecision::Governor(Decision::Refused(Stop::Spent(gauge))))) =
                latest.map(|event| event.body(&member.id)).transpose()?
            {
                after = after.or(Some(gauge.limit));
            }
        }
        let holder = self.budget_holder(id.clone(), self.require(id)?.summary)?.0;
        self.overrule(&holder, at, Fact::RaiseAsked { usd, after })?;
        Ok(Decimal::from_millionths(self.journal.spent_by(holder.as_str())?))
    }
}

impl crate::Records {
    /// The budget of a session that has the least left now, if it has any. `budget` is that of its policy.
    pub fn tightest_budget(
        &self,
        id: &SessionId,
        budget: &Budget,
        now: Timestamp,
    ) -> Result<Option<Gauge>, Error> {
        let (holder, allowance) = self.budget_holder(id.clone(), self.require(id)?.summary)?;
        if allowance.is_none() && !budget.has_limit() {
            return Ok(None);
        }
        Ok(budget.tightest(&Spending { allowance, ..self.recorded_spending(&holder, budget, now)? }))
    }
}

impl Transaction<'_> {
    /// Decides whether a request may be made. The answer is a `refuse`, a `budget` with what is left, or nothing if the
    /// session has no budget.
    pub fn admit(&mut self, request: &Admit) -> Result<Option<Effect>, Error> {
        self.follow_command_budget()?;
        self.session.admitted_model.clone_from(&request.model);
        let budget = self.session.state.governor().setup().policy.budget;
        let (holder, allowance) = self.budget_holder()?;
        // A sub-agent can ask before its parent is in the journal.
        let of_command =
            self.engine.budgets.options.max_usd.map(|usd| Allowance { usd, ..Allowance::default() });
        let allowance = allowance.or(of_command);
        let has_limit = allowance.is_some() || budget.has_limit();
        if !has_limit && budget.loops != Some(Loops::Stop) {
            return Ok(None);
        }

        let spending = Spending {
            allowance,
            limit_used: request.limit_used.filter(|_| budget.limit_share.is_some()),
            lacks_price: !request.has_price && !self.has_price(&request.model, request.seller),
            is_side_request: request.is_side_request,
            ..self.spending(&holder, &budget)?
        };
        let turn = self.add(Fact::Spending(spending))?;
        if let [AnyDecision::Governor(Decision::Refused(stop))] = turn.decisions[..] {
            let session = self.session.id.clone();
            let text = wording::refusal(
                stop,
                &spending,
                &request.model,
                &session,
                &self.engine.budgets.options.journal_option,
            );
            return Ok(Some(Effect::Refuse { text }));
        }
        Ok(has_limit.then(|| Effect::Budget { text: budget.tightest(&spending).map(describe_left) }))
    }

    /// Records the `--max-usd` of this process. The same value again changes nothing, so that a raise outlasts a resume.
    fn follow_command_budget(&mut self) -> Result<(), Error> {
        let Budgets { options, first_session } = &self.engine.budgets;
        let state = self.session.state.governor();
        let Some(usd) = options.max_usd.filter(|_| !state.setup().sub_agent) else { return Ok(()) };
        let first = first_session.get_or_init(|| self.session.id.clone());
        let shared_with = (options.is_shared && *first != self.session.id).then(|| first.clone());
        let is_known = state.budget().of_command.as_ref().is_some_and(|known| {
            known.usd == usd && (shared_with.is_none() || known.shared_with == shared_with)
        });
        if !is_known {
            self.add(Fact::BudgetSet(CommandBudget { usd, shared_with }))?;
        }
        Ok(())
    }
}
