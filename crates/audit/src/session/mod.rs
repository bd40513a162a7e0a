//! Where a session's context and money went, and what a policy made of them. Nothing here writes.
//!
//! One pass over an [`Audit`] gives [`Rows`], and [`Figures`] adds those up: to the [`Profile`] of the session as it
//! ran, and to the [`Outcome`] of its decisions. Under a [`Scenario`], an audit becomes that of the same inputs decided
//! anew. `docs/savings.md` explains the method.

mod audit;
pub(crate) mod avoidable;
mod breaks;
mod composition;
mod cost;
mod figures;
mod kinds;
mod outcome;
mod pass;
mod point;
mod profile;
pub(crate) mod ranking;
mod results;
pub(crate) mod rows;
mod step;
#[cfg(test)]
mod tests;
mod texts;
mod timeline;
mod whatif;

pub use audit::Audit;
pub use breaks::{CacheBreak, CacheBreaks};
pub use composition::{Composition, Detail};
pub use cost::{Bill, Cost, Currency, Side};
pub use figures::Figures;
pub use kinds::{BreakCause, Ending, Observed, Obstacle};
pub use outcome::{Misses, Outcome, Saving};
pub(crate) use pass::ADVISED_COMPACTION;
pub(crate) use point::Payment;
pub use point::{Mark, Point};
pub use profile::Profile;
pub(crate) use results::HUGE;
pub use results::{Carried, Repeat, Repeats, ToolUse};
pub use rows::Rows;
pub use texts::{ContextText, Fate};
pub use timeline::Entry;
pub use whatif::{Difference, Scenario, difference_at, first_difference};
