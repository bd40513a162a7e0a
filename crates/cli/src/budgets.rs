//! The budget that a flag gives.

use governor_core::Decimal;
use governor_engine::budget::BudgetOptions;

use crate::app::App;
use crate::failure::Outcome;

/// The variable by which `run` passes its budget on to the `serve` of a host's extension.
pub(crate) const VARIABLE: &str = "GOVERNOR_MAX_USD";

/// Reads an amount as people type it, such as `5` or `$2.50`.
pub(crate) fn usd(amount: &str) -> Result<Decimal, &'static str> {
    let number = amount.trim().trim_start_matches('$').parse::<f64>().ok();
    let usd = number.and_then(|number| Decimal::try_from(number).ok());
    usd.filter(|usd| *usd > Decimal::default()).ok_or("give a number of US dollars above 0, such as 2.50")
}

/// The options of a process in which each session has a budget of its own.
pub(crate) fn options(app: &App, max_usd: Option<Decimal>) -> Outcome<BudgetOptions> {
    Ok(BudgetOptions {
        max_usd,
        is_shared: false,
        shared_with: None,
        journal_option: crate::hosts::program(app)?.journal_option(),
    })
}
