//! What the budget and the loop guard remember of a session.

use serde::{Deserialize, Serialize};

use crate::budget::{Allowance, Budget, CommandBudget, Spending};
use crate::ids::SessionId;
use crate::units::ItemNo;

/// A session's budget.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BudgetState {
    /// What the user has given it, in place of the policy's budget.
    pub allowance: Option<Allowance>,
    /// The latest `--max-usd`.
    pub command_budget: Option<CommandBudget>,
    /// The spending before the latest request that goes on with the conversation.
    pub(crate) spending: Option<Spending>,
    /// The same before the request that preceded it.
    pub(crate) earlier_spending: Option<Spending>,
    /// The model has been told that the end is near.
    pub(crate) was_warned: bool,
}

impl BudgetState {
    /// The session whose budget this one shares, if it does.
    pub fn shared_with(&self) -> Option<&SessionId> {
        self.command_budget.as_ref()?.shared_with.as_ref()
    }

    pub(super) fn set(&mut self, budget: &CommandBudget) {
        self.allowance = Some(Allowance { usd: budget.usd, ..Allowance::default() });
        self.command_budget = Some(budget.clone());
    }

    pub(super) fn record(&mut self, spending: Spending, budget: &Budget) {
        if spending.is_side_request {
            return;
        }
        // A raise or a new day brings another end, of which the model is told again.
        let is_far = budget.gauges(&spending).iter().all(|gauge| gauge.used < gauge.left());
        let has_other_allowance = self.spending.is_some_and(|last| last.allowance != spending.allowance);
        self.was_warned &= !is_far && !has_other_allowance;
        self.earlier_spending = self.spending.replace(spending);
    }
}

/// The loops that have been dealt with since the latest prompt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LoopState {
    /// The calls up to this fact do not count any more.
    pub dealt_with_until: ItemNo,
    /// The identities of the loops that the model has been told of.
    pub noted: Vec<u32>,
}
