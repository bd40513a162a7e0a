//! Keeping budgets: counting what each request costs, and asking the rules whether the next one may be made.

mod counting;
mod wording;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use governor_core::budget::{Allowance, Budget, CommandBudget, Gauge, LimitKind, Loops, Spending, Stop};
use governor_core::input::Seller;
use governor_core::{Decimal, Decision, Fact, SessionId, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::counting::{Charge, start_of_day};
use self::wording::Refusal;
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
    /// The session of an earlier process of the same command, whose budget they share.
    pub shared_with: Option<SessionId>,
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
        let first_session = Arc::new(options.shared_with.clone().map(OnceLock::from).unwrap_or_default());
        Self { budgets: Budgets { options, first_session }, ..self }
    }

    /// Whether a new session in this folder would have a budget. It needs no journal.
    pub fn gives_budget(&self, folder: Option<&Path>) -> bool {
        let phase = self.phase.as_deref().unwrap_or("default");
        self.budgets.options.max_usd.is_some()
            || self.policies.read(folder).is_ok_and(|policies| policies.get(phase).budget.has_limit())
    }

    /// Lets a session spend this much in all, with those that share its budget. It returns what they have spent.
    pub fn raise_budget(&mut self, id: &SessionId, at: Timestamp, usd: Decimal) -> Result<Decimal, Error> {
        let (holder, _) = self.budget_holder(id.clone(), self.require(id)?.summary, at)?;
        let budget = self.current(id)?.governor().setup().policy.budget;
        let spending = self.recorded_spending(&holder, &budget, at)?;
        // A refusal is not journaled while the journal is locked.
        let day_is_spent = budget.day_usd.is_some_and(|most| spending.day_usd >= most);
        let stopped_at = self.limit_that_stopped(id)?.or(day_is_spent.then_some(LimitKind::Day));
        self.overrule(&holder, at, Fact::RaiseAsked { usd, stopped_at, day: start_of_day(at) })?;
        Ok(spending.session_usd)
    }
}

impl crate::Records {
    /// The limit at which the latest request of a session or of one of its sub-agents was refused, if one was.
    pub fn limit_that_stopped(&self, id: &SessionId) -> Result<Option<LimitKind>, Error> {
        for member in self.family(id)? {
            let latest = self.latest_events(&member.id, &["refused", "request"], 1)?.pop();
            if let Some(Body::Decision(AnyDecision::Governor(Decision::Refused(Stop::Spent(gauge))))) =
                latest.map(|event| event.body(&member.id)).transpose()?
            {
                return Ok(Some(gauge.limit));
            }
        }
        Ok(None)
    }

    /// The budget of a session that has the least left now, if it has any. `budget` is that of its policy.
    pub fn tightest_budget(
        &self,
        id: &SessionId,
        budget: &Budget,
        now: Timestamp,
    ) -> Result<Option<Gauge>, Error> {
        let (holder, allowance) = self.budget_holder(id.clone(), self.require(id)?.summary, now)?;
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
        let of_flag =
            self.engine.budgets.options.max_usd.map(|usd| Allowance { usd, ..Allowance::default() });
        let allowance = allowance.or(of_flag);
        let has_limit = allowance.is_some() || budget.has_limit();
        if !has_limit && budget.loops != Some(Loops::Stop) {
            return Ok(None);
        }

        let spending = Spending {
            allowance,
            limit_used: if budget.limit_share.is_some() { request.limit_used } else { None },
            lacks_price: !request.has_price && !self.has_price(&request.model, request.seller),
            is_side_request: request.is_side_request,
            ..self.spending(&holder, &budget)?
        };
        let turn = self.add(Fact::Spending(spending))?;
        if let [AnyDecision::Governor(Decision::Refused(stop))] = turn.decisions[..] {
            let refusal = Refusal {
                stop,
                session_usd: spending.session_usd,
                is_shared: holder != self.session.id,
                model: &request.model,
                session: &self.session.id,
                journal_option: &self.engine.budgets.options.journal_option,
            };
            return Ok(Some(Effect::Refuse { text: refusal.message() }));
        }
        Ok(has_limit.then(|| Effect::Budget { text: budget.tightest(&spending).map(describe_left) }))
    }

    /// Records the `--max-usd` of this process. The same value again changes nothing, so that a raise outlasts a resume.
    fn follow_command_budget(&mut self) -> Result<(), Error> {
        let Budgets { options, first_session } = &self.engine.budgets;
        let state = self.session.state.governor();
        let Some(usd) = options.max_usd else { return Ok(()) };
        if state.setup().sub_agent {
            return Ok(());
        }
        let first = first_session.get_or_init(|| self.session.id.clone());
        let known = state.budget().command_budget.as_ref();
        // A session that has had a budget keeps its own, so that no resume hides what it has spent.
        let shared_with =
            (options.is_shared && known.is_none() && *first != self.session.id).then(|| first.clone());
        if known.is_none_or(|known| known.usd != usd) {
            self.add(Fact::BudgetSet(CommandBudget { usd, shared_with }))?;
        }
        Ok(())
    }
}
